"""Which intervals need a profile, from the cost at their asymptotic ends."""

import math

import numpy as np

from curvesmith.fitting.formula.interpreter import CHUNK, ROW, Tapes, memory_size
from curvesmith.fitting.kernels import (
    FlagMatrix,
    IntVector,
    Matrix,
    Tensor,
    Vector,
    kernel,
    subroutine,
)
from curvesmith.fitting.problem.blocks import COUNT, Blocks
from curvesmith.fitting.problem.predictor import LINEAR_TAPE
from curvesmith.fitting.problem.residuals import evaluate_chunk
from curvesmith.fitting.solvers.levenberg_marquardt import (
    Penalty,
    Workspace,
    evaluate_quantity,
    new_workspace,
    project_all,
    set_bounds,
)
from curvesmith.fitting.solvers.profiles.quantities import Quantities, project_others, value_of

_QUADRATIC = 0.05  # of the half-width: a rough end within this of the asymptotic one needs no profile
# Times the rise, at one parameter's end. The valley then curves so much that no straight line can be trusted.
_FAR_OFF = 1.5
_REPRESENTATIVE = 0.2  # a stand-in whose rise is further off the data's has missed points that matter
_CALIBRATION = 1e-3  # of the half-width, over which any cost is quadratic


@subroutine
def _cost(tapes: Tapes, blocks: Blocks, first: int, values: Matrix, work: Workspace) -> float:
    cost = 0.0
    for b in range(len(values)):
        for start in range(0, blocks.spans[first + b, COUNT], CHUNK):
            cost += evaluate_chunk(tapes, LINEAR_TAPE, blocks, first + b, start, values[b], work.scratch)
    return cost


@kernel
def find_bent(
    tapes: Tapes,
    blocks: Blocks,
    count: int,
    shared: int,
    rows: IntVector,
    optimum: Matrix,
    factors: Tensor,
    lower: Matrix,
    upper: Matrix,
    quantities: Quantities,
    rises: Vector,
    is_stand_in: bool,
    is_bent: FlagMatrix,
) -> None:
    """Of the flags that are set, (rows, quantities), clear those whose asymptotic interval stands.

    That is where the cost has risen as a quadratic would at both its ends, along the covariance's direction.
    `rows` are blocks, in problems of `count` blocks each. Blocks that are a stand-in, on the curve itself and
    fewer than the data, are measured against their own rise over a short step.
    """
    work, size = new_workspace(tapes, blocks, count, memory_size(quantities.tapes)), optimum.shape[1]
    memory, along, moved = work.scratch.memory, np.empty(size), np.empty((count, size))
    gains, aim = np.empty((is_bent.shape[1], 3)), np.empty(2)
    stood = np.zeros(is_bent.shape[1], np.bool_)
    for row in range(len(rows)):
        block, first = rows[row], rows[row] - rows[row] % count
        least, is_far_off = math.nan, False
        for quantity in range(is_bent.shape[1]):
            gains[quantity, 1] = gains[quantity, 2] = math.nan
            if not is_bent[row, quantity]:
                continue
            if least != least:
                set_bounds(lower, upper, first, work)
                least = _cost(tapes, blocks, first, optimum[first : first + count], work)
            penalty = Penalty(
                quantities.tapes, quantity, quantities.involves[quantity], quantities.constants, 0, aim
            )
            place, length = evaluate_quantity(penalty, block, optimum[block], memory), 0.0
            slope = memory[place]
            for j in range(size):
                along[j] = 0.0
            for k in range(size):
                for j in range(size if penalty.involves[k] else 0):
                    along[j] += memory[place] * factors[block, k, j]
                place += ROW * penalty.involves[k]
            for j in range(size):
                length += along[j] * along[j]
            origin, rise, stands = memory[place], rises[row], True
            width, unit = math.sqrt(rise * length), math.sqrt(rise / length)
            for trial in range(0 if is_stand_in else 1, 3):
                side = _CALIBRATION if trial == 0 else 2.0 * trial - 3.0
                for b in range(count):
                    for k in range(size):
                        moved[b, k] = optimum[first + b, k]
                        for j in range(0 if first + b == block else size - shared, size):
                            moved[b, k] += side * unit * factors[first + b, k, j] * along[j]
                        stands &= work.space.lower[b, k] <= moved[b, k] <= work.space.upper[b, k]
                source, gain = quantities.sources[quantity], math.nan
                if trial and source >= 0 and not is_stand_in:  # the same two points as that parameter's
                    gain = gains[source, trial if slope > 0 else 3 - trial]
                gain = gain if gain == gain else _cost(tapes, blocks, first, moved, work) - least
                if trial == 0:
                    rise = gain / _CALIBRATION**2
                    stands &= abs(rise / rises[row] - 1) < _REPRESENTATIVE
                    continue
                distance = (value_of(penalty, block, moved[block - first], memory) - origin) * side / width
                is_off = not abs(distance * math.sqrt(rise / gain) - 1) <= _QUADRATIC
                if stands and is_off and project_others(quantities.involves, quantity, tapes, blocks, work):
                    gain = (
                        project_all(tapes, blocks, first, moved, least, work) - least
                    )  # the valley may only curve
                    is_off = not abs(distance * math.sqrt(rise / gain) - 1) <= _QUADRATIC
                gains[quantity, trial] = gain
                is_far_off |= quantities.parameters[quantity] >= 0 and gain > _FAR_OFF * rise
                stands &= not is_off
                if not stands:
                    break
            stood[quantity] = stands
        for quantity in range(0 if is_far_off else is_bent.shape[1]):
            is_bent[row, quantity] &= not stood[quantity]

"""An interval's end in a few steps, where the profile bends gently (Venzon and Moolgavkar, 1988).

Each step goes to the end of the linearised problem's own interval, so the quantity and the other parameters
converge together. The first is the asymptotic end.
"""

import math

from curvesmith.fitting.formula.interpreter import ROW, Tapes
from curvesmith.fitting.intrinsics import pointer
from curvesmith.fitting.kernels import Matrix, Vector, subroutine
from curvesmith.fitting.problem.blocks import Blocks
from curvesmith.fitting.problem.predictor import JACOBIAN_TAPE, LINEAR_TAPE
from curvesmith.fitting.problem.residuals import columns_of, linearize
from curvesmith.fitting.solvers.levenberg_marquardt import Penalty, Workspace, evaluate_quantity
from curvesmith.fitting.solvers.profiles.quantities import value_of

_MOST_STEPS = 12
_TOLERANCE = 1e-5  # of the rise, for a step's squared length; the end's relative error is about as large
_CONTRACTION = 0.5  # of that length from one step to the next, beyond which the walk is quicker
_MOST_SETBACKS = 3  # steps that are cut short, or that do not contract
_SHARE_OF_THE_WAY = 0.7  # to a bound, or to a zero at which the formula may be singular


@subroutine
def newton_end(
    tapes: Tapes,
    blocks: Blocks,
    block: int,
    values: Vector,
    r_factor: Matrix,
    cost: float,
    quantity: Penalty,
    side: float,
    limit: float,
    rise: float,
    work: Workspace,
) -> float:
    """Where the cost reaches `limit`, or NaN. It moves `values`, which have that `cost` and `r_factor`."""
    size, memory, lower, upper = len(values), work.scratch.memory, work.space.lower[0], work.space.upper[0]
    normal, step, free = pointer(work.vectors, 0), pointer(work.vectors, size), size
    while free and lower[free - 1] == upper[free - 1]:
        free -= 1
    origin, last_length, setbacks, share = value_of(quantity, block, values, memory), math.inf, 0, 1.0
    for count in range(_MOST_STEPS):
        if count:
            cost, _ = linearize(tapes, JACOBIAN_TAPE, blocks, block, values, r_factor, work.scratch)
        place, slack, square = evaluate_quantity(quantity, block, values, memory), limit - cost, 0.0
        for k in range(size):  # Rᵀ·normal is the quantity's gradient
            slope = memory[place] if quantity.involves[k] else 0.0
            place += ROW * quantity.involves[k]
            if k < free:
                for i in range(k):
                    slope -= r_factor[i, k] * normal[i]
                normal[k] = slope / r_factor[k, k]
                slack, square = slack + r_factor[k, size] ** 2, square + normal[k] ** 2
        scale, length = side * math.sqrt(slack / square), 0.0
        end = value = memory[place]
        if not abs(scale) < math.inf or not scale:  # too far out for any step to come back inside
            setbacks, share = setbacks + 1, share / 2
            if not count or setbacks > _MOST_SETBACKS:
                break
            for k in range(free):
                values[k] -= share * step[k]
            continue
        share = 1.0
        for k in range(free - 1, -1, -1):
            change = r_factor[k, size] + scale * normal[k]
            length, end = length + change * change, end + change * normal[k]
            for j in range(k + 1, free):
                change -= r_factor[k, j] * step[j]
            step[k] = change / r_factor[k, k]
            edge = upper[k] if step[k] > 0 else lower[k]
            if k >= columns_of(tapes, LINEAR_TAPE) and edge * values[k] < 0:
                edge = 0.0
            room = _SHARE_OF_THE_WAY * (edge - values[k]) / step[k] if step[k] else 1.0
            share = min(share, room)
        # On a level profile, a short step can still move the quantity far.
        if max(length / rise, ((end - value) / (end - origin)) ** 2) < _TOLERANCE and share == 1:
            return float(end)
        setbacks += share < 1 or length > _CONTRACTION * last_length
        if setbacks > _MOST_SETBACKS or not share > 0:
            break
        last_length = length
        for k in range(free):
            values[k] += share * step[k]
    return math.nan

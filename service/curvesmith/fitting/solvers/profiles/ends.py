"""The ends of many intervals: by Newton steps where those converge, and otherwise by a walk.

Each end leaves a fit that is inside every interval of its problem. So a walk begins where another has
gone far along a valley, and the ends check each other.
"""

import math

import numpy as np

from curvesmith.fitting.formula.interpreter import Tapes, memory_size
from curvesmith.fitting.kernels import IntMatrix, Matrix, Vector, inline, kernel, subroutine
from curvesmith.fitting.problem.blocks import COUNT, Blocks
from curvesmith.fitting.problem.predictor import JACOBIAN_TAPE, LINEAR_TAPE
from curvesmith.fitting.problem.residuals import columns_of, linearize
from curvesmith.fitting.solvers.levenberg_marquardt import (
    Penalty,
    Workspace,
    cost_rounding_error,
    new_workspace,
    set_bounds,
)
from curvesmith.fitting.solvers.profiles.newton import newton_end
from curvesmith.fitting.solvers.profiles.quantities import Quantities, project_others, value_of
from curvesmith.fitting.solvers.profiles.walk import LEAST, RISE, STEP, WIDTH, walk
from curvesmith.fitting.vectors import copy

_TOLERANCE = 3e-4  # of a walk's height; a last secant step about squares it
_CLEARLY = 1.02  # times as far as an end: a good fit there shows that the end is wrong
# The stages. A walk can leap to a limiting curve and not find its way back, so Newton steps from another
# end's fit get a try. Last, an end is walked again if another's fit lies beyond it.
_FIRST, _FROM_NEARBY, _FROM_BEYOND = range(3)
_OPEN, _CLOSED = 1, 2  # as bits
_ONLY_ROUNDING = 0.1  # of the rise


@inline
def _kind_of(end: float) -> int:
    """An end at 0 is as a rule the edge of the domain."""
    return _OPEN if math.isinf(end) or end == 0 else _CLOSED if end == end else 0


@subroutine
def _farthest_fit(
    tasks: IntMatrix,
    fits: Matrix,
    ends: Vector,
    task: int,
    start: Vector,
    linear: int,
    quantity: Penalty,
    beyond: float,
    side: float,
    kinds: int,
    memory: Vector,
) -> int:
    """Of the block's other tasks with such `kinds` of end, the one farthest past `beyond`, or −1."""
    block, found, other = tasks[task, 0], -1, task
    while other and tasks[other - 1, 0] == block:
        other -= 1
    while other < len(tasks) and tasks[other, 0] == block:
        is_usable = other != task and _kind_of(ends[other]) & kinds > 0
        for k in range(linear, len(start)):  # with another sign, it may be the same curve under other names
            is_usable &= fits[other, k] * start[k] > 0
        value = value_of(quantity, block, fits[other], memory) if is_usable else math.nan
        if 0 < (value - beyond) * side < math.inf:
            found, beyond = other, value
        other += 1
    return found


@subroutine
def _keep_sign(k: int, fits: Matrix, work: Workspace) -> None:
    lower, upper = work.space.lower, work.space.upper
    for b in range(len(fits)):
        lower[b, k] = max(lower[b, k], 0.0) if fits[b, k] > 0 else lower[b, k]
        upper[b, k] = min(upper[b, k], 0.0) if fits[b, k] < 0 else upper[b, k]


@kernel
def find_ends(
    tapes: Tapes,
    blocks: Blocks,
    count: int,
    shared: int,
    tasks: IntMatrix,
    fits: Matrix,
    lower: Matrix,
    upper: Matrix,
    quantities: Quantities,
    targets: Matrix,
    ends: Vector,
) -> None:
    """Take each task, (block, quantity), from its `count` rows of `fits` to the end of its interval.

    Tasks are in order of their blocks. An open end is infinite, and one that rounding hides is NaN. `fits`
    are left at the farthest that were inside.
    """
    work, size = new_workspace(tapes, blocks, count, memory_size(quantities.tapes)), fits.shape[1]
    memory, r_factor, linear = work.scratch.memory, work.r_factors[0], columns_of(tapes, LINEAR_TAPE)
    starts, values, aim = np.empty((len(tasks), size)), np.empty((count, size)), np.empty(2)
    for task in range(len(tasks)):
        copy(fits[task * count + tasks[task, 0] % count], starts[task])
        ends[task] = math.nan
    was_walked = np.zeros(len(tasks), np.bool_)
    for turn in range(len(tasks) * (3 if count == 1 else 1)):
        stage, task = divmod(turn, len(tasks))
        block, place, target, start = tasks[task, 0], tasks[task, 1], targets[task], starts[task]
        member, side = block % count, math.copysign(1.0, target[STEP])
        best, limit = fits[task * count : (task + 1) * count], target[LEAST] + target[RISE]
        quantity = Penalty(
            quantities.tapes, place, quantities.involves[place], quantities.constants, member, aim
        )
        origin = value_of(quantity, block, start, memory)
        if stage == _FIRST:  # any fit at a closed end is about to leave the interval
            kinds, beyond = _OPEN * (count == 1), origin + target[STEP]
        elif stage == _FROM_NEARBY:
            kinds, beyond = _CLOSED * (was_walked[task] and _kind_of(ends[task]) == _CLOSED), origin
        else:
            kinds, beyond = _OPEN | _CLOSED, origin + (ends[task] - origin) * _CLEARLY
        other = (
            _farthest_fit(tasks, fits, ends, task, start, linear, quantity, beyond, side, kinds, memory)
            if kinds
            else -1
        )
        if stage != _FIRST and other < 0:
            continue
        set_bounds(lower, upper, block - member, work)
        copy(fits[other] if stage == _FROM_NEARBY else start, values[0])
        cost, rounding = linearize(tapes, JACOBIAN_TAPE, blocks, block, values[0], r_factor, work.scratch)
        error = cost_rounding_error(target[LEAST], rounding, blocks.spans[block, COUNT]) / target[RISE]
        if error > _ONLY_ROUNDING:  # an exact fit has nothing else to profile
            continue
        if stage == _FROM_NEARBY or (other < 0 and count == 1 and target[WIDTH] > 0):
            end = newton_end(
                tapes, blocks, block, values[0], r_factor, cost, quantity, side, limit, target[RISE], work
            )
            is_farther = (end - (ends[task] if stage == _FROM_NEARBY else origin)) * side > 0
            if is_farther:
                ends[task] = end
                copy(values, best)
            if is_farther or stage == _FROM_NEARBY:
                continue
        if other >= 0:
            copy(fits[other], best)
        was_walked[task] = True
        for k in range(size):
            if quantities.mirrored[k] and k != quantities.parameters[place]:
                _keep_sign(k, best, work)
        project_others(quantities.involves, place, tapes, blocks, work)
        held = quantities.parameters[place]
        ends[task] = walk(
            tapes, blocks, block - member, shared, quantity, held, held >= 0 and quantities.mirrored[held],
            start, best, values, target, _TOLERANCE + error, work,
        )  # fmt: skip

"""The ends of many intervals: by Newton steps where those converge, and otherwise by a walk.

Each end leaves a fit that is inside every interval of its problem. So a walk begins where another has gone
far along a valley, and an end is walked again if another's fit lies beyond it.
"""

import math

import numpy as np

from curvesmith.fitting.formula.interpreter import Tapes, memory_size
from curvesmith.fitting.kernels import IntMatrix, Matrix, Vector, kernel, subroutine
from curvesmith.fitting.problem.blocks import COUNT, Blocks
from curvesmith.fitting.problem.predictor import JACOBIAN_TAPE, LINEAR_TAPE
from curvesmith.fitting.problem.residuals import columns_of, linearize
from curvesmith.fitting.solvers.levenberg_marquardt import (
    Penalty,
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
_ONLY_ROUNDING = 0.1  # of the rise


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
    is_review: bool,
    memory: Vector,
) -> int:
    """The task of the same block whose fit takes the quantity farthest past `beyond`, or −1.

    To begin a walk only open ends serve, since any other fit is about to leave the interval.
    """
    block, found, other = tasks[task, 0], -1, task
    while other and tasks[other - 1, 0] == block:
        other -= 1
    while other < len(tasks) and tasks[other, 0] == block:
        is_usable = math.isinf(ends[other]) or ends[other] == 0 or (is_review and ends[other] == ends[other])
        for k in range(linear, len(start)):  # with another sign, it may be the same curve under other names
            is_usable &= fits[other, k] * start[k] > 0
        value = value_of(quantity, block, fits[other], memory) if is_usable else math.nan
        if 0 < (value - beyond) * side < math.inf:
            found, beyond = other, value
        other += 1
    return found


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
    for turn in range(len(tasks) * (2 if count == 1 else 1)):  # a later task's fit may pass an earlier end
        task, is_review = turn % len(tasks), turn >= len(tasks)
        block, place, target, start = tasks[task, 0], tasks[task, 1], targets[task], starts[task]
        member, side, best = (
            block % count,
            math.copysign(1.0, target[STEP]),
            fits[task * count : (task + 1) * count],
        )
        quantity = Penalty(
            quantities.tapes, place, quantities.involves[place], quantities.constants, member, aim
        )
        origin = value_of(quantity, block, start, memory)
        beyond, farthest = origin + ((ends[task] - origin) * _CLEARLY if is_review else target[STEP]), -1
        if count == 1:
            farthest = _farthest_fit(
                tasks, fits, ends, task, start, linear, quantity, beyond, side, is_review, memory
            )
        if is_review and farthest < 0:
            continue
        set_bounds(lower, upper, block - member, work)
        cost, rounding = linearize(tapes, JACOBIAN_TAPE, blocks, block, start, r_factor, work.scratch)
        error = cost_rounding_error(target[LEAST], rounding, blocks.spans[block, COUNT]) / target[RISE]
        if error > _ONLY_ROUNDING:  # an exact fit has nothing else to profile
            continue
        if farthest >= 0:
            copy(fits[farthest], best)
        elif count == 1 and target[WIDTH] > 0:
            copy(start, values)
            limit = target[LEAST] + target[RISE]
            ends[task] = newton_end(
                tapes, blocks, block, values[0], r_factor, cost, quantity, side, limit, target[RISE], work
            )
            if (ends[task] - origin) * side > 0:
                copy(values, best)
                continue
        project_others(quantities.involves, place, tapes, blocks, work)
        ends[task] = walk(
            tapes, blocks, block - member, shared, quantity, quantities.parameters[place], start, best,
            values, target, _TOLERANCE + error, work,
        )  # fmt: skip

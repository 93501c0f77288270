"""Walks along a profile to an interval's end, however it bends, or shows that there is none.

Along a profile the square root of the rise in cost is nearly linear in the quantity (Bates and Watts,
Nonlinear Regression Analysis, 1988, chapter 6). So secant steps on that "height", which is 1 at an interval's
end, get there in a few fits. A parameter is held by its bounds. Any other quantity is drawn to its target by
a penalty, whose optimum lies on the profile whatever its weight (Wu and Neale, Behavior Genetics 42, 2012).
"""

import math

import numpy as np

from curvesmith.fitting.formula.interpreter import Tapes, memory_size
from curvesmith.fitting.kernels import (
    IntMatrix,
    Matrix,
    Vector,
    kernel,
    subroutine,
)
from curvesmith.fitting.problem.blocks import COUNT, Blocks
from curvesmith.fitting.problem.predictor import JACOBIAN_TAPE, LINEAR_TAPE
from curvesmith.fitting.problem.residuals import columns_of, linearize
from curvesmith.fitting.solvers.levenberg_marquardt import (
    Penalty,
    cost_rounding_error,
    descend,
    new_workspace,
    set_bounds,
)
from curvesmith.fitting.solvers.profiles.newton import newton_end
from curvesmith.fitting.solvers.profiles.quantities import Quantities, project_others, value_of
from curvesmith.fitting.vectors import copy

_TRIALS = 100
_TOLERANCE = 3e-4  # of the height; a last secant step about squares it
_LEAP = 1e4  # the greatest factor between one trial and the next
_FAR = 1e3  # times the asymptotic half-width: a profile that has levelled off by here stays level
_LEVEL = 1e-3  # a step on level ground gains less than this share of the missing height
_HUGE = 1e100  # a coefficient that has changed by this factor is running out of float64
_RUNAWAY = 1e15  # likewise for a nonlinear parameter, which is then running off to a limit
_DISTANT = 5.0  # half-widths
_ZERO = 1e-2  # of the estimate: a penalty brings a quantity about this near to a target of zero
_NEAR_ZERO = 0.05  # of the estimate: from here a walk looks at the other side of a singular zero
_SAME_HEIGHT, _NEAR_HEIGHT = 1e-5, 0.2
_STALLED = 0.5  # of the rise: a descent that stops with this much still to gain proves nothing
_PINCHED = 0.01  # of the half-width: no smooth profile ends so soon unless that width is meaningless
_JUMP = 1e-5  # a bracket this narrow, beside its value and its distance from the estimate, holds a jump
_STIFFNESS = 30.0  # the penalty's height for staying where the last trial was


@subroutine
def _next_trial(origin: float, inside: float, outside: float, secant: float, advances: int) -> float:
    """The secant's root if it is usable; otherwise a longer stride, or a bisection."""
    farthest = inside + min(2.0**advances + 1, _LEAP) * (inside - origin) if math.isinf(outside) else outside
    if 0 < (secant - inside) / (farthest - inside) < 1:
        return secant
    # A fit may have seemed outside only because it started too far away, so it gets another try.
    if math.isinf(outside) or (advances >= 3 and outside != 0):
        return farthest
    # An amplitude at a distant x = 0 ranges over many decades, so brackets are halved on a log scale.
    if outside == 0:
        return inside / min(4.0 ** (advances + 1), _LEAP)
    if inside == 0:
        return outside / 2
    return 0.0 if outside / inside < 0 else inside * math.sqrt(outside / inside)


@kernel
def walk_profiles(
    tapes: Tapes,
    blocks: Blocks,
    count: int,
    shared: int,
    tasks: IntMatrix,
    starts: Matrix,
    lower: Matrix,
    upper: Matrix,
    quantities: Quantities,
    targets: Matrix,
    ends: Vector,
) -> None:
    """Walk each task, (block, quantity), from its `count` rows of `starts` to the end of its interval.

    `targets` has the first step, the least cost, the rise and the asymptotic half-width. An open end is
    infinite, and one that rounding hides is NaN. `starts` is left at the farthest fit that was inside.
    """
    work, size = new_workspace(tapes, blocks, count, memory_size(quantities.tapes)), starts.shape[1]
    linear = columns_of(tapes, LINEAR_TAPE)
    memory, values, start = work.scratch.memory, np.empty((count, size)), np.empty(size)
    for task in range(len(tasks)):
        block, quantity, step, least, rise = (
            tasks[task, 0],
            tasks[task, 1],
            targets[task, 0],
            targets[task, 1],
            targets[task, 2],
        )
        member, held, best = (
            block % count,
            quantities.parameters[quantity],
            starts[task * count : (task + 1) * count],
        )
        first, involves, n = block - member, quantities.involves[quantity], blocks.spans[block, COUNT]
        set_bounds(lower, upper, first, work)
        project_others(quantities.involves, quantity, tapes, blocks, work)
        copy(best[member], start)
        penalty = Penalty(quantities.tapes, quantity, involves, quantities.constants, member, 0.0, 0.0)
        origin = inside = last = value_of(penalty, block, best[member], memory)
        outside = bound = math.copysign(math.inf, step)
        outside_height, is_doubtful, may_cross = math.inf, False, held >= 0 and bound * origin < 0
        if held >= 0:
            bound = work.space.upper[member, held] if step > 0 else work.space.lower[member, held]
        trial, inside_height, last_height, advances, end = origin + step, 0.0, 0.0, 0, bound
        cost, rounding = linearize(
            tapes, JACOBIAN_TAPE, blocks, block, start, work.r_factors[0], work.scratch
        )
        tolerance = _TOLERANCE + cost_rounding_error(least, rounding, n) / rise
        if tolerance > 0.1:  # an exact fit has only rounding to profile
            ends[task] = math.nan
            continue
        if count == 1 and targets[task, 3] > 0:
            copy(start, values)
            ends[task] = newton_end(
                tapes, blocks, block, values[0], work.r_factors[0], cost, penalty, math.copysign(1.0, step),
                least + rise, rise, work,
            )  # fmt: skip
            if (ends[task] - origin) * step > 0:
                continue
        for _ in range(_TRIALS if origin != bound else 0):
            trial = bound if (trial - bound) * step > 0 else trial
            # Past a pole at zero the fit may be good again, so a walk does not leap over zero.
            trial = (
                0.0 if trial * inside < 0 and outside != 0 and abs(inside) > _ZERO * abs(origin) else trial
            )
            copy(best, values)
            for b in range(count if held >= 0 else 0):
                if b == member or held >= size - shared:
                    values[b, held] = work.space.lower[b, held] = work.space.upper[b, held] = trial
            weight = (
                0.0
                if held >= 0
                else _STIFFNESS * math.sqrt(rise) / max(abs(trial - inside), 1e-7 * abs(inside))
            )
            penalty = Penalty(
                quantities.tapes, quantity, involves, quantities.constants, member, trial, weight
            )
            cost, _, attainable, _ = descend(
                tapes, blocks, first, shared, values, penalty, 1e-6 * rise / (least + rise), 30, 1e-9, work
            )
            reached = value_of(penalty, block, values[member], memory)
            if weight:
                cost -= (weight * (trial - reached)) ** 2
            height = math.sqrt(max(cost - least, 0.0) / rise) if cost < math.inf else math.inf
            if trial == -inside and outside == 0:
                # The same height is the mirror image of an even parameter, and a very different one a pole.
                if not (_SAME_HEIGHT < abs(height - inside_height) < _NEAR_HEIGHT and height < 1):
                    trial = inside / 4
                    continue
                outside = math.copysign(math.inf, step)
            secant = reached + (1 - height) * (reached - last) / (height - last_height)
            if abs(height - 1) < tolerance:
                end = secant if abs(secant - reached) < 0.01 * abs(reached - origin) else reached
                end = bound if (end - bound) * step > 0 else end
                inside_height, is_doubtful = 1.0, attainable > _STALLED * rise
                break
            is_short = (
                not (reached - inside) / (trial - inside) > 0.5
            )  # the target may be out of the quantity's range
            gain, outside = (
                height - inside_height,
                math.copysign(math.inf, step) if trial == outside else outside,
            )
            if height < 1 and (reached - inside) * step > 0:
                inside, inside_height = reached, height
                copy(values, best)
            advances = advances + 1 if height < 1 and not is_short else 0
            if not advances:
                outside, outside_height = (
                    reached if not is_short else trial if trial * inside > 0 else 0.0,
                    height,
                )
                is_doubtful = attainable > _STALLED * rise or (
                    is_short and abs(inside - origin) < 0.1 * abs(step)
                )
            if inside == bound or abs(outside - inside) < _JUMP * min(
                abs(inside), abs(inside - origin) + 1e-3 * abs(step)
            ):  # or a jump, or the domain's edge
                end = inside
                is_doubtful = inside != bound and (is_doubtful or (weight == 0 and outside_height < math.inf))
                break
            end = bound if math.isinf(outside) else outside
            is_far = (
                abs(inside) * _FAR < abs(origin)
                if outside == 0
                else math.isinf(outside) and (inside - origin) / step > _FAR
            )
            if height < 1 and gain < _LEVEL * (1 - height) and is_far:
                break
            is_converging = abs(1 - height) < 0.7 * abs(1 - last_height)
            trial = _next_trial(origin, inside, outside, secant if is_converging else math.nan, advances)
            # Zero itself may be singular, as a rate is beside an offset, with good fits on both sides.
            if may_cross and outside == 0 and abs(inside) < _NEAR_ZERO * abs(origin):
                trial, may_cross = -inside, False
            last, last_height = reached, height
        is_distant = end != 0 and not abs(end - origin) < _DISTANT * targets[task, 3]
        for k in range(size):  # a walk that stopped because another coefficient left float64 has found no end
            change = abs(best[member, k] / start[k])
            if inside_height < 0.99 and end != 0 and (_HUGE < change < math.inf or 0 < change < 1 / _HUGE):
                end = bound
            # Nor has one that is far along the way to a limiting curve, where the descents only creep.
            if k >= linear and is_distant and (_RUNAWAY < change < math.inf or 0 < change < 1 / _RUNAWAY):
                end = bound
        # Where the fit lost its valley or could not move, an asymptotic end that is farther is the safer.
        width = targets[task, 3]
        if is_doubtful and width != width:  # with no asymptotic end, that is an open one
            end = bound
        is_doubtful |= end != bound and abs(end - origin) < _PINCHED * width
        is_doubtful &= abs(end - origin) < width and (origin + math.copysign(width, step)) * origin > 0
        ends[task] = math.nan if is_doubtful else end

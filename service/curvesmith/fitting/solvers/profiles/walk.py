"""Walks along a profile to an interval's end, however it bends, or shows that there is none.

Along a profile the square root of the rise in cost is nearly linear in the quantity (Bates and Watts,
Nonlinear Regression Analysis, 1988, chapter 6). So secant steps on that "height", which is 1 at an interval's
end, get there in a few fits. A parameter is held by its bounds. Any other quantity is drawn to its target by
a penalty, whose optimum lies on the profile whatever its weight (Wu and Neale, Behavior Genetics 42, 2012).
"""

import math

from curvesmith.fitting.formula.interpreter import Tapes
from curvesmith.fitting.kernels import (
    Matrix,
    Vector,
    subroutine,
)
from curvesmith.fitting.problem.blocks import Blocks
from curvesmith.fitting.problem.predictor import LINEAR_TAPE
from curvesmith.fitting.problem.residuals import columns_of
from curvesmith.fitting.solvers.levenberg_marquardt import (
    TARGET,
    WEIGHT,
    Penalty,
    Workspace,
    descend,
)
from curvesmith.fitting.solvers.profiles.quantities import value_of
from curvesmith.fitting.vectors import copy

# The columns of a task's target: the first step, the least cost, the rise and the asymptotic half-width.
STEP, LEAST, RISE, WIDTH = range(4)

_TRIALS = 100
_MOST_FACTOR = 1e4  # the greatest factor between one trial and the next
_FAR = 1e3  # times the asymptotic half-width: a profile that has levelled off by here stays level
_LEVEL = 1e-3  # a step on level ground gains less than this share of the missing height
_HUGE = 1e100  # a coefficient that has changed by this factor is running out of float64
_RUNAWAY = 1e15  # likewise for a nonlinear parameter, which is then running off to a limit
_DISTANT = 5.0  # half-widths
_ZERO = 1e-2  # of the estimate: a penalty brings a quantity about this near to a target of zero
_NEAR_ZERO = 0.05  # of the estimate: from here a walk looks at the other side of a singular zero
_SAME_HEIGHT, _NEAR_HEIGHT = 1e-5, 0.2
_STALLED = 0.5  # of the rise: a descent that stops with this much still to gain proves nothing
_NEAREST_END = 0.01  # of the half-width: no smooth profile ends so soon unless that width is meaningless
_JUMP = 1e-3  # a bracket this narrow, beside its value and its distance from the estimate, holds a jump
_STIFFNESS = 8.0  # the penalty's height for staying where the last trial was


@subroutine
def _next_trial(origin: float, inside: float, outside: float, secant: float, advances: int) -> float:
    """The secant's root if it is usable; otherwise a longer stride, or a bisection."""
    farthest = (
        inside + min(2.0**advances + 1, _MOST_FACTOR) * (inside - origin) if math.isinf(outside) else outside
    )
    if 0 < (secant - inside) / (farthest - inside) < 1:
        return secant
    # A fit may have seemed outside only because it started too far away, so it gets another try.
    if math.isinf(outside) or (advances >= 3 and outside != 0):
        return farthest
    # An amplitude at a distant x = 0 ranges over many decades, so brackets are halved on a log scale.
    if outside == 0:
        return inside / min(4.0 ** (advances + 1), _MOST_FACTOR)
    if inside == 0:
        return outside / 2
    return 0.0 if outside / inside < 0 else inside * math.sqrt(outside / inside)


@subroutine
def _safer_end(
    end: float, bound: float, origin: float, width: float, is_doubtful: bool, step: float
) -> float:
    """Where the fit lost its valley or could not move, an asymptotic end that is farther is the safer."""
    if is_doubtful and width != width:  # with no asymptotic end, that is an open one
        return bound
    is_doubtful |= end != bound and abs(end - origin) < _NEAREST_END * width
    is_doubtful &= abs(end - origin) < width and (origin + math.copysign(width, step)) * origin > 0
    return math.nan if is_doubtful else end


@subroutine
def walk(
    tapes: Tapes,
    blocks: Blocks,
    first: int,
    shared: int,
    quantity: Penalty,
    held: int,
    is_mirrored: bool,
    start: Vector,
    best: Matrix,
    values: Matrix,
    target: Vector,
    tolerance: float,
    work: Workspace,
) -> float:
    """The end, walking outward from `best`, which is left at the farthest fit that was inside.

    `held` is the parameter that the quantity is, or −1. If it `is_mirrored`, its other sign only renames the
    same curves. `start` is the optimum of the quantity's block, and `values` is scratch.
    """
    step, least, rise, width = target[STEP], target[LEAST], target[RISE], target[WIDTH]
    member, size, memory = quantity.member, len(start), work.scratch.memory
    origin = value_of(quantity, first + member, start, memory)
    inside = last = value_of(quantity, first + member, best[member], memory)
    outside = bound = math.copysign(math.inf, step)
    outside_height, is_doubtful, may_cross = (
        math.inf,
        False,
        held >= 0 and not is_mirrored and bound * inside < 0,
    )
    if held >= 0:
        bound = work.space.upper[member, held] if step > 0 else work.space.lower[member, held]
    trial, inside_height, last_height, advances, end = inside + step, 0.0, 0.0, 0, bound
    if inside != origin:
        trial, advances = 2 * inside - origin, 2
    for _ in range(_TRIALS if inside != bound else 0):
        trial = bound if (trial - bound) * step > 0 else trial
        # Past a pole at zero the fit may be good again, so a walk does not leap over zero.
        is_at_zero = abs(inside) <= _ZERO * abs(origin) and not is_mirrored
        trial = 0.0 if trial * inside < 0 and outside != 0 and not is_at_zero else trial
        copy(best, values)
        for b in range(len(values) if held >= 0 else 0):
            if b == member or held >= size - shared:
                values[b, held] = work.space.lower[b, held] = work.space.upper[b, held] = trial
        stride = max(abs(trial - inside), 1e-7 * abs(inside))
        weight = 0.0 if held >= 0 else _STIFFNESS * math.sqrt(rise) / stride
        quantity.aim[TARGET], quantity.aim[WEIGHT] = trial, weight
        cost, _, attainable, _ = descend(
            tapes, blocks, first, shared, values, quantity, 1e-6 * rise / (least + rise), 30, 1e-9, work
        )
        reached = value_of(quantity, first + member, values[member], memory)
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
            inside_height, is_doubtful = 1.0, False
            copy(values, best)
            break
        # The target may be out of the quantity's range.
        is_short = not (reached - inside) / (trial - inside) > 0.5
        gain, outside = height - inside_height, math.copysign(math.inf, step) if trial == outside else outside
        if height < 1 and (reached - inside) * step > 0:
            inside, inside_height = reached, height
            copy(values, best)
        advances = advances + 1 if height < 1 and not is_short else 0
        if not advances:
            outside = reached if trial and not is_short else trial if trial * inside > 0 else 0.0
            outside_height = height
            is_doubtful = attainable > _STALLED * rise or (
                is_short and abs(inside - origin) < 0.1 * abs(step)
            )
        narrow = _JUMP * min(abs(inside), abs(inside - origin) + 1e-3 * abs(step))
        if inside == bound or abs(outside - inside) < narrow:  # or a jump, or the domain's edge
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
    is_distant = end != 0 and not abs(end - origin) < _DISTANT * width
    if width != width and inside_height == 1:  # there is only the estimate to measure by
        is_distant &= not 1 / _DISTANT < end / origin < _DISTANT
    for k in range(size):  # a walk that stopped because another coefficient left float64 has found no end
        change = abs(best[member, k] / start[k])
        if inside_height < 0.99 and end != 0 and (_HUGE < change < math.inf or 0 < change < 1 / _HUGE):
            end = bound
        # Nor has one that is far along the way to a limiting curve, where the descents only creep.
        is_runaway = _RUNAWAY < change < math.inf or 0 < change < 1 / _RUNAWAY
        if k >= columns_of(tapes, LINEAR_TAPE) and is_distant and is_runaway:
            end = bound
    return _safer_end(end, bound, origin, width, is_doubtful, step)

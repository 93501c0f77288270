"""Levenberg-Marquardt with bounds, on a stack of problems that each go at their own pace.

Near the optimum the sum of squares is flat to rounding when the parameters have only half their digits.
From there on a step is judged by whether it shrinks the gradient, and the rest of the digits follow.
Gauss-Newton steps converge only linearly where residuals are large, so there the last two gradients give
a secant correction (Anderson, J. ACM 12, 1965).

What a row has only one of, such as its cost, is a scalar when the row is alone (see rowwise.py).
"""

from typing import NamedTuple

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats, any_along, lone
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.nonlinear.points import Points
from curvesmith.fitting.nonlinear.projection import Linearisation, Projection
from curvesmith.fitting.nonlinear.rowwise import choose, count_rows, dot, keep, largest
from curvesmith.fitting.nonlinear.triangles import solve_damped, triangulate

UNDAMPED, CAUTIOUS = 1e-26, 1e-3  # dampings to begin with: near an optimum, and far from one
EXACT = 1e-24  # as a tolerance: about 1e-11 standard errors
_LAST_DIGITS = 1e-10  # a change of every parameter by this share of itself is the last that matters
_NEGLIGIBLE = 1e-11  # a share of the cost that no statistic can tell from nothing
_CLOSE = 1e-2  # with less of the cost to gain, the gradient is about linear in the parameters
_STRIKES = 4
_PACE, _PACE_STEPS = 1e-7, 12  # a descent that gains less of its cost in so many steps is only creeping
_REDUCE = "the number of points, series or parameters"


class Descent(NamedTuple):
    end: Linearisation
    settled: Flags  # it came to rest before its steps ran out


class _Step(NamedTuple):
    values: Floats  # where it leads
    change: Floats  # triangle·step
    promise: Floats  # the fall in cost that it should bring
    length: Floats  # squared, in scaled parameters


class _Memory(NamedTuple):
    """What each row that is still going has learnt on its way."""

    damping: Floats
    scales: Floats  # of the columns; they fade slowly, so a parameter that loses its effect cannot run off
    aim: Floats  # the pull, with any secant correction
    reach: Floats  # the fall in cost that an undamped step promises
    shrinkage: Floats  # of the reach, over the last step
    refused: Flags
    wary: Flags  # it has overshot before, so its damping comes down slowly
    strikes: Floats
    milestone: Floats


def descend(
    projection: Projection,
    points: Points,
    start: Floats,
    budget: Budget,
    *,
    tolerance: float = EXACT,
    steps: int = 200,
    damping: Floats | float = UNDAMPED,
    free: Flags | None = None,
) -> Descent:
    """Go downhill from each row of `start` until less than `tolerance` of the cost is left to gain.

    Parameters that are not `free`, (1 or rows, parameters), keep their start.
    """
    rows, n = len(start), points.n
    budget.spend(projection.work(rows, n), _REDUCE, memory=60 * rows * projection.width**2)
    end = here = projection.linearise(points, start.copy())
    settled = np.ones(rows, bool)
    if not projection.names:
        return Descent(end, settled)
    free = None if free is None else np.broadcast_to(free, start.shape)
    movable = _movable(projection, here, free)
    cost, reach = lone(here.cost), _reach(here, movable)
    if not count_rows(reach > tolerance * cost):
        return Descent(end, settled)
    active, zero, never = np.arange(rows), lone(np.zeros(rows)), ~lone(settled)
    past = _Memory(
        damping=lone(np.zeros(rows) + damping),
        scales=largest(here.triangle) + 1e-300,
        aim=here.pull,
        reach=reach,
        shrinkage=zero + 1,
        refused=never,
        wary=never,
        strikes=zero,
        milestone=cost.copy(),
    )
    for count in range(1, steps + 1):
        step = _propose(projection, here, past, movable)
        done, arriving = _judge(here, past, step, tolerance, count)
        if finished := count_rows(done):
            if count_rows(arriving):
                projection.advance(here, choose(arriving, step.values, here.values))
            if finished == rows:
                return Descent(here, settled)
            if finished == len(active):
                end.put(active, here)
                return Descent(end, settled)
            end.put(active[done], here.take(done))
            going = np.flatnonzero(~done)
            here, points, free = here.take(going), points.take(going), None if free is None else free[going]
            active, past, step = active[going], _Memory(*keep(past, going)), _Step(*keep(step, going))

        budget.spend(projection.work(len(active), n), _REDUCE)
        there = projection.linearise(points, step.values)
        movable = _movable(projection, there, free)
        past = _learn(past, here, there, step, movable, tolerance, n, count)
        if count_rows(past.refused):
            refused = np.flatnonzero(past.refused)
            there.put(refused, here.take(refused))
            movable = _movable(projection, there, free)
        here = there
    end.put(active, here)
    settled[active] = past.reach < _NEGLIGIBLE * here.cost
    return Descent(end, settled)


def is_stationary(projection: Projection, here: Linearisation) -> Flags:
    """False where the way down goes on: past a kink or the edge of the formula's domain, or to infinity."""
    reach = _reach(here, _movable(projection, here, None))
    return np.array(reach <= 1e-9 * lone(here.cost) + 4 * lone(here.rounding) ** 2, ndmin=1)


def resting(projection: Projection, here: Linearisation) -> Flags:
    """Which parameters lie on a bound that the data pushes them against."""
    upward = np.vecmat(here.pull, here.triangle) > 0
    return np.asarray(np.where(upward, here.values >= projection.upper, here.values <= projection.lower))


def _on_bounds(projection: Projection, values: Floats) -> Flags:
    return np.asarray((values <= projection.lower) | (values >= projection.upper))


def _movable(projection: Projection, here: Linearisation, free: Flags | None) -> Flags | None:
    """The free parameters that are not resting; None for all."""
    if not projection.bounded or not np.count_nonzero(_on_bounds(projection, here.values)):
        return free
    if not np.count_nonzero(stuck := resting(projection, here)):
        return free
    return ~stuck if free is None else free & ~stuck


def _reach(here: Linearisation, movable: Flags | None) -> Floats:
    pull = here.pull
    if movable is not None and (rows := np.flatnonzero(~movable.all(axis=1))).size:
        matrix, pull = here.triangle[rows] * movable[rows, None, :], pull.copy()
        columns = np.concatenate([matrix.transpose(2, 0, 1), pull[None, rows]])
        pull[rows] = triangulate(columns)[0][:, :-1, -1]
    return dot(pull, pull)


def _propose(projection: Projection, here: Linearisation, past: _Memory, movable: Flags | None) -> _Step:
    matrix = here.triangle / past.scales[:, None, :]
    if movable is not None:
        matrix *= movable[:, None, :]
    step = solve_damped(matrix, past.aim, past.damping)
    change, length = np.matvec(matrix, step), dot(step, step)
    values = here.values + step / past.scales
    if projection.bounded and np.count_nonzero(
        stopped := (values < projection.lower) | (values > projection.upper)
    ):
        # The others were counting on a move that a bound forbids, so they choose again.
        inside = np.clip(values, projection.lower, projection.upper)
        left = past.aim - np.matvec(matrix, (inside - here.values) * past.scales * stopped)
        others = here.values + solve_damped(matrix * ~stopped[:, None, :], left, past.damping) / past.scales
        values = np.where(stopped, inside, np.clip(others, projection.lower, projection.upper))
    return _Step(values, change, abs(dot(change, here.pull)) + past.damping * length, length)


def _judge(
    here: Linearisation, past: _Memory, step: _Step, tolerance: float, count: int
) -> tuple[Flags, Flags]:
    """Which rows are done, and which of those can take their last step without looking."""
    cost, noise = lone(here.cost), lone(here.rounding) ** 2 / 4
    done = arriving = step.promise <= tolerance**0.4 * cost + noise
    if count_rows(done):
        whole = past.reach <= 2 * step.promise  # damping is not what keeps the step short
        enough = tolerance * cost
        moved = lone(largest(step.values / here.values - 1))
        last = (moved**2 * past.shrinkage <= _LAST_DIGITS**2) | (step.promise * past.shrinkage <= enough)
        arriving = done & whole & last & (step.promise > noise) & (moved <= tolerance**0.25)
        done = arriving | (step.promise <= enough + noise) & (
            whole | past.refused | (past.damping <= 2 * UNDAMPED)
        )
    if count > _STRIKES:
        done = done | (past.strikes >= _STRIKES) | np.isnan(step.promise)
    if count % _PACE_STEPS == 0:
        done = done | (cost > past.milestone * (1 - _PACE)) & (past.reach > _PACE * cost)
    return done, arriving


def _learn(
    past: _Memory,
    here: Linearisation,
    there: Linearisation,
    step: _Step,
    movable: Flags | None,
    tolerance: float,
    n: int,
    count: int,
) -> _Memory:
    cost, reach, blur = lone(here.cost), _reach(there, movable), here.blur(n)
    fall = cost - lone(there.cost)
    blurred = abs(fall) <= blur
    refused = ~choose(blurred, reach < past.reach, fall > there.blur(n) - blur)
    quality = choose(blurred, np.float64(1), fall / step.promise)
    damping = choose(past.wary | (step.promise > tolerance**0.5 * cost), past.damping, 0.0)
    damping = damping * choose(quality > 0.75, choose(past.wary, 0.35, 0.1), 1.0) + UNDAMPED
    scales = np.maximum(largest(there.triangle), past.scales / 2 + 1e-300)
    aim, strikes = there.pull, past.strikes
    shrinkage = choose(reach < past.reach, reach / past.reach, 1.0)

    close = past.reach < _CLOSE * cost
    if count_rows(close):
        turn = here.pull - there.pull
        correction = ((step.change - turn).T * (dot(aim, turn) / dot(turn, turn))).T
        close &= (dot(correction, aim) > -0.9 * reach) & (dot(correction, correction) < 25 * reach)
        aim = choose(close if movable is None else close & lone(~any_along(~movable)), aim + correction, aim)
    if count_rows(poor := refused | (quality < 0.25)):
        # Adding this much damping shortens the step three times, or one and a half.
        curvature = dot(step.change, step.change) / (step.length + 1e-300)
        raised = (past.damping + curvature) * choose(refused, 3.0, 1.5) - curvature
        damping = np.fmax(choose(poor, raised, damping), UNDAMPED)
        aim, scales = choose(refused, here.pull, aim), choose(refused, past.scales, scales)
        reach, shrinkage = choose(refused, past.reach, reach), choose(refused, 1.0, shrinkage)
        # A formula that cancels inside is noisier than `rounding` says, and keeps refusing tiny steps.
        strikes = strikes + (refused & (step.promise < _NEGLIGIBLE * cost))
    milestone = cost.copy() if count % _PACE_STEPS == 0 else past.milestone
    return _Memory(damping, scales, aim, reach, shrinkage, refused, past.wary | refused, strikes, milestone)

"""Levenberg-Marquardt with bounds, on a stack of problems that each go at their own pace.

Near the optimum the sum of squares is flat to rounding when the parameters have only half their digits.
From there on a step is judged by whether it shrinks the gradient, and the rest of the digits follow.
"""

from typing import NamedTuple

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.nonlinear.points import Points
from curvesmith.fitting.nonlinear.projection import Linearisation, Projection
from curvesmith.fitting.nonlinear.triangles import triangulate

UNDAMPED, CAUTIOUS = 1e-26, 1e-3  # dampings to begin with: near an optimum, and far from one
EXACT = 1e-24  # as a tolerance: a step of about 1e-11 standard errors
_NEGLIGIBLE = 1e-11  # a share of the cost that no statistic can tell from nothing
_STRIKES = 4
_PACE_STEPS = 12  # a descent that gains less than `_PACE` of its cost in this many steps is only creeping
_PACE = 1e-7
_REDUCE = "the number of points, series or parameters"


class Descent(NamedTuple):
    end: Linearisation
    settled: Flags  # it came to rest before its steps ran out

    def take(self, rows: Flags) -> "Descent":
        return Descent(self.end.take(rows), self.settled[rows])


def descend(
    projection: Projection,
    points: Points,
    start: Floats,
    budget: Budget,
    *,
    tolerance: float = EXACT,
    steps: int = 200,
    damping: float = UNDAMPED,
    free: Flags | None = None,
) -> Descent:
    """Go downhill from each row of `start` until a step promises less than `tolerance` of the cost.

    Parameters that are not `free`, (1 or rows, parameters), keep their start.
    """
    rows, n = len(start), points.n
    budget.spend(projection.work(rows, n), _REDUCE)
    end = here = projection.linearise(points, start.copy())
    settled = np.ones(rows, bool)
    if not projection.names:
        return Descent(end, settled)
    free = None if free is None else np.broadcast_to(free, start.shape)
    active, dampings, scales = np.arange(rows), np.full(rows, damping), np.zeros(start.shape)
    refused, strikes, milestone = np.zeros(rows, bool), np.zeros(rows), here.cost.copy()
    reach = _reach(projection, here, free)

    for count in range(1, steps + 1):
        # A memory of each column's size keeps a parameter that is losing its effect from running away.
        scales = np.maximum(np.abs(here.triangle).max(axis=1), scales / 2 + 1e-300)
        trial, promise, curvature = _propose(projection, here, scales, dampings, free)
        small = promise <= tolerance * here.cost + here.rounding**2 * (4 / n)
        done = small & (refused | (dampings <= UNDAMPED) | (reach <= 4 * promise))
        if count > _STRIKES:
            # A formula that cancels inside is noisier than `rounding` says, and keeps refusing tiny steps.
            strikes += refused & (promise < _NEGLIGIBLE * here.cost)
            done |= strikes >= _STRIKES
        if count % _PACE_STEPS == 0:
            done |= (here.cost > milestone * (1 - _PACE)) & (reach > _PACE * here.cost)
            milestone = here.cost.copy()
        if finished := np.count_nonzero(done):
            if finished == rows:
                return Descent(here, settled)
            end.put(active[done], here.take(done))
            if finished == len(active):
                return Descent(end, settled)
            going = np.flatnonzero(~done)
            here, points, free = here.take(going), points.take(going), None if free is None else free[going]
            active, dampings, scales, strikes, milestone, reach, trial, promise, curvature, small = (
                array[going]
                for array in (
                    active,
                    dampings,
                    scales,
                    strikes,
                    milestone,
                    reach,
                    trial,
                    promise,
                    curvature,
                    small,
                )
            )

        budget.spend(projection.work(len(active), n), _REDUCE)
        there = projection.linearise(points, trial)
        fall, blur, next_reach = here.cost - there.cost, here.blur(n), _reach(projection, there, free)
        blurred = np.abs(fall) <= blur
        refused = ~np.where(blurred, next_reach < reach, fall > there.blur(n) - blur)
        quality = np.where(blurred, 1.0, fall / promise)
        dampings = np.where(
            refused | (quality < 0.25),
            (dampings + curvature) * np.where(refused, 3.0, 1.5)
            - curvature,  # shortens the step as many times
            np.maximum(dampings * np.where(small, 0.0, np.where(quality > 0.75, 0.1, 1.0)), UNDAMPED),
        )
        if np.count_nonzero(refused):
            there.put(refused, here.take(refused))
            next_reach[refused] = reach[refused]
        here, reach = there, next_reach
    end.put(active, here)
    settled[active] = reach < _NEGLIGIBLE * here.cost
    return Descent(end, settled)


def resting(projection: Projection, here: Linearisation) -> Flags:
    """Which parameters lie on a bound that the data pushes them against."""
    upward = np.vecmat(here.pull, here.triangle) > 0
    return np.where(upward, here.values >= projection.upper, here.values <= projection.lower)


def _movable(projection: Projection, here: Linearisation, free: Flags | None) -> Flags | None:
    """The free parameters that are not resting; None for all."""
    if not projection.bounded or not np.count_nonzero(stuck := resting(projection, here)):
        return free
    return ~stuck if free is None else free & ~stuck


def _reach(projection: Projection, here: Linearisation, free: Flags | None) -> Floats:
    """The fall in cost that an undamped step promises."""
    pull, movable = here.pull, _movable(projection, here, free)
    if movable is not None:
        columns = np.concatenate([(here.triangle * movable[:, None, :]).transpose(2, 0, 1), pull[None]])
        pull = triangulate(columns)[0][:, :-1, -1]
    return np.asarray(np.vecdot(pull, pull))


def _propose(
    projection: Projection, here: Linearisation, scales: Floats, dampings: Floats, free: Flags | None
) -> tuple[Floats, Floats, Floats]:
    """The next values, the fall in cost that they promise, and the curvature along the way."""
    matrix, movable = here.triangle / scales[:, None, :], _movable(projection, here, free)
    if movable is not None:
        matrix *= movable[:, None, :]
    step = _damped_step(matrix, here.pull, dampings)
    change = np.matvec(matrix, step)
    square, length = np.vecdot(change, change), np.vecdot(step, step)
    trial = here.values + step / scales
    if projection.bounded and np.count_nonzero(
        stopped := (trial < projection.lower) | (trial > projection.upper)
    ):
        # The others were counting on a move that a bound forbids, so they choose again.
        inside = np.clip(trial, projection.lower, projection.upper)
        left = here.pull - np.matvec(matrix, (inside - here.values) * scales * stopped)
        others = here.values + _damped_step(matrix * ~stopped[:, None, :], left, dampings) / scales
        trial = np.where(stopped, inside, np.clip(others, projection.lower, projection.upper))
    return trial, np.fmax(square + 2 * dampings * length, 0), square / (length + 1e-300)


def _damped_step(matrix: Floats, pull: Floats, dampings: Floats) -> Floats:
    """Minimises |pull − matrix·step|² + damping·|step|², without squaring the condition number."""
    rows, size = pull.shape
    if size == 1:
        return np.asarray(matrix[:, 0] * pull / (matrix[:, 0] ** 2 + dampings[:, None]))
    system, right = np.zeros((rows, 2 * size, 2 * size)), np.zeros((rows, 2 * size, 1))
    system[:, :size, size:], system[:, size:, :size], right[:, :size, 0] = matrix, matrix.mT, pull
    diagonal, root = system.reshape(rows, -1)[:, :: 2 * size + 1], np.sqrt(dampings)[:, None]
    diagonal[:, :size], diagonal[:, size:] = root, -root
    return np.linalg.solve(system, right)[:, size:, 0]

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

UNDAMPED = 1e-26
EXACT = 1e-24  # as a tolerance: a step of about 1e-11 standard errors
_PACE_STEPS = 12  # a descent that gains less than `_PACE` of its cost in this many steps is only creeping
_PACE = 1e-7
_REDUCE = "the number of points, series or parameters"


class Descent(NamedTuple):
    end: Linearisation
    settled: Flags  # it came to rest before its steps ran out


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
    active = np.arange(rows)
    dampings, scales = np.full(rows, damping), np.zeros(start.shape)
    refused, milestone = np.zeros(rows, bool), here.cost.copy()
    free = None if free is None else np.broadcast_to(free, start.shape)

    for count in range(1, steps + 1):
        # A memory of each column's size keeps a parameter that is losing its effect from running away.
        scales = np.maximum(np.abs(here.triangle).max(axis=1), scales / 2 + 1e-300)
        trial, promise, curvature = _propose(projection, here, scales, dampings, free)
        reach = np.vecdot(here.pull, here.pull)
        small = promise <= tolerance * here.cost + here.rounding**2 * (4 / n)
        done = small & (refused | (dampings <= UNDAMPED) | (reach <= 4 * promise))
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
            active, dampings, scales, milestone, trial, promise, curvature, reach, small = (
                array[going]
                for array in (active, dampings, scales, milestone, trial, promise, curvature, reach, small)
            )

        budget.spend(projection.work(len(active), n), _REDUCE)
        there = projection.linearise(points, trial)
        fall, blur = here.cost - there.cost, here.blur(n)
        blurred = np.abs(fall) <= blur
        accepted = np.where(blurred, np.vecdot(there.pull, there.pull) < reach, fall > there.blur(n) - blur)
        quality = np.where(blurred, 1.0, fall / promise)
        refused = ~accepted
        dampings = np.where(
            refused | (quality < 0.25),
            (dampings + curvature) * np.where(refused, 3.0, 1.5)
            - curvature,  # shortens the step that many times
            np.maximum(dampings * np.where(small, 0.0, np.where(quality > 0.75, 0.1, 1.0)), UNDAMPED),
        )
        if np.count_nonzero(refused):
            there.put(refused, here.take(refused))
        here = there
    end.put(active, here)
    settled[active] = False
    return Descent(end, settled)


def resting(projection: Projection, here: Linearisation) -> Flags:
    """Which parameters lie on a bound that the data pushes them against."""
    downhill = np.vecmat(here.pull, here.triangle)
    return np.asarray(
        np.where(downhill > 0, here.values >= projection.upper, here.values <= projection.lower)
    )


def _propose(
    projection: Projection, here: Linearisation, scales: Floats, dampings: Floats, free: Flags | None
) -> tuple[Floats, Floats, Floats]:
    """The next values, the fall in cost that they promise, and the curvature along the way."""
    if projection.bounded:
        movable = ~resting(projection, here)
        free = movable if free is None else free & movable
    matrix = here.triangle / scales[:, None, :]
    step = _damped_step(matrix if free is None else matrix * free[:, None, :], here.pull, dampings)
    change = np.matvec(matrix, step)
    square, length = np.vecdot(change, change), np.vecdot(step, step)
    trial = here.values + step / scales
    if projection.bounded:
        inside = np.minimum(np.maximum(trial, projection.lower), projection.upper)
        stopped = inside != trial
        if np.count_nonzero(stopped):
            # The others were counting on a move that a bound forbids, so they choose again.
            forced = (inside - here.values) * scales * stopped
            rest = _damped_step(
                matrix * (free & ~stopped)[:, None, :], here.pull - np.matvec(matrix, forced), dampings
            )
            inside = np.clip(
                np.where(stopped, inside, here.values + rest / scales), projection.lower, projection.upper
            )
        trial = inside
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

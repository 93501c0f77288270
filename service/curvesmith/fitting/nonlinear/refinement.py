"""The last gains, where a descent stops short of the optimum beside it: in a valley, or at a kink."""

from functools import partial

import numpy as np

from curvesmith.fitting.arrays import Floats, Ints
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.nonlinear.descent import descend, is_stationary
from curvesmith.fitting.nonlinear.plan import Plan
from curvesmith.fitting.nonlinear.points import Points
from curvesmith.fitting.nonlinear.projection import Linearisation, Projection
from curvesmith.fitting.nonlinear.scout import Scout

_WORTHWHILE = 1e-7  # a share of the cost
_MOST_LEAPS = 12
_LEAPS = np.array([0.0, 1, 3, 9])  # as multiples of the last advance
_STEEPEST = 280.0  # an exponent that leaves float64 room for the amplitude, its variance and the polish
_ONE_POINT = 16  # variances: the most that a spike gains from the noise of one point


def pursue(projection: Projection, points: Points, start: Floats, budget: Budget) -> Linearisation:
    """Follow a curved valley in leaps that repeat the last advance.

    Towards a limiting curve the parameters go as powers of each other. A descent creeps round that bend,
    but in their logarithms it is nearly straight.
    """
    count = len(_LEAPS)
    descent = partial(descend, projection, budget=budget, tolerance=1e-12, steps=15)
    best, settled = descent(points, start)
    rows, behind = np.flatnonzero(~settled), start[~settled]
    for _ in range(_MOST_LEAPS):
        if not rows.size:
            break
        here = best.values[rows, None]
        ratio = here / behind[:, None]
        leaps = here * np.where(ratio > 0, ratio, 1) ** _LEAPS[:, None]
        leaps = np.clip(leaps, projection.lower, projection.upper).reshape(-1, start.shape[1])
        end = descent(points.take(rows.repeat(count)), leaps).end
        ranks = (end.cost + end.blur(points.n)).reshape(-1, count)
        better = ranks.min(axis=1) < best.cost[rows] * (1 - _WORTHWHILE)
        winners = count * np.arange(len(rows)) + ranks.argmin(axis=1)
        rows, behind = rows[better], here[better, 0]
        best.put(rows, end.take(winners[better]))
    return best


def slide(scout: Scout, best: Linearisation, series: Ints) -> None:
    """A kink or an edge of the domain stops a whole descent. Hold each parameter, and free the others."""
    projection, size, points = scout.plan.projection, len(scout.plan.names), scout.points
    for _ in range(size + 1):
        series = series[~is_stationary(projection, best.take(series))]
        if not series.size:
            return
        owners, free = series.repeat(size), np.tile(~np.eye(size, dtype=bool), (len(series), 1))
        rows, steps = points.take(owners), 30 if points is scout.few else 5
        end, _ = descend(
            projection, rows, best.values[owners], scout.budget, tolerance=1e-14, steps=steps, free=free
        )
        ranks = (end.cost + end.blur(points.n)).reshape(-1, size)
        end = end.take(size * np.arange(len(series)) + ranks.argmin(axis=1))
        better = ranks.min(axis=1) < best.cost[series] * (1 - 1e-9)
        worthwhile = ranks.min(axis=1) < best.cost[series] * (1 - _WORTHWHILE)
        best.put(series[better], end.take(better))
        series = series[worthwhile]


def rein_in(plan: Plan, points: Points, best: Linearisation, budget: Budget) -> None:
    """A spare exponential steepens without end to fit the noise of the outermost point alone.

    Take it back, in place, to where its amplitude is still a number, if the data cannot tell the difference.
    """
    projection, ends = plan.projection, points.position[:, [0, -1]]
    near = np.abs(ends).max(axis=1) <= 2 * np.ptp(ends, axis=1)  # or else it is the origin that must move
    free = np.ones(best.values.shape, bool)
    for k, rate in plan.rates:
        name, value = plan.names[k], best.values[:, k, None]
        slope = rate.run({name: value})[0]
        excess = (slope * ends).max(axis=1, keepdims=True) / _STEEPEST
        if not (rows := np.flatnonzero(near & (excess[:, 0] > 1))).size:
            continue
        is_rate = np.abs(rate.run({name: value / excess})[0]) < np.abs(slope)  # and not a time constant
        start, free[rows, k] = best.values[rows], False
        start[:, k] = np.where(is_rate, value / excess, value * excess)[rows, 0]
        start = np.clip(start, projection.lower, projection.upper)
        end = descend(projection, points.take(rows), start, budget, steps=40, free=free[rows]).end
        as_good = end.cost <= best.cost[rows] * (1 + min(_ONE_POINT / points.n, 0.2))
        best.put(rows[as_good], end.take(as_good))

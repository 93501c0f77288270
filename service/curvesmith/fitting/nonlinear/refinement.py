"""The last gains where the cost is not smooth, so that a descent stops short of the optimum beside it.

Each function improves some `series` of the `best` fits in place, on all of the points.
"""

import numpy as np

from curvesmith.fitting.arrays import Ints
from curvesmith.fitting.nonlinear.descent import CAUTIOUS, descend, is_stationary
from curvesmith.fitting.nonlinear.projection import Linearisation
from curvesmith.fitting.nonlinear.scout import Scout

_WORTHWHILE = 1e-7  # a share of the cost
_MOST_HOPS = 12


def slide(scout: Scout, best: Linearisation, series: Ints) -> None:
    """A kink or an edge of the domain stops a whole descent. Hold each parameter, and free the others."""
    projection, size, points = scout.plan.projection, len(scout.plan.names), scout.points
    for _ in range(size + 1 if size > 1 else 0):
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


def place_jumps(scout: Scout, best: Linearisation, series: Ints) -> None:
    """Thinned points tell only between which two cells a jump lies. Find its gap among all of them."""
    for row in series[np.isfinite(best.cost[series]), None]:
        alone = scout.again(row, 0)
        for _ in range(_MOST_HOPS):
            before = best.cost[row[0]]
            for anchor in scout.plan.jumps:
                start = alone.hop(anchor, best.take(row))
                end = descend(
                    scout.plan.projection, alone.points, start, scout.budget, steps=20, damping=CAUTIOUS
                ).end
                if end.cost[0] < best.cost[row[0]] * (1 - _WORTHWHILE):
                    best.put(row, end)
            if best.cost[row[0]] == before:
                break

"""The interval of a root, found by inverting the curve's band."""

import numpy as np

from curvesmith.fitting.arrays import Floats, Ints, blocks
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.curves.brackets import narrow_to_zero
from curvesmith.fitting.curves.fitted import FittedCurve, Scatter
from curvesmith.fitting.curves.prediction import band

_CHECKS = 256  # in one span of the data
_FAR_CHECKS = 16  # in one step, once the data is left behind
_FURTHEST = 1e6  # spans of the data: an interval that is still open there has no end


def root_intervals(
    fitted: FittedCurve, x: Floats, y: Floats, scatter: Scatter | None, replicates: Floats, budget: Budget
) -> Floats | None:
    """The run of x around each root whose band holds its y: (roots, 2), NaN at an open end.

    Infinitely many replicates take y as exact. None when there is no band to invert.
    """
    if fitted.uncertainty is None or not np.isfinite(fitted.uncertainty.variance_factor[0]):
        return None
    are_readings = np.isfinite(replicates).any()
    if are_readings and fitted.reading_variances(x[None], y[None], scatter) is None:
        return None

    # Each root is followed twice: to the left, and to the right.
    twice = np.repeat(np.arange(len(x)), 2)
    x, y, replicates, direction = x[twice], y[twice], replicates[twice], np.tile([-1.0, 1.0], len(x))

    def gaps(at: Floats, ends: Ints) -> Floats:
        """How far their y is outside the band at each x; negative inside, NaN where there is no band."""
        budget.spend(at.size * (6 * fitted.curve.point_work + 50), "the number of y")
        heights = fitted.values_at(at)
        variances = fitted.curve_variances(at.reshape(1, -1), heights.reshape(1, -1)).reshape(at.shape)
        readings = None
        if are_readings:
            readings = fitted.reading_variances(at, heights, scatter and scatter.take(twice[ends]))
            assert readings is not None
            readings = readings / replicates[ends]
        lower, upper = band(fitted, heights, variances, readings)
        return np.maximum(lower - y[ends], y[ends] - upper).reshape(at.shape)

    every = np.arange(len(x))
    span = np.maximum(fitted.span, np.abs(x - np.clip(x, *fitted.ends)))  # a distant root has a wide interval
    depth = -gaps(x, every)
    reach = np.fmax(np.fmin(depth / np.abs(fitted.slopes_at(x)) / 2, span / 64), 1e-15 * span)
    near, far, going = x.copy(), x.copy(), every[~np.isnan(depth)]
    while len(going):
        start, stop = far[going], (x + direction * reach)[going]
        # Short steps within the data, so as not to leap over a peak into another root's run.
        reach = reach * np.where(reach < span, 1.4, 4.0)
        # The band also pinches near each point, so a long step is checked on the way.
        checks = np.abs(stop - start) / span[going] * _CHECKS
        among_data = (np.abs(far - x) < 2 * span)[going]
        pieces = int(np.clip(np.where(among_data, checks, np.minimum(checks, _FAR_CHECKS)).max(), 1, _CHECKS))
        way, places = np.linspace(start, stop, pieces + 1), np.arange(len(going))
        left = np.concatenate([~(gaps(way[1:][part], going) <= 0) for part in blocks(pieces, len(going))])
        leaves = left.any(axis=0)
        step = np.where(leaves, left.argmax(axis=0), pieces - 1)
        near[going], far[going] = way[step, places], way[step + 1, places]
        going = going[~leaves & (reach < _FURTHEST * span)[going]]
    # Asked before narrowing: at the very edge, rounding can give either sign.
    closed = every[~(gaps(far, every) <= 0)]
    ends = np.full(len(x), np.nan)
    if len(closed):
        inside, outside = narrow_to_zero(near[closed], far[closed], lambda at: gaps(at, closed))
        ends[closed] = np.where(np.isnan(gaps(outside, closed)), np.nan, inside)
    return ends.reshape(-1, 2)

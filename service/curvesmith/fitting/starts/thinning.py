"""A few hundred weighted points that stand in for a large sample while the search runs.

The sorted points are cut into cells by halving, first wherever the two halves differ most (the largest
coefficients of a Haar transform). A narrow peak so gets narrow cells, and a flat stretch one wide cell.
"""

import numpy as np

from curvesmith.fitting.arrays import Floats, Ints
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.starts.periodogram import Spectrum
from curvesmith.fitting.starts.plan import Plan
from curvesmith.fitting.starts.points import Points

_FEW, FEW_FOR_WAVES, _MOST = 256, 512, 1 << 15  # points in a stand-in
_COARSE_LEVELS = 14  # enough halvings unless the formula has a feature that can be narrow anywhere
_CLEAR_POWER = 300  # that a wave should keep in the periodogram of the thinned points


def thin(plan: Plan, points: Points, spectrum: Spectrum | None, budget: Budget) -> Points:
    """The points themselves if they are few, or else one weighted point for each cell.

    That is the cell's mean. Where a mean would wash an oscillation out, only a few neighbours are
    averaged, from a random place in the cell so that no frequency has an alias.
    """
    if len(points.spans) > 1:
        return _thin_each_output(plan, points, spectrum, budget)
    series, n = points.y.shape
    count = max(FEW_FOR_WAVES if plan.waves else _FEW, 16 * (len(plan.names) + len(plan.nonlinear) + 1))
    windows: list[int | None] = [None if plan.ordered else 1] * series
    if spectrum is not None and n > 2 * count:
        averaged = np.maximum(n // (8 * spectrum.peaks[:, :3].max(axis=1) + 8), 1)
        windows = averaged.astype(int).tolist()
        needed = (_CLEAR_POWER * n / (spectrum.power * averaged))[spectrum.stands_out]
        count = int(np.clip(needed.max(initial=0), count, _MOST))
    if n <= 2 * count or not plan.nonlinear:
        return points
    levels = (
        n.bit_length() - 1
        if plan.locates
        else min(n.bit_length() - 1, max(_COARSE_LEVELS, count.bit_length()))
    )
    thinned = [
        _thin_series(points.take(slice(row, row + 1)), _cut(points.y[row], count, levels), window)
        for row, window in enumerate(windows)
    ]
    x, y, roots = zip(*thinned, strict=True)
    return Points(np.stack(x, axis=1), np.array(y), np.array(roots), points.distribution)


def _thin_each_output(plan: Plan, points: Points, spectrum: Spectrum | None, budget: Budget) -> Points:
    parts = [thin(plan, part, spectrum, budget) for part in points.by_output()]
    if sum(part.n for part in parts) == points.n:
        return points
    x = np.concatenate([part.x + np.zeros_like(part.y) for part in parts], axis=2)
    roots = np.hstack([part.weigh(np.ones_like(part.y)) for part in parts])
    return Points(x, np.hstack([part.y for part in parts]), roots, points.distribution)


def _thin_series(points: Points, starts: Ints, window: int | None) -> tuple[Floats, Floats, Floats]:
    sizes = np.diff(starts, append=points.n)
    weights = None if points.roots is None else points.roots[0] ** 2
    totals = sizes if weights is None else np.add.reduceat(weights, starts)
    shares = totals
    if window is not None:
        widths = np.clip(window, 1, sizes)
        firsts = starts + np.random.default_rng(0).integers(0, sizes - widths + 1)
        starts = np.cumsum(widths) - widths
        chosen = np.repeat(firsts - starts, widths) + np.arange(widths.sum())
        points, weights = points.pick(chosen[None]), None if weights is None else weights[chosen]
        shares = widths if weights is None else np.add.reduceat(weights, starts)

    def mean(values: Floats) -> Floats:
        return np.add.reduceat(values[0] if weights is None else values[0] * weights, starts) / shares

    return np.array([mean(x) for x in points.x]), mean(points.y), np.sqrt(totals)


def _cut(y: Floats, count: int, levels: int) -> Ints:
    """The first index of each of `count` cells."""
    n = len(y)
    starts = np.arange(1 << levels) * n >> levels
    means = np.add.reduceat(y, starts) / np.diff(starts, append=n)
    urgency, below = np.full(len(starts), np.inf), np.zeros(len(starts))
    for level in range(levels):
        half = 1 << level
        if len(means) <= count // 2:
            break  # these cuts are always made
        # A cut is as urgent as any that it must come before.
        detail = (means[::2] - means[1::2]) ** 2 * half
        urgency[half :: 2 * half] = below = np.maximum(
            detail, np.maximum(below[::2], below[1::2]) * (1 + 1e-9)
        )
        means = (means[::2] + means[1::2]) / 2
    return np.asarray(starts[np.sort(np.argpartition(-urgency, count - 1)[:count])])

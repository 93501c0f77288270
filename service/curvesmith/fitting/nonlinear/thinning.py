"""A few hundred weighted points that stand in for a large sample while the search runs.

The sorted points are cut into cells by halving, first wherever the two halves differ most (the largest
coefficients of a Haar transform). A narrow peak so gets narrow cells, and a flat stretch one wide cell.
"""

import numpy as np

from curvesmith.fitting.arrays import Floats, Ints
from curvesmith.fitting.nonlinear.points import Points

_MOST_LEVELS = 14


def thin(points: Points, count: int, windows: Floats | None) -> Points:
    """`count` points for each series, closest together where y changes most.

    Each is the mean of its cell. Where a mean would wash an oscillation out, `windows`, (series,), says
    how many neighbours may be averaged; they are taken from a random place in the cell, against aliasing.
    """
    thinned = [
        _thin_series(points.take(slice(row, row + 1)), count, None if windows is None else windows[row])
        for row in range(len(points.y))
    ]
    x = {name: np.array([part[0][name] for part in thinned]) for name in points.x}
    return Points(x, np.array([part[1] for part in thinned]), np.array([part[2] for part in thinned]))


def _thin_series(
    points: Points, count: int, window: float | None
) -> tuple[dict[str, Floats], Floats, Floats]:
    starts = _cut(points.y[0], count)
    sizes = np.diff(starts, append=points.n)
    weights = None if points.roots is None else points.roots[0] ** 2
    totals = sizes if weights is None else np.add.reduceat(weights, starts)
    shares = totals
    if window is not None:
        widths = np.clip(int(window), 1, sizes)
        firsts = starts + np.random.default_rng(0).integers(0, sizes - widths + 1)
        starts = np.cumsum(widths) - widths
        chosen = np.repeat(firsts - starts, widths) + np.arange(widths.sum())
        points, weights = points.part(chosen), None if weights is None else weights[chosen]
        shares = widths if weights is None else np.add.reduceat(weights, starts)

    def mean(values: Floats) -> Floats:
        return np.add.reduceat(values[0] if weights is None else values[0] * weights, starts) / shares

    return {name: mean(x) for name, x in points.x.items()}, mean(points.y), np.sqrt(totals)


def _cut(y: Floats, count: int) -> Ints:
    """The first index of each of `count` cells."""
    n = len(y)
    levels = min(_MOST_LEVELS, n.bit_length() - 1)
    starts = np.arange(1 << levels) * n >> levels
    means = np.add.reduceat(y, starts) / np.diff(starts, append=n)
    urgency, below = np.full(len(starts), np.inf), np.zeros(len(starts))
    for level in range(levels):
        half = 1 << level
        if len(means) <= count // 4:
            break  # these cuts are always made
        # A cut is as urgent as any that it must come before.
        detail = np.nan_to_num((means[::2] - means[1::2]) ** 2 * half)
        urgency[half :: 2 * half] = below = np.maximum(
            detail, np.maximum(below[::2], below[1::2]) * (1 + 1e-9)
        )
        means = (means[::2] + means[1::2]) / 2
    return np.asarray(starts[np.sort(np.argsort(-urgency, kind="stable")[:count])])

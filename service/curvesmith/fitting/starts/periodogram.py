"""The periodogram of evenly or unevenly spaced points, which tells the search where frequencies lie.

Each point is added to the nearest cell of a fine grid, and the grid goes through an FFT. Frequencies are
counted in cycles across the range of x.
"""

from typing import NamedTuple

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats, Ints, take_series
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.starts.points import Points

_PEAKS = 16
_PADDING = 4  # frequencies tried for each cycle across the data
_MOST_CELLS = 1 << 20


class Grid(NamedTuple):
    places: Ints  # (1 or series, n): the cell of each point; the greatest is the number of cells
    highest: Floats  # (1 or series,): the most cycles worth trying
    spans: tuple[slice, ...] = (
        slice(None),
    )  # as `Points.spans`; a frequency has its strongest output's power


class Spectrum(NamedTuple):
    grid: Grid
    peaks: Floats  # (series, count), strongest first
    power: Floats  # (series,): of the strongest; noise has 1 on average

    @property
    def stands_out(self) -> Flags:
        """Whether the strongest is more than the strongest in noise would be."""
        return self.power > np.log(self.grid.highest + 1) + 5

    def take(self, series: Ints) -> "Spectrum":
        grid = Grid(
            take_series(self.grid.places, series), take_series(self.grid.highest, series), self.grid.spans
        )
        return Spectrum(grid, self.peaks[series], self.power[series])


def first_spectrum(points: Points, warped: Floats | None, budget: Budget) -> Spectrum:
    """Of y about its straight line.

    `points` are in order of x, and `warped` is what a wave is periodic in.
    """
    along = points.position
    y = np.hstack([_about_line(along[:, span], points.y[:, span]) for span in points.spans])
    if len(points.spans) == 1:
        return find_spectrum(_warped_grid(along, warped), y, budget)
    order = np.argsort(along, axis=1, kind="stable")
    grid = _warped_grid(np.sort(along), None if warped is None else np.take_along_axis(warped, order, axis=1))
    places = np.take_along_axis(grid.places, order.argsort(axis=1), axis=1)
    return find_spectrum(Grid(places, grid.highest, points.spans), y, budget)


def _about_line(x: Floats, y: Floats) -> Floats:
    x, y = (each - each.mean(axis=1, keepdims=True) for each in (x, y))
    return np.asarray(y - x * (np.vecdot(x, y) / np.vecdot(x, x))[:, None])


def _warped_grid(along: Floats, warped: Floats | None) -> Grid:
    if warped is not None:
        warped = warped * np.sign(warped[:, -1:] - warped[:, :1])
        rising = (np.diff(warped) >= 0).all(axis=1) & (np.ptp(warped, axis=1) > 0)
        along = np.where((rising & np.isfinite(warped).all(axis=1))[:, None], warped, along)
    return _lay_grid(along)


def _lay_grid(x: Floats) -> Grid:
    gaps, shares = np.diff(x), (x - x[:, :1]) / (x[:, -1:] - x[:, :1])
    gaps /= x[:, -1:] - x[:, :1]
    distinct = gaps > 1e-9
    count = distinct.sum(axis=1)
    typical = np.take_along_axis(np.sort(gaps), (x.shape[1] - 1 - (count + 1) // 2)[:, None], axis=1)
    # On a lattice, with or without holes, every frequency above Nyquist's repeats one below it.
    steps = np.rint(gaps / np.where(distinct, gaps, np.inf).min(axis=1, keepdims=True)).cumsum(axis=1)
    cells = steps[:, -1]
    lattice = (np.abs(steps - shares[:, 1:] * cells[:, None]).max(axis=1) < 0.1) & (cells <= 64 * count)
    # Uneven points tell apart frequencies well above that of their mean spacing.
    uneven = np.clip(0.5 / typical[:, 0], 2 * count, 16 * count)
    cells = np.minimum(
        np.where(lattice, cells, 2 ** np.ceil(np.log2(6 * uneven))), max(_MOST_CELLS, x.shape[1])
    )
    return Grid(np.rint(shares * cells[:, None]).astype(np.intp), np.where(lattice, steps[:, -1] / 2, uneven))


def _standardized(residuals: Floats) -> Floats:
    """So that noise has a power near 1, and single precision is ample."""
    residuals = np.nan_to_num(residuals - residuals.mean(axis=1, keepdims=True), posinf=0, neginf=0)
    return np.asarray(residuals / (np.sqrt(np.vecdot(residuals, residuals))[:, None] + 1e-300))


def find_spectrum(grid: Grid, residuals: Floats, budget: Budget) -> Spectrum:
    from scipy import fft

    series = len(residuals)
    cells, highest = np.broadcast_to(grid.places.max(axis=1), series), np.broadcast_to(grid.highest, series)
    outputs = [(grid.places[:, span], _standardized(residuals[:, span])) for span in grid.spans]
    peaks, tallest = np.empty((series, _PEAKS)), np.empty(series)
    for count in np.unique(cells).tolist():
        length = 2 * fft.next_fast_len(max(_PADDING * count // 2, 2 * _PEAKS), real=True)
        alike = np.flatnonzero(cells == count)
        used = min(max(int(highest[alike].max() * length / count) + 2, _PEAKS + 3), length // 2 + 1)
        cycles = np.arange(1, used - 1) * (count / length)
        for rows in np.array_split(alike, min(len(alike), 1 + len(alike) * length // (1 << 17))):
            power = np.zeros((len(rows), used), np.float32)
            for own_places, own in outputs:
                budget.spend(15 * len(rows) * length, memory=30 * len(rows) * length)
                places = take_series(own_places, rows) + (count + 1) * np.arange(len(rows))[:, None]
                sums = np.bincount(places.ravel(), own[rows].ravel(), (count + 1) * len(rows))
                waves = fft.rfft(sums.reshape(len(rows), -1).astype(np.float32), length)[:, :used]
                np.maximum(power, np.abs(waves), out=power)
            inner = power[:, 1:-1]
            crest = (inner >= power[:, :-2]) & (inner >= power[:, 2:]) & (cycles <= highest[rows, None])
            strength = np.where(crest, -inner, cycles)  # with too few crests, the lowest frequencies fill in
            best = np.argpartition(strength, _PEAKS, axis=1)[:, :_PEAKS]
            order = np.argsort(np.take_along_axis(strength, best, axis=1), axis=1, kind="stable")
            peaks[rows], tallest[rows] = cycles[np.take_along_axis(best, order, axis=1)], inner.max(axis=1)
    return Spectrum(grid, peaks, tallest**2)

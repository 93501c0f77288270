"""The periodogram of evenly or unevenly spaced points, which tells the search where frequencies lie."""

from dataclasses import dataclass

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.budget import CALL_WORK, Budget

_PEAKS = 16
_PADDING = 4  # frequencies tried for each cycle across the data
_MOST_CELLS = 1 << 20
_BEYOND_NYQUIST = 4  # uneven points tell apart frequencies above that of their mean spacing


@dataclass(frozen=True)
class Spectrum:
    """Frequencies are counted in cycles across the range of x."""

    peaks: Floats  # (series, count), strongest first
    highest: Floats  # (series,): the most that the points can show


def highest_frequency(x: Floats) -> tuple[Floats, Floats]:
    """For sorted x, (rows, n): the most cycles worth trying, and the cells of a grid that can hold them."""
    gaps, span = np.diff(x), x[:, -1] - x[:, 0]
    distinct = gaps > 1e-9 * span[:, None]
    least = np.where(distinct, gaps, np.inf).min(axis=1, keepdims=True)
    steps = np.rint(gaps / least)
    cells, count = steps.sum(axis=1), distinct.sum(axis=1)
    # On a lattice, with or without holes, every frequency above Nyquist's repeats one below it.
    drift = np.abs(np.cumsum(steps, axis=1) - (x[:, 1:] - x[:, :1]) * (cells / span)[:, None]).max(axis=1)
    lattice = (drift < 0.1) & (cells <= 64 * count)
    typical = np.take_along_axis(np.sort(gaps), (x.shape[1] - 1 - (count + 1) // 2)[:, None], axis=1)[:, 0]
    uneven = np.clip(span / typical / 2, _BEYOND_NYQUIST * count / 2, 16 * count)
    return np.where(lattice, cells / 2, uneven), np.where(lattice, cells, 2 ** np.ceil(np.log2(6 * uneven)))


def find_spectrum(x: Floats, residuals: Floats, budget: Budget) -> Spectrum:
    """The strongest frequencies in each row of `residuals`, at sorted x."""
    from scipy import fft

    highest, cells = (np.broadcast_to(part, len(residuals)) for part in highest_frequency(x))
    cells = np.minimum(cells, max(_MOST_CELLS, x.shape[1]))
    shares = (x - x[:, :1]) / (x[:, -1:] - x[:, :1])
    residuals = np.nan_to_num(residuals - residuals.mean(axis=1, keepdims=True), posinf=0, neginf=0)
    peaks = np.empty((len(residuals), _PEAKS))
    for count in np.unique(cells):
        length = fft.next_fast_len(max(int(_PADDING * count), 4 * _PEAKS), real=True)
        cycles = np.arange(1, length // 2) * (count / length)
        alike = np.flatnonzero(cells == count)
        for rows in np.array_split(alike, min(len(alike), 1 + len(alike) * length // _MOST_CELLS)):
            budget.spend(30 * len(rows) * length + 40 * CALL_WORK, memory=40 * len(rows) * length)
            places = (
                np.rint(shares[rows % len(x)] * count).astype(np.intp)
                + length * np.arange(len(rows))[:, None]
            )
            grid = np.bincount(places.ravel(), residuals[rows].ravel(), len(rows) * length)
            power = np.abs(fft.rfft(grid.reshape(-1, length)))
            inner = power[:, 1:-1]
            crest = (inner >= power[:, :-2]) & (inner >= power[:, 2:]) & (cycles <= highest[rows, None])
            strength = np.where(crest, -inner, cycles)
            best = np.argpartition(strength, _PEAKS, axis=1)[:, :_PEAKS]
            order = np.argsort(np.take_along_axis(strength, best, axis=1), axis=1, kind="stable")
            peaks[rows] = cycles[np.take_along_axis(best, order, axis=1)]
    return Spectrum(peaks, highest)

"""A long spectrum in bins, for the search."""

import math
from dataclasses import replace

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.likelihood import MEDIAN_SQUARE
from curvesmith.fitting.models.peaks.descent import Spectrum

_FEWEST_BINS = 2048
_LEAST_LENGTH = 4  # points in a bin; fewer save too little
_MARGIN = 6  # bins this many times as long must lose nothing but noise, so a faint peak spans several


def binned(spectrum: Spectrum) -> Spectrum:
    """The spectrum itself, if it needs all its points."""
    length = len(spectrum.x) // _FEWEST_BINS
    while length >= _LEAST_LENGTH:
        coarse = _in_bins(spectrum, _MARGIN * length)
        if _is_noise(
            (spectrum.y - np.interp(spectrum.x, coarse.x, coarse.y)) * spectrum.roots, _MARGIN * length
        ):
            return _in_bins(spectrum, length)
        length //= 2
    return spectrum


def _in_bins(spectrum: Spectrum, length: int) -> Spectrum:
    """A bin has at most `length` points, and does not reach across a gap.

    Each end point is a bin of its own.
    """
    x, weights, n = spectrum.x, spectrum.roots**2, len(spectrum.x)
    is_first = np.diff(x, prepend=-np.inf) > (x[-1] - x[0]) * length / n
    is_first[::length] = is_first[[1, -1]] = True
    firsts = np.flatnonzero(is_first)
    totals = np.add.reduceat(weights, firsts)
    x, y = (np.add.reduceat(each * weights, firsts) / totals for each in (x, spectrum.y))
    baseline = np.add.reduceat(spectrum.baseline * spectrum.roots[:, None], firsts) / np.sqrt(totals)[:, None]
    return replace(
        spectrum, x=np.maximum.accumulate(x), y=y, roots=np.sqrt(totals), baseline=np.linalg.qr(baseline)[0]
    )


def _is_noise(residuals: Floats, length: int) -> bool:
    """Whether no run of up to `length` stands out. The bar is lower than the search's own for a peak."""
    noise = float(np.median(np.diff(residuals, 2) ** 2)) / (6 * MEDIAN_SQUARE)
    limit, running = (2 * math.log(len(residuals)) + 7) * noise, residuals.cumsum()
    widths = 2 ** np.arange(length.bit_length())
    return all(np.abs(running[width:] - running[:-width]).max() ** 2 <= limit * width for width in widths)

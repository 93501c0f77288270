"""A long spectrum in bins that are still narrow beside its narrowest feature, for the search."""

import math
from dataclasses import replace

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.models.peaks.descent import Spectrum

_FEWEST_BINS = 2048
_BINS_IN_A_FEATURE = 4
_FAINT = 1e-3  # of the range of y: a bend that is no feature, however exact the data
_MEDIAN_SQUARE = 0.455  # of a standard normal value


def binned(spectrum: Spectrum) -> Spectrum:
    """The spectrum itself, where it needs all its points."""
    n, weights = len(spectrum.x), spectrum.roots**2
    length = _smooth_length(spectrum.y, weights, n // _FEWEST_BINS * _BINS_IN_A_FEATURE) // _BINS_IN_A_FEATURE
    if length < 2:
        return spectrum
    firsts = np.arange(0, n, length)
    totals = np.add.reduceat(weights, firsts)
    x, y = (np.add.reduceat(each * weights, firsts) / totals for each in (spectrum.x, spectrum.y))
    baseline = np.add.reduceat(spectrum.baseline * spectrum.roots[:, None], firsts) / np.sqrt(totals)[:, None]
    return replace(spectrum, x=x, y=y, roots=np.sqrt(totals), baseline=np.linalg.qr(baseline)[0])


def _smooth_length(y: Floats, weights: Floats, most: int) -> int:
    """The first power of two at which means of so many points bend more than noise would, up to `most`."""
    length, faint, noise = 1, _FAINT * np.ptp(y), math.nan
    while 2 * length <= most:
        bends = np.diff(y, 2)
        scores = bends**2 / (1 / weights[:-2] + 4 / weights[1:-1] + 1 / weights[2:])
        noise = float(np.median(scores)) / _MEDIAN_SQUARE if length == 1 else noise
        # Noise alone reaches about 2·ln n variances.
        if ((scores > (2 * math.log(len(y)) + 6) * noise) & (np.abs(bends) > faint)).any():
            break
        pairs = np.arange(0, len(y), 2)
        totals = np.add.reduceat(weights, pairs)
        y, weights, length = np.add.reduceat(y * weights, pairs) / totals, totals, 2 * length
    return length

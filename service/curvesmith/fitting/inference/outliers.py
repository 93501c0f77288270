"""Which residuals of a robust fit are outliers: ROUT (Motulsky and Brown, BMC Bioinformatics 7:123, 2006).

On few points a robust fit passes through most of them, and ROUT alone then finds outliers in up to 7% of
clean data sets. So each must also fail a t test against the other rows.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.data.sample import Sample

FALSE_DISCOVERY_RATE = 0.01
_ONE_SIGMA = 0.6827  # the share of normal errors within a standard deviation
_MOST_OUTLIERS = 0.3  # of the rows
_LEAST_SCORE = 2.9  # under this, no level is passed on any degrees of freedom
_ROUNDING = 1e-10  # of y: beside an exact fit, a residual under this is no outlier


def find_outliers(sample: Sample, residuals: Floats, rank: Floats, leverage: Callable[[], Floats]) -> Flags:
    """`residuals` are weighted, (series, n), as is the leverage."""
    n, sizes = sample.n, np.abs(residuals)
    dof = np.where(n - rank >= 1, n - rank, np.nan)[:, None]
    ordered = np.sort(sizes, axis=1)
    if sample.distribution == "normal":
        weighted = sample.y if sample.weights is None else sample.y * np.sqrt(sample.weights)
        least = _ROUNDING * np.median(np.abs(weighted), axis=1, keepdims=True)
    else:
        least = np.ones(1)  # counts scatter at least as their distribution says
    scale = np.maximum(np.quantile(ordered, _ONE_SIGMA, axis=1, keepdims=True) * n / dof, least)
    largest = ordered[:, ::-1][:, : max(1, int(_MOST_OUTLIERS * n))]
    largest = largest[:, : max(1, int((largest > _LEAST_SCORE * scale).sum(axis=1).max()))]
    levels = FALSE_DISCOVERY_RATE * np.arange(1, largest.shape[1] + 1) / n
    stands_out = 2 * special.stdtr(dof, -largest / scale) < levels
    found: Flags = sizes >= np.where(stands_out, largest, np.inf).min(axis=1, keepdims=True)
    if not found.any():
        return found
    count = found.sum(axis=1, keepdims=True)
    rest = np.sqrt(np.vecdot(sizes * ~found, sizes)[:, None] / (dof - count))
    scores = sizes * np.sqrt(1 - leverage()) / np.maximum(rest, least)
    limits = -special.stdtrit(dof - count, FALSE_DISCOVERY_RATE * count / n / 2)
    return np.asarray(found & (scores > limits))

"""The warning that series which share one variance scatter unequally."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.errors import Notice
from curvesmith.fitting.inference.result import Fit

_TAIL = 0.002  # of Bartlett's test
_LEAST_SPREAD = 0.3  # the variances' squared CV; two series have 0.36 if one scatters twice as much


def scatter_of(fit: Fit) -> Floats:
    """The weighted sum of squares. Outliers that a robust loss resists are no evidence of scatter."""
    residuals = fit.weighted_residuals
    if fit.robustness is not None:
        residuals = residuals * fit.robustness.weights
    return np.asarray(np.vecdot(residuals, residuals))


def check_pooling(fits: Sequence[Fit]) -> Iterator[Notice]:
    if fits[0].has_known_scale or fits[0].rows.sample.distribution != "normal":
        return
    parts = [
        np.array([scatter_of(fit), fit.sums["n"] - fit.sums["rank"]])[:, fit.has_noise()] for fit in fits
    ]
    squares, dof = np.concatenate(parts, axis=1)
    if len(dof) < 2:
        return
    ratios = squares / dof / (squares.sum() / dof.sum())
    bartlett = -(dof @ np.log(ratios)) / (1 + ((1 / dof).sum() - 1 / dof.sum()) / (3 * len(dof) - 3))
    spread = np.average((ratios - 1) ** 2, weights=dof) - 2 * (len(dof) - 1) / dof.sum()
    if special.chdtrc(len(dof) - 1, bartlett) < _TAIL and spread > _LEAST_SPREAD:
        yield Notice(
            "unequal_scatter",
            "Some series scatter far more than others, yet all have one variance, so the errors are "
            'unreliable. Send sigma or weights; "1/fit^2" suits a scatter that grows with the signal.',
        )

"""The warning that one wild reading has pulled a least-squares curve away from the rest."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy import special

from curvesmith.fitting.arrays import Flags, lone
from curvesmith.fitting.errors import Notice
from curvesmith.fitting.inference.flagged_rows import series_by_rows
from curvesmith.fitting.inference.result import Fit

_CHANCE = 1e-4  # that any of a fit's rows is so far out, if errors are normal
_LEAST_SHARE = 0.3  # of the sum of squares: a row with less does little harm, however far out
_LEAST_SIZE, _LEAST_SIGMAS = 0.1, 4  # of the curve's range; and of a sigma that is known
_HIGHEST_LEVERAGE = 0.5  # a row with more draws the curve to itself, and hides


def check_gross_outliers(fit: Fit, testable: Flags) -> Iterator[Notice]:
    sample, sums, method = fit.rows.sample, fit.sums, fit.method
    if sample.loss != "squares" or sample.distribution != "normal" or method.removes_outliers:
        return
    if sample.x_sigma is not None or sample.whitening is not None:
        return  # a residual is then not that of one reading
    is_plain = fit.weights is None and not sample.log_scale
    largest = lone(sums["max_error"] if is_plain else np.abs(fit.weighted_residuals).max(axis=1))
    lenient = _least_share(sample.n, sample.n - 1) * (1 - _HIGHEST_LEVERAGE)
    if not np.count_nonzero(suspect := testable & (largest**2 > lenient * lone(sums["misfit"]))):
        return
    limits = np.array([_least_share(sample.n, round(dof)) for dof in (sample.n - sums["rank"]).tolist()])
    suspect = suspect & (largest**2 > (1 - _HIGHEST_LEVERAGE) * limits * sums["misfit"])
    least_root = 1 if fit.weights is None else np.sqrt(fit.weights.min(axis=1))
    suspect &= largest > _LEAST_SIZE * np.ptp(fit.solution.fitted, axis=1) * least_root
    suspect &= not fit.has_known_scale or largest > _LEAST_SIGMAS
    if not suspect.any():
        return
    # What the sum of squares would lose without each row.
    losses = np.nan_to_num(fit.weighted_residuals**2 / (1 - np.minimum(fit.leverage(), 0.99)))
    is_wild = (losses > (limits * sums["misfit"])[:, None]) & (losses == losses.max(axis=1, keepdims=True))
    for series, rows in series_by_rows(fit, suspect & is_wild.any(axis=1), is_wild):
        yield Notice(
            "gross_outlier",
            f"The point at index {rows[0]} lies far from the curve of the others, and distorts it. "
            'If it is a mistake, exclude it or set outliers to "remove". If readings scatter more there, '
            "send weights.",
            series,
            rows=rows,
        )


@lru_cache(maxsize=1024)
def _least_share(n: int, dof: int) -> float:
    """Bonferroni's bound on the externally studentized residual, as a share of the sum of squares."""
    return max(_LEAST_SHARE, 1 - float(special.betaincinv((dof - 1) / 2, 0.5, _CHANCE / n)))

"""Warnings from the residuals. Each threshold keeps false alarms on a correct model well under 1%."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy import special

from curvesmith.fitting.arrays import Flags, Floats, Ints, lone
from curvesmith.fitting.data.extremes import count_falls
from curvesmith.fitting.errors import Notice
from curvesmith.fitting.inference.dominance import check_dominance
from curvesmith.fitting.inference.gross_outliers import check_gross_outliers
from curvesmith.fitting.inference.metrics import Metrics
from curvesmith.fitting.inference.residual_scores import residual_scores
from curvesmith.fitting.inference.result import Fit
from curvesmith.fitting.inference.time_series import innovations
from curvesmith.fitting.kernels import contiguous
from curvesmith.fitting.likelihood import is_rounding

_MOST_ROWS = 8192  # more would only expose departures too slight to matter
_PATTERN_TAIL = 0.004
_PATTERN_UNEVEN = 2.0  # the same pattern must also stand out when each pair sets its own variance
_TREND = 3.3  # standard deviations, two-sided, for each of two trends
_CHI_TAIL = 0.002
_CHI_RATIO = 1.2  # a sigma within about 10% of the scatter is right enough, however many points prove it off
_SPARSE, _SWING = 5, 10  # points a coefficient, up to which the curve is checked between them; errors
_SWING_SHARE = (
    0.25  # of the range of y: a smaller error between the points is no swing, however exact they are
)


def check(fit: Fit) -> Iterator[Notice]:
    if fit.solution.covariance is None:
        return  # a smoother's residuals are correlated by construction
    sample, sums = fit.rows.sample, {name: lone(values) for name, values in fit.sums.items()}
    sizable, are_counts = ~is_rounding(sums), sample.distribution != "normal"
    if sample.x.ndim == 3:  # a constant y is one side of an implicit equation, such as a circle's
        sizable &= lone(sample.y.max(axis=1) > sample.y.min(axis=1))
    dof = sums["n"] - sums["rank"]
    poor = sizable & (sums["ss_residual"] > sums["ss_total"] * (1 + 10 / sample.n))
    if fit.robustness is not None or sample.log_scale or sample.x_sigma is not None or are_counts:
        poor = poor & False  # these do not minimise ss_residual, so it may exceed a constant's
    yield from _notice(
        poor, "poor_fit", "The curve is further from the points than their mean is. Try another model."
    )
    if (serial := fit.solution.serial) is not None:
        yield from _notice(
            serial.may_be_walk & ~poor,
            "poor_fit",
            "The residuals wander so slowly that their correlation may be 1, as for a random walk or a model "
            "that misses the shape of the data. Even the widened errors are then too small. Compare other "
            "models, or fit the changes from row to row.",
        )
        poor = poor | lone(serial.may_be_walk)
        yield from _notice(
            serial.still_drifts & ~poor,
            "poor_fit",
            "The residuals drift more slowly than the correlation of neighbours explains, so the errors are "
            "too small. Compare other models, or fit means of neighbouring rows.",
        )
        poor = poor | lone(serial.still_drifts)
    if sample.n >= 8:
        yield from _patterns(fit, sizable & (dof >= 5) & ~poor)
    if sample.n >= 6:
        yield from check_gross_outliers(fit, sizable & (dof >= 4))
    is_sparse = sample.x.ndim == 2 and 2 < sample.n <= _SPARSE * fit.solution.rank.max()
    if is_sparse and all(notice.code != "ill_conditioned" for notice in fit.solution.notices):
        yield from _notice(
            sizable & _may_swing(fit.as_independent()),
            "ill_conditioned",
            f"Between some points the curve is over {_SWING} times less certain than a reading, and may "
            "swing there. Use fewer coefficients, or add points in the gaps.",
        )
    # A mean count near zero rightly has a huge weight, and "1/fit" is the rule for counts.
    if sample.weights is not None and not are_counts and fit.method.weight_rule != "1/fit":
        yield from check_dominance(fit)
    if fit.has_known_scale:
        yield from _overdispersion(sums, dof) if are_counts else _sigma_mismatch(sums["misfit"], dof)


def _patterns(fit: Fit, testable: Flags) -> Iterator[Notice]:
    sample, (x, fitted, residuals) = fit.rows.sample, _in_order(fit)
    n, (score, pair_score, trend) = residuals.shape[1], map(lone, residual_scores(residuals, x, fitted))
    uneven_bound = min(_PATTERN_UNEVEN, 0.4 * sample.n**0.5)  # that score cannot pass √n
    patterned = testable & (score > _pattern_bound(n)) & (pair_score > uneven_bound)
    if np.count_nonzero(patterned):
        may_be_serial = sample.x.ndim == 2 and sample.whitening is None and fit.solution.serial is None
        yield from _notice(
            patterned,
            "poor_fit",
            "The residuals run in a pattern: the model misses structure in the data, or the noise is "
            "correlated, and the errors are too small. Compare other models, or use a spline."
            + ' If x is time and the noise drifts, set correlation to "ar1".'
            * may_be_serial,
        )
    if sample.distribution == "normal":
        yield from _notice(
            testable & ~patterned & (trend > _TREND**2 / (n - 2 + _TREND**2) * (1 + 8 / n)),
            "nonconstant_variance",
            "The scatter changes along the curve, so the errors and bands are unreliable. Send sigma or "
            'weights (such as "1/fit^2"), use fit_scale "log", or for counts distribution "poisson".',
        )


def _notice(series: Flags, code: str, message: str) -> Iterator[Notice]:
    if np.count_nonzero(series):
        yield Notice(code, message, np.atleast_1d(series))


def _may_swing(fit: Fit) -> Flags:
    sample = fit.rows.sample
    x = sample.in_order(sample.x)
    middles = (x[:, 1:] + x[:, :-1]) / 2
    variances = np.fmax.reduce(fit.curve.unit_variances(middles, fit.curve.curve.values(middles)), axis=1)
    magnifies = variances * (1 if fit.weights is None else fit.weights.min(axis=1)) > _SWING**2
    if not magnifies.any():
        return np.asarray(magnifies)
    assert fit.curve.uncertainty is not None
    errors = np.sqrt(variances * fit.curve.uncertainty.variance_factor)
    return np.asarray(magnifies & ~(errors < _SWING_SHARE * np.ptp(sample.y, axis=1)))


def _in_order(fit: Fit) -> tuple[Floats, Floats, Floats]:
    """x, the fit and the residuals, thinned and in order of x; with several variables, of the fit."""
    sample, fitted, residuals = fit.rows.sample, fit.solution.fitted, fit.weighted_residuals
    if fit.solution.serial is not None and (sample.whitening is None or sample.distribution != "normal"):
        residuals = innovations(fit)
    elif sample.distribution != "normal":
        residuals = (
            fit.marginal_residuals
        )  # deviance residuals of low counts have a mean that follows the curve
    x = sample.x if sample.x.ndim == 2 else fitted
    if sample.n > _MOST_ROWS or count_falls(contiguous(x), True):
        # Shuffled first, since rows at one x are often listed in order of y, which is no pattern.
        rows = _shuffled(sample.n)
        order = rows[np.argsort(x[:, rows], axis=1)]
        x, fitted, residuals = (
            values[:, order[0]] if len(order) == 1 else np.take_along_axis(values, order, axis=1)
            for values in (x, fitted, residuals)
        )
    if fit.robustness is not None:
        reach = 2 * fit.robustness.scale[:, None]
        residuals = np.clip(residuals, -reach, reach)
    return x, fitted, residuals


@lru_cache(maxsize=128)
def _shuffled(n: int) -> Ints:
    return np.random.default_rng(0).choice(n, min(n, _MOST_ROWS), replace=False)


@lru_cache(maxsize=128)
def _pattern_bound(n: int) -> float:
    """The score's upper quantile, from the beta distribution with its range and variance."""
    variance = (n - 2) / (n * n - 1)
    shape = (1 / variance - 1) / 2
    return float((1 - 2 * special.betaincinv(shape, shape, _PATTERN_TAIL)) / variance**0.5)


def _overdispersion(sums: Metrics, dof: Floats) -> Iterator[Notice]:
    """Both must be high: on low counts, Pearson's χ² has a long tail and the deviance a high mean."""
    least = np.minimum(sums["chi_squared"], sums["misfit"])
    yield from _notice(
        (special.chdtrc(dof, least) < _CHI_TAIL) & (least > _CHI_RATIO * dof) & (dof > 0),
        "overdispersion",
        "The counts scatter more than their distribution allows, so the errors are too small. Check the "
        "model, or set scale_errors to take the errors from the scatter.",
    )


def _sigma_mismatch(chi_squared: Floats, dof: Floats) -> Iterator[Notice]:
    below = special.chdtr(dof, chi_squared)
    advice = "Check sigma and the model, or set scale_errors to take the errors from the scatter."
    yield from _notice(
        (below > 1 - _CHI_TAIL) & (chi_squared > _CHI_RATIO * dof) & (dof > 0),
        "sigma_mismatch",
        f"The points scatter more than sigma says, so the errors are too small. {advice}",
    )
    yield from _notice(
        (below < _CHI_TAIL) & (chi_squared * _CHI_RATIO < dof),
        "sigma_mismatch",
        f"The points scatter less than sigma says, so the errors are too large. {advice}",
    )

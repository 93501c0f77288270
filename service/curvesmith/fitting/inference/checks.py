"""Warnings from the residuals. Each threshold keeps false alarms on a correct model well under 1%."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy import special

from curvesmith.fitting.arrays import Flags, Floats, Ints, lone
from curvesmith.fitting.errors import Notice
from curvesmith.fitting.inference.result import Fit
from curvesmith.fitting.likelihood import pattern_score

_MOST_ROWS = 8192  # more would only expose departures too slight to matter
_PATTERN_TAIL = 0.004
_PATTERN_UNEVEN = 2.0  # the same pattern must also stand out when each pair sets its own variance
_TREND = 3.3  # standard deviations, two-sided, for each of two trends
_CHI_TAIL = 0.002
_CHI_RATIO = 1.2  # a sigma within about 10% of the scatter is right enough, however many points prove it off
_SPARSE, _SWING = 5, 10  # points a coefficient, up to which the curve is checked between them; errors
_NEGLIGIBLE = 1e-10  # residuals this small beside y are rounding, which has patterns of its own


def check(fit: Fit) -> Iterator[Notice]:
    if fit.solution.covariance is None:
        return  # a smoother's residuals are correlated by construction
    sample, sums = fit.rows.sample, {name: lone(values) for name, values in fit.sums.items()}
    sizable = sums["ss_residual"] > _NEGLIGIBLE**2 * (sums["ss_total"] + sums["weight"] * sums["mean"] ** 2)
    dof = sums["n"] - sums["rank"]
    poor = sizable & (sums["ss_residual"] > sums["ss_total"] * (1 + 10 / sample.n))
    if fit.robustness is not None or sample.log_scale or sample.x_sigma is not None:
        poor = poor & False  # these do not minimise ss_residual, so it may exceed a constant's
    yield from _notice(
        poor, "poor_fit", "The curve is further from the points than their mean is. Try another model."
    )

    if sample.n >= 8:
        x, fitted, residuals = _in_order(fit)
        testable = sizable & (dof >= 5) & ~poor
        patterned = testable & (lone(pattern_score(residuals)) > _pattern_bound(residuals.shape[1]))
        if np.count_nonzero(patterned):
            pairs = residuals[:, 1:] * residuals[:, :-1]
            pairs /= np.abs(pairs).max(axis=1, keepdims=True)
            bound = min(_PATTERN_UNEVEN, 0.4 * sample.n**0.5)  # this score cannot pass √n
            patterned &= pairs.sum(axis=1) > bound * np.sqrt(np.vecdot(pairs, pairs))
            yield from _notice(
                patterned,
                "poor_fit",
                "The residuals run in a pattern: the model misses structure in the data, or the noise is "
                "correlated, and the errors are too small. Compare other models, or use a spline.",
            )
        yield from _notice(
            testable & ~patterned & _spread_has_trend(residuals, x, fitted),
            "nonconstant_variance",
            "The scatter changes along the curve, so the errors and bands are unreliable. "
            'Send sigma or weights (such as "1/y^2"), or use fit_scale "log".',
        )
    is_sparse = sample.x.ndim == 2 and 2 < sample.n <= _SPARSE * fit.solution.rank.max()
    if is_sparse and all(notice.code != "ill_conditioned" for notice in fit.solution.notices):
        yield from _notice(
            sizable & _may_swing(fit),
            "ill_conditioned",
            f"Between some points the curve is over {_SWING} times less certain than a reading, and may "
            "swing there. Use fewer coefficients, or add points in the gaps.",
        )
    if sample.known_variance and not fit.method.scale_errors and fit.robustness is None:
        yield from _sigma_mismatch(sums["misfit"], dof)


def _notice(series: Flags, code: str, message: str) -> Iterator[Notice]:
    if np.count_nonzero(series):
        yield Notice(code, message, np.atleast_1d(series))


def _may_swing(fit: Fit) -> Flags:
    sample = fit.rows.sample
    x = sample.in_order(sample.x)
    middles = (x[:, 1:] + x[:, :-1]) / 2
    variances = np.fmax.reduce(fit.curve.unit_variances(middles, fit.curve.curve.values(middles)), axis=1)
    return np.asarray(variances * (1 if sample.weights is None else sample.weights.min(axis=1)) > _SWING**2)


def _in_order(fit: Fit) -> tuple[Floats, Floats, Floats]:
    """x, the fit and the residuals, thinned and in order of x; with several variables, of the fit."""
    sample, fitted, residuals = fit.rows.sample, fit.solution.fitted, fit.weighted_residuals
    x = sample.x if sample.x.ndim == 2 else fitted
    if sample.n > _MOST_ROWS or np.count_nonzero(x[:, 1:] <= x[:, :-1]):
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


def _spread_has_trend(residuals: Floats, x: Floats, fitted: Floats) -> Flags:
    """Whether √|residual|, which is close to normal, correlates with x or with the fit."""
    n = residuals.shape[1]
    columns = np.empty((3, *residuals.shape))
    columns[0], columns[1], columns[2] = np.sqrt(np.abs(residuals)), x, fitted
    columns -= (columns @ np.full(n, 1 / n))[..., None]
    squares = np.vecdot(columns, columns)
    shares = np.vecdot(columns[0], columns[1:]) ** 2 / squares[1:]
    return np.asarray(np.fmax(*shares) > squares[0] * (_TREND**2 / (n - 2 + _TREND**2) * (1 + 8 / n)))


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

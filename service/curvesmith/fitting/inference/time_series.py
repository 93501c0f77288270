"""A fit's rows as a time series: their order, their gaps, and the regression that they make."""

import numpy as np

from curvesmith.fitting.arrays import Floats, Ints, any_along
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.curves.spacing import spacing_of
from curvesmith.fitting.data.axis import Axis
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.errors import FitError, OutsideDomain
from curvesmith.fitting.inference.autoregression import Regression, innovations_of
from curvesmith.fitting.inference.result import Fit

_REPLICATE = 0.05  # of the spacing: rows closer than this count as readings of one date
_FOLLOWS_Y = 0.8  # the share of the weights' roughness that y's noise must explain
_HIGHEST_POWER = 2.5  # of y in a weight


def faults_of_replicates(sample: Sample) -> dict[int, FitError]:
    fault = OutsideDomain(
        'Under correlation "ar1", rows at one x would have the same error, and here some x repeat. Send '
        "their mean, or fit each run as a series of a batch.",
        "/correlation",
    )
    repeats = np.broadcast_to(any_along(gaps_of(sample, 0.0)[1] == 0), sample.series)
    return dict.fromkeys(np.flatnonzero(repeats).tolist(), fault)


def gaps_of(sample: Sample, closest: float = _REPLICATE) -> tuple[Ints | None, Floats]:
    """The order of the rows by output and x, and `Regression.gaps` in that order."""
    if sample.outputs:
        order: Ints | None = np.lexsort((sample.x[..., 0], sample.x[..., -1]))
        x, outputs = (_in_order(sample.x[..., k], order) for k in (0, -1))
    else:
        order, x = sample.order, sample.in_order(sample.x)
    gaps, step = np.diff(x, axis=1, prepend=-np.inf), spacing_of(x, Axis()).step[:, None]
    if sample.x_sigma is not None:  # rows that seem closer than their errors were as a rule not so close
        blur = np.sqrt(2) * _in_order(sample.x_sigma + np.zeros(sample.y.shape), order)
        gaps, step = np.hypot(gaps, blur) * (gaps > 0), np.hypot(step, np.median(blur, axis=1, keepdims=True))
    gaps = gaps / step
    if sample.outputs:
        gaps[:, 1:][outputs[:, 1:] != outputs[:, :-1]] = np.inf
    whole = np.rint(gaps)
    gaps = np.where((np.abs(gaps - whole) < 1e-6) & (whole > 0), whole, gaps)
    return order, np.where(gaps >= closest, gaps, 0)


def innovations(fit: Fit) -> Floats:
    """Of a fit that allows for correlation: what each residual adds to the one before it."""
    assert fit.solution.serial is not None
    order, gaps = gaps_of(fit.rows.sample)
    theta, residuals = np.arctanh(fit.solution.serial.correlation), _in_order(fit.marginal_residuals, order)
    fresh = innovations_of(residuals, theta, np.where(gaps > 0, gaps, 1))
    return fresh if order is None else _in_order(fresh, order.argsort(axis=1))


def _in_order(values: Floats, order: Ints | None) -> Floats:
    if order is None:
        return values
    return np.take_along_axis(values, order.reshape(*order.shape, *[1] * (values.ndim - 2)), axis=1)


def effective_residuals(fit: Fit) -> Floats:
    """Under a robust loss, as far as each pulls on the curve."""
    return fit.marginal_residuals * (1 if fit.robustness is None else fit.robustness.weights)


def smoothing_factors(fit: Fit) -> Floats | None:
    """Turn weights that are a power of the observed y, by a rule or as sent, into that power of the curve.

    Such weights hold the noise itself, so whitening would take that noise for part of the curve's shape.
    """
    sample, fitted = fit.rows.sample, fit.solution.fitted
    if sample.weights is None or sample.distribution != "normal" or fit.method.weights_follow_fit:
        return None
    level = fitted if sample.log_scale else np.log(np.abs(fitted))
    noise = sample.y - fitted if sample.log_scale else np.log(np.abs(sample.y)) - level
    weights = np.broadcast_to(np.log(sample.weights), noise.shape)
    # Between neighbours, and apart from what follows the curve, as weights that depend on x may.
    smooth, own, rough = (
        np.nan_to_num(np.diff(each if sample.outputs else sample.in_order(each)), posinf=0, neginf=0)
        for each in (level, noise, weights)
    )
    own, rough = (
        each - smooth * (np.vecdot(each, smooth) / (np.vecdot(smooth, smooth) + 1e-300))[:, None]
        for each in (own, rough)
    )
    powers = np.vecdot(own, rough) / np.vecdot(own, own)
    follow = (powers * np.vecdot(own, rough) > _FOLLOWS_Y * np.vecdot(rough, rough)) & (
        np.abs(powers) < _HIGHEST_POWER
    )
    if not follow.any():
        return None
    return np.exp(-np.where(follow[:, None] & np.isfinite(noise), powers[:, None] * noise, 0))


def _design(fit: Fit, factor: Floats) -> Floats:
    sample, weights = fit.rows.sample, fit.weights
    design = fit.solution.curve.gradient(sample.x).dense(factor.shape[1])
    design = np.nan_to_num(design / fit.fitted[..., None] if sample.log_scale else design, posinf=0, neginf=0)
    design = design @ factor
    return design if weights is None else design * np.sqrt(weights)[..., None]


def regression_of(fit: Fit, factor: Floats, budget: Budget, closest: float = _REPLICATE) -> Regression:
    sample, size = fit.rows.sample, factor.shape[2]
    budget.spend(
        (sample.y.size + 100 * sample.series) * (4 * size**2 + 40 * size + 200),
        'the number of points, or set correlation to "none"',
        memory=40 * sample.y.size * size,
    )
    order, gaps = gaps_of(sample, closest)
    design, residuals, excess = _design(fit, factor), effective_residuals(fit), None
    if (factors := smoothing_factors(fit)) is not None:
        excess = np.nan_to_num(design.mT @ (design * (factors - 1)[..., None]))
        before = design.mT @ residuals[..., None]
        design, residuals = design * np.sqrt(factors)[..., None], residuals * np.sqrt(factors)
        # Weights from y bias the curve, and that bias would pass for drift.
        change = np.linalg.pinv(np.eye(size) + excess) @ np.nan_to_num(
            design.mT @ residuals[..., None] - before
        )
        if shared := fit.solution.shared_columns:
            change[:, -shared:] = change[:, -shared:].sum(axis=0)
        residuals = residuals - (design @ change)[..., 0]
    design, residuals = _in_order(design, order), _in_order(residuals, order)
    is_sound = np.ones((sample.series, 1), bool)
    is_sound[list(fit.solution.failures)] = False
    return Regression(
        gaps,
        np.where(is_sound[..., None], design, 0),
        np.where(is_sound, residuals, 0),
        (np.count_nonzero(gaps, axis=1) - fit.solution.rank) * is_sound[:, 0],
        fit.solution.shared_columns,
        excess,
    )

"""Serially correlated noise: errors that allow for it, and the whitening of generalised least squares."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.data.whitening import of_neighbours
from curvesmith.fitting.inference.autoregression import (
    Posterior,
    Regression,
    correlations_at,
    posterior_of,
    sums_at,
)
from curvesmith.fitting.inference.drift import LONGER, drift_scores
from curvesmith.fitting.inference.result import Fit
from curvesmith.fitting.inference.time_series import (
    effective_residuals,
    gaps_of,
    regression_of,
    smoothing_factors,
)
from curvesmith.fitting.inference.widening import as_dense, widened
from curvesmith.fitting.likelihood import pattern_score
from curvesmith.fitting.model import Serial

_LEAST_DOF = 5  # with fewer, residuals say nothing of their correlation
_EVIDENCE = 2.71  # independent noise reaches it on the side of positive ρ in 5% of fits
# Of Satterthwaite's allowance. The mean of θ already lies above its mode, so with all of it 95% covers 98%.
_SHARE_OF_DOUBT = 0.4
# Normal scores of drift: to look for it, to look further where noise is known to run together, and to warn.
_DRIFT, _MORE_DRIFT, _CLEAR_DRIFT = 2.5, 0.3, 2.5
_MOST_NUMBERS, _MOST_PRODUCTS = 2e7, 2e9  # of a design, up to which correlation is looked for unasked


def allowing_for_correlation(fits: Sequence[Fit], budget: Budget) -> list[Fit]:
    """One least-squares fit, or all that share parameters. Where residuals run together, the errors grow."""
    is_pooled = fits[0].pool is not None
    if fits[0].rows.sample.whitening is not None or not all(map(_is_affordable, fits)):
        return list(fits)
    are_suspect = [_may_be_correlated(fit) for fit in fits]
    if not any(each.any() for each in are_suspect):
        return [with_serial(fit, None) for fit in fits]
    factors = [as_dense(fit.solution.covariance) for fit in fits]
    stacks = [regression_of(fit, each.factor, budget) for fit, each in zip(fits, factors, strict=True)]
    posterior = posterior_of(stacks, is_pooled, may_be_negative=False)
    is_found = posterior.evidence > _EVIDENCE
    drift = _drift(stacks, posterior.mean * is_found, is_pooled)
    drifts = drift > np.where(is_found, _MORE_DRIFT, _DRIFT)
    is_found |= drifts
    if not is_pooled:
        is_found &= are_suspect[0] & (stacks[0].dof >= _LEAST_DOF)
    if not is_found.any():
        return [with_serial(fit, None) for fit in fits]

    allowances, drift = _with_slow_drift(
        fits, stacks, posterior, np.where(drifts & is_found, drift, 0), budget
    )
    results = []
    for fit, covariance, allowance in zip(fits, factors, allowances, strict=True):
        spread, inverse_dof, unit, inflation, walks = allowance.where(
            is_found, allowance.for_independent_errors()
        )
        correlation = np.tanh(posterior.mean) * is_found * np.ones(len(spread))
        remains = np.broadcast_to(drift > _CLEAR_DRIFT, len(spread))
        serial = Serial(correlation, inverse_dof, unit, inflation, walks, remains, fit.solution.covariance)
        results.append(with_serial(replace(fit, solution=widened(fit.solution, covariance, spread)), serial))
    return results


class _Allowance(NamedTuple):
    """For one stack: its spread as `_spreads` gives it, and then as in `Serial`."""

    spread: Floats
    inverse_dof: Floats
    unit_variance: Floats
    inflation: Floats
    may_be_walk: Flags

    def for_independent_errors(self) -> "_Allowance":
        return _Allowance(
            np.eye(self.spread.shape[1]), np.zeros(1), np.ones(1), np.ones(1), np.zeros(1, bool)
        )

    def where(self, chosen: Flags, other: "_Allowance") -> "_Allowance":
        chosen = np.broadcast_to(chosen, len(self.spread))
        rest = (np.where(chosen, *pair) for pair in zip(self[1:], other[1:], strict=True))
        return _Allowance(np.where(chosen[:, None, None], self.spread, other.spread), *rest)


def _with_slow_drift(
    fits: Sequence[Fit], stacks: Sequence[Regression], posterior: Posterior, drift: Floats, budget: Budget
) -> tuple[list[_Allowance], Floats]:
    """Noise of single readings hides slow drift from AR(1). In means of neighbours it averages out.

    Returns also the score of the drift that is left when the means become too few.
    """
    is_pooled, allowances = fits[0].pool is not None, _allowances(fits, stacks, posterior)
    length, going = LONGER, drift > _MORE_DRIFT
    while going.any():
        budget.check_time()
        cells = [stack.in_cells(length) for stack in stacks]
        going &= (sum(each.dof.sum() for each in cells) if is_pooled else cells[0].dof) >= _LEAST_DOF
        going &= length < max(stack.residuals.shape[1] for stack in stacks) * LONGER
        if going.any():
            coarse = posterior_of(cells, is_pooled, may_be_negative=False)
            coarse = replace(coarse, may_be_walk=coarse.may_be_walk | posterior.may_be_walk)
            pairs = zip(_allowances(fits, cells, coarse), allowances, strict=True)
            allowances = [new.where(going, old) for new, old in pairs]
            drift = np.where(going, _drift(cells, coarse.mean, is_pooled), drift)
            length, going = length * LONGER, going & (drift > _MORE_DRIFT)
    return allowances, drift


def _allowances(fits: Sequence[Fit], stacks: Sequence[Regression], posterior: Posterior) -> list[_Allowance]:
    is_pooled, is_known = fits[0].pool is not None, fits[0].has_known_scale
    theta, deviation = posterior.mean, posterior.deviation
    at = np.stack([0 * theta, np.maximum(theta - deviation, 0), theta, theta + deviation], 1)
    _, squares, dof = sums_at(stacks, at, is_pooled)
    total, all_dof = _scatter(fits, stacks)
    marginal = squares[:, :1] + 0 * squares if is_known else squares
    # The variances of a date's mean and about that mean, as multiples of what the fit took them for.
    scales = marginal / dof / (total / all_dof)[:, None]
    within = np.maximum(1 - squares[:, 0] / total, 0) * all_dof / np.maximum(all_dof - dof[:, 0], 1)
    lower, spreads, upper = (
        _spreads(stacks, at[:, k], scales[:, k], within, fits[0].solution.shared_columns) for k in (1, 2, 3)
    )
    extras = _extra_inverse_dof(lower, upper, stacks, deviation / (at[:, 3] - at[:, 1]), is_pooled)
    fewer = 0 if is_known else 1 / dof[:, 0] - 1 / all_dof
    unit = 1 + (marginal[:, 2] - marginal[:, 0]) / total
    return [
        _Allowance(spread, extra + fewer, unit, np.exp(_log_growth(spread, stack)), posterior.may_be_walk)
        for spread, extra, stack in zip(spreads, extras, stacks, strict=True)
    ]


def _drift(stacks: Sequence[Regression], theta: Floats, is_pooled: bool) -> Floats:
    return drift_scores([stack.innovations_at(theta) for stack in stacks], is_pooled)


def estimate_correlation(fits: Sequence[Fit], budget: Budget) -> list[Serial]:
    """For generalised least squares, from one least-squares fit or all that share parameters."""
    is_pooled = fits[0].pool is not None
    stacks = [regression_of(fit, as_dense(fit.solution.covariance).factor, budget, 0.0) for fit in fits]
    are_whole = all((np.nan_to_num(stack.gaps, posinf=0) % 1 == 0).all() for stack in stacks)
    posterior = posterior_of(stacks, is_pooled, may_be_negative=are_whole)
    has_noise = np.array([any(fit.has_noise().any() for fit in fits)]) if is_pooled else fits[0].has_noise()
    at = posterior.mean[:, None] + posterior.deviation[:, None] * np.array([-1.0, 1.0])
    at = at if are_whole else np.maximum(at, 0)
    squares = np.ones(at.shape) if fits[0].has_known_scale else sums_at(stacks, at, is_pooled)[1]
    lower, upper = (
        _spreads(stacks, at[:, k], squares[:, k] / squares[:, 0], np.zeros(1), 0) for k in range(2)
    )
    extras = _extra_inverse_dof(lower, upper, stacks, posterior.deviation / (at[:, 1] - at[:, 0]), is_pooled)
    drifts = _drift(stacks, posterior.mean, is_pooled) > _CLEAR_DRIFT
    serials = []
    for extra in extras:
        is_noisy, ones = np.broadcast_to(has_noise, len(extra)), np.ones(len(extra))
        correlation, inverse_dof = (
            np.where(is_noisy, np.tanh(posterior.mean), 0),
            np.where(is_noisy, extra, 0),
        )
        walks = is_noisy & posterior.may_be_walk
        serials.append(Serial(correlation, inverse_dof, ones, ones, walks, is_noisy & drifts))
    return serials


def decorrelated(plain: Fit, serial: Serial) -> Sample:
    """For generalised least squares. The sample is in order of x."""
    sample = plain.rows.sample
    if plain.method.weights_follow_fit:
        sample = replace(sample, weights=None)
    elif sample.weights is not None and (factors := smoothing_factors(plain)) is not None:
        sample = replace(sample, weights=sample.weights * factors)
    neighbours = correlations_at(np.arctanh(serial.correlation)[:, None], gaps_of(sample, 0.0)[1])
    return replace(sample, whitening=of_neighbours(neighbours, sample.weights))


def _is_affordable(fit: Fit) -> bool:
    sample, size = fit.rows.sample, fit.solution.curve.coefficients.shape[1]
    numbers: int = sample.y.size * size
    return numbers <= _MOST_NUMBERS and int((numbers + 50 * size**2) * size) <= _MOST_PRODUCTS


def _may_be_correlated(fit: Fit) -> Flags:
    """A quick test that spares most fits the rest. Each coefficient lowers the score by at most 2/√n."""
    sample = fit.rows.sample
    if not sample.outputs and not np.diff(sample.in_order(sample.x)).all():
        return fit.has_noise()  # the scores would depend on the order of replicates
    residuals = effective_residuals(fit)
    ordered = residuals if sample.outputs else sample.in_order(residuals)
    is_suspect = pattern_score(ordered) > 1 - 2 * fit.solution.rank / sample.n**0.5
    return np.asarray(fit.has_noise() & (is_suspect | (drift_scores([ordered], False) > _DRIFT)))


def _scatter(fits: Sequence[Fit], stacks: Sequence[Regression]) -> tuple[Floats, Floats]:
    """The residuals' sum of squares and its degrees of freedom, replicates and all."""
    squares = np.concatenate([np.vecdot(stack.residuals, stack.residuals) for stack in stacks])
    if (pool := fits[0].pool) is None:
        return squares, fits[0].sums["n"] - fits[0].sums["rank"]
    return squares.sum(keepdims=True), np.array([pool[1]])


def _spreads(
    stacks: Sequence[Regression], theta: Floats, scales: Floats, within: Floats, shared: int
) -> list[Floats]:
    """For each stack, the covariance of the fit in the coordinates where independent errors give I."""
    changes = [
        scales[:, None, None] * stack.spread_at(theta) + within[:, None, None] * stack.within - stack.gram
        for stack in stacks
    ]
    if shared:
        corner = sum(change[:, -shared:, -shared:].sum(axis=0) for change in changes)
        for change in changes:
            change[:, -shared:, -shared:] = corner
    return [np.nan_to_num(change) + np.eye(change.shape[1]) for change in changes]


def _log_growth(spread: Floats, stack: Regression) -> Floats:
    """Of the variance, averaged over the directions that the data determines."""
    count = np.count_nonzero(stack.design.any(axis=1), axis=1)
    return np.asarray(np.linalg.slogdet(spread)[1] / np.maximum(count, 1))


def _extra_inverse_dof(
    lower: list[Floats], upper: list[Floats], stacks: Sequence[Regression], share: Floats, is_pooled: bool
) -> list[Floats]:
    """What ρ adds to 1/dof, where its deviation is a `share` of the way between two spreads."""
    extras = []
    for low, high, stack in zip(lower, upper, stacks, strict=True):
        deviation = (_log_growth(high, stack) - _log_growth(low, stack)) * share
        extras.append(np.nan_to_num(_SHARE_OF_DOUBT * deviation**2 / 2))
    if is_pooled:  # a shared parameter has one interval
        common = np.concatenate(extras).mean()
        return [np.full(len(each), common) for each in extras]
    return extras


def with_serial(fit: Fit, serial: Serial | None) -> Fit:
    noise = {"correlation": np.zeros(1) if serial is None else serial.correlation}
    solution = replace(fit.solution, serial=serial, extras={**fit.solution.extras, "noise": noise})
    return replace(fit, solution=solution)

"""Serially correlated noise: errors that allow for it, and the whitening of generalised least squares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats, Ints, any_along
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.covariance import Covariance, DenseCovariance, Gradient
from curvesmith.fitting.curves.spacing import spacing_of
from curvesmith.fitting.data.axis import Axis
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.data.whitening import of_neighbours
from curvesmith.fitting.errors import FitError, OutsideDomain
from curvesmith.fitting.inference.autoregression import (
    Regression,
    correlations_at,
    posterior_of,
    sums_at,
)
from curvesmith.fitting.inference.derived import unlabelled
from curvesmith.fitting.inference.result import Fit
from curvesmith.fitting.likelihood import is_rounding, pattern_score
from curvesmith.fitting.model import Profiler, ProfileRequest, Serial, Solution

_LEAST_DOF = 5  # with fewer, residuals say nothing of their correlation
_EVIDENCE = 2.71  # independent noise reaches it on the side of positive ρ in 5% of fits
# Of Satterthwaite's allowance. The mean of θ already lies above its mode, so with all of it 95% covers 98%.
_SHARE_OF_DOUBT = 0.4
_REPLICATE = 0.05  # of the spacing: rows closer than this count as readings of one date
_MOST_NUMBERS, _MOST_PRODUCTS = 2e7, 2e9  # of a design, up to which correlation is looked for unasked


def allowing_for_correlation(fits: Sequence[Fit], budget: Budget) -> list[Fit]:
    """One least-squares fit, or all that share parameters. Where residuals run together, the errors grow."""
    is_pooled, shared = fits[0].pool is not None, fits[0].solution.shared_columns
    if fits[0].rows.sample.whitening is not None or not all(map(_is_affordable, fits)):
        return list(fits)
    if not any(_may_be_correlated(fit).any() for fit in fits):
        return [with_serial(fit, None) for fit in fits]
    factors = [_dense(fit.solution.covariance) for fit in fits]
    stacks = [_regression(fit, each.factor, budget) for fit, each in zip(fits, factors, strict=True)]
    posterior = posterior_of(stacks, is_pooled, may_be_negative=False)
    is_found = posterior.evidence > _EVIDENCE
    if not is_pooled:
        is_found &= _may_be_correlated(fits[0]) & (stacks[0].dof >= _LEAST_DOF)
    if not is_found.any():
        return [with_serial(fit, None) for fit in fits]

    theta = posterior.mean * is_found
    at = np.stack(
        [0 * theta, np.maximum(theta - posterior.deviation, 0), theta, theta + posterior.deviation], 1
    )
    _, squares, dof = sums_at(stacks, at, is_pooled)
    total, all_dof = _scatter(fits, stacks)
    is_known = fits[0].has_known_scale
    marginal = squares[:, :1] + 0 * squares if is_known else squares
    # The variance of a date's mean, as a multiple of what the fit took it for.
    scales = marginal / dof / (total / all_dof)[:, None]
    lower, spreads, upper = (_spreads(stacks, at[:, k], scales[:, k], shared) for k in (1, 2, 3))
    unit = 1 + (marginal[:, 2] - marginal[:, 0]) / total
    results = []
    for k, (fit, covariance) in enumerate(zip(fits, factors, strict=True)):
        found = np.broadcast_to(is_found, fit.rows.sample.series)
        uncertain = _doubt(lower[k], upper[k], stacks[k], posterior.deviation / (at[:, 3] - at[:, 1]))
        serial = Serial(
            np.tanh(theta) * found,
            np.where(found, uncertain + (0 if is_known else 1 / dof[:, 0] - 1 / all_dof), 0),
            np.where(found, unit, 1),
            np.where(found, np.exp(_log_growth(spreads[k], stacks[k])), 1),
            found & posterior.may_be_walk,
            fit.solution.covariance,
        )
        spread = np.where(found[:, None, None], spreads[k], np.eye(spreads[k].shape[1]))
        results.append(with_serial(replace(fit, solution=_widened(fit.solution, covariance, spread)), serial))
    return results


def estimate_correlation(fits: Sequence[Fit], budget: Budget) -> list[Serial]:
    """For generalised least squares, from one least-squares fit or all that share parameters."""
    is_pooled = fits[0].pool is not None
    stacks = [_regression(fit, _dense(fit.solution.covariance).factor, budget, 0.0) for fit in fits]
    are_whole = all((np.nan_to_num(stack.gaps, posinf=0) % 1 == 0).all() for stack in stacks)
    posterior = posterior_of(stacks, is_pooled, may_be_negative=are_whole)
    has_noise = np.array([any(_has_noise(fit).any() for fit in fits)]) if is_pooled else _has_noise(fits[0])
    at = posterior.mean[:, None] + posterior.deviation[:, None] * np.array([-1.0, 1.0])
    at = at if are_whole else np.maximum(at, 0)
    squares = np.ones(at.shape) if fits[0].has_known_scale else sums_at(stacks, at, is_pooled)[1]
    lower, upper = (_spreads(stacks, at[:, k], squares[:, k] / squares[:, 0], 0) for k in range(2))
    serials = []
    for low, high, stack in zip(lower, upper, stacks, strict=True):
        ones = np.ones(len(stack.dof))
        doubt = _doubt(low, high, stack, posterior.deviation / (at[:, 1] - at[:, 0]))
        correlation = np.where(has_noise, np.tanh(posterior.mean), 0) * ones
        walks = has_noise & posterior.may_be_walk & (ones > 0)
        serials.append(Serial(correlation, np.where(has_noise, doubt, 0), ones, ones, walks))
    return serials


def decorrelated(sample: Sample, serial: Serial) -> Sample:
    """The sample is in order of x."""
    neighbours = correlations_at(np.arctanh(serial.correlation)[:, None], gaps_of(sample, 0.0)[1])
    return replace(sample, whitening=of_neighbours(neighbours, sample.weights))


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
    gaps = np.diff(x, axis=1, prepend=-np.inf) / spacing_of(x, Axis()).step[:, None]
    if sample.outputs:
        gaps[:, 1:][outputs[:, 1:] != outputs[:, :-1]] = np.inf
    whole = np.rint(gaps)
    gaps = np.where((np.abs(gaps - whole) < 1e-6) & (whole > 0), whole, gaps)
    return order, np.where(gaps >= closest, gaps, 0)


def innovations(fit: Fit) -> Floats:
    """Of a fit that allows for correlation: what each residual adds to the one before it."""
    assert fit.solution.serial is not None
    order, gaps = gaps_of(fit.rows.sample)
    theta = np.arctanh(fit.solution.serial.correlation)[:, None]
    neighbours = correlations_at(theta, np.where(gaps > 0, gaps, 1))
    residuals = _in_order(fit.marginal_residuals, order)
    fresh = (residuals - neighbours * np.roll(residuals, 1, axis=1)) / np.sqrt(1 - neighbours**2)
    return fresh if order is None else _in_order(fresh, order.argsort(axis=1))


def _in_order(values: Floats, order: Ints | None) -> Floats:
    if order is None:
        return values
    return np.take_along_axis(values, order.reshape(*order.shape, *[1] * (values.ndim - 2)), axis=1)


def _is_affordable(fit: Fit) -> bool:
    sample, size = fit.rows.sample, fit.solution.curve.coefficients.shape[1]
    numbers: int = sample.y.size * size
    return numbers <= _MOST_NUMBERS and int((numbers + 50 * size**2) * size) <= _MOST_PRODUCTS


def _has_noise(fit: Fit) -> Flags:
    has_noise = ~is_rounding(fit.sums) & (fit.sums["n"] - fit.sums["rank"] >= 1)
    has_noise[list(fit.solution.failures)] = False
    return has_noise


def _may_be_correlated(fit: Fit) -> Flags:
    """A quick test that spares most fits the rest. Each coefficient lowers the score by at most 2/√n."""
    sample = fit.rows.sample
    residuals = _residuals(fit)
    score = pattern_score(residuals if sample.outputs else sample.in_order(residuals))
    return np.asarray(_has_noise(fit) & (score > 1 - 2 * fit.solution.rank / sample.n**0.5))


def _residuals(fit: Fit) -> Floats:
    """Under a robust loss, as far as each pulls on the curve."""
    return fit.marginal_residuals * (1 if fit.robustness is None else fit.robustness.weights)


def _dense(covariance: Covariance | None) -> DenseCovariance:
    assert covariance is not None
    if isinstance(covariance, DenseCovariance):
        return covariance
    matrix = covariance.matrix()
    is_open = np.isnan(matrix.diagonal(axis1=1, axis2=2))
    spectrum, directions = np.linalg.eigh(np.nan_to_num(matrix))
    factor = directions * np.sqrt(np.maximum(spectrum, 0))[:, None, :]
    if not is_open.any():
        return DenseCovariance(factor)
    return DenseCovariance(factor, np.eye(matrix.shape[1]) * is_open[:, None, :], np.ones(is_open.shape))


def _design(fit: Fit, factor: Floats) -> Floats:
    sample, weights = fit.rows.sample, fit.weights
    design = fit.solution.curve.gradient(sample.x).dense(factor.shape[1])
    design = np.nan_to_num(design / fit.fitted[..., None] if sample.log_scale else design, posinf=0, neginf=0)
    design = design @ factor
    return design if weights is None else design * np.sqrt(weights)[..., None]


def _regression(fit: Fit, factor: Floats, budget: Budget, closest: float = _REPLICATE) -> Regression:
    sample, size = fit.rows.sample, factor.shape[2]
    budget.spend(
        (sample.y.size + 100 * sample.series) * (4 * size**2 + 40 * size + 200),
        'the number of points, or set correlation to "none"',
        memory=40 * sample.y.size * size,
    )
    order, gaps = gaps_of(sample, closest)
    design, residuals = _in_order(_design(fit, factor), order), _in_order(_residuals(fit), order)
    is_sound = np.ones((sample.series, 1), bool)
    is_sound[list(fit.solution.failures)] = False
    return Regression(
        gaps,
        np.where(is_sound[..., None], design, 0),
        np.where(is_sound, residuals, 0),
        (np.count_nonzero(gaps, axis=1) - fit.solution.rank) * is_sound[:, 0],
        fit.solution.shared_columns,
    )


def _scatter(fits: Sequence[Fit], stacks: Sequence[Regression]) -> tuple[Floats, Floats]:
    """The residuals' sum of squares and its degrees of freedom, replicates and all."""
    squares = np.concatenate([np.vecdot(stack.residuals, stack.residuals) for stack in stacks])
    if (pool := fits[0].pool) is None:
        return squares, fits[0].sums["n"] - fits[0].sums["rank"]
    return squares.sum(keepdims=True), np.array([pool[1]])


def _spreads(stacks: Sequence[Regression], theta: Floats, scales: Floats, shared: int) -> list[Floats]:
    """For each stack, the covariance of the fit in the coordinates where independent errors give I."""
    changes = [
        scales[:, None, None] * stack.spread_at(theta) - stack.design.mT @ stack.design for stack in stacks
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


def _doubt(lower: Floats, upper: Floats, stack: Regression, share: Floats) -> Floats:
    """What ρ adds to 1/dof, where its deviation is a `share` of the way between two spreads."""
    deviation = (_log_growth(upper, stack) - _log_growth(lower, stack)) * share
    return np.nan_to_num(_SHARE_OF_DOUBT * deviation**2 / 2)


def _widened(solution: Solution, covariance: DenseCovariance, spread: Floats) -> Solution:
    # Factorised from the last column, so that those of shared parameters stay common to all series.
    least = np.linalg.eigvalsh(spread)[:, :1, None]
    spread = spread + np.eye(spread.shape[1]) * np.maximum(1e-9 - least, 0)
    factor = covariance.factor @ np.linalg.cholesky(spread[:, ::-1, ::-1])[:, ::-1, ::-1]
    null_space, scales = (
        None if each is None else np.broadcast_to(each, (len(factor), *each.shape[1:]))
        for each in (covariance.null_space, covariance.scales)
    )
    widened = replace(solution, covariance=DenseCovariance(factor, null_space, scales))
    if solution.profiler is None:
        return widened
    return replace(widened, profiler=_WidenedProfiler(solution.profiler, widened, covariance))


def with_serial(fit: Fit, serial: Serial | None) -> Fit:
    noise = {"correlation": np.zeros(1) if serial is None else serial.correlation}
    solution = replace(fit.solution, serial=serial, extras={**fit.solution.extras, "noise": noise})
    return replace(fit, solution=solution)


@dataclass(frozen=True)
class _WidenedProfiler(Profiler):
    """Each quantity's profile must rise further by as much as correlation has raised its variance."""

    profiler: Profiler
    solution: Solution
    independent: Covariance

    def ends(self, request: ProfileRequest, budget: Budget) -> Floats:
        solution, count = self.solution, len(self.solution.names)
        assert solution.covariance is not None
        nodes = tuple(request.quantities[count:])
        slopes = (
            unlabelled(solution.names, solution.fixed, nodes).evaluate(solution.estimates, budget)[1]
            if nodes
            else np.eye(count)[None]
        )
        gradient = Gradient(slopes @ solution.reported[1].values if solution.reported else slopes)
        growth = np.nan_to_num(
            solution.covariance.variances(gradient) / self.independent.variances(gradient), nan=1
        )
        ends = np.full((*request.wanted.shape, 2), np.nan)
        for place in np.flatnonzero(request.wanted.any(axis=0)).tolist():
            only = request.wanted & (np.arange(len(request.quantities)) == place)
            own = replace(request, rises=request.rises * growth[:, place], wanted=only)
            ends[:, place] = self.profiler.ends(own, budget)[:, place]
        return ends

"""How well a curve fits: sums of squares, errors and information criteria."""

import math
from typing import Any

import numpy as np

from curvesmith.fitting.arrays import Floats, above, lone
from curvesmith.fitting.data import counts
from curvesmith.fitting.data.observations import Rows
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.data.whitening import whitened
from curvesmith.fitting.intrinsics import from_bits, to_bits
from curvesmith.fitting.kernels import Matrix, Vector, contiguous, inline, kernel, reduction
from curvesmith.fitting.likelihood import criteria, deviance
from curvesmith.fitting.model import Solution

Metrics = dict[str, Floats]

LEAST_DOF = 1e-9  # effective degrees of freedom carry rounding

_SUMS = ("n", "absolute", "max_error", "squared", "ss_residual", "ss_total", "mean", "weight")
_NO_WEIGHTS = np.empty((1, 0))


@reduction
def _sum_row(y: Vector, fitted: Vector, weights: Vector, about_zero: bool, out: Matrix, row: int) -> None:
    count = absolute = squared = weighted = weight = shift = total = 0.0
    # Counted from the heaviest row, whose weight would magnify any rounding; a constant y gives exactly zero.
    heaviest, largest, has_weights = 0, 0, len(weights) > 0
    for i in range(len(weights)):
        heaviest = i if weights[i] > weights[heaviest] else heaviest
    level = 0.0 if about_zero else y[heaviest]
    for i in range(len(y)):
        is_defined = fitted[i] == fitted[i]  # a smoother has null edges
        error = abs(y[i] - fitted[i]) if is_defined else 0.0
        own = (weights[i] if has_weights else 1.0) * is_defined
        count, absolute, squared = count + is_defined, absolute + error, squared + error * error
        weighted, weight, shift = weighted + own * error * error, weight + own, shift + own * (y[i] - level)
        largest = max(largest, to_bits(error))  # as integers, so that the loop is vectorised
    shift = 0.0 if about_zero else shift / weight
    for i in range(len(y)):
        own = (weights[i] if has_weights else 1.0) * (fitted[i] == fitted[i])
        total += own * _deviation(y[i], level, shift) ** 2
    for place, value in enumerate(
        (count, absolute, from_bits(largest), squared, weighted, total, level + shift, weight)
    ):
        out[place, row] = value


@inline
def _deviation(y: float, level: float, shift: float) -> float:
    """Apart from the sum, whose freedom to reorder would add the level to the shift first."""
    return (y - level) - shift


@kernel
def _sum_rows(y: Matrix, fitted: Matrix, weights: Matrix, about_zero: bool, out: Matrix) -> None:
    for row in range(len(y)):
        _sum_row(y[row], fitted[row], weights[row % len(weights)], about_zero, out, row)


def _error_sums(y: Floats, fitted: Floats, weights: Floats | None, about_zero: bool) -> Metrics:
    out, weights = np.empty((len(_SUMS), len(y))), _NO_WEIGHTS if weights is None else contiguous(weights)
    _sum_rows(contiguous(y), contiguous(fitted), weights, about_zero, out)
    return dict(zip(_SUMS, out, strict=True))


def sums_of(rows: Rows, solution: Solution, misfit: Floats) -> Metrics:
    """The sums that every metric is made from. `misfit` is the sum of squares that was minimised."""
    sample, about_zero = rows.sample, solution.through_origin
    y, fitted, weights = sample.y, solution.fitted, sample.weights
    sums = {"misfit": misfit, "rank": solution.rank}
    are_counts = sample.distribution != "normal"
    if are_counts:
        sums["chi_squared"] = np.vecdot((y - fitted) ** 2, counts.weights_at(sample, fitted))
        # So that `deviance`, less this, is −2 log L here too.
        sums["log_weights"] = sample.n * math.log(math.tau) + 2 * counts.saturated_log_likelihood(sample)
    elif sample.whitening is not None:
        sums["log_weights"] = 2 * np.log(sample.whitening[..., -1]).sum(axis=1)
    else:
        sums["log_weights"] = np.zeros(1) if weights is None else np.log(weights).sum(axis=1)
    if sample.log_scale:
        sums["log_total"] = _error_sums(y, y, weights, about_zero)["ss_total"]
        # The density of y is that of ln y divided by y, so criteria compare across scales.
        sums["log_weights"] = sums["log_weights"] - 2 * y.sum(axis=1)
        y, fitted = rows.keep(rows.sent.y), np.exp(fitted)
        if weights is not None and sample.known_variance:
            weights = weights / y**2
    sums |= _error_sums(y, fitted, weights, about_zero)
    if not (sample.log_scale or sample.x_sigma is not None or are_counts):
        sums["ss_residual"] = misfit  # the solver may have summed it with more digits
        if weights is None and sample.whitening is None:
            sums["squared"] = misfit
    if sample.whitening is not None and not (sample.log_scale or are_counts):
        sums["ss_total"], sums["mean"], sums["weight"] = _whitened_spread(sample, about_zero)
    return sums


def _whitened_spread(sample: Sample, about_zero: bool) -> tuple[Floats, Floats, Floats]:
    assert sample.whitening is not None
    both = whitened(sample.whitening, np.stack([sample.y, np.ones(sample.y.shape)], axis=2))
    y, ones = both[..., 0], both[..., 1]
    weight = np.vecdot(ones, ones)
    mean = np.vecdot(y, ones) / weight * (not about_zero)
    centred = y - mean[:, None] * ones
    return np.vecdot(centred, centred), mean, weight


def pooled(parts: list[Metrics]) -> Metrics:
    """The sums of many series as those of one problem, about its one mean."""
    joined = {
        name: np.concatenate([np.broadcast_to(part[name], part["n"].shape) for part in parts])
        for name in parts[0]
    }
    total = {name: values.sum(keepdims=True) for name, values in joined.items() if name != "log_total"}
    total["max_error"] = joined["max_error"].max(keepdims=True)
    means = joined["mean"][None]
    total["ss_total"] += _error_sums(means, means, joined["weight"][None], False)["ss_total"]
    total["rank"] = total["rank"].round(6)
    return total


def metrics_of(
    sums: Metrics,
    *,
    slopes: Floats | None,
    through_origin: bool,
    known_variance: bool,
    robust: bool,
    noise_parameters: int,
) -> dict[str, Any]:
    """Every metric, one value per series. NaN stands for undefined."""
    series = len(sums["n"])
    sums = {name: lone(values) for name, values in sums.items()}
    n, total, residual, misfit = sums["n"], sums["ss_total"], sums["ss_residual"], sums["misfit"]
    dof = n - sums["rank"]
    positive_dof = above(dof, LEAST_DOF)
    unexplained = residual / above(total, 0)
    r_squared = 1 - unexplained
    r = aic = aicc = bic = n * np.nan
    if slopes is not None:
        # Rounding can leave a level line's R² a hair under zero.
        r = np.copysign(np.sqrt(abs(above(r_squared, -1e-14))), lone(slopes))
    if not robust:
        likelihood = deviance(misfit, n, known_variance) - sums["log_weights"]
        likelihood = likelihood if known_variance else likelihood + 0 * positive_dof
        aic, aicc, bic = criteria(likelihood, sums["rank"] + noise_parameters, n, known_variance)
    metrics = {
        "n": n,
        "dof": dof,
        "ss_total": total,
        "ss_residual": residual,
        "ss_explained": total - residual,
        "standard_error": np.sqrt(residual / positive_dof),
        "r_squared": r_squared,
        "adjusted_r_squared": 1 - unexplained * (n if through_origin else n - 1) / positive_dof,
        "r": r,
        "rmse": np.sqrt(sums["squared"] / n),
        "mae": sums["absolute"] / n,
        "max_error": sums["max_error"],
        "aic": aic,
        "aicc": aicc,
        "bic": bic,
    }
    if known_variance:
        chi_squared = sums.get("chi_squared", misfit)
        metrics |= {"chi_squared": chi_squared, "reduced_chi_squared": chi_squared / positive_dof}
    if "chi_squared" in sums:
        metrics |= {
            "deviance": misfit,
            "log_likelihood": (sums["log_weights"] - deviance(misfit, n, True)) / 2,
        }
    if "log_total" in sums:
        metrics["r_squared_log"] = 1 - misfit / sums["log_total"]
    table = np.array(list(metrics.values())).reshape(-1, series)
    whole = table[: 1 if np.count_nonzero(dof % 1) else 2].astype(np.int64)
    return dict(zip(metrics, [*whole, *table[len(whole) :]], strict=True))

"""Concentrations from a standard curve: replicates are averaged, read back, and pooled over dilutions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from curvesmith.fitting.arrays import Floats, Ints
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.curves.fitted import FittedCurve, Scatter
from curvesmith.fitting.curves.roots import Readings, Roots, solve

_FALSE_ALARMS = 0.005  # the share of sound samples whose dilutions are said to disagree
# An unknown takes the first of these that any of its dilutions has.
_BEST_STATUS_FIRST = ("ok", "outside_range", "ambiguous", "above_curve", "below_curve", "missing")


@dataclass(frozen=True)
class Concentration:
    """NaN stands for what is unknown. x is the caller's, except that dates stay days from the origin."""

    status: str
    x: float
    interval: Floats | None
    singles: Floats  # the x of each reading that was used, read back alone


@dataclass(frozen=True)
class Level:
    """The replicates of one sample at one dilution."""

    y: float  # their mean
    dilution: float
    found: Concentration  # of the sample before it was diluted
    root: float  # in the model's x
    slope: float
    reading_variance: float  # of the mean, in the units of y


def read_back(
    fitted: FittedCurve,
    readings: Readings,
    levels: Ints,
    dilutions: Floats,
    is_log_dose: bool,
    within: tuple[float, float] | None,
    budget: Budget,
) -> list[Level]:
    """`levels` numbers each reading's level from 0, and `dilutions` has one entry for each level."""
    means = _means(fitted, readings, levels, len(dilutions))
    of_means = solve(fitted, means, within, budget)
    places, roots = _lone_roots(of_means)
    _, singles = _lone_roots(solve(replace(fitted, uncertainty=None), readings, within, budget))
    at = np.nan_to_num(roots, nan=fitted.ends[0])
    slopes = fitted.slopes_at(at) if fitted.has_derivative else np.full(len(at), np.nan)
    variances = _reading_variances(fitted, at, means)
    origin = 0.0 if fitted.axis.has_dates else float(fitted.axis.written_origin)
    present = np.flatnonzero(~np.isnan(readings.y))
    present = present[levels[present].argsort(kind="stable")]
    members = np.split(present, levels[present].searchsorted(np.arange(1, len(dilutions))))

    def undiluted(x: Any, dilution: float) -> Any:
        return x + origin + np.log10(dilution) if is_log_dose else (x + origin) * dilution

    found = []
    for k, (status, dilution) in enumerate(zip(of_means.statuses, dilutions.tolist(), strict=True)):
        intervals = None if np.isnan(roots[k]) else of_means.intervals
        concentration = Concentration(
            "ambiguous" if status == "ok" and np.isnan(roots[k]) else status,
            undiluted(roots[k], dilution),
            None if intervals is None else undiluted(intervals[places[k]], dilution),
            undiluted(singles[members[k]], dilution),
        )
        found.append(Level(means.y[k], dilution, concentration, roots[k], slopes[k], variances[k]))
    return found


def pool(
    fitted: FittedCurve, levels: Sequence[Level], is_log_dose: bool, budget: Budget
) -> tuple[Concentration, bool]:
    """One sample's concentration from its best dilutions, and whether those disagree.

    It is their mean, weighted by inverse variance, of logarithms where all are positive. Its interval
    allows for the errors that the dilutions share by being read from one curve.
    """
    status = min((level.found.status for level in levels), key=_BEST_STATUS_FIRST.index)
    used = [level for level in levels if level.found.status == status]
    singles = np.concatenate([level.found.singles for level in used])
    x, roots, dilutions, slopes, of_readings = np.array(
        [[level.found.x, level.root, level.dilution, level.slope, level.reading_variance] for level in used]
    ).T
    if len(used) == 1 or np.isnan(x).any():
        return replace(used[0].found, singles=singles), False
    budget.check_time("the number of y")
    as_logarithms = not is_log_dose and (x > 0).all()
    estimates = np.log(x) if as_logarithms else x
    restore = np.exp if as_logarithms else np.positive
    # Of each estimate to its reading.
    sensitivities = (1 if is_log_dose else dilutions) / slopes / (x if as_logarithms else 1)

    def variance(weights: Floats) -> float:
        shares = weights * sensitivities
        return float(shares**2 @ of_readings + fitted.variance_of_sum(roots, shares))

    alone = np.eye(len(used))
    precisions = 1 / np.array([variance(weights) for weights in alone])
    if fitted.uncertainty is None or not np.isfinite(precisions).all() or not precisions.any():
        return Concentration(status, restore(estimates.mean()), None, singles), False
    weights = precisions / precisions.sum()
    mean = weights @ estimates
    reach = fitted.uncertainty.quantile(fitted.confidence)[0] * np.sqrt(variance(weights))
    scores = np.abs(estimates - mean) / np.sqrt([variance(contrast) for contrast in alone - weights])
    comparisons = len(used) if len(used) > 2 else 1
    disagree = 2 * special.stdtr(fitted.uncertainty.dof[0], -scores.max()) < _FALSE_ALARMS / comparisons
    interval = restore(mean + np.array([-reach, reach]))
    return Concentration(status, restore(mean), interval, singles), bool(disagree)


def _means(fitted: FittedCurve, readings: Readings, levels: Ints, count: int) -> Readings:
    """On the scale that the curve was fitted on, and weighted if the readings have errors of their own."""
    present, scatter = ~np.isnan(readings.y), readings.scatter or Scatter()

    def total(values: Floats) -> Floats:
        return np.bincount(levels[present], values[present], count).astype(np.float64)

    has_sigmas, has_weights = np.ndim(scatter.sigma) > 0, np.ndim(scatter.weights) > 0  # type: ignore[arg-type]
    weights = np.ones(len(levels))
    if has_sigmas or has_weights:
        weights = np.asarray(scatter.sigma) ** -2.0 if has_sigmas else np.asarray(scatter.weights)
    y = total(weights * readings.y) / total(weights)
    if fitted.uncertainty is not None and fitted.uncertainty.log_scale:
        geometric = np.exp(total(weights * np.log(readings.y)) / total(weights))
        y = np.where(geometric > 0, geometric, y)
    usual = total(weights) / total(np.ones(len(levels)))
    pooled = Scatter(sigma=usual**-0.5) if has_sigmas else Scatter(weights=usual)
    return Readings(y, total(readings.replicates), pooled if has_sigmas or has_weights else readings.scatter)


def _lone_roots(roots: Roots) -> tuple[Ints, Floats]:
    """For each y, the place of its root and that root's x, which is NaN unless it has exactly one."""
    counts = np.bincount(roots.targets, minlength=len(roots.statuses))
    places = counts.cumsum() - counts
    return places, np.where(counts == 1, np.append(roots.x, np.nan)[places], np.nan)


def _reading_variances(fitted: FittedCurve, x: Floats, means: Readings) -> Floats:
    if fitted.uncertainty is None:
        return np.full(len(x), np.nan)
    each = fitted.reading_variances(x[None], means.y[None], means.scatter)
    variances = (np.nan if each is None else each.ravel()) / means.replicates
    variances = np.where(np.isinf(means.replicates), 0, variances)
    return variances * means.y**2 if fitted.uncertainty.log_scale else variances

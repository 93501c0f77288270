"""Coefficients and quantities derived from them, with their errors, intervals and tests."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from curvesmith.fitting.arrays import SIDES, Flags, Floats, any_along
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.covariance import Gradient
from curvesmith.fitting.inference.derived import Derived, derived_quantities
from curvesmith.fitting.inference.profiles import profile_ends
from curvesmith.fitting.inference.result import Fit

Intervals: TypeAlias = Literal["auto", "asymptotic", "profile"]

_TOLERATED = 0.1  # of the half-width: how far an asymptotic end may be from the profile's under "auto"


@dataclass(frozen=True)
class Estimates:
    """Arrays are (series, names); NaN stands for undefined, and an open end is infinite."""

    names: tuple[str, ...]
    values: Floats
    errors: Floats
    intervals: Floats  # (series, names, 2)
    p_values: Floats
    is_profiled: Flags | None = None  # None if no interval is


def estimate(fit: Fit, asked: Mapping[str, str], method: Intervals, budget: Budget) -> Estimates:
    """The coefficients, followed by the model's own derived quantities and those asked for."""
    solution, uncertainty = fit.solution, fit.curve.uncertainty
    values = solution.estimates
    if uncertainty is None:
        return Estimates((), values, values, np.empty((len(values), 0, 2)), values)
    derived = derived_quantities(solution, asked, budget)
    if derived.labels:
        values, gradient = with_derived(fit, derived, budget)
        variances = uncertainty.covariance.variances(gradient) + 0 * values
    elif solution.reported:
        variances = uncertainty.covariance.variances(solution.reported[1])
    else:
        variances = uncertainty.covariance.diagonal()[:, : len(solution.names)]
    names = solution.names + derived.labels
    if solution.fixed:
        variances = np.where([name in solution.fixed for name in names], np.nan, variances)

    errors = np.sqrt(variances) * np.sqrt(uncertainty.variance_factor)[:, None]
    quantile = uncertainty.quantile(fit.method.confidence)
    widths = errors * quantile[:, None]
    intervals = values[..., None] + widths[..., None] * SIDES
    if uncertainty.log_scale:
        _transform_factors(fit, values, intervals)
    p_values = 2 * special.stdtr(uncertainty.dof[:, None], -np.abs(values / errors))
    is_profiled, asymptotic = None, intervals.copy() if solution.bounds else intervals
    for name, (low, high) in solution.bounds.items():
        ends = intervals[:, names.index(name)]
        np.minimum(np.maximum(ends, low, out=ends), high, out=ends)
    found = (
        None
        if method == "asymptotic"
        else profile_ends(fit, derived, values, widths, quantile, method == "auto", budget)
    )
    if found is not None and np.count_nonzero(found == found):
        is_profiled = any_along(~np.isnan(found), 2)
        if method == "auto":
            stands = (np.abs(found - asymptotic) <= _TOLERATED * widths[..., None]) & (
                asymptotic == intervals
            )
            is_profiled &= ~stands.all(axis=2)
        intervals = np.where(is_profiled[..., None] & ~np.isnan(found), found, intervals)
    if method == "profile":  # where none was needed, the asymptotic interval is the profile's
        is_profiled = ~np.isnan(intervals[..., 0])
    return Estimates(names, values, errors, intervals, p_values, is_profiled)


def with_derived(fit: Fit, derived: Derived, budget: Budget) -> tuple[Floats, Gradient]:
    """All values, and their gradient in the curve's coefficients for the delta method."""
    solution = fit.solution
    values, slopes = derived.evaluate(solution.estimates, budget)
    if solution.reported:
        return values, Gradient(slopes @ solution.reported[1].values)
    extra = solution.curve.coefficients.shape[1] - slopes.shape[2]
    return values, Gradient(np.pad(slopes, ((0, 0), (0, 0), (0, extra))) if extra else slopes)


def _transform_factors(fit: Fit, values: Floats, intervals: Floats) -> None:
    """On the log scale, a factor of the whole curve was fitted as its logarithm, and so is its interval."""
    sample, count = fit.rows.sample, len(fit.solution.names)
    rows = np.linspace(0, sample.n - 1, 7).astype(np.intp)
    slopes = fit.solution.curve.gradient(sample.x[:, rows]).values
    shares = slopes * values[:, None, :count] / fit.fitted[:, rows, None]
    factors = np.nonzero((np.abs(shares - 1) < 1e-12).all(axis=1))
    value = values[factors][:, None]
    intervals[factors] = value * np.exp(intervals[factors] / value - 1)


def covariance_matrix(fit: Fit, budget: Budget) -> Floats:
    """Of the reported coefficients: (series, names, names)."""
    solution, uncertainty = fit.solution, fit.curve.uncertainty
    assert uncertainty is not None
    series, count = solution.estimates.shape
    budget.spend(20 * series * count**2, "the number of coefficients", memory=32 * series * count**2)
    if solution.reported:
        matrix = uncertainty.covariance.between(solution.reported[1].values)
    else:
        matrix = uncertainty.covariance.matrix()[:, :count, :count]
    return matrix * uncertainty.variance_factor[:, None, None]

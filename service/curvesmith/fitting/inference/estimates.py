"""Coefficients and quantities derived from them, with their errors, intervals and tests."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.budget import CALL_WORK, Budget
from curvesmith.fitting.covariance import Gradient
from curvesmith.fitting.errors import InvalidFormula, InvalidRequest, pointer_to, quote, suggestion
from curvesmith.fitting.formula.formula import parse
from curvesmith.fitting.inference.result import Fit

_SIDES = np.array([-1.0, 1.0])


@dataclass(frozen=True)
class Estimates:
    """Arrays are (series, names); NaN stands for undefined, and an open end is infinite."""

    names: tuple[str, ...]
    values: Floats
    errors: Floats
    intervals: Floats  # (series, names, 2)
    p_values: Floats


def estimate(fit: Fit, asked: Mapping[str, str], profile: bool, budget: Budget) -> Estimates:
    """The coefficients, followed by the model's own derived quantities and those asked for."""
    solution, uncertainty = fit.solution, fit.curve.uncertainty
    names, values = solution.names, solution.estimates
    if uncertainty is None:
        return Estimates((), values, values, np.empty((len(values), 0, 2)), values)
    if solution.reported:
        variances = uncertainty.covariance.variances(solution.reported[1])
    else:
        variances = uncertainty.covariance.diagonal()[:, : len(names)]
    if solution.fixed:
        variances = np.where([name in solution.fixed for name in names], np.nan, variances)
    if formulas := {**solution.derived, **asked}:
        derived, gradient = _derive(fit, formulas, asked, budget)
        names += tuple(formulas)
        variances = variances + np.zeros(values.shape)
        variances = np.concatenate(
            [variances, uncertainty.covariance.variances(gradient) + 0 * derived], axis=1
        )
        values = np.concatenate([values, derived], axis=1)

    errors = np.sqrt(variances) * np.sqrt(uncertainty.variance_factor)[:, None]
    quantile = uncertainty.quantile(fit.method.confidence)
    intervals = values[..., None] + (errors * quantile[:, None])[..., None] * _SIDES
    if uncertainty.log_scale:
        _transform_factors(fit, values, intervals)
    p_values = 2 * special.stdtr(uncertainty.dof[:, None], -np.abs(values / errors))
    estimates = Estimates(names, values, errors, intervals, p_values)
    return (
        _profiled(fit, estimates, quantile**2 * uncertainty.variance_factor, budget) if profile else estimates
    )


def _transform_factors(fit: Fit, values: Floats, intervals: Floats) -> None:
    """On the log scale, a factor of the whole curve was fitted as its logarithm, and so is its interval."""
    sample, count = fit.rows.sample, len(fit.solution.names)
    rows = np.linspace(0, sample.n - 1, 7).astype(np.intp)
    shares = (
        fit.solution.curve.gradient(sample.x[:, rows]).values
        * values[:, None, :count]
        / fit.fitted[:, rows, None]
    )
    factors = np.nonzero((np.abs(shares - 1) < 1e-12).all(axis=1))
    value = values[factors][:, None]
    intervals[factors] = value * np.exp(intervals[factors] / value - 1)


def _profiled(fit: Fit, estimates: Estimates, rise: Floats, budget: Budget) -> Estimates:
    solution = fit.solution
    ends = solution.model.profile(fit.rows.sample, solution, np.nan_to_num(rise), budget)
    if ends is None:
        return estimates
    undefined = np.isnan(rise)[:, None] | [name in solution.fixed for name in solution.names]
    ends = np.where(undefined[..., None], np.nan, np.where(np.isnan(ends), _SIDES * np.inf, ends))
    return replace(
        estimates, intervals=np.concatenate([ends, estimates.intervals[:, len(solution.names) :]], axis=1)
    )


def _derive(
    fit: Fit, formulas: Mapping[str, str], asked: Mapping[str, str], budget: Budget
) -> tuple[Floats, Gradient]:
    """Values, and their gradient in the curve's coefficients for the delta method."""
    solution = fit.solution
    series, count = solution.estimates.shape
    places = {name: place for place, name in enumerate(solution.names)}
    known = dict(zip(solution.names, solution.estimates.T, strict=True))
    values = np.empty((series, len(formulas)))
    slopes = np.zeros(
        (series, len(formulas), count if solution.reported else solution.curve.coefficients.shape[1])
    )
    for row, (label, text) in enumerate(formulas.items()):
        pointer = pointer_to("derived", label)
        if label in asked and label in places:
            raise InvalidRequest(
                f"{quote(label)} is a coefficient; give the derived quantity another name.", pointer
            )
        formula = parse(text, (), budget.limits, pointer)
        budget.spend(
            (CALL_WORK + series) * len(text) * (1 + len(formula.parameters)) / 4, "the derived quantities"
        )
        for name in formula.parameters:
            if name not in places:
                raise InvalidFormula(
                    f"{quote(name)} is not a coefficient of this model.{suggestion(name, places)}",
                    pointer,
                    text.find(name) + 1,
                )
        values[:, row] = formula.program.run(known)[0]
        for name in formula.parameters:
            if name not in solution.fixed:
                slopes[:, row, places[name]] = formula.derivative(name).program.run(known)[0]
    return values, Gradient(slopes @ solution.reported[1].values if solution.reported else slopes)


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

"""The profile intervals of any fit, from whichever problem can give them."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from curvesmith.fitting.arrays import SIDES, UNBOUNDED, Floats
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.covariance import DenseCovariance, Gradient, triangle_of
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.estimation.formulation import Formulation
from curvesmith.fitting.estimation.profiles import FormulaProfiler
from curvesmith.fitting.formula.formula import Formula
from curvesmith.fitting.formula.tree import ZERO, symbol
from curvesmith.fitting.inference.derived import Derived
from curvesmith.fitting.inference.result import Fit
from curvesmith.fitting.model import ProfileRequest
from curvesmith.fitting.problem.blocks import blocks_of
from curvesmith.fitting.problem.loss import downweighted


def profile_ends(
    fit: Fit,
    derived: Derived,
    values: Floats,
    widths: Floats,
    quantile: Floats,
    only_if_bent: bool,
    budget: Budget,
) -> Floats | None:
    """(series, quantities, 2). NaN, or None for all, says that the asymptotic interval stands."""
    solution, sample, uncertainty = fit.solution, fit.rows.sample, fit.curve.uncertainty
    model, count = solution.model, len(solution.names)
    profiler = solution.profiler or model.profiler(sample, solution, only_if_bent, budget)
    if profiler is None and not derived.labels and not model.searches:
        return None
    assert uncertainty is not None
    rises = quantile**2 * uncertainty.variance_factor
    if (lost := solution.at_limit) is not None:  # they have lowered the rank, yet the fit has used them
        is_left, dof = uncertainty.dof > lost, uncertainty.dof - lost
        wider = replace(uncertainty, dof=dof).quantile(fit.method.confidence) ** 2 * (1 + lost / dof)
        rises = np.where(is_left, wider * uncertainty.variance_factor, rises)
    if solution.robustness is not None:
        rises = rises * solution.robustness.curvature
    wanted = np.isfinite(values) & (rises > 0)[:, None]
    if solution.failures:
        wanted[list(solution.failures)] = False
    request = ProfileRequest(derived.quantities, values, widths, rises, wanted, only_if_bent)
    if profiler is not None:
        return profiler.ends(request, budget)

    ends = np.full((*values.shape, 2), np.nan)
    weighted = sample if solution.robustness is None else downweighted(sample, solution.robustness.weights)
    if wanted.any() and (own := model.profile(weighted, solution, np.nan_to_num(rises), budget)) is not None:
        ends[:, :count] = np.where(
            wanted[:, :count, None], np.where(np.isnan(own), SIDES * np.inf, own), np.nan
        )
    if derived.labels:
        _of_derived(fit, derived, request, ends, budget)
    return ends


def _of_derived(fit: Fit, derived: Derived, request: ProfileRequest, ends: Floats, budget: Budget) -> None:
    """Fill in their ends from the covariance alone, which holds the whole cost of a linear model."""
    solution, count = fit.solution, len(derived.names)
    assert solution.covariance is not None
    used = frozenset[str]().union(*(node.names for node in derived.quantities[count:]))
    places = [k for k, name in enumerate(derived.names) if name in used and name not in solution.fixed]
    if not places:
        return
    if solution.reported:
        rows = solution.reported[1].values[:, places]
    else:
        rows = (np.arange(solution.curve.coefficients.shape[1]) == np.array(places)[:, None])[None] * 1.0
    is_known = np.isfinite(solution.covariance.variances(Gradient(rows))).all(axis=1)
    if isinstance(solution.covariance, DenseCovariance):  # its factor keeps digits that the matrix has lost
        factors = triangle_of(np.nan_to_num(rows @ solution.covariance.factor).mT).mT
    else:
        spectrum, directions = np.linalg.eigh(np.nan_to_num(solution.covariance.between(rows)))
        factors = directions * np.sqrt(np.abs(spectrum))[:, None, :]
    is_known &= np.isfinite(np.linalg.slogdet(factors)[1])
    factors = np.where(is_known[:, None, None], factors, np.eye(len(places)))
    values, design = (
        np.nan_to_num(solution.estimates[:, places]),
        np.asarray(np.linalg.inv(factors), np.float64),
    )
    fixed = tuple(
        (name, float(solution.estimates[0, derived.names.index(name)]))
        for name in sorted(used & solution.fixed)
    )
    problem = _quadratic(tuple(derived.names[k] for k in places), fixed)
    sample = Sample(design, np.matvec(design, values))
    factors = np.broadcast_to(factors, (len(values), *factors.shape[1:]))
    profiler = FormulaProfiler(problem, sample, blocks_of([sample]), values, np.zeros(len(values)), factors)
    wanted = request.wanted[:, count:] & is_known[:, None]
    own = replace(
        request,
        quantities=request.quantities[count:],
        values=request.values[:, count:],
        widths=request.widths[:, count:],
        wanted=wanted,
    )
    ends[:, count:] = profiler.ends(own, budget)


@lru_cache(maxsize=256)
def _quadratic(names: tuple[str, ...], fixed: tuple[tuple[str, float], ...]) -> Formulation:
    """The sum of each coefficient times a column of its own."""
    columns = tuple(f"#x{k}" for k in range(len(names)))
    root = sum((symbol(name) * symbol(column) for name, column in zip(names, columns, strict=True)), ZERO)
    return Formulation(
        Formula("", root, columns, (*names, *dict(fixed))), dict.fromkeys(names, UNBOUNDED), dict(fixed)
    )

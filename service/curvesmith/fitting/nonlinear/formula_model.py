"""The `formula` model, and the base of every model that is a formula underneath."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import ClassVar, Literal, Self

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.budget import CALL_WORK, Budget
from curvesmith.fitting.covariance import Covariance, DenseCovariance
from curvesmith.fitting.declarations import Declared, option
from curvesmith.fitting.errors import (
    FitError,
    InvalidFormula,
    InvalidRequest,
    NotConverged,
    Notice,
    OriginTooFar,
    OutsideDomain,
    quote,
    suggestion,
)
from curvesmith.fitting.formula.formula import Formula, parse
from curvesmith.fitting.model import LEAST_SQUARES, Feature, Model, Solution
from curvesmith.fitting.nonlinear.curve import FormulaCurve
from curvesmith.fitting.nonlinear.descent import descend
from curvesmith.fitting.nonlinear.identifiability import covariance_of
from curvesmith.fitting.nonlinear.optimum import Optimum, find_optimum, follow_optimum
from curvesmith.fitting.nonlinear.orthogonal import fit_orthogonal
from curvesmith.fitting.nonlinear.points import Points
from curvesmith.fitting.nonlinear.problem import Problem
from curvesmith.fitting.nonlinear.profile import profile_intervals
from curvesmith.fitting.nonlinear.projection import UNBOUNDED, Bounds, Linearisation
from curvesmith.fitting.nonlinear.shared import fit_together
from curvesmith.fitting.sample import Sample


@dataclass(frozen=True, kw_only=True)
class Parameter(Declared):
    """What is known of one parameter. Every field is optional."""

    start: float | None = option("A hint that joins the search, and wins ties.", None)
    min: float | None = option("The least value allowed.", None)
    max: float | None = option("The greatest value allowed.", None)
    fixed: float | None = option("A value to hold, in place of fitting it.", None)


@dataclass(frozen=True, kw_only=True)
class FormulaBased(Model):
    """Subclasses say what the formula is, and may add bounds, derived quantities and a plain form."""

    parameters: Mapping[str, Parameter] = field(
        default_factory=dict, metadata={"description": "Starts, bounds and fixed values, by parameter name."}
    )

    supports: ClassVar[frozenset[Feature]] = LEAST_SQUARES | {"fit_scale", "x_sigma", "shared"}
    searches: ClassVar[bool] = True
    # An amplitude beyond e to this power has a variance beyond float64, so the origin of x should move.
    farthest_exponent: ClassVar[float] = 300.0

    @abstractmethod
    def formula(self, sample: Sample, budget: Budget) -> Formula: ...

    def own_bounds(self) -> Mapping[str, Bounds]:
        """Bounds that hold on each side that the user leaves open."""
        return {}

    def derived_formulas(self) -> Mapping[str, str]:
        return {}

    def plain_form(self, problem: Problem, coefficients: Floats, budget: Budget) -> Floats:
        """Other coefficients of the same curves, for the equivalences that `Symmetries` cannot see."""
        return coefficients

    def stacks(self, sample: Sample) -> bool:
        return True

    def problem(self, sample: Sample, budget: Budget) -> Problem:
        formula = self.formula(sample, budget)
        budget.spend(CALL_WORK * formula.program.calls * len(formula.parameters) * 2, "the formula's length")
        return _pose(
            formula, tuple(self.parameters.items()), tuple(self.own_bounds().items()), sample.log_scale
        )

    def holding(self, values: Mapping[str, float]) -> Self:
        held = {name: Parameter(fixed=value) for name, value in values.items()}
        return replace(self, parameters={**self.parameters, **held})

    def fit(self, sample: Sample, budget: Budget) -> Solution:
        if sample.x_sigma is not None:
            return fit_orthogonal(self, sample, budget)
        problem = self.problem(sample, budget)
        sample.require_points(len(problem.bounds), f"A formula with {len(problem.bounds)} free parameters")
        return self._conclude(problem, sample, find_optimum(problem, sample, budget), budget)

    def refit(self, sample: Sample, previous: Solution, budget: Budget) -> Solution:
        problem = self.problem(sample, budget)
        optimum = follow_optimum(problem, sample, previous.curve.coefficients[:, problem.free], budget)
        solution = self._conclude(problem, sample, optimum, budget)
        return replace(solution, failures={**solution.failures, **previous.failures})

    def covariance_at(self, sample: Sample, solution: Solution, budget: Budget) -> Covariance:
        problem, points = self.problem(sample, budget), Points.of(sample)
        budget.spend(problem.whole.work(sample.series, sample.n))
        end = problem.whole.linearise(points, solution.curve.coefficients[:, problem.free])
        return _covariance(problem, points, end)[0]

    def profile(self, sample: Sample, solution: Solution, rise: Floats, budget: Budget) -> Floats:
        return profile_intervals(self.problem(sample, budget), sample, solution, rise, budget)

    def fit_shared(self, samples: Sequence[Sample], shared: Sequence[str], budget: Budget) -> list[Solution]:
        return fit_together(self, samples, shared, budget)

    def simplify(self, problem: Problem, values: Floats, budget: Budget) -> Floats:
        """All coefficients, in the plainest form of the curves that the free `values` give."""
        return self.plain_form(problem, problem.complete(problem.symmetries.simplify(values)), budget)

    def solution_at(self, problem: Problem, sample: Sample, end: Linearisation) -> Solution:
        covariance, rank = _covariance(problem, Points.of(sample), end)
        return self.solution(problem, sample, problem.complete(end.values), covariance, rank)

    def solution(
        self,
        problem: Problem,
        sample: Sample,
        coefficients: Floats,
        covariance: DenseCovariance,
        rank: Floats,
    ) -> Solution:
        """The answer, with its warnings, for coefficients that were found by any means."""
        curve = FormulaCurve(problem.formula, coefficients)
        fitted = curve.values(sample.x)
        return Solution(
            model=self,
            curve=curve,
            fitted=np.log(fitted) if sample.log_scale else fitted,
            rank=rank,
            names=problem.names,
            covariance=covariance,
            fixed=frozenset(problem.fixed),
            derived=self.derived_formulas(),
            notices=tuple(_notices(problem, coefficients, covariance)),
        )

    def _conclude(self, problem: Problem, sample: Sample, optimum: Optimum, budget: Budget) -> Solution:
        points = Points.of(sample)
        plain = self.simplify(problem, optimum.values, budget)
        end, settled = descend(problem.whole, points, plain[:, problem.free], budget, steps=60)
        solution = self.solution_at(problem, sample, end)

        too_far = optimum.found & (optimum.exponent > self.farthest_exponent)
        undefined = ~(optimum.found & np.isfinite(end.cost))
        unsettled = ~settled & (solution.rank == len(problem.bounds))
        failures: dict[int, FitError] = {}
        for index in np.flatnonzero(too_far | undefined | unsettled).tolist():
            failures[index] = (
                _TOO_FAR() if too_far[index] else _UNDEFINED() if undefined[index] else _UNSETTLED()
            )
            solution.fitted[index] = sample.y[index]
        return replace(solution, failures=failures) if failures else solution


def _TOO_FAR() -> FitError:
    return OriginTooFar(
        "The data lies so far from x = 0 that the curve's amplitude there is beyond the range of numbers. "
        "Set x_origin to about the least x."
    )


def _UNDEFINED() -> FitError:
    return OutsideDomain(
        "No parameter values were found at which the formula is finite at every x (and positive, under "
        'fit_scale "log"). Look for a logarithm, a root or a division at x ≤ 0, and for bounds that are too tight.'
    )


def _UNSETTLED() -> FitError:
    return NotConverged(
        "The fit was still improving when its steps ran out, so the formula probably does not describe this "
        "data. Bound or fix a parameter, or choose another model."
    )


@dataclass(frozen=True, kw_only=True)
class FormulaModel(FormulaBased):
    """Any formula in x or in named columns. Every other name is a parameter, and none needs a start value."""

    type: Literal["formula"] = "formula"
    expression: str = option("The formula, such as a*exp(-x/tau) + c.")

    supports: ClassVar[frozenset[Feature]] = FormulaBased.supports | {"columns"}
    family: ClassVar[str] = "formula"
    farthest_exponent: ClassVar[float] = 650.0  # its origin never moves, so it goes on while it can

    def formula(self, sample: Sample, budget: Budget) -> Formula:
        formula = parse(self.expression, sample.variables, budget.limits, "/model/expression")
        if formula.root.names.isdisjoint(sample.variables):
            variable = quote(sample.variables[0]) + (
                " or another column" if len(sample.variables) > 1 else ""
            )
            raise InvalidFormula(
                f"The formula has no variable, since every name in it is a parameter. Write it in terms of {variable}.",
                "/model/expression",
                1,
            )
        return formula


@lru_cache(maxsize=256)
def _pose(
    formula: Formula,
    given: tuple[tuple[str, Parameter], ...],
    own: tuple[tuple[str, Bounds], ...],
    log_scale: bool,
) -> Problem:
    bounds = dict.fromkeys(formula.parameters, UNBOUNDED) | dict(own)
    fixed, starts = {}, {}
    for name, parameter in given:
        pointer = "/model/parameters/" + name[:100].replace("~", "~0").replace("/", "~1")
        if name not in formula.parameters:
            advice = (
                suggestion(name, formula.parameters)
                or f" It has {', '.join(map(quote, formula.parameters[:12]))}."
            )
            raise InvalidRequest(f"The model has no parameter {quote(name)}.{advice}", pointer)
        low, high = (
            (-np.inf if parameter.min is None else parameter.min),
            (np.inf if parameter.max is None else parameter.max),
        )
        if low > high:
            raise InvalidRequest(
                f"The min of {quote(name)}, {low:g}, is above its max, {high:g}; swap them.", pointer
            )
        for key, value in (("start", parameter.start), ("fixed", parameter.fixed)):
            if value is not None and not low <= value <= high:
                raise InvalidRequest(
                    f"The {key} value of {quote(name)}, {value:g}, is outside its bounds [{low:g}, {high:g}]; move one of them.",
                    f"{pointer}/{key}",
                )
        own_low, own_high = bounds.pop(name)
        if parameter.fixed is not None or low == high:
            fixed[name] = low if parameter.fixed is None else parameter.fixed
            continue
        low = own_low if parameter.min is None and own_low < high else low
        high = own_high if parameter.max is None and own_high > low else high
        bounds[name] = (low, high)
        if parameter.start is not None:
            starts[name] = min(max(parameter.start, low), high)
    return Problem(
        formula,
        {name: bounds[name] for name in formula.parameters if name in bounds},
        fixed,
        starts,
        log_scale,
    )


def _covariance(problem: Problem, points: Points, end: Linearisation) -> tuple[DenseCovariance, Floats]:
    """Over all coefficients; the fixed ones have none."""
    covariance, rank = covariance_of(problem, points, end, np.zeros(end.values.shape, bool))
    if not problem.fixed:
        return covariance, rank
    spread = np.eye(len(problem.names))[:, problem.free]
    if covariance.blind is None or covariance.scales is None:
        return DenseCovariance(spread @ covariance.factor), rank
    return DenseCovariance(
        spread @ covariance.factor, spread @ covariance.blind, covariance.scales @ spread.T
    ), rank


def _notices(problem: Problem, coefficients: Floats, covariance: DenseCovariance) -> Iterator[Notice]:
    if covariance.blind is not None:
        for names, series in _by_pattern(problem.names, np.isnan(covariance.diagonal())):
            yield Notice(
                "not_identifiable",
                f"The data does not determine {', '.join(names)}: other values give the same curve, or the best "
                "lies at infinity. The curve itself is right. Fix a parameter, simplify the model or widen the data.",
                series,
                names,
            )
    if problem.whole.bounded:
        values = coefficients[:, problem.free]
        on_bound = (values <= problem.whole.lower) | (values >= problem.whole.upper)
        for names, series in _by_pattern(problem.whole.names, on_bound):
            yield Notice(
                "at_bound",
                f"The best fit has {', '.join(names)} on a bound, which the errors do not allow for. "
                "Widen the bound, or fix the value there.",
                series,
                names,
            )


def _by_pattern(names: tuple[str, ...], flags: Flags) -> Iterator[tuple[tuple[str, ...], Flags]]:
    """Each set of flagged names that occurs, with the series that have it."""
    if np.count_nonzero(flags):
        for pattern in np.unique(flags[flags.any(axis=1)], axis=0):
            yield (
                tuple(name for name, flag in zip(names, pattern, strict=True) if flag),
                (flags == pattern).all(axis=1),
            )

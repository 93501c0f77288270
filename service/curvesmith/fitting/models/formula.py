"""The `formula` model, and the base of every model that is a formula underneath."""

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import ClassVar, Literal

import numpy as np

from curvesmith.fitting.arrays import Bounds
from curvesmith.fitting.budget import CALL_WORK, Budget, Limits
from curvesmith.fitting.curves.formula_curve import FormulaCurve
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.declarations import option
from curvesmith.fitting.errors import InvalidFormula, InvalidRequest, quote, suggestion
from curvesmith.fitting.estimation.assessment import Estimate
from curvesmith.fitting.estimation.formulation import Formulation, Twin
from curvesmith.fitting.estimation.independent import fit_independently
from curvesmith.fitting.estimation.shared import fit_together
from curvesmith.fitting.estimation.systems import search_system, within_reach
from curvesmith.fitting.formula.formula import Formula, parse
from curvesmith.fitting.formula.ties import tie
from curvesmith.fitting.formula.tree import walk
from curvesmith.fitting.model import LEAST_SQUARES, Feature, Model, Solution
from curvesmith.fitting.models.library import ENTRIES
from curvesmith.fitting.problem.parameters import Parameter, resolve

_NAMES_IN_ADVICE = 12
_ANALYSIS_WORK = 4 * CALL_WORK  # for each node and parameter, the first time that a formula is posed


@dataclass(frozen=True, kw_only=True)
class FormulaBased(Model):
    """Subclasses say what the formula is, and may add bounds, derived quantities and a preferred form."""

    parameters: Mapping[str, Parameter] = field(
        default_factory=dict,
        metadata={"description": "Starts, bounds, fixed values and ties, by parameter name."},
    )

    supports: ClassVar[frozenset[Feature]] = LEAST_SQUARES | {"fit_scale", "x_sigma", "shared"}
    searches: ClassVar[bool] = True

    @abstractmethod
    def formula(self, sample: Sample, budget: Budget) -> Formula: ...

    def own_bounds(self) -> Mapping[str, Bounds]:
        """Bounds that hold on each side that the user leaves open."""
        return {}

    def derived_formulas(self) -> Mapping[str, str]:
        return {}

    def twins(self, formula: Formula) -> tuple[Twin, ...]:
        return ()

    def stacks(self, sample: Sample) -> bool:
        return True

    def fits_loss(self, sample: Sample) -> bool:
        return True

    def names(self, sample: Sample, budget: Budget) -> tuple[str, ...]:
        return self.formula(sample, budget).parameters

    def has_one_unknown(self, sample: Sample, budget: Budget) -> bool:
        problem = self.problem(sample, budget)
        # A search has nothing to go by at a single x, and may find several solutions.
        return len(problem.bounds) <= 1 and not (problem.plan.nonlinear or problem.log_scale)

    def problem(self, sample: Sample, budget: Budget, shared: Sequence[str] = ()) -> Formulation:
        formula = self.formula(sample, budget)
        if sample.x_sigma is not None and len(sample.variables) > 1 + bool(sample.outputs):
            raise InvalidRequest(
                f"x_sigma is the error of a single x, and this request has {len(sample.variables)} columns; "
                "send one column or leave x_sigma out.",
                "/x_sigma",
            )
        given, own = tuple(self.parameters.items()), tuple(self.own_bounds().items())
        problem = _pose(
            formula, given, own, self.twins(formula), sample.log_scale, tuple(shared), budget.limits
        )
        if "plan" not in vars(problem):
            size = len(walk([formula.root]))
            budget.spend(
                _ANALYSIS_WORK * size * (len(formula.parameters) + size / 10), "the formula's length"
            )
        return problem

    def fit(self, sample: Sample, budget: Budget) -> Solution:
        problem = self.problem(sample, budget)
        if sample.n < len(problem.bounds):
            sample.require_points(
                len(problem.bounds), f"A formula with {len(problem.bounds)} free parameters"
            )
        return self.solution(problem, sample, fit_independently(problem, sample, budget))

    def fit_shared(self, samples: Sequence[Sample], shared: Sequence[str], budget: Budget) -> list[Solution]:
        problem = self.problem(samples[0], budget, shared)
        estimates = fit_together(problem, samples, budget)
        return [self.solution(problem, *each) for each in zip(samples, estimates, strict=True)]

    def solution(self, problem: Formulation, sample: Sample, estimate: Estimate) -> Solution:
        curve = FormulaCurve(problem.formula, estimate.coefficients)
        fitted = np.log(curve.values(sample.x)) if sample.log_scale else curve.values(sample.x)
        for index in estimate.failures:
            fitted[index] = sample.y[index]
        profiler = estimate.profiler
        if problem.formula.system and profiler and profiler.together is None:
            profiler = within_reach(profiler)
        return Solution(
            model=self,
            curve=curve,
            fitted=fitted,
            rank=estimate.rank,
            at_limit=estimate.at_limit,
            names=problem.names,
            covariance=estimate.covariance,
            fixed=frozenset(problem.fixed),
            bounds=problem.limited,
            weighted_residuals=estimate.weighted_residuals,
            effective_weights=estimate.effective_weights,
            robustness=estimate.robustness,
            profiler=profiler,
            alternatives=estimate.alternatives,
            shared_columns=estimate.shared_columns,
            derived=self.derived_formulas(),
            notices=problem.formula.notices + estimate.notices,
            failures=estimate.failures,
        )


@dataclass(frozen=True, kw_only=True)
class FormulaModel(FormulaBased):
    """Any formula in x or in named columns. Every other name is a parameter, and none needs a start value."""

    type: Literal["formula"] = "formula"
    expression: str = option("The formula, such as a*exp(-x/tau) + c.")

    supports: ClassVar[frozenset[Feature]] = FormulaBased.supports | {"columns", "outputs"}
    family: ClassVar[str] = "formula"

    def formula(self, sample: Sample, budget: Budget) -> Formula:
        pointer = "/model/expression"
        variables = sample.variables[:-1] if sample.outputs else sample.variables

        def read(text: str) -> Formula:
            return parse(
                text, variables, budget.limits, pointer, outputs=sample.outputs, model_names=_model_names()
            )

        formula = read(self.expression)
        if "X" in formula.parameters and variables == ("x",) and "x" not in formula.root.names:
            formula = read(re.sub(r"\bX\b", "x", self.expression))  # as other programs write the variable
        if formula.root.names.isdisjoint(variables):
            others = " or another column" if len(variables) > 1 else ""
            raise InvalidFormula(
                "The formula has no variable, since every name in it is a parameter. "
                f"Write it in terms of {quote(sample.variables[0])}{others}.",
                pointer,
                1,
            )
        return formula


@cache
def _model_names() -> frozenset[str]:
    return frozenset(
        {*ENTRIES, "linear", "polynomial", "peaks", "fourier", "rational", "spline", "segmented"}
    )


@lru_cache(maxsize=256)
def _pose(
    formula: Formula,
    given: tuple[tuple[str, Parameter], ...],
    own: tuple[tuple[str, Bounds], ...],
    twins: tuple[Twin, ...],
    log_scale: bool,
    shared: tuple[str, ...],
    limits: Limits,
) -> Formulation:
    names = formula.parameters
    bounds, fixed, starts, expressions = resolve(names, dict(given), dict(own))
    ties = tie(formula, expressions, limits)[1] if expressions else {}
    for place, name in enumerate(shared):
        if name not in names:
            advice = suggestion(name, names) or f" It has {', '.join(map(quote, names[:_NAMES_IN_ADVICE]))}."
            raise InvalidRequest(
                f"The model has no parameter {quote(name)} to share.{advice}", f"/shared/{place}"
            )
        if name in ties and not ties[name].names <= {*shared, *fixed}:
            raise InvalidRequest(
                f"{quote(name)} is tied; share the parameters of its expression.", f"/shared/{place}"
            )
    common = tuple(name for name in bounds if name in shared)
    problem = Formulation(
        formula,
        bounds,
        fixed,
        ties,
        starts,
        common,
        log_scale,
        twins,
        search_system if formula.system else None,
    )
    # Where the sign makes no difference, as for a frequency, a lone max would be met by going negative.
    sizes = {
        name: (0.0, high)
        for name, (low, high) in bounds.items()
        if low == -np.inf and 0 < high < np.inf and problem.symmetries.is_signless(name, frozenset(shared))
    }
    return replace(problem, bounds={**bounds, **sizes}) if sizes else problem

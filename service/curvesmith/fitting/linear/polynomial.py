"""The models `linear` and `polynomial`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from annotated_types import Ge

from curvesmith.fitting.arrays import EPSILON
from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.fitting.covariance import Gradient
from curvesmith.fitting.declarations import option
from curvesmith.fitting.errors import FitError, InvalidRequest, Notice, TooFewPoints
from curvesmith.fitting.likelihood import criteria, deviance
from curvesmith.fitting.linear import dense
from curvesmith.fitting.linear.chebyshev import ChebyshevBasis, PolynomialCurve, frame
from curvesmith.fitting.linear.plane import PlaneBasis, PlaneCurve
from curvesmith.fitting.model import LEAST_SQUARES, Model, Solution
from curvesmith.fitting.sample import Sample

_FIRST_DEGREES = 8  # "auto" looks this far, and further while the best lies near the end
_ILL_CONDITIONED = 1e8


@dataclass(frozen=True, kw_only=True)
class Linear(Model):
    """A straight line, or a linear function of several named columns."""

    type: Literal["linear"] = "linear"
    intercept: bool = option("False forces the line through the origin.", True)

    supports = LEAST_SQUARES | {"columns"}
    family = "linear"
    equation = "slope*x + intercept"
    meanings: ClassVar[dict[str, str]] = {
        "slope": "Change in y per unit of x. With named columns there is one per column, under its name.",
        "intercept": "y where x is 0.",
    }

    def stacks(self, sample: Sample) -> bool:
        return True

    def fit(self, sample: Sample, budget: Budget) -> Solution:
        slopes = ("slope",) if sample.variables == ("x",) else sample.variables
        if self.intercept and "intercept" in slopes:
            raise InvalidRequest('A column may not be named "intercept"; rename it.', "/x/intercept")
        names = slopes + ("intercept",) * self.intercept
        sample.require_points(len(names), "This linear model")
        if sample.x.ndim == 2:
            basis = ChebyshevBasis(*frame(*sample.x_range), 1, self.intercept)
            found = dense.solve(basis, sample, budget)
            solution = _solution(
                self, PolynomialCurve(basis, found.coefficients, found.raw), found, names, -1
            )
            return replace(solution, slope=names[0])
        plane = PlaneBasis.over(sample, self.intercept)
        found = dense.solve(plane, sample, budget)
        return _solution(self, PlaneCurve(plane, found.coefficients, found.raw), found, names, 1)


@dataclass(frozen=True, kw_only=True)
class Polynomial(Model):
    """A polynomial in x, solved in a well-conditioned basis and reported in ordinary powers."""

    type: Literal["polynomial"] = "polynomial"
    degree: Annotated[int, Ge(0)] | Literal["auto"] = option(
        'The highest power; "auto" minimises AICc.', "auto"
    )
    intercept: bool = option("False leaves out c0, forcing the curve through the origin.", True)

    supports = LEAST_SQUARES
    family = "linear"
    equation = "c0 + c1*x + c2*x^2 + ..."
    meanings: ClassVar[dict[str, str]] = {
        "c0": "y where x is 0.",
        "c1 ... cN": "Coefficients of ascending powers of x.",
    }

    @property
    def open_choice(self) -> str | None:
        return "degree" if self.degree == "auto" else None

    def stacks(self, sample: Sample) -> bool:
        return self.degree != "auto"

    def fit(self, sample: Sample, budget: Budget) -> Solution:
        if self.degree == "auto":
            return replace(self, degree=_best_degree(sample, self.intercept, budget)).fit(sample, budget)
        require_at_most(self.degree, budget.limits.degree, "powers of x", "/model/degree")
        if self.degree == 0 and not self.intercept:
            raise InvalidRequest("Degree 0 without an intercept leaves nothing to fit.", "/model/degree")
        basis = ChebyshevBasis(*frame(*sample.x_range), self.degree, self.intercept)
        sample.require_points(basis.size, f"A polynomial of degree {self.degree}")
        found = dense.solve(basis, sample, budget)
        curve = PolynomialCurve(basis, found.coefficients, found.raw)
        names = tuple(f"c{power}" for power in range(not self.intercept, self.degree + 1))
        return replace(
            _solution(self, curve, found, names, 1),
            slope="c1" if self.degree == 1 else None,
            extras={"scaled": {"center": basis.center, "scale": basis.scale, "coefficients": curve.scaled}},
            failures=_too_few_distinct(sample, basis, found),
        )


def _solution(
    model: Linear | Polynomial,
    curve: PolynomialCurve | PlaneCurve,
    found: dense.DenseSolution,
    names: tuple[str, ...],
    direction: int,
) -> Solution:
    gradient = Gradient(curve.basis.to_raw()[0][:, ::direction])
    return Solution(
        model=model,
        curve=curve,
        fitted=found.fitted,
        rank=found.rank,
        names=names,
        covariance=found.covariance,
        through_origin=not model.intercept,
        reported=(found.raw[:, ::direction], gradient),
        weighted_residuals=found.weighted_residuals,
        notices=tuple(_notices(found, names, gradient)),
    )


def _notices(found: dense.DenseSolution, names: tuple[str, ...], gradient: Gradient) -> Iterator[Notice]:
    if found.covariance.blind is not None:
        undetermined = np.isnan(found.covariance.variances(gradient))
        for pattern in np.unique(undetermined[undetermined.any(axis=1)], axis=0):
            traded = tuple(name for name, flag in zip(names, pattern, strict=True) if flag)
            yield Notice(
                "not_identifiable",
                "The data cannot tell these coefficients apart: other values give the same curve. "
                "Leave out a column that repeats the others, or lower the degree.",
                (undetermined == pattern).all(axis=1),
                traded,
            )
    if np.count_nonzero(shaky := found.condition > _ILL_CONDITIONED):
        yield Notice(
            "ill_conditioned",
            "The terms are nearly dependent on these x, so a slight change in the data moves the coefficients "
            "a lot. The curve is sound at the points, but may swing between them.",
            shaky,
        )
    if np.count_nonzero(lost := ~np.isfinite(found.raw).all(axis=1)):
        yield Notice("ill_conditioned", "Some powers of x leave float64; use `scaled` or the equation.", lost)


def _distinct(sample: Sample, intercept: bool) -> list[int]:
    """How many different x each row has that say something: without an intercept, 0 says nothing."""
    return [len(np.unique(row if intercept else row[row != 0])) for row in sample.x]


def _too_few_distinct(
    sample: Sample, basis: ChebyshevBasis, found: dense.DenseSolution
) -> dict[int, FitError]:
    if found.covariance.blind is None:
        return {}
    counts = np.broadcast_to(_distinct(sample, basis.intercept), sample.series).tolist()
    return {
        place: TooFewPoints(
            f"A polynomial of degree {basis.degree} needs at least {basis.size} distinct x and there are "
            f"{count}; lower the degree.",
            "/model/degree",
        )
        for place, count in enumerate(counts)
        if count < basis.size
    }


def _best_degree(sample: Sample, intercept: bool, budget: Budget) -> int:
    """The least AICc from degree 1 up, or the lowest degree that leaves nothing but rounding."""
    ceiling = max(1, min(budget.limits.degree, sample.n - 1 - intercept))
    scale = np.abs(sample.y).max() * (1 if sample.weights is None else np.sqrt(sample.weights.max()))
    rounding = sample.n * (16 * EPSILON * scale) ** 2
    highest = min(_FIRST_DEGREES, ceiling)
    while True:
        basis = ChebyshevBasis(*frame(*sample.x_range), highest, intercept)
        triangle = dense.augmented_triangle(basis, sample, budget)[0]
        sizes = np.arange(1, highest + 1) + intercept
        misfits = np.cumsum(triangle[::-1, -1] ** 2)[::-1][sizes]
        pivots = np.abs(triangle.diagonal()[:-1])
        sound = np.logical_and.accumulate(pivots > pivots.max() / _ILL_CONDITIONED)[sizes - 1]
        if (exact := sound & (misfits <= rounding)).any():
            return int(exact.argmax()) + 1
        known = sample.known_variance
        scores = criteria(deviance(misfits, sample.n, known), sizes.astype(np.float64), sample.n, known)[1]
        best = int(np.where(sound, scores, np.inf).argmin()) + 1
        if best <= highest - 3 or highest == ceiling or not sound[-1]:
            return best
        highest = min(2 * highest, ceiling)

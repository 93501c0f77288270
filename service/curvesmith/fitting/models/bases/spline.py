"""B-splines: regression splines, and smoothing splines with a penalty on ∫f″²."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from annotated_types import Ge, Interval

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.data.axis import Position
from curvesmith.fitting.declarations import option, require_intact
from curvesmith.fitting.errors import InvalidRequest, TooFewPoints
from curvesmith.fitting.models.bases.basis import Basis, StoredBasisCurve, require_increasing, slope_changes
from curvesmith.fitting.models.bases.basis_model import BasisModel, Part, require_count, spliced
from curvesmith.fitting.models.bases.cells import Cells
from curvesmith.fitting.models.bases.choices import SUMMARY_CELLS, BasisSelector, doublings
from curvesmith.fitting.models.bases.monotone import monotone_estimate
from curvesmith.fitting.models.bases.points import UnitSample
from curvesmith.fitting.models.bases.regression import BasisEstimate, Regression
from curvesmith.fitting.solvers.banded import Rows

_MOST_DEGREE = 5  # the cells' moments, up to twice this power, lose too many digits beyond
_AMPLE_KNOTS = 100  # a smoothing spline has this many, or one at every x, unless the signal needs more
_MOST_MONOTONE = 500  # of an automatic count: the constrained solve is dense

_gauss_legendre = cache(np.polynomial.legendre.leggauss)


@dataclass(frozen=True)
class BSplines(Basis):
    knots: Floats  # distinct, with both ends
    degree: int

    bridges_gaps = True

    @property
    def size(self) -> int:
        return len(self.knots) + self.degree - 1

    @property
    def overlap(self) -> int:
        return self.degree + 1

    @property
    def landmarks(self) -> Floats:
        return self.knots

    @cached_property
    def _clamped(self) -> Floats:
        return self.knots.take(np.arange(1 - self.degree, self.size), mode="clip")

    def rows(self, u: Floats, order: int = 0) -> Rows:
        """De Boor's recurrence, whose last `order` steps differentiate."""
        degree = self.degree
        first = self.knots[1:-1].searchsorted(u, "right")
        near = self._clamped.take(first + np.arange(2 * degree)[:, None], mode="clip")
        distances = near - u
        values = np.zeros((degree + 1, len(u)))
        values[0] = order <= degree
        for step in range(1, degree + 1):
            left, right = slice(degree - step, degree), slice(degree, degree + step)
            shares = values[:step] / (near[right] - near[left])
            differentiates = step > degree - order
            values[:step] = shares * (-step if differentiates else distances[right])
            values[1 : step + 1] -= shares * (-step if differentiates else distances[left])
        return Rows(first, values)

    def cells(self) -> Cells:
        return Cells.between(self.knots, self.degree)

    def bend(self) -> Rows:
        if self.degree == 1:
            return slope_changes(self.knots)
        nodes, weights = _gauss_legendre(self.degree - 1)
        halves = np.diff(self.knots)[:, None] / 2
        u = self.knots[:-1, None] + halves * (1 + nodes)
        return self.rows(u.ravel(), 2).scaled(np.sqrt(halves * weights).ravel())

    def store(self, **common: Any) -> "StoredSplineCurve":
        return StoredSplineCurve(knots=tuple(self.knots.tolist()), degree=self.degree, **common)


@dataclass(frozen=True, kw_only=True)
class SplineModel(BasisModel):
    """A smooth curve that needs no formula: piecewise polynomials, as flexible as the data calls for."""

    type: Literal["spline"] = "spline"
    degree: Annotated[int, Interval(ge=1, le=_MOST_DEGREE)] = option("The degree of each piece.", 3)
    count: Annotated[int, Ge(2)] | Literal["auto"] = option(
        'The number of B-splines, with knots at quantiles of the distinct x. "auto" takes ample for the '
        "smoothing, or minimises AICc when there is none.",
        "auto",
    )
    knots: tuple[Position, ...] | None = option(
        "Where the pieces join, in increasing order, instead of count. The data's ends need not be listed.",
        None,
    )
    smoothing: Annotated[float, Ge(0)] | Literal["auto"] = option(
        'The weight of a penalty on ∫f″², with x scaled to [0, 1]; 0 for none. "auto" minimises GCV.', "auto"
    )
    monotone: Literal["increasing", "decreasing"] | None = option("Keep the curve from turning back.", None)

    equation = "y = Σ cᵢ·Bᵢ(x)"
    meanings: ClassVar[dict[str, str]] = {
        "c0 ...": "The weight of each B-spline, near the curve's height there"
    }
    penalty_option = "smoothing"

    def __post_init__(self) -> None:
        if self.count != "auto" and self.count <= self.degree:
            raise InvalidRequest(
                f"A spline of degree {self.degree} has at least {self.degree + 1} B-splines and count is "
                f"{self.count}; raise count or lower degree.",
                "/model/count",
            )
        # Each of the data's ends adds a knot unless the knots reach it, so the count depends on the series.
        most = len(self.knots or ()) + self.degree + 1
        if self.count != "auto" and self.knots is not None and not most - 2 <= self.count <= most:
            raise InvalidRequest(
                f"These knots make {most:,} B-splines, less one for each end of the data that they reach, "
                f"but count is {self.count:,}; give only one of them.",
                "/model/count",
            )

    @property
    def open_choice(self) -> str | None:
        return "count" if self.count == "auto" and self.knots is None and not self.smoothing else None

    @property
    def looks_at_y(self) -> bool:
        return (
            super().looks_at_y or self.monotone is not None or (self.count == "auto" and self.knots is None)
        )

    @property
    def places_freely(self) -> bool:
        return self.count == "auto" and self.knots is None and self.smoothing in ("auto", 0)

    def joined(self, broad: Part[Self], narrow: list[Part[Self]], unit: UnitSample) -> Self:
        return replace(self, knots=spliced(broad[0], [knots for knots, _ in narrow], unit))

    def placed(self, unit: UnitSample) -> Self:
        model = self
        if self.knots is None:
            count = self._best_count(unit) if self.count == "auto" else self.count
            require_count(count, unit.budget)
            inner = _quantile_knots(unit.distinct, count, self.degree)[1:-1]
            model = replace(self, count="auto", knots=tuple(dict.fromkeys(unit.to_caller(inner))))
        count = model.basis(unit).size
        if self.knots is None and self.count not in ("auto", count):
            raise TooFewPoints(
                f"x is too coarse to place {self.count:,} B-splines; lower count.", "/model/count"
            )
        return replace(model, count=count)

    def basis(self, unit: UnitSample) -> BSplines:
        knots = unit.to_unit(self.knots or (), "/model/knots")
        knots[np.abs(knots) <= unit.resolution] = 0
        knots[np.abs(knots - 1) <= unit.resolution] = 1
        return BSplines(np.union1d(knots, [knots.min(initial=0), knots.max(initial=1)]), self.degree)

    def estimate(self, regression: Regression, strength: float) -> BasisEstimate:
        if self.monotone is None:
            return regression.estimate(strength)
        return monotone_estimate(regression, strength, 1 if self.monotone == "increasing" else -1)

    def allows(self, coefficients: Floats) -> bool:
        steps = np.diff(coefficients) * {None: 0, "increasing": 1, "decreasing": -1}[self.monotone]
        return bool((steps >= 0).all())

    def _best_count(self, unit: UnitSample) -> int:
        distinct, least = unit.distinct, self.degree + 1
        limit = min(len(distinct) + self.degree - 1, unit.budget.limits.basis_functions)
        if self.monotone:
            limit = min(limit, _MOST_MONOTONE)
        ample = min(limit, _AMPLE_KNOTS + self.degree - 1)
        if self.smoothing and len(distinct) <= _AMPLE_KNOTS:
            return ample

        def basis_of(count: int) -> BSplines:
            return BSplines(_quantile_knots(distinct, count, self.degree), self.degree)

        edges = _quantile_knots(distinct, min(SUMMARY_CELLS, len(distinct) - 1) + 1, 1)
        selector = BasisSelector(unit, unit.condensed(Cells.between(edges, 1)))
        most = min(selector.most_functions(least), limit)
        if not self.smoothing:
            return selector.best_count(basis_of, least, most)[1]
        # The penalty does the choosing, so the knots need only be well past what the signal needs.
        counts = [count for count in doublings(least, most) if count > _AMPLE_KNOTS / 4]
        scores = selector.score_counts(basis_of, counts)
        needed = min(scores, key=scores.__getitem__, default=0)
        count = max(ample, min(limit, 3 * needed // 2))
        # A feature a few points wide is beyond every count that was tried.
        return limit if 2 * needed > most or selector.leaves_signal(basis_of(count)) else count


@dataclass(frozen=True, kw_only=True)
class StoredSplineCurve(StoredBasisCurve):
    """A sum of B-splines whose end knots are repeated to the full."""

    kind: Literal["spline"] = "spline"
    knots: tuple[float, ...] = option("The distinct knots, with both ends.")
    degree: int = option("The degree of each piece.")

    def basis(self) -> BSplines:
        require_intact(1 <= self.degree <= _MOST_DEGREE, "the degree is out of range")
        knots = require_increasing(self.knots, 2, "knots")
        require_intact(knots[0] <= 0 and knots[-1] >= 1, "the knots do not cover the data")
        return BSplines(knots, self.degree)


def _quantile_knots(distinct: Floats, count: int, degree: int) -> Floats:
    """Knots with equally many distinct x between them, both ends included.

    Near interpolation the end pieces need more points than the others: the not-a-knot condition.
    """
    last, pieces = len(distinct) - 1, count - degree
    inset = (degree - 1) / 2 if count <= len(distinct) < 2 * count else 0
    ranks = inset + (last - 2 * inset) * np.arange(1, pieces) / pieces
    below = ranks.astype(np.intp)
    inner = distinct[below] + (ranks - below) * (distinct[below + 1] - distinct[below])
    return np.concatenate([[0], inner, [1]])

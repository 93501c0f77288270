"""What every model that is a weighted sum of local functions does alike."""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar, Literal, Self, TypeAlias, TypeVar, cast

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.fitting.data.axis import Position
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.errors import Notice
from curvesmith.fitting.likelihood import criteria, deviance
from curvesmith.fitting.model import LEAST_SQUARES, Model, Solution
from curvesmith.fitting.models.bases.basis import Basis, BasisCurve
from curvesmith.fitting.models.bases.choices import BasisSelector
from curvesmith.fitting.models.bases.narrow_features import find_features
from curvesmith.fitting.models.bases.points import UnitSample, UnsuitedOption
from curvesmith.fitting.models.bases.regression import REDUCE, BasisEstimate, Regression
from curvesmith.fitting.models.generalised import as_independent, under_correlation
from curvesmith.fitting.models.linear.polynomial import Linear
from curvesmith.fitting.solvers.stiff_weights import narrow_weights, weighted_residuals

Placed = TypeVar("Placed")
Part: TypeAlias = tuple[Floats, Placed]  # a model placed on some of the rows, with its landmarks in u

_LEAST_FEATURE_X = 8  # distinct x, to give a cubic's four coefficients as many degrees of freedom


class BasisModel(Model):
    """A new basis says where its functions go (`placed`) and what they are (`basis`)."""

    supports = LEAST_SQUARES
    family = "basis"
    penalty_option: ClassVar[str | None] = None  # the field that holds the penalty's strength

    @abstractmethod
    def placed(self, unit: UnitSample) -> Self:
        """This model with all that shapes its functions filled in."""

    @abstractmethod
    def basis(self, unit: UnitSample) -> Basis:
        """The functions of a placed model. They come from its options alone, so that a refit repeats."""

    @abstractmethod
    def joined(self, broad: Part[Self], narrow: list[Part[Self]], unit: UnitSample) -> Self:
        """This model with the functions that were placed for the features and for the rest."""

    @property
    @abstractmethod
    def places_freely(self) -> bool:
        """Whether the options leave both the number and the places of the functions to the data."""

    @property
    def looks_at_y(self) -> bool:
        """Whether anything but the coefficients depends on y, so that each series needs its own fit."""
        return self.open_choice is not None or self.strength == "auto"

    @property
    def strength(self) -> float | Literal["auto"]:
        return getattr(self, self.penalty_option) if self.penalty_option else 0.0

    @property
    def most_magnification(self) -> float:
        """A coefficient's error over one point's, past which users are told. A penalty leaves no swing."""
        return np.inf if self.strength else 100.0

    def estimate(self, regression: Regression, strength: float) -> BasisEstimate:
        return regression.estimate(strength)

    @property
    def chooses_flexibility(self) -> bool:
        return self.looks_at_y

    def stacks(self, sample: Sample) -> bool:
        return sample.shares_design and not self.looks_at_y and sample.whitening is None

    def fit(self, sample: Sample, budget: Budget) -> Solution:
        if sample.whitening is not None:
            return self._under_correlation(sample, budget)
        narrowed = narrow_weights(sample)
        unit = UnitSample(narrowed, budget)
        refined = self._refined(unit) if self.places_freely else None
        solution = self.placed(unit).solved(unit)
        if refined:
            solution = min(solution, refined.solved(unit), key=lambda each: _aicc(narrowed, each))
        return replace(solution, weighted_residuals=weighted_residuals(sample, narrowed, solution.fitted))

    def _under_correlation(self, sample: Sample, budget: Budget) -> Solution:
        """The functions and the penalty are chosen as though the errors were independent."""
        solution = self.fit(as_independent(sample), budget)
        model, unit = cast(Self, solution.model), UnitSample(sample, budget)
        basis, penalty = model.basis(unit), None
        budget.spend(sample.n * basis.size**2, REDUCE, memory=40 * (sample.n + 3 * basis.size) * basis.size)
        if model.strength and (rows := basis.penalty()) is not None:
            penalty = rows.dense(0, basis.size) * np.sqrt(float(model.strength) * unit.mean_weight)
        solution = under_correlation(solution, sample, budget, penalty)
        if not model.allows(solution.curve.coefficients[0]):
            raise UnsuitedOption(
                "With these correlated errors the best curve turns back, and it cannot be held monotone. "
                "Raise smoothing, or leave out monotone.",
                "/model/monotone",
            )
        return solution

    def allows(self, coefficients: Floats) -> bool:
        """Whether these keep to the model's constraints."""
        return True

    def _refined(self, unit: UnitSample) -> Self | None:
        """With functions chosen for each narrow feature on its own rows, and for the rest without those."""
        sample = unit.sample
        weights = None if sample.weights is None else sample.in_order(sample.weights)[0]
        features = find_features(sample.in_order(sample.y)[0], weights)
        if not features:
            return None
        plain = replace(self, **{self.penalty_option: 0.0}) if self.penalty_option else self  # type: ignore[type-var]
        x, is_rest, parts = sample.in_order(sample.x)[0], np.ones(sample.n, np.bool_), []

        def in_u(model: Self, part: UnitSample) -> Part[Self]:
            return (part.origin - unit.origin + part.scale * model.basis(part).landmarks) / unit.scale, model

        for rows in features:
            if len(np.unique(x[rows])) < _LEAST_FEATURE_X:
                continue
            own = unit.take_sorted(rows).sample
            part = UnitSample(own.with_y(own.y - np.median(own.y)), unit.budget)
            local = plain.placed(part).solved(part)
            if _beats_a_line(part, local, sample.n):
                is_rest[rows] = False
                parts.append(in_u(cast(Self, local.model), part))
        if not parts or len(np.unique(x[is_rest])) < _LEAST_FEATURE_X:
            return None
        rest = unit.take_sorted(np.flatnonzero(is_rest))
        refined = self.joined(in_u(plain.placed(rest), rest), parts, unit).placed(unit)
        return refined if refined.basis(unit).size <= unit.budget.limits.basis_functions else None

    def solved(self, unit: UnitSample) -> Solution:
        """The fit of a placed model."""
        model, sample, budget = self, unit.sample, unit.budget
        basis = model.basis(unit)
        require_count(basis.size, budget)
        strength = model.strength
        sample.require_points(
            3 if strength else basis.size, f"This {self.type} fit with {basis.size:,} functions"
        )
        regression = Regression(basis, unit)
        if not regression.data.band.any():
            raise UnsuitedOption(
                "No point lies under any of the functions; move them over the data or widen them.", "/model"
            )
        if strength == "auto":
            strength = BasisSelector(unit, regression.points).best_strength(regression)[1]
            model = replace(model, **{str(self.penalty_option): strength})  # type: ignore[type-var]
        estimate = model.estimate(regression, strength)
        curve = BasisCurve(basis, unit.origin, unit.scale, estimate.coefficients)
        return Solution(
            model=model,
            curve=curve,
            fitted=curve.values(sample.x),
            rank=np.array([estimate.rank], np.float64),
            names=tuple([f"c{index}" for index in range(basis.size)]),
            covariance=estimate.covariance,
            notices=model.notices(regression, estimate),
        )

    def notices(self, regression: Regression, estimate: BasisEstimate) -> tuple[Notice, ...]:
        notices = []
        size = regression.basis.size
        undetermined = np.flatnonzero(np.isnan(estimate.covariance.diagonal()[0]))
        if regression.basis.bridges_gaps and len(undetermined):
            message = (
                f"There is too little data under {len(undetermined):,} of the {size:,} functions to fix "
                "their coefficients. The curve bridges them with the least bend, and their errors are null."
            )
            notices.append(
                Notice("no_data_in_support", message, parameters=tuple(f"c{i}" for i in undetermined))
            )
        remedy = "Use fewer or narrower functions" + (
            f", or set {self.penalty_option}" * bool(self.penalty_option)
        )
        if estimate.truncated and not regression.basis.bridges_gaps:
            message = (
                f"The data can tell only {estimate.rank:,.0f} combinations of the {size:,} functions apart. "
                f"The curve is their least-squares fit, but single coefficients mean little. {remedy}."
            )
            notices.append(Notice("ill_conditioned", message))
        elif (magnification := regression.magnification(estimate.covariance)) > self.most_magnification:
            message = (
                f"Some coefficients magnify the noise in y {magnification:.2g} times. The curve is the "
                f"least-squares one, but it may swing where points are sparse. {remedy}."
            )
            notices.append(Notice("ill_conditioned", message))
        return tuple(notices)


def spliced(broad: Floats, narrow: list[Floats], unit: UnitSample) -> tuple[Position, ...]:
    """The landmarks of the features, and the broad ones that lie outside them, in the caller's x."""
    for own in narrow:
        broad = broad[(broad < own[0]) | (broad > own[-1])]
    return tuple(dict.fromkeys(unit.to_caller(np.sort(np.concatenate([broad, *narrow])))))


def _aicc(sample: Sample, solution: Solution) -> float:
    squares = (sample.y - solution.fitted) ** 2 * (1 if sample.weights is None else sample.weights)
    deviances = deviance(squares.sum(axis=1), sample.n, sample.known_variance)
    return float(criteria(deviances, solution.rank, sample.n, sample.known_variance)[1][0])


def _beats_a_line(part: UnitSample, local: Solution, places: int) -> bool:
    """Whether a feature stands out of its own rows' noise, by more than the best of so many places would."""
    sample = replace(part.sample, known_variance=False)
    line = Linear().fit(sample, part.budget)
    return bool(_aicc(sample, line) - _aicc(sample, local) > 2 * np.log(places))


def require_count(count: int, budget: Budget) -> None:
    require_at_most(count, budget.limits.basis_functions, "basis functions", "/model/count")

"""Bases of one shape repeated at centres: their options, and where the centres go."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from annotated_types import Ge, MinLen

from curvesmith.fitting.arrays import Floats, Ints
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.data.axis import Position
from curvesmith.fitting.declarations import option
from curvesmith.fitting.errors import InvalidRequest, Notice
from curvesmith.fitting.models.bases.basis import Basis
from curvesmith.fitting.models.bases.basis_model import BasisModel, require_count
from curvesmith.fitting.models.bases.cells import Cells
from curvesmith.fitting.models.bases.choices import SUMMARY_CELLS, BasisSelector
from curvesmith.fitting.models.bases.points import UnitSample, UnsuitedOption
from curvesmith.fitting.models.bases.regression import BasisEstimate, Regression

WIDTHS = (1e-12, 1e12)  # beside the data's range; past these, float64 cannot show a function's shape


@dataclass(frozen=True)
class CenteredBasis(Basis):
    centers: Floats

    @property
    @abstractmethod
    def supports(self) -> tuple[Floats, Floats]:
        """Where each function starts and ends. Both ascend."""

    @property
    def size(self) -> int:
        return len(self.centers)

    @property
    def landmarks(self) -> Floats:
        return self.centers

    @cached_property
    def overlap(self) -> int:
        starts, ends = self.supports
        return max(int((starts.searchsorted(ends) - np.arange(self.size)).max()), 1)

    def window(self, u: Floats) -> tuple[Ints, Ints]:
        """The first function that reaches each u, and all those of its row: (m,) and (overlap, m)."""
        first = self.supports[1][: self.size - self.overlap].searchsorted(u, "right")
        return first, first + np.arange(self.overlap)[:, None]


@dataclass(frozen=True, kw_only=True)
class CenteredModel(BasisModel):
    count: Annotated[int, Ge(1)] | Literal["auto"] = option(
        'The number of evenly spaced functions; "auto" minimises AICc.', "auto"
    )
    range: tuple[Position, Position] | None = option(
        "The first and the last centre; by default the data's range. It never filters rows.", None
    )
    centers: Annotated[tuple[Position, ...], MinLen(1)] | None = option(
        "The centres in increasing order, instead of count and range.", None
    )
    width: Any = None  # each basis declares its own

    meanings: ClassVar[dict[str, str]] = {"c0 ...": "The height of the function at each centre"}
    most_crowding: ClassVar[float]  # the greatest width/spacing that an automatic count tries

    def __post_init__(self) -> None:
        if self.centers is None:
            if self.count == 1:
                raise InvalidRequest(
                    "One centre cannot span a range; raise count, or give centers and width.", "/model/count"
                )
            return
        if self.range is not None or self.count not in ("auto", len(self.centers)):
            raise InvalidRequest("Give either centers, or count and range, but not both.", "/model/centers")
        if len(self.centers) == 1 and self.width in (None, "auto"):
            raise InvalidRequest(
                "A single centre has no spacing to take a width from; give width.", "/model/width"
            )

    @abstractmethod
    def functions(self, centers: Floats, width: float | None) -> Basis:
        """The basis in u. With no width, it follows the spacing."""

    def choose(self, unit: UnitSample, selector: BasisSelector) -> Self:
        """This model, whose range is filled in, with each "auto" that shapes its functions settled."""
        return self.counted(unit, selector, (1.0,))

    def usable(self, centers: Floats, u: Floats) -> Floats:
        """Those of evenly spaced centres that an automatic count keeps, given the points' sorted u."""
        return centers

    @property
    def open_choice(self) -> str | None:
        return "count" if self.count == "auto" and self.centers is None else None

    @property
    def looks_at_y(self) -> bool:
        return super().looks_at_y or self.width == "auto"

    @property
    def places_freely(self) -> bool:
        unplaced = self.open_choice is not None and self.range is None
        return unplaced and self.width in (None, "auto") and self.strength in ("auto", 0)

    def placed(self, unit: UnitSample) -> Self:
        model = self
        if self.centers is not None:
            model = replace(model, count=len(self.centers))
        elif self.range is None:
            model = replace(model, range=unit.to_caller(np.array([0.0, 1.0])))  # type: ignore[arg-type]
        if model.count != "auto":
            require_count(model.count, unit.budget)
        if "auto" in (model.count, model.width):
            model = model.choose(unit, BasisSelector(unit, unit.condensed(Cells.even(SUMMARY_CELLS, 1))))
        if model.width is None:
            model = replace(model, width=model.default_width(model.unit_centers(unit), unit))
        return model

    def default_width(self, centers: Floats, unit: UnitSample) -> float | None:
        return spacing(centers) * unit.scale

    def basis(self, unit: UnitSample) -> Basis:
        return self.functions(self.unit_centers(unit), self._unit_width(unit))

    def unit_centers(self, unit: UnitSample) -> Floats:
        if self.centers is not None:
            return unit.to_unit(self.centers, "/model/centers")
        return _evenly(*self._unit_range(unit), int(self.count))

    def counted(self, unit: UnitSample, selector: BasisSelector, crowdings: tuple[float, ...]) -> Self:
        """With the count of least AICc, at the given width or else at any of these times the spacing."""
        low, high = self._unit_range(unit)
        width, most = self._unit_width(unit), selector.most_functions(2)
        if width is not None:
            most = min(most, 2 + int(self.most_crowding * (high - low) / width))

        def basis_of(count: int, crowding: float = 1.0) -> Basis:
            centers = _evenly(low, high, count)
            return self.functions(
                self.usable(centers, selector.points.u), width or crowding * spacing(centers)
            )

        strength = 0.0 if self.strength == "auto" else self.strength
        _, count = min(
            selector.best_count(partial(basis_of, crowding=crowding), 2, most, strength)
            for crowding in crowdings
        )
        centers = basis_of(count).landmarks
        if len(centers) == count:
            return replace(self, count=count)
        return replace(
            self,
            count=len(centers),
            range=None,
            centers=unit.to_caller(centers),
            width=self.width or (high - low) / (count - 1) * unit.scale,
        )

    def notices(self, regression: Regression, estimate: BasisEstimate) -> tuple[Notice, ...]:
        unit, centers = regression.unit, regression.basis.landmarks
        slack = unit.resolution + 1e-9
        notices = super().notices(regression, estimate)
        if centers[0] <= slack and centers[-1] >= 1 - slack:
            return notices
        low, high = unit.origin + unit.scale * (centers[[0, -1]] + [-slack, slack])
        beyond = np.count_nonzero((unit.sample.x < low) | (unit.sample.x > high))
        message = (
            f"{beyond:,} of the {unit.sample.n:,} points lie beyond the outer centres, where the "
            "functions fall away to zero and pull on the fit. Cover the data with centres, or leave "
            "those points out with fit_range."
        )
        return (*notices, Notice("data_beyond_centers", message))

    def _unit_range(self, unit: UnitSample) -> tuple[float, float]:
        assert self.range is not None
        low, high = unit.to_unit(self.range, "/model/range").tolist()
        if high - low < 1e-9 * max(abs(low), abs(high), 1):
            raise UnsuitedOption(
                "range is too short beside the data's to hold centres; widen it.", "/model/range"
            )
        return low, high

    def _unit_width(self, unit: UnitSample) -> float | None:
        if self.width in (None, "auto"):
            return None
        return float(unit_widths(self.width, unit))


def unit_widths(widths: float | tuple[float, ...], unit: UnitSample) -> Floats:
    shares: Floats = np.asarray(widths) / unit.scale
    for share in shares.min(), shares.max():
        if not WIDTHS[0] <= share <= WIDTHS[1]:
            raise UnsuitedOption(
                f"width is {share:.2g} times the data's range; give it in the units of x (days, for dates).",
                "/model/width",
            )
    return shares


def spacing(centers: Floats) -> float:
    """The mean distance between neighbours."""
    return float(centers[-1] - centers[0]) / max(len(centers) - 1, 1)


def _evenly(low: float, high: float, count: int) -> Floats:
    return low + (high - low) * (np.arange(count) / (count - 1))

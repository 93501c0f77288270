"""Hat functions: the piecewise-linear basis of finite elements."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from annotated_types import Gt

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.declarations import option, require_intact
from curvesmith.fitting.models.bases.basis import StoredBasisCurve, require_increasing, slope_changes
from curvesmith.fitting.models.bases.basis_model import Part, spliced
from curvesmith.fitting.models.bases.cells import Cells
from curvesmith.fitting.models.bases.centers import WIDTHS, CenteredBasis, CenteredModel, spacing
from curvesmith.fitting.models.bases.points import UnitSample
from curvesmith.fitting.solvers.banded import Rows


@dataclass(frozen=True)
class Hats(CenteredBasis):
    width: float | None  # None when each hat reaches its neighbours

    bridges_gaps = True

    @cached_property
    def supports(self) -> tuple[Floats, Floats]:
        centers = self.centers
        if self.width is not None:
            return centers - self.width, centers + self.width
        feet = np.concatenate([[2 * centers[0] - centers[1]], centers, [2 * centers[-1] - centers[-2]]])
        return feet[:-2], feet[2:]

    def rows(self, u: Floats, order: int = 0) -> Rows:
        first, which = self.window(u)
        start, center, end = self.supports[0][which], self.centers[which], self.supports[1][which]
        foot = np.where(u < center, start, end)
        if order == 0:
            return Rows(first, np.fmax((u - foot) / (center - foot), 0))
        return Rows(first, np.where((u >= start) & (u < end) & (order == 1), 1 / (center - foot), 0))

    @cached_property
    def end_margin(self) -> float:
        return 1e-6 * min(self.width or np.diff(self.centers).min(), 1.0) + 1e-15

    def kinks(self) -> Floats:
        return np.concatenate([self.centers, *self.supports])

    def cells(self) -> Cells:
        return Cells.between(self.kinks(), 1)

    def bend(self) -> Rows:
        return slope_changes(self.centers)

    def store(self, **common: Any) -> "StoredHatCurve":
        return StoredHatCurve(centers=tuple(self.centers.tolist()), width=self.width, **common)


@dataclass(frozen=True, kw_only=True)
class HatModel(CenteredModel):
    """A sum of hat functions. At the default width it is a broken line whose coefficients are its heights."""

    type: Literal["hat"] = "hat"
    width: Annotated[float, Gt(0)] | None = option(
        "The distance from a centre to its hat's feet; by default each hat reaches its neighbours.", None
    )

    equation = "y = Σ cᵢ·max(1 − |x − centerᵢ|/width, 0)"
    most_crowding = 8.0

    def functions(self, centers: Floats, width: float | None) -> Hats:
        return Hats(centers, None if width is None or _are_apart_by(centers, width) else width)

    def joined(self, broad: Part[Self], narrow: list[Part[Self]], unit: UnitSample) -> Self:
        return replace(self, centers=spliced(broad[0], [centers for centers, _ in narrow], unit))

    def default_width(self, centers: Floats, unit: UnitSample) -> float | None:
        return super().default_width(centers, unit) if _are_apart_by(centers, spacing(centers)) else None


@dataclass(frozen=True, kw_only=True)
class StoredHatCurve(StoredBasisCurve):
    """A sum of hat functions."""

    kind: Literal["hat"] = "hat"
    centers: tuple[float, ...] = option("Where each hat peaks.")
    width: float | None = option(
        "From a centre to its hat's feet; null when each reaches its neighbours.", None
    )

    def basis(self) -> Hats:
        require_intact(
            self.width is None or WIDTHS[0] <= self.width <= WIDTHS[1], "the width is out of range"
        )
        return Hats(require_increasing(self.centers, 2 if self.width is None else 1, "centres"), self.width)


def _are_apart_by(centers: Floats, width: float) -> bool:
    return len(centers) > 1 and bool(np.abs(centers[1:] - centers[:-1] - width).max() <= 1e-11 * width)

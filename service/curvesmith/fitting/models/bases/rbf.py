"""Gaussian radial basis functions."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from annotated_types import Ge, Gt

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.declarations import option, require_intact
from curvesmith.fitting.errors import InvalidRequest, Notice
from curvesmith.fitting.models.bases.basis import Basis, StoredBasisCurve, require_increasing
from curvesmith.fitting.models.bases.basis_model import Part
from curvesmith.fitting.models.bases.cells import Cells
from curvesmith.fitting.models.bases.centers import WIDTHS, CenteredBasis, CenteredModel, spacing, unit_widths
from curvesmith.fitting.models.bases.choices import BasisSelector, refine_minimum
from curvesmith.fitting.models.bases.points import UnitSample
from curvesmith.fitting.models.bases.regression import BasisEstimate, Regression
from curvesmith.fitting.solvers.banded import Rows

Width: TypeAlias = Annotated[float, Gt(0)]

_REACH = 6.05  # in widths; further out a Gaussian is under the rounding of its own peak
_CELLS_PER_WIDTH = 32  # a quintic is then within 1e-13 of a Gaussian
_MOST_CELLS = 100_000  # more would take longer than the points that they stand for
_UNSUPPORTED = 2.0  # in widths; a Gaussian has fallen under 2% there
_LOG_CROWDINGS = np.log(2) * np.arange(-1, 3.1, 0.5)  # the widths tried, from half the spacing to 8 times it


@dataclass(frozen=True)
class Gaussians(CenteredBasis):
    widths: Floats  # one for each centre

    @cached_property
    def supports(self) -> tuple[Floats, Floats]:
        starts, ends = self.centers - _REACH * self.widths, self.centers + _REACH * self.widths
        return np.minimum.accumulate(starts[::-1])[::-1], np.maximum.accumulate(ends)

    def rows(self, u: Floats, order: int = 0) -> Rows:
        first, which = self.window(u)
        width = self.widths[0] if self._is_uniform else self.widths.take(which, mode="clip")
        distance = (u - self.centers.take(which, mode="clip")) / width
        square = distance * distance
        values = np.exp(-square, out=np.zeros(square.shape), where=square < 200)  # underflow is slow
        if order:
            values *= -2 * distance / width if order == 1 else (4 * square - 2) / width**2
        return Rows(first, values)

    def kinks(self) -> Floats:
        return (self.centers[:, None] + np.outer(self.widths, [-1, 0, 1])).ravel()

    def cells(self) -> Cells | None:
        count = int(_CELLS_PER_WIDTH / self.widths.min()) + 1
        return Cells.even(count, 5) if count < _MOST_CELLS else None

    @cached_property
    def _is_uniform(self) -> bool:
        return bool(self.widths.min() == self.widths.max())

    def penalty(self) -> Rows:
        return Rows(np.arange(self.size), np.ones((1, self.size)))

    def store(self, **common: Any) -> "StoredRbfCurve":
        centers, widths = tuple(self.centers.tolist()), tuple(self.widths.tolist())
        return StoredRbfCurve(
            centers=centers, width=max(widths), widths=None if self._is_uniform else widths, **common
        )


@dataclass(frozen=True, kw_only=True)
class RbfModel(CenteredModel):
    """A smooth sum of Gaussian bumps at fixed centres."""

    type: Literal["rbf"] = "rbf"
    width: Width | tuple[Width, ...] | Literal["auto"] | None = option(
        "The distance at which a bump falls to 1/e, or one for each of `centers`; by default the centres' "
        'mean spacing. "auto" minimises GCV.',
        None,
    )
    ridge: Annotated[float, Ge(0)] | Literal["auto"] = option(
        'The weight of a penalty on the squared coefficients; "auto" minimises GCV.', 0.0
    )

    equation = "y = Σ cᵢ·exp(−((x − centerᵢ)/width)²)"
    penalty_option = "ridge"
    most_crowding = 3.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.width, tuple) and not 0 < len(self.width) == len(self.centers or ()):
            raise InvalidRequest(
                f"width lists {len(self.width):,} values and centers {len(self.centers or ()):,}; "
                "give one width for each centre, or a single number.",
                "/model/width",
            )

    def functions(self, centers: Floats, width: float | None) -> Gaussians:
        return Gaussians(centers, np.full(len(centers), width or spacing(centers)))

    def basis(self, unit: UnitSample) -> Basis:
        if isinstance(self.width, tuple):
            return Gaussians(self.unit_centers(unit), unit_widths(self.width, unit))
        return super().basis(unit)

    def joined(self, broad: Part[Self], narrow: list[Part[Self]], unit: UnitSample) -> Self:
        """The broad Gaussians stay under the features, to carry the baseline there."""
        widths = {center: model.width for centers, model in (broad, *narrow) for center in centers.tolist()}
        centers, in_order = zip(*sorted(widths.items()), strict=True)
        distinct = dict(zip(unit.to_caller(np.array(centers)), in_order, strict=True))
        return replace(self, centers=tuple(distinct), width=tuple(distinct.values()))

    def usable(self, centers: Floats, u: Floats) -> Floats:
        """Least squares would inflate a Gaussian with no point of its own until its tails fitted noise."""
        owned = np.diff(u.searchsorted(np.append(centers, np.inf) - spacing(centers) / 2))
        supported = owned > 0
        supported[1:-1] |= (owned[:-2] > 1) & (owned[2:] > 1)
        return centers[supported] if supported.sum() >= 2 else centers

    @property
    def most_magnification(self) -> float:
        return 1e4  # overlapping Gaussians trade off against each other long before the curve suffers

    def choose(self, unit: UnitSample, selector: BasisSelector) -> Self:
        if self.width != "auto":
            return super().choose(unit, selector)
        model = self.counted(unit, selector, (1.0, 2.0)) if self.open_choice else self
        return replace(model, width=model._best_width(model.unit_centers(unit), selector) * unit.scale)

    def _best_width(self, centers: Floats, selector: BasisSelector) -> float:
        """The width with the least GCV score, among those that leave the coefficients well determined."""
        step = float(np.median(np.diff(centers)))

        def score(log_crowding: float) -> float:
            regression = selector.regression(self.functions(centers, step * np.exp(log_crowding)))
            if self.ridge == "auto":
                return selector.best_strength(regression)[0]
            covariance = regression.banded_covariance(regression.factorise(self.ridge))
            if covariance is None or regression.magnification(covariance) > self.most_magnification / 2:
                return np.inf
            return float(selector.gcv(*np.array(regression.assess(self.ridge))))

        scores = np.full(len(_LOG_CROWDINGS), np.inf)
        for index, log_crowding in enumerate(_LOG_CROWDINGS):
            scores[index] = score(log_crowding)
            if log_crowding > 0 and scores[index] == np.inf:
                break
        if np.isinf(scores).all():
            return step
        best = refine_minimum(np.vectorize(score, [float]), _LOG_CROWDINGS, scores, int(scores.argmin()))[1]
        return step * float(np.exp(best))

    def notices(self, regression: Regression, estimate: BasisEstimate) -> tuple[Notice, ...]:
        basis, u = regression.basis, regression.points.u
        assert isinstance(basis, Gaussians)
        near = _UNSUPPORTED * basis.widths
        is_bare = u.searchsorted(basis.centers - near) == u.searchsorted(basis.centers + near)
        unsupported = tuple(f"c{index}" for index in np.flatnonzero(is_bare))
        notices = super().notices(regression, estimate)
        if not unsupported and (u[1:] - u[:-1]).max(initial=0) <= 2 * near.max():
            return notices
        message = (
            f"Part of the curve is over {_UNSUPPORTED:g} widths from any point. Gaussians do not bridge "
            "gaps: the curve may swing or fall to zero there. Use spline or hat, which do."
        )
        return (Notice("no_data_in_support", message, parameters=unsupported), *notices)


@dataclass(frozen=True, kw_only=True)
class StoredRbfCurve(StoredBasisCurve):
    """A sum of Gaussians."""

    kind: Literal["rbf"] = "rbf"
    centers: tuple[float, ...] = option("Where each Gaussian peaks.")
    width: float = option("The distance at which each falls to 1/e, unless `widths` is given.")
    widths: tuple[float, ...] | None = option("That distance for each centre, where they differ.", None)

    def basis(self) -> Gaussians:
        widths = np.array(self.widths or [self.width] * len(self.centers))
        require_intact(len(widths) == len(self.centers), "the widths do not match the centres")
        require_intact(((WIDTHS[0] <= widths) & (widths <= WIDTHS[1])).all(), "the width is out of range")
        return Gaussians(require_increasing(self.centers, 1, "centres"), widths)

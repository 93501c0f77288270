"""A set of local functions, and the curve that is a weighted sum of them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from curvesmith.fitting.arrays import Floats, blocks
from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.covariance import Gradient
from curvesmith.fitting.curve import Curve, StoredCurve
from curvesmith.fitting.declarations import option, require_intact
from curvesmith.fitting.models.bases.cells import FEW_POINTS, Cells
from curvesmith.fitting.solvers.banded import Rows


class Basis(ABC):
    """Functions of u, the data's range mapped to [0, 1], of which only a run of neighbours meet at any u."""

    bridges_gaps: ClassVar[bool] = False  # whether `bend` settles the coefficients that the data leaves open

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of functions."""

    @property
    @abstractmethod
    def overlap(self) -> int:
        """The most functions that are not zero at one u: the width of every row."""

    @property
    @abstractmethod
    def landmarks(self) -> Floats:
        """Knots or centres, in order. The first and the last are where the functions stop covering."""

    @abstractmethod
    def rows(self, u: Floats, order: int = 0) -> Rows:
        """The functions, or their first or second derivatives, at each u."""

    @abstractmethod
    def cells(self) -> Cells | None:
        """Pieces on which every function is a polynomial to rounding, unless they would be too many."""

    @abstractmethod
    def store(self, **common: Any) -> "StoredBasisCurve":
        """The stored curve, given the fields that all bases have."""

    def bend(self) -> Rows | None:
        """Rows whose squares sum to the curve's bend."""
        return None

    def penalty(self) -> Rows | None:
        """Rows whose squares sum to what a penalised fit penalises."""
        return self.bend()

    @property
    def end_margin(self) -> float:
        """How far inside an end its tangent is taken, to stay clear of a kink there."""
        return 0.0

    def kinks(self) -> Floats:
        """Where the curve may change abruptly."""
        return self.landmarks


def slope_changes(positions: Floats) -> Rows:
    """The bend of the broken line through values at `positions`: ∫f″² with each kink spread to its sides."""
    gaps = np.diff(positions)
    before, after = gaps[:-1], gaps[1:]
    changes = np.array([1 / before, -1 / before - 1 / after, 1 / after])
    return Rows(np.arange(len(before)), changes / np.sqrt((before + after) / 2))


def require_increasing(positions: tuple[float, ...], least: int, name: str) -> Floats:
    """A stored curve's knots or centres."""
    array = np.array(positions, np.float64)
    require_intact(len(array) >= least and (np.abs(array) < 1e100).all(), f"the {name} are out of range")
    require_intact((np.diff(array) > 0).all(), f"the {name} do not increase")
    return array


@dataclass(frozen=True)
class BasisCurve(Curve):
    """It follows its functions over the data and the landmarks, and its end tangent beyond both."""

    basis: Basis
    origin: float
    scale: float
    coefficients: Floats

    def values(self, x: Floats) -> Floats:
        if len(x) > 1:
            return self._each_series(x, 0)
        cells = self.basis.cells() if x.shape[1] >= FEW_POINTS else None
        if cells is None or not cells.pays_for(x.shape[1]):
            return self._sum(self._to_unit(x[0]), 0)
        table = cells.tabulate(lambda u: self._sum(u, 0))
        values = np.empty((len(self.coefficients), x.shape[1]))
        for part in blocks(x.shape[1], 4):
            u = self._to_unit(x[0, part])
            if u.min() >= 0 and u.max() <= 1:
                values[:, part] = table.values(u)
            else:
                outside = (u < 0) | (u > 1)
                values[:, part] = table.values(u.clip(0, 1))
                values[:, part][:, outside] = self._sum(u[outside], 0)
        return values

    def derivative(self, x: Floats, order: int) -> Floats:
        if len(x) > 1:
            return self._each_series(x, order)
        slope = self._sum(self._to_unit(x[0]), order) / self.scale
        return slope if order == 1 else slope / self.scale

    def gradient(self, x: Floats) -> Gradient:
        rows = self._rows(self._to_unit(x.ravel()), 0)
        if len(x) > 1:
            return Gradient(rows.dense(0, self.basis.size).reshape(*x.shape, -1))
        return Gradient(rows.values.T[None], rows.first)

    def store(self, index: int) -> StoredCurve:
        coefficients = tuple(self.coefficients[index].tolist())
        return self.basis.store(origin=self.origin, scale=self.scale, coefficients=coefficients)

    @property
    def point_work(self) -> float:
        return 20.0 + 5.0 * self.basis.overlap

    def landmarks(self) -> Floats:
        return self.origin + self.scale * np.union1d(self.basis.kinks(), self._reach)

    def _to_unit(self, x: Floats) -> Floats:
        return (x - self.origin) / self.scale

    @cached_property
    def _reach(self) -> tuple[float, float]:
        return min(0.0, self.basis.landmarks[0]), max(1.0, self.basis.landmarks[-1])

    def _each_series(self, x: Floats, order: int) -> Floats:
        curves = [BasisCurve(self.basis, self.origin, self.scale, own[None]) for own in self.coefficients]
        pairs = zip(curves, x[:, None], strict=True)
        return np.vstack(
            [curve.derivative(own, order) if order else curve.values(own) for curve, own in pairs]
        )

    def _sum(self, u: Floats, order: int) -> Floats:
        sums = np.empty((len(self.coefficients), len(u)))
        for part in blocks(len(u), 2 * self.basis.overlap):
            sums[:, part] = self._rows(u[part], order).times(self.coefficients)
        return sums

    def _rows(self, u: Floats, order: int) -> Rows:
        low, high = self._reach
        if order == 0 and (not len(u) or (u.min() >= low and u.max() <= high)):
            return self.basis.rows(u)
        beyond = u - u.clip(low, high)
        inside = u.clip(low + self.basis.end_margin, high - self.basis.end_margin)
        if order:
            return self.basis.rows(inside, order).scaled(1.0 if order == 1 else beyond == 0)
        outside = beyond != 0
        rows = self.basis.rows(np.where(outside, inside, u))
        rows.values[:, outside] += self.basis.rows(inside[outside], 1).values * (u - inside)[outside]
        return rows


@dataclass(frozen=True, kw_only=True)
class StoredBasisCurve(StoredCurve):
    origin: float = option("Positions and widths are in u = (x − origin)/scale.")
    scale: float = option("The length of the data's range.")
    coefficients: tuple[float, ...] = option("One for each function.")

    @abstractmethod
    def basis(self) -> Basis:
        """The functions, from fields that are untrusted."""

    def restore(self, variables: tuple[str, ...], budget: Budget) -> BasisCurve:
        require_at_most(len(self.coefficients), budget.limits.basis_functions, "basis functions", "/curve")
        require_intact(len(variables) == 1, "a basis has one variable")
        require_intact(self.scale > 0, "the scale is not positive")
        basis = self.basis()
        require_intact(basis.size == len(self.coefficients), "the coefficients do not match the functions")
        return BasisCurve(basis, self.origin, self.scale, np.array([self.coefficients]))

"""The covariance of a curve's coefficients at unit error variance, and how it carries into results."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats, Ints, blocks
from curvesmith.fitting.declarations import Declared, option, require_intact, stored_matrix

# The share of a gradient that may point along an undetermined direction through rounding alone.
NULL_SPACE_SHARE = 1e-5


@dataclass(frozen=True)
class Gradient:
    """Derivatives of m quantities with respect to a curve's coefficients."""

    values: Floats  # (1 or series, m, width)
    first: Ints | None = None  # (m,): the coefficient where each row's band starts; None when dense

    def dense(self, coefficients: int) -> Floats:
        if self.first is None:
            return self.values
        series, count, width = self.values.shape
        spread = np.zeros((series, count, coefficients + width))
        spread[:, np.arange(count)[:, None], self.first[:, None] + np.arange(width)] = self.values
        return spread[..., :coefficients]


class Covariance(ABC):
    """(JᵀWJ)⁻¹, or its like for a penalised fit. Whatever the data does not determine is NaN."""

    @abstractmethod
    def variances(self, gradient: Gradient) -> Floats:
        """gᵀCg for each row g of the gradient: (1 or series, m)."""

    @abstractmethod
    def diagonal(self) -> Floats:
        """(1 or series, coefficients)."""

    @abstractmethod
    def matrix(self) -> Floats:
        """(1 or series, coefficients, coefficients)."""

    @abstractmethod
    def store(self, index: int) -> "StoredCovariance": ...

    def between(self, rows: Floats) -> Floats:
        """The covariance among quantities whose dense gradients are `rows`: (1 or series, m, m)."""
        return rows @ self.matrix() @ rows.mT


class StoredCovariance(Declared, ABC):
    @abstractmethod
    def restore(self, coefficients: int) -> Covariance: ...


@dataclass(frozen=True)
class DenseCovariance(Covariance):
    """C = factor·factorᵀ. A sum of squares stays accurate where gᵀCg would cancel."""

    factor: Floats  # (1 or series, coefficients, any)
    # Columns are the directions that the data cannot see, scaled like `scales`; zero where there is none.
    null_space: Floats | None = None
    scales: Floats | None = None  # (1 or series, coefficients): the change in each that moves the fit by 1

    @staticmethod
    def of_triangle(
        triangle: Floats, free: Flags | None = None, tolerance: float = 1e-13
    ) -> tuple["DenseCovariance", Floats]:
        """The covariance and the rank, from any stack of square R with RᵀR = JᵀWJ.

        Coefficients that are not `free` get zero variance. Singular values of the column-scaled
        problem under `tolerance` count as zero.
        """
        size = triangle.shape[-1]
        if free is not None:
            # A held coefficient becomes an independent unit problem, which is erased afterwards.
            held = np.broadcast_to(np.eye(size) * ~free[..., None, :], triangle.shape)
            triangle = np.concatenate([triangle * free[..., None, :], held], axis=1)
        peaks = np.abs(triangle).max(axis=1)
        scales = 1 / np.where(peaks > 1e-300, peaks, 1)
        _, singular, directions = np.linalg.svd(triangle * scales[:, None, :], full_matrices=False)
        seen = singular > tolerance * singular[:, :1]
        steps = directions.mT * scales[:, :, None]
        rank = seen.sum(axis=1, dtype=np.float64)
        if free is not None:
            steps *= free[..., None]
            rank -= size - free.sum(axis=-1)
        if seen.all():
            return DenseCovariance(steps / singular[:, None, :]), rank
        factor = steps / np.where(seen, singular, np.inf)[:, None, :]
        return DenseCovariance(factor, steps * ~seen[:, None, :], scales), rank

    def mapped(self, matrix: Floats) -> "DenseCovariance":
        """The covariance of matrix @ coefficients."""
        if self.null_space is None or self.scales is None:
            return DenseCovariance(matrix @ self.factor)
        return DenseCovariance(
            matrix @ self.factor, matrix @ self.null_space, np.matvec(np.abs(matrix), self.scales)
        )

    def variances(self, gradient: Gradient) -> Floats:
        spread = self._along(self.factor, gradient)
        variances: Floats = np.vecdot(spread, spread)
        if self.null_space is None or self.scales is None:
            return variances
        unseen = np.abs(self._along(self.null_space, gradient)).max(axis=-1)
        size = self._along(self.scales[:, :, None], Gradient(np.abs(gradient.values), gradient.first))
        return np.where(unseen > NULL_SPACE_SHARE * size[..., 0], np.nan, variances)

    def diagonal(self) -> Floats:
        diagonal: Floats = np.vecdot(self.factor, self.factor)
        if self.null_space is None or self.scales is None:
            return diagonal
        return np.where(
            np.abs(self.null_space).max(axis=-1) > NULL_SPACE_SHARE * self.scales, np.nan, diagonal
        )

    def matrix(self) -> Floats:
        return self.between(np.eye(self.factor.shape[1])[None])

    def between(self, rows: Floats) -> Floats:
        spread = rows @ self.factor
        undetermined = 0 * self.variances(Gradient(rows))
        return spread @ spread.mT + undetermined[:, :, None] + undetermined[:, None, :]

    def store(self, index: int) -> "StoredDenseCovariance":
        index = min(index, len(self.factor) - 1)
        factor = tuple(map(tuple, self.factor[index].tolist()))
        if self.null_space is None or self.scales is None or not self.null_space[index].any():
            return StoredDenseCovariance(factor=factor)
        null_space = tuple(map(tuple, self.null_space[index].tolist()))
        return StoredDenseCovariance(
            factor=factor, blind=null_space, scales=tuple(self.scales[index].tolist())
        )

    @staticmethod
    def _along(columns: Floats, gradient: Gradient) -> Floats:
        if gradient.first is None:
            return gradient.values @ columns
        width = gradient.values.shape[-1]
        return np.asarray(
            sum(gradient.values[..., [k]] * columns[:, gradient.first + k] for k in range(width))
        )


@dataclass(frozen=True, kw_only=True)
class StoredDenseCovariance(StoredCovariance):
    """A covariance as a matrix F with C = F·Fᵀ."""

    kind: Literal["dense"] = "dense"
    factor: tuple[tuple[float, ...], ...] = option("F, one row per coefficient.")
    blind: tuple[tuple[float, ...], ...] | None = option(
        "Directions that the data leaves open, as columns.", None
    )
    scales: tuple[float, ...] | None = option("The natural size of each coefficient's change.", None)

    def restore(self, coefficients: int) -> DenseCovariance:
        factor = stored_matrix(self.factor)[None]
        require_intact(factor.shape[1] == coefficients, "the covariance does not match the coefficients")
        if self.blind is None or self.scales is None:
            return DenseCovariance(factor)
        null_space = stored_matrix(self.blind)[None]
        require_intact(
            null_space.shape[1] == len(self.scales) == coefficients, "the covariance is incomplete"
        )
        return DenseCovariance(factor, null_space, np.array([self.scales]))


def triangle_of(design: Floats) -> Floats:
    """Square R with RᵀR = designᵀ·design, for a stack (series, rows, columns), in blocks of rows."""
    series, rows, columns = design.shape
    if rows < columns:
        design = np.concatenate([design, np.zeros((series, columns - rows, columns))], axis=1)
    parts = list(blocks(design.shape[1], min(columns, 16)))
    if len(parts) > 1:
        design = np.concatenate([np.linalg.qr(design[:, part], mode="r") for part in parts], axis=1)
    return np.asarray(np.linalg.qr(design, mode="r"), np.float64)

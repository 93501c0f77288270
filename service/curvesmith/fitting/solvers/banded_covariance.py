"""The covariance (RᵀR)⁻¹ of a banded factor R, without the dense matrix.

A point's variance needs only the covariance of neighbouring coefficients. Sweeping from the right, a
panel of R is [A B] and the few coefficients under B have a known covariance G·Gᵀ, so the panel's
coefficients and those have the covariance F·Fᵀ with F = [A⁻¹, −A⁻¹BG; 0, G]. This is Takahashi's
recurrence in square-root form, in which a variance is a sum of squares and cannot cancel.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.linalg import lapack

from curvesmith.fitting.arrays import Floats, Ints, blocks
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.covariance import NULL_SPACE_SHARE, Covariance, Gradient, StoredCovariance
from curvesmith.fitting.declarations import option, require_intact, stored_matrix
from curvesmith.fitting.solvers.banded import Rows, substitute

_PANEL_COLUMNS = 24  # fewer spend the time on calls, and more on arithmetic with zeros


@dataclass(frozen=True)
class BandedCovariance(Covariance):
    """One covariance for a whole stack. With pins, a generalised inverse: right for all that is known."""

    band: Floats  # as in BandedTriangle
    pinned: Ints = field(default_factory=lambda: np.empty(0, np.intp))

    def variances(self, gradient: Gradient) -> Floats:
        stack, count, width = gradient.values.shape
        values = gradient.values.reshape(-1, width)
        if gradient.first is None:
            spread = substitute(self.band, values, transposed=True)
            variances = np.vecdot(spread, spread)
        else:
            rows = Rows(np.tile(gradient.first, stack), values.T)
            variances = self.of_rows(rows)
        if len(self.pinned):
            unseen = (
                self._null_vectors @ values.T if gradient.first is None else rows.times(self._null_vectors)
            )
            variances[np.abs(unseen).max(axis=0) > NULL_SPACE_SHARE * np.abs(values).sum(axis=1)] = np.nan
        return np.asarray(variances.reshape(stack, count))

    def of_rows(self, rows: Rows) -> Floats:
        """The variance of each row's product with the coefficients, for rows no wider than the band."""
        panel = (rows.first // self._step).astype(np.min_scalar_type(len(self._factors)))
        order = panel.argsort(kind="stable")  # a radix sort, in linear time
        rows = Rows(rows.first, rows.values).take(order)
        variances = np.empty(len(order))
        for start, part in _panels(rows, self._step):
            factor = self._factors[start // self._step]
            spread = factor.T @ rows.take(part).dense(start, len(factor)).T
            variances[order[part]] = np.einsum("km,km->m", spread, spread)
        return variances

    def diagonal(self) -> Floats:
        if not len(self.pinned):
            return self.pinned_diagonal[None]
        return np.where(
            np.abs(self._null_vectors).max(axis=0) > NULL_SPACE_SHARE, np.nan, self.pinned_diagonal
        )[None]

    @cached_property
    def pinned_diagonal(self) -> Floats:
        """Each coefficient's variance, with the pinned ones held at zero."""
        return np.concatenate([np.vecdot(factor, factor)[: self._step] for factor in self._factors])

    def matrix(self) -> Floats:
        inverse = substitute(self.band, np.eye(self.band.shape[1]), transposed=True)
        matrix = substitute(self.band, inverse)
        matrix += matrix.T
        matrix /= 2
        undetermined = np.isnan(self.diagonal()[0])
        matrix[undetermined] = matrix[:, undetermined] = np.nan
        return matrix[None]

    def between(self, rows: Floats) -> Floats:
        spread = substitute(self.band, rows.reshape(-1, rows.shape[-1]), transposed=True).reshape(rows.shape)
        undetermined = 0 * self.variances(Gradient(rows))
        return spread @ spread.mT + undetermined[:, :, None] + undetermined[:, None, :]

    def store(self, index: int) -> "StoredBandedCovariance":
        diagonals = tuple(map(tuple, self.band.tolist()))
        return StoredBandedCovariance(diagonals=diagonals, pinned=tuple(self.pinned.tolist()))

    @property
    def _step(self) -> int:
        width, size = self.band.shape
        step = max(_PANEL_COLUMNS, width)
        return int(size if size <= 2 * step else step)

    @cached_property
    def _factors(self) -> list[Floats]:
        width, size = self.band.shape
        factors, following = [], np.empty((0, 0))
        for start in reversed(range(0, size, self._step)):
            own = min(self._step, size - start)
            span = own + len(following)
            skewed = np.zeros((own, own + width + 1))
            skewed[:, :width] = self.band[:, start : start + own].T
            panel = _unskewed(skewed)
            factor = np.zeros((span, span))
            factor[:own, :own] = inverse = lapack.dtrtri(panel[:, :own])[0]
            if len(following):
                factor[:own, own:] = inverse @ (panel[:, own:span] @ -following)
                factor[own:, own:] = following
            factors.append(factor)
            if start and width > 1:
                shared = factor[: width - 1]
                following = np.tril(lapack.dgeqrf(shared.T)[0][: len(shared)].T)
        return factors[::-1]

    @cached_property
    def _null_vectors(self) -> Floats:
        """Two unrelated mixtures of the directions that the data cannot see. What is known ignores both."""
        moves = np.zeros((2, self.band.shape[1]))
        irregular = 1.5 + np.sin(np.outer([1.0, np.sqrt(2)], (1.0 + self.pinned) ** 2))
        moves[:, self.pinned] = self.band[0, self.pinned] * irregular
        return substitute(self.band, moves)


def _panels(rows: Rows, step: int) -> Iterator[tuple[int, slice]]:
    """Cut rows that are in order of `first` by panels of `step` columns: each one's start and rows."""
    if not len(rows.first):
        return
    starts = range(rows.first[0] // step * step, rows.first[-1] + 1, step)
    cuts = [*rows.first.searchsorted(starts).tolist(), len(rows.first)]
    for start, low, high in zip(starts, cuts, cuts[1:], strict=False):
        for part in blocks(high - low, step + rows.width):
            yield start, slice(low + part.start, low + part.stop)


def _unskewed(skewed: Floats) -> Floats:
    """A view, one column narrower, in which row i has slid i places right: columns become diagonals."""
    rows, columns = skewed.shape
    return skewed.reshape(-1)[: rows * (columns - 1)].reshape(rows, columns - 1)


@dataclass(frozen=True, kw_only=True)
class StoredBandedCovariance(StoredCovariance):
    """A covariance as an upper triangular band matrix R with C = (RᵀR)⁻¹."""

    kind: Literal["banded"] = "banded"
    diagonals: tuple[tuple[float, ...], ...] = option(
        "R's diagonals from the main one up, padded with zeros."
    )
    pinned: tuple[int, ...] = option("Coefficients that the data leaves open, given the earlier ones.", ())

    def restore(self, coefficients: int) -> BandedCovariance:
        band = stored_matrix(self.diagonals)
        require_intact(band.shape[1] == coefficients, "the covariance does not match the coefficients")
        require_intact(band[0].all(), "the covariance is singular")
        require_intact(
            all(0 <= index < coefficients for index in self.pinned), "the covariance is out of range"
        )
        return BandedCovariance(band, np.array(self.pinned, np.intp))

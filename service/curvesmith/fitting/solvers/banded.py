"""Least squares for rows that each touch a few neighbouring columns, in time linear in the rows.

The QR factorisation takes in the rows from left to right, so nothing fills in beyond the band.
Normal equations would be shorter, but they lose every digit under a heavy roughness penalty.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from curvesmith.fitting.arrays import Floats, Ints
from curvesmith.fitting.intrinsics import pointer
from curvesmith.fitting.kernels import FlagVector, IntVector, Matrix, Vector, contiguous, kernel, subroutine
from curvesmith.fitting.vectors import dot, reflect

_PIN_STRENGTH = 1e12  # times a column's floor: heavier than all the data in that column
_LEAST_TOGETHER, _MOST_TOGETHER = 8, 256  # rows: enough to fill vector lanes, and few enough for the cache
_NO_FLOORS = np.empty(0)


@dataclass(frozen=True)
class Rows:
    """Rows of a banded matrix, with what each should equal in every series."""

    first: Ints  # (rows,): the column where each row starts
    values: Floats  # (width, rows)
    targets: Floats | None = None  # (series, rows); None for zeros

    @property
    def width(self) -> int:
        return len(self.values)

    def scaled(self, factor: Floats | float) -> "Rows":
        return Rows(self.first, self.values * factor, None if self.targets is None else self.targets * factor)

    def take(self, which: Ints | slice) -> "Rows":
        targets = None if self.targets is None else self.targets[:, which]
        return Rows(self.first[which], self.values[:, which], targets)

    def times(self, coefficients: Floats) -> Floats:
        """The product with each of a stack of vectors: (series, rows)."""
        product: Floats = self.values[0] * coefficients.take(self.first, axis=1)
        for offset in range(1, self.width):
            product += self.values[offset] * coefficients.take(self.first + offset, axis=1, mode="clip")
        return product

    def dense(self, start: int, columns: int) -> Floats:
        """The given columns, which must hold all that is not zero: (rows, columns), in Fortran's order."""
        count = len(self.first)
        spread = np.zeros((columns + self.width, count))
        spread[self.first + np.arange(-start, self.width - start)[:, None], np.arange(count)] = self.values
        return spread[:columns].T


@dataclass(frozen=True)
class BandedTriangle:
    """|Ac − y|² = |Rc − targets|² + ss_residual, for an upper triangular band R."""

    band: Floats  # (width, size): band[offset, i] is R[i, i + offset]
    targets: Floats  # (series, size)
    ss_residual: Floats  # (series,)
    pinned: Ints  # columns that depend on earlier ones; each has a row of R that only holds it at zero

    @property
    def size(self) -> int:
        return int(self.band.shape[1])

    @property
    def rows(self) -> Rows:
        return Rows(np.arange(self.size), self.band, self.targets)

    def solve(self) -> Floats:
        """The least-squares coefficients: (series, size)."""
        return substitute(self.band, self.targets)

    def joined(self, extra: Rows, floors: Floats | None = None) -> "BandedTriangle":
        """The factorisation with more rows."""
        first = np.concatenate([np.arange(self.size), extra.first])
        values = np.zeros((max(len(self.band), extra.width), len(first)))
        values[: len(self.band), : self.size] = self.band
        values[: extra.width, self.size :] = extra.values
        targets = np.zeros((len(self.targets), len(first)))
        targets[:, : self.size] = self.targets
        if extra.targets is not None:
            targets[:, self.size :] = extra.targets
        joined = triangulate(
            Rows(first, values, targets).take(first.argsort(kind="stable")), self.size, floors
        )
        return BandedTriangle(
            joined.band, joined.targets, joined.ss_residual + self.ss_residual, joined.pinned
        )


def substitute(band: Floats, right_sides: Floats, *, transposed: bool = False) -> Floats:
    """Solve Rc = b, or Rᵀc = b, for each row b. To LAPACK, our layout of R is the lower band of Rᵀ."""
    solutions, _ = lapack.dtbtrs(band, right_sides.T, uplo="L", trans="N" if transposed else "T")
    return np.asarray(solutions.T)


def triangulate(rows: Rows, size: int, floors: Floats | None = None) -> BandedTriangle:
    """Factorise rows that are in order of `first`. A column whose pivot is under its floor is pinned."""
    series = 1 if rows.targets is None else len(rows.targets)
    return triangulate_blocks([rows], rows.width, size, series, floors)


def triangulate_blocks(
    parts: Iterable[Rows], width: int, size: int, series: int, floors: Floats | None = None
) -> BandedTriangle:
    """The same for rows that are made a block at a time."""
    triangle = _Triangle(
        np.zeros((size, width)), np.zeros((series, size)), np.zeros(series), np.zeros(size, bool)
    )
    least, done = _NO_FLOORS if floors is None else contiguous(floors), 0
    for rows in parts:
        targets = (
            np.zeros((series, len(rows.first))) if rows.targets is None else np.array(rows.targets, order="C")
        )
        done = _absorb(
            np.ascontiguousarray(rows.first), np.array(rows.values, order="C"), targets, least, done, triangle
        )
    if floors is not None:
        _pin(least, done, size, triangle)
    return BandedTriangle(
        triangle.band.T, triangle.targets, triangle.ss_residual, triangle.is_pinned.nonzero()[0]
    )


def sweep_work(count: int, width: int, series: int = 1) -> float:
    """The work of factorising `count` rows, in the budget's units."""
    return 2e4 + count * width * (10 + 0.3 * width + series)


class _Triangle(NamedTuple):
    band: Matrix  # (size, width)
    targets: Matrix
    ss_residual: Vector
    is_pinned: FlagVector


@subroutine
def _rotate_in(first: int, row: Vector, sides: Vector, triangle: _Triangle) -> None:
    """One row with its target in each series, by Givens rotations, which suit rows of any weight."""
    width = min(len(row), len(triangle.band) - first)
    for k in range(width):
        upper, lower = pointer(triangle.band, (first + k) * len(row)), pointer(row, k)
        length = math.sqrt(upper[0] ** 2 + lower[0] ** 2)
        if not (lower[0] and length):
            continue
        cosine, sine = upper[0] / length, lower[0] / length
        for j in range(width - k):
            upper[j], lower[j] = cosine * upper[j] + sine * lower[j], cosine * lower[j] - sine * upper[j]
        for s in range(len(sides)):
            old = triangle.targets[s, first + k]
            triangle.targets[s, first + k] = cosine * old + sine * sides[s]
            sides[s] = cosine * sides[s] - sine * old
    for s in range(len(sides)):
        triangle.ss_residual[s] += sides[s] ** 2


@subroutine
def _reflect_in(
    first: int, values: Matrix, targets: Matrix, start: int, count: int, triangle: _Triangle
) -> None:
    """Many rows that begin at one column, by Householder reflections, which use vector lanes."""
    width, stride = min(len(values), len(triangle.band) - first), values.shape[1]
    for k in range(width):
        column, upper = pointer(values, k * stride + start), triangle.band[first + k]
        pivot, square = upper[0], dot(column, column, count)
        if not square:
            continue
        upper[0] = length = math.sqrt(pivot * pivot + square)
        for j in range(1, width - k):
            upper[j] = reflect(
                column, pointer(values, (k + j) * stride + start), count, pivot, length, upper[j]
            )
        for s in range(len(targets)):
            old, side = triangle.targets[s, first + k], pointer(targets, s * stride + start)
            triangle.targets[s, first + k] = reflect(column, side, count, pivot, length, old)
    for s in range(len(targets)):
        side = pointer(targets, s * stride + start)
        triangle.ss_residual[s] += dot(side, side, count)


@kernel
def _pin(floors: Vector, start: int, stop: int, triangle: _Triangle) -> None:
    """A pin sends the rest of its row on to later columns, so pivots are judged from the left."""
    for column in range(start, stop):
        if abs(triangle.band[column, 0]) < floors[column]:
            row, triangle.is_pinned[column] = np.zeros(triangle.band.shape[1]), True
            row[0] = _PIN_STRENGTH * floors[column]
            _rotate_in(column, row, np.zeros(len(triangle.targets)), triangle)


@kernel
def _absorb(
    first: IntVector, values: Matrix, targets: Matrix, floors: Vector, done: int, triangle: _Triangle
) -> int:
    """It overwrites the rows. Columns before `done` are final, and it returns how many then are."""
    row, sides, start = np.empty(len(values)), np.empty(len(targets)), 0
    while start < len(first):
        if len(floors) and first[start] > done:
            _pin(floors, done, first[start], triangle)
        done, stop = first[start], start + 1
        while stop < min(len(first), start + _MOST_TOGETHER) and first[stop] == done:
            stop += 1
        if stop - start >= _LEAST_TOGETHER:
            _reflect_in(done, values, targets, start, stop - start, triangle)
        for i in range(start, start if stop - start >= _LEAST_TOGETHER else stop):
            for k in range(len(row)):
                row[k] = values[k, i]
            for s in range(len(sides)):
                sides[s] = targets[s, i]
            _rotate_in(done, row, sides, triangle)
        start = stop
    return done

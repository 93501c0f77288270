"""The data as a basis sees it: on [0, 1], in order, and no more points than the basis can tell apart.

Where every basis function is a polynomial of degree d, the points of a cell can be replaced by the
d + 1 nodes of their own Gauss quadrature, with y taken from the cell's least-squares polynomial. The
quadrature is exact to degree 2d + 1, so the normal equations do not change. It needs only each cell's
moments (Golub and Welsch, Math. Comp. 23, 1969), which take one pass over the data in any order.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from curvesmith.fitting.arrays import EPSILON, Floats, Ints, blocks
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.data.axis import Position
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.errors import InvalidRequest, OutsideDomain
from curvesmith.fitting.models.bases.cells import Cells

_CLOSEST = 1e-10  # of the range: between closer knots, a spline's bend would be mostly rounding
_NEGLIGIBLE_WEIGHT = (
    1e-28  # of the median weight: such a point, as a robust loss leaves an outlier, sets no scale
)
_EXHAUSTED_PIVOT = 1e-11  # of its moment: a cell with no more distinct x leaves only the sums' rounding


class UnsuitedOption(InvalidRequest, OutsideDomain):
    """An option that does not suit one series' x. In a batch, that series fails alone."""


@dataclass(frozen=True)
class WeightedPoints:
    """Σ weights·(y − f)² = Σ (targets − roots·f(u))² + leftover."""

    u: Floats  # (m,), ascending
    roots: Floats | None  # (m,): square roots of the weights
    targets: Floats  # (series, m)
    leftover: Floats | float = 0.0

    def coarsened(self, cells: Cells) -> "WeightedPoints":
        weights, y = (
            (None, self.targets) if self.roots is None else (self.roots**2, self.targets / self.roots)
        )
        fewer = _condense(self.u, 0.0, 1.0, y, weights, cells)
        return replace(fewer, leftover=fewer.leftover + self.leftover)


class UnitSample:
    """A sample with common x and weights, placed on u = (x − origin)/scale so that no unit matters."""

    def __init__(self, sample: Sample, budget: Budget) -> None:
        self.sample, self.budget = sample, budget
        self.origin, self.end = (float(end[0]) for end in sample.x_range)
        self.scale = self.end - self.origin
        self.weights = None if sample.weights is None else sample.weights[0]
        self.mean_weight = self.least_weight = 1.0
        if self.weights is not None:
            self.mean_weight = float(
                self.weights.mean() if sample.typical_weight is None else sample.typical_weight[0]
            )
            counted = self.weights[self.weights > _NEGLIGIBLE_WEIGHT * np.median(self.weights)]
            self.least_weight = float(counted.min())
        if not 0 < self.scale < np.inf:
            raise UnsuitedOption("The range of x is empty or too wide for float64; rescale x.", "/x")

    @property
    def resolution(self) -> float:
        """How far in u a position may be from where its writer meant it, by rounding alone."""
        axis = self.sample.axis
        if axis.has_dates:
            return 1 / 86_400e6 / self.scale + 4 * EPSILON * max(abs(self.origin), abs(self.end)) / self.scale
        return 4 * EPSILON * (max(abs(self.origin), abs(self.end)) + abs(float(axis.origin))) / self.scale

    def to_unit(self, positions: Sequence[Position], pointer: str) -> Floats:
        """An option's positions, which must increase, in u."""
        u = (self.sample.axis.to_model(positions, pointer) - self.origin) / self.scale
        if not (np.abs(u) < 1e100).all():
            raise UnsuitedOption(
                f"{pointer[7:]} lies too far from the data; give it in the units of x.", pointer
            )
        rising = u[1:] - u[:-1] > 1e-100
        if not rising.all():
            index = int(rising.argmin()) + 1
            raise InvalidRequest(
                f"{pointer[7:]} must increase, but entry {index} is not above the one before it; "
                "sort the entries and remove repeats.",
                f"{pointer}/{index}",
            )
        return u

    def to_caller(self, u: Floats) -> tuple[Position, ...]:
        return tuple(self.sample.axis.to_caller(np.where(u == 1, self.end, self.origin + u * self.scale)))

    def take_sorted(self, rows: Ints | slice) -> "UnitSample":
        """Some rows of a single series, counted in order of x."""
        whole = self.sample
        rows = rows if whole.order is None else whole.order[0, rows]
        x, y = whole.x[:, rows], whole.y[:, rows]
        weights = None if whole.weights is None else whole.weights[:, rows]
        return UnitSample(replace(whole, x=x, y=y, weights=weights), self.budget)

    @cached_property
    def distinct(self) -> Floats:
        """The distinct u in order. Those that all but coincide count as one."""
        u = np.sort(self.sample.x[0])
        u -= self.origin
        u /= self.scale
        apart = u[1:] - u[:-1] > max(4 * self.resolution, _CLOSEST)
        if apart.all():
            return u
        return np.concatenate([[0], u[:-1][apart][1:], [1]])

    @cached_property
    def all_points(self) -> WeightedPoints:
        sample = self.sample
        u = (sample.in_order(sample.x)[0] - self.origin) / self.scale
        if sample.weights is None:
            return WeightedPoints(u, None, sample.in_order(sample.y))
        roots = np.sqrt(sample.in_order(sample.weights)[0])
        return WeightedPoints(u, roots, sample.in_order(sample.y) * roots)

    def condensed(self, cells: Cells) -> WeightedPoints:
        """Points with the same least-squares fit, for any curve that is a polynomial in each cell."""
        sample = self.sample
        if not cells.pays_for(sample.n):
            return self.all_points
        return _condense(sample.x[0], self.origin, self.scale, sample.y, self.weights, cells)


def _condense(
    x: Floats, origin: float, scale: float, y: Floats, weights: Floats | None, cells: Cells
) -> WeightedPoints:
    order = cells.degree + 1
    level = np.average(y, axis=1, weights=weights)[:, None]  # sums about it keep the digits of y's variation
    moments = np.zeros((2 * order, cells.count))
    y_moments = np.zeros((len(y), order, cells.count))
    ss_total = np.zeros(len(y))
    for part in blocks(len(x), 4):
        cell, place = cells.locate((x[part] - origin) / scale)
        weight = np.ones(len(cell)) if weights is None else weights[part]
        sums = _CellSums(cell)
        sums.add(moments, _powers(weight, place))
        for series, deviation in enumerate(y[:, part] - level):
            weighted = deviation if weights is None else weight * deviation
            ss_total[series] += weighted @ deviation
            sums.add(y_moments[series], _powers(weighted, place))

    jacobi, projections = _orthogonalise(moments, y_moments)
    places, vectors = np.linalg.eigh(jacobi)
    roots = np.sqrt(moments[0])[:, None] * np.abs(vectors[:, 0])
    targets = np.einsum("cjn,sjc->scn", vectors * np.sign(vectors[:, :1]), projections)
    kept = roots > 0
    u = cells.position(places.clip(-0.5, 0.5))[kept]
    leftover = np.maximum(ss_total - (projections**2).sum(axis=(1, 2)), 0) + 1e-13 * ss_total
    return WeightedPoints(
        np.maximum.accumulate(u), roots[kept], targets[:, kept] + level * roots[kept], leftover
    )


def _powers(factor: Floats, place: Floats) -> Iterator[Floats]:
    yield factor
    term = factor * place
    while True:
        yield term
        term *= place


class _CellSums:
    """Sums by cell. Adding to one cell many times in a row stalls the processor, so runs are summed first."""

    def __init__(self, cell: Ints) -> None:
        changes = cell[1:] != cell[:-1]
        has_runs = 16 * np.count_nonzero(changes) < len(cell)
        self.runs = np.append(0, np.flatnonzero(changes) + 1) if has_runs else None
        self.cell = cell if self.runs is None else cell[self.runs]

    def add(self, sums: Floats, terms: Iterator[Floats]) -> None:
        for total, term in zip(sums, terms, strict=False):
            block = np.zeros(len(total))  # rounding then grows with the block's length, not the data's
            np.add.at(block, self.cell, term if self.runs is None else np.add.reduceat(term, self.runs))
            total += block


def _orthogonalise(moments: Floats, y_moments: Floats) -> tuple[Floats, Floats]:
    """Each cell's Jacobi matrix, and y's projections on its orthonormal polynomials, by Cholesky's method."""
    order, count = y_moments.shape[1:]
    hankel = moments[np.add.outer(np.arange(order), np.arange(order + 1))]
    table = np.concatenate([hankel, y_moments.transpose(1, 0, 2)], axis=1)
    jacobi = np.zeros((count, order, order))
    alive, inverse, mean = np.ones(count, bool), np.zeros(count), np.zeros(count)
    for j, row in enumerate(table):
        alive &= row[j] > _EXHAUSTED_PIVOT * moments[2 * j]
        previous_inverse, previous_mean = inverse, mean
        inverse = alive / np.sqrt(np.where(alive, row[j], 1))
        row *= inverse
        table[j + 1 :] -= row[j + 1 : order, None] * row
        mean = row[j + 1] * inverse
        jacobi[:, j, j] = np.where(alive, mean - previous_mean, 2 + j)  # a spent node gets no weight
        jacobi[:, j, j - 1] += row[j] * previous_inverse
    return jacobi, table[:, order + 1 :].transpose(1, 0, 2)

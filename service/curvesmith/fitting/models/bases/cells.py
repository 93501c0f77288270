"""Intervals on which a curve is one polynomial: how a million points are fitted and evaluated quickly."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from curvesmith.fitting.arrays import Floats, Ints
from curvesmith.fitting.caching import cached_property

FEW_POINTS = 4096  # fewer are always handled one by one
_MOST_BUCKETS = 1 << 16  # more would not stay in the cache


@dataclass(frozen=True)
class Cells:
    """A partition of [0, 1], the data's range, into pieces of one degree."""

    edges: Floats
    degree: int

    @staticmethod
    def even(count: int, degree: int) -> "Cells":
        return Cells(np.arange(count + 1) / count, degree)

    @staticmethod
    def between(breaks: Floats, degree: int) -> "Cells":
        """Cut at each of the breaks that is inside, taking those that differ by rounding as one."""
        inside = np.sort(breaks[(breaks > 0) & (breaks < 1 - 1e-14)])
        return Cells(np.concatenate([[0], inside[np.diff(inside, prepend=0) > 1e-14 * inside], [1]]), degree)

    @property
    def count(self) -> int:
        return len(self.edges) - 1

    def pays_for(self, points: int) -> bool:
        """Whether this many points are handled sooner cell by cell than one by one."""
        return points >= max(FEW_POINTS, 4 * self.count * (self.degree + 1))

    def locate(self, u: Floats) -> tuple[Ints, Floats]:
        """The cell of each u in [0, 1], and its place there, from −½ to ½."""
        if self._is_even:
            place = u * self.count
            whole = np.floor(place)
            whole[whole == self.count] = self.count - 1
            place -= whole
            place -= 0.5
            return whole.astype(np.intp), place
        cell = self._search(u)
        place = u - self.edges.take(cell, mode="clip")
        place /= self._lengths.take(cell, mode="clip")
        place -= 0.5
        return cell, place

    def position(self, places: Floats) -> Floats:
        """The u of places (1 or cells, m) within each cell: (cells, m)."""
        return self.edges[:-1, None] + (places + 0.5) * self._lengths[:, None]

    def tabulate(self, function: Callable[[Floats], Floats]) -> "PiecewisePolynomial":
        """Each cell's polynomial for a stack of curves, from their values at its Chebyshev points."""
        places = np.polynomial.chebyshev.chebpts1(self.degree + 1) / 2
        values = function(self.position(places[None]).ravel()).reshape(-1, self.degree + 1)
        powers = np.linalg.solve(np.vander(places, increasing=True), (values - values[:, :1]).T)
        powers[0] += values[:, 0]
        return PiecewisePolynomial(
            self, np.ascontiguousarray(powers).reshape(self.degree + 1, -1, self.count)
        )

    def _search(self, u: Floats) -> Ints:
        """Bisection is slow on unsorted points, so equal buckets name the cell or the one before it."""
        if self._buckets is None:
            return self.edges[1:-1].searchsorted(u, "right")
        cell = self._buckets.take((u * (len(self._buckets) - 1)).astype(np.intp), mode="clip")
        cell += u >= self._ends.take(cell, mode="clip")
        return cell

    @cached_property
    def _lengths(self) -> Floats:
        return np.diff(self.edges)

    @cached_property
    def _ends(self) -> Floats:
        return np.append(self.edges[1:-1], np.inf)

    @cached_property
    def _is_even(self) -> bool:
        return bool(np.abs(self.edges - np.arange(self.count + 1) / self.count).max() < 1e-15)

    @cached_property
    def _buckets(self) -> Ints | None:
        if self._lengths.min() * _MOST_BUCKETS < 1:
            return None
        count = int(1 / self._lengths.min()) + 1
        return self._ends.searchsorted(np.arange(count + 1) / count, "right")


@dataclass(frozen=True)
class PiecewisePolynomial:
    """A stack of piecewise polynomials."""

    cells: Cells
    powers: Floats  # (degree + 1, series, cells), ascending in the place within a cell

    def values(self, u: Floats) -> Floats:
        cell, place = self.cells.locate(u)
        values: Floats = self.powers[-1].take(cell, axis=1, mode="clip")
        for power in self.powers[-2::-1]:
            values *= place
            values += power.take(cell, axis=1, mode="clip")
        return values

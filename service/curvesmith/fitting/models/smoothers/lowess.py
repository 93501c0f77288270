"""Robust locally weighted regression (Cleveland, J. Am. Stat. Assoc. 74, 1979).

Each value comes from a line fitted to the nearest points with tricube weights. Each further pass also
gives every point the bisquare weight of its last residual, in units of six median residuals.

Rows are pooled into cells, and lines are fitted from and at the cells. A cell is one distinct x, which
is exact, until that would take more than _EXACT_PAIRS weights a pass. Then it is a short run of rows at
their mean x, holding a small share of any neighbourhood in both rows and width, and the values between
cells are interpolated.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, TypeAlias

import numpy as np
from annotated_types import Ge, Gt, Le

from curvesmith.fitting.arrays import BLOCK_NUMBERS, Floats, Ints, row_medians
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.declarations import option
from curvesmith.fitting.model import Feature, Model, Solution
from curvesmith.fitting.models.smoothers.curve import SmoothedCurve
from curvesmith.fitting.models.smoothers.ordered import SortedSample

_EXACT_PAIRS = 25_000_000  # about a tenth of a second a pass
_POOLED_PAIRS = 2_000_000  # pooling then moves the curve by about 0.1% of its range
_FEWEST_CELLS = 200  # in one neighbourhood
_KEPT_PAIRS = 500_000  # up to here, the tricube weights are kept from one pass to the next
_TINY = float(np.finfo(np.float64).tiny)

# Some cells, the cells within their reach, and K, K·u and K·u² for each pair of the two,
# where u is their distance in radii and K is its tricube weight.
_Kernel: TypeAlias = tuple[slice, slice, Floats]


@dataclass(frozen=True, kw_only=True)
class Lowess(Model):
    """A line fitted around each point, with less weight on distant points and on outliers."""

    type: Literal["lowess"] = "lowess"
    span: Annotated[float, Gt(0), Le(1)] = option("The share of all points in each local fit.", 2 / 3)
    iterations: Annotated[int, Ge(0), Le(100)] = option(
        "Further passes that discount outliers; 0 for none.", 3
    )

    family: ClassVar[str] = "smoother"
    supports: ClassVar[frozenset[Feature]] = frozenset({"sigma", "weights"})

    def fit(self, sample: Sample, budget: Budget) -> Solution:
        rows = SortedSample.of(sample, budget)
        cells = _Cells.of(rows, max(2, int(self.span * sample.n + 1e-7)))
        parts = cells.parts()
        pairs = sum((near.stop - near.start) * (at.stop - at.start) for at, near in parts)
        pass_work = pairs * (2 + sample.series / 2) + 50.0 * sample.y.size
        budget.spend(
            pass_work * (self.iterations + 1),
            "the iterations or the number of points",
            memory=160 * sample.y.size,
        )
        kept = list(cells.kernels(parts)) if pairs <= _KEPT_PAIRS else None

        level = rows.y.sum(axis=1, keepdims=True) / sample.n
        y = rows.y - level
        prior = np.ones(sample.n) if rows.weights is None else rows.weights
        precision = np.sqrt(prior)
        # Where most points fit exactly, rounding must not be mistaken for the scale of the noise.
        least_scale = 1e-11 * np.abs(y * precision).max(axis=1, keepdims=True) + _TINY
        weights = np.broadcast_to(prior, y.shape)
        for remaining in range(self.iterations, -1, -1):
            values, leverages = cells.local_lines(y, weights, kept or cells.kernels(parts))
            if remaining:
                weights = prior * _bisquare(np.abs(y - cells.at_rows(values)) * precision, least_scale)
                budget.check_time()
        values += level
        return Solution(
            model=self,
            curve=SmoothedCurve(cells.x, values),
            fitted=rows.in_input_order(cells.at_rows(values)),
            rank=leverages.sum(axis=1),
        )


@dataclass(frozen=True)
class _Cells:
    rows: SortedSample
    starts: Ints  # each cell's first row
    sizes: Ints
    x: Floats
    radii: Floats

    @staticmethod
    def of(rows: SortedSample, neighbours: int) -> "_Cells":
        n, x = len(rows.x), rows.distinct_x
        starts, radii = rows.starts, _radii(rows.x, x, neighbours)
        sizes = np.append(starts[1:], n) - starts
        resolution = max(_FEWEST_CELLS, (_POOLED_PAIRS * neighbours / n) ** 0.5)
        pairs = len(x) ** 2 * neighbours / n
        if pairs <= _EXACT_PAIRS or neighbours <= resolution:
            return _Cells(rows, starts, sizes, x, radii)

        widths = np.diff(x) / (2 * np.minimum(radii[1:], radii[:-1]))
        steps = np.minimum(resolution * np.maximum(widths, sizes[1:] / neighbours), 1)
        opens = np.diff(np.cumsum(steps).astype(np.intp), prepend=0) > 0
        # The x on either side of a gap, and at the ends, stand alone: nothing is interpolated across a gap.
        wide = np.concatenate([[True], steps == 1, [True]])
        starts = starts[np.append(True, opens | wide[:-2] | wide[1:-1] | wide[2:])]
        sizes = np.append(starts[1:], n) - starts
        first = rows.x[starts]
        x = first + np.add.reduceat(rows.x - np.repeat(first, sizes), starts) / sizes
        return _Cells(rows, starts, sizes, x, _radii(rows.x, x, neighbours))

    def parts(self) -> list[tuple[slice, slice]]:
        """Runs of cells that are fitted together, each with the run of cells within its reach."""
        first = self.x.searchsorted(self.x - self.radii)
        last = self.x.searchsorted(self.x + self.radii, "right")
        step = min(max(BLOCK_NUMBERS // 2 // int((last - first).max()), 4), 96)
        runs = (slice(start, min(start + step, len(self.x))) for start in range(0, len(self.x), step))
        return [(at, slice(int(first[at.start]), int(last[at.stop - 1]))) for at in runs]

    def kernels(self, parts: list[tuple[slice, slice]]) -> Iterator[_Kernel]:
        for at, near in parts:
            powers = np.empty((3, at.stop - at.start, near.stop - near.start))
            tricube, scratch, u = powers
            np.subtract(self.x[near], self.x[at, None], out=u)
            u *= 1 / self.radii[at, None]
            u.clip(-1, 1, out=u)
            np.multiply(u, u, out=scratch)
            scratch *= u
            np.subtract(1, np.abs(scratch, out=scratch), out=scratch)
            np.multiply(scratch, scratch, out=tricube)
            tricube *= scratch
            u *= np.multiply(tricube, u, out=scratch)
            yield at, near, powers

    def local_lines(self, y: Floats, weights: Floats, kernels: Iterable[_Kernel]) -> tuple[Floats, Floats]:
        """Each cell's smoothed value, and the weight of the cell's own rows in it: both (series, cells)."""
        series = len(y)
        totals = self._pool(np.concatenate([weights, weights * y]))
        moments = np.empty((3, 2 * series, len(self.x)))
        for at, near, powers in kernels:
            moments[:, :, at] = np.matvec(powers[:, None], totals[:, near])
        (s0, s1, s2), (t0, t1, _) = moments[:, :series], moments[:, series:]
        determinant = s0 * s2 - s1 * s1
        values = (s2 * t0 - s1 * t1) / determinant
        leverages = totals[:series] * s2 / determinant
        sloped = determinant > 1e-12 * s0 * s2
        if sloped.all():
            return values, leverages
        # With weight on a single x there is no line, and the cell keeps the mean of its own rows.
        own = np.where(totals[:series] > 0, totals[series:] / totals[:series], self._pool(y) / self.sizes)
        return np.where(sloped, values, own), np.where(sloped, leverages, 1)

    def at_rows(self, values: Floats) -> Floats:
        if len(self.x) < len(self.rows.starts):
            return SmoothedCurve(self.x, values).values(self.rows.x[None])
        return np.repeat(values, self.sizes, axis=1) if self.rows.has_ties else values

    def _pool(self, values: Floats) -> Floats:
        return values if len(self.x) == values.shape[1] else np.add.reduceat(values, self.starts, axis=1)


def _radii(x: Floats, at: Floats, neighbours: int) -> Floats:
    """The distance from each of `at` to the farthest of its nearest rows. It is never zero."""
    first = (x[:-neighbours] / 2 + x[neighbours:] / 2).searchsorted(at)
    radii: Floats = np.maximum(at - x[first], x[first + (neighbours - 1)] - at)
    return np.maximum(radii, _TINY)


def _bisquare(misses: Floats, least_scale: Floats) -> Floats:
    u = np.minimum(misses / np.maximum(6 * row_medians(misses), least_scale), 1)
    return np.asarray((1 - u * u) ** 2)

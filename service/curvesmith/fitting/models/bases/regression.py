"""The least-squares problem of one basis on one set of points, with or without a penalty."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from curvesmith.fitting.arrays import EPSILON, Floats, blocks
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.covariance import Covariance, DenseCovariance
from curvesmith.fitting.models.bases.basis import Basis
from curvesmith.fitting.models.bases.cells import FEW_POINTS
from curvesmith.fitting.models.bases.points import UnitSample, WeightedPoints
from curvesmith.fitting.solvers.banded import BandedTriangle, Rows, sweep_work, triangulate_blocks
from curvesmith.fitting.solvers.banded_covariance import BandedCovariance

REDUCE = "the number of basis functions, their width or the number of points"

_LEAST_PIVOT = 1e-6  # of a function's height: points that only graze it say nothing of its coefficient
_SINGULAR = 1e-11  # rounding in the curve is then about a millionth of the data's noise
_BRIDGE = 1e-9  # the bend's weight beside the data's; its square is the bias, which is below rounding
_NO_ROWS = Rows(np.empty(0, np.intp), np.empty((1, 0)))


@dataclass(frozen=True)
class BasisEstimate:
    coefficients: Floats  # (series, size)
    covariance: Covariance
    rank: float
    truncated: bool = False  # whether combinations of the functions were too small to use


class Regression:
    """Minimises Σ weights·(y − curve)² + strength·mean(weights)·penalty. The data is factorised once."""

    def __init__(self, basis: Basis, unit: UnitSample, points: WeightedPoints | None = None) -> None:
        self.basis, self.unit, self.budget = basis, unit, unit.budget
        if points is None:
            cells = basis.cells() if unit.sample.n >= FEW_POINTS else None
            points = unit.all_points if cells is None else unit.condensed(cells)
        self.points = points
        count, series = len(points.u), len(points.targets)
        work = sweep_work(count, basis.overlap, series) + 10 * count * basis.overlap
        self.budget.spend(work, REDUCE, memory=80 * basis.size * basis.overlap)
        self._weight_from = np.zeros(basis.size)  # of the rows that start at each column
        self.data = triangulate_blocks(self._rows(), basis.overlap, basis.size, series)

    def _rows(self) -> Iterator[Rows]:
        points = self.points
        for part in blocks(len(points.u), self.basis.overlap):
            rows = self.basis.rows(points.u[part])
            roots = None if points.roots is None else points.roots[part]
            self._weight_from += np.bincount(rows.first, None if roots is None else roots**2, self.basis.size)
            yield Rows(
                rows.first, rows.values if roots is None else rows.values * roots, points.targets[:, part]
            )

    @cached_property
    def _column_scales(self) -> Floats:
        """The norm that each column would have if its function were 1 at all the points that it may touch."""
        nearby = np.convolve(self._weight_from, np.ones(self.basis.overlap))[: self.basis.size]
        return np.asarray(np.sqrt(np.maximum(nearby, self.unit.least_weight)))

    @cached_property
    def _floors(self) -> Floats:
        return (1e-10 * self._column_scales).clip(min=_LEAST_PIVOT * self.unit.least_weight**0.5)

    @cached_property
    def penalty(self) -> Rows:
        rows = self.basis.penalty()
        assert rows is not None
        return rows.scaled(np.sqrt(self.unit.mean_weight))

    def _weighted_penalty(self, strength: float) -> Rows:
        """No row grows so heavy that its rounding would outweigh the data; it holds exactly by then."""
        heaviest = 1e-6 / EPSILON * np.sqrt(self.unit.sample.n * self.unit.mean_weight)
        peaks = np.abs(self.penalty.values).max(axis=0)
        return self.penalty.scaled(np.minimum(np.sqrt(strength), heaviest / peaks))

    def penalised(self, strength: float, floors: Floats | None = None) -> BandedTriangle:
        """The triangle of the data and the penalty together."""
        if not strength and (floors is None or (np.abs(self.data.band[0]) >= floors).all()):
            return self.data
        self._spend_sweep()
        return self.data.joined(self._weighted_penalty(strength) if strength else _NO_ROWS, floors)

    def factorise(self, strength: float) -> BandedTriangle:
        """The same, with dependent columns pinned if the basis bridges gaps."""
        return self.penalised(strength, self._floors if self.basis.bridges_gaps else None)

    def misfit(self, coefficients: Floats) -> Floats:
        """The weighted sum of squared residuals: (series,)."""
        residuals = self.data.rows.times(coefficients) - self.data.targets
        return np.asarray(np.vecdot(residuals, residuals) + self.data.ss_residual + self.points.leftover)

    def effective_rank(self, covariance: BandedCovariance) -> float:
        """The trace of the hat matrix."""
        self._spend_sweep()
        return float(covariance.of_rows(self.data.rows).sum())

    def assess(self, strength: float) -> tuple[float, float]:
        """The first series' sum of squares and the degrees of freedom used."""
        triangle = self.factorise(strength)
        if not strength:
            return float((triangle.ss_residual + self.points.leftover)[0]), triangle.size - len(
                triangle.pinned
            )
        return float(self.misfit(triangle.solve())[0]), self.effective_rank(BandedCovariance(triangle.band))

    def magnification(self, covariance: Covariance) -> float:
        """The greatest error of a determined coefficient, over that of the lightest point."""
        return float(np.sqrt(np.fmax.reduce(covariance.diagonal()[0], initial=0) * self.unit.least_weight))

    def banded_covariance(self, triangle: BandedTriangle) -> BandedCovariance | None:
        """None when the triangle is singular to working precision, which its pivots need not show."""
        self._spend_sweep()
        covariance = BandedCovariance(triangle.band, triangle.pinned)
        if not triangle.band[0].all():
            return None
        sound = covariance.pinned_diagonal * self._column_scales**2 < _SINGULAR**-2
        return covariance if sound.all() else None

    def estimate(self, strength: float = 0.0) -> BasisEstimate:
        triangle = self.factorise(strength)
        covariance = self.banded_covariance(triangle)
        if covariance is None:
            return self._truncated(strength)
        rank = self.effective_rank(covariance) if strength else triangle.size - len(triangle.pinned)
        coefficients = self._bridged(triangle, covariance) if len(triangle.pinned) else triangle.solve()
        return BasisEstimate(coefficients, covariance, rank)

    def _bridged(self, triangle: BandedTriangle, covariance: BandedCovariance) -> Floats:
        """Of all least-squares solutions, which are those of the unpinned rows, the one that bends least."""
        self._spend_sweep()
        factors = 1 / np.linalg.norm(triangle.band, axis=0)
        factors[triangle.pinned] = 0
        bend = self.gap_bend(triangle.size - len(triangle.pinned))
        is_open = np.isnan(covariance.diagonal()).astype(np.float64)
        bend = bend.take(np.flatnonzero(Rows(bend.first, np.abs(bend.values)).times(is_open)))
        bend = bend.scaled(_BRIDGE / np.abs(bend.values).max())
        coefficients = np.zeros(triangle.targets.shape)
        for _ in range(2):  # so light a bend is solved to only half the digits at a time
            residuals = triangle.targets - triangle.rows.times(coefficients)
            unmet = replace(triangle, band=triangle.band * factors, targets=residuals * factors)
            coefficients += unmet.joined(replace(bend, targets=-bend.times(coefficients))).solve()
        return coefficients

    def gap_bend(self, rank: int) -> Rows:
        """What settles a gap: the bend, or the slope when the data does not even fix a straight line."""
        bend = self.basis.bend()
        if bend is not None and rank >= 2 and len(bend.first):
            return bend
        steps = max(self.basis.size - 1, 1)
        return Rows(np.arange(steps), np.outer([1.0, -1.0][: self.basis.size], np.ones(steps)))

    def _truncated(self, strength: float) -> BasisEstimate:
        """Leave out combinations of functions that vanish at the data: they carry only rounding."""
        size = self.basis.size
        self.budget.spend(1e3 * size**2 + size**3, REDUCE, memory=64 * size**2)
        triangle = self.penalised(strength)
        left, singular, right = np.linalg.svd(triangle.rows.dense(0, size))
        seen = singular > _SINGULAR / 10 * singular[0]
        factor, null_space = right[seen].T / singular[seen], right[~seen].T
        coefficients = triangle.targets @ left[:, seen] @ factor.T
        rank = float(np.sum((self.data.rows.dense(0, size) @ factor) ** 2) if strength else seen.sum())
        if seen.all():
            return BasisEstimate(coefficients, DenseCovariance(factor[None]), rank)
        if self.basis.bridges_gaps:
            bend = self.gap_bend(round(rank))
            moves = np.linalg.lstsq(bend.times(null_space.T).T, bend.times(coefficients).T)[0]
            coefficients -= (null_space @ moves).T
        return BasisEstimate(
            coefficients, DenseCovariance(factor[None], null_space[None], np.ones((1, size))), rank, True
        )

    def _spend_sweep(self) -> None:
        size = self.basis.size
        self.budget.spend(sweep_work(2 * size, self.basis.overlap, len(self.points.targets)), REDUCE)

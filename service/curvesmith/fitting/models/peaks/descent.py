"""Least squares for any number of peaks of one shape, with the baseline projected out.

The general solver needs tapes for one whole formula, and the search changes the number of peaks at every
turn. Here the tape of one peak runs for all of them, and the normal equations are left to BLAS, each block
of points with only the peaks that reach it. A peak's second derivatives involve no other peak, so Newton's
method costs little more than Gauss-Newton, and stays quick where the shape does not quite suit the data.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from curvesmith.fitting.arrays import EPSILON, Flags, Floats, Ints
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.models.peaks.shapes import AMPLITUDE, CENTER, Shape

REDUCE = "the number of points or peaks"

_BLOCK_POINTS = 512
_PRODUCT_WORK = 0.05  # nanoseconds for one point and one pair of columns
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-3, 1e-13, 1e6
_LONGEST_STEP = 0.5  # of a peak's width, beyond which its linearisation says nothing


class PeakSet(NamedTuple):
    """Arrays have one row for each peak."""

    values: Floats
    lower: Floats
    upper: Floats
    slots: Ints  # which of the model's peaks each is, or −1 if that is still open

    def take(self, rows: Ints | Flags) -> "PeakSet":
        return PeakSet(self.values[rows], self.lower[rows], self.upper[rows], self.slots[rows])

    def join(self, other: "PeakSet") -> "PeakSet":
        return PeakSet._make(np.concatenate(pair) for pair in zip(self, other, strict=True))


class Fitted(NamedTuple):
    peaks: PeakSet
    residuals: Floats  # weighted
    cost: float

    @property
    def size(self) -> int:
        return len(self.peaks.values)


@dataclass(frozen=True)
class Spectrum:
    """One series in order of x. Matrices over parameters have all amplitudes first, then all centres, etc."""

    shape: Shape
    x: Floats
    y: Floats
    roots: Floats  # of the weights
    baseline: Floats  # (n, functions): weighted and orthonormal
    budget: Budget

    @cached_property
    def rounding(self) -> float:
        """The cost that rounding alone would leave."""
        return float((16 * EPSILON * np.linalg.norm(self.y * self.roots)) ** 2)

    def remainder(self, values: Floats) -> Floats:
        """The weighted y, less the peaks."""
        left = self.y * self.roots
        for part, near, outputs in self._evaluate(0, values):
            left[part] -= outputs[0].sum(axis=0) if len(near) else 0
        return left

    def fitted(self, peaks: PeakSet) -> Fitted:
        left = self.remainder(peaks.values)
        left -= self.baseline @ (left @ self.baseline)
        return Fitted(peaks, left, float(left @ left))

    def normal_equations(self, values: Floats, residuals: Floats) -> tuple[Floats, Floats, Floats]:
        """JᵀJ, Jᵀr and the lengths of J's columns. The first two are for columns of length 1."""
        size = values.size
        matrix, gradient = np.zeros((size, size)), np.zeros(size)
        overlap, places = np.zeros((size, self.baseline.shape[1])), np.arange(size).reshape(values.T.shape)
        for part, near, slopes in self._evaluate(1, values):
            self.budget.spend(_PRODUCT_WORK * slopes.size * len(near) * len(slopes), REDUCE)
            jacobian, own = slopes.reshape(-1, slopes.shape[2]), places[:, near].ravel()
            matrix[np.ix_(own, own) if len(own) < size else ...] += jacobian @ jacobian.T
            gradient[own] += jacobian @ residuals[part]
            overlap[own] += jacobian @ self.baseline[part]
        lengths = np.sqrt(matrix.diagonal())
        lengths = np.where(lengths > 0, lengths, np.inf)
        return (matrix - overlap @ overlap.T) / lengths / lengths[:, None], gradient / lengths, lengths

    def descend(self, peaks: PeakSet, tolerance: float, steps: int, *, newton: bool = False) -> Fitted:
        """Damped steps within the bounds, until one gains less than `tolerance` of the cost."""
        here = self.fitted(peaks._replace(values=np.clip(peaks.values, peaks.lower, peaks.upper)))
        damping = _FIRST_DAMPING
        for _ in range(steps if here.size else 0):
            values = here.peaks.values
            matrix, gradient, lengths = self.normal_equations(values, here.residuals)
            if newton:
                matrix -= self._second_order(values, here.residuals) / lengths / lengths[:, None]
            lower, upper = (limit.T.ravel() for limit in self._trust_region(here.peaks))
            while True:
                step = _bounded_step(matrix, gradient, damping, lower * lengths, upper * lengths)
                if step is not None:
                    moved = values + (step / lengths).reshape(values.T.shape).T
                    there = self.fitted(peaks._replace(values=np.clip(moved, peaks.lower, peaks.upper)))
                    predicted, gain = float(step @ (2 * gradient - matrix @ step)), here.cost - there.cost
                    if gain > 0:
                        break
                    if abs(predicted) <= tolerance * here.cost + self.rounding:
                        return here
                if (damping := max(8 * damping, 1e-7)) > _MOST_DAMPING:
                    return here
            here = there
            if max(gain, predicted) <= tolerance * here.cost + self.rounding:
                break
            quality = gain / predicted
            damping = max(damping * (0.15 if quality > 0.6 else 2 if quality < 0.25 else 1), _LEAST_DAMPING)
        return here

    def _trust_region(self, peaks: PeakSet) -> tuple[Floats, Floats]:
        """The least and the greatest step."""
        shape, reach = self.shape, np.full(peaks.values.shape, np.inf)
        fwhm = _LONGEST_STEP * shape.fwhm(peaks.values)
        reach[:, CENTER], reach[:, shape.width_columns] = fwhm, fwhm[:, None] / shape.widths
        reach[:, AMPLITUDE] = np.inf
        return np.maximum(peaks.lower - peaks.values, -reach), np.minimum(peaks.upper - peaks.values, reach)

    def _second_order(self, values: Floats, residuals: Floats) -> Floats:
        count, size = values.shape
        rows, columns = np.triu_indices(size)
        sums, matrix = np.zeros((len(rows), count)), np.zeros((size, count, size, count))
        for part, near, bends in self._evaluate(2, values):
            sums[:, near] += bends @ residuals[part]
        rows, columns, peaks = rows[:, None], columns[:, None], np.arange(count)
        matrix[rows, peaks, columns, peaks] = matrix[columns, peaks, rows, peaks] = sums
        return matrix.reshape(values.size, values.size)

    @cached_property
    def _blocks(self) -> list[tuple[slice, Floats]]:
        parts = (slice(start, start + _BLOCK_POINTS) for start in range(0, len(self.x), _BLOCK_POINTS))
        return [(part, np.stack([self.x[None, part], self.roots[None, part]])) for part in parts]

    def _evaluate(self, order: int, values: Floats) -> Iterator[tuple[slice, Ints, Floats]]:
        """For each block of points: the peaks that reach it, and their derivatives of that order."""
        tape, reach = self.shape.tapes[order], self.shape.reach * self.shape.fwhm(values)
        starts, ends = values[:, CENTER] - reach, values[:, CENTER] + reach
        self.budget.spend(tape.work * len(values) * len(self.x), REDUCE)
        for part, variables in self._blocks:
            near = np.flatnonzero((ends >= variables[0, 0, 0]) & (starts <= variables[0, 0, -1]))
            yield part, near, tape.evaluate(values[near], variables)


def _bounded_step(
    matrix: Floats, gradient: Floats, damping: float, lower: Floats, upper: Floats
) -> Floats | None:
    """What crosses a bound is held there, and the rest solved again. None if the damping is too slight."""
    from scipy.linalg import lapack

    step = np.zeros(len(gradient))
    is_free = np.where(gradient > 0, upper > 0, lower < 0) & (gradient != 0)
    while (free := is_free.nonzero()[0]).size:
        step[free] = 0
        own = matrix[free][:, free]
        own.flat[:: len(free) + 1] += damping
        _, step[free], failed = lapack.dposv(own, (gradient - matrix @ step)[free])
        if failed:
            return None
        crossing = is_free & ((step < lower) | (step > upper))
        if not crossing.any():
            break
        step[crossing], is_free = np.clip(step, lower, upper)[crossing], is_free & ~crossing
    return step

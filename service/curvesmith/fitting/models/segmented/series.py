"""A series as the search for breaks sees it: sums over any run of its points, in constant time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from curvesmith.fitting.arrays import EPSILON, Floats, Ints
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.kernels import IntVector, Matrix, Vector, kernel

_MOST_SINGLE_CELLS = 4095  # their table then takes 2.5 MB
_COARSE_CELLS = 1024  # of large data, so that a search places a break to a thousandth before it is polished
_GROWTH = 1.1  # of the distance from a break, from one pooled cell to the next
FINE_REACH = 24  # this many distinct x on each side of a break are never pooled


@dataclass(frozen=True)
class DetrendedSeries:
    """One series in order of x, less its straight line, with Σw = Σw·y² = 1 (or y = 0)."""

    x: Floats  # the model's x over `x_unit`, a power of two, so no digit changes
    y: Floats
    weights: Floats
    starts: Ints  # the first row of each distinct x
    x_unit: float
    y_unit: float
    ss_line: float  # what 1 stands for in a sum of squares
    rounding: float  # a sum of squares that the rounding of the data or of the search could explain

    @staticmethod
    def of(sample: Sample, budget: Budget) -> "DetrendedSeries":
        budget.spend(30.0 * sample.n, memory=100 * sample.n)
        x, y = sample.in_order(sample.x)[0], sample.in_order(sample.y)[0]
        weights = np.ones(sample.n) if sample.weights is None else sample.in_order(sample.weights)[0]
        total = weights.sum()
        weights = weights / total
        x_unit = float(np.ldexp(1.0, np.frexp(x[-1] / 2 - x[0] / 2)[1]))
        x = x / x_unit
        size = np.abs(y).max() or 1.0
        across, y = x - weights @ x, (y - weights @ y) / size
        across -= weights @ across
        to_slope = weights * across / ((weights * across) @ across)
        slope = to_slope @ y
        y -= slope * across
        y -= weights @ y + (to_slope @ y) * across  # what the long sums' rounding left of the line
        spread = np.sqrt((weights * y) @ y) or EPSILON
        noise = 2 * EPSILON * (1 + (abs(slope) + 10 * spread) * max(-x[0], x[-1])) / spread
        starts = np.flatnonzero(np.append(True, x[1:] != x[:-1]))
        y_unit = spread * size
        return DetrendedSeries(
            x, y / spread, weights, starts, x_unit, y_unit, total * y_unit**2, 1e-12 + noise**2
        )

    @cached_property
    def distinct_x(self) -> Floats:
        return self.x[self.starts]

    @property
    def is_large(self) -> bool:
        return len(self.starts) > _MOST_SINGLE_CELLS


class CellSums(NamedTuple):
    """A cell is one distinct x, or in large data a run of points far from the breaks.

    The table is a disjoint sparse one. Each level cuts the cells into blocks, and holds running sums outward
    from each block's middle. Any run is two such rows about an x inside it; differences of running sums
    would lose a short run's digits.
    """

    x: Vector  # each cell's mean
    table: Matrix  # rows of Σw, Σw·d, Σw·d², Σw·y, Σw·d·y, and the x from which d is measured
    levels: IntVector  # the first row of the level that serves the run first:stop, by first ^ stop


def cell_sums(series: DetrendedSeries, breaks: Floats) -> CellSums:
    starts = series.starts[_first_of_cells(series.distinct_x, breaks)] if series.is_large else series.starts
    depth = len(starts).bit_length()
    levels = np.frexp(np.arange(1 << depth))[1].astype(np.intp) << depth
    cells = CellSums(np.empty(len(starts)), np.zeros(((depth + 1) << depth, 6)), levels)
    _fill(series.x, series.y, series.weights, starts, np.empty((len(starts), 4)), cells)
    return cells


@kernel
def _fill(x: Vector, y: Vector, weights: Vector, starts: IntVector, own: Matrix, cells: CellSums) -> None:
    count, size = len(starts), len(cells.levels)
    for cell in range(count):
        first = starts[cell]
        weight = sum_d = sum_dd = sum_y = sum_dy = 0.0
        for i in range(first, starts[cell + 1] if cell + 1 < count else len(x)):
            w, d = weights[i], x[i] - x[first]
            weight, sum_d, sum_dd = weight + w, sum_d + w * d, sum_dd + w * d * d
            sum_y, sum_dy = sum_y + w * y[i], sum_dy + w * d * y[i]
        centre = sum_d / weight
        cells.x[cell] = x[first] + centre
        own[cell, 0], own[cell, 1] = weight, sum_dd - sum_d * centre
        own[cell, 2], own[cell, 3] = sum_y, sum_dy - sum_y * centre
    for level in range(1, len(cells.table) // size):
        half, table = 1 << level - 1, cells.table[level * size :]
        for middle in range(half, count + 1, 2 * half):
            pivot = table[middle, 5] = cells.x[middle - 1]
            for step in (-1, 1):
                for reach in range(half if step < 0 else min(half - 1, count - middle)):
                    row = middle + step * (reach + 1)
                    cell, nearer, sums = row - (step > 0), table[row - step], table[row]
                    weight, d, sum_y = own[cell, 0], cells.x[cell] - pivot, own[cell, 2]
                    sums[0], sums[1] = nearer[0] + weight, nearer[1] + weight * d
                    sums[2], sums[3] = nearer[2] + own[cell, 1] + weight * d * d, nearer[3] + sum_y
                    sums[4], sums[5] = nearer[4] + own[cell, 3] + sum_y * d, pivot


def _first_of_cells(x: Floats, breaks: Floats) -> Ints:
    """Cells that are short in both count and width, and grow from single x at each break and end."""
    count = len(x)
    growing = FINE_REACH * _GROWTH ** np.arange(np.log(count / _COARSE_CELLS) / np.log(_GROWTH) - 8)
    reach = np.concatenate([np.arange(FINE_REACH), growing.astype(np.intp)])
    centres = np.concatenate([[0], x.searchsorted(breaks), [count]])[:, None]
    by_count = np.arange(_COARSE_CELLS) * count // _COARSE_CELLS
    by_width = x.searchsorted(np.linspace(x[0], x[-1], _COARSE_CELLS // 4))
    firsts = np.concatenate([by_count, by_width, (centres - reach).ravel(), (centres + reach).ravel()])
    return np.unique(firsts.clip(0, count - 1))

"""The range and the order of each row of a stack, in one pass."""

import math

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.kernels import Matrix, contiguous, kernel


def range_of_rows(values: Floats) -> tuple[Floats, Floats]:
    """The least and the greatest along the second axis, of values that are not NaN."""
    if values.ndim > 2:
        return values.min(axis=1), values.max(axis=1)
    low, high = ends = np.empty((2, len(values)))
    _fill_ranges(contiguous(values), ends)
    return low, high


@kernel
def _fill_ranges(values: Matrix, ends: Matrix) -> None:
    for row in range(len(values)):
        low, high = math.inf, -math.inf
        for value in values[row]:
            low, high = value if value < low else low, value if value > high else high
        ends[0, row], ends[1, row] = low, high


@kernel
def count_falls(values: Matrix, or_ties: bool) -> int:
    """How many values are under the one before them."""
    count = 0
    for row in range(len(values)):
        own = values[row]
        for i in range(len(own) - 1):
            count += (own[i + 1] < own[i]) | (or_ties & (own[i + 1] == own[i]))
    return count


@kernel
def are_moderate(values: Matrix, largest: float) -> bool:
    """Whether the greatest size in each row is 0, or between `largest` and its inverse."""
    for row in range(len(values)):
        too_large = large_enough = nonzero = 0
        for value in values[row]:
            too_large += abs(value) > largest
            large_enough += abs(value) >= 1 / largest
            nonzero += value != 0
        if too_large or (nonzero and not large_enough):
            return False
    return True

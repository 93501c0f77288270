"""A sample as the smoothers see it: in order of x, with ties in the input's order."""

from dataclasses import dataclass

import numpy as np

from curvesmith.fitting.arrays import Floats, Ints
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.kernels import contiguous


@dataclass(frozen=True)
class SortedSample:
    x: Floats  # (n,)
    y: Floats  # (series, n)
    weights: Floats | None  # (n,), at most 1
    order: Ints | None  # the input's row for each of these rows

    @staticmethod
    def of(sample: Sample, budget: Budget) -> "SortedSample":
        budget.spend(30.0 * sample.y.size, memory=80 * sample.y.size)
        x = sample.in_order(sample.x)[0]
        weights = (
            None if sample.weights is None else sample.in_order(sample.weights)[0] / sample.weights.max()
        )
        order = None if sample.order is None else sample.order[0]
        return SortedSample(contiguous(x), contiguous(sample.in_order(sample.y)), weights, order)

    @cached_property
    def has_ties(self) -> bool:
        return bool((self.x[1:] == self.x[:-1]).any())

    @cached_property
    def starts(self) -> Ints:
        """The first row of each distinct x."""
        return np.flatnonzero(np.append(True, self.x[1:] != self.x[:-1]))

    @property
    def distinct_x(self) -> Floats:
        return self.x[self.starts] if self.has_ties else self.x

    def mean_of_ties(self, values: Floats) -> Floats:
        """Per-row values as one for each distinct x, leaving out NaN."""
        if not self.has_ties:
            return values
        known = ~np.isnan(values)
        totals: Floats = np.add.reduceat(np.where(known, values, 0), self.starts, axis=1)
        return totals / np.add.reduceat(known, self.starts, axis=1, dtype=np.float64)

    def in_input_order(self, values: Floats) -> Floats:
        if self.order is None:
            return values
        restored = np.empty_like(values)
        restored[:, self.order] = values
        return restored

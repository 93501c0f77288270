"""A stack of series in order of x, as the search works on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np

from curvesmith.fitting.arrays import Floats, Ints, take_series
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.data.distributions import NORMAL
from curvesmith.fitting.problem.blocks import Blocks, stacked


@dataclass(frozen=True)
class Points:
    x: Floats  # (variables, 1 or series, n)
    y: Floats  # (series, n)
    roots: Floats | None = None  # (1 or series, n): square roots of the weights
    distribution: int = NORMAL
    # Where each of several outputs lies. They come in turn, and each is in order of x.
    spans: tuple[slice, ...] = (slice(None),)

    @property
    def n(self) -> int:
        return int(self.y.shape[1])

    @property
    def position(self) -> Floats:
        """The first variable."""
        position: Floats = self.x[0]
        return position

    @property
    def shares_design(self) -> bool:
        return self.x.shape[1] == 1 and (self.roots is None or len(self.roots) == 1)

    @cached_property
    def blocks(self) -> Blocks:
        blocks = stacked(self.x, self.y, self.roots)
        return blocks if self.distribution == NORMAL else blocks._replace(distribution=self.distribution)

    def weigh(self, values: Floats) -> Floats:
        return values if self.roots is None else values * self.roots

    def take(self, series: Ints | slice) -> "Points":
        if len(self.y) == 1:
            return self
        x = self.x if self.x.shape[1] == 1 else self.x[:, series]
        roots = None if self.roots is None else take_series(self.roots, series)
        return replace(self, x=x, y=self.y[series], roots=roots)

    def pick(self, columns: Ints) -> "Points":
        """The points at `columns`, (1 or series, m)."""
        if len(columns) == 1:
            return self._map(lambda array: array.take(columns[0], axis=-1))
        return self._map(
            lambda array: np.take_along_axis(array, columns[(None,) * (array.ndim - 2)], axis=-1)
        )

    def by_output(self) -> list["Points"]:
        return [self._map(itemgetter((..., span))) for span in self.spans]

    def _map(self, change: Callable[[Floats], Floats]) -> "Points":
        roots = None if self.roots is None else change(self.roots)
        return Points(change(self.x), change(self.y), roots, self.distribution)

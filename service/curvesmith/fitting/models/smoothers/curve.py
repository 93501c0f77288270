"""What every smoother returns: its smoothed values at the distinct x, joined by straight lines."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from curvesmith.fitting.arrays import Floats, Ints
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.covariance import Gradient
from curvesmith.fitting.curve import Curve, StoredCurve
from curvesmith.fitting.declarations import option, require_intact

StoredValues: TypeAlias = tuple[float | None, ...]


@dataclass(frozen=True)
class SmoothedCurve(Curve):
    """Level beyond its ends, and NaN wherever a neighbouring value is."""

    knots: Floats  # (count,), increasing
    coefficients: Floats  # (series, count): the values at the knots
    # The smoother's own estimate of a derivative at the knots, by order. Few requests need it.
    estimate_derivative: Callable[[int], Floats] | None = None

    def values(self, x: Floats) -> Floats:
        return self._interpolate(self.coefficients, x)

    def derivative(self, x: Floats, order: int) -> Floats:
        if self.estimate_derivative:
            slopes = self._interpolate(self.estimate_derivative(order), x)
        else:
            left = self._left_knots(x)
            rise = np.take_along_axis(self.coefficients, left + 1, 1) - np.take_along_axis(
                self.coefficients, left, 1
            )
            slopes = rise / (self.knots[left + 1] - self.knots[left]) * (order == 1)
        return np.where((x >= self.knots[0]) & (x <= self.knots[-1]), slopes, 0)

    def gradient(self, x: Floats) -> Gradient:
        left = self._left_knots(x[0])
        share = np.clip((x - self.knots[left]) / (self.knots[left + 1] - self.knots[left]), 0, 1)
        return Gradient(np.stack([1 - share, share], axis=-1), left)

    def store(self, index: int) -> "StoredSmoothedCurve":
        estimate = self.estimate_derivative
        return StoredSmoothedCurve(
            x=tuple(self.knots.tolist()),
            y=_with_nulls(self.coefficients[index]),
            derivatives=(_with_nulls(estimate(1)[index]), _with_nulls(estimate(2)[index]))
            if estimate
            else None,
        )

    @property
    def point_work(self) -> float:
        return 30.0

    def landmarks(self) -> Floats:
        return self.knots

    def _interpolate(self, at_knots: Floats, x: Floats) -> Floats:
        rows = np.broadcast_to(x, (len(at_knots), x.shape[1]))
        return np.array(
            [np.interp(row, self.knots, known) for row, known in zip(rows, at_knots, strict=True)]
        )

    def _left_knots(self, x: Floats) -> Ints:
        return np.searchsorted(self.knots[1:-1], x, side="right")


@dataclass(frozen=True, kw_only=True)
class StoredSmoothedCurve(StoredCurve):
    """Smoothed values, to be joined by straight lines."""

    kind: Literal["smoothed"] = "smoothed"
    x: tuple[float, ...] = option("Increasing positions, in the model's x.")
    y: tuple[float | None, ...] = option("The smoothed value at each position; null where there is none.")
    derivatives: tuple[StoredValues, StoredValues] | None = option(
        "The first and the second derivative at each position, where the smoother estimates them.", None
    )

    def restore(self, variables: tuple[str, ...], budget: Budget) -> SmoothedCurve:
        columns = (self.y, *(self.derivatives or ()))
        require_intact(len(variables) == 1, "a smoother has one variable")
        require_intact(all(len(column) == len(self.x) for column in columns), "its lists differ in length")
        knots = np.array(self.x)
        require_intact(len(knots) > 1 and (knots[1:] > knots[:-1]).all(), "its x does not increase")
        by_order = np.array(columns, np.float64)[:, None]
        return SmoothedCurve(
            knots, by_order[0], (lambda order: by_order[order]) if self.derivatives else None
        )


def _with_nulls(values: Floats) -> StoredValues:
    stored = values.astype(object)
    stored[~np.isfinite(values)] = None
    return tuple(stored)

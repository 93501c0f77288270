"""Rows as they were sent, and the way back to them from a sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from curvesmith.fitting.arrays import Flags, Floats, Ints, take_series
from curvesmith.fitting.data.axis import Axis, Position, Positions
from curvesmith.fitting.data.distributions import Distribution
from curvesmith.fitting.data.sample import Loss, Sample, Settings
from curvesmith.fitting.errors import FitError, pointer_to

WeightRule: TypeAlias = Literal["1/x", "1/x^2", "1/y", "1/y^2", "1/fit", "1/fit^2"]
Failures: TypeAlias = dict[int, FitError]

_PER_ROW = ("x", "y", "sigma", "weights", "x_sigma", "trials", "excluded", "outliers", "y_covariance")


@dataclass(frozen=True)
class Observations:
    """Series with the same number of rows, as they were sent. NaN or NaT stands for null."""

    indices: Ints  # each series' place in the request
    x: Positions  # (1 or series, rows), or (1 or series, rows, variables)
    y: Floats  # (series, rows)
    sigma: Floats | None = None  # (1 or series, 1 or rows), as are the next two
    weights: Floats | None = None
    x_sigma: Floats | None = None
    variables: tuple[str, ...] = ("x",)
    trials: Floats | None = None  # shaped like `sigma`
    excluded: Flags | None = None  # (1 or series, rows), as is the next
    outliers: Flags | None = None  # that a robust fit has found, and that this one leaves out
    y_covariance: Floats | None = None  # (1 or series, rows, rows)
    outputs: tuple[str, ...] = ()  # the names of y's columns; the rows then come once for each, in turn

    def locate(self, field: str, index: int) -> tuple[int, str]:
        """A row's index as it was sent, and the pointer to its value of `field`."""
        output, row = divmod(index, self.y.shape[1] // (len(self.outputs) or 1))
        return row, pointer_to(field, *(self.outputs[output : output + 1] if field == "y" else ()), row)

    def take(self, which: Ints | slice) -> "Observations":
        taken: dict[str, Any] = {name: take_series(values, which) for name, values in self._arrays()}
        taken["y"] = self.y[which]
        return replace(self, indices=self.indices[which], **taken)

    def pick(self, rows: Ints) -> "Observations":
        """The chosen rows of every series."""
        long: dict[str, Any] = {
            name: values[:, rows] for name, values in self._arrays() if values.shape[1] > 1
        }
        if "y_covariance" in long:
            long["y_covariance"] = long["y_covariance"][:, :, rows]
        return replace(self, **long)

    @property
    def set_aside(self) -> Flags | None:
        """The rows that are left out of the fit and keep their residuals."""
        if self.excluded is None or self.outliers is None:
            return self.outliers if self.excluded is None else self.excluded
        return self.excluded | self.outliers

    def _arrays(self) -> Iterator[tuple[str, NDArray[Any]]]:
        return ((name, values) for name in _PER_ROW if (values := getattr(self, name)) is not None)


@dataclass(frozen=True)
class Preparation:
    """How rows become a sample."""

    weight_rule: WeightRule | None = None
    log_scale: bool = False
    fit_range: Sequence[Position] | None = None
    loss: Loss = "squares"
    settings: Settings = Settings()
    distribution: Distribution = "normal"
    sorts: bool = False  # whether the sample must be in order of x

    @property
    def weights_follow_fit(self) -> bool:
        return self.weight_rule in ("1/fit", "1/fit^2")


@dataclass(frozen=True)
class Rows:
    """A sample beside the rows that it came from, so that results can go back to their places."""

    sent: Observations  # but events have become proportions, with their trials as weights
    x: Floats  # the model's x of every row
    used: Flags | None  # (1 or series, rows); None when all are
    dropped: Flags | None  # left out for a null or a zero weight, as opposed to `fit_range`
    sample: Sample
    order: Ints | None = None  # (1 or series, n): where the sample is sorted, each row's place among the used

    def take(self, which: Ints | slice) -> "Rows":
        used, dropped, order = (
            None if each is None else take_series(each, which)
            for each in (self.used, self.dropped, self.order)
        )
        x = take_series(self.x, which)
        return Rows(self.sent.take(which), x, used, dropped, self.sample.take(which), order)

    def keep(self, values: Floats) -> Floats:
        """Values of every row, cut down to the sample's."""
        return kept_rows(values, self.used, self.sent.y.shape[1], self.order)

    def restore(self, values: Floats, others: Floats | float = np.nan) -> Floats:
        """Values of the sample's rows, put back among all the rows."""
        if self.used is None:
            return values
        if self.order is not None:
            values = np.take_along_axis(values, self.order.argsort(axis=1), axis=1)
        shape = self.sent.y.shape
        result = np.full(shape, others)
        result[np.broadcast_to(self.used, shape)] = np.broadcast_to(values, self.sample.y.shape).ravel()
        return result


def rule_weights(rule: WeightRule, x: Floats, y: Floats, axis: Axis) -> Floats:
    """The rule's weight at each point. x is the model's, but the rule means the caller's own.

    For a rule in the fit, y is the curve's.
    """
    base = axis.to_positions(x) if "x" in rule else y
    return 1 / base**2 if rule.endswith("2") else 1 / base


def kept_rows(values: NDArray[Any], used: Flags | None, rows: int, order: Ints | None = None) -> NDArray[Any]:
    if order is not None:
        return np.take_along_axis(kept_rows(values, used, rows), order, axis=1)
    if values.shape[1] != rows:
        values = np.repeat(values, rows, axis=1)
    if used is None:
        return values
    if len(used) == 1:
        return values.compress(used[0], axis=1)
    rest = values.shape[2:]
    return np.broadcast_to(values, used.shape + rest)[used].reshape(len(used), int(used[0].sum()), *rest)

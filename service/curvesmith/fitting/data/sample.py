"""The points that an engine fits: finite float64, with every unusable row already left out."""

from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np

from curvesmith.fitting.arrays import Floats, Ints, take_series
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.data.axis import Axis
from curvesmith.fitting.data.distributions import Distribution
from curvesmith.fitting.data.extremes import count_falls, range_of_rows
from curvesmith.fitting.errors import TooFewPoints
from curvesmith.fitting.kernels import contiguous

Loss: TypeAlias = Literal["squares", "huber", "bisquare"]
Correlation: TypeAlias = Literal["auto", "none", "ar1"]
Search: TypeAlias = Literal["global", "local"]

OUTPUT = "#output"  # with several outputs, the last variable: 0, 1, ... No formula can hold this name.


@dataclass(frozen=True)
class Settings:
    """How to choose among optima."""

    search: Search = "global"
    confidence: float = 0.95  # at which the data rejects one
    scale_errors: bool = False  # whether that test takes the variance from the residuals despite a sigma


@dataclass(frozen=True)
class Sample:
    """A stack of series of one length, in the input's row order. Engines minimise Σ weights·(y − fit)²."""

    x: Floats  # (1 or series, n); with several variables, (1 or series, n, variables)
    y: Floats  # (series, n); ln y when `log_scale`
    weights: Floats | None = None  # (1 or series, n), positive: inverse variances of `y`
    axis: Axis = field(default_factory=Axis)
    variables: tuple[str, ...] = ("x",)
    log_scale: bool = False
    known_variance: bool = False  # the weights are 1/sigma², not merely relative
    x_sigma: Floats | None = None  # broadcasts to x
    # Where that has trials, y holds proportions and the weights are the trials.
    distribution: Distribution = "normal"
    loss: Loss = "squares"
    # For correlated errors, (1 or series, n, band): row i weighs the `band` residuals that end at i, to give
    # residuals that are independent and of unit weight. `weights` then only guide the search for starts.
    whitening: Floats | None = None
    settings: Settings = Settings()
    # (series,): what a penalty is measured against instead of the mean weight, which zero counts swamp.
    typical_weight: Floats | None = None
    outputs: tuple[str, ...] = ()  # the rows are each one's in turn, and the last variable is `OUTPUT`

    @property
    def is_plain(self) -> bool:
        """Whether the noise is normal, independent and in y alone, which every model can fit."""
        return self.x_sigma is None and self.whitening is None and self.distribution == "normal"

    @property
    def series(self) -> int:
        return len(self.y)

    @property
    def n(self) -> int:
        return int(self.y.shape[1])

    @property
    def shares_design(self) -> bool:
        """Whether all series have the same x and weights, so that one factorisation serves them all."""
        return len(self.x) == 1 and (self.weights is None or len(self.weights) == 1)

    @cached_property
    def x_range(self) -> tuple[Floats, Floats]:
        """The least and the greatest x: each (1 or series,), or (1 or series, variables)."""
        return range_of_rows(self.x)

    @cached_property
    def order(self) -> Ints | None:
        """Indices that sort a single variable, ties in input order; None when it is sorted already."""
        if not count_falls(contiguous(self.x), False):
            return None
        order = np.argsort(self.x, axis=1)  # several times as quick as a stable sort
        has_ties = count_falls(np.take_along_axis(self.x, order, axis=1), True)
        return np.argsort(self.x, axis=1, kind="stable") if has_ties else order

    def in_order(self, values: Floats) -> Floats:
        """Per-row values, (1 or series, n), in order of x."""
        return values if self.order is None else np.take_along_axis(values, self.order, axis=1)

    def take(self, which: Ints | slice) -> "Sample":
        return replace(
            self,
            x=take_series(self.x, which),
            y=self.y[which],
            weights=None if self.weights is None else take_series(self.weights, which),
            x_sigma=None if self.x_sigma is None else take_series(self.x_sigma, which),
            typical_weight=None if self.typical_weight is None else self.typical_weight[which],
            whitening=None if self.whitening is None else take_series(self.whitening, which),
        )

    def reweighted(self, weights: Floats) -> "Sample":
        return self._on_same_x(replace(self, weights=weights))

    def with_y(self, y: Floats) -> "Sample":
        return self._on_same_x(replace(self, y=y))

    def _on_same_x(self, other: "Sample") -> "Sample":
        """Spare `other` from sorting and scanning x again."""
        vars(other).update({name: vars(self)[name] for name in ("x_range", "order") if name in vars(self)})
        return other

    def require_points(self, needed: int, model: str) -> None:
        if self.n < needed:
            raise TooFewPoints(
                f"{model} needs at least {needed:,} usable points and there are {self.n:,}; "
                "send more points or choose a simpler model."
            )

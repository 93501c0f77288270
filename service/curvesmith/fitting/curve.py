"""The one thing that every engine returns. All else is written once against it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.covariance import Gradient
from curvesmith.fitting.declarations import Declared


class Curve(ABC):
    """An immutable stack of fitted curves.

    x is the model's x, finite and shaped like `Sample.x`. Results are in the units of y, with NaN
    where the curve is undefined. Any real x is allowed: a curve knows its own way of extending.
    """

    coefficients: Floats  # (series, count), in whatever coordinates the curve is computed from

    @abstractmethod
    def values(self, x: Floats) -> Floats:
        """(series, m)."""

    @abstractmethod
    def derivative(self, x: Floats, order: int) -> Floats:
        """The first or second derivative in a single variable: (series, m)."""

    @abstractmethod
    def gradient(self, x: Floats) -> Gradient:
        """Derivatives of `values` with respect to `coefficients`. Callers pass x in blocks."""

    @abstractmethod
    def store(self, index: int) -> "StoredCurve":
        """One series of the stack, in a form that restores to exactly the same values."""

    @property
    def point_work(self) -> float:
        """The work of one value, in the budget's units."""
        return 5.0 * int(self.coefficients.shape[1])

    def landmarks(self) -> Floats:
        """The x of kinks, knots and narrow features of the first series, which a grid must not step over."""
        return np.empty(0)

    def equations(self, variables: Sequence[str]) -> list[str] | None:
        """Each series' right-hand side in the formula syntax, with `variables` as the text for x."""
        return None


class StoredCurve(Declared, ABC):
    """One curve as users keep it: a frozen dataclass with a `kind`. Its fields are a released format."""

    @abstractmethod
    def restore(self, variables: tuple[str, ...], budget: Budget) -> Curve:
        """A stack of one. The fields are untrusted: check them with `require_intact`."""

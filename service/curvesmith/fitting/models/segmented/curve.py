"""Straight lines joined at breaks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from curvesmith.fitting.arrays import Floats, Ints
from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.covariance import Gradient
from curvesmith.fitting.curve import Curve, StoredCurve
from curvesmith.fitting.declarations import option, require_intact
from curvesmith.fitting.formula.writing import write_numbers


@dataclass(frozen=True)
class SegmentedCurve(Curve):
    """One series. It is computed from an anchor in the data, so a distant x = 0 costs no digits."""

    anchor: float
    coefficients: Floats  # (1, 2·segments): the height at the anchor, the slopes, then the breaks

    @property
    def slopes(self) -> Floats:
        return self.coefficients[0, 1 : self.coefficients.shape[1] // 2 + 1]

    @property
    def breaks(self) -> Floats:
        return self.coefficients[0, self.coefficients.shape[1] // 2 + 1 :]

    @cached_property
    def knots(self) -> Floats:
        """Where each segment starts."""
        return np.append(self.anchor, self.breaks)

    @cached_property
    def heights(self) -> Floats:
        rises = np.append(0, self.slopes[:-1] * np.diff(self.knots))
        return np.asarray(self.coefficients[0, 0] + rises.cumsum())

    def values(self, x: Floats) -> Floats:
        segment = self.breaks.searchsorted(x)
        return self.heights[segment] + self.slopes[segment] * (x - self.knots[segment])

    def derivative(self, x: Floats, order: int) -> Floats:
        """At a break, that of the segment on its left."""
        return self.slopes[self.breaks.searchsorted(x)] if order == 1 else np.zeros(x.shape)

    def gradient(self, x: Floats) -> Gradient:
        return Gradient(self.gradient_on(self.breaks.searchsorted(x), x))

    def gradient_on(self, segment: Ints, x: Floats) -> Floats:
        """The gradient of the given segments' lines, wherever x lies."""
        order = np.arange(len(self.slopes))
        passed, current = segment[..., None] > order, segment[..., None] == order
        runs = passed * np.append(np.diff(self.knots), 0) + current * (x[..., None] - self.knots)
        return np.concatenate(
            [np.ones((*x.shape, 1)), runs, passed[..., :-1] * -np.diff(self.slopes)], axis=-1
        )

    def store(self, index: int) -> "StoredSegmentedCurve":
        return StoredSegmentedCurve(
            anchor=self.anchor,
            height=float(self.coefficients[0, 0]),
            slopes=tuple(self.slopes.tolist()),
            breaks=tuple(self.breaks.tolist()),
        )

    def landmarks(self) -> Floats:
        return self.breaks

    def equations(self, variables: Sequence[str]) -> list[str]:
        x = variables[0]
        # Written about x = 0, unless that is so far away that the line would lose digits.
        centre = self.anchor if abs(self.anchor) > 1e3 * (self.knots[-1] - self.anchor) else 0.0
        height, slope, about = write_numbers(np.array([self.line_at(centre), self.slopes[0], centre]))
        terms = [height, f"{slope}*({x} - {about})" if centre else f"{slope}*{x}"]
        hinges = zip(write_numbers(np.diff(self.slopes)), write_numbers(self.breaks), strict=True)
        terms += [f"{bend}*max({x} - {at}, 0)" for bend, at in hinges]
        return [" + ".join(terms).replace("+ -", "- ").replace("- -", "+ ")]

    def line_at(self, x: float) -> float:
        """The height of the first segment's line."""
        return float(self.coefficients[0, 0] + self.slopes[0] * (x - self.anchor))


@dataclass(frozen=True, kw_only=True)
class StoredSegmentedCurve(StoredCurve):
    """Joined lines. The covariance is that of the height, the slopes and the breaks, in that order."""

    kind: Literal["segmented"] = "segmented"
    anchor: float = option("An x on the first segment.")
    height: float = option("The curve's value at the anchor.")
    slopes: tuple[float, ...] = option("One for each segment, from the left.")
    breaks: tuple[float, ...] = option("Where the segments meet, in increasing order.")

    def restore(self, variables: tuple[str, ...], budget: Budget) -> SegmentedCurve:
        require_at_most(len(self.slopes), budget.limits.segments, "segments", "/curve")
        require_intact(len(variables) == 1, "joined lines have one variable")
        require_intact(len(self.slopes) == len(self.breaks) + 1, "its slopes do not match its breaks")
        curve = SegmentedCurve(self.anchor, np.array([[self.height, *self.slopes, *self.breaks]]))
        require_intact((np.diff(curve.knots) > 0).all(), "its breaks do not increase")
        return curve

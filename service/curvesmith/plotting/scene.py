"""What a picture shows. Arrays are one-dimensional, NaN is a gap, and dates are days since 1970."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

from curvesmith.fitting.arrays import Flags, Floats

Range: TypeAlias = tuple[float, float]
Band: TypeAlias = tuple[Floats, Floats]

PNG_SCALE = 2  # image pixels to one of the layout's, for print and for dense screens


@dataclass(frozen=True)
class Points:
    x: Floats
    y: Floats
    sigma: Floats | None = None
    x_sigma: Floats | None = None

    def take(self, which: Flags) -> "Points":
        errors = (None if values is None else values[which] for values in (self.sigma, self.x_sigma))
        return Points(self.x[which], self.y[which], *errors)


@dataclass(frozen=True)
class Trace:
    """The fitted curve and what goes with it, at ascending x."""

    x: Floats
    y: Floats | None
    outside: Flags  # beyond the data
    confidence: Band | None = None
    prediction: Band | None = None
    parts: Floats | None = None  # (parts, points): they add up to y
    label: str = "Fit"


@dataclass(frozen=True)
class Panel:
    name: str
    caption: str = ""
    caution: str = ""  # why the fit failed or is in doubt
    data: Points | None = None
    unused: Points | None = None  # rows that took no part in the fit
    trace: Trace | None = None
    residuals: Points | None = None


@dataclass(frozen=True, kw_only=True)
class Scene:
    panels: tuple[Panel, ...]
    x_range: Range
    has_dates: bool
    log_x: bool
    log_y: bool
    title: str
    x_label: str
    y_label: str
    confidence: float
    panel_size: tuple[int, int]  # in CSS pixels, residuals included
    format: Literal["svg", "png"]


def arrangement(panels: int) -> tuple[int, int]:
    """Rows and columns: near a square, and no wider than a page can take until there are many."""
    columns = 3 if panels == 3 else min(math.ceil(math.sqrt(panels)), 5)
    return math.ceil(panels / columns), columns

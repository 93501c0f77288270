"""Draws points, curves and bands. The axes run from 0 to 1 both ways, so any unit draws alike."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from curvesmith.fitting.arrays import Flags, Floats, Ints
from curvesmith.plotting.scales import Scale
from curvesmith.plotting.scene import Band, Points, Trace
from curvesmith.plotting.thinning import density, lonely

POINTS = "#27496d"
UNUSED = "#98a1ad"
CURVE = "#d9500f"
PARTS = ("#2a8f86", "#8763b8", "#a8861d")
# From the bottom up. A crowd of points would bury the curve, so it goes underneath.
_PREDICTION, _MANY_POINTS, _PARTS, _CONFIDENCE, _CURVE, _FEW_POINTS = range(2, 8)
_CROWDED = 300  # points
_FAR = 50  # axis lengths; as good as infinitely far, and safe for the renderer


@dataclass
class Canvas:
    """One pair of axes. `legend` gathers an artist for each label that was drawn."""

    axes: Axes
    across: Scale
    up: Scale
    size: tuple[int, int]  # pixels
    name: str  # makes the ids in an SVG unique
    most_markers: int
    legend: dict[str, Artist] = field(default_factory=dict)
    crowd: int = 0  # the most points drawn at once so far

    def draw_points(self, points: Points, label: str, colour: str = POINTS) -> None:
        x, y = self.across.shares(points.x), self.up.shares(points.y)
        shown = np.flatnonzero((x >= 0) & (x <= 1) & (y >= 0) & (y <= 1))
        if not shown.size:
            return
        self.crowd = max(self.crowd, shown.size)
        diameter = float(np.interp(np.log10(self.crowd), [1.3, 2.2, 3.3], [4.8, 3.5, 2.0]))
        diameter *= min(1, (self.size[0] / 560) ** 0.4)
        order, opacity = (_FEW_POINTS, 0.9) if self.crowd <= _CROWDED else (_MANY_POINTS, 0.6)
        if shown.size > self.most_markers:
            alone = lonely(x[shown], y[shown], *self.size)
            crowded, shown = shown[~alone], shown[alone]
            self._draw_density(x[crowded], y[crowded], colour)
            diameter, opacity = 2.4, 0.7
        else:
            self._draw_error_bars(points, shown, color=colour, zorder=order, alpha=0.8 * opacity**2)
        look: dict[str, Any] = {"ms": diameter, "mew": 0, "color": colour, "alpha": opacity, "zorder": order}
        (self.legend[label],) = self.axes.plot(x[shown], y[shown], "o", gid=self._id(label), **look)

    def _draw_density(self, x: Floats, y: Floats, colour: str) -> None:
        ink = density(x, y, *self.size)
        image = np.empty((*ink.shape, 4), np.uint8)
        image[..., :3] = np.multiply(to_rgb(colour), 255)
        image[..., 3] = 255 * ink
        self.axes.imshow(
            image,
            extent=(0, 1, 0, 1),
            origin="lower",
            aspect="auto",
            interpolation="none",
            zorder=_MANY_POINTS,
        )

    def _draw_error_bars(self, points: Points, shown: Ints, **look: Any) -> None:
        x, y = points.x[shown, None], points.y[shown, None]
        ends = np.array([-1, 1, np.nan])  # NaN lifts the pen, so all the bars are one path
        bars = [(x + 0 * ends, y + points.sigma[shown, None] * ends)] if points.sigma is not None else []
        if points.x_sigma is not None:
            bars.append((x + points.x_sigma[shown, None] * ends, y + 0 * ends))
        if bars:
            bar_x, bar_y = np.concatenate(bars, axis=1).reshape(2, -1)
            across, up = _near(self.across.shares(bar_x)), _near(self.up.shares(bar_y))
            self.axes.plot(across, up, lw=0.8, gid=self._id("error bars"), **look)

    def draw_trace(self, trace: Trace, confidence: float) -> None:
        x = self.across.shares(trace.x)
        if trace.y is not None:
            y = _near(self.up.shares(trace.y))
            # A leap from beyond one edge to beyond the other is a pole, not a stroke of the curve.
            x[1:][(np.minimum(y[1:], y[:-1]) < 0) & (np.maximum(y[1:], y[:-1]) > 1)] = np.nan
            self._draw_curve(x, np.where(trace.outside, np.nan, y), trace.label, "-")
            beyond = _with_ends(trace.outside & ~np.isnan(y))
            self._draw_curve(x, np.where(beyond, y, np.nan), "Extrapolated", "--")
        level = f"{100 * confidence:.6g}%"
        if trace.confidence:
            self._draw_band(x, trace.confidence, "confidence", level, alpha=0.25, zorder=_CONFIDENCE)
        if trace.prediction:
            self._draw_band(x, trace.prediction, "prediction", level, alpha=0.11, zorder=_PREDICTION)
            for edge in trace.prediction if self.crowd > _CROWDED else ():  # the points cover the band itself
                self.axes.plot(x, _near(self.up.shares(edge)), lw=0.8, color=CURVE, zorder=_CONFIDENCE)
        for index, part in enumerate(() if trace.parts is None else trace.parts):
            visible = _with_ends(np.abs(part) > 1e-4 * np.nanmax(np.abs(part), initial=0))
            y, colour = np.where(visible, _near(self.up.shares(part)), np.nan), PARTS[index % len(PARTS)]
            (line,) = self.axes.plot(
                x, y, lw=0.9, color=colour, zorder=_PARTS, gid=self._id(f"basis {index}")
            )
            self.legend.setdefault("Components", line)

    def _draw_curve(self, x: Floats, y: Floats, label: str, style: str) -> None:
        if not np.isnan(y).all():
            (self.legend[label],) = self.axes.plot(
                x, y, style, lw=1.7, color=CURVE, zorder=_CURVE, gid=self._id(label)
            )

    def _draw_band(self, x: Floats, band: Band, name: str, level: str, **look: Any) -> None:
        lower, upper = (self.up.shares(edge).clip(-0.1, 1.1) for edge in band)
        if not np.isnan(lower + upper).all():
            self.legend[f"{level} {name}"] = self.axes.fill_between(
                x, lower, upper, color=CURVE, lw=0, gid=self._id(name), **look
            )

    def draw_zero(self) -> None:
        self.axes.axhline(self.up.shares(np.zeros(1))[0], lw=0.9, color=CURVE, zorder=_CURVE)

    def _id(self, label: str) -> str:
        return f"{self.name}-{label.lower().replace(' ', '-')}"


def _near(shares: Floats) -> Floats:
    return shares.clip(-_FAR, _FAR)


def _with_ends(stretches: Flags) -> Flags:
    """Each stretch with the point on either side, so that it joins what it leaves."""
    return np.convolve(stretches, [1, 1, 1])[1:-1] > 0

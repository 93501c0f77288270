"""Draws points, curves and bands. The axes run from 0 to 1 both ways, so any unit draws alike."""

from dataclasses import dataclass, field

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from curvesmith.fitting.arrays import Floats
from curvesmith.plotting.scales import Scale
from curvesmith.plotting.scene import Points, Trace
from curvesmith.plotting.thinning import density, lonely

POINTS = "#27496d"
UNUSED = "#98a1ad"
CURVE = "#d9500f"
BASIS = ("#2a8f86", "#8763b8", "#a8861d")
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

    def draw_points(self, points: Points, label: str, colour: str = POINTS) -> None:
        x, y = self.across.shares(points.x), self.up.shares(points.y)
        shown = np.flatnonzero((x >= 0) & (x <= 1) & (y >= 0) & (y <= 1))
        if not shown.size:
            return
        count = shown.size
        diameter = float(
            np.interp(np.log10(count), [1.3, 2.2, 3.3], [4.8, 3.5, 2.0]) * min(1, (self.size[0] / 560) ** 0.4)
        )
        order = 6 if count <= 300 else 3  # a dense cloud would bury the curve, so it goes underneath
        if count > self.most_markers:
            self._draw_density(x[shown], y[shown], colour, order)
            shown = shown[lonely(x[shown], y[shown], *self.size)]
            diameter, opacity = 2.6, 0.9
        else:
            opacity = 0.9 if count <= 300 else 0.6
            self._draw_error_bars(points, shown, colour, order, opacity)
        (self.legend[label],) = self.axes.plot(
            x[shown],
            y[shown],
            "o",
            ms=diameter,
            mew=0,
            color=colour,
            alpha=opacity,
            zorder=order,
            gid=self._id(label),
        )

    def _draw_density(self, x: Floats, y: Floats, colour: str, order: int) -> None:
        ink = density(x, y, *self.size)
        image = np.empty((*ink.shape, 4), np.uint8)
        image[..., :3] = np.multiply(to_rgb(colour), 255)
        image[..., 3] = 255 * ink
        self.axes.imshow(
            image, extent=(0, 1, 0, 1), origin="lower", aspect="auto", interpolation="none", zorder=order
        )

    def _draw_error_bars(
        self, points: Points, shown: np.ndarray, colour: str, order: int, opacity: float
    ) -> None:
        x, y = points.x[shown, None], points.y[shown, None]
        ends = np.array([-1, 1, np.nan])  # NaN lifts the pen, so all the bars are one path
        bars = [(x + 0 * ends, y + points.sigma[shown, None] * ends)] if points.sigma is not None else []
        if points.x_sigma is not None:
            bars.append((x + points.x_sigma[shown, None] * ends, y + 0 * ends))
        if bars:
            bar_x, bar_y = np.concatenate(bars, axis=1).reshape(2, -1)
            self.axes.plot(
                _near(self.across.shares(bar_x)), _near(self.up.shares(bar_y)),
                lw=0.8, color=colour, alpha=opacity**2 * 0.8, zorder=order, gid=self._id("error bars"),
            )  # fmt: skip

    def draw_trace(self, trace: Trace, confidence: float) -> None:
        x = self.across.shares(trace.x)
        whole = ~np.isnan(x)
        if trace.y is not None:
            y = _near(self.up.shares(trace.y))
            # A leap from beyond one edge to beyond the other is a pole, not a stroke of the curve.
            whole[1:] = ~((np.minimum(y[1:], y[:-1]) < 0) & (np.maximum(y[1:], y[:-1]) > 1))
            y = np.where(whole, y, np.nan)
            reaching = (
                np.convolve(trace.outside, [1, 1, 1])[1:-1] > 0
            )  # the dashes start at the last point inside
            self._draw_line(x, np.where(trace.outside, np.nan, y), trace.label, "-")
            self._draw_line(x, np.where(reaching, y, np.nan), "Extrapolated", "--")
        for name, band, opacity in (
            ("confidence", trace.confidence, 0.25),
            ("prediction", trace.prediction, 0.11),
        ):
            if band is None:
                continue
            lower, upper = (self.up.shares(edge).clip(-0.1, 1.1) for edge in band)
            if (known := whole & ~np.isnan(lower + upper)).any():
                self.legend[f"{100 * confidence:.6g}% {name}"] = self.axes.fill_between(
                    x,
                    lower,
                    upper,
                    where=known,
                    color=CURVE,
                    alpha=opacity,
                    lw=0,
                    zorder=2 if name == "prediction" else 4,
                    gid=self._id(name),
                )
        if trace.basis is not None:
            for index, function in enumerate(trace.basis):
                seen = (
                    np.convolve(np.abs(function) > 1e-4 * np.nanmax(np.abs(function), initial=0), [1, 1, 1])[
                        1:-1
                    ]
                    > 0
                )
                (line,) = self.axes.plot(
                    x, np.where(seen, _near(self.up.shares(function)), np.nan),
                    lw=0.9, color=BASIS[index % len(BASIS)], zorder=3.5, gid=self._id(f"basis {index}"),
                )  # fmt: skip
                self.legend.setdefault("Basis functions", line)

    def _draw_line(self, x: Floats, y: Floats, label: str, style: str) -> None:
        if not np.isnan(y).all():
            (self.legend[label],) = self.axes.plot(
                x, y, style, lw=1.7, color=CURVE, zorder=5, gid=self._id(label)
            )

    def draw_zero(self) -> None:
        self.axes.axhline(self.up.shares(np.zeros(1))[0], lw=0.9, color=CURVE, zorder=5)

    def _id(self, label: str) -> str:
        return f"{self.name}-{label.lower().replace(' ', '-')}"


def _near(shares: Floats) -> Floats:
    return shares.clip(-_FAR, _FAR)

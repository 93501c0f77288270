"""Lays a scene out and writes it as SVG or PNG. Lengths are CSS pixels, counted from the top left."""

import warnings
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from curvesmith.plotting.layers import UNUSED, Canvas
from curvesmith.plotting.lettering import PIXELS_PER_POINT, printable, text_width, wrapped
from curvesmith.plotting.scales import Scale, residual_scale, x_scale, y_scale
from curvesmith.plotting.scene import PNG_SCALE, Panel, Scene, arrangement
from curvesmith.plotting.ticks import Ticks, date_ticks, number_ticks

INK, MUTED, CAUTION = "#1a2230", "#5d6675", "#9a4a00"
TITLE_SIZE, LABEL_SIZE, SMALL_SIZE = 12.5, 9.5, 8.5  # points
STYLE = {
    "text.parse_math": False,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],  # the first comes with matplotlib
    "font.size": SMALL_SIZE,
    "svg.fonttype": "none",  # text stays text, which viewers draw in any script
    "svg.hashsalt": "curvesmith",  # ids are otherwise random
    "axes.edgecolor": "#a9aeb7",
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ecebe7",
    "grid.linewidth": 0.6,
    "lines.solid_capstyle": "butt",
    "lines.dashed_pattern": (3.0, 2.0),
}

_PAD = 14
_LINE = 17
_GAP = 12  # between a panel's curve and its residuals
_TICK_ROOM = 24
_RESIDUAL_SHARE = 0.24
_MOST_MARKERS, _MOST_MARKERS_IN_ALL = 3_000, 30_000


def render(scene: Scene) -> bytes:
    """Not thread-safe: matplotlib's settings are global. The default style overrules any matplotlibrc."""
    with style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing|Matplotlib currently does not support|AutoDateLocator"
        )
        figure = Sheet(scene).draw()
        output = BytesIO()
        title = printable(scene.title or scene.panels[0].name)
        unsigned = (
            {"Date": None, "Creator": None, "Type": None, "Format": None}
            if scene.format == "svg"
            else {"Software": None}
        )
        figure.savefig(output, format=scene.format, dpi=96 * PNG_SCALE, metadata={"Title": title, **unsigned})
    return output.getvalue()


@dataclass(frozen=True)
class Strip:
    """One row of axes that every panel has: the curve's or the residuals'."""

    name: str
    label: list[str]
    scale: Scale
    ticks: Ticks
    top: float
    height: float


class Sheet:
    """Panels of one size, on the same scales, under a title and over a legend."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.rows, self.columns = arrangement(len(scene.panels))
        self.cell_width, self.cell_height = scene.panel_size
        self.width = self.columns * self.cell_width
        self.title = wrapped(scene.title, self.width - 2 * _PAD, TITLE_SIZE, "bold", most_lines=2)
        self.top = _PAD + 23 * len(self.title)
        self.figure = Figure(dpi=96)
        self.legend: dict[str, Artist] = {}

        heading = _LINE * (2 + any(panel.caution for panel in scene.panels)) + 4
        self.x_label = wrapped(scene.x_label, self.cell_width - 120, LABEL_SIZE, most_lines=2)
        self.strips = self._strips(
            heading, self.cell_height - heading - _TICK_ROOM - _LINE * max(1, len(self.x_label)) - _PAD
        )
        self.label_room = _LINE * max(len(strip.label) for strip in self.strips)
        widest = max(
            (text_width(label, SMALL_SIZE) for strip in self.strips for label in strip.ticks.labels),
            default=0,
        )
        self.left = _PAD + self.label_room + widest + 10
        self.plot_width = self.cell_width - self.left - _PAD - 4
        self.across = x_scale(scene)
        self.x_ticks = self._x_ticks()
        self.height = self.top + self.rows * self.cell_height + self._legend_room

    @property
    def _legend_room(self) -> int:
        return 22 if self.width >= 700 else 40

    def _strips(self, top: float, height: float) -> list[Strip]:
        def strip(name: str, label: str, scale: Scale, top: float, height: float) -> Strip:
            lines = wrapped(label, height + _GAP, LABEL_SIZE, most_lines=2)
            return Strip(name, lines, scale, number_ticks(scale, max(3, round(height / 42))), top, height)

        panels = self.scene.panels
        if not any(panel.residuals for panel in panels):
            return [strip("curve", self.scene.y_label, y_scale(self.scene), top, height)]
        if not any(panel.data or panel.trace for panel in panels):
            return [strip("residuals", "Residual", residual_scale(self.scene), top, height)]
        lower = max(48, _RESIDUAL_SHARE * height)
        return [
            strip("curve", self.scene.y_label, y_scale(self.scene), top, height - lower - _GAP),
            strip("residuals", "Residual", residual_scale(self.scene), top + height - lower, lower),
        ]

    def _x_ticks(self) -> Ticks:
        """As many as have room for their labels."""
        for count in range(max(2, round(self.plot_width / 60)), 1, -1):
            ticks = (date_ticks if self.scene.has_dates else number_ticks)(self.across, count)
            widest = max((text_width(label, SMALL_SIZE) for label in ticks.labels), default=0)
            if (np.diff(ticks.shares) * self.plot_width > widest + 10).all():
                break
        # A label at the very end would run off the picture.
        room = (1 - ticks.shares) * self.plot_width + _PAD + 3
        labels = [
            text if text_width(text, SMALL_SIZE) < 2 * free else ""
            for text, free in zip(ticks.labels, room, strict=True)
        ]
        return Ticks(ticks.shares, labels, ticks.context)

    def draw(self) -> Figure:
        self.figure.set_size_inches(self.width / 96, self.height / 96)
        for number, line in enumerate(self.title):
            self._write(line, _PAD, _PAD + 14 + 23 * number, TITLE_SIZE, weight="bold")
        for index, panel in enumerate(self.scene.panels):
            row, column = divmod(index, self.columns)
            self._draw_panel(
                panel, f"panel{index + 1}", column * self.cell_width, self.top + row * self.cell_height
            )
        self._draw_legend()
        return self.figure

    def _write(
        self, text: str, x: float, baseline: float, size: float, color: str = INK, **more: Any
    ) -> None:
        self.figure.text(x / self.width, 1 - baseline / self.height, text, size=size, color=color, **more)

    def _draw_panel(self, panel: Panel, name: str, left: float, top: float) -> None:
        room = self.cell_width - 2 * _PAD
        weight = "normal" if self.title and len(self.scene.panels) == 1 else "bold"
        heading = [(line, LABEL_SIZE, INK, weight) for line in wrapped(panel.name, room, LABEL_SIZE, weight)]
        heading += [(line, SMALL_SIZE, MUTED, "normal") for line in wrapped(panel.caption, room, SMALL_SIZE)]
        cautions = wrapped(panel.caution, room, SMALL_SIZE, most_lines=3 - len(heading))
        heading += [(line, SMALL_SIZE, CAUTION, "normal") for line in cautions]
        for number, (line, size, colour, weight) in enumerate(heading):
            self._write(line, left + _PAD, top + 11 + _LINE * number, size, colour, weight=weight)

        for strip in self.strips:
            canvas = self._canvas(strip, name, left, top)
            if strip.name == "residuals":
                canvas.draw_zero()
                if panel.residuals:
                    canvas.draw_points(panel.residuals, "Data")
                continue
            if panel.data:
                canvas.draw_points(panel.data, "Data")
            if panel.unused:
                canvas.draw_points(panel.unused, "Not fitted", UNUSED)
            if panel.trace:
                canvas.draw_trace(panel.trace, self.scene.confidence)
            self.legend = (
                canvas.legend | self.legend
                if len(canvas.legend) > len(self.legend)
                else self.legend | canvas.legend
            )

        baseline = top + self.strips[-1].top + self.strips[-1].height + _TICK_ROOM + 13
        for number, line in enumerate(self.x_label):
            self._write(
                line,
                left + self.left + self.plot_width / 2,
                baseline + _LINE * number,
                LABEL_SIZE,
                ha="center",
            )
        if self.x_ticks.context:
            self._write(
                self.x_ticks.context,
                left + self.left + self.plot_width,
                baseline,
                SMALL_SIZE,
                MUTED,
                ha="right",
            )

    def _canvas(self, strip: Strip, name: str, left: float, top: float) -> Canvas:
        bottom = top + strip.top + strip.height
        box = (
            (left + self.left) / self.width,
            1 - bottom / self.height,
            self.plot_width / self.width,
            strip.height / self.height,
        )
        axes = self.figure.add_axes(box, xlim=(0, 1), ylim=(0, 1))
        axes.set_xticks(self.x_ticks.shares, self.x_ticks.labels)
        axes.set_yticks(strip.ticks.shares, strip.ticks.labels)
        axes.tick_params(
            length=3,
            width=0.7,
            color=STYLE["axes.edgecolor"],
            labelcolor=MUTED,
            labelbottom=strip is self.strips[-1],
        )
        for number, line in enumerate(strip.label):
            x = left + _PAD + LABEL_SIZE * PIXELS_PER_POINT * 0.8 + _LINE * number
            self._write(
                line,
                x,
                bottom - strip.height / 2,
                LABEL_SIZE,
                ha="center",
                rotation=90,
                rotation_mode="anchor",
            )
        size = (max(10, round(self.plot_width)), max(10, round(strip.height)))
        most_markers = min(_MOST_MARKERS, _MOST_MARKERS_IN_ALL // len(self.scene.panels))
        return Canvas(axes, self.across, strip.scale, size, f"{name}-{strip.name}", most_markers)

    def _draw_legend(self) -> None:
        if not self.legend:
            return
        needed = sum(text_width(label, SMALL_SIZE) + 42 for label in self.legend)
        lines = int(needed // (self.width - _PAD)) + 1
        self.figure.legend(
            self.legend.values(),
            self.legend.keys(),
            loc="lower center",
            ncols=-(-len(self.legend) // lines),
            frameon=False,
            labelcolor=MUTED,
            handlelength=1.6,
            handletextpad=0.5,
            columnspacing=1.4,
            labelspacing=0.3,
            borderaxespad=0.4,
        )

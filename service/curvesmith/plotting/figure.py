"""Draws a scene and writes it as SVG or PNG."""

import warnings
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from curvesmith.plotting.layers import UNUSED, Canvas
from curvesmith.plotting.layout import (
    HEADING_LINES,
    LABEL_SIZE,
    LINE,
    PAD,
    SMALL_SIZE,
    TICK_ROOM,
    TITLE_LINE,
    TITLE_SIZE,
    Layout,
    Strip,
    lay_out,
)
from curvesmith.plotting.lettering import PIXELS_PER_INCH, printable, text_width, wrapped
from curvesmith.plotting.scene import PNG_SCALE, Panel, Scene

INK, MUTED, CAUTION, FRAME = "#1a2230", "#5d6675", "#9a4a00", "#a9aeb7"
STYLE = {
    "text.parse_math": False,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],  # the first comes with matplotlib
    "font.size": SMALL_SIZE,
    "svg.fonttype": "none",  # text stays text, which a viewer can draw in any script
    "svg.hashsalt": "curvesmith",  # ids are otherwise random
    "axes.edgecolor": FRAME,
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

_NO_STAMPS = {"svg": ("Date", "Creator"), "png": ("Software",)}  # the same request gives the same bytes
_HARMLESS = "Glyph .* missing|Matplotlib currently does not support|AutoDateLocator|Plotting microsecond"
_MOST_MARKERS, _MOST_MARKERS_IN_ALL = 3_000, 30_000
_ASCENT = 11  # from the top of a line of text to its baseline


def render(scene: Scene) -> bytes:
    """Not thread-safe: matplotlib's settings are global. The default style overrules any matplotlibrc."""
    output = BytesIO()
    metadata = {"Title": printable(scene.title or scene.panels[0].name)} | dict.fromkeys(
        _NO_STAMPS[scene.format]
    )
    with style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", _HARMLESS)
        figure = Sheet(scene, lay_out(scene)).draw()
        figure.savefig(output, format=scene.format, dpi=PIXELS_PER_INCH * PNG_SCALE, metadata=metadata)
    return output.getvalue()


@dataclass
class Sheet:
    scene: Scene
    layout: Layout
    figure: Figure = field(default_factory=Figure)
    legend: dict[str, Artist] = field(default_factory=dict)

    def draw(self) -> Figure:
        layout = self.layout
        self.figure.set_size_inches(layout.width / PIXELS_PER_INCH, layout.height / PIXELS_PER_INCH)
        for number, line in enumerate(layout.title):
            self._write(line, PAD, PAD + _ASCENT + 2 + TITLE_LINE * number, TITLE_SIZE, weight="bold")
        for number, (panel, corner) in enumerate(zip(self.scene.panels, layout.corners, strict=True), 1):
            self._write_heading(panel, *corner)
            self._write_labels(*corner)
            for strip in layout.strips:
                self._fill(self._canvas(strip, f"panel{number}-{strip.shows}", *corner), strip, panel)
        self._draw_legend()
        return self.figure

    def _write(
        self, text: str, x: float, baseline: float, size: float, color: str = INK, **more: Any
    ) -> None:
        self.figure.text(
            x / self.layout.width, 1 - baseline / self.layout.height, text, size=size, color=color, **more
        )

    def _write_heading(self, panel: Panel, left: float, top: float) -> None:
        room = self.scene.panel_size[0] - 2 * PAD
        emphasis = "normal" if self.layout.title and len(self.scene.panels) == 1 else "bold"
        written = 0
        for text, size, colour, weight in (
            (panel.name, LABEL_SIZE, INK, emphasis),
            (panel.caption, SMALL_SIZE, MUTED, "normal"),
            (panel.caution, SMALL_SIZE, CAUTION, "normal"),
        ):
            for line in wrapped(
                text, room, size, weight, HEADING_LINES - written if colour == CAUTION else 1
            ):
                self._write(line, left + PAD, top + _ASCENT + LINE * written, size, colour, weight=weight)
                written += 1

    def _write_labels(self, left: float, top: float) -> None:
        layout, last = self.layout, self.layout.strips[-1]
        for number, line in enumerate(layout.x_label):
            baseline = top + last.top + last.height + TICK_ROOM + _ASCENT + 2 + LINE * number
            self._write(line, left + layout.left + layout.axes_width / 2, baseline, LABEL_SIZE, ha="center")
        for strip in layout.strips:
            for number, line in enumerate(strip.label):
                place = (left + PAD + _ASCENT + LINE * number, top + strip.top + strip.height / 2)
                self._write(line, *place, LABEL_SIZE, ha="center", rotation=90, rotation_mode="anchor")

    def _canvas(self, strip: Strip, name: str, left: float, top: float) -> Canvas:
        layout = self.layout
        corner = ((left + layout.left) / layout.width, 1 - (top + strip.top + strip.height) / layout.height)
        axes = self.figure.add_axes(
            (*corner, layout.axes_width / layout.width, strip.height / layout.height),
            xlim=(0, 1),
            ylim=(0, 1),
        )
        for axis, ticks in ((axes.xaxis, layout.x_ticks), (axes.yaxis, strip.ticks)):
            axis.set_ticks(ticks.shares, ticks.labels)
            axis.set_ticks(ticks.minor, minor=True)
        axes.tick_params(
            which="both", width=0.7, color=FRAME, labelcolor=MUTED, labelbottom=strip is layout.strips[-1]
        )
        size = (round(layout.axes_width), round(strip.height))
        most_markers = min(_MOST_MARKERS, _MOST_MARKERS_IN_ALL // len(self.scene.panels))
        return Canvas(axes, layout.across, strip.scale, size, name, most_markers)

    def _fill(self, canvas: Canvas, strip: Strip, panel: Panel) -> None:
        if strip.shows == "residuals":
            canvas.draw_zero()
            if panel.residuals:
                canvas.draw_points(panel.residuals, "Data")
            return
        if panel.data:
            canvas.draw_points(panel.data, "Data")
        if panel.unused:
            canvas.draw_points(panel.unused, "Not fitted", UNUSED)
        if panel.trace:
            canvas.draw_trace(panel.trace, self.scene.confidence)
        self.legend |= canvas.legend

    def _draw_legend(self) -> None:
        if not self.legend:
            return
        widths = [text_width(label, SMALL_SIZE) + 40 for label in self.legend]
        self.figure.legend(
            self.legend.values(),
            self.legend.keys(),
            loc="lower center",
            ncols=len(widths) if sum(widths) < self.layout.width else int(self.layout.width // max(widths)),
            frameon=False,
            labelcolor=MUTED,
            handlelength=1.6,
            handletextpad=0.5,
            columnspacing=1.4,
            labelspacing=0.3,
            borderaxespad=0.4,
        )

"""The range of each axis, and the map from values to shares of its length."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.plotting.scene import Points, Range, Scene

_HUGE = 1e300  # leaves room for a margin within float64
_CALENDAR = (-719_161.0, 2_932_895.0)  # the years 1 to 9999, in days since 1970


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    log: bool = False

    @staticmethod
    def over(ends: Range | None, log: bool, margin: float = 0.0) -> "Scale":
        """Widened by the share `margin` at each end. A range with no width is given one."""
        low, high = ends or (1.0, 10.0)
        size = max(-low, high)
        if high - low <= max(1e-13 * size, 1 / _HUGE):
            extra = size / 10 if size > 1e-250 else 1.0
            return Scale(low / 2, high * 2, log) if log else Scale(low - extra, high + extra)
        low, high = Scale(low, high, log).values(np.array([-margin, 1 + margin]))
        return Scale(float(low), float(high), log)

    def shares(self, values: Floats) -> Floats:
        """0 at the low end and 1 at the high one. On a log axis, values at or below 0 give −∞."""
        if self.log:
            return np.asarray(
                (np.log(np.maximum(values, 0)) - np.log(self.low)) / (np.log(self.high) - np.log(self.low))
            )
        return (values - self.low) / (self.high - self.low)

    def values(self, shares: Floats) -> Floats:
        if self.log:
            return np.asarray(
                np.exp(np.log(self.low) * (1 - shares) + np.log(self.high) * shares).clip(1 / _HUGE, _HUGE)
            )
        return (self.low + shares * (self.high - self.low)).clip(-_HUGE, _HUGE)


def extent(arrays: Iterable[Floats], log: bool) -> Range | None:
    """The least and the greatest of the values that the axis can show."""
    shown = [values[(values < _HUGE) & (values > (1 / _HUGE if log else -_HUGE))] for values in arrays]
    ends = [float(end) for values in shown if values.size for end in (values.min(), values.max())]
    return (min(ends), max(ends)) if ends else None


def x_scale(scene: Scene) -> Scale:
    if not scene.has_dates:
        return Scale.over(scene.x_range, scene.log_x, 0.025)
    low, high = scene.x_range
    margin = max(0.025 * (high - low), 1e-9)
    return Scale(*np.clip([low - margin, high + margin], _CALENDAR[0] - 1, _CALENDAR[1] + 1.9999))


def y_scale(scene: Scene) -> Scale:
    """The data decides the range. Curves and bands may widen it, but a pole may not flatten the data."""
    log = scene.log_y
    traces = [panel.trace for panel in scene.panels if panel.trace]
    curves = [(trace.y, trace.outside) for trace in traces if trace.y is not None]
    bands = [band for trace in traces for band in (trace.confidence, trace.prediction) if band]
    parts = [trace.parts for trace in traces if trace.parts is not None]
    clouds = [points for panel in scene.panels for points in (panel.data, panel.unused) if points]

    ends = extent((values for points in clouds for values in _reach(points, scene.x_range)), log)
    ends = _widened(ends, extent((y[~outside] for y, outside in curves), log), 0.5, log)
    ends = _widened(
        ends, extent((y[outside] for y, outside in curves), log), 10 if len(curves) == 1 else 1, log
    )
    ends = _widened(ends, extent((edge for band in bands for edge in band), log), 0.4, log)
    if parts:  # they rise from zero, however far that is from the data
        ends = _widened(ends and extent([np.array([0.0, *ends])], log), extent(parts, log), 1, log)
    return Scale.over(ends, log, 0.05)


def residual_scale(scene: Scene) -> Scale:
    clouds = [panel.residuals for panel in scene.panels if panel.residuals]
    low, high = extent((values for points in clouds for values in _reach(points, scene.x_range)), False) or (
        0,
        0,
    )
    return Scale.over((min(low, -high), max(-low, high)), False, 0.08)


def _reach(points: Points, x_range: Range) -> list[Floats]:
    """The y in view, and the ends of their error bars. A few huge bars do not set the range."""
    in_view = (points.x >= x_range[0]) & (points.x <= x_range[1])
    y = points.y[in_view]
    if points.sigma is None or not y.size:
        return [y]
    sigma = points.sigma[in_view]
    bars = np.minimum(sigma, max(np.ptp(y), np.median(sigma)))
    return [y, y - bars, y + bars]


def _widened(ends: Range | None, wanted: Range | None, most: float, log: bool) -> Range | None:
    """`ends` stretched towards `wanted`, by at most `most` times their span each way."""
    if ends is None or wanted is None:
        return ends or wanted
    lowest, highest = Scale.over(ends, log).values(np.array([-most, 1 + most]))
    return min(ends[0], max(wanted[0], lowest)), max(ends[1], min(wanted[1], highest))

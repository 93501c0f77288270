"""From one model's fits to one panel of a plot: the points and curve of each series, and the words."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from curvesmith.adapters.report import Report
from curvesmith.adapters.traces import Tracer, of_series, origin_of
from curvesmith.fitting.arrays import Flags, Floats, Ints
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.errors import FitError, Notice
from curvesmith.fitting.inference.outputs import split
from curvesmith.fitting.inference.result import Fit
from curvesmith.plotting.scene import Panel, Points, Series
from curvesmith.plotting.thinning import replicate_means
from curvesmith.schemas.models import as_json
from curvesmith.schemas.plot import AnyPlotRequest, Layer

_SIZE_OPTIONS = ("degree", "count", "segments", "window", "span")
_NOTHING_MORE = {"predict": False, "include": None, "intervals": "asymptotic", "derived": None}
_ABOUT_THE_REQUEST = {"rows_dropped"}  # warnings that cast no doubt on the curve


@dataclass(frozen=True)
class Outcome:
    """What became of one model. A lone series has an empty name."""

    model: Any
    names: Sequence[str] = ("",)
    fits: Sequence[Fit] = ()
    failures: dict[int, FitError] = field(default_factory=dict)
    notices: Sequence[Notice] = ()
    outputs: Sequence[str] = ()  # each is drawn as a series, and `names` and `failures` count those

    @cached_property
    def drawn(self) -> list[tuple[Fit, Ints]]:
        """Each stack of curves, with their places among all that are drawn."""
        count = len(self.outputs) or 1
        return [
            (each, fit.rows.sent.indices * count + place)
            for fit in self.fits
            for place, each in enumerate(split(fit).values() if self.outputs else [fit])
        ]

    def with_outputs(self, outputs: Sequence[str]) -> "Outcome":
        names = [f"{name}: {output}" if name else output for name in self.names for output in outputs]
        failures = {
            place * len(outputs) + own: fault
            for place, fault in self.failures.items()
            for own in range(len(outputs))
        }
        return replace(self, names=names, failures=failures, outputs=outputs)


@dataclass(frozen=True)
class PanelBuilder:
    request: AnyPlotRequest
    layers: Collection[Layer]
    tracer: Tracer
    as_sent: dict[int, Points]  # the points of each series that some model failed on
    budget: Budget

    def panel(self, outcome: Outcome) -> Panel:
        series = {place: self._failed(outcome, place) for place in outcome.failures}
        codes = [notice.code for notice in outcome.notices]
        metrics, fitted = {}, []
        for fit in outcome.fits:
            sections, notices = Report(
                fit, self.request.model_copy(update=_NOTHING_MORE), self.budget
            ).for_stack()
            codes += [notice.code for notice in notices if notice.code not in _ABOUT_THE_REQUEST]
            metrics = sections["metrics"]
        for fit, places in outcome.drawn:
            for place, (points, drawn) in zip(places.tolist(), self._series(fit), strict=True):
                if place not in series:
                    series[place] = replace(drawn, name=outcome.names[place])
                    fitted.append(points)
        in_order = tuple(series[place] for place in sorted(series))
        name = _name(outcome.fits[0].solution.model if len(outcome.fits) == 1 else outcome.model)
        if not fitted:
            return Panel(in_order, name, caution=f"No fit. {outcome.failures[min(outcome.failures)]}")
        if not self.request.plot.caption:
            return Panel(in_order, name if self.request.models else "")
        cautions = [f"No fit for {len(outcome.failures):,} series."] if outcome.failures else []
        cautions += ["Warning: " + ", ".join(dict.fromkeys(codes))] if codes else []
        if outcome.outputs:
            metrics.pop("r_squared", None)  # about one mean of all outputs, it would flatter the fit
        caption = self._caption(metrics, fitted, len(series) // (len(outcome.outputs) or 1))
        return Panel(in_order, name, caption, " ".join(cautions))

    def _failed(self, outcome: Outcome, place: int) -> Series:
        name, points = outcome.names[place], self.as_sent.get(place)
        data = self._as_drawn(points) if points and "data" in self.layers else None
        return Series(f"{name} (no fit)" if name and not self.request.models else name, data)

    def _series(self, fit: Fit) -> Iterator[tuple[Points, Series]]:
        """For each series of the stack: its fitted points, and what to draw."""
        rows, layers = fit.rows, self.layers
        fitted = rows.restore(fit.fitted, rows.sent.y - fit.residuals)
        traces = self.tracer.traces(fit, layers) if set(layers) - {"data", "residuals"} else None
        for at in range(rows.sample.series):
            points = _points(fit, at, fitted[at])
            used = np.ones(len(points), bool) if rows.used is None else of_series(rows.used, at)
            rejected = np.zeros(len(points), bool) if fit.outliers is None else of_series(fit.outliers, at)
            series = Series()
            if "data" in layers:
                series = _sorted_out(points, used, rejected)
                series = replace(series, data=series.data and self._as_drawn(series.data))
            if "residuals" in layers:
                residuals = Points(points.x, fit.residuals[at], points.sigma)
                series = replace(series, residuals=_sorted_out(residuals, used, rejected))
            yield _where(points, used), replace(series, trace=traces[at] if traces else None)

    def _as_drawn(self, points: Points) -> Points:
        form = self.request.plot.replicates
        return points if form == "points" else replicate_means(points, of_the_mean=form == "mean_sem")

    def _caption(self, metrics: dict[str, Any], fitted: list[Points], count: int) -> str:
        def metric(name: str) -> float | None:
            values = metrics.get(name) if count == 1 else None
            return None if values is None or not np.isfinite(values[0]) else float(values[0])

        parts = [f"{count:,} series"] if count > 1 else []
        if (r_squared := metric("r_squared")) is not None:
            past_its_nines = int(np.clip(2 - np.log10(abs(1 - r_squared)), 4, 10)) if r_squared < 1 else 4
            parts.append(f"R² = {r_squared:#.{past_its_nines}g}")
        if (chi_squared := metric("reduced_chi_squared")) is not None:
            parts.append(f"reduced χ² = {chi_squared:.3g}")
        if self.request.models and (aicc := metric("aicc")) is not None:
            parts.append(f"AICc = {aicc:.1f}")
        options = self.request.plot
        hidden = sum(
            np.count_nonzero((options.log_x & (own.x < 0)) | (options.log_y & (own.y <= 0))) for own in fitted
        )
        parts.append(f"n = {sum(map(len, fitted)):,}" + (f" ({hidden:,} off the log axis)" if hidden else ""))
        if shared := getattr(self.request, "shared", None):
            parts.append(f"shared: {', '.join(shared)}")
        return " · ".join(parts).replace("-", "−")


def _sorted_out(points: Points, used: Flags, rejected: Flags) -> Series:
    return Series(
        data=_where(points, used & ~rejected),
        unused=points.take(~(used | rejected | np.isnan(points.x + points.y))),
        outliers=points.take(rejected),
    )


def _where(points: Points, which: Flags) -> Points:
    return points if which.all() else points.take(which)


def _points(fit: Fit, at: int, fitted: Floats) -> Points:
    """Every row of one series of the stack."""
    rows, y = fit.rows, fit.rows.sent.y[at]

    def per_row(errors: Floats | None) -> Floats | None:
        return None if errors is None else np.broadcast_to(of_series(errors, at), y.shape)

    if rows.x.ndim == 3:  # several columns of x make no curve to see, so each y is drawn against its fit
        return Points(fitted, y, per_row(rows.sent.sigma))
    x = of_series(rows.x, at) + origin_of(rows.sample.axis)
    return Points(x, y, per_row(rows.sent.sigma), per_row(rows.sent.x_sigma))


def _name(model: Any) -> str:
    options = as_json(model)
    if "expression" in options:
        return "; ".join(options["expression"].splitlines())
    sizes = {name: options.get(name) for name in _SIZE_OPTIONS}
    known = (f"{name} {round(size, 3):.10g}" for name, size in sizes.items() if isinstance(size, int | float))
    return ", ".join([options["type"], *known])

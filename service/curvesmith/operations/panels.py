"""From a fit to one panel of a plot: its points and its words."""

from collections.abc import Collection, Sequence

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.errors import FitError, Notice
from curvesmith.fitting.inference.checks import check
from curvesmith.fitting.inference.result import Fit
from curvesmith.fitting.model import Model
from curvesmith.fitting.nonlinear.formula_model import FormulaModel
from curvesmith.operations.traces import Tracer, origin_of
from curvesmith.plotting.scene import Panel, Points
from curvesmith.schemas.plot import Layer, PlotRequest

_SIZE_OPTIONS = ("degree", "count", "segments", "window", "span")


def fitted_panel(
    fit: Fit, notices: Sequence[Notice], layers: Collection[Layer], tracer: Tracer, request: PlotRequest
) -> Panel:
    data, unused = _points(fit)
    codes = dict.fromkeys(notice.code for notice in (*fit.solution.notices, *check(fit), *notices))
    return Panel(
        name=_name(fit.solution.model),
        caption=_caption(fit, data, request),
        caution="Warning: " + ", ".join(codes) if codes else "",
        data=data if "data" in layers else None,
        unused=unused if "data" in layers else None,
        trace=tracer.trace(fit, layers) if set(layers) - {"data", "residuals"} else None,
        residuals=Points(data.x, data.y - fit.fitted[0], data.sigma) if "residuals" in layers else None,
    )


def failed_panel(model: Model, fault: FitError, neighbour: Fit, layers: Collection[Layer]) -> Panel:
    """The points come from another model's fit to them."""
    has_points = "data" in layers and neighbour.rows.x.ndim == 2
    return Panel(_name(model), caution=f"No fit. {fault}", data=_points(neighbour)[0] if has_points else None)


def _points(fit: Fit) -> tuple[Points, Points | None]:
    """The rows that were fitted, and the others."""
    rows, sent = fit.rows, fit.rows.sent

    def per_row(errors: Floats | None) -> Floats | None:
        return None if errors is None else np.broadcast_to(errors, sent.y.shape)[0]

    if rows.x.ndim == 2:
        points = Points(
            rows.x[0] + origin_of(rows.sample.axis), sent.y[0], per_row(sent.sigma), per_row(sent.x_sigma)
        )
    else:  # several columns of x make no curve to see, so each y is drawn against its fit
        points = Points(rows.restore(fit.fitted)[0], sent.y[0], per_row(sent.sigma))
    return (points, None) if rows.used is None else (points.take(rows.used[0]), points.take(~rows.used[0]))


def _name(model: Model) -> str:
    if isinstance(model, FormulaModel):
        return model.expression
    sizes = {name: getattr(model, name, None) for name in _SIZE_OPTIONS}
    return ", ".join(
        [
            model.type,
            *(
                f"{name} {round(size, 3):.10g}"
                for name, size in sizes.items()
                if isinstance(size, int | float)
            ),
        ]
    )


def _caption(fit: Fit, data: Points, request: PlotRequest) -> str:
    parts = []
    if (r_squared := _metric(fit, "r_squared")) is not None:
        past_its_nines = int(np.clip(2 - np.log10(abs(1 - r_squared)), 4, 10)) if r_squared < 1 else 4
        parts.append(f"R² = {r_squared:#.{past_its_nines}g}")
    if (chi_squared := _metric(fit, "reduced_chi_squared")) is not None:
        parts.append(f"reduced χ² = {chi_squared:.3g}")
    if request.models and (aicc := _metric(fit, "aicc")) is not None:
        parts.append(f"AICc = {aicc:.1f}")
    hidden = np.count_nonzero((request.plot.log_x & (data.x <= 0)) | (request.plot.log_y & (data.y <= 0)))
    parts.append(f"n = {len(data.x):,}" + (f" ({hidden:,} off the log axis)" if hidden else ""))
    return " · ".join(parts).replace("-", "−")


def _metric(fit: Fit, name: str) -> float | None:
    values = fit.metrics.get(name)
    return None if values is None or not np.isfinite(values[0]) else float(values[0])

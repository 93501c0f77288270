"""/v1/plot: a fit or batch request in, a picture out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from curvesmith.adapters import predictions
from curvesmith.adapters.admission import admitted_points
from curvesmith.adapters.intent import prediction_of
from curvesmith.adapters.outputs import for_output
from curvesmith.adapters.panels import Outcome, PanelBuilder
from curvesmith.adapters.series import groups_of
from curvesmith.adapters.traces import Tracer, has_layer, of_series, origin_of
from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.fitting.curves.prediction import Wanted, predict
from curvesmith.fitting.curves.spacing import spacing_of
from curvesmith.fitting.data.axis import Axis
from curvesmith.fitting.data.distributions import FAMILIES
from curvesmith.fitting.data.observations import Rows
from curvesmith.fitting.data.outputs import sent_of
from curvesmith.fitting.errors import (
    FAULTS_OF_DATA,
    FitError,
    InvalidRequest,
    OutsideDomain,
)
from curvesmith.fitting.inference.outputs import OutputFit
from curvesmith.fitting.inference.result import Fit
from curvesmith.operations.batch import fit_whole
from curvesmith.operations.calls import Call, Reply
from curvesmith.operations.fit import fit_model
from curvesmith.operations.replies import read_document
from curvesmith.plotting.loading import load_renderer
from curvesmith.plotting.scales import Scale, extent
from curvesmith.plotting.scene import PNG_SCALE, Points, Range, Scene
from curvesmith.schemas.decoding import validate
from curvesmith.schemas.plot import AnyPlotRequest, BatchPlotRequest, Layer, Plot, schema_for
from curvesmith.schemas.requests import Predict

MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png", "pdf": "application/pdf"}

_ONE_PANEL, _ONE_OF_MANY = (720, 440), (440, 320)
_RESIDUALS_HEIGHT = 90
_MOST_PIXELS = 12_000_000
_MOST_SERIES = 400  # a plate of 384 wells
_MOST_WITH_BANDS = 6  # series; more bands would hide each other
_PANEL_WORK, _SERIES_WORK, _POINT_WORK, _POINT_BYTES = 5e7, 3e6, 150, 50
_ROOM_AFTER_BREAK = 0.08  # of a log axis, before the least x above 0
_HUGE = 1e300


def plot(call: Call, budget: Budget) -> Reply:
    return draw(read_document(call, budget), budget)


def draw(sent: Any, budget: Budget) -> Reply:
    """`sent` is a decoded request, not yet validated."""
    scene = _scene(validate(sent, schema_for(sent)), budget)
    return Reply(load_renderer()(scene), media_type=MEDIA_TYPES[scene.format])


def _scene(request: AnyPlotRequest, budget: Budget) -> Scene:
    options, asked = request.plot, prediction_of(request) or Predict()
    models = _models(request, budget)
    size = _panel_size(options, len(models), budget)
    outcomes = _fit_each(request, models, budget)
    fits = [fit for outcome in outcomes for fit, _ in outcome.drawn]
    axis = fits[0].rows.sample.axis
    _require_log_axes(options, fits)
    layers = _layers(options.layers, asked, fits, len(outcomes[0].names))
    failed = {place for outcome in outcomes for place in outcome.failures}
    as_sent = _points_as_sent(request, failed, axis, budget) if failed else {}
    x_range, has_zero = _x_range(
        options, _places(asked, fits, budget) + [p.x for p in as_sent.values()], axis
    )
    across = Scale.over(x_range, options.log_x)
    tracer = Tracer(across, has_zero, size[0] * 2 // 3, partial(_wanted, asked), budget)
    x_label, y_label = _labels(options, fits[0].rows)
    return Scene(
        panels=tuple(map(PanelBuilder(request, layers, tracer, as_sent, budget).panel, outcomes)),
        x_range=x_range,
        has_zero=has_zero,
        y_range=_y_range(options),
        has_dates=axis.has_dates,
        log_x=options.log_x,
        log_y=options.log_y,
        title=options.title or "",
        x_label=x_label,
        y_label=y_label,
        confidence=request.confidence,
        panel_size=size,
        replicates=options.replicates,
        format=options.format,
    )


def _require_log_axes(options: Plot, fits: Sequence[Fit]) -> None:
    if options.log_x and fits[0].rows.sample.axis.has_dates:
        raise InvalidRequest("Dates cannot go on a log axis; leave out log_x.", "/plot/log_x")
    if options.log_y and not any((fit.rows.sent.y > 0).any() for fit in fits):
        raise _nothing_to_show("y")


def _nothing_to_show(name: str) -> OutsideDomain:
    detail = f"No {name} is above 0, so a log axis would show nothing; leave out log_{name}."
    return OutsideDomain(detail, f"/plot/log_{name}")


def _labels(options: Plot, rows: Rows) -> tuple[str, str]:
    family = FAMILIES.get(rows.sample.distribution)
    y_label = (family.quantity if family else "y") if options.y_label is None else options.y_label
    if options.x_label is not None:
        return options.x_label, y_label
    if rows.x.ndim == 3:
        return f"Fitted {y_label}", y_label
    return "" if rows.sample.axis.has_dates else rows.sent.variables[0], y_label


def _models(request: AnyPlotRequest, budget: Budget) -> list[Any]:
    if (request.model is None) == (request.models is None):
        raise InvalidRequest(
            "Send either model, or models for one panel each.", "/models" if request.models else "/model"
        )
    models = request.models or [request.model]
    require_at_most(len(models), budget.limits.compared_models, "models", "/models")
    return models


def _panel_size(options: Plot, count: int, budget: Budget) -> tuple[int, int]:
    width, height = _ONE_PANEL if count == 1 else _ONE_OF_MANY
    height += _RESIDUALS_HEIGHT * ("residuals" in (options.layers or ()))
    width, height = options.width or width, options.height or height
    pixels = count * width * height
    require_at_most(pixels, _MOST_PIXELS, "pixels in its panels", "/plot/width")
    budget.spend(
        count * _PANEL_WORK + 100 * pixels,
        "the number or size of the panels",
        memory=12 * PNG_SCALE**2 * pixels,
    )
    return width, height


def _fit_each(request: AnyPlotRequest, models: list[Any], budget: Budget) -> list[Outcome]:
    """A model or a series that the data defeats is drawn without its curve, unless all are."""
    outcomes = []
    for place, model in enumerate(models):
        try:
            outcome = _fit(request, model, budget)
        except FitError as fault:
            if request.models and fault.pointer and f"{fault.pointer}/".startswith("/model/"):
                fault.pointer = f"/models/{place}{fault.pointer.removeprefix('/model')}"
            raise
        if isinstance(request.y, dict):
            outcome = outcome.with_outputs(list(request.y))
        require_at_most(len(outcome.names), _MOST_SERIES, "series to draw", "/y")
        points = sum(fit.rows.sent.y.size for fit in outcome.fits) * len(models)
        work = _POINT_WORK * points + _SERIES_WORK * len(outcome.names) * len(models)
        budget.spend(work, "the number of points or of models", memory=_POINT_BYTES * points)
        outcomes.append(outcome)
    if all(len(outcome.failures) == len(outcome.names) for outcome in outcomes):
        raise outcomes[0].failures[0]
    return outcomes


def _fit(request: AnyPlotRequest, model: Any, budget: Budget) -> Outcome:
    if not isinstance(request, BatchPlotRequest):
        try:
            fit, notices = fit_model(request, model, budget)
        except FAULTS_OF_DATA as fault:
            return Outcome(model, failures={0: fault})
        return Outcome(model, fits=[fit], notices=notices)
    fits, failures, names = fit_whole(request.model_copy(update={"model": model}), budget)
    count = len(failures.keys() | {place for fit in fits for place in fit.rows.sent.indices.tolist()})
    return Outcome(model, names or [f"Series {place + 1}" for place in range(count)], fits, failures)


def _points_as_sent(
    request: AnyPlotRequest, places: set[int], axis: Axis, budget: Budget
) -> dict[int, Points]:
    is_batch = isinstance(request, BatchPlotRequest)
    points = {}
    for whole in groups_of(request, budget)[0] if is_batch else [admitted_points(request, budget)]:  # type: ignore[arg-type]
        count = len(whole.outputs) or 1
        for output in range(count):
            sent = sent_of(whole, output) if whole.outputs else whole
            y = sent.y if sent.trials is None else sent.y / sent.trials
            for at, place in enumerate((sent.indices * count + output).tolist()):
                if place in places and sent.x.ndim == 2 and sent.x.size:
                    own = Points(axis.to_model(of_series(sent.x, at), "/x") + origin_of(axis), y[at])
                    points[place] = own.take(~np.isnan(own.x + own.y))
    return points


def _layers(layers: list[Layer] | None, asked: Predict, fits: Sequence[Fit], series: int) -> list[Layer]:
    if layers is None:
        if asked.bands:
            return ["data", "fit", "confidence", "prediction"]
        return ["data", "fit", "confidence"] if series <= _MOST_WITH_BANDS else ["data", "fit"]
    for place, layer in enumerate(layers):
        if any(has_layer(fit, layer) for fit in fits):
            continue
        if fits[0].rows.x.ndim == 3:
            reason = "a single x: with several columns the plot shows y against its fit"
        elif layer == "basis":
            reason = "hat, rbf, spline, or a formula or library model that is a sum of terms"
        else:
            reason = "a model with bands, such as spline; a smoother has none"
        raise InvalidRequest(f'The layer "{layer}" needs {reason}. Leave it out.', f"/plot/layers/{place}")
    return layers


def _wanted(asked: Predict, fit: Fit) -> Wanted:
    """A sigma or weight for each predicted x says nothing of the x in between."""
    if isinstance(fit, OutputFit):
        asked = for_output(asked, fit.name, fit.whole.rows.sent.outputs, "/predict")
    one_each = any(isinstance(values, np.ndarray) and values.ndim for values in (asked.sigma, asked.weights))
    wanted = Wanted() if one_each else predictions.wanted_of(asked, 1, fit.curve, "/predict")
    # Only what was asked for can be an error, not the picture's own reach.
    return replace(
        wanted,
        bands=False,
        derivative=None,
        extrapolate="null" if asked.extrapolate == "error" else asked.extrapolate,
    )


def _places(asked: Predict, fits: Sequence[Fit], budget: Budget) -> list[Floats]:
    """Every x that there is to see."""
    if fits[0].rows.x.ndim == 3:
        return [fit.fitted for fit in fits]
    places = []
    count = predictions.count_of(asked, "/predict")
    for fit in fits:
        rows, origin = fit.rows, origin_of(fit.curve.axis)
        places.append(np.broadcast_to(rows.x, rows.sent.y.shape)[~np.isnan(rows.sent.y)] + origin)
        if count and rows.sample.n:
            predictions.require_room(count * len(rows.sent.y), budget)
            spacing = partial(spacing_of, rows.sample.x, rows.sample.axis)
            new, _ = predictions.new_x(asked, fit.curve, spacing, "/predict")
            if asked.extrapolate == "error":
                predict(fit.curve, new, Wanted(extrapolate="error"), budget)
            places.append(new + origin)
    return places


def _x_range(options: Plot, places: list[Floats], axis: Axis) -> tuple[Range, bool]:
    """The range of `places`, or what `plot.x_range` gives; and whether a log axis shows 0 before it."""
    whole = extent(places, options.log_x)
    if whole is None:
        raise _nothing_to_show("x")
    low, high = (
        None if end is None else float(axis.to_model([end], "/plot/x_range")[0]) + origin_of(axis)
        for end in options.x_range or (None, None)
    )
    has_zero = options.log_x and not low and any((values == 0).any() for values in places)
    if has_zero:
        whole = Scale.over(whole, True, _ROOM_AFTER_BREAK).low, whole[1]
    if options.x_range is None:
        return whole, has_zero
    ends = (whole[0] if low is None or has_zero else low, whole[1] if high is None else high)
    _require_ascending("x", *ends, options.log_x)
    return ends, has_zero


def _y_range(options: Plot) -> tuple[float | None, float | None]:
    low, high = options.y_range or (None, None)
    least = 2 / _HUGE if options.log_y else -_HUGE / 2
    _require_ascending("y", least if low is None else low, _HUGE / 2 if high is None else high, options.log_y)
    return low, high


def _require_ascending(name: str, low: float, high: float, log: bool) -> None:
    if not (1 / _HUGE if log else -_HUGE) < low < high < _HUGE:
        raise InvalidRequest(
            f"{name}_range must be [low, high], with the lower end first, and above 0 on a log axis.",
            f"/plot/{name}_range",
        )

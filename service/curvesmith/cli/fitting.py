"""`curvesmith fit`, `compare` and `batch`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from curvesmith.cli.options import (
    CsvOption,
    Data,
    Form,
    Method,
    ModelOption,
    PlotOption,
    SaveOption,
    Service,
    SetOption,
    read_model,
)

if TYPE_CHECKING:
    from curvesmith.tables.table import Selection, Table

_MOST_PANELS = 4
_MOST_COEFFICIENTS = 60


def fit(
    data: Data,
    model: ModelOption = "auto",
    settings: SetOption = None,
    plot: PlotOption = None,
    save: SaveOption = None,
    as_csv: Annotated[
        bool, typer.Option("--csv", help="Print each row with its fitted value, as CSV.")
    ] = False,
    *,
    method: Method,
    service: Service,
    form: Form,
) -> None:
    """Fit a model to two columns of a file."""
    from curvesmith.cli import session
    from curvesmith.client.progress import progress_bar

    chosen_model, image_format = read_model(model, settings), _image_format(plot)
    with session.connect(service) as client:
        with progress_bar("Fitting", None):
            selection = _select(session.read_file(data, form), data)
            request = method.request_fields() | _weight_rule(data) | selection.fields()
            if as_csv and isinstance(request.get("predict"), dict):
                raise typer.BadParameter(
                    "it prints the file's rows; use --save and `predict` for others", param_hint="--csv"
                )
            at_the_data = {"predict": True} if as_csv else {}
            result = client.fit(model=chosen_model, **_without_unseen(request | at_the_data, service))
            if plot:
                style = _style(selection, image_format, request)
                plot.write_bytes(client.plot(model=result.model, **request | style))
        session.annotate(selection, result.json)
        if save:
            result.save(save)
        if as_csv and result.predictions:
            x, (y,) = selection.columns["x"], selection.columns["y"]
            columns = {column.name: column.listed() for column in (*x, y)}
            fitted = {f"{y.name} fitted": result.predictions.y}
            session.print_csv(columns | fitted, list(map(str, result.warnings)))
        else:
            session.show(result, service, _MOST_COEFFICIENTS)


def compare(
    data: Data,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", "-m", metavar="MODEL", help="A model to rank. May repeat. Default: the whole library."
        ),
    ] = None,
    plot: PlotOption = None,
    save: SaveOption = None,
    *,
    method: Method,
    service: Service,
    form: Form,
) -> None:
    """Fit several models and rank them."""
    from curvesmith.cli import session
    from curvesmith.client.progress import progress_bar

    candidates, image_format = [read_model(model) for model in models or ()], _image_format(plot)
    with session.connect(service) as client:
        with progress_bar("Comparing", None):
            selection = _select(session.read_file(data, form), data)
            request = method.request_fields() | _weight_rule(data) | selection.fields()
            result = client.compare(models=candidates or None, **_without_unseen(request, service))
            if plot:
                leaders = [entry.model for entry in result.ranking[:_MOST_PANELS]]
                plot.write_bytes(
                    client.plot(model=leaders, **request | _style(selection, image_format, request))
                )
        session.annotate(selection, result.best.json)
        if save:
            result.best.save(save)
        session.show(result, service, _MOST_COEFFICIENTS)


def batch(
    data: Data,
    *,
    model: ModelOption,
    settings: SetOption = None,
    group: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="The column that names each row's series. Default: a series a column."
        ),
    ] = None,
    shared: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A parameter common to all series. May repeat.")
    ] = None,
    as_csv: CsvOption = False,
    method: Method,
    service: Service,
    form: Form,
) -> None:
    """Fit one model to every series in a file."""
    from curvesmith.cli import session
    from curvesmith.cli.series import in_columns, in_groups

    chosen_model = read_model(model, settings)
    with session.connect(service) as client:
        table = session.read_file(data, form, series_in_columns=True)
        selection, series = (
            in_groups(table, _wanted(data), group) if group else in_columns(table, _wanted(data))
        )
        request: dict[str, Any] = (
            method.request_fields() | _weight_rule(data) | series | ({"shared": shared} if shared else {})
        )
        result = client.batch(model=chosen_model, **request)
        session.annotate(selection, result.json)
        if as_csv:
            session.print_csv(result.columns(), result.remarks())
        else:
            session.show(result, service)
    if not result.ok.all():
        raise typer.Exit(session.ExitCode.SOME_FAILED if result.ok.any() else session.ExitCode.REFUSED)


def _weight_rule(data: Data) -> dict[str, Any]:
    from curvesmith.client.calls import WEIGHT_RULES

    return {"weights": data.weights} if data.weights in WEIGHT_RULES else {}


def _wanted(data: Data) -> dict[str, list[str]]:
    single = {"sigma": data.sigma, "x_sigma": data.x_sigma, "weights": data.weights}
    named = {field: [name] for field, name in single.items() if name and field not in _weight_rule(data)}
    return {"x": data.x or [], "y": data.y or []} | named


def _select(table: "Table", data: Data) -> "Selection":
    if len(data.y or ()) > 1:
        raise typer.BadParameter("give one column; `curvesmith batch` fits several", param_hint="--y")
    return table.choose(_wanted(data))


def _without_unseen(request: dict[str, Any], service: Service) -> dict[str, Any]:
    """The request for the fit itself. A summary shows no predictions, so none are computed for it."""
    fields = {name: value for name, value in request.items() if name != "plot"}
    return fields if service.as_json else {"predict": False} | fields


def _image_format(path: Path | None) -> str:
    suffix = path.suffix.lower() if path else ".png"
    if suffix not in (".png", ".svg"):
        raise typer.BadParameter("the file's name must end in .png or .svg", param_hint="--plot")
    return suffix[1:]


def _style(selection: "Selection", image_format: str, request: dict[str, Any]) -> dict[str, Any]:
    labels = {f"{axis}_label": selection.columns[axis][0].label for axis in ("x", "y")}
    return {"plot": labels | request.get("plot", {}) | {"format": image_format}}

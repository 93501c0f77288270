"""What a client can ask, each written once as a job. Keyword options are the request's own fields."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, TypeAlias, TypeVar

from curvesmith.client.batching import fit_in_parts
from curvesmith.client.encoding import as_predictors, as_series, encode, given, is_frame
from curvesmith.client.jobs import Awaiting, Blocking, Job, Json, Request, Round, ask
from curvesmith.client.results import Batch, Comparison, Fit
from curvesmith.client.values import Table

Caller = TypeVar("Caller", bound=Blocking | Awaiting)
Model: TypeAlias = str | Mapping[str, Any]
File: TypeAlias = str | os.PathLike[str] | bytes | IO[bytes]
ColumnChoice: TypeAlias = str | int | Sequence[str | int] | None

WEIGHT_RULES = ("1/x", "1/x^2", "1/y", "1/y^2")
_FILE_HINTS = ("sheet", "delimiter", "decimal", "date_order", "missing", "first_line", "last_line")
_PER_POINT = ("sigma", "x_sigma", "weights")


def fit(client: Caller, /, x: Any, y: Any, model: Model = "auto", **options: Any) -> Job[Fit[Caller]]:
    """Fit a model (a type, a formula or a dict of options) to lists, arrays or pandas columns."""
    response = yield from ask(Request("/v1/fit", {**_points(x, y), "model": model, **_with_curve(options)}))
    return Fit(client, response, options.get("confidence"))


def fit_file(
    client: Caller,
    /,
    file: File,
    model: Model = "auto",
    *,
    x: ColumnChoice = None,
    y: ColumnChoice = None,
    **options: Any,
) -> Job[Fit[Caller]]:
    """Fit columns of a file, chosen by name or 1-based number. Also takes `sheet=`, `decimal=` and so on."""
    form = {"x": x, "y": y} | {hint: options.pop(hint, None) for hint in _FILE_HINTS}
    form |= {field: options.pop(field) for field in _PER_POINT if _is_column(options.get(field))}
    form["model"] = model if isinstance(model, str) else encode(model).decode()
    form["options"] = encode(_with_curve(options)).decode()
    response = yield from ask(Request("/v1/fit/file", _as_form(form), _content(file)))
    return Fit(client, response, options.get("confidence"))


def read_table(client: Caller, /, file: File, **hints: Any) -> Job[Table]:
    """The columns of a CSV, TSV, space-aligned or Excel file."""
    return Table.read((yield from ask(Request("/v1/table", _as_form(hints), _content(file)))))


def compare(
    client: Caller, /, x: Any, y: Any, models: Sequence[Model] | None = None, **options: Any
) -> Job[Comparison[Caller]]:
    """Rank these models, or the whole library, by AICc."""
    response = yield from ask(
        Request("/v1/compare", {**_points(x, y), "models": models, **_with_curve(options)})
    )
    return Comparison(client, response, options.get("confidence"))


def batch(
    client: Caller, /, x: Any, y: Any, model: Model, *, progress: bool = True, **options: Any
) -> Job[Batch]:
    """Fit one model to each series: a list's items, an array's rows, or a DataFrame's or dict's columns.

    A large batch goes in several requests at once, with a progress bar in a terminal or a notebook.
    """
    if isinstance(y, Mapping) or is_frame(y):
        columns = list(y)
        options.setdefault("names", list(map(str, columns)))
        x, y = _by_series(x, columns), _by_series(y, columns)
        options |= {field: _by_series(options[field], columns) for field in _PER_POINT if field in options}
    return Batch((yield from fit_in_parts({"x": x, "y": y, "model": model, **given(options)}, progress)))


def plot(
    client: Caller, /, x: Any, y: Any, model: Model | Sequence[Model] = "auto", **options: Any
) -> Job[bytes]:
    """The fit as an image, with a panel each for a list of models. `plot={"format": "png"}` styles it."""
    model = options.pop("models", None) or model
    field = "model" if isinstance(model, str | Mapping) else "models"
    (response,) = yield Round([Request("/v1/plot", {**_points(x, y), field: model, **given(options)})])
    return response.content


def models(client: Caller, /) -> Job[list[Json]]:
    """The catalogue: each model's type, equation, options and parameters."""
    catalogue: list[Json] = (yield from ask(Request("/v1/models")))["models"]
    return catalogue


def _points(x: Any, y: Any) -> Json:
    return {"x": as_predictors(x), "y": as_series(y)}


def _by_series(values: Any, columns: list[Any]) -> Any:
    """A DataFrame or dict with y's columns, as one series for each in their order. Others stay."""
    if not (isinstance(values, Mapping) or is_frame(values)) or set(values) != set(columns):
        return values
    if isinstance(values, Mapping):
        return [values[name] for name in columns]
    ordered = values if list(values) == columns else values[columns]
    if any(dtype.kind == "M" for dtype in ordered.dtypes):
        return [column for _, column in ordered.items()]
    return ordered.to_numpy(float, na_value=float("nan")).T


def _is_column(choice: Any) -> bool:
    """A name or a number, and not a rule such as 1/y or a constant such as 0.5."""
    return isinstance(choice, int) or (isinstance(choice, str) and choice not in WEIGHT_RULES)


def _as_form(fields: Json) -> Json:
    missing = fields.get("missing")
    if missing is not None and not isinstance(missing, str):
        fields = fields | {"missing": " ".join(map(str, as_series(missing))) or "none"}
    return given(fields)


def _with_curve(options: Mapping[str, Any]) -> Json:
    include = options.get("include") or ()
    asked = [include] if isinstance(include, str) else include
    return given(options) | {"include": list(dict.fromkeys([*asked, "curve"]))}


def _content(file: File) -> bytes:
    if isinstance(file, str | os.PathLike):
        return Path(file).read_bytes()
    return file if isinstance(file, bytes) else file.read()

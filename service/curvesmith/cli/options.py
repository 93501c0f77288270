"""The options that several commands share, in groups. Nothing here imports NumPy."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

ModelOption = Annotated[
    str,
    Option(
        "--model",
        "-m",
        metavar="MODEL",
        help="A name from `curvesmith models`, a formula in x, or a JSON object.",
    ),
]
SetOption = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="An option of the model, such as degree=3. May repeat."),
]
PlotOption = Annotated[
    Path | None, Option(metavar="FILE", help="Draw the fit into this .png or .svg file.", dir_okay=False)
]
SaveOption = Annotated[
    Path | None, Option(metavar="FILE", help="Save the curve, for `curvesmith predict`.", dir_okay=False)
]
CsvOption = Annotated[bool, Option("--csv", help="Print CSV with every digit.")]


@dataclass(frozen=True)
class Data:
    """Which file to read, and which of its columns."""

    file: Annotated[
        typer.FileBinaryRead,
        typer.Argument(metavar="FILE", help="CSV, TSV, aligned text or Excel. Default: standard input."),
    ] = "-"  # type: ignore[assignment]
    x: Annotated[
        list[str] | None, Option("--x", "-x", metavar="COLUMN", help="The column of x, by name or number.")
    ] = None
    y: Annotated[list[str] | None, Option("--y", "-y", metavar="COLUMN", help="The column of y.")] = None
    sigma: Annotated[str | None, Option(metavar="COLUMN", help="The column of y's standard deviations.")] = (
        None
    )
    x_sigma: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of x's standard deviations.")
    ] = None
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of weights, or 1/x, 1/x^2, 1/y or 1/y^2.")
    ] = None


@dataclass(frozen=True)
class Form:
    """What settles a file whose form is in doubt."""

    sheet: Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet, by name or number.")] = None
    delimiter: Annotated[
        Literal["tab", ";", ",", "|", "space"] | None,
        Option(metavar="MARK", help="tab, space, or one of ; , |"),
    ] = None
    decimal: Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")] = None
    date_order: Annotated[Literal["dmy", "mdy", "ymd", "none"] | None, Option(help="Settles 03/04/2024.")] = (
        None
    )
    missing: Annotated[
        str | None, Option(metavar="VALUES", help="Numbers that stand for a missing value, or none.")
    ] = None
    first_line: Annotated[int | None, Option(min=1, metavar="N", help="Ignore the lines above this one.")] = (
        None
    )
    last_line: Annotated[int | None, Option(min=1, metavar="N", help="Ignore the lines below this one.")] = (
        None
    )


@dataclass(frozen=True)
class Method:
    """How to fit."""

    loss: Annotated[Literal["squares", "huber", "bisquare"] | None, Option(help="Resists outliers.")] = None
    confidence: Annotated[
        float | None, Option(metavar="LEVEL", help="The level of every interval (0.95).")
    ] = None
    options: Annotated[str | None, Option(metavar="JSON", help="Any other fields of the request.")] = None

    def request_fields(self) -> dict[str, Any]:
        named = {"loss": self.loss, "confidence": self.confidence}
        given = {name: value for name, value in named.items() if value is not None}
        others = json_object(self.options or "{}", "--options")
        if others.keys() & {"x", "y", "model", "models"}:
            raise typer.BadParameter(
                "give the data in a file and the model in --model", param_hint="--options"
            )
        return others | given


@dataclass(frozen=True)
class Service:
    """Where the work is done, and how its answer is printed."""

    as_json: Annotated[bool, Option("--json", help="Print the whole answer as JSON.")] = False
    url: Annotated[
        str | None,
        Option(
            envvar="CURVESMITH_URL",
            metavar="URL",
            help="Use this service, with the key in CURVESMITH_API_KEY if set.",
        ),
    ] = None


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take a whole group as one parameter, while typer sees the group's fields."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        each.name: each.annotation for each in parameters if is_dataclass(each.annotation)
    }

    @wraps(command)
    def with_groups(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    flat = [
        member.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for each in parameters
        for member in (
            inspect.signature(each.annotation).parameters.values() if each.name in groups else [each]
        )
    ]
    with_groups.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    with_groups.__annotations__ = {member.name: member.annotation for member in flat}
    return with_groups


def json_object(text: str, option: str) -> dict[str, Any]:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise typer.BadParameter(f"this is not JSON: {error}", param_hint=option) from None
    if not isinstance(document, dict):
        raise typer.BadParameter('give a JSON object, such as {"fit_range": [0, 10]}', param_hint=option)
    return document


def number_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        try:
            return float(text)  # .5 and +1 are not JSON
        except ValueError:
            return text


def read_model(text: str, settings: list[str] | None = None) -> str | dict[str, Any]:
    model = json_object(text, "--model") if text.lstrip().startswith("{") else text
    if not settings:
        return model
    if isinstance(model, str):
        model = {"type": model} if model.isidentifier() else {"type": "formula", "expression": model}
    for setting in settings:
        path, equals, value = setting.partition("=")
        *parents, name = path.strip().split(".")
        place: Any = model
        for parent in parents:
            place = place.setdefault(parent, {}) if isinstance(place, dict) else None
        if not (equals and isinstance(place, dict)):
            raise typer.BadParameter("write it as degree=3 or parameters.offset.fixed=0", param_hint="--set")
        place[name] = number_or_text(value)
    return model

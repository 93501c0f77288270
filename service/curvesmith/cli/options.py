"""The options that several commands share, in groups. Nothing here imports NumPy."""

import inspect
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option
from typer.core import TyperCommand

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
    Path | None,
    Option(metavar="FILE", help="Draw the fit into this .png, .svg or .pdf file.", dir_okay=False),
]
SaveOption = Annotated[
    Path | None, Option(metavar="FILE", help="Save the curve, for `curvesmith predict`.", dir_okay=False)
]
CsvOption = Annotated[bool, Option("--csv", help="Print CSV with every digit.")]


def column_option(meaning: str, *flags: str) -> Any:
    return Option(*flags, metavar="COLUMN", help=meaning)


def _value(metavar: str, meaning: str, **checks: Any) -> Any:
    return Option(metavar=metavar, help=meaning, **checks)


@dataclass(frozen=True)
class Data:
    """Which file to read. Each other field fills the request's field of the same name with a column."""

    file: Annotated[
        typer.FileBinaryRead,
        typer.Argument(metavar="FILE", help="Text, Excel, Parquet or JCAMP-DX. Default: standard input."),
    ] = "-"  # type: ignore[assignment]
    x: Annotated[list[str] | None, column_option("The column of x, by name or number.", "--x", "-x")] = None
    y: Annotated[list[str] | None, column_option("The column of y. May repeat.", "--y", "-y")] = None
    sigma: Annotated[str | None, column_option("The column of y's standard deviations.")] = None
    x_sigma: Annotated[str | None, column_option("The column of x's standard deviations.")] = None
    weights: Annotated[str | None, column_option("The column of weights, or a rule such as 1/y^2.")] = None
    trials: Annotated[str | None, column_option("The column of binomial trials.")] = None

    def wanted(self) -> dict[str, list[str]]:
        named = {field: names for field, names in vars(self).items() if names and field != "file"}
        return {field: [names] if isinstance(names, str) else names for field, names in named.items()}


@dataclass(frozen=True)
class Form:
    """What settles a file whose form is in doubt."""

    sheet: Annotated[str | None, _value("NAME", "A workbook's sheet, by name or number.")] = None
    table: Annotated[str | None, _value("N", "Which of several tables, or all.")] = None
    delimiter: Annotated[
        Literal["tab", ";", ",", "|", "space"] | None, _value("MARK", "tab, space, ; , or |")
    ] = None
    decimal: Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")] = None
    date_order: Annotated[Literal["dmy", "mdy", "ymd", "none"] | None, Option(help="Settles 03/04/24.")] = (
        None
    )
    clock: Annotated[Literal["h:m", "m:s"] | None, Option(help="Settles 12:34.")] = None
    missing: Annotated[str | None, _value("VALUES", "Numbers that stand for a missing value, or none.")] = (
        None
    )
    first_line: Annotated[int | None, _value("N", "Ignore the lines above this one.", min=1)] = None
    last_line: Annotated[int | None, _value("N", "Ignore the lines below this one.", min=1)] = None


@dataclass(frozen=True)
class Method:
    """How to fit. Each field goes to the request's field of the same name, which the service checks."""

    loss: Annotated[Literal["squares", "huber", "bisquare"] | None, Option(help="Resists outliers.")] = None
    outliers: Annotated[Literal["keep", "remove"] | None, Option(help="Find and leave out outliers.")] = None
    exclude: Annotated[list[str] | None, _value("ROWS", "Rows to leave out, counted from 0: 3,7.")] = None
    distribution: Annotated[str | None, _value("NAME", "Of y, such as poisson or binomial.")] = None
    correlation: Annotated[Literal["auto", "none", "ar1"] | None, Option(help="Of the residuals.")] = None
    search: Annotated[Literal["global", "local"] | None, Option(help="local stays near your starts.")] = None
    intervals: Annotated[Literal["auto", "asymptotic", "profile"] | None, Option(help="Their method.")] = None
    confidence: Annotated[float | None, _value("LEVEL", "The level of every interval (0.95).")] = None
    include: Annotated[list[str] | None, _value("SECTION", "tests, residuals and so on. May repeat.")] = None
    options: Annotated[str | None, _value("JSON", "Any other fields of the request.")] = None

    def request_fields(self, **flags: Any) -> dict[str, Any]:
        """With the command's own `flags`."""
        lists = {"exclude": listed_values(self.exclude), "include": listed_values(self.include)}
        flags = asdict(self) | lists | flags
        request = with_flags(flags.pop("options"), flags)
        if request.keys() & {"x", "y", "points", "group", "model", "models"}:
            raise typer.BadParameter(
                "give the data in a file and the model in --model", param_hint="--options"
            )
        return request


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


class Command(TyperCommand):
    """Refuses an option that is given twice, where the parser would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for parameter, times in Counter[Any](given).items():
            if times > 1 and not (parameter.multiple or getattr(parameter, "is_flag", False)):
                raise typer.BadParameter("it was given more than once; give it once", ctx, parameter)
        return super().parse_args(ctx, args)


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


def with_flags(options: str | None, flags: dict[str, Any]) -> dict[str, Any]:
    """The fields in --options, and the flags that were given."""
    fields = json_object(options or "{}", "--options")
    unset = [name for name, value in flags.items() if isinstance(value, list | bool | None) and not value]
    given = {name: value for name, value in flags.items() if name not in unset}
    if twice := fields.keys() & given.keys():
        raise typer.BadParameter(f"{min(twice)} has its own option too; give it once", param_hint="--options")
    return fields | given


def listed_values(texts: list[str] | None) -> list[Any]:
    """Of an option that may repeat, and may have commas between its values."""
    return [number_or_text(word.strip()) for text in texts or () for word in text.split(",") if word.strip()]


def json_object(text: str, option: str) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for name, times in Counter(name for name, _ in pairs).items():
            if times > 1:
                raise typer.BadParameter(f"it has {name!r} twice; give it once", param_hint=option)
        return dict(pairs)

    try:
        document = json.loads(text, object_pairs_hook=without_repeats)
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
        if name in place:
            raise typer.BadParameter(f"{path.strip()} is set twice; set it once", param_hint="--set")
        place[name] = number_or_text(value)
    return model

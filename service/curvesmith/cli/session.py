"""One run of a command: its client, its file, its output and its exit code."""

import gc
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from enum import IntEnum
from typing import IO, Any, NoReturn, TypeVar

import httpx
import numpy as np
import orjson
import typer

from curvesmith.adapters.selection import Selection, annotated, defined_names, select, with_room_for_series
from curvesmith.cli.options import Data, Form, Service
from curvesmith.client import Client, CurvesmithError, Unauthorized, Unavailable
from curvesmith.client.clients import BlockingCalls
from curvesmith.client.display import as_csv, printable
from curvesmith.client.values import Notice, Result
from curvesmith.fitting.budget import Budget, Limits
from curvesmith.fitting.errors import FitError
from curvesmith.tables.hints import Hints
from curvesmith.tables.table import Table

Answered = TypeVar("Answered")

_FIELD_IN_MESSAGE = re.compile(
    r"\b(?:date_order|first_line|last_line|(?:(?<=[Ss]et )|(?<=see )|(?<=Give ))"
    r"(?:decimal|delimiter|missing|sheet|table|clock|x_sigma|sigma|weights|trials|group|reading|name|dilution|x|y))\b"
)


class ExitCode(IntEnum):
    REFUSED = 1
    USAGE = 2
    NO_SERVICE = 3
    SOME_FAILED = 4


def _limits() -> Limits:
    if not any(name.startswith("CURVESMITH_MAX_") for name in os.environ):
        return Limits()  # the settings are slow to import
    from pydantic import ValidationError

    from curvesmith.settings import Settings

    try:
        return Settings().limits()
    except ValidationError as error:
        fault = error.errors()[0]
        raise typer.BadParameter(fault["msg"], param_hint=f"CURVESMITH_{fault['loc'][0]}".upper()) from None


@contextmanager
def connect(service: Service) -> Iterator[BlockingCalls]:
    """A client, whose errors end the command with a message and an exit code."""
    try:
        with np.errstate(all="ignore"):
            if service.url:
                with Client(service.url) as client:
                    yield client
            else:
                gc.disable()  # importing makes many objects and no garbage, so collecting only delays it
                from curvesmith.local import InProcess

                gc.freeze()
                gc.enable()
                yield InProcess(_limits())
    except CurvesmithError as error:
        is_service = isinstance(error, Unavailable | Unauthorized)
        _fail(
            str(error), dict(error.problem), ExitCode.NO_SERVICE if is_service else ExitCode.REFUSED, service
        )
    except FitError as error:
        problem = {"code": error.code, "detail": error.detail}
        _fail(printable(_with_options(error.detail)), problem, ExitCode.REFUSED, service)
    except BrokenPipeError:
        raise  # typer leaves quietly when the reader of a pipe has gone
    except (OSError, httpx.InvalidURL) as error:
        _fail(printable(str(error)), {"code": "usage", "detail": str(error)}, ExitCode.USAGE, service)


def _with_options(message: str) -> str:
    """A message about a file, with the options here in place of the form's fields."""
    return _FIELD_IN_MESSAGE.sub(lambda field: "--" + field[0].replace("_", "-"), message)


def annotate(annotation: dict[str, Any], response: dict[str, Any]) -> None:
    """Add to a response where its data came from."""
    for warning in annotation["warnings"]:
        warning["message"] = _with_options(warning["message"])
    response.update(annotated(response, annotation))


def _fail(message: str, problem: dict[str, Any], code: ExitCode, service: Service) -> NoReturn:
    if service.as_json:
        print_json(problem)
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(code)


def read_data(
    data: Data, form: Form, model: Any, group: list[str] | None = None
) -> tuple[Selection, dict[str, Any]]:
    """The chosen columns, and the request's fields: of a batch if `group` is given, though it be empty.

    Files are read here even with --url, so that only the chosen columns travel.
    """
    is_batch, budget = group is not None, budget_here()
    table = table_in(data.file, Hints(**asdict(form)), with_room_for_series(budget) if is_batch else budget)
    selection = select(
        table, data.wanted() | {"group": group or []}, every_y=is_batch, defined=defined_names(model, budget)
    )
    return selection, selection.batch_fields(budget) if is_batch else selection.fit_fields(budget)


def table_in(file: IO[bytes], hints: Hints, budget: Budget) -> Table:
    from curvesmith.tables.reading import read_table

    if file.isatty():
        raise typer.BadParameter("name a file, or pipe a table into the command", param_hint="FILE")
    return read_table(file.read(), hints, budget)


def budget_here() -> Budget:
    return Budget(_limits())


def with_bands(ask: Callable[..., Answered], fields: dict[str, Any]) -> Answered:
    """A table for others to read has intervals wherever the curve has them. A smoother has none."""
    try:
        return ask(**{"bands": True} | fields)
    except CurvesmithError as error:
        if "bands" in fields or not any(
            each["pointer"].endswith("/bands") for each in error.problem.get("errors", ())
        ):
            raise
    return ask(**fields)


def show(result: Result, service: Service, rows: int | None = None) -> None:
    if service.as_json:
        print_json(result.json)
    else:
        print_text(result.summary(rows))


def print_csv(columns: dict[str, Any], warnings: list[Notice], remarks: list[str] | None = None) -> None:
    """Each row has the warnings' codes. The messages go to standard error, so the output stays a table."""
    codes = " ".join(dict.fromkeys(warning.code for warning in warnings))
    if "warnings" not in columns:
        columns = columns | {"warnings": [codes] * len(next(iter(columns.values())))}
    lists = [column if isinstance(column, list) else column.tolist() for column in columns.values()]
    typer.echo(as_csv([list(columns), *zip(*lists, strict=True)]).encode(), nl=False)
    for remark in map(str, warnings) if remarks is None else remarks:
        typer.echo(printable(remark), err=True)


def print_json(document: object) -> None:
    typer.echo(orjson.dumps(document))


def print_text(text: str) -> None:
    encoding = sys.stdout.encoding or "ascii"
    typer.echo(text.encode(encoding, "replace").decode(encoding))

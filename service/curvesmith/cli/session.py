"""One run of a command: its client, its file, its output and its exit code."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from enum import IntEnum
from typing import Any, NoReturn

import httpx
import numpy as np
import orjson
import typer

from curvesmith.cli.options import Data, Form, Service
from curvesmith.client import Client, CurvesmithError, Unauthorized, Unavailable
from curvesmith.client.display import Displayed, as_csv, printable
from curvesmith.fitting.budget import Budget, Limits
from curvesmith.fitting.errors import FitError
from curvesmith.tables.table import Selection, Table

_FIELD_IN_MESSAGE = re.compile(
    r"\b(?:date_order|first_line|last_line|(?:(?<=[Ss]et )|(?<=see )|(?<=Give ))"
    r"(?:decimal|delimiter|missing|sheet|x_sigma|sigma|weights|group|x|y))\b"
)


class ExitCode(IntEnum):
    REFUSED = 1
    USAGE = 2
    NO_SERVICE = 3
    SOME_FAILED = 4


class InProcess(httpx.BaseTransport):
    """Answers the client's requests here, with the bytes that a server would send."""

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        from curvesmith.execution.local import run_locally
        from curvesmith.operations.calls import JSON, Call

        call = Call(request.url.path, request.read(), request.headers.get("content-type", JSON))
        reply = run_locally(call, _limits())
        return httpx.Response(reply.status, content=reply.body, headers={"content-type": reply.media_type})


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
def connect(service: Service) -> Iterator[Client]:
    """A client, whose errors end the command with a message and an exit code."""
    try:
        with Client(service.url) if service.url else Client(transport=InProcess(), concurrency=1) as client:
            yield client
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


def annotate(selection: Selection, response: dict[str, Any]) -> None:
    of_the_fit = len(response.get("warnings", ()))
    selection.annotate(response)
    for warning in response["warnings"][: len(response["warnings"]) - of_the_fit]:
        warning["message"] = _with_options(warning["message"])


def _fail(message: str, problem: dict[str, Any], code: ExitCode, service: Service) -> NoReturn:
    if service.as_json:
        print_json(problem)
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(code)


def read_file(data: Data, form: Form, *, series_in_columns: bool = False) -> Table:
    """Files are read here even with --url, so that only the chosen columns travel."""
    from curvesmith.tables.hints import Hints
    from curvesmith.tables.reading import read_table

    if data.file.isatty():
        raise typer.BadParameter("name a file, or pipe a table into the command", param_hint="FILE")
    limits = _limits()
    if series_in_columns:
        limits = replace(limits, columns=limits.series)
    with np.errstate(all="ignore"):
        return read_table(data.file.read(), Hints(**asdict(form)), Budget(limits))


def show(result: Displayed, service: Service, rows: int | None = None) -> None:
    if service.as_json:
        print_json(result.json)
    else:
        print_text(result.summary(rows))


def print_csv(columns: dict[str, Any], remarks: list[str]) -> None:
    """The remarks go to standard error, so that the output stays a table."""
    lists = [column if isinstance(column, list) else column.tolist() for column in columns.values()]
    typer.echo(as_csv([list(columns), *zip(*lists, strict=True)]).encode(), nl=False)
    for remark in remarks:
        typer.echo(printable(remark), err=True)


def print_json(document: object) -> None:
    typer.echo(orjson.dumps(document))


def print_text(text: str) -> None:
    encoding = sys.stdout.encoding or "ascii"
    typer.echo(text.encode(encoding, "replace").decode(encoding))

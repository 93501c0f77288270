"""/v1/table and /v1/fit/file: an uploaded table as columns, or as the points of a fit."""

from dataclasses import fields
from typing import Any

from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.fitting.errors import InvalidRequest, UnreadableTable
from curvesmith.operations.calls import Call, Reply
from curvesmith.operations.fit import fit_response
from curvesmith.operations.forms import read_form
from curvesmith.operations.replies import json_reply
from curvesmith.schemas.decoding import decode, validate
from curvesmith.schemas.files import FitFileForm, TableForm
from curvesmith.schemas.problems import MalformedJson
from curvesmith.schemas.requests import FitRequest
from curvesmith.tables.hints import Hints
from curvesmith.tables.reading import read_table
from curvesmith.tables.table import Table


def table(call: Call, budget: Budget) -> Reply:
    found = _table_of(read_form(call, TableForm, budget), budget)
    cells = len(found.lines) * len(found.columns)
    require_at_most(cells, budget.limits.response_numbers, "cells in its table", "/file")
    budget.spend(200 * cells, "the size of the file")
    columns = [
        {
            "name": column.name,
            "kind": column.kind,
            "unit": column.unit or None,
            "values": column.listed() if column.kind in ("date", "text") else column.values,
        }
        for column in (column.settled() for column in found.columns)
    ]
    warnings = [notice.as_warning() for notice in found.notices_about(found.columns)]
    return json_reply(
        {"columns": columns, "defaults": _default_columns(found), **found.extent(), "warnings": warnings}
    )


def _default_columns(found: Table) -> dict[str, str]:
    try:
        return {field: columns[0].name for field, columns in found.choose({}).columns.items()}
    except UnreadableTable:
        return {}


def fit_file(call: Call, budget: Budget) -> Reply:
    form = read_form(call, FitFileForm, budget)
    options = _json_object(form.options or "{}", "options", budget)
    model = _json_object(form.model, "model", budget) if form.model.lstrip().startswith("{") else form.model
    single = form.model_dump(include={"y", "sigma", "x_sigma", "weights"}, exclude_none=True)
    if twice := options.keys() & {"x", "y", "points", "model", *single}:
        raise InvalidRequest(
            f"{min(twice)} comes from the form and its file; leave it out of options.", "/options"
        )
    selection = _table_of(form, budget).choose(
        {"x": form.x} | {field: [name] for field, name in single.items()}
    )
    response = fit_response(validate(options | selection.fields() | {"model": model}, FitRequest), budget)
    selection.annotate(response)
    return json_reply(response)


def _table_of(form: TableForm, budget: Budget) -> Table:
    return read_table(
        form.file, Hints(**{hint.name: getattr(form, hint.name) for hint in fields(Hints)}), budget
    )


def _json_object(text: str, field: str, budget: Budget) -> dict[str, Any]:
    try:
        document = decode(text.encode(), budget)
    except MalformedJson as fault:
        raise MalformedJson(fault.detail.replace("The body", f"The field {field}"), f"/{field}") from None
    if not isinstance(document, dict):
        raise InvalidRequest(f'{field} must be a JSON object, such as {{"loss": "huber"}}.', f"/{field}")
    return document

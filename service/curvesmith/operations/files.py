"""The routes that take a file: its table as columns, or as the points of a fit, a batch or a plot."""

import pickle
from dataclasses import fields, replace
from typing import Any

from curvesmith.adapters.selection import (
    Selection,
    annotated,
    defined_names,
    extent,
    select,
    with_room_for_series,
)
from curvesmith.documents import Dates
from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.fitting.errors import FitError, InvalidRequest, UnreadableTable
from curvesmith.operations import batch, plot
from curvesmith.operations.calls import Call, Reply, Split
from curvesmith.operations.fit import fit_response
from curvesmith.operations.forms import read_form
from curvesmith.operations.replies import json_reply
from curvesmith.schemas.batch import BatchRequest
from curvesmith.schemas.decoding import decode, validate
from curvesmith.schemas.files import BatchFileForm, ColumnsForm, FitFileForm, PlotFileForm, TableForm
from curvesmith.schemas.problems import MalformedJson
from curvesmith.schemas.requests import FitRequest
from curvesmith.tables.column import Column
from curvesmith.tables.hints import Hints
from curvesmith.tables.reading import read_table
from curvesmith.tables.table import Table

JOIN = "batch file join"


def table(call: Call, budget: Budget) -> Reply:
    form = read_form(call, ColumnsForm)
    found = _table_of(form, budget)
    cells = len(found.lines) * len(found.columns)
    require_at_most(cells, budget.limits.response_numbers, "cells in its table", "/file")
    choice = _choice(found, form)
    return json_reply(
        {
            "columns": list(map(_described, found.columns)),
            "joined_columns": [] if choice["question"] else list(map(_described, found.joined)),
            "defaults": {
                role: names[0] for role, names in choice["default_columns"].items() if role in ("x", "y")
            },
            **choice,
            **extent(found),
            "lines": found.lines,
            "skipped": [{"line": line, "text": text} for line, text in found.excerpts.items()],
            "sheets": found.sheets,
            "tables": found.tables,
            "table": found.number,
            "warnings": [notice.as_warning() for notice in found.notices_about(found.columns)]
            + [{"code": "table_assumption", "message": c.doubt.detail} for c in found.columns if c.doubt],
        }
    )


def _choice(found: Table, form: ColumnsForm) -> dict[str, Any]:
    """What a fit would take. A question about which columns to take leaves the table readable."""
    try:
        annotation = select(found, form.wanted()).annotation()
    except UnreadableTable as question:
        if any(question is column.doubt for column in found.columns):
            raise
        return {"default_columns": {}, "default_warnings": [], "question": _question(question)}
    columns, warnings = annotation["table"]["columns"], annotation["warnings"]
    return {"default_columns": columns, "default_warnings": warnings, "question": None}


def _described(column: Column) -> dict[str, Any]:
    if column.written is not None:
        column = replace(column, kind="text", values=column.written)
    values = column.values
    return {
        "name": column.name,
        "kind": column.kind,
        "unit": column.unit or None,
        "values": column.listed()
        if column.kind == "text"
        else Dates(values)
        if column.kind == "date"
        else values,
        "question": column.doubt and _question(column.doubt),
    }


def _question(fault: FitError) -> dict[str, str]:
    return {"detail": fault.detail, "field": (fault.pointer or "/file")[1:]}


def fit_file(call: Call, budget: Budget) -> Reply:
    selection, request = _request_of(read_form(call, FitFileForm), budget, is_batch=False)
    return json_reply(annotated(fit_response(validate(request, FitRequest), budget), selection.annotation()))


def batch_file(call: Call, budget: Budget) -> Reply | Split:
    selection, request = _request_of(read_form(call, BatchFileForm), budget, is_batch=True)
    return _annotating(batch.batch_outcome(validate(request, BatchRequest), budget), selection.annotation())


def plot_file(call: Call, budget: Budget) -> Reply:
    form = read_form(call, PlotFileForm)
    selection, request = _request_of(form, budget, is_batch=form.batch or bool(form.group))
    if isinstance(style := request.get("plot", {}), dict):
        request["plot"] = selection.axis_labels() | style
    return plot.draw(request, budget)


def join_batch(call: Call, budget: Budget) -> Reply | Split:
    """The batch's own join, and then the facts about the file. No route leads here, so the pickle is ours."""
    annotation, join = pickle.loads(call.body)
    return _annotating(batch.join_parts(replace(join, parts=call.parts), budget), annotation)


def _annotating(outcome: Reply | Split, annotation: dict[str, Any]) -> Reply | Split:
    if isinstance(outcome, Split):
        body = pickle.dumps((annotation, outcome.join))
        return replace(outcome, join=Call(JOIN, body, outcome.join.content_type))
    return json_reply(annotated(outcome.document, annotation))


def _request_of(form: FitFileForm, budget: Budget, *, is_batch: bool) -> tuple[Selection, dict[str, Any]]:
    options = _json_object(form.options or "{}", "options", budget)
    model = _json_object(form.model, "model", budget) if form.model.lstrip().startswith("{") else form.model
    if twice := options.keys() & {"x", "y", "points", "group", "model", *form.wanted()}:
        raise InvalidRequest(
            f"{min(twice)} comes from the form and its file; leave it out of options.", "/options"
        )
    for_reading = with_room_for_series(budget) if is_batch else budget
    selection = select(
        _table_of(form, for_reading), form.wanted(), every_y=is_batch, defined=defined_names(model, budget)
    )
    budget.inline_work = for_reading.inline_work
    data = selection.batch_fields(budget) if is_batch else selection.fit_fields(budget)
    return selection, data | options | {"model": model}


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

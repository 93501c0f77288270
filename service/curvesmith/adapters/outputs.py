"""A request whose y is named columns, as one request for each; and their sections as one response."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from curvesmith.adapters.sections import Each, Section
from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.fitting.data.axis import Axis, is_dates
from curvesmith.fitting.data.observations import Failures, Observations, rule_weights
from curvesmith.fitting.data.outputs import stack
from curvesmith.fitting.errors import (
    InvalidRequest,
    Notice,
    OutsideDomain,
    pointer_to,
    quote,
    suggestion,
)

Request = TypeVar("Request", bound=BaseModel)
Found = TypeVar("Found")

_BY_OUTPUT = ("y", "sigma", "weights", "trials")  # the fields that may be objects
_OF_THE_REQUEST = ("extrapolation", "no_prediction_band")  # warnings that name no output


def for_output(request: Request, name: str, names: Sequence[str], prefix: str = "") -> Request:
    """The request with this output's own value in place of each object of them."""
    own = {}
    for field in _BY_OUTPUT:
        if isinstance(values := getattr(request, field, None), dict):
            _require_names(values, names, f"{prefix}/{field}")
            own[field] = values[name]
    if isinstance(asked := getattr(request, "predict", None), BaseModel):
        own["predict"] = for_output(asked, name, names, "/predict")
    if getattr(request, "y_covariance", None) is not None:
        own["y_covariance"] = None  # it is of all outputs' values
    return request.model_copy(update=own)


def read_each(request: Request, read: Callable[[Request], Found], budget: Budget) -> dict[str, Found]:
    """What `read` makes of each output's own request."""
    columns, found = vars(request)["y"], {}
    names = list(columns)
    require_at_most(len(names), budget.limits.columns, "outputs", "/y")
    points = sum(sum(map(len, own)) if isinstance(own, list) else own.size for own in columns.values())
    require_at_most(points, budget.limits.points, "points", "/y")
    for name in names:
        own = for_output(request, name, names)
        try:
            found[name] = read(own)
        except InvalidRequest as fault:
            raise _pointing_into(fault, request, name) from None
    return found


def stacked(request: BaseModel, by_output: Mapping[str, Observations]) -> Observations:
    """A rule that is one output's own becomes its weights."""
    rules, each = vars(request)["weights"], dict(by_output)
    for name, sent in by_output.items():
        if isinstance(rules, dict) and isinstance(rules[name], str):
            each[name] = replace(sent, weights=_weights_by_rule(rules[name], sent, name))
    return stack(each)


def stacked_groups(
    request: BaseModel, by_output: Mapping[str, tuple[list[Observations], Failures]]
) -> tuple[list[Observations], Failures]:
    """A batch's series fails with any of its outputs. The rest fall into the same groups in each."""
    if len({len(series) for series in vars(request)["y"].values()}) > 1:
        raise InvalidRequest(
            "The outputs in y differ in their number of series; send every series for each.", "/y"
        )
    failures = {place: fault for _, own in reversed(list(by_output.values())) for place, fault in own.items()}

    def sound(groups: list[Observations]) -> list[Observations]:
        kept = (group.take(np.flatnonzero(~np.isin(group.indices, list(failures)))) for group in groups)
        return [group for group in kept if len(group.y)] if failures else groups

    columns = zip(*(sound(groups) for groups, _ in by_output.values()), strict=True)
    groups = [stacked(request, dict(zip(by_output, each, strict=True))) for each in columns]
    if not groups:
        raise failures[0]
    return groups, failures


def _weights_by_rule(rule: Any, sent: Observations, name: str) -> Floats:
    pointer = pointer_to("weights", name)
    if "fit" in rule:
        raise InvalidRequest(f"The weights {rule} are for all outputs or for none.", pointer)
    if "x" in rule and (sent.x.ndim == 3 or is_dates(sent.x)):
        raise InvalidRequest(f"The weights {rule} need a single x that holds numbers.", pointer)
    weights = rule_weights(rule, sent.x, sent.y, Axis())
    if len(bad := np.argwhere(((weights <= 0) | np.isinf(weights)) & ~np.isnan(sent.y))):
        raise OutsideDomain(
            f"The weight {rule} of the output {quote(name)} is infinite or negative at index {bad[0, 1]}. "
            "Leave that value out, or send an array of weights.",
            pointer,
        )
    return weights


def require_no_names(request: BaseModel, prefix: str = "") -> None:
    """For a request with a single output."""
    fields = vars(request)
    for field in _BY_OUTPUT:
        if type(fields.get(field)) is dict:
            raise InvalidRequest(
                f"{field} is an object of outputs, but there is only one; send its value alone.",
                f"{prefix}/{field}",
            )
    if isinstance(asked := fields.get("predict"), BaseModel):
        require_no_names(asked, "/predict")


def _require_names(values: Mapping[str, Any], names: Sequence[str], pointer: str) -> None:
    for name in values.keys() - set(names):
        raise InvalidRequest(
            f"There is no output {quote(name)}.{suggestion(name, names) or ' Use the names in y.'}",
            pointer + pointer_to(name),
        )
    for name in (name for name in names if name not in values):
        raise InvalidRequest(
            f"{pointer[1:]} has nothing for the output {quote(name)}; give every output its own.", pointer
        )


def _pointing_into(fault: InvalidRequest, request: BaseModel, name: str) -> InvalidRequest:
    """A fault of one output's request, as a fault of the whole."""
    field = (fault.pointer or "")[1:]
    if field not in _BY_OUTPUT or not isinstance(getattr(request, field, None), dict):
        return fault
    return InvalidRequest(f"For the output {quote(name)}, {fault.detail}", pointer_to(field, name))


def merged_predictions(sections: Mapping[str, Section]) -> Section:
    """All outputs have the same x and the same range."""
    first = next(iter(sections.values()))
    common = {field: first[field] for field in ("x", "extrapolated") if field in first}
    return {field: _by_name(sections, field) for field in first} | common


def merged_rows(sections: Mapping[str, Section]) -> Section:
    """The sections that tell of rows."""
    first, merged = next(iter(sections.values())), {}
    for field in first:
        own = _by_name(sections, field)
        if field == "predictions":
            merged[field] = merged_predictions(own)
        elif field == "diagnostics":
            merged[field] = {column: _by_name(own, column) for column in first[field]}
        elif field == "data":
            merged[field] = _merged_data(own)
        else:
            merged[field] = own
    return merged


def _by_name(sections: Mapping[str, Section], field: str) -> Section:
    return {name: section[field] for name, section in sections.items()}


def _merged_data(sections: Mapping[str, Section]) -> Section:
    """A row is dropped when all its values are, and an outlier when any is."""
    data = dict(next(iter(sections.values())))
    lists = [field for field in ("dropped", "outliers") if field in data]
    for field in lists:
        combine: Any = np.intersect1d if field == "dropped" else np.union1d
        columns = [section[field] for section in sections.values()]
        data[field] = Each(
            reduce(combine, (np.asarray(each[series % len(each)], np.intp) for each in columns))
            for series in range(max(map(len, columns)))
        )
    data["outputs"] = {name: {field: own[field] for field in lists} for name, own in sections.items()}
    return data


def merged_notices(by_output: Mapping[str, Sequence[Notice]]) -> list[Notice]:
    """One output's warnings name it, and those about the request are given once."""
    merged: dict[tuple[str, str], Notice] = {}
    for name, notice in chain(*([(name, notice) for notice in own] for name, own in by_output.items())):
        if notice.code == "rows_dropped":
            notice = replace(
                notice, message="Values with a null or a zero weight were left out; data.outputs lists them."
            )
        elif notice.code not in _OF_THE_REQUEST:
            notice = replace(notice, message=f"Output {quote(name)}: {notice.message}")
        earlier = merged.setdefault((notice.code, notice.message), notice)
        if earlier.series is not None and notice.series is not None:
            merged[notice.code, notice.message] = replace(notice, series=earlier.series | notice.series)
    return list(merged.values())

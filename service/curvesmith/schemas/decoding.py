"""From a body's bytes to a validated request. Long arrays of numbers never become Python objects."""

from codecs import BOM_UTF8
from functools import cache
from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, TypeAdapter, ValidationError

from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.json_arrays import DEEPEST_OBJECT, Marks, count_marks, find_arrays
from curvesmith.schemas.problems import MalformedJson, fields_at_fault

Request = TypeVar("Request", bound=BaseModel)

_SMALL_BODY = 1 << 10  # below this, making Python objects is the quicker way
_MOST_KEYS = 2000
_MOST_VALUES, _VALUES_A_POINT = 60_000_000, 12  # reading more would take seconds, only to refuse them
_REDUCE = "the number of values, or send x and y as plain arrays"
# The fields, at the top or one object down, that hold the data.
_BULK = frozenset({"x", "y", "points", "sigma", "x_sigma", "weights", "trials", "y_covariance"})
# Bytes of memory that each mark in a body can come to.
_PACKED_COSTS = Marks(commas=8, arrays=16, objects=0)
_OBJECT_COSTS = Marks(commas=56, arrays=90, objects=230)


def decode(body: bytes | memoryview, budget: Budget) -> Any:
    if body[:3] == BOM_UTF8:  # RFC 8259 lets a parser ignore it, and Windows tools write it
        body = body[3:]
    try:
        return orjson.loads(body) if len(body) <= _SMALL_BODY else _decode_packed(body, budget)
    except orjson.JSONDecodeError as error:
        near = error.doc[max(error.pos - 1, 0) : error.pos + 9]
        advice = "Send the request as one JSON object in UTF-8."
        if "NaN" in near or "Infinity" in near:
            advice = "JSON has no NaN or Infinity; send null for a missing value."
        raise MalformedJson(
            f"The body is not JSON at line {error.lineno}, column {error.colno}: {error.msg}. {advice}"
        ) from None


def validate(sent: Any, schema: type[Request]) -> Request:
    try:
        return schema.model_validate(sent)
    except ValidationError as error:
        raise fields_at_fault(error, sent, json_schema(schema)) from None


def validate_declared(sent: Any, schema: Any, pointer: str, *, strict: bool = True) -> Any:
    """For dataclasses, which pydantic reads strictly only from JSON text."""
    try:
        return _adapter(schema).validate_json(
            orjson.dumps(sent, option=orjson.OPT_SERIALIZE_NUMPY), strict=strict
        )
    except ValidationError as error:
        raise fields_at_fault(error, sent, json_schema(schema), pointer) from None
    except orjson.JSONEncodeError:
        raise MalformedJson(f"{pointer[1:]} is nested too deeply.") from None


@cache
def json_schema(schema: Any) -> dict[str, Any]:
    return _adapter(schema).json_schema()


@cache
def _adapter(schema: Any) -> TypeAdapter[Any]:
    return TypeAdapter(schema)


def _admit(marks: Marks, costs: Marks, budget: Budget) -> None:
    """Short tokens make a parser take many times the size of its text."""
    memory = marks.commas * costs.commas + marks.arrays * costs.arrays + marks.objects * costs.objects
    budget.spend(memory, _REDUCE, memory=memory)


def _as_objects(text: bytes | memoryview, budget: Budget) -> Any:
    if len(text) > _SMALL_BODY:
        _admit(count_marks(text), _OBJECT_COSTS, budget)
    return orjson.loads(text)


def _decode_packed(body: bytes | memoryview, budget: Budget) -> Any:
    """Each array of numbers is read on its own, and stands in the rest of the document as [its index].

    Nothing that was sent can pass for such an index, since it would itself have been replaced.
    """
    marks = count_marks(body)
    _admit(marks, _PACKED_COSTS, budget)
    require_at_most(marks.commas, max(_MOST_VALUES, _VALUES_A_POINT * budget.limits.points), "values")
    arrays = find_arrays(body, marks, _MOST_KEYS + 1, budget)
    require_at_most(len(arrays), _MOST_KEYS, "keys in its objects")
    pieces: list[bytes | memoryview] = []
    done = 0
    for index, array in enumerate(arrays):
        pieces += body[done : array.start], b"[%d]" % index
        done = array.end
    rest = b"".join([*pieces, body[done:]])
    if len(rest) > _MOST_KEYS * _SMALL_BODY:  # parsing so many keys would take seconds
        require_at_most(rest.count(b'":') // max(marks.objects, 1), _MOST_KEYS, "keys in its objects")
    try:
        sent = _as_objects(rest, budget)
    except orjson.JSONDecodeError:
        return _as_objects(body, budget)  # fails too, at the place that the sender knows
    keys = 0

    def restore(fields: dict[str, Any], within_bulk: bool, depth: int) -> None:
        nonlocal keys
        keys += len(fields)
        require_at_most(keys, _MOST_KEYS, "keys in its objects")
        for key, value in fields.items():
            is_bulk = within_bulk or (key in _BULK and depth < DEEPEST_OBJECT)
            if type(value) is dict and depth < DEEPEST_OBJECT:
                restore(value, is_bulk, depth + 1)
            elif (
                type(value) is list
                and len(value) == 1
                and type(value[0]) is int
                and 0 <= value[0] < len(arrays)
            ):
                start, end, numbers = arrays[value[0]]
                fields[key] = numbers if is_bulk else _as_objects(body[start:end], budget)

    if not isinstance(sent, dict):
        return _as_objects(body, budget)
    restore(sent, False, 1)
    return sent

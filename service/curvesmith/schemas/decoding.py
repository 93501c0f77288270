"""From a body's bytes to a validated request. Long arrays of numbers never become Python objects."""

from functools import cache
from typing import Any, TypeVar

import numpy as np
import orjson
import simdjson
from pydantic import BaseModel, TypeAdapter, ValidationError

from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.schemas.problems import MalformedJson, fields_at_fault

Request = TypeVar("Request", bound=BaseModel)

_SMALL_BODY = 1 << 11
_CHUNK = 1 << 18
_MOST_KEYS = 2000
_REDUCE = "the number of values, or send x and y as plain arrays"
# The fields, at any depth, that hold the data.
_BULK = frozenset({"x", "y", "points", "sigma", "x_sigma", "weights"})
# Bytes of memory that each mark in a body can come to: as a packed number, and as Python objects.
_PACKED_COST = 32
_OBJECT_COSTS = {b",": 56, b"[": 90, b"{": 230}


class _NotPlain(Exception):
    """The body needs the general parser."""


def decode(body: bytes | memoryview, budget: Budget) -> Any:
    budget.spend(4 * len(body), "the size of the request")
    if len(body) > _SMALL_BODY:
        # Short tokens make a parser take many times the body's size, so count them if they could be too many.
        if _PACKED_COST * len(body) > budget.limits.memory_bytes:
            tokens = sum(_count(body, mark) for mark in (b",", b":", b"["))
            budget.spend(0, _REDUCE, memory=_PACKED_COST * tokens)
        try:
            return _decode_packed(body, budget)
        except (_NotPlain, ValueError, RuntimeError):
            _admit_objects(body, budget)
    try:
        return orjson.loads(body)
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


def _count(text: bytes | memoryview, mark: bytes) -> int:
    raw = np.frombuffer(text, np.uint8)
    return int(sum(np.count_nonzero(raw[at : at + _CHUNK] == mark[0]) for at in range(0, len(raw), _CHUNK)))


def _admit_objects(text: bytes | memoryview, budget: Budget) -> None:
    memory = sum(_count(text, mark) * cost for mark, cost in _OBJECT_COSTS.items())
    budget.spend(memory, _REDUCE, memory=memory)


def _decode_packed(body: bytes | memoryview, budget: Budget) -> Any:
    """simdjson flattens nested arrays without a word, so every bracket in the body must be accounted for."""
    arrays = fields = 0

    def unpack(node: Any, bulk: bool, depth: int) -> Any:
        nonlocal arrays, fields
        if isinstance(node, simdjson.Object) and depth < 3:
            fields += len(node)
            require_at_most(fields, _MOST_KEYS, "keys in its objects")
            keys = list(node.keys())
            if len(set(keys)) < len(keys) or any("\0" in key for key in keys):
                raise _NotPlain
            return {key: unpack(node[key], bulk or (key in _BULK and depth < 2), depth + 1) for key in keys}
        if bulk and isinstance(node, simdjson.Array) and (packed := _packed(node)) is not None:
            arrays += 1 + (len(packed) if isinstance(packed, list) or packed.ndim == 2 else 0)
            return packed
        if isinstance(node, simdjson.Object | simdjson.Array):
            text: Any = node.mini  # bytes, whatever its stub says
            if len(text) > _SMALL_BODY:
                _admit_objects(text, budget)
            arrays += text.count(b"[")
            return orjson.loads(text)
        return node

    sent = unpack(simdjson.Parser().parse(body), False, 0)
    if arrays != _count(body, b"["):
        raise _NotPlain
    return sent


def _packed(array: Any) -> Any:
    """An array of numbers as one ndarray; one of such arrays as a matrix, or a list when they are ragged."""
    try:
        numbers = np.frombuffer(array.as_buffer(of_type="d"), np.float64)
        if not len(numbers) or not isinstance(array[0], simdjson.Array):
            return numbers if len(numbers) == len(array) else None
        lengths = np.fromiter(map(len, array), np.intp, len(array))
    except TypeError:
        return None
    if lengths.sum() != len(numbers):
        return None
    if (lengths == lengths[0]).all():
        return numbers.reshape(len(lengths), -1)
    ends = lengths.cumsum().tolist()
    return [numbers[start:end] for start, end in zip([0, *ends], ends, strict=False)]

"""Fields that hold the data. Each is checked as a whole and becomes an array, with NaN for null."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Annotated, Any, TypeAlias, get_args

import numpy as np
from pydantic import PlainValidator, ValidationInfo, WithJsonSchema

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.data.axis import Positions, read_dates
from curvesmith.fitting.data.faults import LARGEST
from curvesmith.fitting.data.observations import WeightRule
from curvesmith.fitting.errors import pointer_to
from curvesmith.schemas.problems import MOST_ERRORS, InvalidFields

Reader: TypeAlias = Callable[[Any, str], Any]
# Several series: a matrix when they are of one length, otherwise a list.
Series: TypeAlias = Positions | list[Positions]

_PLAIN = {float, int, type(None)}
_KINDS = {bool: "a boolean", str: "text", list: "an array", np.ndarray: "an array", dict: "an object"}
_RULES = get_args(WeightRule)
_LONGEST_NAME = 200
_EXACT_INTEGERS = 2.0**53
_LONGEST_INTEGER = 40  # characters, for 128 bits
# Rounding is harmless while it is under both a millionth of the span and a thousandth of the mean step.
_ROUNDING_OF_SPAN, _ROUNDING_OF_STEP = 1e-6, 1e-3


def _refuse(pointer: str, detail: str) -> InvalidFields:
    return InvalidFields([(pointer, detail)])


def _is_number(value: Any) -> bool:
    try:
        return type(value) in _PLAIN or (
            isinstance(value, str) and "_" not in value and math.isfinite(float(value))
        )
    except ValueError:
        return False


def _not_a_number(value: Any) -> str:
    advice = ' In R, give toJSON the option na = "null".' if isinstance(value, str) and value == "NA" else ""
    return f"Should be a finite number or null, not {_KINDS.get(type(value), 'a date')}.{advice}"


def read_numbers(values: Any, pointer: str) -> Floats:
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype == np.float64:
        return values
    if not isinstance(values, list | np.ndarray):
        raise _refuse(pointer, "Should be an array of numbers.")
    if not set(map(type, values)) <= _PLAIN:
        faults = (
            (f"{pointer}/{index}", _not_a_number(value))
            for index, value in enumerate(values)
            if not _is_number(value)
        )
        if found := list(islice(faults, MOST_ERRORS)):
            raise InvalidFields(found)
        values = [_from_text(value) if isinstance(value, str) else value for value in values]
    numbers = np.array(values, np.float64)
    if _has_long_numbers(numbers):
        _require_harmless_rounding(values, numbers, pointer)
    return numbers


def _from_text(text: str) -> float:
    """JavaScript and protocol buffers send 64-bit integers as text."""
    return int(text) if len(text) <= _LONGEST_INTEGER and text.removeprefix("-").isdecimal() else float(text)


def _has_long_numbers(numbers: Floats) -> bool:
    return bool(np.count_nonzero(np.abs(numbers) >= _EXACT_INTEGERS))


def _require_harmless_rounding(values: Any, numbers: Floats, pointer: str) -> None:
    """Whole numbers such as nanoseconds since 1970 can differ only in digits that a double does not hold."""
    error = max((abs(value - int(float(value))) for value in values if type(value) is int), default=0)
    span = np.nanmax(numbers) - np.nanmin(numbers)
    is_constant = len(set(values) - {None}) == 1
    if not is_constant and error > span * min(_ROUNDING_OF_SPAN, _ROUNDING_OF_STEP / len(numbers)):
        first = next(value for value in values if type(value) is int)
        raise _refuse(
            pointer,
            f"These whole numbers have more digits than a double holds, and rounding them by up to {error:,} "
            f"would change the fit. Subtract {first} from each before sending them.",
        )


def read_positions(values: Any, pointer: str) -> Positions:
    if isinstance(values, np.ndarray) and values.dtype.kind == "M":
        return values.astype("datetime64[us]")
    if isinstance(values, list):
        first = next((value for value in values if value is not None), None)
        if isinstance(first, str) and not _is_number(first):
            return read_dates(values, pointer)
    return read_numbers(values, pointer)


def out_of_range(values: Floats, are_weights: bool) -> tuple[Flags, str]:
    """Which weights or standard deviations cannot be, and the rule that they break."""
    if are_weights:
        return (values < 0) | (values > LARGEST), f"be from 0 to {LARGEST:g}"
    return (values < 1 / LARGEST) | (values > LARGEST), f"be above 0 (from {1 / LARGEST:g} to {LARGEST:g})"


def is_each(values: Series) -> bool:
    """Whether a batch's field has an array for each series, and not one for all."""
    return isinstance(values, list) or values.ndim == 2


def _bounded(values: Any, pointer: str, are_weights: bool) -> Any:
    """A series' own values are left to the batch, where a fault fails that series alone."""
    if not is_each(values):
        bad, rule = out_of_range(values, are_weights)
        if np.count_nonzero(bad):
            places = np.argwhere(bad)[:MOST_ERRORS].tolist()
            raise InvalidFields([(pointer + pointer_to(*place), f"Should {rule}.") for place in places])
    return values


def read_sigma(values: Any, pointer: str, read: Reader = read_numbers) -> Any:
    """A number stays a 0-d array."""
    found = np.array(float(values)) if type(values) in (float, int) else read(values, pointer)
    return _bounded(found, pointer, False)


def read_weights(values: Any, pointer: str, read: Reader = read_numbers) -> Any:
    if isinstance(values, str):
        if values not in _RULES:
            raise _refuse(pointer, f"Should be an array, or one of {', '.join(_RULES)}.")
        return values
    return _bounded(read(values, pointer), pointer, True)


def read_new_weights(values: Any, pointer: str, read: Reader = read_numbers) -> Any:
    if type(values) in (float, int):
        return read_sigma(values, pointer)
    return read_weights(values, pointer, read)


def read_x(
    values: Any, pointer: str, read: Reader = read_positions, read_column: Reader = read_numbers
) -> Any:
    if not isinstance(values, dict):
        return read(values, pointer)
    return read_named(values, pointer, read if len(values) == 1 else read_column)


def read_named(values: dict[str, Any], pointer: str, read: Reader) -> dict[str, Any]:
    if not values or not all(0 < len(name) <= _LONGEST_NAME for name in values):
        raise _refuse(
            pointer, f"Should have at least one column, each named in 1 to {_LONGEST_NAME} characters."
        )
    return {name: read(column, pointer + pointer_to(name)) for name, column in values.items()}


def read_points(points: Any, pointer: str) -> tuple[Positions, Floats]:
    if isinstance(points, np.ndarray) and points.shape[1:] == (2,):
        return points[:, 0].copy(), points[:, 1].copy()
    if not isinstance(points, list | np.ndarray):
        raise _refuse(pointer, 'Should be an array of [x, y] or of {"x": ..., "y": ...}.')
    named = len(points) > 0 and isinstance(points[0], dict)
    kinds = {dict} if named else {list, np.ndarray}

    def column(key: Any, read: Reader) -> Any:
        try:
            return read([point[key] for point in points], pointer)
        except InvalidFields as fault:
            raise InvalidFields([(f"{place}/{key}", detail) for place, detail in fault.faults]) from None

    if set(map(type, points)) <= kinds and set(map(len, points)) <= {2}:
        with suppress(KeyError):
            return column("x" if named else 0, read_positions), column("y" if named else 1, read_numbers)
    misshapen = (
        (f"{pointer}/{index}", 'Should be [x, y] or {"x": ..., "y": ...}, like every other point.')
        for index, point in enumerate(points)
        if type(point) not in kinds or (set(point) != {"x", "y"} if named else len(point) != 2)
    )
    raise InvalidFields(list(islice(misshapen, MOST_ERRORS)))


def read_series(values: Any, pointer: str, read: Reader = read_numbers) -> Series:
    if isinstance(values, np.ndarray) and values.ndim == 2:
        return values
    if not isinstance(values, list) or not _is_nested(values):
        raise _refuse(pointer, "Should be an array of series, each an array of numbers.")
    even = set(map(type, values)) == {list} and len(set(map(len, values))) == 1
    if even and set(map(type, chain.from_iterable(values))) <= _PLAIN:
        matrix = np.array(values, np.float64)
        if not _has_long_numbers(matrix):
            return matrix
    return [read([] if series is None else series, f"{pointer}/{k}") for k, series in enumerate(values)]


def _is_nested(values: Any) -> bool:
    """A null may stand for a series, which then has no points."""
    entries = values if isinstance(values, list | np.ndarray) else ()
    return isinstance(next((entry for entry in entries if entry is not None), None), list | np.ndarray)


def _common_or_each(read: Reader) -> Reader:
    def either(values: Any, pointer: str) -> Any:
        return read_series(values, pointer, read) if _is_nested(values) else read(values, pointer)

    return either


def _by_output(read: Reader, read_own: Reader | None = None) -> Reader:
    """A field that may also be an object with a value for each output."""

    def either(values: Any, pointer: str) -> Any:
        if not isinstance(values, dict):
            return read(values, pointer)
        found = read_named(values, pointer, read_own or read)
        rules = {value if isinstance(value, str) else None for value in found.values()}
        return (rules.pop() if len(rules) == 1 else None) or found  # a rule that all have is the request's

    return either


def _field(read: Reader, *forms: dict[str, Any]) -> tuple[PlainValidator, WithJsonSchema]:
    def validate(values: Any, info: ValidationInfo) -> Any:
        owner = "/predict" if info.config and info.config.get("title") == "Predict" else ""
        return read(values, f"{owner}/{info.field_name}")

    return PlainValidator(validate), WithJsonSchema(forms[0] if len(forms) == 1 else {"anyOf": list(forms)})


def _array(items: dict[str, Any], **rest: Any) -> dict[str, Any]:
    return {"type": "array", "items": items, **rest}


def _named(*forms: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "additionalProperties": forms[0] if len(forms) == 1 else {"anyOf": list(forms)}}


_NUMBER = {"type": ["number", "null"]}
_POSITION = {"type": ["number", "string", "null"]}
_POSITIVE = {"type": "number", "exclusiveMinimum": 0}
_RULE = {"type": "string", "enum": list(_RULES)}
_NUMBERS, _POSITIONS = _array(_NUMBER), _array(_POSITION)
_NEW_WEIGHTS = _POSITIVE, _RULE, _NUMBERS
_PAIR = _array(_POSITION, minItems=2, maxItems=2)
_NAMED_POINT = {"type": "object", "properties": {"x": _POSITION, "y": _NUMBER}, "required": ["x", "y"]}
_numbers_each, _positions_each = _common_or_each(read_numbers), _common_or_each(read_positions)

NumbersField = Annotated[Any, *_field(read_numbers, _NUMBERS)]
XField = Annotated[Any, *_field(read_x, _POSITIONS, _named(_NUMBERS))]
YField = Annotated[Any, *_field(_by_output(read_numbers), _NUMBERS, _named(_NUMBERS))]
PointsField = Annotated[Any, *_field(read_points, _array(_PAIR), _array(_NAMED_POINT))]
SigmaField = Annotated[Any, *_field(read_sigma, _POSITIVE, _NUMBERS)]
SigmaByOutputField = Annotated[
    Any, *_field(_by_output(read_sigma), _POSITIVE, _NUMBERS, _named(_POSITIVE, _NUMBERS))
]
WeightsField = Annotated[
    Any, *_field(_by_output(read_weights, read_new_weights), _RULE, _NUMBERS, _named(*_NEW_WEIGHTS))
]
NewWeightsByOutputField = Annotated[
    Any, *_field(_by_output(read_new_weights), *_NEW_WEIGHTS, _named(*_NEW_WEIGHTS))
]
NewWeightsField = Annotated[Any, *_field(read_new_weights, *_NEW_WEIGHTS)]
SeriesField = Annotated[
    Any, *_field(_by_output(read_series), _array(_NUMBERS), _named(_NUMBERS, _array(_NUMBERS)))
]
BatchXField = Annotated[
    Any,
    *_field(
        lambda values, pointer: read_x(values, pointer, _positions_each, _numbers_each),
        _POSITIONS,
        _array(_POSITIONS),
        _named(_NUMBERS, _array(_NUMBERS)),
    ),
]
_BATCH_SIGMA = _POSITIVE, _NUMBERS, _array(_NUMBERS)
_batch_sigma, _batch_weights, _own_batch_weights = (
    partial(read, read=_numbers_each) for read in (read_sigma, read_weights, read_new_weights)
)
BatchSigmaField = Annotated[Any, *_field(_batch_sigma, *_BATCH_SIGMA)]
BatchSigmaByOutputField = Annotated[
    Any, *_field(_by_output(_batch_sigma), *_BATCH_SIGMA, _named(*_BATCH_SIGMA))
]
BatchWeightsField = Annotated[
    Any,
    *_field(
        _by_output(_batch_weights, _own_batch_weights),
        _RULE,
        _NUMBERS,
        _array(_NUMBERS),
        _named(_RULE, *_BATCH_SIGMA),
    ),
]

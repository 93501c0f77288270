"""Lists, arrays and data frames as a request. Missing values of every kind become null, or NaN in arrays."""

import math
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from curvesmith.client.answers import Json

_DATA_FIELDS = frozenset({"x", "y", "sigma", "x_sigma", "weights", "trials", "y_covariance"})
_AS_IN_JSON = frozenset({str, bool, int, type(None)})
_EXACT_INTEGERS = 2**53  # in float64


def encode(document: object) -> bytes:
    try:
        return orjson.dumps(document, default=_convert, option=orjson.OPT_NON_STR_KEYS)
    except orjson.JSONEncodeError as error:
        raise TypeError(str(error.__cause__ or error)) from None


def as_document(fields: Mapping[str, Any]) -> Json:
    """The fields that are not None, as JSON would bring them, but with the data as arrays.

    It shares no memory with `fields`, so the caller may go on to change them.
    """
    return {
        name: _as_data(value) if name in _DATA_FIELDS else _as_option(name, value)
        for name, value in fields.items()
        if value is not None
    }


def _as_option(name: str, value: Any) -> Any:
    if type(value) is list and set(map(type, value)) <= _AS_IN_JSON:
        return value.copy()
    return as_document(value) if name == "predict" and type(value) is dict else _as_json(value)


def _as_json(value: Any) -> Any:
    if type(value) in _AS_IN_JSON or (type(value) is float and math.isfinite(value)):
        return value
    return orjson.loads(encode(value))


def _as_data(values: Any) -> Any:
    if type(values) is not np.ndarray or values.dtype.names:
        if isinstance(values, list | tuple):
            if is_nested(values):
                return list(map(_as_data, values))
            if not set(map(type, values)) <= {float, np.float64}:
                return _as_json(values)
        elif (columns := columns_of(values)) is not None:
            return {name: _as_data(column) for name, column in by_name(columns).items()}
        elif not hasattr(values, "__array__"):
            return _as_json(values)
        values = _as_array(values)
    kind = values.dtype.kind
    if kind == "M" and values.ndim == 1:
        return values.astype("datetime64[us]")
    if kind not in "fiub" or not values.ndim or not values.size:
        return _as_json(values)
    if kind in "iu" and max(-int(values.min()), int(values.max())) > _EXACT_INTEGERS:
        return values.tolist()  # the service decides whether their last digits matter
    numbers = values.astype(np.float64, order="C")
    if np.count_nonzero(infinite := np.isinf(numbers)):
        numbers[infinite] = np.nan
    return numbers


def names_of(value: Any) -> list[Any] | None:
    """Of the columns of a dict, a pandas, Polars or Arrow table, or a structured array; otherwise None."""
    if isinstance(value, np.ndarray):
        return list(value.dtype.names) if value.dtype.names else None
    if isinstance(value, Mapping):
        return list(value)
    field = next((field for field in ("column_names", "columns") if hasattr(type(value), field)), None)
    return list(getattr(value, field)) if field else None


def columns_of(value: Any) -> list[tuple[Any, Any]] | None:
    if (names := names_of(value)) is None:
        return None
    # pandas allows a name twice, and gives both columns for it.
    return list(value.items()) if hasattr(value, "items") else [(name, value[name]) for name in names]


def by_name(columns: list[tuple[Any, Any]]) -> Json:
    named = {str(name): column for name, column in columns}
    if len(named) < len(columns):
        raise TypeError("Two columns have the same name; give each its own.")
    return named


def is_nested(values: Any) -> bool:
    """Whether it holds several series, and not the values of one."""
    if not isinstance(values, list | tuple):
        return isinstance(values, np.ndarray) and values.ndim > 1
    first = next((entry for entry in values if entry is not None), None)
    return isinstance(first, list | tuple | range) or bool(getattr(first, "shape", ()))


def given(options: Mapping[str, Any]) -> Json:
    return {name: value for name, value in options.items() if value is not None}


def as_series(values: Any) -> Any:
    """One value, or an array or table of one column, as a plain series."""
    shape = getattr(values, "shape", None)
    if shape is None:
        return [values] if isinstance(values, str) or not isinstance(values, Iterable) else values
    if shape[1:] == (1,):
        columns = columns_of(values)
        return columns[0][1] if columns else np.asanyarray(values)[:, 0]
    return values if shape else [values]


def as_predictors(x: Any) -> Any:
    """A series, or several by name. The columns of a bare array are x1, x2 and so on."""
    if (columns := columns_of(x)) is not None:
        return {name: as_series(column) for name, column in by_name(columns).items()}
    shape: tuple[int, ...] = getattr(x, "shape", ())
    if len(shape) == 2 and shape[1] > 1:
        return {f"x{at + 1}": x[:, at] for at in range(shape[1])}
    return as_series(x)


def as_labels(values: Any) -> list[str | None]:
    """A group's label for each row. Those of several columns are joined."""
    if (columns := columns_of(values)) is not None:
        rows = zip(*(as_labels(column) for _, column in columns), strict=True)
        return [None if None in row else ", ".join(map(str, row)) for row in rows]
    return [
        None if label is None else repr(label).removesuffix(".0") if type(label) is float else str(label)
        for label in _as_json(as_series(values))
    ]


def as_indices(rows: Any) -> Any:
    """Indices of rows, from indices or from one flag a row. Flags must not pass for the rows 0 and 1."""
    if is_nested(rows):
        return list(map(as_indices, rows))
    listed = np.asanyarray(as_series(rows)).tolist()
    if listed and set(map(type, listed)) == {bool}:
        return np.flatnonzero(listed).tolist()
    return listed


def _convert(value: Any) -> object:
    if type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if (columns := columns_of(value)) is not None:
        return by_name(columns)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return float(value)
    if hasattr(value, "__array__"):
        return _convert_array(_as_array(value))
    if hasattr(value, "start_time"):  # a pandas Period
        return value.start_time
    if isinstance(value, Iterable) and not isinstance(value, bytes | set | frozenset):
        return list(value)
    if callable(value):
        raise TypeError('A function cannot be sent; write the model as a formula, such as "a*exp(-k*x)".')
    raise TypeError(f"A {type(value).__name__} cannot be sent; use numbers, dates, lists or arrays.")


def _as_array(value: Any) -> NDArray[Any]:
    if isinstance(value, np.ma.MaskedArray):
        if value.dtype.kind == "f":
            return value.filled(np.nan)
        return np.array(value.tolist(), object)  # None where it is masked
    if hasattr(value, "isna"):  # pandas: its nullable and zoned types would become slow objects
        if value.dtype.kind == "M":
            return np.asarray(value.to_numpy("datetime64[us]"))
        if value.dtype.kind in "fiu" and not isinstance(value.dtype, np.dtype) and value.isna().any():
            return np.asarray(value.to_numpy(np.float64, na_value=np.nan))
    return np.asarray(value)


def _convert_array(array: NDArray[Any]) -> object:
    if array.dtype.kind == "m":
        raise TypeError("Durations need a unit; divide them by one, such as np.timedelta64(1, 's').")
    if array.dtype.kind == "M":
        return np.where(np.isnat(array), None, np.datetime_as_string(array.astype("datetime64[us]"))).tolist()  # type: ignore[call-overload]
    if array.dtype.kind == "f" and array.ndim:
        native = np.ascontiguousarray(array, np.float64)
        return orjson.Fragment(orjson.dumps(native, option=orjson.OPT_SERIALIZE_NUMPY))
    return array.tolist()

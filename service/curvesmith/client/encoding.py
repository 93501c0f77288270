"""Lists, NumPy arrays and pandas objects as JSON. Missing values of every kind become null."""

from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray


def encode(document: object) -> bytes:
    try:
        return orjson.dumps(document, default=_convert, option=orjson.OPT_NON_STR_KEYS)
    except orjson.JSONEncodeError as error:
        raise TypeError(str(error.__cause__ or error)) from None


def is_frame(value: object) -> bool:
    return hasattr(value, "columns") and hasattr(value, "items")


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def as_series(values: Any) -> Any:
    """One value, or an array or DataFrame of one column, as a plain series."""
    shape = getattr(values, "shape", None)
    if shape is not None and shape[1:] == (1,):
        return values.iloc[:, 0] if is_frame(values) else values[:, 0]
    is_single = shape == () or isinstance(values, str) or not isinstance(values, Iterable)
    return [values] if is_single else values


def as_predictors(x: Any) -> Any:
    """A series, or several by name. The columns of a bare array are x1, x2 and so on."""
    shape: tuple[int, ...] = getattr(x, "shape", ())
    if isinstance(x, Mapping) or is_frame(x):
        return {name: as_series(column) for name, column in x.items()}
    return (
        {f"x{at + 1}": x[:, at] for at in range(shape[1])}
        if len(shape) == 2 and shape[1] > 1
        else as_series(x)
    )


def _convert(value: Any) -> object:
    if type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if isinstance(value, Mapping) or is_frame(value):
        return {str(name): column for name, column in value.items()}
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
        return np.array(value.tolist(), object)  # None where it is masked
    if hasattr(value, "isna"):  # pandas: its nullable and zoned types would become slow objects
        if value.dtype.kind == "M":
            return np.asarray(value.to_numpy("datetime64[us]"))
        if value.dtype.kind in "fiu":
            return np.asarray(value.to_numpy(np.float64, na_value=np.nan))
    return np.asarray(value)


def _convert_array(array: NDArray[Any]) -> object:
    if array.dtype.kind == "m":
        raise TypeError(
            "Durations have no unit on the wire; divide them by one, such as np.timedelta64(1, 's')."
        )
    if array.dtype.kind == "M":
        return np.where(np.isnat(array), None, np.datetime_as_string(array.astype("datetime64[us]"))).tolist()  # type: ignore[call-overload]
    if array.dtype.kind in "fiub" and array.ndim:
        native = np.ascontiguousarray(array, np.float64 if array.dtype.kind == "f" else np.int64)
        return orjson.Fragment(orjson.dumps(native, option=orjson.OPT_SERIALIZE_NUMPY))
    return array.tolist()

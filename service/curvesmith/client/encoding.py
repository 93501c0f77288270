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
    if array.dtype.kind in "fiu" and array.ndim:
        native = np.ascontiguousarray(array, np.float64 if array.dtype.kind == "f" else np.int64)
        return orjson.Fragment(orjson.dumps(native, option=orjson.OPT_SERIALIZE_NUMPY))
    return array.tolist()

"""An operation's answer before it is JSON, which is how a caller in the same process gets it.

It holds what JSON does, and also NumPy's arrays and numbers, in which NaN and infinities stand for null.
A section that is costly and seldom read may be deferred: a function of no arguments that returns it. Such a
function runs after the operation has ended, so it spends no budget and raises no error.
"""

from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from curvesmith.iso8601 import write_dates


class Dates:
    """A column that is ISO 8601 text in JSON. A caller in this process takes the array."""

    def __init__(self, instants: NDArray[np.datetime64]) -> None:
        self.instants = instants

    def __call__(self) -> Any:
        return write_dates(self.instants)


def to_json(document: Any) -> bytes:
    return orjson.dumps(document, default=_convertible, option=orjson.OPT_SERIALIZE_NUMPY)


def evaluated(section: Any) -> Any:
    if not callable(section):
        return section
    with np.errstate(all="ignore"):
        return section()


def _convertible(value: Any) -> Any:
    return evaluated(value) if callable(value) else np.ascontiguousarray(value)

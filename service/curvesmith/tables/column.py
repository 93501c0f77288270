"""One column of a table that has been read."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from curvesmith.fitting.errors import Notice, UnreadableTable, quote
from curvesmith.iso8601 import write_dates


@dataclass(frozen=True, eq=False)
class Column:
    names: tuple[str, ...]  # its own, and then what else it answers to
    kind: Literal["number", "date", "time", "text", "empty"]
    values: NDArray[Any]  # float64 with NaN, datetime64[us] with NaT, or objects with None
    unit: str = ""
    notices: tuple[Notice, ...] = ()
    is_margin: bool = False  # first and unnamed under a header, where R and pandas write row labels
    doubt: UnreadableTable | None = None  # raised only if the column is used
    written: NDArray[Any] | None = None  # the cells of a column in doubt
    within_day: "Column | None" = None  # of times that run on past midnight: before they gained days

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def has_values(self) -> bool:
        return self.kind not in ("text", "empty")

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    def listed(self) -> list[Any]:
        """The values as JSON holds them."""
        if self.kind == "date":
            return list(write_dates(self.values))
        if self.kind == "text":
            return list(self.values)
        return [None if math.isnan(value) else value for value in self.values.tolist()]

    def labels(self) -> list[str]:
        return [f"{value:.15g}" if isinstance(value, float) else value or "" for value in self.listed()]

    def settled(self) -> "Column":
        if self.doubt:
            raise self.doubt
        return self

    def assuming(self, assumption: str, code: str = "table_assumption") -> "Column":
        notice = Notice(code, f"Column {quote(self.name)} {assumption}.")
        return replace(self, notices=(*self.notices, notice))

    def asking(self, question: str, field: str) -> "Column":
        return replace(self, doubt=UnreadableTable(f"Column {quote(self.name)} {question}.", f"/{field}"))

    def is_called(self, pattern: str) -> bool:
        return any(re.fullmatch(pattern, name, re.IGNORECASE) for name in self.names)


def is_in_order(values: NDArray[Any]) -> bool:
    steps = np.diff(values[~np.isnan(values)]).astype(np.float64)
    return bool((steps >= 0).all() or (steps <= 0).all())

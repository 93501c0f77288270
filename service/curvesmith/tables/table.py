"""A table that has been read, and the choice of its columns for a fit."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from curvesmith.fitting.arrays import Ints
from curvesmith.fitting.axis import write_dates
from curvesmith.fitting.errors import InvalidRequest, Notice, UnreadableTable, quote, suggestion
from curvesmith.tables.names import find_name, listing


@dataclass(frozen=True, eq=False)
class Column:
    names: tuple[str, ...]  # its own, and then what else it answers to
    kind: Literal["number", "date", "time", "text", "empty"]
    values: NDArray[
        Any
    ]  # float64 with NaN, datetime64[us] with NaT, or objects with None; a time is in seconds
    unit: str = ""
    notices: tuple[Notice, ...] = ()
    is_index: bool = False  # the unnamed row numbers that R and pandas write
    doubt: UnreadableTable | None = None  # raised only if the column is used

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

    def settled(self) -> "Column":
        if self.doubt:
            raise self.doubt
        return self


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    lines: Ints  # each row's line in the file, counted from 1
    skipped_lines: Ints
    notices: tuple[Notice, ...] = ()
    sheet: str | None = None

    def extent(self) -> dict[str, Any]:
        """Where in the file the table lies, as a response tells it."""
        return {
            "sheet": self.sheet,
            "rows": len(self.lines),
            "first_line": int(self.lines[0]),
            "last_line": int(self.lines[-1]),
            "skipped_lines": self.skipped_lines.tolist(),
        }

    def find(self, wanted: str, field: str) -> Column:
        names = [column.name for column in self.columns]
        index = find_name(wanted, [column.names for column in self.columns])
        if index is None:
            raise InvalidRequest(
                f"No single column is called {quote(wanted)}.{suggestion(wanted, names)} Give {field} one of "
                f"{listing(names)}, or a number from 1 to {len(names)}.",
                f"/{field}",
            )
        return self.columns[index].settled()

    def column(self, wanted: str, field: str) -> Column:
        """The column that a user chose for a field of a fit."""
        column = self.find(wanted, field)
        if not column.has_values or (column.kind == "date" and field != "x"):
            holds = {"text": "text", "empty": "no values", "date": "dates"}[column.kind]
            raise InvalidRequest(
                f"Column {quote(column.name)} holds {holds}; choose a column of numbers for {field}.",
                f"/{field}",
            )
        return column

    def choose(
        self, wanted: Mapping[str, Sequence[str]], *, every_y: bool = False, without: Sequence[Column] = ()
    ) -> "Selection":
        """The columns for each field. x and y default to the first with numbers or dates that are free."""
        chosen = {field: [self.column(name, field) for name in wanted[field]] for field in wanted}
        taken = {*without, *chain.from_iterable(chosen.values())}
        free = [column for column in self.columns if column.has_values and column not in taken]
        if not chosen.get("x"):
            # An oscilloscope writes a few settings in the columns before its data.
            while len(free) > (1 if chosen.get("y") else 2) and (
                free[0].is_index or np.isnan(free[0].values).mean() > 0.8
            ):
                del free[0]
            # Dates can only be x, whichever of the first two columns they are.
            leading = free[: 1 if chosen.get("y") else 2]
            chosen["x"] = sorted(leading, key=lambda column: column.kind != "date")[:1]
        if not chosen.get("y"):
            numbers = [column for column in free if column.kind == "number" and column not in chosen["x"]]
            numbers = numbers or [c for c in free if c.kind == "time" and c not in chosen["x"]]
            chosen["y"] = numbers if every_y else numbers[:1]
        if not (chosen["x"] and chosen["y"]):
            kinds = [f"{column.name[:30]}: {column.kind}" for column in self.columns]
            raise UnreadableTable(
                "A fit needs a column of numbers or dates for x and one of numbers for y, and the table has "
                f"{listing(kinds)}. If its columns were cut wrongly, set delimiter.",
                "/file",
            )
        return Selection(
            self, {field: [c.settled() for c in chosen[field]] for field in chosen if chosen[field]}
        )

    def notices_about(self, columns: Iterable[Column]) -> list[Notice]:
        return [*self.notices, *(notice for column in dict.fromkeys(columns) for notice in column.notices)]


@dataclass(frozen=True)
class Selection:
    """The columns that fill the fields of a fit request."""

    table: Table
    columns: dict[str, list[Column]]

    def fields(self) -> dict[str, Any]:
        """Each field's array. Several columns stand under names that a formula can use."""
        return {
            field: {_as_variable(c.name): c.values for c in columns}
            if len(columns) > 1
            else columns[0].values
            for field, columns in self.columns.items()
        }

    def annotate(self, response: dict[str, Any]) -> None:
        """Add to a response where its data came from, and what is worth knowing about that."""
        notices = self.table.notices_about(chain.from_iterable(self.columns.values()))
        response["warnings"] = [*as_warnings(notices), *response.get("warnings", ())]
        response["table"] = {
            "columns": {
                field: [column.name for column in columns] for field, columns in self.columns.items()
            },
            **self.table.extent(),
        }


def _as_variable(name: str) -> str:
    return re.sub(r"\W+", "_", name).strip("_") or name


def as_warnings(notices: Iterable[Notice]) -> list[dict[str, str]]:
    return [{"code": notice.code, "message": notice.message} for notice in notices]

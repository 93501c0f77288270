"""A table that has been read, and the choice of its columns for a fit."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from curvesmith.fitting.arrays import Ints
from curvesmith.fitting.errors import InvalidRequest, Notice, UnreadableTable, quote, suggestion
from curvesmith.fitting.formula.writing import as_names
from curvesmith.tables.column import Column
from curvesmith.tables.defaults import default_x, default_y
from curvesmith.tables.names import find_name, listing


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
        """The columns for each field. x and y have defaults among those that are free."""
        chosen = {field: [self.column(name, field) for name in wanted[field]] for field in wanted}
        taken = {*without, *chain.from_iterable(chosen.values())}
        free = [column for column in self.columns if column not in taken]
        if not chosen.get("x"):
            chosen["x"], free = default_x(free, needs_y=not chosen.get("y"))
        if not chosen.get("y"):
            chosen["y"] = default_y(free, every=every_y)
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

        def named(columns: list[Column]) -> dict[str, Any]:
            return dict(zip(as_names([c.name for c in columns]), (c.values for c in columns), strict=True))

        return {
            field: named(columns) if len(columns) > 1 else columns[0].values
            for field, columns in self.columns.items()
        }

    def annotate(self, response: dict[str, Any]) -> None:
        """Add to a response where its data came from, and what is worth knowing about that."""
        notices = self.table.notices_about(chain.from_iterable(self.columns.values()))
        response["warnings"] = [*map(Notice.as_warning, notices), *response.get("warnings", ())]
        response["table"] = {
            "columns": {
                field: [column.name for column in columns] for field, columns in self.columns.items()
            },
            **self.table.extent(),
        }

"""The columns of a table that fill the fields of a fit or a batch."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from curvesmith.batching import LONGEST_LABEL, NO_LABEL
from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.fitting.errors import FitError, InvalidRequest, Notice, UnreadableTable, quote
from curvesmith.fitting.formula.statements import read_statements
from curvesmith.fitting.formula.tokens import Source
from curvesmith.fitting.formula.writing import as_names
from curvesmith.tables.column import Column
from curvesmith.tables.defaults import default_x, default_y, require_x_is_meant, require_y_is_meant
from curvesmith.tables.names import find_name, listing
from curvesmith.tables.table import Table
from curvesmith.tables.times import past_midnight
from curvesmith.tables.units import factor, is_unit

_UNIT_IN_LABEL = re.compile(r"[(\[/] ?([^()\[\]]+)[)\]]?$")
_MEASURED_BY = {"sigma": "y", "x_sigma": "x"}


@dataclass(frozen=True)
class Selection:
    table: Table
    columns: dict[str, list[Column]]  # by field of the request
    rules: dict[str, str] = field(default_factory=dict)  # what was named in place of a column: 1/y^2
    has_outputs: bool = False  # whether the columns of y are the outputs of one model

    def fit_fields(self, budget: Budget) -> dict[str, Any]:
        """Replicates follow one another, each with the other columns repeated."""
        replicates = self.columns["y"]
        require_at_most(len(replicates) * len(self.table.lines), budget.limits.points, "points", "/y")
        if self.has_outputs:
            return self._output_fields()
        stacked = {
            role: [_joined([self._values(role, column, y) for y in replicates]) for column in columns]
            for role, columns in self.columns.items()
            if role not in ("y", "group")
        }
        stacked["y"] = [_joined([y.values for y in replicates])]
        return {role: self._named(role, arrays) for role, arrays in stacked.items()} | self.rules

    def _output_fields(self) -> dict[str, Any]:
        outputs = dict(zip(as_names([y.name for y in self.columns["y"]]), self.columns["y"], strict=True))
        fields = {
            role: self._named(role, [self._values(role, column, self.columns["y"][0]) for column in columns])
            for role, columns in self.columns.items()
            if role != "group"
        }
        for sigma in self.columns.get("sigma", ()):
            fields["sigma"] = {name: self._values("sigma", sigma, y) for name, y in outputs.items()}
        return fields | self.rules

    def batch_fields(self, budget: Budget) -> dict[str, Any]:
        """A series for each column of y, or a long table with a label for each row."""
        series = self.columns["y"]
        if "group" not in self.columns:
            if self.has_outputs:
                raise InvalidRequest(
                    "The columns of y are this model's outputs, so they are one series. Name the column that "
                    "tells the series apart in group.",
                    "/group",
                )
            fields = {
                role: self._named(role, [self._for_each(role, column, series) for column in columns])
                for role, columns in self.columns.items()
                if role != "y"
            }
            return fields | self.rules | {"y": [y.values for y in series], "names": [y.name for y in series]}
        keys = _keys_of(self.columns["group"])
        names = _names_of(dict.fromkeys(keys))
        return self.fit_fields(budget) | {
            "group": [names[key] for key in keys] * (1 if self.has_outputs else len(series))
        }

    def _named(self, role: str, arrays: list[Any]) -> Any:
        """Several predictors stand under names that a formula can use."""
        names = as_names([column.name for column in self.columns[role]])
        return dict(zip(names, arrays, strict=True)) if arrays[1:] else arrays[0]

    def _values(self, role: str, column: Column, y: Column) -> Any:
        if role not in _MEASURED_BY:
            return column.values
        measured = y if role == "sigma" else self.columns["x"][0]
        if _is_relative(role, column, self.columns):
            return column.values / 100 * abs(measured.values)
        return column.values * _unit_factor(column, measured)

    def _for_each(self, role: str, column: Column, series: list[Column]) -> Any:
        is_own = _is_relative(role, column, self.columns) or _is_converted(role, column, self.columns)
        return [self._values(role, column, y) for y in series] if is_own else column.values

    def axis_labels(self) -> dict[str, str]:
        lone = (axis for axis in ("x", "y") if len(self.columns[axis]) == 1)
        return {f"{axis}_label": self.columns[axis][0].label[:LONGEST_LABEL] for axis in lone}

    def notices(self) -> list[Notice]:
        return self.table.notices_about(chain.from_iterable(self.columns.values()))

    def annotation(self) -> dict[str, Any]:
        """Where a response's data came from, and what is worth knowing about that."""
        names = {role: [column.name for column in columns] for role, columns in self.columns.items()}
        return {
            "warnings": list(map(Notice.as_warning, self.notices())),
            "table": {"columns": names, **extent(self.table)},
        }


def select(
    table: Table, wanted: Mapping[str, Sequence[str]], *, every_y: bool = False, defined: Collection[str] = ()
) -> Selection:
    """The columns that `wanted` names for each field. x and y have defaults among those that are left.

    Two or more columns of y with names that the model has `defined` are its outputs.
    """
    rules = {
        role: names[0] for role, names in wanted.items() if role == "weights" and _is_rule(names[0], table)
    }
    chosen = {
        role: [(table.find if role == "group" else table.column)(name, role) for name in names]
        for role, names in wanted.items()
        if names and role not in rules
    }
    if "y" not in chosen and "y" not in defined:
        taken = set(chain.from_iterable(chosen.values()))
        if outputs := _outputs_among([column for column in table.columns if column not in taken], defined):
            chosen["y"] = [table.column(column.name, "y") for column in outputs]
    for role, columns in chosen.items():
        if len(set(columns)) < len(columns):
            twice = next(column for column in columns if columns.count(column) > 1)
            raise InvalidRequest(
                f"Column {quote(twice.name)} is named twice for {role}; name it once.", f"/{role}"
            )
    taken = set(chain.from_iterable(chosen.values()))
    spare = free = [column for column in table.columns if column not in taken]
    if any(column in table.joined for column in chosen.get("x", ()) if column not in table.columns):
        _, free = default_x(free, needs_y="y" not in chosen)  # without the columns that x is made of
    x, free = (chosen["x"], free) if "x" in chosen else default_x(free, needs_y="y" not in chosen)
    y = chosen.get("y") or (default_y(free, x[0], every=every_y and "group" not in chosen) if x else [])
    places = {column.names: place for place, column in enumerate(table.columns)}
    x_place = places.get(x[0].names, -1) if x else -1
    if x and "x" not in chosen:
        before = [column for column in spare if places[column.names] < x_place]
        require_x_is_meant(before, x[0], list(table.columns[x_place + 1 :]))
    if not (x and y):
        kinds = [f"{column.name[:30]}: {column.kind}" for column in table.columns]
        raise UnreadableTable(
            "A fit needs a column of numbers or dates for x and one of numbers for y, and the table has "
            f"{listing(kinds)}. If its columns were cut wrongly, set delimiter.",
            "/file",
        )
    if "y" not in chosen:
        require_y_is_meant([c for c in spare if x_place < places[c.names] < places[y[0].names]], y[0])
    chosen = {"x": x, "y": y} | chosen
    for role, (column, *_) in chosen.items():
        if _is_relative(role, column, chosen):
            chosen[role] = [column.assuming(f"was read as percentages of {_MEASURED_BY[role]}")]
        elif _is_converted(role, column, chosen):
            chosen[role] = [column.assuming(f"was converted to the unit of {_MEASURED_BY[role]}")]
    if "group" in chosen:
        chosen["x"] = [_by_series(column, chosen["group"]) for column in x]
    settled = {role: [column.settled() for column in columns] for role, columns in chosen.items()}
    return Selection(table, settled, rules, bool(_outputs_among(y, defined)))


def _outputs_among(columns: Sequence[Column], defined: Collection[str]) -> list[Column]:
    names = as_names([column.name for column in columns]) if len(defined) > 1 else []
    found = [column for column, name in zip(columns, names, strict=False) if name in defined]
    return found if len(found) > 1 else []


def annotated(response: dict[str, Any], annotation: dict[str, Any]) -> dict[str, Any]:
    return response | annotation | {"warnings": [*annotation["warnings"], *response.get("warnings", ())]}


def extent(table: Table) -> dict[str, Any]:
    """Where in the file the table lies."""
    return {
        "sheet": table.sheet,
        "rows": len(table.lines),
        "first_line": int(table.lines[0]),
        "last_line": int(table.lines[-1]),
        "skipped_lines": table.skipped_lines.tolist(),
    }


def with_room_for_series(budget: Budget) -> Budget:
    """A batch may have a series in every column."""
    return replace(
        budget, limits=replace(budget.limits, columns=max(budget.limits.columns, budget.limits.series))
    )


def _names_of(keys: Iterable[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    """Groups stay apart even where their labels, joined and cut short, read the same."""
    names: dict[str, tuple[str, ...]] = {}
    for place, key in enumerate(keys, 1):
        name = ", ".join(label or NO_LABEL for label in key)[:LONGEST_LABEL]
        while name in names:
            name = f"({place}) {name}"[:LONGEST_LABEL]
        names[name] = key
    return {key: name for name, key in names.items()}


def _is_rule(name: str, table: Table) -> bool:
    return name.startswith("1/") and find_name(name, [column.names for column in table.columns]) is None


def _is_relative(role: str, column: Column, chosen: Mapping[str, list[Column]]) -> bool:
    """Whether an uncertainty is in percent, of readings that are not."""
    if role not in _MEASURED_BY or "%" not in column.label:
        return False
    measured = chosen[_MEASURED_BY[role]][0]
    return measured.kind == "number" and not re.search("%|per ?cent|pct", measured.label, re.IGNORECASE)


def _is_converted(role: str, column: Column, chosen: Mapping[str, list[Column]]) -> bool:
    return role in _MEASURED_BY and any(
        _unit_factor(column, each) != 1 for each in chosen[_MEASURED_BY[role]]
    )


def _unit_factor(errors: Column, measured: Column) -> float:
    """Where both labels end in a unit, and those differ by a prefix."""
    given, wanted = (_UNIT_IN_LABEL.search(each.label) for each in (errors, measured))
    if not (given and wanted and is_unit(given[1]) and is_unit(wanted[1])):
        return 1.0
    return factor(given[1], wanted[1]) or 1.0


def _by_series(x: Column, groups: list[Column]) -> Column:
    """Times gain a day only within their own series."""
    if x.within_day is None:
        return x
    places: dict[tuple[str, ...], int] = {}
    series = [places.setdefault(key, len(places)) for key in _keys_of(groups)]
    return past_midnight(x.within_day, np.array(series))


def _keys_of(groups: list[Column]) -> list[tuple[str, ...]]:
    return list(zip(*(column.labels() for column in groups), strict=True))


def _joined(arrays: list[Any]) -> Any:
    return np.concatenate(arrays) if arrays[1:] else arrays[0]


def defined_names(model: Any, budget: Budget) -> frozenset[str]:
    """What a model, as it was sent, offers as outputs. Its faults are left for the fit to tell."""
    text = model.get("expression") if isinstance(model, dict) else model
    if not isinstance(text, str) or len(text) > budget.limits.formula_length:
        return frozenset()
    try:
        statements = read_statements(Source(text, ""))
    except FitError:
        return frozenset()
    return frozenset(
        "y" if each.kind == "result" else each.name for each in statements if each.kind != "function"
    )

"""Converts each column to numbers, dates or text, and says what it assumed and what it could not read."""

import re
from dataclasses import dataclass, replace

import numpy as np

from curvesmith.fitting.arrays import Flags, Ints
from curvesmith.tables.cells import (
    CLOCK,
    DATE,
    EMPTY,
    MISSING,
    NUMBER,
    QUANTITY,
    TEXT,
    UNSAVED,
    VALUES,
    WORDS,
)
from curvesmith.tables.column import Column
from curvesmith.tables.dates import from_compact, from_months, from_serial
from curvesmith.tables.decimals import Numerals, decimal_mark, in_one_unit
from curvesmith.tables.hints import Hints
from curvesmith.tables.names import line_listing
from curvesmith.tables.numbers import FLAG, UNCERTAINTY, magnitude
from curvesmith.tables.sentinels import declared_codes, evident_codes
from curvesmith.tables.source import Source
from curvesmith.tables.times import past_midnight, read_dates, read_times

_DATE_NAME = re.compile(r"date|datum|fecha|date[ _/]?time|timestamp", re.IGNORECASE)
_MONTH_NAME = re.compile(r"date|datum|fecha|month|monat|mois|period|yyyymm", re.IGNORECASE)
_RATIO_NAME = re.compile(r"dilution|verdünnung|\btit(?:er|re)|\bratio\b", re.IGNORECASE)  # 1:20 is no time
_RATIO_SHAPE = re.compile(r"\s*9 ?[/:] ?9[9,]*\s*")
_FRACTION = re.compile(r"\s*1 ?/ ?([1-9]\d{0,14})\s*")


@dataclass(frozen=True)
class Converter:
    lines: Ints
    delimiter: str  # empty where the file says which cells are numbers
    hints: Hints

    def convert(self, sources: list[Source], blanks: list[Column]) -> list[Column]:
        """`blanks` have their names and units, and no values yet."""
        kinds = [_prevailing_kind(source) for source in sources]
        numerals = {at: Numerals.of(source) for at, source in enumerate(sources) if kinds[at] == NUMBER}
        marks = {mark for column in numerals.values() for mark in column.proven_marks()}
        columns = list(blanks)
        for at in sorted(range(len(kinds)), key=lambda at: kinds[at] == DATE):  # a day needs its time
            column, source, kind = columns[at], sources[at], kinds[at]
            # Without other readings, the times beside a date are the readings.
            beside = [near for near in (at + 1, at - 1) if 0 <= near < len(kinds) and numerals]
            if UNSAVED in source.shapes:
                question = "holds formulas that were saved without their values. Open the workbook in a "
                column = replace(column, kind="number").asking(f"{question}spreadsheet and save it", "file")
            elif _RATIO_NAME.search(column.name) and any(map(_RATIO_SHAPE.fullmatch, source.shapes)):
                column = _as_fractions(column, source)
            elif kind == NUMBER:
                column = self._numbers(column, numerals[at], marks)
            elif kind == CLOCK:
                has_day = any(kinds[near] == DATE for near in beside)
                column = read_times(column, source, self.hints.clock, has_day=has_day)
            elif kind == DATE:
                times = next((columns[near] for near in beside if columns[near].kind == "time"), None)
                column = read_dates(column, source, times, self.hints.date_order)
                if 2 * np.isnat(column.values).sum() > 2 * len(self.lines) - source.census[DATE]:
                    column = _as_text(blanks[at], source)  # most only look like dates: 1/1000, 2019-20
            elif kind == TEXT:
                column = _as_text(column, source)
            if column.doubt:
                column = replace(column, written=_as_text(column, source).values)
            elif column.has_values and source.cells.dtype == object:
                is_filled = source.where([kind not in EMPTY + MISSING for kind in source.kinds])
                column = self._reporting(column, is_filled & np.isnan(column.values))
            columns[at] = self._as_dates_if_meant(self._without_codes(column)) if kind == NUMBER else column
        return [past_midnight(column) if column.kind == "time" else column for column in columns]

    def _numbers(self, column: Column, numerals: Numerals, marks_in_file: set[str]) -> Column:
        mark = self.hints.decimal or decimal_mark(numerals, marks_in_file, self.delimiter)
        column = replace(column, kind="number")
        if mark is None:
            return column.asking(
                f"has a mark before three digits, first on line {self.lines[numerals.ambiguous_rows()][0]}, "
                'which could be a decimal mark or a thousands separator. Set decimal to "," or "." to name '
                "the decimal mark",
                "decimal",
            )
        values = numerals.read(mark)
        values[np.isinf(values)] = np.nan
        column = in_one_unit(replace(column, values=values), numerals)
        if any(flagged := [bool(FLAG.search(shape)) for shape in numerals.source.shapes]):
            lines = line_listing(self.lines[numerals.source.where(flagged)])
            column = column.assuming(f"has a flag after its value on {lines}; such values were kept")
        if any(map(UNCERTAINTY.search, numerals.source.shapes)):
            column = column.assuming("has uncertainties in its cells; to use them, give them a column")
        if not self.hints.decimal and not marks_in_file:
            for doubted in numerals.ambiguous_marks() & ({",", "."} if self.delimiter == ";" else {","}):
                role = "the decimal mark" if mark == doubted else "a thousands separator"
                column = column.assuming(f'has "{doubted}" read as {role}; set decimal to change that')
        return column

    def _without_codes(self, column: Column) -> Column:
        if column.kind != "number":
            return column
        if self.hints.missing is not None:
            is_code = np.isin(column.values, declared_codes(self.hints.missing))
        elif codes := evident_codes(column.values):
            is_code = np.isin(column.values, codes)
            spelt = " and ".join(f"{code:.12g}" for code in codes)
            column = column.assuming(
                f"has {spelt} on {line_listing(self.lines[is_code])}, which was read as a code for a missing "
                "value; set missing to none to keep it",
            )
        else:
            return column
        return replace(column, values=np.where(is_code, np.nan, column.values))

    def _as_dates_if_meant(self, column: Column) -> Column:
        if column.kind != "number" or self.hints.date_order == "none" or np.isnan(column.values).all():
            return column
        dates = from_compact(column.values, is_named=bool(_DATE_NAME.search(column.name)))
        is_evident = dates is not None and _DATE_NAME.search(column.name)
        if dates is None and _MONTH_NAME.fullmatch(column.name):
            dates = from_months(column.values)
        if dates is None and _DATE_NAME.fullmatch(column.name):
            dates = from_serial(column.values)
        if dates is None:
            return column
        if not is_evident:
            column = column.assuming("was read as dates; set date_order to none to keep numbers")
        is_bad = np.isnat(dates) & ~np.isnan(column.values)
        return self._reporting(replace(column, kind="date", values=dates), is_bad)

    def _reporting(self, column: Column, is_bad: Flags) -> Column:
        if not is_bad.any():
            return column
        where = line_listing(self.lines[is_bad])
        message = f"has no readable {column.kind} on {where}; such a cell counts as missing"
        return column.assuming(message, "unreadable_cells")


def _as_text(column: Column, source: Source) -> Column:
    return replace(
        column, kind="text", values=np.array([cell.strip() or None for cell in source.cells], object)
    )


def _as_fractions(column: Column, source: Source) -> Column:
    """1/100 is 0.01. But 1:100 is as often meant as 100, so it stays text."""
    parts = [_FRACTION.fullmatch(cell) for cell in source.cells]
    if 2 * sum(map(bool, parts)) <= len(parts):
        return _as_text(column, source)
    values = [
        1 / int(part[1]) if part else magnitude(cell) for part, cell in zip(parts, source.cells, strict=True)
    ]
    return replace(column, kind="number", values=np.array(values))


def _prevailing_kind(source: Source) -> str:
    census = source.census.copy()
    census[NUMBER] += census.pop(QUANTITY, 0)
    kind = max(VALUES, key=census.__getitem__)
    words = sum(census[word] for word in WORDS)
    if census[kind] and 3 * census[kind] >= words:  # most of an assay's readings can be "<LOD"
        return kind
    return TEXT if words else EMPTY

"""Converts each column to numbers, dates or text, and says what it assumed and what it could not read."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats, Ints
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.errors import Notice, UnreadableTable, quote
from curvesmith.tables.cells import CLOCK, DATE, EMPTY, MISSING, NUMBER, QUANTITY, VALUES, WORDS
from curvesmith.tables.column import Column, is_in_order
from curvesmith.tables.dates import Fields, Instants, after, from_compact, from_months, from_serial
from curvesmith.tables.decimals import Numerals, decimal_mark
from curvesmith.tables.hints import Hints
from curvesmith.tables.names import line_listing
from curvesmith.tables.sentinels import declared_codes, evident_codes
from curvesmith.tables.source import Source

_DATE_NAME = re.compile(r"date|datum|fecha|date[ _/]?time|timestamp", re.IGNORECASE)
_MONTH_NAME = re.compile(r"date|datum|fecha|month|monat|mois|period|yyyymm", re.IGNORECASE)
_RATIO_NAME = re.compile(r"dilution|\btit(?:er|re)|\bratio\b", re.IGNORECASE)  # 1:20 is then no time
_STOPWATCH = re.compile(r"99:99[.,]9")  # all that Excel saves of a time with a fraction of a second
_HOUR_SECONDS = 3_600
_DAY_SECONDS = 86_400
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass(frozen=True)
class Converter:
    lines: Ints
    delimiter: str  # empty for a workbook
    hints: Hints
    budget: Budget

    def convert(self, sources: list[Source], titles: list[tuple[str, ...]], units: list[str]) -> list[Column]:
        kinds = list(map(_prevailing_kind, sources))
        numerals = {at: Numerals.of(source) for at, source in enumerate(sources) if kinds[at] == NUMBER}
        marks = {mark for column in numerals.values() for mark in column.proven_marks()}
        columns = []
        for at, (source, kind) in enumerate(zip(sources, kinds, strict=True)):
            column = Column(titles[at], "empty", np.full(len(self.lines), np.nan), units[at])
            if kind == NUMBER:
                column = self._numbers(column, numerals[at], marks)
            elif kind == DATE:
                column = self._dates(column, source)
            elif kind == CLOCK and not _RATIO_NAME.search(column.name):
                column = self._times(column, source)
            elif kind != EMPTY:
                texts = np.array([cell.strip() or None for cell in source.cells], object)
                column = replace(column, kind="text", values=texts)
            columns.append(column)
        return _with_times_of_day(columns)

    def _numbers(self, column: Column, numerals: Numerals, marks_in_file: set[str]) -> Column:
        mark = self.hints.decimal or decimal_mark(numerals, marks_in_file, self.delimiter)
        column = replace(column, kind="number", unit=column.unit or numerals.unit)
        if mark is None:
            line = self.lines[numerals.ambiguous_rows()][0]
            detail = (
                f"In column {quote(column.name)}, first on line {line}, a mark before three digits could be "
                'a decimal mark or a thousands separator. Set decimal to "," or "." to name the decimal mark.'
            )
            return replace(column, doubt=UnreadableTable(detail, "/decimal"))
        values = numerals.read(mark, self.budget)
        values[np.isinf(values)] = np.nan
        column = self._reporting_bad_cells(replace(column, values=values), numerals.source)
        if not self.hints.decimal and not marks_in_file:
            for doubted in numerals.ambiguous_marks() & ({",", "."} if self.delimiter == ";" else {","}):
                role = "the decimal mark" if mark == doubted else "a thousands separator"
                column = column.assuming(f'has "{doubted}" read as {role}; set decimal to change that')
        return self._as_dates_if_meant(self._without_codes(column))

    def _without_codes(self, column: Column) -> Column:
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
        if self.hints.date_order == "none" or np.isnan(column.values).all():
            return column
        dates = from_compact(column.values)
        is_evident = dates is not None and _DATE_NAME.search(column.name)
        if dates is None and _MONTH_NAME.fullmatch(column.name):
            dates = from_months(column.values)
        if dates is None and _DATE_NAME.fullmatch(column.name):
            dates = from_serial(column.values)
        if dates is None:
            return column
        if not is_evident:
            column = column.assuming("was read as dates; set date_order to none to keep numbers")
        return self._reporting(
            replace(column, kind="date", values=dates), np.isnat(dates) & ~np.isnan(column.values)
        )

    def _dates(self, column: Column, source: Source) -> Column:
        groups = [(Fields.of(source.cells[rows], shape), rows) for shape, rows in source.groups(DATE)]
        readings = self._readings(groups)
        best, *rivals = sorted(readings, key=lambda order: np.isnat(readings[order]).sum())
        column = replace(column, kind="date", values=readings[best])
        unread = np.isnat(column.values)
        for rival in rivals:
            # An order wins only by reading far more dates: 13/01 beside 01/13 settles nothing.
            differs = (readings[rival] != column.values) & ~np.isnat(readings[rival])
            is_beaten = np.isnat(readings[rival]).sum() - unread.sum() > 10 * (differs & unread).sum()
            if differs.any() and not is_beaten:
                detail = (
                    f"The dates in column {quote(column.name)}, first on line {self.lines[differs][0]}, "
                    f"could be {_ORDER_NAMES[best]} or {_ORDER_NAMES[rival]}. "
                    f"Set date_order to {best} or {rival}."
                )
                return replace(column, doubt=UnreadableTable(detail, "/date_order"))
        is_told = self.hints.date_order in _ORDER_NAMES
        if not is_told and not any("9999" in shape for shape in source.shapes) and _is_yearly(column.values):
            column = column.assuming(
                "was read as one date a year; if it ends in the day, set date_order to ymd"
            )
        return self._reporting_bad_cells(column, source)

    def _readings(self, groups: list[tuple[Fields, Ints]]) -> dict[str, Instants]:
        """The dates in each order that deserves a hearing."""

        def read(order: str) -> Instants:
            dates = np.full(len(self.lines), "NaT", "datetime64[us]")
            for fields, rows in groups:
                dates[rows] = fields.instants(order)
            return dates

        if self.hints.date_order in _ORDER_NAMES:
            return {self.hints.date_order: read(self.hints.date_order)}
        usual = dict.fromkeys(order for fields, _ in groups for order in fields.usual_orders) or ["ymd"]
        readings = {order: read(order) for order in usual}
        likeliest = min(readings.values(), key=lambda dates: np.isnat(dates).sum())
        is_poor = np.isnat(likeliest[np.concatenate([rows for _, rows in groups])]).mean() > 0.25
        unread = np.isnat(likeliest).sum()

        def is_plausible(dates: Instants) -> bool:
            return is_in_order(dates) and bool(np.isnat(dates).sum() <= unread)

        if is_poor or not any(map(is_plausible, readings.values())):
            for order in sorted({order for fields, _ in groups for order in fields.orders} - readings.keys()):
                dates = read(order)
                if is_poor or is_plausible(dates):
                    readings[order] = dates
        return readings

    def _times(self, column: Column, source: Source) -> Column:
        seconds = np.full(len(self.lines), np.nan)
        is_short = np.zeros(len(self.lines), bool)  # 12:34, which may be hours or minutes
        for shape, rows in source.groups(CLOCK):
            fields = Fields.of(source.cells[rows], shape)
            seconds[rows] = fields.seconds()
            is_short[rows] = not (fields.text("second") or fields.text("fraction"))
        spelt = "hours:minutes" if is_short.any() else "times"
        as_minutes = np.where(is_short, seconds / 60, seconds)
        if not is_in_order(seconds) and is_in_order(as_minutes):  # 59:30 and then 1:00:00
            seconds, spelt = as_minutes, "minutes:seconds"
        elif all(_STOPWATCH.fullmatch(shape) for shape, _ in source.groups(CLOCK)):
            seconds = _unwrapped(seconds, _HOUR_SECONDS, longest_step=300)
        column = replace(column, kind="time", values=seconds, unit="s")
        return self._reporting_bad_cells(
            column.assuming(f"was read as {spelt}, and counted in seconds"), source
        )

    def _reporting_bad_cells(self, column: Column, source: Source) -> Column:
        is_filled = source.where([kind not in EMPTY + MISSING for kind in source.kinds])
        return self._reporting(column, is_filled & np.isnan(column.values))

    def _reporting(self, column: Column, is_bad: Flags) -> Column:
        if not is_bad.any():
            return column
        message = (
            f"Column {quote(column.name)} has no readable {column.kind} on "
            f"{line_listing(self.lines[is_bad])}; such a cell counts as missing."
        )
        return replace(column, notices=(*column.notices, Notice("unreadable_cells", message)))


def _prevailing_kind(source: Source) -> str:
    census = source.census.copy()
    census[NUMBER] += census.pop(QUANTITY, 0)
    kind = max(VALUES, key=census.__getitem__)
    words = sum(census[word] for word in WORDS)
    if census[kind] and 3 * census[kind] >= words:  # most of an assay's readings can be "<LOD"
        return kind
    return WORDS[0] if words else EMPTY


def _with_times_of_day(columns: list[Column]) -> list[Column]:
    """A column of days takes the times beside it; times that stand alone run on past midnight."""
    result = list(columns)
    has_readings = any(column.kind == "number" for column in columns)  # otherwise the times are the readings
    for at, (left, right) in enumerate(pairwise(columns) if has_readings else ()):
        for place, days, times in ((at, left, right), (at + 1, right, left)):
            if (days.kind, times.kind) == ("date", "time") and _complete_each_other(result[place], times):
                joined = replace(days, values=after(days.values, times.values))
                result[place] = joined.assuming(f"was given the times of day in {quote(times.name)}")
    return [
        replace(c, values=_unwrapped(c.values, _DAY_SECONDS, _DAY_SECONDS / 2)) if c.kind == "time" else c
        for c in result
    ]


def _complete_each_other(days: Column, times: Column) -> bool:
    dates = days.values[~np.isnat(days.values)]
    return bool((dates == dates.astype("datetime64[D]")).all() and not (times.values > _DAY_SECONDS).any())


def _unwrapped(seconds: Floats, period: int, longest_step: float) -> Floats:
    present = ~np.isnan(seconds)
    steps = np.diff(seconds[present], prepend=seconds[present][:1])
    wraps = steps < longest_step - period
    if (seconds[present] > period).any() or (steps[~wraps] < 0).any():
        return seconds  # durations, or rows in no order of time
    continued = seconds.copy()
    continued[present] += period * np.cumsum(wraps)
    return continued


def _is_yearly(dates: Instants) -> bool:
    months = np.unique(dates[~np.isnat(dates)].astype("datetime64[M]")).astype(np.intp)
    return len(months) > 1 and bool((np.diff(months) == 12).all())

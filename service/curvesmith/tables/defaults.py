"""Which columns are x and y, where the user has not said."""

import re
from dataclasses import replace
from itertools import takewhile

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.errors import quote
from curvesmith.tables.column import Column
from curvesmith.tables.dates import after, calendar_days
from curvesmith.tables.names import listing

_COUNTER_NAME = re.compile(
    r"#|n[or]\.?|id|index|idx|row|record|obs|pt|(?:cycle|point|record|row) n[or]\.?|unnamed: \d+|\.\.\.1",
    re.IGNORECASE,
)
_QUARTER_NAME = "quarter|qtr|quartal|trimestre"
_CALENDAR_NAMES = (
    "year|yr|yy|yyyy|jahr|année|año",
    f"month|mon|mo|mm|monat|mois|mes|{_QUARTER_NAME}",
    "day|dy|dd|tag|jour|día",
    "hour|hr|hh|stunde|heure|hora",
    "minute|min|mn|mm",
    "second|sec|ss",
)


def default_x(free: list[Column], *, needs_y: bool) -> tuple[list[Column], list[Column]]:
    """x, if there is one, and the columns that are left for y."""
    needed = 1 + needs_y
    passed: list[Column] = []
    while (
        not (dates := _calendar(free[: len(free) - needs_y])) and free[needed:] and _is_bookkeeping(free[0])
    ):
        passed, free = [*passed, free[0]], free[1:]
    if dates:
        x, parts = dates
        return [x], _without_decimal_years(free[parts:], x)
    # Dates can only be x, whichever of the first two columns they are.
    first = sorted(free[:needed], key=lambda column: column.kind != "date")[:1]
    rest = [column for column in free if column not in first]
    if first and first[0].kind == "date":
        if rest[1:] and rest[0] is free[0] and _counts_up(rest[0].values):  # a logger's counter, by any name
            passed.append(rest.pop(0))
        rest = _without_decimal_years(rest, first[0])
    return [_noting(column, passed, "x") for column in first], rest


def default_y(free: list[Column], *, every: bool) -> list[Column]:
    numbers = [column for column in free if column.kind == "number"]
    numbers = numbers or [column for column in free if column.kind == "time"]
    if every:
        return [column for column in numbers if not _is_counter(column)]
    passed = list(takewhile(lambda column: _is_counter(column) or _is_constant(column), numbers))
    if len(passed) == len(numbers):
        return numbers[:1]
    return [_noting(numbers[len(passed)], passed, "y")]


def counts_rows(values: Floats) -> bool:
    return bool(values.dtype == np.float64 and values[0] in (0, 1) and (np.diff(values) == 1).all())


def _counts_up(values: Floats) -> bool:
    """Whether these are serial numbers, of which a filter may have removed some."""
    present = values[~np.isnan(values)]
    if values.dtype != np.float64 or len(present) < 2 or (present % 1).any():
        return False
    steps = np.diff(np.sort(present))
    return bool(steps.min() == np.median(steps) == 1)


def _is_counter(column: Column) -> bool:
    if column.kind != "number":
        return False
    if column.is_margin:  # unlike row numbers, years and wavelengths begin far from zero
        return _counts_up(column.values) and 0 <= np.nanmin(column.values) < len(column.values)
    return bool(_COUNTER_NAME.fullmatch(column.name)) and _counts_up(column.values)


def _is_constant(column: Column) -> bool:
    present = column.values[~np.isnan(column.values)]
    return column.kind == "number" and len(present) > 2 and bool((present == present[0]).all())


def _is_bookkeeping(column: Column) -> bool:
    is_sparse = np.isnan(column.values).mean() > 0.8  # an oscilloscope's settings, beside its data
    return is_sparse or _is_counter(column) or _is_constant(column)


def _noting(column: Column, passed: list[Column], field: str) -> Column:
    """Says what was a guess. The plain row numbers of R and pandas are none."""
    if guessed := [each.name for each in passed if not (each.is_margin and counts_rows(each.values))]:
        return column.assuming(
            f"was taken as {field}, since {listing(guessed)} seemed to hold row numbers or settings; "
            f"set {field} to choose another"
        )
    if column.is_margin and column.kind == "number" and not (column.values % 1 > 0).any():
        return column.assuming(f"was taken as {field}; if it only numbers the rows, set {field}")
    return column


def _is_called(column: Column, pattern: str) -> bool:
    return column.kind == "number" and any(
        re.fullmatch(pattern, name, re.IGNORECASE) for name in column.names
    )


def _calendar(columns: list[Column]) -> tuple[Column, int] | None:
    """Leading columns of year, month, day and so on as one of dates, with how many they were."""
    named = takewhile(lambda pair: _is_called(*pair), zip(columns, _CALENDAR_NAMES, strict=False))
    parts = [column.settled() for column, _ in named]
    if len(parts) < 2:
        return None
    unstated = [np.full(len(parts[0].values), start) for start in (1, 1, 1, 0, 0, 0)[len(parts) :]]
    year, month, day, hour, minute, second = [part.values for part in parts] + unstated
    if _is_called(parts[1], _QUARTER_NAME):
        month = 3 * month - 2
    whole = (np.where((each % 1 == 0) & (abs(each) < 1e4), each, 0) for each in (year, month, day))
    days = calendar_days(*(each.astype(np.intp) for each in whole))
    if np.isnat(days).mean() > 0.05 or np.nanmax(year) < 1000:  # mm may be rain, and yr an age
        return None
    joined = replace(
        parts[0],
        names=("-".join(part.name for part in parts),),
        kind="date",
        values=after(days, 3600 * hour + 60 * minute + second),
        unit="",
    )
    return joined.assuming(
        f"was made of {quote(parts[0].name)} and the columns after it; set x to choose another"
    ), len(parts)


def _without_decimal_years(columns: list[Column], dates: Column) -> list[Column]:
    """A year or a decimal year beside the dates is no reading."""
    known = ~np.isnat(dates.values)
    years = dates.values[known].astype("datetime64[Y]").astype(np.intp) + 1970
    readings = [c for c in columns if c.kind != "number" or (np.floor(c.values[known]) != years).any()]
    return readings or columns

"""Which columns are x and y, where the user has not said.

The rule is the first two columns with values. A column is passed over only on evidence from both its
name or place and its values.
"""

import re
from dataclasses import replace
from itertools import takewhile

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.errors import UnreadableTable, quote
from curvesmith.tables.column import Column, is_in_order
from curvesmith.tables.dates import after, calendar_days, month_numbers
from curvesmith.tables.names import listing

_NUMBERED = r"[ _]?(?:#|n[or]\.?|n[°º]|num(?:ber)?|id)"
_LABEL_NAME = rf"{_NUMBERED}|(?:s|sr|sl)\.? ?no\.?|row|record|obs|pt|unnamed: \d+|\.\.\.1"
# These may number the rows, but are also the only x that a series of readings has.
_SEQUENCE_NAME = (
    r"(?:index|idx|sample|specimen|trial|run|test|point|reading|measurement|observation|scan|frame|entry"
    rf"|item|tube|std|standard|probe|messung|muestra|essai|record|row)(?:{_NUMBERED})?"
)
_X_NAME = (
    r"x|t|(?:elapsed|date)?[ _]?time(?:stamp)?|zeit|temps|date|datum|day|week|month|year|age|dose|dilution"
    r"|conc(?:\.|entration)?|wavelength|freq(?:\.|uency)?|bin"
)
_Y_NAME = "y|value|reading|signal|response"
_UNCERTAINTY_NAME = (
    r"(?:.*[ _.]|[xy])?(?:sigma|σ|s\.?d\.?|s\.?e\.?m?|st(?:d|andard)?[ _.]?(?:dev(?:iation)?|err(?:or)?)|std"
    r"|err(?:or)?s?|unc(?:ertainty)?|fehler)(?:[ _].*|y)?|[dseuΔδ]_?y|±.*|\+/-.*|weights"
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


def default_x(columns: list[Column], *, needs_y: bool) -> tuple[list[Column], list[Column]]:
    """x, if there is one, and the columns that are left for y."""
    needed = 1 + needs_y
    passed: list[Column] = []
    free = [column for column in columns if column.has_values]
    while (
        not (
            dates := _calendar(
                [c for c in columns if c not in passed and c not in free[len(free) - needs_y :]]
            )
        )
        and free[needed:]
        and (_is_bookkeeping(free[0], free[1:]) or _is_settings(free[0], columns))
    ):
        passed.append(free.pop(0))
    if dates:
        x, parts = dates
        return [x], _without_decimal_years([column for column in free if column not in parts], x)
    # Dates can only be x, whichever of the first two columns they are.
    first = sorted(free[:needed], key=lambda column: column.kind != "date")[:1]
    rest = [column for column in free if column not in first]
    if first and first[0].kind == "date":
        if rest[1:] and rest[0] is free[0] and _counts_up(rest[0].values):  # a logger's counter, by any name
            passed.append(rest.pop(0))
        rest = _without_decimal_years(rest, first[0])
    elif first and needs_y and rest:
        _refuse_if_x_is_unread(columns[: columns.index(first[0])], first[0], rest[0])
    return [_noting(column, passed, rest[1:], "x") for column in first], rest


def default_y(free: list[Column], *, every: bool) -> list[Column]:
    numbers = [column for column in free if column.kind == "number"]
    numbers = numbers or [column for column in free if column.kind == "time"]
    if every:
        return [column for column in numbers if not is_row_label(column)]
    for at, column in enumerate(numbers):
        is_flat = _is_constant(column) and not (numbers[at + 1 :] and _belong_together(*numbers[at : at + 2]))
        if not (is_flat or is_row_label(column)):
            return [_noting(column, numbers[:at], [], "y")]
    return numbers[:1]


def counts_rows(values: Floats) -> bool:
    return bool(values.dtype == np.float64 and values[0] in (0, 1) and (np.diff(values) == 1).all())


def _counts_up(values: Floats) -> bool:
    """Whether these are serial numbers, of which a filter may have removed some."""
    present = values[~np.isnan(values)]
    if values.dtype != np.float64 or len(present) < 2 or (present % 1).any():
        return False
    steps = np.diff(np.sort(present))
    return bool(steps.min() == np.median(steps) == 1)


def is_row_label(column: Column) -> bool:
    if column.kind != "number":
        return False
    if column.is_margin:  # unlike row numbers, years and wavelengths begin far from zero
        return _counts_up(column.values) and 0 <= np.nanmin(column.values) < len(column.values)
    return _is_called(column, _LABEL_NAME) and _counts_up(column.values)


def _is_constant(column: Column) -> bool:
    present = column.values[~np.isnan(column.values)]
    return column.kind == "number" and len(present) > 2 and bool((present == present[0]).all())


def _is_bookkeeping(column: Column, later: list[Column]) -> bool:
    """Whether a first column gives way to the next as x."""
    if column.kind != "number":
        return False
    heir, *others = later
    is_label = is_row_label(column) or _is_constant(column)
    is_sequence = _is_called(column, _SEQUENCE_NAME) and _counts_up(column.values)
    if heir.kind != "number" or _is_called(heir, _X_NAME):
        is_numbered = column.is_margin or _is_called(column, f".+[ _.]{_NUMBERED}")
        return is_label or is_sequence or (is_numbered and not (column.values % 1 > 0).any())
    if others and _is_called(others[0], _UNCERTAINTY_NAME):
        return column.is_margin and is_label and not _is_called(heir, _Y_NAME)
    if is_sequence and not (_is_called(heir, _Y_NAME) or (others and _belong_together(heir, others[0]))):
        return is_label or is_in_order(heir.values)
    return is_label


def _belong_together(reading: Column, following: Column) -> bool:
    """Whether a column is followed by its uncertainty, or by a second series, as CH1 is by CH2."""
    stems = {re.sub(r"\d+|(?<![A-Za-z])[A-Za-z]$", "", column.name) for column in (reading, following)}
    return len(stems) == 1 or _is_called(following, _UNCERTAINTY_NAME)


def _is_settings(column: Column, columns: list[Column]) -> bool:
    """Whether this is a short list of labelled values beside the data, as oscilloscopes write."""
    at, half = columns.index(column), len(column.values) // 2
    if not at or columns[at - 1].kind != "text":
        return False
    ends = [np.isnan(each.values[half:]).all() for each in columns[at:] if each.has_values]
    return bool(ends[0] and not ends[1] and not any(columns[at - 1].values[half:]))


def _refuse_if_x_is_unread(before: list[Column], x: Column, y: Column) -> None:
    """Otherwise doses in an unknown spelling would give way, unnoticed, to the readings beside them."""
    for column in before:
        if column.kind != "text" or _is_called(x, _X_NAME):
            continue
        cells = "\n".join(filter(None, column.values[:10]))
        if (_is_called(column, _X_NAME) and re.search(r"\d", cells)) or (
            _is_called(y, _UNCERTAINTY_NAME) and re.search(r"(?m)^\d", cells)
        ):
            raise UnreadableTable(
                f"Column {quote(column.name)} seems meant as x, but its cells are not numbers or dates in a "
                f"known spelling. Write them as such, or set x to another column, such as {quote(x.name)}.",
                "/x",
            )


def _noting(column: Column, passed: list[Column], spare: list[Column], field: str) -> Column:
    """Says what was a guess. The plain row numbers of R and pandas are none."""
    if guessed := [each.name for each in passed if not (each.is_margin and counts_rows(each.values))]:
        return column.assuming(
            f"was taken as {field}, since {listing(guessed)} seemed to hold row numbers or settings; "
            f"set {field} to choose another"
        )
    may_be_label = column.is_margin or (spare and _is_called(column, f"{_LABEL_NAME}|{_SEQUENCE_NAME}"))
    if may_be_label and column.kind == "number" and not (column.values % 1 > 0).any():
        return column.assuming(f"was taken as {field}; if it only numbers the rows, set {field}")
    return column


def _is_called(column: Column, pattern: str) -> bool:
    return any(re.fullmatch(pattern, name, re.IGNORECASE) for name in column.names)


def _calendar(columns: list[Column]) -> tuple[Column, list[Column]] | None:
    """Leading columns of year, month, day and so on, in any order, as one of dates; and those columns."""
    columns = [column for column in columns if column.has_values or _is_called(column, _CALENDAR_NAMES[1])]
    found: dict[int, Column] = {}
    for column in columns:
        fits = (at for at, name in enumerate(_CALENDAR_NAMES) if at not in found and _is_called(column, name))
        if column.kind in ("date", "time") or (place := next(fits, None)) is None:
            break
        found[place] = column
    parts = [found[at].settled() for at in takewhile(found.__contains__, range(len(_CALENDAR_NAMES)))]
    if len(parts) < 2 or set(parts) != set(columns[: len(parts)]):
        return None
    stated = [month_numbers(part.values) if part.kind == "text" else part.values for part in parts]
    unstated = [np.full(len(parts[0].values), start) for start in (1, 1, 1, 0, 0, 0)[len(parts) :]]
    year, month, day, hour, minute, second = stated + unstated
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
    made_of = listing([part.name for part in parts])
    return joined.assuming(f"was made of {made_of}; set x to choose another"), parts


def _without_decimal_years(columns: list[Column], dates: Column) -> list[Column]:
    """A year or a decimal year beside the dates is no reading."""
    known = ~np.isnat(dates.values)
    years = dates.values[known].astype("datetime64[Y]").astype(np.intp) + 1970
    readings = [c for c in columns if c.kind != "number" or (np.floor(c.values[known]) != years).any()]
    return readings or columns

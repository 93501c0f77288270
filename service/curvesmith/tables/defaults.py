"""Which columns are x and y, where the user has not said.

The rule is the first two columns with values. A column is passed over only on evidence from both its
name or place and its values.
"""

import re
from dataclasses import replace
from itertools import takewhile
from typing import NoReturn

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.errors import UnreadableTable, quote
from curvesmith.tables.column import Column, is_in_order
from curvesmith.tables.dates import after, calendar_days, month_numbers
from curvesmith.tables.names import listing
from curvesmith.tables.units import is_unit

_NUMBERED = r"[ _]?(?:#|n[or]\.?|n[°º]|num(?:ber)?|id)"
_LABEL_NAME = rf"{_NUMBERED}|(?:s|sr|sl)\.? ?no\.?|row|record|obs|pt|unnamed: \d+|\.\.\.1"
# These may number the rows, but are also the only x that a series of readings has.
_SEQUENCE_NAME = (
    r"(?:index|idx|sample|specimen|trial|run|test|point|reading|measurement|observation|scan|frame|entry"
    rf"|item|tube|std|standard|probe|messung|muestra|essai|record|row)(?:{_NUMBERED})?"
)
_X_NAME = (
    r"x|t|(?:elapsed|date)?[ _]?time(?:stamp)?|zeit|temps|date|datum|day|week|month|year|age|dose|dilution"
    r"|(?:log ?)?conc(?:\.|entration)?|period|quarter|wavelength|freq(?:\.|uency)?|bin"
)
_Y_NAME = "y|value|reading|signal|response|result|outcome|effect|score|od|abs(?:orbance)?|intensity|count"
_TIME_NAME = r"(?:elapsed|rel(?:ative)?|unix)?[ _.]?time(?:stamp)?|elapsed|epoch|seconds?|minutes?|hours?|doy"
_WELL_NAME = r"[A-P]?\d\d?"
_REPLICATE = re.compile(
    r"(?<![a-z])(?:rep(?:l|licate|lica|eat)?|trial|wdh|wiederholung)(?:[ ._#-]*\d+|[ ._-][a-z]\b)|:y\d+",
    re.IGNORECASE,
)
_REPEAT = re.compile(r" \(\d+\)$|\.\d$|^(?:run|measurement)[ _]?\d+", re.IGNORECASE)
_UNCERTAINTY_NAME = (
    r"(?:.*[ _.]|[xy])?(?:sigma|σ|s\.?d\.?|s\.?e\.?m?|st(?:d|andard)?[ _.]?(?:dev(?:iation)?|err(?:or)?)|std"
    r"|err(?:or)?s?|unc(?:ertainty)?|fehler)(?:[ _].*|y)?|[dseuΔδ]_?y|±.*|\+/-.*|weights"
)
_AGREEMENT = 0.5  # replicates differ by less than this share of the spread of their readings
_QUARTER_NAME = "quarter|qtr|quartal|trimestre"
_CALENDAR_NAMES = (
    "year|yr|yy|yyyy|jahr|année|año",
    f"month|mon|mo|mm|monat|mois|mes|period|{_QUARTER_NAME}",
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
    if needs_y and free and _is_named_as_reading(free[0]):
        for x in (column for column in free if column.kind == "number" and column.is_called(_X_NAME)):
            rest = sorted((c for c in free if c is not x), key=lambda c: c.is_called(_UNCERTAINTY_NAME))
            return [x.assuming("was taken as x for its name; set x to choose another")], rest
    # Dates can only be x, whichever of the first two columns they are.
    first = sorted(free[:needed], key=lambda column: column.kind != "date")[:1]
    rest = [column for column in free if column not in first]
    if first and first[0].kind == "date":
        if rest[1:] and rest[0] is free[0] and _counts_up(rest[0].values):  # a logger's counter, by any name
            passed.append(rest.pop(0))
        rest = _without_decimal_years(rest, first[0])
    return [_noting(column, passed, rest[1:], "x") for column in first], rest


def default_y(free: list[Column], x: Column, *, every: bool) -> list[Column]:
    """The first column of readings with its replicates, or else every one."""
    numbers = [column for column in free if column.kind == "number"]
    numbers = numbers or [column for column in free if column.kind == "time"]
    followed = list(zip(numbers, [*numbers[1:], None], strict=False))
    if every:
        return [column for column, after in followed if not _is_no_reading(column, after, x)] or numbers
    readings = [c for c, after in followed if not (_is_no_reading(c, after, x) or _is_idle(c, after))]
    if not readings:
        return numbers[:1]
    at = numbers.index(readings[0])
    first, *others = chosen = _replicates(numbers[at:])
    first = _noting(first, numbers[:at], [], "y")
    if others and not _REPLICATE.search(first.name):
        first = first.assuming(f"was fitted together with its replicates {listing([c.name for c in others])}")
    if unused := [c.name for c in readings if c not in chosen and not c.is_called(_UNCERTAINTY_NAME)]:
        advice = "set y to choose another, or to each of several replicates, or fit them all in a batch"
        fitted = "was fitted with its replicates" if others else "was fitted"
        first = first.assuming(f"{fitted}, and not {listing(unused)}; {advice}", "columns_unused")
    return [first, *others]


def _is_named_as_reading(column: Column) -> bool:
    return column.is_called(f"y|response|signal|{_UNCERTAINTY_NAME}") or bool(_REPLICATE.search(column.name))


def _is_no_reading(column: Column, following: Column | None, x: Column) -> bool:
    """Row numbers, a second clock, or the temperature that a plate reader notes before its wells."""
    if x.kind != "number" and column.is_called(_TIME_NAME) and is_in_order(column.values):
        return following is not None
    is_noted = (
        (column.unit == "°C" or column.is_called("temp.*|T°.*"))
        and following
        and following.is_called(_WELL_NAME)
    )
    return bool(is_noted) or is_row_label(column)


def _is_idle(column: Column, following: Column | None) -> bool:
    is_named = len(column.names) > 1
    return _is_constant(column) and not (following and is_named and _belong_together(column, following))


def _replicates(columns: list[Column]) -> list[Column]:
    """The first column, and those that the header marks as its replicates."""
    first = columns[0]
    if _REPLICATE.search(first.name):
        stem = _REPLICATE.sub("#", first.name)
        return [column for column in columns if _REPLICATE.sub("#", column.name) == stem]

    def repeats(column: Column) -> bool:
        """The same name again, or none under a merged cell, is a mark only if the readings agree."""
        is_alike = len(column.names) == 1 or _REPEAT.sub("", column.name) == _REPEAT.sub("", first.name)
        if not is_alike or column.unit != first.unit:
            return False
        differences, values = column.values - first.values, first.values[~np.isnan(first.values)]
        differences = differences[~np.isnan(differences)]
        return len(differences) > 2 and bool(np.mean(differences**2) < _AGREEMENT**2 * values.var())

    is_named = len(first.names) > 1 and not (len(first.names[1]) > 1 and is_unit(first.names[1]))
    return [first, *takewhile(repeats, columns[1:] if is_named else [])]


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
    return column.is_called(_LABEL_NAME) and _counts_up(column.values)


def _is_constant(column: Column) -> bool:
    if column.kind != "number" or np.fmin.reduce(column.values) != np.fmax.reduce(column.values):
        return False
    return bool(np.count_nonzero(~np.isnan(column.values)) > 2)


def _is_bookkeeping(column: Column, later: list[Column]) -> bool:
    """Whether a first column gives way to the next as x."""
    if column.kind != "number":
        return False
    heir, *others = later
    is_label = is_row_label(column) or _is_constant(column)
    is_sequence = column.is_called(_SEQUENCE_NAME) and _counts_up(column.values)
    if heir.kind != "number" or heir.is_called(_X_NAME):
        is_numbered = column.is_margin or column.is_called(f".+[ _.]{_NUMBERED}")
        return is_label or is_sequence or (is_numbered and not (column.values % 1 > 0).any())
    if others and others[0].is_called(_UNCERTAINTY_NAME):
        return column.is_margin and is_label and not heir.is_called(_Y_NAME)
    if is_sequence and not (heir.is_called(_Y_NAME) or (others and _belong_together(heir, others[0]))):
        return is_label or is_in_order(heir.values)
    return is_label


def _belong_together(reading: Column, following: Column) -> bool:
    """Whether a column is followed by its uncertainty, or by a second series, as CH1 is by CH2."""
    stems = {re.sub(r"\d+|(?<![A-Za-z])[A-Za-z]$", "", column.name) for column in (reading, following)}
    return len(stems) == 1 or following.is_called(_UNCERTAINTY_NAME)


def _is_settings(column: Column, columns: list[Column]) -> bool:
    """Whether this is a short list of labelled values beside the data, as oscilloscopes write."""
    at, half = columns.index(column), len(column.values) // 2
    if not at or columns[at - 1].kind != "text":
        return False
    ends = [np.isnan(each.values[half:]).all() for each in columns[at:] if each.has_values]
    return bool(ends[0] and not ends[1] and not any(columns[at - 1].values[half:]))


def require_x_is_meant(before: list[Column], x: Column, after: list[Column]) -> None:
    """Words where x belongs must not give way, unnoticed, to the readings beside them."""
    following = next((column for column in after if column.has_values), x)
    stem = re.sub(r"\d+", "#", x.name)
    is_reading = following is not x and (
        following.is_called(_UNCERTAINTY_NAME)
        or (len(x.names) > 1 and re.sub(r"\d+", "#", following.name) == stem)
        or len(_replicates([x, following])) > 1
    )
    for column in before if x.kind == "number" and not x.is_called(_X_NAME) else after[:1]:
        if column.kind != "text":
            continue
        if column in before:
            is_unread = _looks_like(column, r"\d+ ?[-/:] ?\d") and not is_in_order(x.values)
            is_meant = (
                is_unread
                or column.is_called(_X_NAME)
                or (is_reading and re.sub(r"\d+", "#", column.name) != stem)
            )
        else:  # a time of day that could not be read
            is_meant = x.kind == "date" and _looks_like(column, r"\D{0,4}\d+:\d\d")
        if is_meant:
            _ask("x", column, x)
    alike = [x, *after]
    if len(alike) > 5 and all(len(c.names) == 1 and c.kind == "number" for c in alike):
        levels = np.array([np.nanmedian(column.values) for column in alike])
        if np.ptp(levels) < 0.2 * abs(levels).min() and not is_in_order(x.values):
            detail = "The columns have no names and hold like readings, so none seems to be x. Set x and y."
            raise UnreadableTable(detail, "/x")


def require_y_is_meant(between: list[Column], y: Column) -> None:
    for column in between if not y.is_called(_Y_NAME) else ():
        is_unread = column.kind == "text" and (
            y.is_called(_UNCERTAINTY_NAME) or _looks_like(column, r"[<>≤≥~] ?[-\d]|-?\d+[.,]\d+(?![.\d])")
        )
        if not column.has_values and (
            is_unread or column.is_called(_Y_NAME) or _REPLICATE.search(column.name)
        ):
            _ask("y", column, y)


def _looks_like(column: Column, pattern: str) -> bool:
    cells = list(filter(None, column.values[:20]))
    return 2 * sum(bool(re.match(pattern, cell)) for cell in cells) > len(cells)


def _ask(field: str, column: Column, other: Column) -> NoReturn:
    cell = next(filter(None, column.values), None) if column.kind == "text" else None
    holds = f"words such as {quote(cell)}, which are no numbers or dates" if cell else "no values"
    raise UnreadableTable(
        f"Column {quote(column.name)} seems meant as {field}, but holds {holds}. Write numbers or dates "
        f"there, or set {field} to another column, such as {quote(other.name)}.",
        f"/{field}",
    )


def _noting(column: Column, passed: list[Column], spare: list[Column], field: str) -> Column:
    """Says what was a guess. The plain row numbers of R and pandas are none."""
    if guessed := [each.name for each in passed if not (each.is_margin and counts_rows(each.values))]:
        return column.assuming(
            f"was taken as {field}, since {listing(guessed)} seemed to hold row numbers or settings; "
            f"set {field} to choose another"
        )
    may_be_label = column.is_margin or (spare and column.is_called(f"{_LABEL_NAME}|{_SEQUENCE_NAME}"))
    if may_be_label and column.kind == "number" and not (column.values % 1 > 0).any():
        return column.assuming(f"was taken as {field}; if it only numbers the rows, set {field}")
    return column


def _calendar(columns: list[Column]) -> tuple[Column, list[Column]] | None:
    """Leading columns of year, month, day and so on, in any order, as one of dates; and those columns."""
    found = _year_and_month(columns)
    columns = [c for c in columns if c.has_values or c.is_called(_CALENDAR_NAMES[1]) or c in found.values()]
    for column in columns[len(found) :]:
        fits = (at for at, name in enumerate(_CALENDAR_NAMES) if at not in found and column.is_called(name))
        if column.kind in ("date", "time") or (place := next(fits, None)) is None:
            break
        found[place] = column
    parts = [found[at].settled() for at in takewhile(found.__contains__, range(len(_CALENDAR_NAMES)))]
    if len(parts) < 2 or set(parts) != set(columns[: len(parts)]):
        return None
    stated = [month_numbers(part.values) if part.kind == "text" else part.values for part in parts]
    unstated = [np.full(len(parts[0].values), start) for start in (1, 1, 1, 0, 0, 0)[len(parts) :]]
    year, month, day, hour, minute, second = stated + unstated
    if parts[1].is_called(_QUARTER_NAME) and parts[1].kind == "number":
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


def _year_and_month(columns: list[Column]) -> dict[int, Column]:
    """Leading years and months that no name tells of, as their values do: each row is the next month."""
    if len(columns) > 1 and columns[0].kind == "number" and columns[1].kind in ("number", "text"):
        year, month = (column.values[:100] for column in columns[:2])
        month = month_numbers(month) if columns[1].kind == "text" else month
        is_monthly = len(year) > 2 and 1800 <= year[0] < 2200 and (np.diff(12 * year + month) == 1).all()
        if is_monthly and (columns[1].kind == "text" or len(columns[1].names) == 1):
            return dict(enumerate(columns[:2]))
    return {}


def _without_decimal_years(columns: list[Column], dates: Column) -> list[Column]:
    """A year or a decimal year beside the dates is no reading."""
    known = ~np.isnat(dates.values)
    years = dates.values[known].astype("datetime64[Y]").astype(np.intp) + 1970
    readings = [c for c in columns if c.kind != "number" or (np.floor(c.values[known]) != years).any()]
    return readings or columns

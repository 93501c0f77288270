"""Columns of dates and of times. Of several readings, only one that the whole column bears out is kept."""

import re
from dataclasses import replace

import numpy as np

from curvesmith.fitting.arrays import Floats, Ints
from curvesmith.fitting.errors import quote
from curvesmith.iso8601 import DAY_SECONDS, Instants, is_iso, read_iso
from curvesmith.tables.cells import CLOCK, DATE
from curvesmith.tables.column import Column, is_in_order
from curvesmith.tables.dates import Fields, after, century_pivot
from curvesmith.tables.names import listing
from curvesmith.tables.source import Source

_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_ELAPSED_NAME = r".*(?:elapsed|duration|dauer|durée|run ?time).*"
_CLOCK_NAMES = {"m:s": r".*\bm(?:m|in)?:s(?:s|ec)?\b.*", "h:m": r".*\bh(?:h|r)?:m(?:m|in)?\b.*|hours?"}
_STOPWATCH = re.compile(r"99:99[.,]9")  # all that Excel saves of a time with a fraction of a second
_SEASON = re.compile(r"\s*\d\d(\d\d)[-/](\d\d)\s*")
_HOUR_SECONDS = 3_600
_EVEN = 4  # the longest step over the usual one, in a series that pauses for weekends
_FAR_MORE_UNEVEN = 10  # swapping day and month turns a step of one day into one of thirty


def read_dates(column: Column, source: Source, times: Column | None, order: str | None) -> Column:
    """`times` stands beside the column, and gives days their time."""
    column = replace(column, kind="date")
    if source.cells.dtype != object:
        return replace(column, values=source.cells)
    if _are_seasons(source):
        years = np.array(
            [cell.strip()[:4] if _SEASON.fullmatch(cell) else "NaT" for cell in source.cells], "M8[Y]"
        )
        return replace(column, values=years.astype("M8[us]")).assuming("has 2019-20 read as the year 2019")
    known = np.full(len(source.cells), "NaT", "datetime64[us]")
    groups: list[tuple[Fields, Ints]] = []
    for shape, rows in source.groups(DATE):
        cells = source.cells[rows]
        if is_iso(shape.strip()):
            known[rows] = read_iso(cells.tolist() if is_iso(shape) else [cell.strip() for cell in cells])
        else:
            groups.append((Fields.of(cells, shape), rows))

    def read(order: str) -> Instants:
        dates = known.copy()
        pivot = century_pivot(np.concatenate([fields.years(order) for fields, _ in groups])) if groups else 0
        for fields, rows in groups:
            dates[rows] = fields.instants(order, pivot)
        return dates

    orders = [order] if order in _ORDER_NAMES else sorted({o for fields, _ in groups for o in fields.orders})
    readings = {order: read(order) for order in orders or ["ymd"]}
    if times and not (times.values > DAY_SECONDS).any() and all(map(_are_days, readings.values())):
        readings = {order: after(days, times.values) for order, days in readings.items()}
        column = column.assuming(f"was given the times of day in {quote(times.name)}")
    best, *rivals = _surviving(readings, {order for fields, _ in groups for order in fields.usual_orders})
    column = replace(column, values=readings[best])
    if rivals:
        cell = source.cells[(readings[rivals[0]] != column.values) & ~np.isnat(readings[rivals[0]])][0]
        return column.asking(
            f"has dates such as {quote(cell.strip())}, which could be {_ORDER_NAMES[best]} or "
            f"{_ORDER_NAMES[rivals[0]]}. Set date_order to {best} or {rivals[0]}",
            "date_order",
        )
    if len({bool(fields.text("quarter")) for fields, _ in groups}) > 1:
        return column.asking(
            "mixes quarters with other dates. Set first_line and last_line to one kind", "first_line"
        )
    if zones := sorted({fields.unknown_zone for fields, _ in groups} - {""}):
        if len({fields.text("zone") for fields, _ in groups}) > 1:
            return column.asking(
                f"mixes time zones, and {listing(zones)} is not known. Write offsets", "file"
            )
        return column.assuming(f"has the unknown time zone {zones[0]}, so its times were kept as written")
    return column


def _surviving(readings: dict[str, Instants], usual: set[str]) -> list[str]:
    """The orders that the column does not rule out. `usual` are those that its spelling suggests."""
    unread = {order: np.isnat(dates) for order, dates in readings.items()}
    best = min(readings, key=lambda order: (unread[order].sum(), order not in usual))
    # An order wins only by reading far more dates: 13/01 beside 01/13 settles nothing.
    orders = [best] + [
        order
        for order, dates in readings.items()
        if (differs := (dates != readings[best]) & ~unread[order]).any()
        and unread[order].sum() - unread[best].sum() <= 10 * (differs & unread[best]).sum()
    ]
    if not orders[1:]:
        return orders
    unevenness = {order: _unevenness(readings[order]) for order in orders}
    evenest = min(unevenness.values())
    likely = [order for order in orders if unevenness[order] < _FAR_MORE_UNEVEN * evenest]
    if best not in likely and evenest > _EVEN:
        return [best, *likely]  # gaps speak against the usual order, but no other is borne out
    if not usual & set(likely) or _is_yearly(readings[best]):
        return likely
    return [order for order in (likely if evenest <= _EVEN else orders) if order in usual]


def _unevenness(dates: Instants) -> float:
    steps = np.diff(np.unique(dates[~np.isnat(dates)])).astype(np.float64)
    return float(steps.max() / np.median(steps)) if len(steps) > 2 else _EVEN + 1.0


def _is_yearly(dates: Instants) -> bool:
    """Such as 24/03/11, 24/03/12, which may as well be days. The ends of a year speak for years."""
    days = np.unique(dates[~np.isnat(dates)].astype("datetime64[D]"))
    is_yearly = len(days) > 1 and np.isin(np.diff(days).astype(np.intp), (365, 366)).all()
    return bool(is_yearly and str(days[0])[-5:] not in ("01-01", "12-31"))


def _are_days(dates: Instants) -> bool:
    return bool(((dates == dates.astype("datetime64[D]")) | np.isnat(dates)).all())


def _are_seasons(source: Source) -> bool:
    """Whether each date is a year and the next, as 2010-11 and 2011-12 are."""
    spans = [_SEASON.fullmatch(cell) for cell in set(source.cells[:100]) if cell[:1].isdigit()]
    return len(spans) > 1 and all(span and (int(span[1]) + 1) % 100 == int(span[2]) for span in spans)


def read_times(column: Column, source: Source, clock: str | None, *, has_day: bool) -> Column:
    seconds = np.full(len(source.cells), np.nan)
    is_short = np.zeros(len(seconds), bool)  # 12:34, which may be hours or minutes
    for shape, rows in source.groups(CLOCK):
        fields = Fields.of(source.cells[rows], shape)
        seconds[rows] = fields.seconds()
        is_short[rows] = not any(map(fields.text, ("second", "fraction", "half", "days")))
    as_minutes = np.where(is_short, seconds / 60, seconds)
    header = replace(column, names=(*column.names, column.unit))
    clock = clock or next((name for name, pattern in _CLOCK_NAMES.items() if header.is_called(pattern)), None)
    column = replace(column, kind="time", values=seconds, unit="s")
    if is_short.any() and not clock and not has_day:
        if not is_in_order(seconds) and is_in_order(as_minutes):  # 59:30 and then 1:00:00
            clock = "m:s"
        elif not _are_times_of_day(seconds[is_short]):
            return column.asking(
                f"has times such as {quote(source.cells[is_short][-1].strip())}, which could be hours and "
                "minutes or minutes and seconds. Set clock to h:m or m:s",
                "clock",
            )
    if all(_STOPWATCH.fullmatch(shape) for shape, _ in source.groups(CLOCK)):
        seconds = _unwrapped(seconds, _HOUR_SECONDS, longest_step=300)
    if clock == "m:s":
        seconds = _unwrapped(as_minutes, _HOUR_SECONDS, longest_step=300)
    spelt = "times" if not is_short.any() else "minutes:seconds" if clock == "m:s" else "hours:minutes"
    return replace(column, values=seconds).assuming(f"was read as {spelt}, and counted in seconds")


def past_midnight(times: Column, series: Ints | None = None) -> Column:
    """A time that falls back by over half a day is the next day's. `series` tells several apart."""
    seconds, continued = times.values, times.values.copy()
    order = np.arange(len(seconds)) if series is None else series.argsort(kind="stable")
    for rows in np.split(order, [] if series is None else np.flatnonzero(np.diff(series[order])) + 1):
        continued[rows] = _unwrapped(seconds[rows], DAY_SECONDS, DAY_SECONDS / 2)
    if np.array_equal(continued, seconds, equal_nan=True):
        return times
    column = replace(times, values=continued, within_day=times)
    if series is None and times.is_called(_ELAPSED_NAME) and _repeats_itself(seconds):
        return column.asking(
            "goes through the same times again, which could be further days or further runs. Write hours "
            "past 24:00 for days, and for runs write numbers or fit them as a batch with group",
            "file",
        )
    return column.assuming("runs on past midnight, and gains a day each time")


def _repeats_itself(seconds: Floats) -> bool:
    runs = np.split(seconds, np.flatnonzero(np.diff(seconds) < 0) + 1)
    return all(np.array_equal(run, runs[0]) for run in runs)


def _are_times_of_day(seconds: Floats) -> bool:
    """A count from 0:00 that stops before noon, or one that passes 24:00, is a duration in unknown units."""
    first, latest = seconds[np.isfinite(seconds).argmax()], np.fmax.reduce(seconds)
    return bool(latest <= DAY_SECONDS and (first >= _HOUR_SECONDS or latest >= DAY_SECONDS / 2))


def _unwrapped(seconds: Floats, period: int, longest_step: float) -> Floats:
    present = ~np.isnan(seconds)
    steps = np.diff(seconds[present], prepend=seconds[present][:1])
    wraps = steps < longest_step - period
    if (seconds[present] > period).any() or (steps[~wraps] < 0).any():
        return seconds  # durations, or rows in no order of time
    continued = seconds.copy()
    continued[present] += period * np.cumsum(wraps)
    return continued

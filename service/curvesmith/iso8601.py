"""ISO 8601 dates and date-times, read alike wherever they come from: JSON, options or files.

Texts that differ only in their digits have their fields at the same places. So the pattern is matched
once for each such shape, and the digits of all its texts are read as arrays.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Instants: TypeAlias = NDArray[np.datetime64]
Integers: TypeAlias = NDArray[np.int64]

_TO_SHAPE = bytes.maketrans(b"012345678", b"999999999")
_SHAPE = re.compile(
    rb"""(?P<year>9999)
    (?: (?P<dash>-?) (?: (?P<month>99)(?P=dash)(?P<day>99) | (?P<day_of_year>999)
                       | W(?P<week>99)(?P=dash)(?P<weekday>9) )
        (?: (?:T | \ (?!99[.,]))  # after a space, 12.30 is as likely to mean half past twelve
            (?P<hour>99) (?: (?P<colon>:?)(?P<minute>99) (?:(?P=colon)(?P<second>99))? )?
            (?: [.,](?P<fraction>9{1,9})9* )?
            (?: \ ?Z | \ ?(?P<sign>[-+])(?P<zone_hour>99)
                       (?::?(?P<zone_minute>99)(?::(?P<zone_second>99))?)? )?
        )?
      | -(?P<month_alone>99) | -?W(?P<week_alone>99) )""",
    re.VERBOSE | re.IGNORECASE,
)
# The usual forms, which NumPy reads several times faster.
_NUMPY_SHAPE = re.compile(rb"9999-99-99([T ]99:99(:99(\.9{1,6})?)?Z?)?")
_FIRST_DAY = np.datetime64("0001-01-01", "us")
_MICROSECONDS = 1_000_000
DAY_SECONDS = 86_400
_EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday; Monday is 0
_NOT_A_TIME = np.iinfo(np.int64).min


def is_iso(text: str) -> bool:
    """Whether the text has an ISO 8601 form, whatever its digits are."""
    return _SHAPE.fullmatch(_ascii(text).translate(_TO_SHAPE)) is not None


def read_iso(texts: Sequence[Any]) -> Instants:
    """UTC instants, to the microsecond. NaT stands for whatever is not a date that exists, in ISO 8601 form.

    A month or a week is its first day, and a time with no zone is UTC.
    """
    if (characters := _of_one_shape(texts)) is not None:
        return _read_alike(characters, texts)
    encoded = [_ascii(text) if isinstance(text, str) else b"" for text in texts]
    by_shape = defaultdict(list)
    for place, text in enumerate(encoded):
        by_shape[text.translate(_TO_SHAPE)].append(place)
    instants = np.full(len(texts), "NaT", "datetime64[us]")
    for shape, places in by_shape.items():
        if _SHAPE.fullmatch(shape):
            characters = np.frombuffer(b"".join([encoded[place] for place in places]), np.uint8)
            instants[places] = _read_alike(characters.reshape(len(places), -1), [texts[k] for k in places])
    return instants


def _ascii(text: str) -> bytes:
    return text.encode("ascii", "replace")


def _of_one_shape(texts: Sequence[Any]) -> NDArray[np.uint8] | None:
    """The texts' characters as the rows of a matrix, if all have the first one's shape."""
    try:
        lines, width = _ascii("\n".join(texts) + "\n"), len(texts[0]) + 1
    except (IndexError, TypeError):
        return None
    shapes = lines.translate(_TO_SHAPE)
    if len(shapes) != width * len(texts) or shapes != shapes[:width] * len(texts):
        return None
    return np.frombuffer(lines, np.uint8).reshape(-1, width)[:, :-1]


def _read_alike(characters: NDArray[np.uint8], texts: Sequence[str]) -> Instants:
    shape = characters[0].tobytes().translate(_TO_SHAPE)
    if _NUMPY_SHAPE.fullmatch(shape):
        with suppress(ValueError):  # some date does not exist, or is 24:00 or a leap second
            # From a list: casting a long array of bytes crashes NumPy 2.4 when one date does not exist.
            bare = [text[:-1] for text in texts] if shape.endswith(b"Z") else texts
            if (instants := np.array(bare, "datetime64[us]")).min() >= _FIRST_DAY:
                return instants
    fields = _SHAPE.fullmatch(shape)
    ticks = _Digits(fields, characters).ticks() if fields else np.full(len(texts), _NOT_A_TIME)
    return ticks.view("datetime64[us]")


class _Digits:
    """The fields of texts of one shape."""

    def __init__(self, fields: re.Match[bytes], characters: NDArray[np.uint8]) -> None:
        self._fields = fields
        self._characters = characters

    def ticks(self) -> Integers:
        days, day_exists = self._days()
        time, time_exists = self._time_of_day()
        zone, zone_exists = self._seconds("zone_hour", "zone_minute", "zone_second")
        exists = day_exists & time_exists & zone_exists & (zone < DAY_SECONDS)
        seconds = days * DAY_SECONDS + (zone if self._fields["sign"] == b"-" else -zone)
        return np.where(exists, seconds * _MICROSECONDS + time, _NOT_A_TIME)

    def _number(self, *names: str, default: int = 0) -> Any:
        """The first of these fields that the shape has."""
        for name in names:
            if self._fields[name]:
                number = np.zeros(len(self._characters), np.int64)
                for column in range(*self._fields.span(name)):
                    number *= 10
                    number += self._characters[:, column] - ord("0")
                return number
        return default

    def _days(self) -> tuple[Integers, Any]:
        """Days since 1970, and whether each date exists."""
        year = self._number("year")
        if self._fields["month"] or self._fields["month_alone"]:
            month = self._number("month", "month_alone")
            first, end = _first_day(year, month), _first_day(year, month + 1)
            days = first + self._number("day", default=1) - 1
            exists = (month >= 1) & (month <= 12)
        elif self._fields["day_of_year"]:
            first, end = _first_day(year, 1), _first_day(year + 1, 1)
            days, exists = first + self._number("day_of_year") - 1, True
        else:
            first, end = _first_monday(year), _first_monday(year + 1)
            weekday = self._number("weekday", default=1)
            days = first + 7 * (self._number("week", "week_alone") - 1) + weekday - 1
            exists = (weekday >= 1) & (weekday <= 7)
        return days, exists & (year >= 1) & (days >= first) & (days < end)

    def _time_of_day(self) -> tuple[Any, Any]:
        """Microseconds since midnight, and whether each time exists. 24:00 is the next midnight."""
        seconds, exists = self._seconds("hour", "minute", "second")
        # A fraction is of the last field written: T12.5 is 12:30.
        unit = 1 if self._fields["second"] else 60 if self._fields["minute"] else 3600
        digits = len(self._fields["fraction"] or b"")
        time = seconds * _MICROSECONDS + self._number("fraction") * (unit * _MICROSECONDS) // 10**digits
        return time, exists & ((self._number("hour") < 24) | (time == DAY_SECONDS * _MICROSECONDS))

    def _seconds(self, *names: str) -> tuple[Any, Any]:
        """A leap second, 60, counts as the next minute's first, as in POSIX."""
        hours, minutes, seconds = map(self._number, names)
        return 3600 * hours + 60 * minutes + seconds, (minutes < 60) & (seconds <= 60)


def _first_day(year: Integers, month: Integers | int) -> Integers:
    return (12 * (year - 1970) + month - 1).astype("datetime64[M]").astype("datetime64[D]").view(np.int64)


def _first_monday(year: Integers) -> Integers:
    """Week 1 is the one that holds 4 January."""
    fourth = _first_day(year, 1) + 3
    return fourth - (fourth + _EPOCH_WEEKDAY) % 7


def coarsest(instants: Instants) -> Instants:
    """In days, seconds or microseconds: the longest unit that loses nothing."""
    ticks = instants[~np.isnat(instants)].view(np.int64)
    unit = (
        "us"
        if (ticks % _MICROSECONDS).any()
        else "s"
        if (ticks % (DAY_SECONDS * _MICROSECONDS)).any()
        else "D"
    )
    return instants.astype(f"datetime64[{unit}]")


def write_dates(instants: Instants) -> Any:
    """Nested lists of ISO 8601 text, to the coarsest unit that loses nothing. NaT becomes None."""
    missing, texts = np.isnat(instants), np.datetime_as_string(coarsest(instants), timezone="UTC")
    return np.where(missing, None, texts).tolist() if missing.any() else texts.tolist()  # type: ignore[call-overload]

"""The map between the caller's x, which may be dates, and the x that a model sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.errors import InvalidRequest, OutsideDomain
from curvesmith.iso8601 import read_iso, write_dates

Position: TypeAlias = float | str  # one x as the caller writes it: a number or an ISO 8601 date
Positions: TypeAlias = NDArray[Any]  # float64 with NaN for null, or datetime64[us] with NaT

_DAY_TICKS = 86_400_000_000
DAY = np.timedelta64(_DAY_TICKS, "us")
_CALENDAR = np.array(["0001-01-01", "9999-12-31T23:59:59"], "datetime64[us]")


def is_dates(positions: Positions) -> bool:
    return bool(positions.dtype.kind == "M")


def read_dates(texts: Sequence[Any], pointer: str) -> Positions:
    """ISO 8601 dates, months or date-times as UTC instants. None becomes NaT."""
    instants = read_iso(texts)
    for index in np.flatnonzero(np.isnat(instants)).tolist():
        if texts[index] is not None:
            raise InvalidRequest(
                f"{pointer[1:]}/{index} is not a date that exists, in ISO 8601 form such as 2024-03-01 or "
                "2024-03-01T12:00:00Z. Send all numbers or all dates.",
                f"{pointer}/{index}",
            )
    return instants


@dataclass(frozen=True)
class Axis:
    """The model's x is the caller's less `origin`; for dates it is counted in days."""

    origin: float | np.datetime64 = 0.0

    @property
    def has_dates(self) -> bool:
        return isinstance(self.origin, np.datetime64)

    @property
    def written_origin(self) -> Position:
        origin = self.origin
        return str(write_dates(np.array([origin]))[0]) if isinstance(origin, np.datetime64) else origin

    def to_model(self, positions: Positions | Sequence[Position], pointer: str) -> Floats:
        """The caller's positions, as an array or as they stand in an option, in the model's x."""
        if not isinstance(positions, np.ndarray):
            as_dates = any(isinstance(position, str) for position in positions)
            positions = read_dates(positions, pointer) if as_dates else np.array(positions, np.float64)
        if is_dates(positions) != self.has_dates:
            if np.isnan(positions).all():
                return np.full(positions.shape, np.nan)
            kind = "ISO 8601 dates" if self.has_dates else "numbers"
            raise InvalidRequest(
                f"The data's x holds {kind}, so {pointer[1:]} must hold {kind} too.", pointer
            )
        origin: Any = self.origin
        if self.has_dates:
            return np.asarray((positions - origin) / DAY, np.float64)
        return positions - origin if origin else positions

    def can_write(self, x: Floats) -> Flags:
        """False for a date outside the calendar's years 1 to 9999."""
        if not isinstance(self.origin, np.datetime64):
            return np.ones(x.shape, bool)
        earliest, latest = (_CALENDAR - self.origin) / DAY
        return np.asarray(~((x < earliest) | (x > latest)))

    def to_positions(self, x: Floats) -> Positions:
        """The model's x as the caller's, in an array."""
        if not isinstance(self.origin, np.datetime64):
            return x + self.origin if self.origin else x
        if not self.can_write(x).all():
            raise OutsideDomain("A date falls outside the years 1 to 9999; ask for a shorter range.")
        return np.asarray(self.origin + np.rint(x * _DAY_TICKS).astype("timedelta64[us]"))

    def to_caller(self, x: Floats) -> Any:
        """The model's x as the caller writes it: nested lists of numbers or of ISO 8601 text."""
        positions = self.to_positions(x)
        return write_dates(positions) if self.has_dates else positions.tolist()

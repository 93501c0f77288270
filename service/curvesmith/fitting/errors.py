"""What can go wrong with a fit, and what is worth knowing about one that went right."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, ClassVar

from curvesmith.fitting.arrays import Flags


class FitError(Exception):
    """A request that cannot be answered. `detail` says what is wrong and what to do next."""

    code: ClassVar[str]

    def __init__(self, detail: str, pointer: str | None = None) -> None:
        super().__init__(detail, pointer)
        self.detail = detail
        self.pointer = pointer  # JSON pointer to the field at fault, such as "/model/degree"

    def __str__(self) -> str:
        return self.detail


class InvalidRequest(FitError):
    code = "invalid_request"


class InvalidFormula(FitError):
    code = "invalid_formula"

    def __init__(self, detail: str, pointer: str | None = None, position: int | None = None) -> None:
        super().__init__(detail, pointer)
        self.position = position  # of the offending character, counted from 1


class TooFewPoints(FitError):
    code = "too_few_points"


class OutsideDomain(FitError):
    code = "outside_domain"


class OriginTooFar(OutsideDomain):
    """A coefficient leaves float64 because x = 0 is far from the data. Moving the origin cures it."""


class UndefinedAtRows(OutsideDomain):
    """Whoever knows where the sample's rows stand in the request says which these are."""

    def __init__(self, detail: str, rows: Flags) -> None:
        super().__init__(detail)
        self.rows = rows


class Unresolvable(OutsideDomain):
    """What it means when LAPACK gives up: beside a few huge values, the others have become equal."""

    def __init__(self, detail: str = "", pointer: str | None = None) -> None:
        super().__init__(
            detail
            or "x or y spans more orders of magnitude than this model can resolve in float64. "
            "Look for wild values, or leave them out with fit_range.",
            pointer,
        )


class NotConverged(FitError):
    code = "not_converged"


class UnreadableTable(FitError):
    code = "unreadable_table"


class LimitExceeded(FitError):
    code = "limit_exceeded"


class TimeLimit(FitError):
    code = "time_limit"


FAULTS_OF_DATA = (TooFewPoints, OutsideDomain, NotConverged)  # the rest are faults of the request


@dataclass(frozen=True)
class Notice:
    """A warning: it explains a right answer, and never excuses a wrong one."""

    code: str
    message: str
    series: Flags | None = None  # which series of the stack it is about; None for all
    parameters: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()

    def as_warning(self) -> dict[str, Any]:
        warning: dict[str, Any] = {"code": self.code, "message": self.message}
        if self.parameters:
            warning["parameters"] = self.parameters
        return warning | {"rows": self.rows} if self.rows else warning


def quote(text: str) -> str:
    """A user's name or word for a message, cut short so that a message cannot echo data."""
    return repr(text if len(text) <= 40 else text[:40] + "…")


def suggestion(name: str, known: Iterable[str]) -> str:
    """' Did you mean ...?' when a known name is near, otherwise nothing."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    near = get_close_matches(name[:100].casefold(), by_folded, n=1)
    return f" Did you mean {quote(by_folded[near[0]])}?" if near else ""


def pointer_to(*path: str | int) -> str:
    """A JSON pointer (RFC 6901), with long keys cut short."""
    return "".join("/" + str(step)[:100].replace("~", "~0").replace("/", "~1") for step in path)

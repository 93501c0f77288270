"""How much one request may ask for."""

import math
import time
from dataclasses import dataclass, field

from curvesmith.fitting.errors import LimitExceeded, TimeLimit

WORK_PER_SECOND = 1e9  # the unit of work is about a nanosecond: one simple operation on one array element
CALL_WORK = 1e3  # the fixed cost of one NumPy call


@dataclass(frozen=True)
class Limits:
    points: int = 5_000_000
    response_numbers: int = 25_000_000
    series: int = 200_000
    columns: int = 200
    degree: int = 50
    basis_functions: int = 5_000
    compared_models: int = 50
    formula_length: int = 2_000
    formula_depth: int = 60
    parameters: int = 60
    segments: int = 20
    roots: int = 10_000
    seconds: float = 60.0
    memory_bytes: int = 1 << 30  # for the arrays of one step


class NeedsWorker(Exception):
    """The request is too heavy to run in line, and must start again in a worker."""


@dataclass
class Budget:
    """One request's allowance. Effort is counted, so answers repeat; the clock only aborts."""

    limits: Limits = field(default_factory=Limits)
    inline_work: float = math.inf  # what is left before NeedsWorker
    deadline: float = math.inf  # as time.time(), which other machines of a cluster can read too
    threads: int = 1  # the cores that nothing else is using
    must_make_way: bool = False  # set from outside: the next step raises NeedsWorker

    def spend(self, work: float, reduce: str = "the number of points", *, memory: float = 0) -> None:
        """Declare a step before taking it: its work, its peak bytes, and what a user can reduce.

        Only a step that can take far more time or memory than reading the request does needs declaring.
        """
        seconds = work / WORK_PER_SECOND
        if seconds > self.limits.seconds:
            raise LimitExceeded(
                f"This request needs about {seconds:,.0f} s of work and the limit is "
                f"{self.limits.seconds:g} s; reduce {reduce}."
            )
        if memory > self.limits.memory_bytes:
            raise LimitExceeded(
                f"This request needs about {memory / 2**20:,.0f} MiB of memory and the limit is "
                f"{self.limits.memory_bytes / 2**20:,.0f} MiB; reduce {reduce}."
            )
        self.inline_work -= work
        if self.inline_work < 0:
            raise NeedsWorker
        self.check_time(reduce)

    def check_time(self, reduce: str = "the number of points") -> None:
        """For a long loop of small steps."""
        if self.must_make_way:
            raise NeedsWorker
        if time.time() > self.deadline:
            raise TimeLimit(f"The work did not finish within {self.limits.seconds:g} s; reduce {reduce}.")


def require_at_most(count: int, limit: int, things: str, pointer: str | None = None) -> None:
    if count > limit:
        raise LimitExceeded(
            f"This request has {count:,} {things} and the limit is {limit:,}; use fewer.", pointer
        )

"""Tries a call where only light work is welcome."""

import signal
import traceback
from dataclasses import dataclass
from types import FrameType

from curvesmith.fitting.budget import WORK_PER_SECOND, Budget, Limits, NeedsWorker
from curvesmith.operations.calls import Call, Reply
from curvesmith.operations.routes import perform


@dataclass(frozen=True)
class Allowance:
    body_bytes: int
    estimated_seconds: float  # as operations declare their work beforehand
    cpu_seconds: float  # the backstop, for when an estimate is wrong


IN_LINE = Allowance(body_bytes=128 << 10, estimated_seconds=0.003, cpu_seconds=0.1)
QUICK = Allowance(body_bytes=4 << 20, estimated_seconds=1, cpu_seconds=2)


def attempt(call: Call, allowance: Allowance, limits: Limits, deadline: float) -> Reply | None:
    """The reply, or None if the call must start again elsewhere. Where it runs never changes the answer."""
    budget = Budget(limits, allowance.estimated_seconds * WORK_PER_SECOND, deadline)
    try:
        try:
            signal.setitimer(signal.ITIMER_PROF, allowance.cpu_seconds, allowance.cpu_seconds)
            outcome = perform(call, budget)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    except NeedsWorker:
        return None
    return outcome if isinstance(outcome, Reply) else None


def enable_attempts() -> None:
    """Call once, in the main thread, before the first attempt."""
    signal.signal(signal.SIGPROF, _interrupt)


def _interrupt(_signal: int, innermost: FrameType | None) -> None:
    for frame, _ in traceback.walk_stack(innermost):
        if frame.f_code.co_name == "<module>":
            return  # an import that is cut short can leave its module broken for good
        if frame.f_code is perform.__code__:
            raise NeedsWorker

"""Tries a call where only light work is welcome."""

import signal
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType

from curvesmith.fitting.budget import WORK_PER_SECOND, Budget, Limits, NeedsWorker
from curvesmith.fitting.kernels import Kernel
from curvesmith.operations.calls import Call, Reply
from curvesmith.operations.routes import perform

_TICK_SECONDS = 0.01


@dataclass(frozen=True)
class Allowance:
    body_bytes: int
    declared_seconds: float  # of steps that declare their work beforehand
    turn_seconds: float  # of processor time, after which an attempt makes way for others that wait


IN_LINE = Allowance(body_bytes=128 << 10, declared_seconds=0.005, turn_seconds=0.02)
QUICK = Allowance(body_bytes=4 << 20, declared_seconds=1, turn_seconds=0.1)


@dataclass(frozen=True)
class Unfinished:
    """The call must start again elsewhere. Where it runs never changes the answer."""

    may_be_quick: bool


class Attempts:
    """One process's attempts. Make it in the main thread, after the fork."""

    def __init__(self, allowance: Allowance, limits: Limits, others_wait: Callable[[], bool]) -> None:
        self._work = allowance.declared_seconds * WORK_PER_SECOND
        self._most_ticks = round(allowance.turn_seconds / _TICK_SECONDS)
        self.limits = limits
        self._others_wait = others_wait
        self._ticks = 0
        # The timer runs all the time: setting it for each attempt would take two system calls.
        signal.signal(signal.SIGPROF, self._tick)
        signal.setitimer(signal.ITIMER_PROF, _TICK_SECONDS, _TICK_SECONDS)

    def run(self, call: Call, deadline: float, requests: int = 1) -> Reply | Unfinished:
        budget = Budget(self.limits, requests * self._work, deadline)
        self._ticks = 0
        try:
            outcome = perform(call, budget)
        except NeedsWorker:
            declared_seconds = (self._work - budget.inline_work) / WORK_PER_SECOND
            return Unfinished(declared_seconds <= QUICK.declared_seconds)
        return outcome if isinstance(outcome, Reply) else Unfinished(may_be_quick=False)

    def _tick(self, _signal: int, innermost: FrameType | None) -> None:
        self._ticks += 1
        if self._ticks <= self._most_ticks or not self._others_wait():
            return
        for frame, _ in traceback.walk_stack(innermost):
            if frame.f_code.co_name == "<module>" or frame.f_code is Kernel.load.__code__:
                return  # a module or a kernel whose loading is cut short can stay broken for good
            if frame.f_code is perform.__code__:
                raise NeedsWorker

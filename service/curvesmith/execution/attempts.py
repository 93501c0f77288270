"""Tries a call where only light work is welcome."""

import signal
import sysconfig
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FrameType

from curvesmith.fitting import kernels
from curvesmith.fitting.budget import WORK_PER_SECOND, Budget, Limits, NeedsWorker
from curvesmith.operations.calls import Call, Reply
from curvesmith.operations.routes import perform

_TICK_SECONDS = 0.01
_PACKAGE = str(Path(__file__).parents[1])
_LIBRARIES = ("<frozen", *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))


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
        self._ticks, self._was_interrupted, self._budget = 0, False, Budget()
        # The timer runs all the time: setting it for each attempt would take two system calls.
        signal.signal(signal.SIGPROF, self._tick)
        signal.setitimer(signal.ITIMER_PROF, _TICK_SECONDS, _TICK_SECONDS)

    def run(self, call: Call, deadline: float, requests: int = 1) -> Reply | Unfinished:
        self._ticks, self._was_interrupted = 0, False
        budget = self._budget = Budget(self.limits, requests * self._work, deadline)
        try:
            outcome = perform(call, budget)
        except Exception as error:
            if not isinstance(error, NeedsWorker) and not self._was_interrupted:
                raise
        else:
            # A library that calls back may have turned the interruption into another error, or an answer.
            if not self._was_interrupted:
                return outcome if isinstance(outcome, Reply) else Unfinished(may_be_quick=False)
        declared_seconds = (self._work - budget.inline_work) / WORK_PER_SECOND
        return Unfinished(declared_seconds <= QUICK.declared_seconds)

    def _tick(self, _signal: int, innermost: FrameType | None) -> None:
        self._ticks += 1
        if self._ticks <= self._most_ticks or not self._others_wait():
            return
        self._budget.must_make_way = True
        for frame, _ in traceback.walk_stack(innermost):
            if not _may_be_interrupted(frame.f_code):
                return
            if frame.f_code is perform.__code__:
                self._was_interrupted = True
                raise NeedsWorker


def _may_be_interrupted(code: CodeType) -> bool:
    """A library or a module that is cut short can stay broken for good, and numba's calls can crash."""
    file = code.co_filename
    is_library = file.startswith(_LIBRARIES) and not file.startswith(_PACKAGE)
    return not (is_library or code.co_name == "<module>" or file == kernels.__file__)

"""An attempt that must make way ends cleanly, wherever the timer finds it."""

import math
import signal
import sys

import numpy as np
import pytest

from curvesmith.client.encoding import encode
from curvesmith.execution.attempts import Allowance, Attempts, Unfinished
from curvesmith.fitting.budget import Limits
from curvesmith.operations.calls import Call

X = np.arange(12.0)
CALL = Call("/v1/fit", encode({"x": X, "y": np.exp(-X / 4) + X % 2 / 50, "model": "a*exp(-k*x) + c"}))


@pytest.fixture
def attempts(monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(signal, "setitimer", lambda *_: None)
    return Attempts(Allowance(1 << 20, 1e3, turn_seconds=0), Limits(), others_wait=lambda: True)


def run_with_a_tick(attempts, at):
    """The tick falls on the call with that number. Returns the outcome and the number of calls."""
    entered = 0

    def watch(frame, event, _):
        nonlocal entered
        entered += event == "call"
        if event == "call" and entered == at:
            attempts._tick(0, frame)

    sys.setprofile(watch)
    try:
        return attempts.run(CALL, math.inf), entered
    finally:
        sys.setprofile(None)


def test_a_tick_anywhere_gives_the_same_answer_or_none(attempts):
    expected = attempts.run(CALL, math.inf).body
    _, count = run_with_a_tick(attempts, 0)
    outcomes = [run_with_a_tick(attempts, at)[0] for at in range(1, count + 1)]
    answers = [each.body for each in outcomes if not isinstance(each, Unfinished)]
    assert set(answers) <= {expected} and len(answers) < count / 4
    assert attempts.run(CALL, math.inf).body == expected

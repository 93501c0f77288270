"""Where a call's time goes, from samples of its stack."""

import signal
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from types import FrameType

# A sample belongs to the first stage that has a file on its stack.
STAGES = {
    "profiles": ("estimation/profile", "inference/profiles"),
    "search": ("fitting/starts/", "/search.py", "/choices.py"),
    "correlation": ("inference/serial", "inference/autoregression", "serial_choice"),
    "fit": ("fitting/models/", "fitting/estimation/"),
    "statistics and checks": ("fitting/inference/",),
    "curve": ("fitting/curves/",),
    "drawing": ("/plotting/",),
    "layout of the file": ("/tables/",),
    "answer": ("adapters/report",),
    "request": ("/curvesmith/",),
}
_INTERVAL = 2e-4
_WORTH_NAMING = 0.15


def stage_of(innermost: FrameType) -> str | None:
    files = " ".join(frame.f_code.co_filename for frame, _ in traceback.walk_stack(innermost))
    return next((name for name, parts in STAGES.items() if any(part in files for part in parts)), None)


def stages_of(action: Callable[[], object], seconds: float = 0.3) -> str:
    """The stages that take the most, with their shares."""
    spent, last = Counter[str](), time.perf_counter()

    def sample(_signal, innermost) -> None:
        nonlocal last
        signal.setitimer(signal.ITIMER_REAL, 0)
        waited = time.perf_counter() - last  # a kernel holds a signal back until it returns
        # A large call runs in other threads, while this one waits.
        others = [frame for ident, frame in sys._current_frames().items() if ident != threading.get_ident()]
        stages = [stage for stage in map(stage_of, others) if stage] or [stage_of(innermost) or "request"]
        for stage in stages:
            spent[stage] += waited / len(stages)
        last = time.perf_counter()
        signal.setitimer(signal.ITIMER_REAL, _INTERVAL)

    signal.signal(signal.SIGALRM, sample)
    signal.setitimer(signal.ITIMER_REAL, _INTERVAL)
    while spent.total() < seconds:
        action()
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0)
    shares = ((name, own / spent.total()) for name, own in spent.most_common())
    return ", ".join(f"{name} {share:.0%}" for name, share in shares if share >= _WORTH_NAMING)

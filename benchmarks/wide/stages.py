"""Where a call's time goes, from samples of its stack."""

import signal
import time
import traceback
from collections import Counter
from collections.abc import Callable
from unittest import mock

from curvesmith.fitting.budget import Budget
from curvesmith.local import InProcess
from curvesmith.operations.routes import perform_here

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


class OneThread(InProcess):
    """Runs the parts of a large call in the thread that is sampled."""

    def _on_all_cores(self, progress, parts):
        return (perform_here(part, Budget(self._limits)) for part in parts)


@mock.patch("curvesmith.local._CORES", lambda: 1)  # only this thread is sampled
def stages_of(action: Callable[[], object], seconds: float = 0.3) -> str:
    """The stages that take the most, with their shares."""
    spent, last = Counter[str](), time.perf_counter()

    def sample(_signal, innermost) -> None:
        nonlocal last
        signal.setitimer(signal.ITIMER_REAL, 0)
        waited = time.perf_counter() - last  # a kernel holds a signal back until it returns
        files = " ".join(frame.f_code.co_filename for frame, _ in traceback.walk_stack(innermost))
        stage = next(
            (name for name, parts in STAGES.items() if any(part in files for part in parts)), "request"
        )
        spent[stage] += waited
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

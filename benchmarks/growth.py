"""How time and memory grow at ten times the size, for every job of the wide table.

    python -m benchmarks.growth [PATTERN] [--size 100000]

Memory is the peak of NumPy's arrays and Python's objects. Only jobs that grow faster than the data are
listed.
"""

import argparse
import re
import tracemalloc

from benchmarks.race import heading, row
from benchmarks.stopwatch import seconds
from benchmarks.traffic import MIB
from benchmarks.wide.interfaces import through_python
from benchmarks.wide.jobs import Job, jobs
from curvesmith.client import LimitExceeded
from curvesmith.local import HERE

TOLERATED = 15  # times: sorting and the processor's cache add something to ten
FITTED_ONE_BY_ONE = ["Batch of `peaks`, ragged"]  # tracing its memory would take an hour


def measured(job: Job) -> tuple[float, float]:
    action = through_python(HERE, job)
    tracemalloc.start()
    try:
        action()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    return seconds(action, rounds=1)[0], peak / MIB


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("pattern", nargs="?", default="", type=re.compile)
    parser.add_argument("--size", type=int, default=100_000)
    asked, count = parser.parse_args(), 0
    heading("Job", "Seconds", "Growth", "MiB", "Growth")
    for small, large in zip(jobs(asked.size), jobs(10 * asked.size), strict=True):
        if not asked.pattern.search(small.name) or small.name in FITTED_ONE_BY_ONE:
            continue
        try:
            measured(small)  # the first call also analyses the formula
            (time, memory), (more_time, more_memory) = measured(small), measured(large)
        except LimitExceeded as refusal:
            row(small.name, refusal, "", "", "")
            continue
        count += 1
        if max(more_time / time, more_memory / memory) > TOLERATED:
            growths = f"{more_time / time:.0f}×", f"{more_memory / memory:.0f}×"
            row(small.name, f"{more_time:.2f}", growths[0], f"{more_memory:,.0f}", growths[1])
    print(f"\n{count} jobs were measured.")


if __name__ == "__main__":
    main()

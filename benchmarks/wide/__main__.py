"""python -m benchmarks.wide [PATTERN] [--through python http client] [--sizes 20 1000 100000]

Each cell is Curvesmith's time in milliseconds, and its speed as a multiple of the peer's. A row with a loss
ends with a profile of its worst size, taken in process.
"""

import argparse
import gc
import re
import sys
from contextlib import ExitStack
from functools import partial

import numpy as np

from benchmarks.race import heading, row
from benchmarks.stopwatch import seconds
from benchmarks.wide.interfaces import PATHS, Action, peer_path, through_http, through_httpx, through_python
from benchmarks.wide.jobs import jobs
from benchmarks.wide.stages import OneThread, stages_of
from curvesmith.client import Client, CurvesmithError
from curvesmith.local import HERE
from tests.server import running_server

PEER_SERVICE = (sys.executable, "-m", "benchmarks.wide.peer_service")
SECONDS_A_CELL, MOST_ROUNDS = 0.15, 51


def race(ours: Action, peer: Action | None) -> tuple[float, float]:
    """Our seconds, and the ratio. The first call of each is not counted."""
    actions = [ours, peer] if peer else [ours]
    first = sum(seconds(*actions, rounds=1))
    rounds = 1 if first > 1 else int(np.clip(SECONDS_A_CELL / first, 3, MOST_ROUNDS))
    own, *other = seconds(*actions, rounds=rounds)
    return own, other[0] / own if other else np.nan


def cell(own: float, ratio: float) -> str:
    speed = "" if np.isnan(ratio) else f"{ratio:.1f}×" if ratio < 10 else f"{ratio:.0f}×"
    return f"{float(f'{own * 1e3:.2g}'):,g} {f'**{speed}**' if ratio < 0.95 else speed}".strip()


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("pattern", nargs="?", default="", type=re.compile)
    parser.add_argument("--through", nargs="+", default=["python", "http", "client"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[20, 1_000, 100_000])
    asked = parser.parse_args()
    with ExitStack() as stack:
        if asked.through != ["python"]:
            ours, plain = (
                stack.enter_context(running_server()),
                stack.enter_context(running_server(PEER_SERVICE)),
            )
            client = stack.enter_context(Client(ours.url))
        ways = {
            "python": lambda job: (through_python(HERE, job), partial(job.peer, job.arguments)),
            "http": lambda job: (
                through_http(ours, PATHS.get(job.call, f"/v1/{job.call}"), job),
                through_http(plain, peer_path(job), job),
            ),
            "client": lambda job: (through_python(client, job), through_httpx(plain, job)),
        }
        for _ in range(8):  # a worker's first jobs are slow
            ways[asked.through[-1]](next(jobs(1_000)))[0]()
        gc.freeze()  # or whichever side makes the most objects pays for scanning the libraries
        heading("Job", "Peer", *(f"{way}, {n:,}" for way in asked.through for n in asked.sizes), "Profile")
        for same in zip(*map(jobs, asked.sizes), strict=True):
            if not asked.pattern.search(same[0].name):
                continue
            cells, least, worst = [], 0.95, None
            for way in asked.through:
                for n, job in zip(asked.sizes, same, strict=True):
                    own, peer = ways[way](job)
                    try:
                        spent, ratio = race(own, peer if n <= job.most_peer_points else None)
                    except (CurvesmithError, RuntimeError):  # a fit that is refused, with its reason
                        cells.append("refused")
                        continue
                    cells.append(cell(spent, ratio))
                    least, worst = (ratio, job) if ratio < least else (least, worst)
            profile = stages_of(through_python(OneThread(), worst)) if worst else ""
            row(job.name, job.peer_name, *cells, profile)


if __name__ == "__main__":
    main()

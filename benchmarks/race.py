"""Curvesmith beside the plain service of baseline.py, over HTTP, with default settings, in one run.

    python -m benchmarks.race [headline] [models] [batches]     # needs wrk

Every answer is checked against the other side's before it is timed.
"""

import sys
import time
from contextlib import ExitStack
from functools import partial

import numpy as np
import orjson
import psutil
import simdjson

from benchmarks.baseline import NONLINEAR, SATURATION
from benchmarks.stopwatch import peak_memory, post, requests_per_second, seconds
from benchmarks.traffic import MIB, encode
from tests.server import SERVE, Server, running_server

BASELINE = (sys.executable, "-m", "benchmarks.baseline")
CORES = len(psutil.Process().cpu_affinity())

# name: (model, true curve on x from 0.1 to 10)
JOBS = {
    "Line": ({"type": "linear"}, lambda x: 0.4 * x + 1),
    "Polynomial of degree 5": ({"type": "polynomial", "degree": 5}, lambda x: np.sin(x / 2)),
    "50 hats": ({"type": "hat", "count": 50}, np.sin),
    "20 Gaussians": ({"type": "rbf", "count": 20}, np.sin),
    "Moving average": ({"type": "moving_average", "window": 11}, np.sin),
    "`exponential`": ({"type": "exponential"}, lambda x: np.exp(0.2 * x)),
    "`power`": ({"type": "power"}, lambda x: 2 * x**0.6),
    "`exponential_decay`": ({"type": "exponential_decay"}, lambda x: 3 * np.exp(-0.7 * x) + 0.5),
    "`gaussian`": ({"type": "gaussian"}, lambda x: 3 * np.exp(-((x - 4) ** 2)) + 0.5),
    "Formula": ({"type": "formula", "expression": SATURATION}, lambda x: 3 * (1 - np.exp(-x)) + 0.1 * x),
}
# name: (model, ranges of the true parameters)
BATCHES = {
    "Decays": ({"type": "exponential_decay"}, [(1, 5), (0.2, 2), (0, 1)]),
    "Gaussian peaks": ({"type": "gaussian"}, [(1, 5), (3, 7), (0.4, 1.5), (0, 1)]),
    "4PL": ({"type": "logistic4"}, [(0, 0.5), (2, 5), (1, 5), (1, 3)]),
    "Sines": ({"type": "sine"}, [(1, 3), (0.3, 1), (-3, 3), (0, 1)]),
    "A user's formula": ({"type": "formula", "expression": SATURATION}, [(1, 5), (0.3, 2), (-0.2, 0.2)]),
    "Lines": ({"type": "linear"}, [(-1, 1), (0, 5)]),
    "Ragged decays, 30 to 70 random x each": ({"type": "exponential_decay"}, [(1, 5), (0.2, 2), (0, 1)]),
}


def fit_body(name: str, points: int) -> bytes:
    model, curve = JOBS[name]
    x = np.linspace(0.1, 10, points)
    return encode({"x": x, "y": curve(x) + np.random.default_rng(1).normal(0, 0.05, points), "model": model})


def batch_body(name: str, series: int = 10_000) -> bytes:
    model, ranges = BATCHES[name]
    curve = NONLINEAR.get(model.get("expression", model["type"]), [lambda x, a, b: a * x + b])[0]
    rng = np.random.default_rng(2)
    ragged = "Ragged" in name
    xs = [np.linspace(0.1, 10, 50)] * series
    if ragged:
        xs = [np.sort(rng.uniform(0.1, 10, count)) for count in rng.integers(30, 71, series)]
    ys = [curve(x, *rng.uniform(*np.transpose(ranges))) + rng.normal(0, 0.05, len(x)) for x in xs]
    return encode({"x": xs if ragged else xs[0], "y": ys, "model": model})


def checked(ours: Server, plain: Server, body: bytes) -> bytes:
    found, expected = (orjson.loads(post(server, "/v1/fit", body)) for server in (ours, plain))
    np.testing.assert_allclose(found["predictions"]["y"], expected["predictions"]["y"], atol=1e-4)
    return body


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def json_floor(body: bytes, numbers: int) -> float:
    """Parsing the body and writing as many numbers as the answer has, with the quickest libraries."""
    parser, answer = simdjson.Parser(), np.random.default_rng(0).normal(size=numbers)

    def parse_and_write() -> None:
        document = parser.parse(body)
        document["x"].as_buffer(of_type="d"), document["y"].as_buffer(of_type="d"), encode(answer)

    return seconds(parse_and_write)[0]


def headline(ours: Server, plain: Server) -> None:
    heading(
        "200 points, requests/s",
        "Curvesmith",
        "Plain",
        "Plain, `async def`",
        f"That in {CORES} processes",
        "Empty route",
    )
    with running_server((*BASELINE, "--workers", str(CORES))) as several:
        for name in ("Line", "`exponential_decay`"):
            body = checked(ours, plain, fit_body(name, 200))
            sides = [
                (ours, "/v1/fit"),
                (plain, "/v1/fit"),
                (plain, "/async/fit"),
                (several, "/async/fit"),
                (plain, "/empty"),
            ]
            own, *others, floor = np.median(
                [[requests_per_second(*side, body, 2) for side in sides] for _ in range(3)], axis=0
            )
            row(
                name,
                f"{own:,.0f}",
                *(f"{rate:,.0f} (**{own / rate:.1f}×**)" for rate in others),
                f"{floor:,.0f}",
            )

    heading(
        "Large job", "Curvesmith", "Plain", "Ratio", "Floor: upload + JSON", "Peak MiB, Curvesmith / plain"
    )
    names = ("Polynomial of degree 5", "50 hats", "`exponential_decay`")
    large = [
        (f"{name}, 1,000,000 points", "/v1/fit", checked(ours, plain, fit_body(name, 10**6)), 10**6)
        for name in names
    ]
    for name, path, body, numbers in [
        *large,
        ("Batch of 10,000 decays", "/v1/batch", batch_body("Decays"), 400_000),
    ]:
        peaks = []
        for server in (ours, plain):
            with peak_memory(server) as peak:
                post(server, path, body)
            peaks.append(f"{peak[0] / MIB:,.0f}")
        own, other, upload = seconds(
            *(partial(post, *side, body) for side in ((ours, path), (plain, path), (plain, "/empty")))
        )
        floor = f"{upload * 1e3:.0f} + {json_floor(body, numbers) * 1e3:.0f} ms"
        row(
            name,
            f"{own * 1e3:,.0f} ms",
            f"{other * 1e3:,.0f} ms",
            f"**{other / own:.1f}×**",
            floor,
            " / ".join(peaks),
        )


def models(ours: Server, plain: Server) -> None:
    heading("Model", "200 points, requests/s", "Plain", "Ratio", "1,000,000 points", "Plain", "Ratio")
    for name in JOBS:
        small, large = (checked(ours, plain, fit_body(name, points)) for points in (200, 10**6))
        rate, plain_rate = (requests_per_second(server, "/v1/fit", small, 2) for server in (ours, plain))
        own, other = seconds(*(partial(post, server, "/v1/fit", large) for server in (ours, plain)), rounds=3)
        rates = f"{rate:,.0f}", f"{plain_rate:,.0f}", f"**{rate / plain_rate:.1f}×**"
        row(name, *rates, f"{own * 1e3:,.0f} ms", f"{other * 1e3:,.0f} ms", f"**{other / own:.1f}×**")


def batches(ours: Server, plain: Server) -> None:
    heading(
        "10,000 series of 50 points", "Curvesmith", "Plain", "Ratio", "At the optimum, Curvesmith / plain"
    )
    for name in BATCHES:
        body = batch_body(name)
        found, expected = (orjson.loads(post(server, "/v1/batch", body)) for server in (ours, plain))
        sums = np.array([found["metrics"]["ss_residual"], expected["ss_residual"]], float)
        best = (sums <= np.nanmin(sums, axis=0) * (1 + 1e-6)).sum(axis=1)
        own, other = seconds(
            *(partial(post, server, "/v1/batch", body) for server in (ours, plain)), rounds=3
        )
        row(
            name,
            f"{own * 1e3:,.0f} ms",
            f"{other * 1e3:,.0f} ms",
            f"**{other / own:.1f}×**",
            f"{best[0]:,} / {best[1]:,}",
        )


def main() -> None:
    parts = {part.__name__: part for part in (headline, models, batches)}
    with ExitStack() as stack:
        servers = []
        for name, command in (("Curvesmith", SERVE), ("The plain service", BASELINE)):
            start = time.perf_counter()
            servers.append(stack.enter_context(running_server(command)))
            ready, processes = (
                time.perf_counter() - start,
                1 + len(psutil.Process(servers[-1].process.pid).children()),
            )
            print(f"{name}: ready in {ready:.2f} s, with {processes} process(es) on {CORES} cores.")
        for name in sys.argv[1:] or parts:
            parts[name](*servers)


if __name__ == "__main__":
    main()

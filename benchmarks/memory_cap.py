"""Refusals just past each limit, and growth up to the limit, in a service sized for 2 GiB.

The service is given the capacity that it would work out in a 2 GiB container, and its memory is sampled.
"""

import gzip
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np

from benchmarks.traffic import MIB, decay, encode, line, memory_bytes
from curvesmith.execution.capacity import GIB, Capacity, allowed_cores
from curvesmith.fitting.budget import Limits
from curvesmith.settings import Settings
from tests.server import Server, running_server

CAP = 2 * GIB


def past_the_limits() -> Iterator[tuple[str, str, dict]]:
    """What is too much, the route, and the arguments of the POST."""
    limits, body_bytes = Limits(), Settings().max_body_bytes
    x, levels = np.arange(100.0), limits.formula_depth + 1

    def fit(**request: object) -> dict:
        return {"content": encode({"x": x, "y": x, "model": "linear"} | request)}

    yield "Body", "/v1/fit", {"content": b" " * (body_bytes + 1)}
    yield "Body, chunked", "/v1/fit", {"content": iter([b" " * MIB] * (body_bytes // MIB) + [b" "])}
    bomb = gzip.compress(b" " * (body_bytes + 1), 1)
    yield "Body, gzip", "/v1/fit", {"content": bomb, "headers": {"content-encoding": "gzip"}}
    yield "Short tokens", "/v1/fit", {"content": b'{"x":[' + b"0," * (body_bytes // 2 - 10) + b"0]}"}
    yield "Empty arrays", "/v1/fit", {"content": b'{"points":[' + b"[]," * (body_bytes // 3 - 10) + b"[]]}"}
    yield (
        "Object keys",
        "/v1/fit",
        {"content": b"{" + b"".join(b'"%x":0,' % key for key in range(5_000_000)) + b'"":0}'},
    )
    yield "Points", "/v1/fit", {"content": line(limits.points + 1).body}
    yield "Response numbers", "/v1/fit", fit(predict={"grid": limits.response_numbers // 2 + 1})
    yield "Series", "/v1/batch", fit(x=x[:3], y=np.ones((limits.series + 1, 3)))
    yield "Columns", "/v1/fit", fit(x={f"x{column}": x for column in range(limits.columns + 1)})
    yield "Degree", "/v1/fit", fit(model={"type": "polynomial", "degree": limits.degree + 1})
    yield "Basis functions", "/v1/fit", fit(model={"type": "hat", "count": limits.basis_functions + 1})
    yield (
        "Compared models",
        "/v1/compare",
        {"content": encode({"x": x, "y": x, "models": ["linear"] * (limits.compared_models + 1)})},
    )
    yield "Formula length", "/v1/fit", fit(model="a*x".ljust(limits.formula_length - 1) + "+b")
    yield (
        "Formula depth",
        "/v1/fit",
        fit(model="sin(" * levels + "a*x" + ")" * levels),
    )
    terms = [f"p{number}*x" for number in range(limits.parameters + 1)]
    yield "Parameters", "/v1/fit", fit(model=f"({'+'.join(terms[:30])})+({'+'.join(terms[30:])})")
    many = np.arange(1e6)
    yield (
        "Points × functions",
        "/v1/fit",
        fit(x=many, y=many, model={"type": "rbf", "count": 5000, "width": 1e5}),
    )


def measured(server: Server, path: str, arguments: dict) -> tuple[httpx.Response, float, int]:
    """The response, its seconds, and the peak memory meanwhile."""
    if isinstance(body := arguments["content"], bytes):  # httpx takes quadratic time over one large piece
        pieces = (body[start : start + MIB] for start in range(0, len(body), MIB))
        headers = arguments.get("headers", {}) | {"content-length": str(len(body))}
        arguments = {"content": pieces, "headers": headers}
    with ThreadPoolExecutor(1) as thread:
        answer = thread.submit(server.client.post, path, **arguments)
        peak = memory_bytes(server)
        while not answer.done():
            time.sleep(0.02)
            peak = max(peak, memory_bytes(server))
    return answer.result(), answer.result().elapsed.total_seconds(), peak


def main() -> None:
    capacity = Capacity.of(Settings(), allowed_cores(), CAP)
    settings = vars(capacity).copy()
    settings["max_bytes_in_flight"] = settings.pop("bytes_in_flight")
    passed = True

    print("| Past the limit | Answer | Seconds, with the upload | Peak MiB |\n| --- | --- | --- | --- |")
    with running_server(**settings) as server:
        for name, path, arguments in past_the_limits():
            response, seconds, peak = measured(server, path, arguments)
            answer = f"{response.status_code} {response.json().get('code')}"
            print(f"| {name} | {answer} | {seconds:.2f} | {peak / MIB:,.0f} |")
            passed &= response.status_code in (413, 422) and seconds < 1 and peak < CAP

    print("\n| Fit | Points | Seconds | µs a point | Peak MiB | Bytes a point |\n|" + " --- |" * 6)
    for make in (line, decay):
        with running_server(**settings) as server:
            server.client.post("/v1/fit", content=make(20_000).body)
            at_rest = memory_bytes(server)
            for points in (100_000, 1_000_000, 5_000_000):
                order = make(points)
                response, seconds, peak = measured(server, order.path, {"content": order.body})
                assert response.is_success and order.is_right(response.content), response.text[:500]
                print(
                    f"| {make.__name__} | {points:,} | {seconds:.2f} | {1e6 * seconds / points:.2f} "
                    f"| {peak / MIB:,.0f} | {(peak - at_rest) / points:.0f} |"
                )
                passed &= peak < CAP
    sys.exit(0 if passed else "A refusal took over a second, or memory passed 2 GiB.")


if __name__ == "__main__":
    main()

"""The latency of small requests while million-point fits keep every worker busy."""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import numpy as np

from benchmarks.traffic import Order, decay, line
from tests.server import running_server


def timed(connection: HTTPConnection, order: Order | None) -> float:
    """The seconds that a request takes. None stands for a health check."""
    started = time.perf_counter()
    connection.request(*(("POST", order.path, order.body) if order else ("GET", "/healthz")))
    response = connection.getresponse()
    answer = response.read()
    seconds = time.perf_counter() - started
    assert response.status == 200, answer
    # Checking a large answer here would hold the interpreter lock, and be timed as the server's delay.
    assert order is None or len(answer) > 1_000_000 or order.is_right(answer)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    duration = parser.parse_args().seconds
    large = decay(1_000_000)
    probes = {
        "Line, 200 points": line(200),
        "Decay, 200 points": decay(200),
        "Decay, 10,000 points": decay(10_000),
    }
    probes["/healthz"] = None

    with running_server(log_level="error") as server:
        connection = HTTPConnection("127.0.0.1", server.port)
        assert large.is_right(server.client.post(large.path, content=large.body).content)
        alone = float(np.median([timed(connection, large) for _ in range(5)]))
        end = time.monotonic() + duration

        def keep_busy() -> list[float]:
            own, seconds = HTTPConnection("127.0.0.1", server.port), []
            while time.monotonic() < end:
                seconds.append(timed(own, large))
            return seconds

        senders = 2 * int(server.metric("workers", lane="main"))
        latencies = {name: [] for name in probes}
        with ThreadPoolExecutor(senders) as threads:
            loads = [threads.submit(keep_busy) for _ in range(senders)]
            while time.monotonic() < end:
                for name, order in probes.items():
                    latencies[name].append(timed(connection, order))
                    time.sleep(0.01)
        latencies["Decay, 1,000,000 points (the load)"] = loaded = [
            seconds for load in loads for seconds in load.result()
        ]

    print("| Request | Answered | Median, ms | 95th percentile, ms | Worst, ms |\n|" + " --- |" * 5)
    for name, seconds in latencies.items():
        median, high, worst = 1e3 * np.percentile(seconds, [50, 95, 100])
        print(f"| {name} | {len(seconds):,} | {median:.1f} | {high:.1f} | {worst:.1f} |")
    small = np.percentile(latencies["Line, 200 points"], 95)
    ratio = alone / small
    print(
        f"\nUnder load, the large fit takes {np.median(loaded) / small:.0f} times the line's 95th percentile."
    )
    print(f"Alone, it takes {1e3 * alone:.0f} ms, which is {ratio:.0f} times.")
    sys.exit(0 if ratio >= 20 else "The aim is 20 times.")


if __name__ == "__main__":
    main()

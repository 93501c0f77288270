"""Mixed load at twice the service's capacity, with a worker killed every few seconds.

Passes if every request is answered rightly or with a documented 503, and memory stays flat.
"""

import argparse
import contextlib
import os
import random
import signal
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np

from benchmarks.traffic import MIB, Order, decay, decays, line, memory_bytes
from tests.server import Server, running_server

QUEUE = 4
KILL_SECONDS = 3
EXPECTED = ("right", "503 overloaded", "503 worker_lost")


def outcome(client: httpx.Client, order: Order) -> str:
    try:
        response = client.post(order.path, content=order.body)
    except httpx.TransportError as error:
        return type(error).__name__
    if response.is_success:
        return "right" if order.is_right(response.content) else "wrong"
    without_advice = response.status_code == 503 and "retry-after" not in response.headers
    return (
        f"{response.status_code} {response.json()['code']}{' without Retry-After' if without_advice else ''}"
    )


def send_until(end: float, url: str, orders: dict[str, Order], seed: int) -> Counter:
    outcomes, chooser = Counter(), random.Random(seed)
    with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
        while time.monotonic() < end:
            name = chooser.choice(list(orders))
            outcomes[name, (result := outcome(client, orders[name]))] += 1
            time.sleep(0.01 if result == "right" else 0.2)
    return outcomes


def kill_and_measure_until(end: float, server: Server) -> list[int]:
    memory, chooser = [], random.Random(0)
    while time.monotonic() < end:
        time.sleep(KILL_SECONDS)
        server.client.get("/healthz").raise_for_status()
        memory.append(memory_bytes(server))
        with contextlib.suppress(ProcessLookupError):
            os.kill(chooser.choice(server.pids("main_worker") + server.pids("quick_worker")), signal.SIGKILL)
    return memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    duration = parser.parse_args().seconds
    light = {
        "Line, 200 points": line(200),
        "Decay, 200 points": decay(200),
        "Decay, 20,000 points": decay(20_000),
    }
    heavy = {"Line, 1,000,000 points": line(1_000_000), "Decay, 300,000 points": decay(300_000)}
    heavy["Batch of 10,000 decays"] = decays(10_000)

    with running_server(max_queue=QUEUE) as server:
        capacity = int(server.metric("workers", lane="main")) + QUEUE  # heavy requests that it can hold
        senders = [heavy] * 2 * capacity + [light] * 4
        end = time.monotonic() + duration
        with ThreadPoolExecutor(len(senders)) as threads:
            sent = [
                threads.submit(send_until, end, server.url, orders, seed)
                for seed, orders in enumerate(senders)
            ]
            memory = kill_and_measure_until(end, server)
        outcomes = sum((sender.result() for sender in sent), Counter())
        time.sleep(1)
        left_over = sum(server.metric(name) for name in ("bytes_in_flight", "workers_busy", "queue_length"))
        faults, restarts = len(server.log("fault")), server.metric("process_restarts_total")

    results = [*EXPECTED, *sorted({result for _, result in outcomes} - set(EXPECTED))]
    print(f"| Request | {' | '.join(results)} |\n|{' --- |' * (1 + len(results))}")
    for name in light | heavy:
        print(f"| {name} | {' | '.join(f'{outcomes[name, result]:,}' for result in results)} |")
    quarters = [np.median(quarter) / MIB for quarter in np.array_split(memory, 4)]
    print(f"\nMedian memory in each quarter of the run: {', '.join(f'{mib:,.0f}' for mib in quarters)} MiB.")
    print(
        f"Workers replaced: {restarts:.0f}. Faults logged: {faults}. Still held at the end: {left_over:.0f}."
    )
    grew = quarters[-1] > 1.25 * max(quarters[:2])
    sys.exit("Failed." if len(results) > len(EXPECTED) or faults or left_over or grew else 0)


if __name__ == "__main__":
    main()

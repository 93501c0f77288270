"""Times requests over HTTP with a client that costs next to nothing."""

import http.client
import re
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import psutil

from tests.server import Server


def post(server: Server, path: str, body: bytes, content_type: str = "application/json") -> bytes:
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=300)) as connection:
        return exchange(connection, path, body, content_type)


def exchange(connection: http.client.HTTPConnection, path: str, body: bytes, content_type: str) -> bytes:
    connection.request("POST", path, body, {"Content-Type": content_type})
    response = connection.getresponse()
    answer = response.read()
    if response.status != 200:
        raise RuntimeError(f"{path} answered {response.status}: {answer[:300]!r}")
    return answer


def seconds(*actions: Callable[[], object], rounds: int = 5) -> list[float]:
    """The median time of each action. They take turns, so that a slow spell falls on all alike."""
    times: list[list[float]] = [[] for _ in actions]
    for _ in range(rounds):
        for action, own in zip(actions, times, strict=True):
            start = time.perf_counter()
            action()
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def requests_per_second(server: Server, path: str, body: bytes, duration: int = 3) -> float:
    """Under wrk with 16 connections. Any answer but 200 is an error."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "post.lua")
        script.write_text(
            'wrk.method = "POST"\nwrk.headers["Content-Type"] = "application/json"\nwrk.body = '
            f"[==[{body.decode()}]==]"
        )
        command = [
            "wrk",
            "-t1",
            "-c16",
            f"-d{duration}s",
            "--timeout",
            "10s",
            "-s",
            script,
            server.url + path,
        ]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    return float(re.search(r"Requests/sec:\s*(\S+)", report)[1])


@contextmanager
def peak_memory(server: Server) -> Iterator[list[int]]:
    """Yields a list that ends up holding the most bytes that the server's processes held together."""
    first = psutil.Process(server.process.pid)
    processes, peak, done = [first, *first.children(recursive=True)], [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.002):
            peak[0] = max(peak[0], sum(process.memory_full_info().pss for process in processes))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()

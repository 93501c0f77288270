"""The real service with one more route, which misbehaves to order, so that tests need no timing."""

import os
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from http.client import HTTPResponse
from pathlib import Path

import orjson

from curvesmith.fitting.budget import WORK_PER_SECOND
from curvesmith.operations.calls import Call, Reply, Split
from curvesmith.operations.routes import ROUTES
from tests.server import eventually, running_server

PATH = "/v1/rig"
HEAVY = {"seconds": 1.5}  # too much for the quick lane
LIGHT = {"seconds": 0.1}  # too much to run in line
LINE = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 7], "model": "linear"}


def obey(call, budget):
    if call.parts:
        return Reply(b"[" + b",".join(call.parts) + b"]")
    order = orjson.loads(call.body)
    budget.spend(order.get("seconds", 0) * WORK_PER_SECOND)
    if "parts" in order:
        return Split(tuple(Call(PATH, orjson.dumps(part)) for part in order["parts"]), Call(PATH))
    if "fault" in order:
        raise ValueError(order["fault"])
    started = time.process_time()
    while time.process_time() - started < order.get("spin", 0):
        pass
    ballast = b"x" * order.get("hold_bytes", 0)
    if "gate" in order:
        Path(order["gate"], str(os.getpid())).touch()
        eventually(Path(order["gate"], "open").exists)
    answer = {"pid": os.getpid(), "echo": order.get("echo", "") * order.get("times", 1), "held": len(ballast)}
    return Reply(orjson.dumps(answer), order.get("status", 200))


def install():
    ROUTES[PATH] = replace(ROUTES["/v1/fit"], run=obey)


def rigged_server(**settings):
    start = "from tests.serving.rig import install; install(); from curvesmith.cli import main; main()"
    return running_server(["env", "OPENBLAS_NUM_THREADS=1", sys.executable, "-c", start, "serve"], **settings)


class Gate:
    """Holds the jobs that were sent with its `order` until it is opened."""

    def __init__(self, folder):
        self.folder = folder
        self.order = HEAVY | {"gate": str(folder)}
        self._threads = ThreadPoolExecutor(8)

    def send(self, server, order=None):
        """A future of the response."""
        return self._threads.submit(server.client.post, PATH, json=order or self.order)

    def arrivals(self, count):
        """Wait for this many processes to reach the gate, and return their ids."""
        eventually(lambda: len(list(self.folder.glob("[0-9]*"))) >= count)
        return [int(file.name) for file in self.folder.glob("[0-9]*")]

    def open(self):
        (self.folder / "open").touch()

    def close_down(self):
        self.open()
        self._threads.shutdown()


@contextmanager
def raw_request(server, head, body=b""):
    """A connection on which a POST to the rig has been started, to be finished or not."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(f"POST {PATH} HTTP/1.1\r\nHost: test\r\n{head}\r\n\r\n".encode() + body)
        yield connection


def raw_response(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return response.status, orjson.loads(response.read())


def problem(response):
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == response.status_code
    assert ("retry-after" in response.headers) == (response.status_code == 503)
    return response.status_code, response.json()["code"]

"""A job as a call in Python, or as a request."""

import http.client
from collections.abc import Callable
from functools import partial
from urllib.parse import urlencode

import httpx
import orjson

from benchmarks.stopwatch import exchange
from benchmarks.traffic import encode
from benchmarks.wide.jobs import Job
from curvesmith.client.clients import BlockingCalls
from tests.server import Server

Action = Callable[[], object]


PATHS = {"read_table": "/v1/table", "fit_file": "/v1/fit/file"}


def through_python(caller: BlockingCalls, job: Job) -> Action:
    arguments = dict(job.arguments)
    if job.call == "batch":
        arguments["progress"] = False
    if "curve" not in arguments:
        return partial(getattr(caller, job.call), **arguments)
    call = getattr(caller.load_curve(arguments.pop("curve")), job.call)
    return partial(call, *arguments.pop("range", ()), **arguments)


def body_of(job: Job) -> dict:
    """As httpx takes it."""
    if "file" in job.arguments:
        fields = {name: value for name, value in job.arguments.items() if name != "file"}
        return {"data": fields, "files": {"file": ("data.csv", job.arguments["file"])}}
    return {"content": encode(job.arguments), "headers": {"Content-Type": "application/json"}}


def peer_path(job: Job) -> str:
    return f"/{'file' if 'file' in job.arguments else 'json'}?{urlencode({'job': job.name})}"


def through_http(server: Server, path: str, job: Job) -> Action:
    request = httpx.Request("POST", server.url, **body_of(job))
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=300)
    return partial(exchange, connection, path, request.read(), request.headers["Content-Type"])


def through_httpx(server: Server, job: Job) -> Action:
    """The quickest plain client: orjson both ways, on a connection that stays open."""

    def ask() -> object:
        response = server.client.post(peer_path(job), **body_of(job)).raise_for_status()
        return response.content if job.call == "plot" else orjson.loads(response.content)

    return ask

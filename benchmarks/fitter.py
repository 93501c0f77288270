"""Sends fit requests to a running service, or to the same operation in this process."""

from collections.abc import Callable
from functools import partial

import httpx
import orjson

from curvesmith.fitting.budget import Budget
from curvesmith.operations.calls import Call
from curvesmith.operations.routes import perform_here

URL_HELP = "a running service, such as http://127.0.0.1:8000 (default: fit in this process)"


def fitter(url: str | None) -> Callable[[dict], dict]:
    """A function from a fit request to its response or its problem document."""
    send = partial(_post, httpx.Client(base_url=url, timeout=120)) if url else _perform
    return lambda request: orjson.loads(send(orjson.dumps(request, default=lambda array: array.tolist())))


def _post(client: httpx.Client, body: bytes) -> bytes:
    return client.post("/v1/fit", content=body).content


def _perform(body: bytes) -> bytes:
    return perform_here(Call("/v1/fit", body), Budget()).body

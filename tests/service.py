"""Calls an operation with JSON, as a route would, without a server."""

import orjson

from curvesmith.fitting.budget import Budget
from curvesmith.operations.calls import Call
from curvesmith.operations.routes import perform_here


def call(path, request, budget=None):
    body = (
        request if isinstance(request, bytes) else orjson.dumps(request, default=lambda value: value.tolist())
    )
    return perform_here(Call(path, body), budget or Budget())


def answer(path, **request):
    reply = call(path, request)
    assert reply.status == 200, reply.body
    return orjson.loads(reply.body)


def refusal(path="/v1/fit", **request):
    reply = call(path, request)
    assert 400 <= reply.status < 500, reply.body[:500]
    return orjson.loads(reply.body)


def fit(**request):
    return answer("/v1/fit", **request)


def coefficients(response, field="value"):
    return {entry["name"]: entry[field] for entry in response["coefficients"]}


def warning_codes(response):
    return {warning["code"] for warning in response["warnings"]}

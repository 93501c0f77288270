"""The two ends of every operation: a request from bytes, and bytes from an answer or a problem."""

from typing import Any

import numpy as np
import orjson

from curvesmith.fitting.budget import Budget
from curvesmith.fitting.errors import FitError
from curvesmith.operations.calls import Call, Reply
from curvesmith.schemas.decoding import Request, decode, validate
from curvesmith.schemas.problems import MEDIA_TYPE, problem_document, problem_of


def read_request(call: Call, schema: type[Request], budget: Budget) -> Request:
    return validate(decode(call.body, budget), schema)


def json_reply(answer: Any) -> Reply:
    """NaN and infinities become null."""
    return Reply(orjson.dumps(answer, default=np.ascontiguousarray, option=orjson.OPT_SERIALIZE_NUMPY))


def problem_reply(code: str, detail: str) -> Reply:
    return _problem(problem_document(code, detail))


def fault_reply(fault: FitError) -> Reply:
    return _problem(problem_of(fault))


def _problem(document: dict[str, Any]) -> Reply:
    return Reply(orjson.dumps(document), document["status"], MEDIA_TYPE)

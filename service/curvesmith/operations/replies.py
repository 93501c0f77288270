"""The two ends of every operation: a request from bytes, and bytes from an answer or a problem."""

from typing import Any

import numpy as np
import orjson

from curvesmith.fitting.budget import Budget
from curvesmith.fitting.errors import FitError
from curvesmith.operations.calls import Call, Reply
from curvesmith.schemas.decoding import Request, decode, validate
from curvesmith.schemas.problems import MEDIA_TYPE, problem_of


def read_request(call: Call, schema: type[Request], budget: Budget) -> Request:
    return validate(decode(call.body, budget), schema)


def json_reply(answer: Any) -> Reply:
    """NaN and infinities become null."""
    return Reply(orjson.dumps(answer, default=np.ascontiguousarray, option=orjson.OPT_SERIALIZE_NUMPY))


def fault_reply(fault: FitError) -> Reply:
    document = problem_of(fault)
    return Reply(orjson.dumps(document), document["status"], MEDIA_TYPE)

"""Requests to /v1/fit that differ only in their points, fitted as one stack.

Most of a small fit's time is spent once for a stack, whatever its size. Each answer is the one that its
request would get alone. A series that fails or draws a warning gets none here, since the message could speak
of the others.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import orjson

from curvesmith.adapters.admission import admitted_points
from curvesmith.adapters.intent import features_of, method_of
from curvesmith.adapters.report import Report
from curvesmith.batching import Section
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.data.axis import Axis
from curvesmith.fitting.data.observations import Observations
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.fit import fit_series, require_support
from curvesmith.operations.calls import Call, Reply
from curvesmith.schemas.columns import read_numbers
from curvesmith.schemas.decoding import validate
from curvesmith.schemas.requests import FitRequest

COALESCED = "coalesced fits"

# The fields that mean the same for a stack as for one series.
_FIELDS = frozenset({"x", "y", "model", "predict", "intervals", "confidence", "derived"})
_MOST_POINTS = 2_000  # beyond this the points take longer than all else


def likeness(document: Any) -> Hashable | None:
    """Equal for requests that can be stacked."""
    if type(document) is not dict or not document.keys() <= _FIELDS:
        return None
    options = dict(document)
    x, y = options.pop("x", None), options.pop("y", None)
    if not (_are_numbers(x) and _are_numbers(y) and len(x) == len(y) <= _MOST_POINTS):
        return None
    if type(options.get("predict", True)) is not bool:
        return None
    try:
        return len(x), orjson.dumps(options)
    except orjson.JSONEncodeError:
        return None


def _are_numbers(values: Any) -> bool:
    if type(values) is list:
        return bool(values) and type(values[0]) in (int, float)
    return type(values) is np.ndarray and values.ndim == 1


def fit_coalesced(call: Call, budget: Budget) -> Reply:
    """The call's document lists requests of one likeness. The reply's has an answer for each, or None."""
    documents = call.document
    answers: list[Section | None] = [None] * len(documents)
    request = validate(documents[0], FitRequest)
    model, first = request.model, admitted_points(request, budget)
    x, y = (np.array([read_numbers(each[name], "") for each in documents]) for name in "xy")
    if isinstance(model, str) or model.open_choice or not model.stacks(Sample(x, y)):
        return Reply(document=answers)
    require_support(model, features_of(request))
    sent = Observations(np.arange(len(y)), x, y, variables=first.variables)
    outcome = fit_series(model, [sent], method_of(request), Axis(), budget)
    for fit in outcome.fits:
        places = fit.rows.sent.indices.tolist()
        for place, answer in zip(places, Report(fit, request, budget).for_each_unwarned(), strict=True):
            answers[place] = None if place in outcome.failures else answer
    return Reply(document=answers)

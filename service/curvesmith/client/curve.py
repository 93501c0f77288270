"""A fitted curve without its data: predict, solve, integrate, save."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Generic, TypeAlias

import orjson

from curvesmith.client.encoding import as_predictors, as_series, given
from curvesmith.client.errors import InvalidRequest
from curvesmith.client.jobs import Job, Json, Request, Runner, ask, remote
from curvesmith.client.values import Integral, Predictions, Solutions

CurveSource: TypeAlias = str | os.PathLike[str] | bytes | Mapping[str, Any]


class Curve(Generic[Runner]):
    """The service does the arithmetic; `document` is the self-contained JSON that it needs."""

    def __init__(self, client: Runner, document: Json) -> None:
        self.client = client
        self.document = document

    @remote
    def predict(self, /, x: Any = None, **options: Any) -> Job[Predictions]:
        """The curve at `x`, on a `grid=` or some steps `ahead=`. Also takes `bands=` and `derivative=`."""
        at = {} if x is None else {"x": as_predictors(x)}
        answer = yield from ask(Request("/v1/predict", {"curve": self.document, **at, **given(options)}))
        return Predictions.read(answer)

    @remote
    def solve(self, /, y: Any, **options: Any) -> Job[Solutions]:
        """Where the curve crosses each `y`. Options: `range=`, `replicates=`, `interval=`."""
        answer = yield from ask(
            Request("/v1/solve", {"curve": self.document, "y": as_series(y), **given(options)})
        )
        return Solutions(answer)

    @remote
    def integrate(self, low: Any, high: Any) -> Job[Integral]:
        """The area under the curve between two x."""
        answer = yield from ask(Request("/v1/integrate", {"curve": self.document, "range": [low, high]}))
        return Integral.read(answer)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the curve as JSON, for `load_curve` or `curvesmith predict`."""
        Path(path).write_bytes(orjson.dumps(self.document, option=orjson.OPT_APPEND_NEWLINE))


def read_curve(source: CurveSource) -> Json:
    """A curve's document, which may stand inside a whole fit response."""
    if isinstance(source, Mapping):
        document = dict(source)
    else:
        try:
            document = orjson.loads(source if isinstance(source, bytes) else Path(source).read_bytes())
        except orjson.JSONDecodeError:
            document = {}
    curve = document.get("curve", document) if isinstance(document, dict) else None
    if isinstance(curve, dict) and "format" in curve:
        return dict(curve)
    detail = "This is not a saved curve. Write one with `fit.save(path)` or `curvesmith fit --save`."
    raise InvalidRequest({"code": "invalid_request", "detail": detail})

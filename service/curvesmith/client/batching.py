"""Sends a large batch as several requests, and joins their answers into the one that it would have had."""

from collections.abc import Mapping, Sequence, Sized
from itertools import chain, pairwise
from typing import Any

import numpy as np

from curvesmith.client.encoding import is_frame
from curvesmith.client.jobs import Job, Json, Request, Round, ask, document_in
from curvesmith.client.progress import progress_bar
from curvesmith.client.values import positions

PART_POINTS = 250_000
_SERIES_POINTS = 20  # what a series costs beyond its points
_PER_SERIES = ("x", "y", "sigma", "x_sigma", "weights")
_COMMON = ("name", "fixed", "x_origin")


def fit_in_parts(request: Json, progress: bool) -> Job[Json]:
    parts = [] if request.get("shared") else _cut(request["y"])
    if len(parts) < 2:
        return (yield from ask(Request("/v1/batch", request)))
    answers = yield from _ask_each(request, parts, progress)
    if len({answer["data"]["x_origin"] for answer in answers}) > 1:
        answers = yield from _ask_each(request | {"x_origin": _least_x(answers)}, parts, progress)
    return _join(answers, parts)


def _is_per_series(values: Any) -> bool:
    first = next(iter(values), None) if np.iterable(values) and hasattr(values, "__getitem__") else None
    return isinstance(first, Sized) and not isinstance(first, str)


def _cut(y: Any) -> list[range]:
    """Runs of series of about equal cost. A misshapen y goes whole, for the service to refuse."""
    if not _is_per_series(y) or not all(isinstance(series, Sized) for series in y):
        return []
    costs = np.cumsum([len(series) + _SERIES_POINTS for series in y])
    count = -(-int(costs[-1]) // PART_POINTS)
    ends = np.searchsorted(costs, np.arange(1, count) * costs[-1] / count, "right")
    return [range(start, end) for start, end in pairwise([0, *ends.tolist(), len(costs)]) if start < end]


def _slice(values: Any, part: range, series: int) -> Any:
    """The last part keeps any surplus, so that the service sees the mismatch."""
    return getattr(values, "iloc", values)[part.start : part.stop if part.stop < series else None]


def _ask_each(request: Json, parts: list[range], progress: bool) -> Job[list[Json]]:
    series = parts[-1].stop

    def share(values: Any, part: range) -> Any:
        if isinstance(values, Mapping) or is_frame(values):
            return {name: share(column, part) for name, column in values.items()}
        return _slice(values, part, series) if _is_per_series(values) else values

    requests = []
    for part in parts:
        body = request | {field: share(request[field], part) for field in _PER_SERIES if field in request}
        if "names" in request:
            body["names"] = _slice(request["names"], part, series)
        context = (
            f"This was the part of the batch that counts from series {part.start:,}." if part.start else ""
        )
        requests.append(Request("/v1/batch", body, context=context))
    with progress_bar(f"Fitting {series:,} series", series, shown=progress) as advance:
        responses = yield Round(requests, lambda index: advance(len(parts[index])))
    return list(map(document_in, responses))


def _least_x(answers: list[Json]) -> Any:
    """Where the service would have put the origin of the whole batch."""
    origins = [answer["data"]["x_origin"] for answer in answers if answer["data"]["x_origin"]]
    lows = [ends[0] for answer in answers for ends in answer["data"]["x_range"] if ends]
    return (origins + lows)[int(positions(origins + lows).argmin())]


def _join(answers: list[Json], parts: list[range]) -> Json:
    sizes = list(map(len, parts))
    joined: Json = {}
    for section in dict.fromkeys(chain.from_iterable(answers)):
        found = [answer.get(section) for answer in answers]
        if section in ("coefficients", "derived"):
            joined[section] = _join_estimates(found, sizes)
        elif section not in ("model", "models", "problems", "warnings"):
            joined[section] = _concatenate(found, sizes)

    problems: list[Json] = []
    warnings: dict[str, Json] = {}
    for answer, part in zip(answers, parts, strict=True):
        problems += [problem | {"index": part[problem["index"]]} for problem in answer["problems"]]
        for warning in answer["warnings"]:
            alike = warnings.setdefault(repr(warning | {"indices": None}), warning | {"indices": []})
            alike["indices"] += [part[index] for index in warning["indices"]]
    return _join_models(answers) | joined | {"problems": problems, "warnings": list(warnings.values())}


def _concatenate(sections: Sequence[Any], sizes: list[int]) -> Any:
    present = [section for section in sections if section is not None]
    if not present:
        return None
    if not isinstance(present[0], dict):
        filled = (section or [None] * size for section, size in zip(sections, sizes, strict=True))
        return list(chain.from_iterable(filled))
    return {
        key: next(section[key] for section in present if key in section)
        if key in _COMMON
        else _concatenate([(section or {}).get(key) for section in sections], sizes)
        for key in dict.fromkeys(chain.from_iterable(present))
    }


def _join_estimates(lists: list[Any], sizes: list[int]) -> list[Json]:
    """A part whose series all failed has no estimates, and one of short splines has fewer."""
    by_name = [{entry["name"]: entry for entry in entries or ()} for entries in lists]
    names = dict.fromkeys(chain.from_iterable(by_name))
    return [_concatenate([entries.get(name) for entries in by_name], sizes) for name in names]


def _join_models(answers: list[Json]) -> Json:
    fitted = [answer for answer in answers if "ok" in answer["status"]] or answers
    first = fitted[0]["model"]
    if all(answer["model"] == first and "models" not in answer for answer in fitted):
        return {"model": first}
    common = {key: value for key, value in first.items() if all(a["model"].get(key) == value for a in fitted)}
    each = (
        answer.get("models") or [answer["model"] if status == "ok" else None for status in answer["status"]]
        for answer in answers
    )
    return {"model": common, "models": list(chain.from_iterable(each))}

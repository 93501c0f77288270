"""/v1/batch: one model over many series. A large one is cut into parts that may run anywhere.

Parts travel as pickles between the service's own processes. No route leads to the steps that read them.
"""

import pickle
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from curvesmith.adapters.intent import features_of, joined, method_of
from curvesmith.adapters.long_table import by_series, reference_of
from curvesmith.adapters.predictions import require_response_fits
from curvesmith.adapters.report import Report, row_numbers
from curvesmith.adapters.sections import Each, Section, intervals_section, only
from curvesmith.adapters.series import groups_of
from curvesmith.adapters.significance import tests_of_whole
from curvesmith.batching import SERIES_POINTS, Stack, cut, merge
from curvesmith.fitting.arrays import Ints
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.curves.prediction import beyond_the_data
from curvesmith.fitting.data.axis import Axis
from curvesmith.fitting.data.observations import Failures, Observations
from curvesmith.fitting.data.preparation import axis_from_least, choose_axis
from curvesmith.fitting.data.sample import OUTPUT, Sample
from curvesmith.fitting.errors import InvalidRequest, Notice
from curvesmith.fitting.fit import fit_series, overall_sums, require_support
from curvesmith.fitting.inference.contrasts import Contrast, Quantities, against_reference, quantities_of
from curvesmith.fitting.inference.pooling import check_pooling
from curvesmith.fitting.inference.result import Fit, Method
from curvesmith.operations.calls import Call, Reply, Split
from curvesmith.operations.replies import json_reply, read_request
from curvesmith.schemas.batch import PER_ROW, BatchRequest
from curvesmith.schemas.models import as_json
from curvesmith.schemas.requests import Predict
from curvesmith.schemas.responses import Metrics

PART, JOIN = "batch part", "batch join"

_PART_POINTS = 200_000  # of a model that searches: from a twentieth of a second, to half of one on noisy data
_LONE_SERIES_POINTS = 10_000  # what it costs to fit a series outside a stack
_BINARY = "application/octet-stream"


@dataclass(frozen=True)
class _Job:
    request: BatchRequest  # without its data
    method: Method
    axis: Axis
    count: int
    variables: tuple[str, ...]
    outputs: tuple[str, ...]
    failures: Failures
    groups: list[Observations]
    nearer_axis: Axis | None  # where the origin goes if some series needs it moved
    reference: int | None


@dataclass(frozen=True)
class _Findings:
    stacks: list[Stack]
    failures: Failures
    origin_too_far: bool
    whole: Section  # with shared parameters, the sections about the whole problem
    quantities: list[tuple[Ints, Quantities]]  # with a reference, those of each stack


def batch(call: Call, budget: Budget) -> Reply | Split:
    return batch_outcome(read_request(call, BatchRequest, budget), budget)


def batch_outcome(request: BatchRequest, budget: Budget) -> Reply | Split:
    return _start(_job_of(request, budget), budget)


def fit_whole(request: BatchRequest, budget: Budget) -> tuple[list[Fit], Failures, list[str] | None]:
    """The fits themselves, in one part, with the series that failed and the names of all."""
    job = _job_of(request, budget)
    outcome = fit_series(request.model, job.groups, job.method, job.axis, budget)
    if job.nearer_axis and outcome.origin_too_far:
        outcome = fit_series(request.model, job.groups, job.method, job.nearer_axis, budget)
    return outcome.fits, job.failures | outcome.failures, job.request.names


def _job_of(request: BatchRequest, budget: Budget) -> _Job:
    model = request.model
    if isinstance(model, str) or model.open_choice:
        choice = "model" if isinstance(model, str) else model.open_choice
        raise InvalidRequest(
            f'All series of a batch share one set of coefficients, so {choice} cannot be "auto". '
            "Fit one series to choose it, and send the choice.",
            "/model" if isinstance(model, str) else f"/model/{choice}",
        )
    require_support(model, features_of(request))
    if request.reference is not None and "covariance" not in model.supports:
        raise InvalidRequest(
            f"The model {model.type} has no coefficients to compare; leave out reference.", "/reference"
        )
    request = by_series(request, budget)
    groups, failures = groups_of(request, budget)
    count = len(next(iter(request.y.values())) if isinstance(request.y, dict) else request.y)
    numbers = row_numbers(request, count, sum(group.y.size for group in groups), len(groups[0].variables))
    require_response_fits(numbers, budget)
    axis = choose_axis(groups, request.x_origin)
    movable = (
        request.x_origin is None and model.origin_may_move and groups[-1].x.ndim == 2 and groups[-1].x.size
    )
    nearer = axis_from_least(groups) if movable else axis
    bare = request.model_copy(update=dict.fromkeys((*PER_ROW, "exclude", "y_covariance")))
    return _Job(
        bare,
        method_of(request),
        axis,
        count,
        groups[0].variables,
        groups[0].outputs,
        failures,
        groups,
        None if nearer == axis else nearer,
        reference_of(request, count),
    )


def fit_part(call: Call, budget: Budget) -> Reply:
    return Reply(pickle.dumps(_fit(pickle.loads(call.body), budget)), media_type=_BINARY)


def join_parts(call: Call, budget: Budget) -> Reply | Split:
    return _finish(pickle.loads(call.body), [pickle.loads(part) for part in call.parts], budget)


def _start(job: _Job, budget: Budget) -> Reply | Split:
    parts = [job.groups] if job.method.shared else list(_cut(job))
    if len(parts) == 1:
        return _finish(job, [_fit(job, budget)], budget)
    lean = replace(job, request=job.request.model_copy(update={"names": None}), failures={})
    calls = tuple(Call(PART, pickle.dumps(replace(lean, groups=groups)), _BINARY) for groups in parts)
    # The join needs the data only if it may have to start again from another origin.
    return Split(
        calls, Call(JOIN, pickle.dumps(job if job.nearer_axis else replace(job, groups=[])), _BINARY)
    )


def _cut(job: _Job) -> Iterator[list[Observations]]:
    """Where the cuts fall changes no series' answer."""
    sizes = [len(group.y) for group in job.groups]
    firsts = np.cumsum([0, *sizes]).tolist()
    for part in cut(np.repeat([_series_cost(job, group) for group in job.groups], sizes), _PART_POINTS):
        yield [
            job.groups[at].take(slice(max(part.start - firsts[at], 0), part.stop - firsts[at]))
            for at in range(bisect_right(firsts, part.start) - 1, bisect_left(firsts, part.stop))
        ]


def _series_cost(job: _Job, group: Observations) -> float:
    """Roughly, in points of a model that searches."""
    model, rows = job.request.model, int(group.y.shape[1])
    method = job.method
    refits = method.loss != "squares" or method.weights_follow_fit or method.removes_outliers or method.sorts
    own_weights = refits or np.isnan(group.y).any() or "y" in (job.method.weight_rule or "")
    weights = group.y if own_weights else group.sigma if group.weights is None else group.weights
    if not model.stacks(Sample(group.x, group.y, weights)):
        rows += _LONE_SERIES_POINTS
    return (rows + SERIES_POINTS) * (1 if model.searches else 0.4) * (4 if refits else 1)


def _fit(job: _Job, budget: Budget) -> _Findings:
    outcome = fit_series(job.request.model, job.groups, job.method, job.axis, budget)
    request, stacks, quantities = job.request, [], []
    asked, strict = request.predict, False
    if isinstance(asked, Predict) and asked.extrapolate == "error":  # it fails only the series concerned
        request, strict = (
            request.model_copy(update={"predict": asked.model_copy(update={"extrapolate": "null"})}),
            True,
        )
    for fit in outcome.fits:
        places = fit.rows.sent.indices
        report = Report(fit, request, budget, job.count / len(places))
        sections, notices = report.for_stack()
        if job.reference is not None:
            quantities.append((places, quantities_of(fit, report.estimates, request.derived or {}, budget)))
        for place, outside in zip(
            places.tolist(), cycle(sections["predictions"]["extrapolated"] if strict else ())
        ):
            if len(outside):
                outcome.failures.setdefault(place, beyond_the_data(outside))
        warnings = [
            (
                notice.as_warning(),
                places if notice.series is None else places[np.broadcast_to(notice.series, places.shape)],
            )
            for notice in notices
        ]
        stacks.append(Stack(places, Each([as_json(fit.solution.model)]), sections, warnings))
    whole = {}
    if outcome.fits and outcome.fits[0].pool:
        whole["overall"] = only(outcome.fits[0].metrics_from(overall_sums(outcome.fits)))
        everyone = np.concatenate([stack.places for stack in stacks])
        doubts = [(notice, everyone) for notice in check_pooling(outcome.fits)]
        if "tests" in (request.include or ()):
            whole["tests"], of_tests = tests_of_whole(outcome.fits, budget)
            doubts += of_tests
        stacks[0].warnings.extend((notice.as_warning(), places) for notice, places in doubts)
    return _Findings(stacks, outcome.failures, outcome.origin_too_far, whole, quantities)


def _finish(job: _Job, parts: list[_Findings], budget: Budget) -> Reply | Split:
    if job.nearer_axis and any(part.origin_too_far for part in parts):
        return _start(replace(job, axis=job.nearer_axis, nearer_axis=None), budget)
    failures = job.failures | {place: fault for part in parts for place, fault in part.failures.items()}
    problems = {
        place: {"index": place, "code": fault.code, "detail": fault.detail}
        for place, fault in failures.items()
    }
    stacks = [stack for part in parts for stack in part.stacks]
    answer = merge(stacks, problems, job.count, as_json(job.request.model))
    if not stacks:
        answer |= _nothing_fitted(job, budget)
    if job.request.names is not None:
        answer["names"] = job.request.names
    if job.reference is not None and stacks:
        _add_contrasts(answer, job, job.reference, [each for part in parts for each in part.quantities])
    return json_reply(answer | parts[0].whole)


def _add_contrasts(answer: Section, job: _Job, reference: int, stacks: list[tuple[Ints, Quantities]]) -> None:
    def section(contrast: Contrast) -> Section:
        return {
            "value": contrast.values,
            "stderr": contrast.errors,
            "ci": intervals_section(contrast.intervals),
            "p_value": contrast.p_values,
        }

    sound = np.array(answer["status"]) == "ok"
    entries = {entry["name"]: entry for entry in (*answer["coefficients"], *answer.get("derived", ()))}
    for name, difference, ratio in against_reference(
        stacks, sound, reference, job.method.confidence, bool(job.method.shared)
    ):
        entries[name] |= {"difference": section(difference), "ratio": section(ratio)}
    if not sound[reference]:
        message = "The reference series failed, so there are no differences or ratios; `problems` says why."
        answer["warnings"].append(Notice("reference_failed", message).as_warning() | {"indices": [reference]})


def _nothing_fitted(job: _Job, budget: Budget) -> Section:
    """The usual sections, so that a caller needs no special case."""
    request, nulls = job.request, [None] * job.count
    variables = (*job.variables, OUTPUT) if job.outputs else job.variables
    x = joined([np.array([[0.0, 1.0]])] * len(variables))
    names = request.model.names(Sample(x, np.zeros((1, 2)), variables=variables, outputs=job.outputs), budget)
    by_row = dict.fromkeys(job.outputs, nulls) or nulls
    metrics = {name: nulls for name, field in Metrics.model_fields.items() if field.is_required()}
    estimates = dict.fromkeys(("value", "stderr", "ci", "p_value", "ci_method"), nulls)
    return {
        "equation": nulls,
        "coefficients": [{"name": name, **estimates} for name in names],
        **({"predictions": {"y": by_row, "extrapolated": nulls}} if request.predict else {}),
        **{
            section: by_row if section == "residuals" else nulls
            for section in request.include or ()
            if section != "diagnostics"
        },
        **(
            {"tests": {"lack_of_fit": None if job.method.shared else nulls, "shared": None}}
            if "tests" in (request.include or ())
            else {}
        ),
        "metrics": metrics,
        **({"outputs": dict.fromkeys(job.outputs, metrics)} if job.outputs else {}),
        "data": {
            "rows": nulls,
            "dropped": nulls,
            "outliers": nulls,
            "x_range": nulls,
            "x_origin": job.axis.written_origin,
        },
    }

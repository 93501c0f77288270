"""/v1/compare: several models for one series."""

from curvesmith.adapters.admission import admitted_points, origin_may_move
from curvesmith.adapters.intent import features_of, method_of
from curvesmith.adapters.report import Report, equations_of
from curvesmith.adapters.sections import only
from curvesmith.adapters.significance import tests_of_steps
from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.fitting.data.preparation import choose_axis
from curvesmith.fitting.errors import FitError, InvalidRequest, Notice, TimeLimit
from curvesmith.fitting.fit import fit_one, require_support
from curvesmith.fitting.inference.result import Fit
from curvesmith.fitting.model import Model
from curvesmith.fitting.selection import Contest, Ranking, rank
from curvesmith.operations.calls import Call, Reply
from curvesmith.operations.replies import json_reply, read_request
from curvesmith.schemas.models import as_json
from curvesmith.schemas.requests import CompareRequest, PointsRequest


def compare(call: Call, budget: Budget) -> Reply:
    request = read_request(call, CompareRequest, budget)
    require_at_most(len(request.models or ()), budget.limits.compared_models, "models", "/models")
    if request.nested:
        _require_stated(request.models or [])
    contest = _contest(request, budget).without_outliers(request.models, budget)
    ranking = rank(request.models, contest, budget)
    steps, doubts = {}, list[Notice]()
    if request.nested:
        fits = [_fitted(model, contest, budget) for model in request.models or ()]
        steps["tests"], doubts = tests_of_steps(fits, budget)
    return json_reply(
        {
            "ranking": [
                {
                    "model": as_json(entry.fit.solution.model),
                    **only({"equation": equations_of(entry.fit), "metrics": entry.fit.metrics}),
                    "delta_aicc": entry.delta_aicc,
                    "weight": entry.weight,
                }
                for entry in ranking.ranked
            ],
            "skipped": [
                {
                    "model": as_json(model),
                    "code": why.code,
                    "reason": why.detail if isinstance(why, FitError) else why.message,
                }
                for model, why in ranking.skipped
            ],
            "best": Report(ranking.ranked[0].fit, request, budget).for_one(*ranking.notices),
            **steps,
            "warnings": [notice.as_warning() for notice in (*ranking.notices, *doubts)],
        }
    )


def rank_library(request: PointsRequest, budget: Budget) -> Ranking:
    return rank(None, _contest(request, budget), budget)


def _require_stated(models: list[Model]) -> None:
    """A model that the data has chosen would pass its own test."""
    if len(models) < 2:
        raise InvalidRequest("nested needs at least two models, from simple to complex.", "/models")
    for place, model in enumerate(models):
        if choice := model.open_choice:
            raise InvalidRequest(
                f'With nested, models are stated in advance, so {choice} cannot be "auto"; send a number.',
                f"/models/{place}/{choice}",
            )


def _fitted(model: Model, contest: Contest, budget: Budget) -> Fit | FitError:
    """A test needs the fit even of a model that the ranking skips, as for a needless term."""
    try:
        require_support(model, contest.asked)
        return fit_one(model, contest.sent, contest.method, contest.axis, contest.movable, budget)
    except TimeLimit:
        raise
    except FitError as fault:
        return fault


def _contest(request: PointsRequest, budget: Budget) -> Contest:
    if request.loss != "squares":
        raise InvalidRequest(
            'Models are ranked by AICc, which a robust fit lacks; use loss "squares".', "/loss"
        )
    sent = admitted_points(request, budget)
    axis = choose_axis([sent], request.x_origin)
    return Contest(sent, method_of(request), features_of(request), axis, origin_may_move(request, sent))

"""/v1/fit: one series and one model."""

from curvesmith.adapters.admission import admitted_points, origin_may_move
from curvesmith.adapters.intent import features_of, method_of
from curvesmith.adapters.report import Report
from curvesmith.adapters.sections import Section
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.data.preparation import choose_axis
from curvesmith.fitting.errors import InvalidRequest, Notice
from curvesmith.fitting.fit import fit_one, require_support
from curvesmith.fitting.inference.result import Fit
from curvesmith.fitting.model import Model
from curvesmith.fitting.models.formula import FormulaModel
from curvesmith.operations.calls import Call, Reply
from curvesmith.operations.compare import rank_library
from curvesmith.operations.replies import json_reply, read_request
from curvesmith.schemas.requests import FitRequest, PointsRequest


def fit(call: Call, budget: Budget) -> Reply:
    return json_reply(fit_response(read_request(call, FitRequest, budget), budget))


def fit_response(request: FitRequest, budget: Budget) -> Section:
    found, notices = fit_model(request, request.model, budget)
    return Report(found, request, budget).for_one(*notices)


def fit_model(request: PointsRequest, model: Model | str, budget: Budget) -> tuple[Fit, tuple[Notice, ...]]:
    """Fit the request's points with `model`, or for "auto" with the best of the default candidates."""
    if isinstance(request.y, dict) and not isinstance(model, FormulaModel):
        raise InvalidRequest(
            "Named columns of y are the outputs of a formula that defines those names. To fit one model to "
            "each column, use /v1/batch.",
            "/y",
        )
    if isinstance(model, str):
        ranking = rank_library(request, budget)
        return ranking.ranked[0].fit, ranking.notices
    sent = admitted_points(request, budget)
    require_support(model, features_of(request))
    axis = choose_axis([sent], request.x_origin)
    return fit_one(model, sent, method_of(request), axis, origin_may_move(request, sent), budget), ()

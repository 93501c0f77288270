"""The fields of a request that describe its noise, and which of them contradict each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.data.distributions import has_trials
from curvesmith.fitting.errors import InvalidRequest
from curvesmith.schemas.batch import BatchRequest
from curvesmith.schemas.requests import PointsRequest


def require_one_noise_model(request: PointsRequest | BatchRequest) -> None:
    has_sigma, has_weights = request.sigma is not None, request.weights is not None
    rule = request.weights if isinstance(request.weights, str) else ""
    if has_sigma and has_weights:
        raise InvalidRequest(
            "Send sigma for known errors or weights for relative ones, not both.", "/weights"
        )
    if request.trials is not None and not has_trials(request.distribution):
        raise InvalidRequest(
            'trials belongs to distribution "binomial"; set that or leave it out.', "/trials"
        )
    has_covariance, has_x_sigma = request.y_covariance is not None, request.x_sigma is not None
    if request.distribution != "normal":
        _refuse(
            f'Under distribution "{request.distribution}" the scatter follows from the mean',
            sigma=has_sigma,
            y_covariance=has_covariance,
            weights=bool(rule),
            x_sigma=has_x_sigma,
            fit_scale=request.fit_scale == "log",
        )
    elif has_covariance:
        _refuse(
            "y_covariance gives the size and the correlation of every error",
            sigma=has_sigma,
            weights=has_weights,
            correlation=request.correlation == "ar1",
        )
    elif not has_sigma and (request.scale_errors or (has_x_sigma and "fit" not in rule)):
        name = "scale_errors" if request.scale_errors else "x_sigma"
        raise InvalidRequest(f"{name} needs sigma, the standard deviation of y.", f"/{name}")


def _refuse(reason: str, **given: bool) -> None:
    for name, is_given in given.items():
        if is_given:
            raise InvalidRequest(f"{reason}, so {name} has no meaning; leave one of them out.", f"/{name}")


def flags_at(indices: Sequence[int], rows: int) -> Flags:
    """The rows that `exclude` lists."""
    if (last := max(indices, default=-1)) >= rows:
        raise InvalidRequest(
            f"exclude lists row {last}, but there are {rows:,} rows, counted from 0.", "/exclude"
        )
    flags = np.zeros(rows, bool)
    flags[list(indices)] = True
    return flags


def covariance_of(matrix: Any, rows: int, budget: Budget, series: int = 1) -> Floats:
    """`y_covariance` as `Observations` holds it. Each of the `series` may have to factorise it anew."""
    if len(matrix) != rows or any(len(row) != rows for row in matrix):
        raise InvalidRequest(
            f"y_covariance must be a square matrix with a row and a column for each of the {rows:,} y.",
            "/y_covariance",
        )
    budget.spend(series * rows**2 * (rows / 10 + 50), memory=8 * (8 + series) * rows**2)
    return np.asarray(matrix, np.float64)[None]

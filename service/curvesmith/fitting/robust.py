"""M-estimation by iteratively reweighted least squares, for any model (Huber, Robust Statistics, ch. 7)."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from curvesmith.fitting.arrays import EPSILON, Floats, row_medians
from curvesmith.fitting.budget import CALL_WORK, Budget
from curvesmith.fitting.errors import FitError, NotConverged, TimeLimit
from curvesmith.fitting.model import Model, Solution
from curvesmith.fitting.sample import Sample

Loss: TypeAlias = Literal["squares", "huber", "bisquare"]

_HUBER = 1.345
_BISQUARE = 4.685
_NORMAL_MEDIAN = 0.6745
_LEAST_WEIGHT = 1e-30  # engines need positive weights; this one has no effect
_MOST_STEPS = 500
_TOLERANCE = 1e-10  # on the change of any residual, in units of the scale
# A change this small that has not shrunk for so many steps is the engine's own rounding.
_STALLED, _PATIENCE = 1e-3, 8


@dataclass(frozen=True)
class Robustness:
    weights: Floats  # (series, n)
    scale: Floats  # (series,)
    variance_factor: Floats  # (series,): multiplies the unit covariance (Huber's H1)


@dataclass(frozen=True)
class _State:
    solution: Solution
    residuals: Floats  # weighted
    scale: Floats  # (series, 1)


def fit_robustly(model: Model, sample: Sample, loss: Loss, budget: Budget) -> tuple[Solution, Robustness]:
    state = _settle(sample, _start(model, sample, budget), "huber", budget)
    if loss == "bisquare":
        state = _settle(sample, state, loss, budget)
    if state.solution.model != model:
        # The outliers had a say in every "auto". Choose again now that they are known.
        chosen = model.fit(_reweighted(sample, state, loss), budget)
        if chosen.model != state.solution.model:
            state = _settle(sample, _state(sample, chosen), loss, budget)

    solution = state.solution
    standardised = state.residuals / state.scale
    weights = _weights(standardised, loss)
    slopes = _influence_slopes(standardised, loss)
    mean_slope = slopes.mean(axis=1)
    correction = 1 + solution.rank / sample.n * slopes.var(axis=1) / mean_slope**2
    influence = weights * state.residuals
    factor = (correction / mean_slope) ** 2 * np.vecdot(influence, influence) / (sample.n - solution.rank)
    covariance = solution.model.covariance_at(sample, solution, budget)
    solution = replace(solution, covariance=covariance, weighted_residuals=None)
    return solution, Robustness(weights, state.scale[:, 0], factor)


def _weights(standardised: Floats, loss: Loss) -> Floats:
    if loss == "huber":
        return np.asarray(_HUBER / np.maximum(np.abs(standardised), _HUBER))
    return np.maximum(1 - (standardised / _BISQUARE) ** 2, 0) ** 2


def _influence_slopes(standardised: Floats, loss: Loss) -> Floats:
    if loss == "huber":
        return (np.abs(standardised) <= _HUBER).astype(np.float64)
    squared = np.minimum((standardised / _BISQUARE) ** 2, 1)
    return (1 - squared) * (1 - 5 * squared)


def _weighted(sample: Sample, values: Floats) -> Floats:
    return values if sample.weights is None else values * np.sqrt(sample.weights)


def _scale(sample: Sample, residuals: Floats) -> Floats:
    # When most points lie exactly on the curve, the scale is that of rounding and not zero.
    rounding = 8 * EPSILON * np.abs(_weighted(sample, sample.y)).mean(axis=1, keepdims=True) + 1e-300
    return np.asarray(np.maximum(row_medians(np.abs(residuals)) / _NORMAL_MEDIAN, rounding))


def _state(sample: Sample, solution: Solution) -> _State:
    residuals = _weighted(sample, sample.y - solution.fitted)
    return _State(solution, residuals, _scale(sample, residuals))


def _with_weights(sample: Sample, weights: Floats) -> Sample:
    weights = np.maximum(weights, _LEAST_WEIGHT)
    return sample.reweighted(weights if sample.weights is None else weights * sample.weights)


def _reweighted(sample: Sample, state: _State, loss: Loss) -> Sample:
    return _with_weights(sample, _weights(state.residuals / state.scale, loss))


def _start(model: Model, sample: Sample, budget: Budget) -> _State:
    """Least squares; but a search can settle on a spike, so it first gets the data with spikes muted."""
    if model.searches and sample.x.ndim == 2 and sample.n >= 9:
        try:
            return _state(sample, model.fit(_with_weights(sample, _spike_weights(sample)), budget))
        except TimeLimit:
            raise
        except FitError:
            pass
    return _state(sample, model.fit(sample, budget))


def _spike_weights(sample: Sample) -> Floats:
    """Small where a point stands far from the median of its five nearest in order of x."""
    y = sample.in_order(sample.y)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(y, ((0, 0), (2, 2)), "reflect"), 5, axis=1)
    jumps = y - np.sort(windows, axis=2)[..., 2]
    usual = _scale(sample, np.diff(y, axis=1))
    weights = _weights(jumps / (2 * usual), "huber") ** 2
    if sample.order is not None:
        np.put_along_axis(weights, np.broadcast_to(sample.order, y.shape), weights.copy(), axis=1)
    return weights


def _settle(sample: Sample, state: _State, loss: Loss, budget: Budget) -> _State:
    least_change, idle = np.full(sample.series, np.inf), np.zeros(sample.series, int)
    settled = np.zeros(sample.series, bool)
    size = 64 * EPSILON * np.abs(_weighted(sample, sample.y)).max(axis=1)
    for _ in range(_MOST_STEPS):
        budget.spend(25 * sample.y.size + 60 * CALL_WORK)
        previous = state
        model = previous.solution.model
        state = _state(sample, model.refit(_reweighted(sample, previous, loss), previous.solution, budget))
        change = (np.abs(state.residuals - previous.residuals).max(axis=1) - size) / state.scale[:, 0]
        idle, least_change = np.where(change < least_change, 0, idle + 1), np.minimum(change, least_change)
        settled |= (change <= _TOLERANCE) | ((change <= _STALLED) & (idle >= _PATIENCE))
        settled[list(state.solution.failures)] = True
        if settled.all():
            return state
    fault = NotConverged(
        f"The {loss} fit was still changing after {_MOST_STEPS} reweightings; try another loss or a "
        "simpler model.",
        "/loss",
    )
    restless = dict.fromkeys(np.flatnonzero(~settled & (change > _STALLED)).tolist(), fault)
    return replace(state, solution=replace(state.solution, failures={**restless, **state.solution.failures}))

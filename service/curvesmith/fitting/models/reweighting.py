"""A robust loss for the models that are solved directly, by iteratively reweighted least squares."""

from dataclasses import dataclass, replace

import numpy as np

from curvesmith.fitting.arrays import EPSILON, Floats
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.data.sample import Loss, Sample
from curvesmith.fitting.errors import NotConverged
from curvesmith.fitting.model import Model, Solution
from curvesmith.fitting.problem.loss import (
    OUTLYING,
    Robustness,
    downweighted,
    loss_weights,
    robust_scale,
    without_spikes,
)

_PILOT_STEPS = 3
_MOST_STEPS = 500
# On few points the scale and the fit can chase each other for ever. With the scale held, each step descends.
_FREE_STEPS = 200
_STRAGGLERS = 4  # one in so many
_TOLERANCE = 1e-10  # on the change of any residual, in units of the scale
# A change this small that has not shrunk for so many steps is the engine's own rounding.
_STALLED, _PATIENCE = 1e-3, 8


@dataclass(frozen=True)
class _State:
    solution: Solution
    residuals: Floats  # weighted
    scale: Floats  # (series, 1)


def fit_by_reweighting(model: Model, sample: Sample, budget: Budget) -> Solution:
    loss, sample = sample.loss, replace(sample, loss="squares")
    calm, muted = without_spikes(sample)
    if "auto" in vars(model).values():
        # Choices are made on data with the outliers pulled in, never on downweighted data, which would
        # reward passing through the rest (Oh, Nychka and Lee, Biometrika 94, 2007).
        pilot = _state(sample, model.fit(calm, budget))
        for _ in range(_PILOT_STEPS):
            pilot = _state(sample, model.refit(_reweighted(muted, pilot, "huber"), pilot.solution, budget))
        model = model.fit(sample.with_y(_pseudo_data(sample, pilot)), budget).model
    state = _state(sample, model.fit(muted, budget))
    if loss == "bisquare":
        state = _settle(sample, state, "huber", budget, _STALLED)  # a start needs no last digits
    state = _settle(sample, state, loss, budget)

    solution = state.solution
    robustness = Robustness.of(loss, state.residuals, state.scale[:, 0], solution.rank)
    covariance = solution.model.covariance_at(sample, solution, budget)
    return replace(solution, covariance=covariance, weighted_residuals=None, robustness=robustness)


def _weighted(sample: Sample, values: Floats) -> Floats:
    return values if sample.weights is None else values * np.sqrt(sample.weights)


def _scale(sample: Sample, residuals: Floats) -> Floats:
    return robust_scale(residuals, _weighted(sample, sample.y))[:, None]


def _state(sample: Sample, solution: Solution) -> _State:
    residuals = _weighted(sample, sample.y - solution.fitted)
    return _State(solution, residuals, _scale(sample, residuals))


def _reweighted(sample: Sample, state: _State, loss: Loss) -> Sample:
    return downweighted(sample, loss_weights(loss, state.residuals, state.scale[:, 0])[0])


def _pseudo_data(sample: Sample, state: _State) -> Floats:
    fitted = state.solution.fitted
    # A flexible fit shrinks its own residuals, and clipping at their scale would confirm its every wiggle.
    shrinkage = np.maximum(1 - state.solution.rank[:, None] / sample.n, 0.25)
    reach = OUTLYING * state.scale / shrinkage / _weighted(sample, np.ones(1))
    return np.clip(sample.y, fitted - reach, fitted + reach)


def _settle(
    sample: Sample,
    state: _State,
    loss: Loss,
    budget: Budget,
    tolerance: float = _TOLERANCE,
    steps: int = _MOST_STEPS,
) -> _State:
    """Reweight until the residuals that give the weights are the residuals that the weights give."""
    least_change, idle = np.full(sample.series, np.inf), np.zeros(sample.series, int)
    settled, restless = np.zeros((2, sample.series), bool)
    rounding = 64 * EPSILON * np.abs(_weighted(sample, sample.y)).max(axis=1)
    last_move = None
    for step in range(steps):
        budget.check_time()
        previous, model = state, state.solution.model
        state = _state(sample, model.refit(_reweighted(sample, previous, loss), previous.solution, budget))
        if cycling := _MOST_STEPS - steps + step >= _FREE_STEPS:
            state = replace(state, scale=previous.scale)
        move = state.residuals - previous.residuals
        change = (np.abs(move).max(axis=1) - rounding) / state.scale[:, 0]
        idle, least_change = np.where(change < least_change, 0, idle + 1), np.minimum(change, least_change)
        settled |= (change <= tolerance) | ((change <= _STALLED) & (idle >= _PATIENCE))
        settled[list(state.solution.failures)] = True
        restless = change > _STALLED
        going = np.flatnonzero(~settled)
        if not len(going) or step == steps - 1:
            break
        if len(going) < sample.series // _STRAGGLERS:
            # A batch's few slow series go on alone. The next step takes their weights to the whole stack.
            few = sample.take(going)
            start = replace(state, residuals=state.residuals[going], scale=state.scale[going])
            end = _settle(
                few,
                _state(few, model.fit(_reweighted(few, start, loss), budget)),
                loss,
                budget,
                tolerance,
                steps - step,
            )
            state.residuals[going], state.scale[going], settled[going] = end.residuals, end.scale, True
        elif last_move is None or cycling:
            last_move = move
        else:
            state, last_move = _leap(sample, state, last_move, move), None
    fault = NotConverged(
        f"The {loss} fit was still changing after {_MOST_STEPS} reweightings; try another loss or a simpler "
        "model.",
        "/loss",
    )
    failures = dict.fromkeys(np.flatnonzero(restless).tolist(), fault) | dict(state.solution.failures)
    return replace(state, solution=replace(state.solution, failures=failures)) if failures else state


def _leap(sample: Sample, state: _State, before: Floats, after: Floats) -> _State:
    """Where two moves lie along one line and shrink, go to the end of their geometric series (Aitken)."""
    along, squared = np.vecdot(before, after), np.vecdot(before, before)
    ratio = along / squared
    steady = (along**2 > 0.98 * squared * np.vecdot(after, after)) & (ratio < 0.98)
    steady &= (ratio < 0) | (np.abs(after).max(axis=1) < 0.05 * state.scale[:, 0])  # a swing is always damped
    residuals = state.residuals + np.where(steady, ratio / (1 - ratio), 0)[:, None] * after
    return _State(state.solution, residuals, _scale(sample, residuals))

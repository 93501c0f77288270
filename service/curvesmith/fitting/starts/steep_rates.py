"""A spare exponential steepens without end to fit the noise of the outermost point alone."""

from functools import lru_cache

import numpy as np

from curvesmith.fitting.formula.separation import ORIGIN
from curvesmith.fitting.formula.tape import Tape
from curvesmith.fitting.formula.tree import ONE, substitute
from curvesmith.fitting.starts.plan import Plan
from curvesmith.fitting.starts.state import SearchState

_STEEPEST = 280.0  # an exponent that leaves float64 room for the amplitude, its variance and the polish
_ONE_POINT = 16  # variances: the most that a spike gains from the noise of one point
_MOST_LOSS = 0.2  # of the cost


@lru_cache(maxsize=256)
def _rates(plan: Plan) -> tuple[list[int], Tape]:
    """For each factor exp(rate·x) whose rate is set by one parameter: that parameter, and the rate."""
    rates = [substitute(exponent, {ORIGIN: -ONE}) for exponent in plan.separation.exponents]
    rates = [rate for rate in rates if len(rate.names) == 1 and plan.unknowns(rate)]
    return [plan.names.index(min(rate.names)) for rate in rates], Tape(rates, plan.names, ())


def cap_rates(state: SearchState) -> None:
    """Take each back to where its amplitude is still a number, if the data cannot tell the difference."""
    places, tape = _rates(state.plan)
    x, n = state.all_points.position, state.all_points.n
    low, high = x[:, 0], x[:, -1]
    rates = tape.evaluate(state.best)[..., 0]
    excesses = np.maximum(rates * low, rates * high) / _STEEPEST
    if not np.count_nonzero(excesses > 1):
        return
    near = np.maximum(-low, high) <= 2 * (high - low)  # or else it is the origin that must move
    lower, upper = (np.array(np.broadcast_to(limit, state.best.shape)) for limit in state.limits)
    for row, (k, excess) in enumerate(zip(places, excesses, strict=True)):
        if not (series := (near & (excess > 1)).nonzero()[0]).size:
            continue
        part, start = state.take(series), state.best[series]
        before = part.descend(start[:, None], 0.0, 0).cost
        start[:, k] /= excess[series]
        is_time = np.abs(tape.evaluate(start)[row, :, 0]) > np.abs(rates[row, series])
        start[:, k] *= np.where(is_time, excess[series] ** 2, 1)
        start = part.clip(start[:, None])
        lower[series, k] = upper[series, k] = start[:, 0, k]
        end = part.descend(start, 1e-20, 40, limits=(lower[series], upper[series]))
        as_good = end.cost <= before * (1 + min(_ONE_POINT / n, _MOST_LOSS))
        state.pool.values[series[as_good], 0] = end.values[as_good]
        state.pool.ranks[series[as_good], 0] = (end.cost + end.cost_error(n))[as_good]

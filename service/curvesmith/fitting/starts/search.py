"""The search for the global optimum.

It begins cheaply: score some candidates, and descend from the best. A series whose answer is clear stops
there. The others go through rounds in which every strategy that applies proposes starts, until the rounds
stop improving the fit. Effort is counted and nothing is random, so answers repeat; each series decides for
itself, so its neighbours in a batch do not matter.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats, Ints, blocks, take_series
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.starts import strategies
from curvesmith.fitting.starts.multistart import (
    ALIKE,
    CANCELLATION,
    CYCLES,
    IS_STATIONARY,
    PATTERN,
    SLIGHT_PATTERN,
    STRENGTH,
)
from curvesmith.fitting.starts.periodogram import first_spectrum
from curvesmith.fitting.starts.plan import Plan
from curvesmith.fitting.starts.points import Points
from curvesmith.fitting.starts.state import Limits, SearchState, best_of_groups, empty_pool
from curvesmith.fitting.starts.strategies.sample import first_effort, fresh_starts
from curvesmith.fitting.starts.thinning import thin

# With fewer degrees of freedom, von Neumann's ratio misses even a plain arch in the residuals.
MIN_DOF_FOR_RESIDUAL_TEST = 15

_MOST_ROUNDS = 12
_LEAST_DOF = 5  # for any fit to count as clear
_DOF_TO_CONFIRM = 10  # with fewer, a false optimum of two parameters leaves no pattern
_STRONG, _OVERWHELMING = 5.0, 10.0  # standard errors
_MENDING = 0.02  # of the cost: a model that misses the data finds smaller gains without end
_SPARSE, _DENSE = {1: 16, 2: 55}, {1: 89, 2: 233}  # candidates, by the number of parameters
_BASINS, _RUNNERS_UP = 4, 8  # descents
_RESOLVED = 2.0  # the best candidate's cost, as a multiple of the best fit's
_PLAIN_PATTERN = 2.5  # standard deviations of von Neumann's ratio
_CANCELLING = 2.0  # terms that are unrelated have a cancellation of 1, and those that add have less
_RIVAL = 1.5  # times the best cost on thinned points, up to which an optimum is tried on all of them


def search(
    plan: Plan,
    points: Points,
    limits: Limits,
    budget: Budget,
    guesses: Floats | None = None,
    *,
    avoid_poles: bool = False,
    only_guesses: bool = False,
) -> SearchState:
    """`guesses`, (series, count, parameters), are tried first. They settle it if they leave only noise."""
    spectrum = None
    if plan.waves and plan.ordered:
        warped = plan.warp.evaluate(np.empty((points.x.shape[1], 0)), points.x)[0] if plan.warp else None
        spectrum = first_spectrum(points, warped, budget)
    state = SearchState.begin(
        plan, thin(plan, points, spectrum, budget), points, spectrum, limits, avoid_poles, budget
    )
    if not plan.nonlinear:
        return _descend_on_all_points(state, state.blank(1).repeat(len(points.y) // len(limits[0]), axis=0))
    if only_guesses and guesses is not None:
        return _descend_on_all_points(state, guesses[:, :1].copy())
    unclear = (~_first_pass(state, guesses)).nonzero()[0]
    for part in blocks(len(unclear), 4 * state.points.n + 100 * len(plan.names)):
        _persist(state, unclear[part])
    for strategy in strategies.last_steps(plan, on_all_points=False):
        strategy(state)
    if state.points is not points:
        state = _on_all_points(state)
    for strategy in strategies.last_steps(plan, on_all_points=True):
        strategy(state)
    return state


def search_locally(
    plan: Plan, points: Points, limits: Limits, starts: Mapping[str, float], budget: Budget
) -> SearchState:
    """Descend from `starts`. Parameters with no start are first searched for with the others held."""
    given = np.array([starts.get(name, np.nan) for name in plan.names])
    lower, upper = (np.where(np.isnan(given) | (limits[0] == limits[1]), limit, given) for limit in limits)
    if all(name in starts for name in plan.nonlinear):
        start = np.where(lower == upper, lower, 0.0).repeat(len(points.y) // len(lower), axis=0)
    else:
        start = search(plan, points, (lower, upper), budget).best
    state = SearchState.begin(plan, points, points, None, limits, False, budget)
    return _descend_on_all_points(state, start[:, None].copy())


def _descend_on_all_points(state: SearchState, starts: Floats) -> SearchState:
    state = replace(
        state, points=state.all_points, screen=state.screen._replace(most_cycles=np.array([np.inf]))
    )
    state.race(starts)
    return state


def _first_pass(state: SearchState, guesses: Floats | None) -> Flags:
    """Flags the series whose answer is clear."""
    if guesses is not None:
        state.race(guesses.copy())
        assessed = state.assess()
        is_done = _leaves_only_noise(state, assessed) & (assessed[:, IS_STATIONARY] == 1)
        return np.asarray(is_done | (assessed[:, STRENGTH] == np.inf))
    plan = state.plan
    if opening := strategies.opening(plan):
        state.race(opening.propose(state, 0))
        return np.asarray(_strength(state) == np.inf)  # one way of building says nothing of the others
    if plan.can_be_mapped:
        return _map_basins(state)
    count, entrants, needed = first_effort(plan, state.spectrum is not None)
    starts = fresh_starts(state, count, entrants)
    # The poorer starts are slow, and are spared where the best ones agree on an overwhelming fit.
    first = entrants if plan.two_sided >= 0 else needed
    agreements, strength = state.race(starts[:, :first], first), _strength(state)
    is_clear = (strength > (_OVERWHELMING if first < entrants else _STRONG)) & (
        (agreements >= needed) | (strength == np.inf)
    )
    if first < entrants and not is_clear.all():
        rest = (~is_clear).nonzero()[0]
        part = state.take(rest)
        before = part.pool.ranks[:, 0].copy()
        agreed = part.race(starts[rest, first:], entrants - first)
        agreed += agreements[rest] * (part.pool.ranks[:, 0] > before * (1 - ALIKE))
        is_clear[rest] = (agreed >= needed) & (_strength(part) > _STRONG)
        state.put(rest, part)
    return np.asarray(is_clear)


def _map_basins(state: SearchState) -> Flags:
    """With one or two parameters, candidates can be dense enough to show every basin."""
    is_clear = _map_sparsely(state)
    if (rest := (~is_clear).nonzero()[0]).size:
        part = state.take(rest)
        is_clear[rest] = _map_densely(part)
        state.put(rest, part)
    return is_clear


def _map_sparsely(state: SearchState) -> Flags:
    """One descent, from the best of a few candidates. Only a strong fit is clear."""
    size = len(state.plan.nonlinear)
    if state.plan.has_rival_terms or (size > 1 and state.spare < MIN_DOF_FOR_RESIDUAL_TEST):
        return np.zeros(len(state.best), bool)
    candidates = state.draw(state.blank(_SPARSE[size]))
    state.race(state.basins(candidates, state.score(candidates), 1))
    return _strength(state) > (_STRONG if size == 1 else _OVERWHELMING)


def _map_densely(state: SearchState) -> Flags:
    """A descent in each of the deepest basins. If the map missed none, a weak fit is clear too."""
    samplers = state.plan.map_samplers
    count = _DENSE[len(state.plan.nonlinear)] // len(samplers)
    drawn = [state.draw(state.blank(count), each) for each in samplers]
    candidates = drawn[0] if len(drawn) == 1 else np.concatenate(np.broadcast_arrays(*drawn), axis=1)
    costs = state.score(candidates)
    state.race(state.basins(candidates, costs, _BASINS))
    is_clear = _confirm_map(state, candidates, costs)
    assessed = state.assess()
    is_clear &= _leaves_only_noise(state, assessed)
    if state.plan.has_rival_terms:  # a spare term does best far outside the map, on one end point
        is_clear &= assessed[:, STRENGTH] > _STRONG
    is_clear |= assessed[:, STRENGTH] == np.inf
    _press_on(state, is_clear & (assessed[:, IS_STATIONARY] == 0))
    return is_clear


def _confirm_map(state: SearchState, candidates: Floats, costs: Floats) -> Flags:
    """Flags the series whose map can be trusted to show every basin.

    Where descending gained much, the valleys are narrower than the map's cells, and one may hide beside
    another. Half of the runners-up must then reach the best fit too.
    """
    is_coarse = costs.min(axis=1) > _RESOLVED * state.pool.ranks[:, 0]
    is_confirmed = ~is_coarse
    if (coarse := is_coarse.nonzero()[0]).size:
        part = state.take(coarse)
        starts = best_of_groups(take_series(candidates, coarse), costs[coarse], _RUNNERS_UP)
        agreements = part.race(starts, _RUNNERS_UP)
        state.put(coarse, part)
        if len(state.plan.nonlinear) == 1 or state.spare >= _DOF_TO_CONFIRM:
            is_confirmed[coarse] = agreements >= _RUNNERS_UP / 2
    return np.asarray(is_confirmed)


def _leaves_only_noise(state: SearchState, assessed: Floats) -> Flags:
    return (assessed[:, PATTERN] < _PLAIN_PATTERN) & (state.spare >= _LEAST_DOF and state.plan.ordered)


def _press_on(state: SearchState, is_stalled: Flags) -> None:
    """Where the way still leads down from the best fit, follow it."""
    if (stalled := is_stalled.nonzero()[0]).size:
        part = state.take(stalled)
        for strategy in strategies.when_stalled(state.plan):
            strategy(part)
        state.put(stalled, part)


def _strength(state: SearchState) -> Floats:
    """As `assess` gives it, but 0 wherever a strong fit could still hide a better one."""
    plan, spare, assessed = state.plan, state.spare, state.assess()
    strength = assessed[:, STRENGTH]
    # An exponent of either sign can hide an optimum, and so can several parameters on few points.
    size, is_few = len(plan.nonlinear), spare < MIN_DOF_FOR_RESIDUAL_TEST
    is_supple = size > 1 and (plan.two_sided >= 0 or is_few)
    if (
        spare < _LEAST_DOF
        or is_supple
        or (is_few and plan.has_fixed_height)
        or plan.kinked
        or not plan.ordered
    ):
        return np.where(strength == np.inf, strength, 0)
    if plan.has_unlike_terms:  # in each other's roles, they mimic the true curve by their difference
        strength = np.where((assessed[:, CANCELLATION] < _CANCELLING) | (strength == np.inf), strength, 0)
    if state.spectrum is None:
        return strength
    # On nearly even x, so fast a wave has a slower alias that fits about as well.
    is_seen = state.spectrum.stands_out & (assessed[:, CYCLES] < state.all_points.n / 2)
    return np.where((is_seen & ~_has_pattern(state, assessed)) | (strength == np.inf), strength, 0)


def _has_pattern(state: SearchState, assessed: Floats) -> Flags:
    pattern = ~(assessed[:, PATTERN] < SLIGHT_PATTERN) | (not state.plan.ordered)
    left = state.after(state.best).spectrum
    return pattern if left is None else pattern | left.stands_out


def _persist(whole: SearchState, series: Ints) -> None:
    """Rounds of wider search, until one gains nothing; or several, while there is reason to doubt."""
    plan, is_few = whole.plan, whole.spare < MIN_DOF_FOR_RESIDUAL_TEST
    idle, agreements = np.zeros((2, len(series)))
    for round_ in range(1, _MOST_ROUNDS + 1):
        state = replace(whole.take(series), drawn=round_ << 16)
        before = state.pool.ranks[:, 0].copy()
        proposals = [(each, each.propose(state, round_)) for each in strategies.in_rounds(plan)]
        independent = sum(starts.shape[1] for each, starts in proposals if each.is_independent)
        agreed = state.race(np.concatenate([starts for _, starts in proposals], axis=1), independent)
        assessed = state.assess()

        has_pattern = _has_pattern(state, assessed)
        improved = state.pool.ranks[:, 0] < before * (1 - np.where(has_pattern, _MENDING, ALIKE))
        idle, agreements = np.where(improved, 0, idle + 1), np.where(improved, 0, agreements) + agreed
        # Agreement proves less where several terms could have taken each other's roles, or where the starts
        # were chosen for their height.
        trusted = (
            ~has_pattern & (not is_few) if plan.has_fixed_height else ~has_pattern | (len(plan.terms) == 1)
        )
        patience = (
            np.where(has_pattern, 4 if len(plan.nonlinear) > 2 else 3, 1) + 2 * is_few + (agreements < 2)
        )
        patience -= 2 * ((agreements >= independent / 2) & trusted)
        going = (idle < patience) & (assessed[:, STRENGTH] < np.inf) & (round_ < _MOST_ROUNDS)
        _press_on(state, ~going & (assessed[:, IS_STATIONARY] == 0))
        whole.put(series, state)
        series, idle, agreements = series[going], idle[going], agreements[going]
        if not series.size:
            return


def _on_all_points(thinned: SearchState) -> SearchState:
    """Valleys have been followed on the thinned points. On all of them they would only be crept along."""
    values, ranks = thinned.pool
    state = replace(thinned, points=thinned.all_points, pool=empty_pool(len(ranks), thinned.limits))
    rivals = ranks <= _RIVAL * ranks[:, :1]
    if not rivals[:, 1].any() and not strategies.last_steps(state.plan, on_all_points=True):
        state.pool.values[:, 0], state.pool.ranks[:, 0] = (
            values[:, 0],
            np.where(ranks[:, 0] < np.inf, np.nan, np.inf),
        )
        return state  # the final descent does the rest, and the cost is not known until then
    count = min(int(rivals.sum(axis=1).max()), 3)
    state.race(np.where(rivals[..., None], values, values[:, :1])[:, :count], most_steps=6)
    return state

"""From a sample to starts for the final descent: the search on the separated formula, and the way back from
it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from curvesmith.fitting.arrays import BLOCK_NUMBERS, Floats, Ints, blocks, take_series
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.data.counts import variance_at
from curvesmith.fitting.data.distributions import CODES, NORMAL
from curvesmith.fitting.data.outputs import spans_of
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.estimation.formulation import Formulation
from curvesmith.fitting.problem.blocks import by_variable
from curvesmith.fitting.solvers.levenberg_marquardt import CAUTIOUS_DAMPING
from curvesmith.fitting.solvers.minimize import minimize
from curvesmith.fitting.starts.equivalents import SAME_CURVE, Equivalence
from curvesmith.fitting.starts.multistart import RIVAL_VARIANCES
from curvesmith.fitting.starts.plan import Plan
from curvesmith.fitting.starts.points import Points
from curvesmith.fitting.starts.search import search, search_locally
from curvesmith.fitting.starts.state import Limits, SearchState
from curvesmith.fitting.starts.steep_rates import cap_rates
from curvesmith.fitting.starts.strategies.sample import MOST_CANDIDATES, fresh_starts
from curvesmith.fitting.starts.thinning import FEW_FOR_WAVES, thin

_LARGEST_LOG = 150.0  # e to this power can be squared, and so can its inverse
_GUESSES = 3  # optima of the Gaussian approximation that start the exact search
_NO_ORIGIN = np.zeros((1, 1, 1))


class Found(NamedTuple):
    values: Floats  # (series, free parameters)
    cost: Floats  # at most, given rounding; infinite if the formula is undefined, and NaN if not yet known
    exponent: Floats  # the largest power of e that carried an amplitude from the data to x = 0
    rival_owners: Ints  # the series of each row of `rivals`
    rivals: Floats  # other optima, and other values that give the same curve
    unconfirmed: Ints = np.empty(0, np.intp)  # series whose optimum the search reached from one start alone


def find_optimum(
    problem: Formulation,
    sample: Sample,
    budget: Budget,
    given: Floats | None = None,
    *,
    local: bool = False,
    avoid_poles: bool = False,
) -> Found:
    """`given`, (1 or series, shared), holds the shared parameters.

    A `local` search follows the user's starts.
    """
    if problem.own_search is not None:
        found: Found | None = problem.own_search(problem, sample, budget, given, local)
        if found is not None:
            return found
    if problem.under_logarithm and sample.distribution == "normal":
        # Inside the logarithm, amplitudes are linear and the scale rules see the real terms.
        inner, factor = problem.under_logarithm
        if np.abs(sample.y).max() < _LARGEST_LOG * abs(factor):
            weights = factor**2 * (np.ones((1, sample.n)) if sample.weights is None else sample.weights)
            problem, sample = inner, replace(sample, y=sample.y / factor, weights=weights, log_scale=True)
    points = points_in_order(sample)
    # How far a long wave is thinned depends on its own spectrum, so those go one at a time.
    alone = problem.plan.waves and sample.n > 2 * FEW_FOR_WAVES
    groups = list(
        blocks(sample.series, BLOCK_NUMBERS if alone else (sample.n + len(problem.bounds) ** 2) // 4)
    )
    if len(groups) == 1:
        return _find(problem, points, given, local, avoid_poles, budget)
    parts = []
    for rows in groups:
        part = _find(
            problem,
            points.take(rows),
            None if given is None else take_series(given, rows),
            local,
            avoid_poles,
            budget,
        )
        parts.append(part._replace(rival_owners=part.rival_owners + rows.start))
    return Found(*map(np.concatenate, zip(*parts, strict=True)))


def points_in_order(sample: Sample) -> Points:
    roots = None if sample.weights is None else np.sqrt(sample.weights)
    points = Points(by_variable(sample.x), sample.y, roots, CODES[sample.distribution])
    if sample.outputs:
        points = points.pick(np.lexsort(np.roll(points.x, 1, axis=0)[::-1]))
        points = replace(points, spans=tuple(span for span in spans_of(sample) if span.start < span.stop))
    elif sample.x.ndim == 3:
        points = points.pick(np.lexsort(points.x[::-1]))
    elif sample.order is not None:
        points = points.pick(sample.order)
    if points.x.shape[1] > 1 and (points.x == points.x[:, :1]).all():
        points = replace(points, x=points.x[:, :1])  # to share the candidates
    return points


def gaussian_approximation(points: Points, log_scale: bool) -> Points:
    """Noise under which the linear parameters stay linear."""
    if log_scale:  # relative residuals are nearly those of ln y
        y = np.exp(points.y)
        return replace(points, y=y, roots=points.weigh(1 / y))
    if not points.distribution:
        return points
    # Halfway to the mean of y, since weights from y itself would let the zeros rule.
    mean = (points.y + points.y.mean(axis=1, keepdims=True)) / 2
    variances = variance_at(list(CODES)[points.distribution], mean)
    return replace(points, roots=points.weigh((variances + 1e-9) ** -0.5), distribution=NORMAL)


def _limits(problem: Formulation, plan: Plan, given: Floats | None) -> Limits:
    lower, upper = problem.limits_of(plan.predictor)
    if given is None or not given.size:
        return lower, upper
    lower, upper = (
        np.hstack([each[:, : -given.shape[1]].repeat(len(given), axis=0), given]) for each in (lower, upper)
    )
    return lower, upper


def best_candidates(problem: Formulation, sample: Sample, budget: Budget) -> Floats:
    """For each series, values of the sizes that its data suggests, before any descent has moved them."""
    plan, (points, origin) = problem.plan, _as_searched(problem, points_in_order(sample))
    limits, thinned = _limits(problem, plan, None), thin(plan, points, None, budget)
    state = SearchState.begin(plan, thinned, points, None, limits, False, budget)
    values = state.descend(fresh_starts(state, MOST_CANDIDATES, 1), 0.0, 0).values
    return problem.simplify(_recover(problem, values, origin)[0])


def _as_searched(problem: Formulation, points: Points) -> tuple[Points, Floats]:
    """With Gaussian noise, and where there are exponentials, with the time since an origin, which is
    returned.
    """
    approximate = gaussian_approximation(points, problem.log_scale)
    if not problem.plan.separation.exponents:
        return approximate, _NO_ORIGIN
    origin = points.x[:1, :, :1]
    return Points(np.concatenate([points.x, points.x - origin]), approximate.y, approximate.roots), origin


def _find(
    problem: Formulation, points: Points, given: Floats | None, local: bool, avoid_poles: bool, budget: Budget
) -> Found:
    plan, (approximate, origin) = problem.plan, _as_searched(problem, points)
    is_exact = not (problem.log_scale or points.distribution)
    if local:
        state = search_locally(plan, approximate, _limits(problem, plan, given), problem.starts, budget)
    else:
        state = search(plan, approximate, _limits(problem, plan, given), budget, avoid_poles=avoid_poles)
    if plan.separation.exponents:
        cap_rates(state)
    owners, rivals = _rivals(state, keep_all=not is_exact)
    every, best = np.arange(len(points.y)), state.best
    for change in problem.equivalences:
        best, others = _choose(problem, state, change, every, best, origin)
        rivals = _choose(problem, state, change, owners, rivals, origin)[0] if len(owners) else rivals
        if change.is_exchange:
            differs = (others != best).any(axis=1)
            owners, rivals = (
                np.concatenate([every[differs], owners]),
                np.concatenate([others[differs], rivals]),
            )
    values, exponent = _recover(problem, best, origin)
    rivals = _recover(problem, rivals, take_series(origin[0], owners)[None])[0] if len(owners) else values[:0]
    found = Found(values, state.pool.ranks[:, 0].copy(), exponent, owners, rivals)
    return (
        found if is_exact else _under_exact_noise(problem, points, found, given, local, avoid_poles, budget)
    )


def _under_exact_noise(
    problem: Formulation,
    points: Points,
    found: Found,
    given: Floats | None,
    local: bool,
    avoid_poles: bool,
    budget: Budget,
) -> Found:
    guesses = found.values[:, None].repeat(_GUESSES if len(found.rivals) else 1, axis=1)
    order = np.argsort(found.rival_owners, kind="stable")
    owners = found.rival_owners[order]
    places = 1 + np.arange(len(owners)) - owners.searchsorted(owners)
    guesses[owners[places < _GUESSES], places[places < _GUESSES]] = found.rivals[order[places < _GUESSES]]
    plan = problem.exact_plan
    state = search(
        plan,
        points,
        _limits(problem, plan, given),
        budget,
        guesses,
        avoid_poles=avoid_poles,
        only_guesses=local,
    )
    return Found(
        state.best.copy(), state.pool.ranks[:, 0].copy(), found.exponent, *_rivals(state, keep_all=False)
    )


def _rivals(state: SearchState, keep_all: bool) -> tuple[Ints, Floats]:
    ranks = state.pool.ranks
    limit = np.inf if keep_all else ranks[:, :1] * (1 + RIVAL_VARIANCES / max(state.spare, 1))
    owners, places = (ranks[:, 1:] < limit).nonzero()
    return owners, state.pool.values[owners, places + 1]


def _recover(problem: Formulation, values: Floats, origin: Floats) -> tuple[Floats, Floats]:
    size, predictor = len(problem.bounds), problem.predictor
    outputs = problem.recovery.evaluate(values, origin)[..., 0]
    recovered = outputs[:size].T
    if not np.isfinite(recovered).all():
        recovered = np.nan_to_num(recovered, posinf=1e300, neginf=-1e300)  # as b is from A·b when A is 0
    if predictor.is_bounded:
        recovered = np.minimum(np.maximum(recovered, predictor.lower), predictor.upper)
    return recovered, np.abs(outputs[size:]).max(axis=0) if len(outputs) > size else np.zeros(len(values))


def _choose(
    problem: Formulation,
    state: SearchState,
    change: Equivalence,
    owners: Ints,
    values: Floats,
    origin: Floats,
) -> tuple[Floats, Floats]:
    """Of the values and their equivalents, those to report and the others; both the same if there are none.

    Starts decide first, then names that state an order. Otherwise the pivot is positive, or the greater.
    """
    pivot = values[:, change.pivot]
    wanted = pivot < values[:, change.sources[change.pivot]] if change.is_exchange else pivot < 0
    if not (change.is_exchange or problem.starts or problem.ordered_pairs or wanted.any()):
        return values, values
    lower, upper = (take_series(limit, owners) for limit in state.limits)
    changed, predictor, points = change.apply(values), state.plan.predictor, state.points
    is_valid = ((changed >= lower) & (changed <= upper))[:, predictor.linear :].all(axis=1)
    old, new = (
        minimize(
            predictor,
            points.blocks,
            each,
            state.budget,
            owners,
            bounds=(lower, upper),
            steps=0,
            damping=CAUTIOUS_DAMPING,
        )
        for each in (values, changed)
    )
    is_valid &= new.cost + new.cost_error(points.n) / 4 <= old.cost * (1 + SAME_CURVE) + 2 * old.cost_error(
        points.n
    )
    if problem.starts or problem.ordered_pairs:
        own_origin = take_series(origin[0], owners)[None]
        before, after = (
            problem.symmetries.simplify(_recover(problem, each, own_origin)[0])
            for each in (values, new.values)
        )
        for measure in (problem.disorder, problem.symmetries.distance_from_starts):
            gain = measure(before) - measure(after)
            wanted = np.where(np.abs(gain) > 1e-6, gain > 0, wanted)
    other, wanted = np.where(is_valid[:, None], new.values, values), wanted[:, None]
    return np.where(wanted, other, values), np.where(wanted, values, other)

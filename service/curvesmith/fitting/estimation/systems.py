"""From a sample to starts for the final descent, for a formula with differential equations."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from curvesmith.fitting.arrays import Floats, take_series
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.data.distributions import CODES
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.estimation.formulation import Formulation
from curvesmith.fitting.estimation.optimum import Found
from curvesmith.fitting.estimation.profiles import FormulaProfiler
from curvesmith.fitting.formula.ode.states import FINE, LONGEST_WORK, opened
from curvesmith.fitting.problem.blocks import by_variable
from curvesmith.fitting.solvers.levenberg_marquardt import CAUTIOUS_DAMPING
from curvesmith.fitting.solvers.minimize import Optimum, minimize, residuals_of
from curvesmith.fitting.starts.points import Points
from curvesmith.fitting.starts.systems.preparation import SystemPlan

_STEPS, _LOCAL_STEPS = 20, 200  # of a descent from an optimum of the search, and from the user's starts
_SLIGHT_DAMPING = 1e-6
_FINER = 32  # times the steps, for the fine tolerance in place of the rough one
_LEAST_FINE_STEPS, _MARGIN = 2048, 4
_APART = 1e-9  # a tolerance that tells optima apart
_SAME = 1e-6  # of the cost

_plan = lru_cache(maxsize=256)(SystemPlan)


def search_system(
    problem: Formulation, sample: Sample, budget: Budget, given: Floats | None, local: bool
) -> Found | None:
    """As `find_optimum`. Each series is searched by itself, so its neighbours in a batch do not matter."""
    if opened(problem.root)[1] is None:
        return None
    budget.spend(LONGEST_WORK)
    x, distribution = by_variable(sample.x), CODES[sample.distribution]
    points = Points(x, sample.y, None if sample.weights is None else np.sqrt(sample.weights), distribution)
    found, unconfirmed = [], list[int]()
    for row in range(sample.series):
        lower, upper = problem.predictor.lower.copy(), problem.predictor.upper.copy()
        if given is not None and given.size:
            lower[:, -given.shape[1] :] = upper[:, -given.shape[1] :] = take_series(
                given, slice(row, row + 1)
            )
        ends, is_confirmed = _search_series(
            problem, points.take(slice(row, row + 1)), lower, upper, local, budget
        )
        found.append(ends)
        unconfirmed += [] if is_confirmed else [row]
    return Found(
        np.array([ends.values[0] for ends in found]),
        np.array([np.nan if ends.cost[0] < np.inf else np.inf for ends in found]),
        np.zeros(len(found)),
        np.arange(len(found)).repeat([len(ends.cost) - 1 for ends in found]),
        np.concatenate([ends.values[1:] for ends in found]),
        np.array(unconfirmed, np.intp),
    )


def within_reach(profiler: FormulaProfiler) -> FormulaProfiler:
    """One whose integrations may take several times the steps that the fit's do, and no more.

    A profile with an open end would otherwise spend all of them on each of its ever wilder trials.
    """
    problem, steps = profiler.problem.narrowed({}), _LEAST_FINE_STEPS
    exact, blocks = problem.predictor, profiler.blocks
    defined = np.isfinite(residuals_of(exact, blocks, profiler.values)[1])
    while steps < FINE.most_steps:
        sooner = exact.with_most_steps(steps // _MARGIN)
        if np.isfinite(residuals_of(sooner, blocks, profiler.values)[1, defined]).all():
            exact.tapes = exact.with_most_steps(steps).tapes
            break
        steps *= 2
    return replace(profiler, problem=problem)


def _search_series(
    problem: Formulation, points: Points, lower: Floats, upper: Floats, local: bool, budget: Budget
) -> tuple[Optimum, bool]:
    """The best optimum and then its rivals, and whether the search confirmed it."""
    predictor, started = problem.predictor, np.full(lower.shape, np.nan)
    if local:
        started[0] = [problem.starts.get(name, np.nan) for name in predictor.names]
    is_held = ~np.isnan(started) & (lower < upper)
    held = np.where(is_held, started, lower), np.where(is_held, started, upper)
    starts, is_confirmed, steps = _plan(problem).search_of(points, *held, budget).run()
    if local:
        starts, damping = starts[:1], CAUTIOUS_DAMPING
    else:
        predictor, damping = predictor.with_most_steps(min(_FINER * steps, FINE.most_steps)), _SLIGHT_DAMPING
    ends = minimize(
        predictor, points.blocks, starts, budget, np.zeros(len(starts), np.intp), bounds=(lower, upper),
        tolerance=_APART, steps=_LOCAL_STEPS if local else _STEPS, damping=damping,
    )  # fmt: skip
    plain = _plan(problem).symmetries.simplify(ends.values)
    ends.values[:] = np.where(((plain >= lower) & (plain <= upper)).all(1, keepdims=True), plain, ends.values)
    # Among equal curves every series makes the same choice: positive, in the order of the names, falling.
    ties = ends.cost <= ends.cost.min() * (1 + _SAME) + 2 * ends.cost_error(points.n)
    ranks = np.log(np.abs(ends.values[:, predictor.linear :].T[::-1]) + 1e-300).round(2)
    keys = (ends.cost, *-ranks, problem.disorder(ends.values), (ends.values < 0).sum(axis=1))
    return ends.take(np.lexsort((*keys, np.where(ties, 0, ends.cost)))), is_confirmed

"""The strategies of the search.

`benchmarks.ablation` counts the fits that miss without each.
"""

from collections.abc import Callable
from functools import lru_cache

from curvesmith.fitting.starts.plan import Plan
from curvesmith.fitting.starts.state import SearchState
from curvesmith.fitting.starts.strategies import jumps, neighbours, poles, sample, stalled, terms, turns
from curvesmith.fitting.starts.strategies.strategy import Proposal, Refinement

OPENINGS: list[Proposal] = [terms.OPENING]  # the first that applies; else fresh candidates
ROUNDS: list[Proposal] = [
    sample.FRESH,
    sample.WHERE_MISFIT,
    sample.BY_SHAPE,
    terms.TERM_BY_TERM,
    terms.REDRAW_COMPONENT,
    neighbours.NEAR_KINKS,
    neighbours.SIDEBANDS,
    neighbours.PERTURB,
    neighbours.EXCHANGE,
]
WHEN_STALLED: list[Refinement] = [stalled.EXTRAPOLATE_VALLEY]
LAST_STEPS: list[Refinement] = [turns.COUNT_TURNS, poles.PLACE_POLES, jumps.PLACE_JUMPS]


@lru_cache(maxsize=256)
def opening(plan: Plan) -> Proposal | None:
    return next((each for each in OPENINGS if each.applies(plan)), None)


@lru_cache(maxsize=256)
def in_rounds(plan: Plan) -> list[Proposal]:
    """The independent ones come first."""
    return sorted((each for each in ROUNDS if each.applies(plan)), key=lambda each: not each.is_independent)


def when_stalled(plan: Plan) -> list[Callable[[SearchState], None]]:
    return [each.refine for each in WHEN_STALLED if each.applies(plan)]


@lru_cache(maxsize=512)
def last_steps(plan: Plan, on_all_points: bool) -> list[Callable[[SearchState], None]]:
    return [each.refine for each in LAST_STEPS if each.on_all_points == on_all_points and each.applies(plan)]

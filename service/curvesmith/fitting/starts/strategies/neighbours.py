"""Starts next to the best fit, in the directions in which some kinds of formula have further optima."""

from functools import lru_cache
from itertools import combinations, permutations

import numpy as np

from curvesmith.fitting.arrays import Floats, Ints
from curvesmith.fitting.formula.scale_rules import SCALE
from curvesmith.fitting.formula.tree import walk
from curvesmith.fitting.starts.plan import Plan
from curvesmith.fitting.starts.state import SearchState
from curvesmith.fitting.starts.strategies.strategy import Proposal

_FACTORS = (4.0, 2.0, 16.0)  # one for each round
_NEARNESS = np.geomspace(1e-3, 1, 128)[:, None]  # shares of the way to a fresh candidate
_SIDEBANDS = np.resize([-2, -1, 1, 2], 240)
_SPACINGS = np.repeat([1, 0.5], 120)  # as shares of the modulation's frequency
_WINNERS = 4
_MOST_EXCHANGES = 3  # more come of a row of like components, which gain nothing by it


def _perturb(state: SearchState, round_: int) -> Floats:
    """Each size in turn made larger, and smaller. Not scored: only the old basin would score well."""
    powers = np.eye(len(state.plan.names))[state.plan.sized]
    factor = _FACTORS[(round_ - 1) % len(_FACTORS)]
    return state.clip(state.best[:, None] * factor ** np.concatenate([powers, -powers]))


def _exchange(state: SearchState, round_: int) -> Floats:
    """Two rates, frequencies or places may have taken each other's roles."""
    return state.clip(state.best[:, _exchanges(state.plan)])


@lru_cache(maxsize=256)
def _exchanges(plan: Plan) -> Ints:
    """Orders of the parameters, each with two exchanged that are drawn alike and are not interchangeable."""
    orders, same = [], [each.sources.tolist() for each in plan.equivalences]
    for one, other in combinations(plan.rules, 2):
        partners = {one.name: other.name, other.name: one.name}
        order = [plan.names.index(partners.get(name, name)) for name in plan.names]
        if (one.kind, one.reference, one.value) == (
            other.kind,
            other.reference,
            other.value,
        ) and order not in same:
            orders.append(order)
    return np.array(orders, np.intp)


def _near_kinks(state: SearchState, round_: int) -> Floats:
    """A kink has a local optimum between every two points, so look close by as well as far off."""
    best, starts = state.best[:, None], []
    for name in state.plan.nonlinear:
        far = state.draw(state.blank(len(_NEARNESS), state.best, state.plan.flags([name])))
        starts.append(state.winners(best + (far - best) * _NEARNESS, _WINNERS))
    return np.concatenate(starts, axis=1)


def _sidebands(state: SearchState, round_: int) -> Floats:
    """A strong modulation empties its carrier's line, so the best fit may have taken a sideband for it."""
    starts = []
    for carrier, modulation in _modulations(state.plan):
        candidates = state.blank(len(_SIDEBANDS), state.best, state.plan.flags(state.plan.nonlinear))
        candidates[..., modulation] = state.best[:, modulation, None] * _SPACINGS
        candidates[..., carrier] = state.best[:, carrier, None] + _SIDEBANDS * candidates[..., modulation]
        starts.append(state.winners(state.draw(state.clip(candidates)), _WINNERS))
    return np.concatenate(starts, axis=1)


@lru_cache(maxsize=256)
def _modulations(plan: Plan) -> list[tuple[int, int]]:
    """Pairs of frequencies in one unit, where the second is that of a wave in the first one's phase."""
    nested = [
        (outer.names - inner.names, inner.names)
        for outer in plan.phases
        for inner in walk([outer])
        if inner in plan.phases
    ]
    return [
        (plan.names.index(carrier.name), plan.names.index(other.name))
        for carrier, other in permutations(plan.waves, 2)
        if (carrier.reference, carrier.value, other.value) == (other.reference, SCALE, SCALE)
        and any(carrier.name in outer and other.name in inner for outer, inner in nested)
    ]


PERTURB = Proposal("perturb", lambda plan: len(plan.nonlinear) > 1, _perturb)
EXCHANGE = Proposal("exchange", lambda plan: 0 < len(_exchanges(plan)) <= _MOST_EXCHANGES, _exchange)
NEAR_KINKS = Proposal("near_kinks", lambda plan: plan.kinked, _near_kinks)
SIDEBANDS = Proposal("sidebands", _modulations, _sidebands)

"""The number of whole turns in a phase, which the data shows only faintly.

Where parameters can add nearly the same angle at every x, as L and n can in sin(L·sqrt(n² − x²)), each
further turn is an optimum of its own and fits almost as well. No descent leads from one to the next.
"""

from functools import lru_cache

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.formula.derivatives import differentiate
from curvesmith.fitting.formula.tape import Tape
from curvesmith.fitting.starts.multistart import ALIKE
from curvesmith.fitting.starts.plan import Plan
from curvesmith.fitting.starts.state import SearchState
from curvesmith.fitting.starts.strategies.strategy import Refinement

_ANGLES = np.pi * np.array([-2, -1, 1, 2])[:, None]  # half a turn is enough under a square or a free sign
_UNEVEN = 0.15  # the share by which the added angle may vary over the data, as a root mean square
_SMALL_CHANGE = 0.2  # of a parameter; where half a turn takes more, the curve changes in other ways too
_MOST_MOVES = 12
_PROBES = 32


@lru_cache(maxsize=256)
def _slopes(plan: Plan) -> list[tuple[list[int], Tape]]:
    """For each phase with several parameters and no plain shift: their places, and its slopes in them."""
    found = []
    for phase in dict.fromkeys(plan.phases):
        names = sorted(plan.unknowns(phase))
        places = [plan.names.index(name) for name in names]
        if len(names) > 1 and plan.sized[places].all() and not phase.names.isdisjoint(plan.variables):
            found.append((places, plan.tape(*(differentiate(phase, name) for name in names))))
    return found


def _count_turns(whole: SearchState) -> None:
    for places, tape in _slopes(whole.plan):
        series = np.arange(len(whole.best))
        for _ in range(_MOST_MOVES):
            steps, is_even = _steps_for_a_radian(whole.take(series), tape)
            is_small = np.pi * np.abs(steps) < _SMALL_CHANGE * np.abs(whole.best[series][:, places])
            chosen = is_even & is_small.all(axis=1)
            if not (series := series[chosen]).size:
                break
            state = whole.take(series)
            before, starts = state.pool.ranks[:, 0].copy(), state.best[:, None].repeat(len(_ANGLES), axis=1)
            starts[..., places] += _ANGLES * steps[chosen, None]
            state.race(state.clip(starts))
            whole.put(series, state)
            if not (series := series[state.pool.ranks[:, 0] < before * (1 - ALIKE)]).size:
                break


def _steps_for_a_radian(state: SearchState, tape: Tape) -> tuple[Floats, Flags]:
    """The changes that come nearest to adding 1 to the phase everywhere, and whether they come near."""
    slopes = tape.evaluate(state.best, state.points.x[..., :: 1 + state.points.n // _PROBES]).transpose(
        1, 2, 0
    )
    sizes = np.abs(slopes).max(axis=1, keepdims=True)
    slopes = np.nan_to_num(slopes / sizes)
    steps = np.linalg.pinv(slopes).sum(axis=2)
    errors = np.vecdot(slopes, steps[:, None]) - 1
    return steps / sizes[:, 0], (errors**2).mean(axis=1) < _UNEVEN**2


COUNT_TURNS = Refinement("count_turns", _slopes, _count_turns)

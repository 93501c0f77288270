"""Where a `step`, a `sign` or an `if` switches, or a `mod` starts again.

No slope leads a descent from one gap between points to the next.

So the jumps are first made soft, which gives every parameter in them a slope, and hardened by degrees. Then
each one that has a place of its own is tried in the gaps around it.
"""

import math
from functools import lru_cache

import numpy as np

from curvesmith.fitting.arrays import UNBOUNDED
from curvesmith.fitting.formula.discontinuities import switch_argument
from curvesmith.fitting.formula.tape import Tape
from curvesmith.fitting.formula.tree import ONE, Node, apply, number, symbol, walk
from curvesmith.fitting.problem.predictor import Predictor
from curvesmith.fitting.solvers.minimize import Optimum
from curvesmith.fitting.starts.multistart import SAME
from curvesmith.fitting.starts.plan import Plan
from curvesmith.fitting.starts.state import SearchState
from curvesmith.fitting.starts.strategies.strategy import Refinement

_SOFTEST, _HARDENING = 0.03, 3.0  # a share of the range of a jump's argument, and its divisor at each stage
_HARDEST = 0.007  # of a mean gap between points
_MOST_HOPS = 12
_TIE = 1e-10  # of the cost
_TOLERANCE, _STEPS = 1e-12, 20


def _place_jumps(whole: SearchState) -> None:
    for series in np.isfinite(whole.pool.ranks[:, 0]).nonzero()[0][:, None]:
        state = whole.take(series)
        _harden(state)
        for _ in range(_MOST_HOPS):
            before = state.pool.ranks[0, 0]
            for k, tape in _places(state.plan):
                _hop(state, k, tape)
            if state.pool.ranks[0, 0] >= before * (1 - SAME):
                break
        whole.put(series, state)


@lru_cache(maxsize=256)
def _places(plan: Plan) -> list[tuple[int, Tape]]:
    inside = frozenset[str]().union(*(jump.names for jump in plan.jumps))
    rules = (rule for rule in plan.rules if rule.kind == "location" and rule.name in inside)
    return [(plan.names.index(rule.name), plan.place_tape(rule)) for rule in rules]


@lru_cache(maxsize=256)
def _softened(plan: Plan) -> tuple[Predictor, Tape]:
    """With a smooth rise in place of each jump, whose widths are further parameters; and the jumps'
    arguments.
    """
    widths = {jump: symbol(f"#width{k}") for k, jump in enumerate(plan.jumps)}
    soft: dict[Node, Node] = {}
    for node in walk([plan.predictor.root]):
        inner = [soft[operand] for operand in node.operands]
        soft[node] = apply(node.operation, *inner) if inner else node
        if node in widths and node.operation == "mod":
            soft[node] = _soft_sawtooth(inner[0], inner[1], widths[node])
        elif node in widths:
            soft[node] = apply(
                "tanh" if node.operation == "sign" else "expit", switch_argument(soft[node]) / widths[node]
            )
        elif (
            node.operation == "if" and node.operands[0] in widths
        ):  # a branch may be undefined on the other side
            soft[node] = apply("chain", inner[0], inner[1]) + apply("chain", ONE - inner[0], inner[2])
    bounds = plan.bounds | {width.name: UNBOUNDED for width in widths.values()}
    predictor = Predictor(soft[plan.predictor.root], bounds, plan.variables, plan.linear)
    return predictor, plan.tape(
        *(jump if jump.operation == "mod" else switch_argument(jump) for jump in plan.jumps)
    )


def _soft_sawtooth(argument: Node, period: Node, width: Node) -> Node:
    """The Fourier series of `mod`, with each harmonic weaker than the last by a factor that `width` sets."""
    turn = number(math.tau) / period
    angle, factor = turn * argument, apply("exp", -apply("abs", turn * width))
    series = apply("atan2", factor * apply("sin", angle), ONE - factor * apply("cos", angle))
    return period * (number(0.5) - series / number(math.pi))


def _harden(state: SearchState) -> None:
    (predictor, arguments), values, n = _softened(state.plan), state.best, state.points.n
    ranges = np.ptp(arguments.evaluate(values, state.points.x[..., :: 1 + n // 1000]), axis=2).T
    softness = _SOFTEST
    while softness * n > _HARDEST:
        start, lower, upper = (np.hstack([each, softness * ranges]) for each in (values, *state.limits))
        values = state.descend(start[None], 1e-4 / n, 6, predictor, (lower, upper)).values[
            :, : values.shape[1]
        ]
        softness /= _HARDENING
    state.race(values[None].copy(), most_steps=_STEPS)


def _hop(state: SearchState, k: int, tape: Tape) -> None:
    """Fit with the jump kept in each of a few gaps: its own, the next, and the best far off."""
    places, (lower, upper) = tape.evaluate(state.best, state.points.x)[0, 0], state.limits
    edges = np.unique(np.clip(places[np.isfinite(places)], lower[0, k], upper[0, k]))
    if len(edges) < 2:
        return
    here, last = np.searchsorted(edges, state.best[0, k]) - 1, len(edges) - 2
    hops = np.geomspace(1, len(edges), 2 * len(edges).bit_length()).astype(np.intp)
    gaps = np.unique(np.clip(here + np.append(hops, -hops), 0, last))
    candidates = state.best[None].repeat(len(gaps), axis=1)
    candidates[0, :, k] = (edges[gaps] + edges[gaps + 1]) / 2
    gaps = np.unique(np.clip([here - 1, here, here + 1, gaps[state.score(candidates).argmin()]], 0, last))

    starts, lower, upper = (each.repeat(len(gaps), axis=0) for each in (state.best, lower, upper))
    low, high = edges[gaps], edges[gaps + 1]
    starts[:, k] = lower[:, k] = upper[:, k] = (low + high) / 2
    middles = state.descend(starts[None], _TOLERANCE, _STEPS, limits=(lower, upper))
    _keep(state, middles, -_TIE)  # the middle wins a tie: from an edge, the least step would cross a point
    margin = np.minimum(1e-9 * (high - low) + 8 * np.spacing(np.maximum(-low, high)), (high - low) / 2)
    lower[:, k], upper[:, k] = low + margin, high - margin
    _keep(state, state.descend(middles.values[None], _TOLERANCE, _STEPS, limits=(lower, upper)), SAME)


def _keep(state: SearchState, ends: Optimum, gain: float) -> None:
    ranks = ends.cost + ends.cost_error(state.points.n)
    if ranks.min() < state.pool.ranks[0, 0] * (1 - gain):
        state.pool.values[0, 0], state.pool.ranks[0, 0] = ends.values[ranks.argmin()], ranks.min()


PLACE_JUMPS = Refinement("place_jumps", lambda plan: plan.jumps, _place_jumps, on_all_points=True)

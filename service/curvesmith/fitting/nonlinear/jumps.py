"""Where a `step` or a `sign` switches. No slope leads a descent from one gap between points to the next.

So the jumps are first made soft, which gives every parameter in them a slope, and hardened by degrees.
Then each one that has a place of its own is tried in the gaps around it.
"""

from copy import copy
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from curvesmith.fitting.arrays import Flags, Ints
from curvesmith.fitting.budget import CALL_WORK
from curvesmith.fitting.formula.program import Program
from curvesmith.fitting.formula.tree import ONE, Node, substitute
from curvesmith.fitting.nonlinear.anchors import SCALE, Anchor
from curvesmith.fitting.nonlinear.descent import descend
from curvesmith.fitting.nonlinear.plan import find_jumps
from curvesmith.fitting.nonlinear.points import Points
from curvesmith.fitting.nonlinear.projection import Linearisation, Projection
from curvesmith.fitting.nonlinear.scoring import score
from curvesmith.fitting.nonlinear.scout import Scout, as_candidates

_WORTHWHILE, _TIE = 1e-7, 1e-10  # shares of the cost
_SOFTEST, _HARDENING = 0.1, 3.0  # a share of the spread of a jump's argument, and its divisor at each stage
_MOST_HOPS = 12
_MOST_NEAR = 1024  # points looked at beside a jump


def place_jumps(scout: Scout, best: Linearisation) -> None:
    """Improve `best` in place, on all of the points."""
    series = np.flatnonzero(np.isfinite(best.cost))
    if series.size:
        _harden(scout.again(series, 0), best, series)
    for row in series[:, None] if scout.plan.jump_places else ():
        for _ in range(_MOST_HOPS):
            before = best.cost[row[0]]
            for anchor in scout.plan.jump_places:
                _hop(scout.again(row, 0), anchor, best, row)
            if best.cost[row[0]] >= before * (1 - _WORTHWHILE):
                break


def leaves_points_behind(whole: Projection, points: Points, end: Linearisation) -> Flags:
    """Which series have a point near a jump that misses the curve by far, and would fit on its other side."""
    behind = np.zeros(len(end.cost), bool)
    squares = whole.residuals(points, end) ** 2
    # The median ignores such points. Noise alone reaches about 2·ln n variances.
    variance = np.median(squares, axis=1, keepdims=True) / 0.455
    limit = (4 * np.log(points.n) + 25) * variance + 1e4 * end.rounding[:, None] ** 2
    count = min(max(points.n // 20, 2), _MOST_NEAR, points.n)
    for argument, switched in _switches(whole.offset, frozenset(points.x)):
        distance = np.abs(argument.run(whole.inputs(points, end.values))[0]) + np.zeros_like(squares)
        nearest = np.argpartition(distance, count - 1, axis=1)[:, :count]
        near, miss = points.pick(nearest), np.take_along_axis(squares, nearest, axis=1)
        other = near.weigh(near.y - switched.run(whole.inputs(near, end.values))[0]) ** 2
        behind |= ((miss > limit) & (other < miss / 9)).any(axis=1)
    return behind


@lru_cache(maxsize=64)
def _switches(root: Node, variables: frozenset[str]) -> list[tuple[Program, Program]]:
    """For each jump, its argument and the formula with that jump the other way."""
    return [
        (
            Program([jump.operands[0]]),
            Program([substitute(root, {jump: ONE - jump if jump.operation == "step" else -jump})]),
        )
        for jump in find_jumps([root], variables)
    ]


def _harden(scout: Scout, best: Linearisation, series: Ints) -> None:
    plan, values, softness = scout.plan, best.values[series], _SOFTEST
    arguments = plan.jump_arguments.run(plan.projection.inputs(scout.few, values))
    spreads = [
        np.ptp(argument + np.zeros((len(series), 1)), axis=1, keepdims=True) / 3 for argument in arguments
    ]
    while softness * scout.points.n > 0.02:
        # Thinned points serve while the rise spans many of them.
        points = scout.few if softness * scout.few.n > 10 else scout.points
        widths = {
            name: np.broadcast_to(softness * spread, (len(series), points.n))
            for name, spread in zip(plan.jump_widths, spreads, strict=True)
        }
        soft = replace(points, x={**points.x, **widths})
        values = descend(
            plan.softened, soft, values, scout.budget, tolerance=1e-4 / points.n, steps=6
        ).end.values
        softness /= _HARDENING
    keep_better(best, series, descend(plan.projection, scout.points, values, scout.budget, steps=20).end)


def _hop(scout: Scout, anchor: Anchor, best: Linearisation, row: Ints) -> None:
    """Fit a lone series with the jump kept in each of a few gaps: its own, the next, and the best far off."""
    projection, (measure, solve) = scout.plan.projection, anchor.programs
    k, current = projection.names.index(anchor.name), as_candidates(projection, best.take(row))
    known = {**current, **scout.points.x}
    scout.budget.spend(10 * CALL_WORK + 30 * scout.points.n)
    places = solve.run(known | {SCALE.name: measure.run(known)[0]})[0]
    edges = np.unique(np.clip(places[np.isfinite(places)], projection.lower[k], projection.upper[k]))
    if len(edges) < 2:
        return
    middles, last = (edges[1:] + edges[:-1]) / 2, len(edges) - 2
    here = np.searchsorted(edges, best.values[row[0], k]) - 1
    hops = np.geomspace(1, len(edges), 2 * len(edges).bit_length()).astype(np.intp)
    gaps = np.unique(np.clip(here + np.append(hops, -hops), 0, last))
    tried = {**current, anchor.name: middles[gaps][None, :, None]}
    far = gaps[score(projection, scout.points, tried, None, scout.budget).argmin()]
    for gap in np.unique(np.clip([here - 1, here, here + 1, far], 0, last)):
        _fit_in_gap(scout, k, float(edges[gap]), float(edges[gap + 1]), best, row)


def _fit_in_gap(scout: Scout, k: int, low: float, high: float, best: Linearisation, row: Ints) -> None:
    """With parameter `k` in the middle of the gap, unless it is better elsewhere in it."""
    projection, start = scout.plan.projection, best.values[row]
    descent = partial(descend, points=scout.points, budget=scout.budget, tolerance=1e-12, steps=20)
    start[0, k] = (low + high) / 2
    middle = descent(projection, start=start, free=np.arange(start.size)[None] != k).end
    # The middle wins a tie: from an edge, the least step of the polish would cross a point.
    keep_better(best, row, middle, -_TIE)
    margin = min(1e-9 * (high - low) + 8 * np.spacing(max(-low, high)), (high - low) / 2)
    fenced = copy(projection)
    fenced.lower, fenced.upper, fenced.bounded = projection.lower.copy(), projection.upper.copy(), True
    fenced.lower[k], fenced.upper[k] = low + margin, high - margin
    keep_better(best, row, descent(fenced, start=middle.values).end)


def keep_better(best: Linearisation, series: Ints, end: Linearisation, gain: float = _WORTHWHILE) -> None:
    better = end.cost + end.rounding**2 < best.cost[series] * (1 - gain)
    best.put(series[better], end.take(better))

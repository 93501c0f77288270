"""A pole inside the data. It cannot pass a point, so each gap has an optimum of its own.

Draws seldom hit the right gap, and thinning hides it. But it lies beside the most extreme point.
"""

from dataclasses import replace

import numpy as np

from curvesmith.fitting.arrays import Floats, Ints, blocks, row_medians
from curvesmith.fitting.nonlinear.anchors import SCALE, Anchor
from curvesmith.fitting.nonlinear.descent import CAUTIOUS, descend
from curvesmith.fitting.nonlinear.jumps import keep_better
from curvesmith.fitting.nonlinear.projection import Linearisation
from curvesmith.fitting.nonlinear.scout import Scout, as_candidates

_INTO_GAP = np.geomspace(1e-4, 0.7, 12)[:, None]  # from the extreme point
_SPIKE = 8  # times the usual step in y


def place_poles(scout: Scout, best: Linearisation) -> None:
    """Improve `best` in place, on all of the points."""
    # Around abs(x - t) the spike may be as mild as a logarithm's.
    spiked = np.arange(len(best.cost)) if scout.plan.kinked else _spiked(scout.few.y)
    for part in blocks(len(spiked), scout.points.n):
        series = spiked[part]
        whole = scout.again(series, 0)
        whole = replace(whole, few=whole.points)
        left = whole.points.y - row_medians(whole.points.y)
        for _ in range(len(scout.plan.poles) + 1):
            for anchor in scout.plan.poles:
                for start in _beside(whole, anchor, best.take(series), np.abs(left).argmax(axis=1)):
                    end, _ = descend(
                        scout.plan.projection, whole.points, start, scout.budget, steps=40, damping=CAUTIOUS
                    )
                    keep_better(best, series, end)
            left = np.nan_to_num(scout.plan.projection.residuals(whole.points, best.take(series)))


def _spiked(y: Floats) -> Ints:
    """The series that leap and come back."""
    steps, spread = np.abs(y[:, 1:] - y[:, :-1]), y.max(axis=1) - y.min(axis=1)
    leap = steps.max(axis=1)
    spiked = (leap > spread / 4) & (steps.sum(axis=1) > 1.1 * spread)
    return np.flatnonzero(spiked & (leap > _SPIKE * row_medians(steps)[:, 0]) if spiked.any() else spiked)


def _beside(scout: Scout, anchor: Anchor, best: Linearisation, spike: Ints) -> Floats:
    """The best starts with this pole before the spike and after it: (2, series, parameters)."""
    projection, (measure, solve) = scout.plan.projection, anchor.programs
    current = as_candidates(projection, best)
    around = scout.points.pick(np.clip(spike[:, None] + np.array([-1, 0, 1]), 0, scout.points.n - 1))
    known = {**current, **{name: x[:, None] for name, x in around.x.items()}}
    places = solve.run(known | {SCALE.name: measure.run(known)[0]})[0] + np.zeros((len(spike), 1, 3))
    at = places[:, :, 1:2]
    tried = np.concatenate([at + (places[:, :, k, None] - at) * _INTO_GAP for k in (0, 2)], axis=1)
    tried = np.clip(tried, *scout.plan.separation.nonlinear[anchor.name])
    return scout.heats(projection, {**current, anchor.name: tried}, 2).swapaxes(0, 1)

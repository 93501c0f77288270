"""Where a single curve takes given values, among the cells of a survey."""

from typing import NamedTuple

import numpy as np

from curvesmith.fitting.arrays import EPSILON, Flags, Floats, Ints
from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.fitting.curves.brackets import narrow, narrow_to_zero
from curvesmith.fitting.curves.fitted import FittedCurve
from curvesmith.fitting.curves.survey import LEVEL, Survey

_ROUNDING = 16 * EPSILON  # of a value, relative to its size
_CLEARLY_APART = 1e-6  # of the curve's height
# Between that distance and rounding, a tail looks like a power of 12 or more (Gompertz 12, Gaussian 16,
# exponential 20), and a real contact like its own order: 1 for a kink, at most 5 for a spline.
_HIGHEST_CONTACT = 9


class Crossings(NamedTuple):
    targets: Ints  # for each root, which y it belongs to; sorted by that and then by x
    x: Floats


def find_crossings(
    fitted: FittedCurve, cells: Survey, y: Floats, budget: Budget, direction: int = 1
) -> Crossings:
    """A level stretch at y counts once, where it starts when x goes in `direction`. A NaN has no crossing."""
    order = np.argsort(y)
    ordered = y[order]
    slack = _rounding(cells)

    def pairs(lowest: Floats, highest: Floats, inclusive: bool) -> tuple[Ints, Ints]:
        """Every (interval, target) with the target inside the interval."""
        start = np.searchsorted(ordered, lowest, "left" if inclusive else "right")
        stop = np.searchsorted(ordered, highest, "right" if inclusive else "left")
        counts = np.where(lowest <= highest, np.maximum(stop - start, 0), 0)
        budget.spend(40.0 * counts.sum(), "the number of y, or the range", memory=64.0 * counts.sum())
        places = np.repeat(np.arange(len(counts)), counts)
        return places, order[
            start[places] + np.arange(len(places)) - np.repeat(counts.cumsum() - counts, counts)
        ]

    nodes, touched = pairs(cells.y - slack, cells.y + slack, inclusive=True)
    earlier, later = (np.clip(nodes + step, 0, len(cells.x) - 1) for step in (-direction, direction))
    was_level, stays_level = (np.abs(cells.y[near] - y[touched]) <= slack[near] for near in (earlier, later))
    first = (nodes == earlier) | ~was_level
    nodes, touched, earlier = nodes[first], touched[first], earlier[first]
    touches = cells.x[nodes]
    # Rounding alone flattens a turning point over √ε of the range.
    stretches = stays_level[first] & (
        np.abs(cells.x[later[first]] - touches) > 10 * EPSILON**0.5 * fitted.span
    )
    levels = y[touched[stretches]]
    _, touches[stretches] = narrow(
        cells.x[earlier[stretches]],
        touches[stretches],
        lambda at: ~(np.abs(fitted.values_at(at) - levels) <= _ROUNDING * np.abs(levels)),
    )

    floor, ceiling = cells.y + slack, cells.y - slack
    lowest, highest = np.minimum(floor[:-1], floor[1:]), np.maximum(ceiling[:-1], ceiling[1:])
    spans_pole = np.isin(cells.x[:-1], cells.poles) & (np.nextafter(cells.x[:-1], np.inf) >= cells.x[1:])
    inside, crossed = pairs(np.where(spans_pole, np.nan, lowest), highest, inclusive=False)
    require_at_most(len(nodes) + len(inside), budget.limits.roots, "crossings", "/y")
    if len(nodes) and fitted.has_derivative:
        reached = ~_is_asymptote(fitted, cells, touches, y[touched], budget)
        touches, touched = touches[reached], touched[reached]

    targets = np.concatenate([touched, crossed])
    x = np.concatenate(
        [touches, root_between(fitted, cells.x[inside], cells.x[inside + 1], y[crossed], budget)]
    )
    by_target = np.lexsort((x, targets))
    by_target = by_target[~np.isnan(x[by_target])]
    targets, x = targets[by_target], x[by_target]
    again = np.flatnonzero(targets[1:] == targets[:-1]) + 1
    if len(again):  # rounding can cross y many times along a level stretch
        between = x[again - 1] + (x[again] - x[again - 1]) * np.array([[0.382], [0.77]])
        level = (np.abs(fitted.values_at(between) - y[targets[again]]) <= LEVEL * cells.height).all(axis=0)
        targets, x = np.delete(targets, again[level]), np.delete(x, again[level])
    return Crossings(targets, x)


def root_between(fitted: FittedCurve, starts: Floats, ends: Floats, y: Floats, budget: Budget) -> Floats:
    """To the last digit, where the curve lies on one side of y at each start and on the other at its end.

    NaN where it changes sides by way of an infinity or a gap.
    """
    if not len(y):
        return y
    _spend_on_narrowing(fitted, len(y), budget)
    rising = fitted.values_at(starts) < y
    levels, signs = np.where(rising, np.nextafter(y, -np.inf), y), np.where(rising, 1.0, -1.0)
    near, far = narrow_to_zero(starts, ends, lambda at: (fitted.values_at(at) - levels) * signs)
    is_finite = np.isfinite(fitted.values_at(np.array([near, far]))).all(axis=0)
    return np.where(is_finite, np.where(rising, far, near), np.nan)


def _spend_on_narrowing(fitted: FittedCurve, brackets: int, budget: Budget) -> None:
    budget.spend(64 * (brackets * (fitted.curve.point_work + 20)), "the number of y")


def _rounding(cells: Survey) -> Floats:
    """How far each node's value may be off through rounding: its own size, or a zero's steep sides."""
    slopes = np.nan_to_num(np.abs(np.diff(cells.y) / np.diff(cells.x)), posinf=0)
    gentler = np.minimum(np.r_[slopes[:1], slopes], np.r_[slopes, slopes[-1:]])
    size = np.abs(cells.y)
    slack = _ROUNDING * size
    slack[[0, -1]] += (
        4 * EPSILON * gentler[[0, -1]] * (cells.x[-1] - cells.x[0]) * (size[[0, -1]] < 1e-9 * cells.height)
    )
    return np.asarray(np.nan_to_num(slack, posinf=0))


def _is_asymptote(fitted: FittedCurve, cells: Survey, x: Floats, y: Floats, budget: Budget) -> Flags:
    """Whether the curve only tends to each y, and equals it at x through underflow or rounding.

    From each side, it finds where the curve stops being clearly apart from y and where it becomes equal, and
    asks what power of the distance would close in that fast.
    """
    # The data's range is searched too, as the whole survey may lie in the tail.
    over_data = np.linspace(*fitted.ends, 65)
    nodes, heights = np.r_[cells.x, over_data], np.r_[cells.y, fitted.values_at(over_data)]
    budget.spend(10.0 * len(x) * len(nodes), "the number of y, or the range")
    _spend_on_narrowing(fitted, 4 * len(x), budget)
    apart = _CLEARLY_APART * (cells.height or np.nanmax(np.abs(heights)))
    outer = np.empty((2, len(x)))
    for k, (at, level) in enumerate(zip(x, y, strict=True)):
        away = nodes[np.abs(heights - level) > apart]
        outer[:, k] = away[away < at].max(initial=-np.inf), away[away > at].min(initial=np.inf)
    has_side = np.isfinite(outer)
    roots = np.nonzero(has_side)[1]

    def departure(at: Floats) -> Floats:
        return np.abs(fitted.values_at(at) - y[roots])

    rounding = _ROUNDING * np.abs(y[roots])
    closing, _ = narrow(outer[has_side], x[roots], lambda at: departure(at) > apart)
    _, equal = narrow(closing, x[roots], lambda at: departure(at) > rounding)
    order = np.abs(fitted.slopes_at(closing) * (equal - closing)) / departure(closing)
    stays_equal = departure(equal + 1e-3 * (equal - closing)) <= 2 * rounding
    is_tail = ~has_side
    is_tail[has_side] = (order > _HIGHEST_CONTACT) & stays_equal
    return np.asarray(is_tail.all(axis=0) & has_side.any(axis=0))

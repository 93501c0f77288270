"""Cuts a range into cells on which a single curve is monotone and finite, and finds its poles."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.curves.brackets import narrow
from curvesmith.fitting.curves.fitted import FittedCurve
from curvesmith.fitting.errors import LimitExceeded

_CELLS = 512
LEVEL = 1e-12  # a change this small beside the curve's height may be rounding
_MOST_NODES = 1 << 21
_POLE_HEIGHT = 1e5  # how far a value must exceed those a cell away to be a pole's
_NEARBY = 1024  # floats away: close enough for a smooth curve not to have moved
# Nodes are irregular, so that no wave can keep in step with them and look level.
_SPLIT = 0.5 + (np.sqrt(5) - 2) / 8
_EVEN = (np.arange(_CELLS) + 0.4 * np.sin(np.arange(_CELLS) ** 2)) / _CELLS
_GEOMETRIC = np.geomspace(1e-12, 1, 120)


@dataclass(frozen=True)
class Survey:
    x: Floats  # ascending
    y: Floats  # NaN where the curve is undefined or infinite
    poles: Floats  # each lies in the cell that starts there
    height: float  # of the curve over its data, which sets the size of its rounding
    turns: int  # how often it changes direction


def survey(fitted: FittedCurve, low: float, high: float, budget: Budget) -> Survey:
    curve = fitted.curve

    def charge(x: Floats) -> Floats:
        budget.spend(x.size * (2 * curve.point_work + 20), "the range")
        return x.reshape(1, -1)

    def values(x: Floats) -> Floats:
        return curve.values(charge(x)).reshape(x.shape)

    def slopes(x: Floats) -> Floats:
        return curve.derivative(charge(x), 1).reshape(x.shape)

    first, last = fitted.ends
    x = _first_nodes(fitted, low, high, first, last)
    if not fitted.has_derivative:
        return Survey(x, values(x), np.empty(0), 0.0, 0)  # straight between its landmarks
    # At irregular x: a round one could lie on a pole.
    height = np.nan_to_num(np.abs(values(np.r_[first + (last - first) * _EVEN[::32], last])), posinf=0).max()
    x, y, direction = _resolved(x, values, slopes, height)
    turns = np.flatnonzero(direction[:-1] * direction[1:] < 0)
    # Falling at both ends yet ending higher, or the reverse: the cell holds a jump or a pole.
    against = np.diff(y) * direction[:-1] < -1e-9 * np.abs(y[:-1])
    leaps = np.flatnonzero((direction[:-1] == direction[1:]) & against)
    at_turns = narrow(x[turns], x[turns + 1], lambda at: slopes(at) * direction[turns] > 0)
    at_leaps = narrow(x[leaps], x[leaps + 1], lambda at: (values(at) - y[leaps]) * direction[leaps] >= 0)
    nodes = np.unique(np.concatenate([x, *at_turns, *at_leaps]))
    heights = values(nodes) if len(nodes) > len(x) else y
    # Edges come last, because the curve may overflow at the nodes that were just put beside a pole.
    defined = np.isfinite(heights)
    edges = np.flatnonzero(defined[:-1] != defined[1:])
    at_edges = narrow(nodes[edges], nodes[edges + 1], lambda at: np.isfinite(values(at)) == defined[edges])
    before, after = (np.concatenate(ends) for ends in zip(at_turns, at_edges, at_leaps, strict=True))
    if not len(before):
        return Survey(x, y + 0 * y, x[np.isinf(y)], height, 0)
    cells = (x.searchsorted(before, "right") - 1).clip(0, len(x) - 2)
    # A node may itself lie next to the pole, so the lower of the cell's ends sets the standard.
    standard = np.fmax(np.fmin(np.abs(y[cells]), np.abs(y[cells + 1])), np.nanquantile(np.abs(y), 0.9))
    earlier, left, right = values(np.array([before - _NEARBY * np.abs(np.spacing(before)), before, after]))
    is_pole = np.fmax(np.abs(left), np.abs(right)) > _POLE_HEIGHT * standard
    # A weak pole never gets tall in float64. Unlike a jump, it runs off the other way just before it leaps.
    is_pole |= ((earlier - left) / (right - left) > 1e-3) & (np.abs(right - left) > 1e-6 * height)
    nodes = np.unique(np.concatenate([nodes, *at_edges]))
    heights = values(nodes)
    poles = np.union1d(before[is_pole], nodes[np.isinf(heights)])
    return Survey(nodes, heights + 0 * heights, poles, height, len(turns))


def _first_nodes(fitted: FittedCurve, low: float, high: float, first: float, last: float) -> Floats:
    """Even over the range and over the data, and geometric from their ends, for x that spans decades."""
    offsets = (high - low) * _GEOMETRIC
    marks = np.unique(fitted.curve.landmarks())
    between = (
        marks[:-1, None] + np.diff(marks)[:, None] * np.array([0.25, 0.5, 0.75])[: 3 * fitted.has_derivative]
    )
    # A landmark may be a pole to within rounding. Nodes close on both sides keep it apart from its turns.
    beside = np.spacing(np.maximum(np.abs(marks), last - first)) * _NEARBY
    nodes = np.concatenate(
        [
            [low, high, first, last],
            low + (high - low) * _EVEN,
            first + (last - first) * _EVEN,
            low + offsets,
            first - offsets,
            last + offsets,
            marks,
            *([marks - beside, marks + beside] if fitted.has_derivative else []),
            between.ravel(),
        ]
    )
    return np.unique(nodes[(nodes >= low) & (nodes <= high)])


def _resolved(
    x: Floats, values: Callable[[Floats], Floats], slopes: Callable[[Floats], Floats], height: float
) -> tuple[Floats, Floats, Floats]:
    """Split the cells until doing so shows no more turning points. Gives x, y and the sign of the slope."""

    def turns(direction: Floats) -> int:
        return int(np.count_nonzero(direction[:-1] * direction[1:] < 0))

    nodes = np.array([x, values(x), slopes(x)])
    while nodes.shape[1] <= _MOST_NODES:
        x = nodes[0]
        middles = x[:-1] + np.diff(x) * _SPLIT
        nodes = np.insert(nodes, np.arange(1, len(x)), [middles, values(middles), slopes(middles)], axis=1)
        # On a level stretch the slope is rounding, whose sign would change however fine the cells.
        level = np.abs(nodes[2]) * (x[-1] - x[0]) / len(x) < LEVEL * np.fmax(np.abs(nodes[1]), height)
        direction = np.where(level, 0, np.sign(nodes[2]))
        if turns(direction) <= turns(direction[::2]):
            return x, nodes[1, ::2], direction[::2]
    raise LimitExceeded("The curve turns too often in this range to follow; use a shorter range.", "/range")

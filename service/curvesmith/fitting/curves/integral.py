"""The area under a single curve, and its variance by the delta method."""

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.curves.fitted import FittedCurve
from curvesmith.fitting.curves.survey import survey
from curvesmith.fitting.errors import OutsideDomain

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(5)
_TOLERANCE = 1e-14  # of the whole absolute area, for one cell
_MOST_HALVINGS = 200


def integrate(fitted: FittedCurve, low: float, high: float, budget: Budget) -> tuple[float, float]:
    """The integral and its variance, by adaptive Gauss-Legendre rules over the survey's cells."""
    cells = survey(fitted, low, high, budget)
    if not fitted.has_derivative:  # straight pieces, held level beyond the data
        return _defined(np.trapezoid(fitted.values_at(np.clip(cells.x, *fitted.ends)), cells.x)), np.nan

    def rule(starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
        budget.spend(len(starts) * 5 * (3 * fitted.curve.point_work + 20), memory=400 * len(starts))
        halves = (ends - starts)[:, None] / 2
        return starts[:, None] + halves * (1 + _NODES), halves * _WEIGHTS

    def areas(starts: Floats, ends: Floats) -> Floats:
        x, weights = rule(starts, ends)
        return np.asarray(np.vecdot(fitted.values_at(x), weights))

    wide = np.nextafter(cells.x[:-1], np.inf) < cells.x[1:]  # the others only mark an edge or a turn
    starts, ends = cells.x[:-1][wide], cells.x[1:][wide]
    whole = areas(starts, ends)
    size = _defined(np.abs(whole).sum())
    total, settled = 0.0, []
    for _ in range(_MOST_HALVINGS):
        middles = starts + (ends - starts) / 2
        left, right = areas(starts, middles), areas(middles, ends)
        # A cell too narrow to halve agrees with itself; it is settled only if it no longer matters.
        _defined(
            np.where(
                (middles > starts) & (middles < ends) | (np.abs(whole) <= 1e-7 * size), left + right, np.nan
            ).sum()
        )
        # Cells that go on multiplying are chasing the curve's own rounding, so the tolerance grows with them.
        done = np.abs(left + right - whole) <= _TOLERANCE * size * max(1, 4 * len(starts) / len(cells.x)) ** 2
        total += (left + right)[done].sum()
        settled.append((starts[done], ends[done]))
        if done.all():
            x, weights = rule(*(np.concatenate(side) for side in zip(*settled, strict=True)))
            return total, fitted.variance_of_sum(x.ravel(), weights.ravel())
        starts, ends = np.r_[starts[~done], middles[~done]], np.r_[middles[~done], ends[~done]]
        whole = np.r_[left[~done], right[~done]]
    return _defined(np.nan), np.nan


def _defined(area: float | Floats) -> float:
    if not np.isfinite(area):
        raise OutsideDomain(
            "The curve has a pole or no value (as at a smoother's null edges) somewhere in this range, so it "
            "has no integral there; use a range over which it is finite.",
            "/range",
        )
    return float(area)

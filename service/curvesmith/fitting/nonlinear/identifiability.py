"""The covariance at an optimum, with the directions marked in which the data does not hold it.

A direction is blind if the Jacobian is singular along it, or if the optimum lies at infinity. The second
shows as a nonlinear parameter whose standard error dwarfs its value, while the fit stops being linear
in it within a small share of that error.
"""

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.covariance import DenseCovariance
from curvesmith.fitting.nonlinear.points import Points
from curvesmith.fitting.nonlinear.problem import Problem
from curvesmith.fitting.nonlinear.projection import Linearisation
from curvesmith.fitting.nonlinear.triangles import back_substitute

_SINGULAR = 1e-12
_DWARFS = 100.0
_TRIAL_STEP = 1e-2  # in standard errors
_LEAST_NOISE = 1e7  # times rounding: exact data must not make every tail of an exponential count
_TRIAL_POINTS = 4096


def covariance_of(
    problem: Problem, points: Points, end: Linearisation, held: Flags
) -> tuple[DenseCovariance, Floats]:
    """The covariance of the free parameters and its rank. Those `held`, (series, free), count as known."""
    series, size = end.values.shape
    triangle = end.triangle
    sizes = np.abs(triangle).max(axis=1, initial=0)
    factor = back_substitute(triangle, np.eye(size)[:, None, :] + np.zeros((series, 1))).transpose(1, 2, 0)
    spread = np.abs(factor).max(axis=2, initial=0)
    noise = np.maximum(
        np.sqrt(end.cost / max(points.n - size, 1)), _LEAST_NOISE * end.rounding / np.sqrt(points.n)
    )
    nonlinear = np.array(
        [name in problem.plan.names or name in problem.regrouped for name in problem.bounds], bool
    )
    dwarfed = nonlinear & (spread * noise[:, None] > _DWARFS * np.abs(end.values))
    doubtful = (
        dwarfed | held | ~(spread * sizes < 0.01 / _SINGULAR) | (triangle.diagonal(axis1=1, axis2=2) == 0)
    )
    rank = np.full(series, float(size))
    if not np.count_nonzero(doubtful):
        return DenseCovariance(factor), rank

    rows = np.flatnonzero(doubtful.any(axis=1))
    end, noise, held = end.take(rows), noise[rows, None], held[rows]
    units = 1 / np.where(sizes[rows] > 1e-300, sizes[rows], 1)
    steps, singular = _decompose(end.triangle, units, held)
    seen = singular > _SINGULAR
    errors = steps / np.where(seen, singular, np.inf)[:, None, :] * noise[:, :, None]
    lost = _lost(problem, points.take(rows), end.values, errors, nonlinear, noise)
    # Measured by their own sizes, the parameters of a limiting curve can move without moving the curve.
    limiting = lost.any(axis=1, keepdims=True)
    natural = np.where(
        lost & (end.values != 0), np.abs(end.values) / noise, np.maximum(np.abs(end.values) / noise, units)
    )
    units = np.where(limiting, natural, units)
    steps, singular = _decompose(end.triangle, units, held)
    seen = singular > np.maximum(_SINGULAR * singular[:, :1], np.where(limiting, 2 / _DWARFS, 0))

    blind, scales = np.zeros(factor.shape), np.ones((series, size))
    factor[rows] = steps / np.where(seen, singular, np.inf)[:, None, :]
    blind[rows], scales[rows] = steps * ~seen[:, None, :], units
    rank[rows] = seen.sum(axis=1)
    return (DenseCovariance(factor, blind, scales) if blind.any() else DenseCovariance(factor)), rank


def _decompose(triangle: Floats, units: Floats, held: Flags) -> tuple[Floats, Floats]:
    """Principal directions, as columns, and how far a step along each moves the fit."""
    apart = np.eye(held.shape[1]) * held[:, None, :]
    scaled = np.nan_to_num(triangle * (units * ~held)[:, None, :], posinf=0, neginf=0)
    _, singular, directions = np.linalg.svd(np.concatenate([scaled, apart], axis=1), full_matrices=False)
    return directions.mT * (units * ~held)[:, :, None], singular


def _lost(
    problem: Problem, points: Points, values: Floats, errors: Floats, nonlinear: Flags, noise: Floats
) -> Flags:
    """Which parameters have a standard error that means nothing. `errors` is a factor of the covariance."""
    spread = np.sqrt(np.vecdot(errors, errors))
    rows, columns = np.nonzero(nonlinear & ~(spread <= _DWARFS * np.abs(values)))
    lost = np.zeros(values.shape, bool)
    if rows.size:
        points = points.part(slice(None, None, 1 + points.n // _TRIAL_POINTS)).take(rows)
        step = _TRIAL_STEP * np.matvec(errors[rows], errors[rows, columns] / spread[rows, columns, None])
        none = np.empty((len(rows), 0))
        low, middle, high = (problem.whole.fitted(points, values[rows] + k * step, none) for k in (-1, 0, 1))
        bend = points.weigh(low - 2 * middle + high)
        slope = points.weigh(high - low)
        straight = np.vecdot(bend, bend) < np.vecdot(slope, slope)
        lost[rows, columns] = ~(
            straight & (np.vecdot(slope, slope) < (20 * _TRIAL_STEP * noise[rows, 0]) ** 2)
        )
    return lost

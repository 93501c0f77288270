"""Dense least squares with raw coefficients held or bounded.

A held raw coefficient is a linear constraint on the basis' coefficients, which the null-space method
meets exactly and without leaving the well-conditioned basis (Lawson and Hanson, ch. 20).
"""

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.covariance import DenseCovariance, triangle_of
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.errors import Unresolvable
from curvesmith.fitting.solvers.dense import DenseSolution, augmented_triangle
from curvesmith.fitting.solvers.design import DenseBasis
from curvesmith.fitting.solvers.normal_equations import RANK_TOLERANCE
from curvesmith.fitting.solvers.stiff_weights import narrow_weights, weighted_residuals


def solve_within(basis: DenseBasis, sample: Sample, bounds: Floats, budget: Budget) -> DenseSolution:
    """Bounds are on the raw coefficients; equal ones fix a value. Errors allow for fixed values only."""
    lower, upper = bounds
    narrowed = narrow_weights(sample)
    augmented, free = augmented_triangle(basis, narrowed, budget)
    triangle, target = augmented[:, :-1, :-1], augmented[:, :-1, -1]
    to_raw = np.broadcast_to(free.to_raw, triangle.shape)
    fixed = lower == upper
    coefficients, covariance, rank = _holding(triangle, target, to_raw, fixed, lower)
    raw = np.where(fixed, lower, np.matvec(to_raw, coefficients))
    for place in np.flatnonzero(((raw < lower) | (raw > upper)).any(axis=1)):
        budget.spend(basis.size**4, "the number of bounded coefficients")
        sides = _active_bounds(triangle[place] @ np.linalg.inv(to_raw[place]), target[place], lower, upper)
        held, values = fixed | (sides != 0), np.where(sides > 0, upper, lower)
        one = slice(place, place + 1)
        coefficients[one] = _holding(triangle[one], target[one], to_raw[one], held, values)[0]
        raw[place] = np.clip(np.where(held, values, to_raw[place] @ coefficients[place]), lower, upper)
    fitted = basis.combine(coefficients, sample.x)
    residuals = weighted_residuals(sample, narrowed, fitted)
    return DenseSolution(coefficients, raw, fitted, residuals, covariance, rank, free.to_raw)


def _holding(
    triangle: Floats, target: Floats, to_raw: Floats, held: Flags, values: Floats
) -> tuple[Floats, DenseCovariance, Floats]:
    """Minimise |triangle·a − target| where (to_raw·a)[held] = values[held]."""
    count = int(held.sum())
    rotation, constraints = np.linalg.qr(to_raw[:, held].mT, mode="complete")
    coefficients = np.matvec(rotation[..., :count], np.linalg.solve(constraints[:, :count].mT, values[held]))
    if held.all():
        return coefficients, DenseCovariance(np.zeros(triangle.shape)), np.zeros(1)
    open_directions = rotation[..., count:]
    reduced, rank = DenseCovariance.of_triangle(
        triangle_of(triangle @ open_directions), tolerance=RANK_TOLERANCE
    )
    covariance = reduced.mapped(open_directions)
    orthonormal = triangle @ covariance.factor
    for _ in range(2):  # the second pass removes the first one's rounding
        coefficients += np.matvec(
            covariance.factor, np.vecmat(target - np.matvec(triangle, coefficients), orthonormal)
        )
    return coefficients, covariance, rank


def _active_bounds(design: Floats, target: Floats, lower: Floats, upper: Floats) -> Floats:
    """For each coefficient: −1 or 1 where the optimum lies on its lower or upper bound, else 0."""
    from scipy.optimize import lsq_linear

    free = lower < upper
    target = target - design[:, ~free] @ lower[~free]
    size = np.linalg.norm(target) or 1.0
    units = np.linalg.norm(design[:, free], axis=0) / size
    units[units == 0] = 1
    bounds = lower[free] * units, upper[free] * units
    if not np.isfinite(units).all():
        raise Unresolvable
    sides = np.zeros(len(lower))
    sides[free] = lsq_linear(
        design[:, free] / (units * size), target / size, bounds, "bvls", tol=1e-15
    ).active_mask
    return sides

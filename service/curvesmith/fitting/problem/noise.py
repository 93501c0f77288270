"""Noise models: how much each residual counts, and what it adds to the deviance.

Weights that follow the fitted mean make Gauss-Newton steps those of Fisher scoring (McCullagh and Nelder,
Generalized Linear Models, §2.5).
"""

import math

from curvesmith.fitting.data.distributions import HIGHEST_MEANS, LEAST_MEAN, deviance_of, variance_of
from curvesmith.fitting.intrinsics import pointer
from curvesmith.fitting.kernels import Matrix, Vector, subroutine
from curvesmith.fitting.vectors import dot


@subroutine
def apply_distribution(
    distribution: int, y: Vector, fitted: Vector, residuals: Vector, factors: Vector, deviances: Vector
) -> None:
    """Divide the weighted residuals and their `factors` by the standard deviation at the fitted mean."""
    highest = HIGHEST_MEANS[distribution] - LEAST_MEAN
    for i in range(len(y)):
        mean = LEAST_MEAN if fitted[i] < LEAST_MEAN else highest if fitted[i] > highest else fitted[i]
        variance = variance_of(distribution, mean)
        beyond = (mean - fitted[i]) * (2 * y[i] - mean - fitted[i]) / variance
        deviances[i] = abs(deviance_of(distribution, y[i], mean) + beyond) * factors[i] * factors[i]
        inverse = 1 / math.sqrt(variance)
        residuals[i] *= inverse
        factors[i] *= inverse


@subroutine
def whiten(whitening: Matrix, first_row: int, done: int, values: Vector, history: Vector) -> None:
    """Decorrelate the next `values` of a series in place. `history` holds the `done` ones before them."""
    band = whitening.shape[1]
    for i in range(len(values)):
        row = done + i
        history[row], used = values[i], min(band, row + 1)
        weights = pointer(whitening, (first_row + row + 1) * band - used)
        values[i] = dot(weights, pointer(history, row + 1 - used), used)

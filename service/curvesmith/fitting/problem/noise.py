"""Noise models: how much each residual counts, and what it adds to the deviance.

Weights that follow the fitted mean make Gauss-Newton steps those of Fisher scoring (McCullagh and Nelder,
Generalized Linear Models, §2.5).
"""

import math

from curvesmith.fitting.data.counts import LEAST_MEAN
from curvesmith.fitting.formula.elementary import log
from curvesmith.fitting.intrinsics import pointer
from curvesmith.fitting.kernels import Matrix, Vector, inline, subroutine
from curvesmith.fitting.vectors import dot

NORMAL, POISSON, BINOMIAL = range(3)  # in the order of `Distribution`


@inline
def _count_deviance(count: float, mean: float) -> float:
    return 2 * ((count * log(count / mean) if count > 0 else 0.0) - (count - mean))


@subroutine
def apply_distribution(
    distribution: int, y: Vector, fitted: Vector, residuals: Vector, factors: Vector, deviances: Vector
) -> None:
    """Divide the weighted residuals and their `factors` by the standard deviation at the fitted mean."""
    complement = 1.0 if distribution == BINOMIAL else 0.0  # a proportion counts the other outcome too
    for i in range(len(y)):
        mean = LEAST_MEAN if fitted[i] < LEAST_MEAN else fitted[i]
        mean = 1 - LEAST_MEAN if complement * mean > 1 - LEAST_MEAN else mean
        rest = 1 - complement * mean
        beyond = (mean - fitted[i]) * (2 * y[i] - mean - fitted[i]) / (mean * rest)
        deviance = _count_deviance(y[i], mean) + _count_deviance(1 - complement * y[i], rest) + beyond
        deviances[i] = abs(deviance) * factors[i] * factors[i]
        inverse = 1 / math.sqrt(mean * rest)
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

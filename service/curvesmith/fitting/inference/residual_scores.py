"""Statistics of residuals in order of x that show a pattern, or a trend in their size."""

import math

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.intrinsics import pointer
from curvesmith.fitting.kernels import Matrix, Vector, contiguous, kernel, reduction
from curvesmith.fitting.likelihood import von_neumann_score
from curvesmith.fitting.vectors import dot


def residual_scores(residuals: Floats, x: Floats, fitted: Floats) -> Floats:
    """(3, series): the pattern score, the same with each pair's own variance, and a squared correlation.

    That is the greater of those of √|residual|, which is close to normal, with x and with the fit.
    """
    scores = np.empty((3, len(residuals)))
    _fill_scores(contiguous(residuals), contiguous(x), contiguous(fitted), scores)
    return scores


@reduction
def _mean(values: Vector) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total / len(values)


@kernel
def _fill_scores(residuals: Matrix, x: Matrix, fitted: Matrix, scores: Matrix) -> None:
    n = residuals.shape[1]
    work = np.empty((2, n))
    first, second = pointer(work, 0), pointer(work, n)
    for row in range(len(residuals)):
        own = residuals[row]
        squares = dot(pointer(own, 0), pointer(own, 0), n)
        for i in range(n - 1):
            first[i], second[i] = own[i + 1] - own[i], own[i + 1] * own[i] / squares
        scores[0, row] = von_neumann_score(dot(first, first, n - 1) / squares, n)
        scores[1, row] = _mean(work[1, : n - 1]) * (n - 1) / math.sqrt(dot(second, second, n - 1))
        for i in range(n):
            first[i] = math.sqrt(abs(own[i]))
        mean, scores[2, row] = _mean(work[0]), 0.0
        for i in range(n):
            first[i] -= mean
        for other in (x[row % len(x)], fitted[row]):
            mean = _mean(other)
            for i in range(n):
                second[i] = other[i] - mean
            share = dot(first, second, n) ** 2 / dot(first, first, n) / dot(second, second, n)
            scores[2, row] = share if share > scores[2, row] else scores[2, row]

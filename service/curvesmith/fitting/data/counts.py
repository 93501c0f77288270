"""Variances, deviances and likelihoods of whole samples, under any distribution but the normal."""

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.data.distributions import (
    CODES,
    FAMILIES,
    LEAST_MEAN,
    Distribution,
    deviance_of,
    variance_of,
)
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.kernels import Vector, kernel


@kernel
def _to_variances(code: int, means: Vector) -> None:
    for i in range(len(means)):
        means[i] = variance_of(code, means[i])


@kernel
def _to_deviances(code: int, y: Vector, means: Vector) -> None:
    for i in range(len(means)):
        means[i] = abs(deviance_of(code, y[i], means[i]))


def possible_means(distribution: Distribution, means: Floats) -> Floats:
    return np.ascontiguousarray(means.clip(LEAST_MEAN, FAMILIES[distribution].highest_mean - LEAST_MEAN))


def variance_at(distribution: Distribution, means: Floats) -> Floats:
    """Of a count, or of one trial."""
    variances = possible_means(distribution, means)
    _to_variances(CODES[distribution], variances.ravel())
    return variances


def weights_at(sample: Sample, means: Floats) -> Floats:
    """The inverse variance of each row."""
    return (1 if sample.weights is None else sample.weights) / variance_at(sample.distribution, means)


def deviance_residuals(sample: Sample, fitted: Floats) -> Floats:
    deviances = possible_means(sample.distribution, fitted)
    _to_deviances(CODES[sample.distribution], sample.y.flatten(), deviances.ravel())
    deviances *= 1 if sample.weights is None else sample.weights
    return np.asarray(np.copysign(np.sqrt(deviances), sample.y - fitted))


def saturated_log_likelihood(sample: Sample) -> Floats:
    """Of a curve through every point: (series,). Any other curve's is lower by half its deviance."""
    sizes = np.ones((1, 1)) if sample.weights is None else sample.weights
    return np.asarray(FAMILIES[sample.distribution].saturated(sample.y, sizes).sum(axis=1))

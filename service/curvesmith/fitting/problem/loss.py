"""Robust losses, and the scale and covariance that go with them (Huber, Robust Statistics, ch. 7)."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from curvesmith.fitting.arrays import EPSILON, Floats, row_medians
from curvesmith.fitting.data.sample import Loss, Sample
from curvesmith.fitting.kernels import Matrix, Tensor, Vector, contiguous, inline, kernel
from curvesmith.fitting.likelihood import NORMAL_MEDIAN

LOSSES = get_args(Loss)
SQUARES, HUBER, BISQUARE = range(3)

# Each keeps 95% of the efficiency of least squares under normal errors.
_HUBER_THRESHOLD, _BISQUARE_THRESHOLD = 1.345, 4.685
OUTLYING = 2.5  # scales from the curve, which 1% of normal errors reach
_LEAST_WEIGHT = 1e-30  # solvers need positive weights; this one has no effect
_LEAST_POINTS_FOR_SPIKES = 9  # with fewer, a median of five is mostly edge


@inline
def loss_at(loss: int, square: float) -> tuple[float, float, float]:
    """At a squared residual in units of the scale: the loss, which starts as that square, ψ/u and ψ′."""
    if loss == HUBER:
        size = np.sqrt(square)
        if size <= _HUBER_THRESHOLD:
            return square, 1.0, 1.0
        return _HUBER_THRESHOLD * (2 * size - _HUBER_THRESHOLD), _HUBER_THRESHOLD / size, 0.0
    share = min(square / _BISQUARE_THRESHOLD**2, 1.0)
    return (
        _BISQUARE_THRESHOLD**2 * share * (1 - share + share * share / 3),
        (1 - share) ** 2,
        (1 - share) * (1 - 5 * share),
    )


@kernel
def _tabulate(loss: int, residuals: Matrix, scales: Vector, out: Tensor) -> None:
    for series in range(len(residuals)):
        for i in range(residuals.shape[1]):
            _, out[0, series, i], out[1, series, i] = loss_at(
                loss, (residuals[series, i] / scales[series]) ** 2
            )


def loss_weights(loss: Loss, residuals: Floats, scales: Floats) -> Floats:
    """ψ/u and ψ′ of weighted residuals, (series, n), along a first axis."""
    out = np.empty((2, *residuals.shape))
    _tabulate(LOSSES.index(loss), contiguous(residuals), contiguous(scales), out)
    return out


@dataclass(frozen=True)
class Robustness:
    weights: Floats  # (series, n)
    scale: Floats  # (series,)
    variance_factor: Floats  # (series,): multiplies the unit covariance (Huber's H1)
    curvature: Floats  # (series,): of the loss's sum, beside that of a sum of squares

    @staticmethod
    def of(loss: Loss, residuals: Floats, scales: Floats, rank: Floats) -> "Robustness":
        n, (weights, slopes) = residuals.shape[1], loss_weights(loss, residuals, scales)
        curvature, influence = slopes.mean(axis=1), weights * residuals
        correction = 1 + rank / n * slopes.var(axis=1) / curvature**2
        factor = (correction / curvature) ** 2 * np.vecdot(influence, influence) / (n - rank)
        return Robustness(weights, scales, factor, curvature)


def robust_scale(residuals: Floats, weighted_y: Floats) -> Floats:
    """(series,). When most points lie exactly on the curve, it is that of rounding and not zero."""
    rounding = 8 * EPSILON * np.abs(weighted_y).mean(axis=1) + 1e-300
    return np.asarray(np.maximum(row_medians(np.abs(residuals))[:, 0] / NORMAL_MEDIAN, rounding))


def downweighted(sample: Sample, weights: Floats) -> Sample:
    weights = np.maximum(weights, _LEAST_WEIGHT)
    return sample.reweighted(weights if sample.weights is None else weights * sample.weights)


def without_spikes(sample: Sample) -> tuple[Sample, Sample]:
    """The sample with each point that stands far from its four neighbours pulled in, and with it muted.

    Least squares would follow such spikes, and a search would settle on one.
    """
    if sample.x.ndim == 3 or sample.n < _LEAST_POINTS_FOR_SPIKES:
        return sample, sample
    y = sample.in_order(sample.y)
    padded = np.pad(y, ((0, 0), (2, 2)), "reflect")
    a, b, c, d, e = (padded[:, k : k + sample.n] for k in range(5))
    low = np.maximum(np.minimum(a, b), np.minimum(d, e))
    high = np.minimum(np.maximum(a, b), np.maximum(d, e))
    jumps = y - np.clip(c, np.minimum(low, high), np.maximum(low, high))  # from the median of the five
    if sample.order is not None:
        np.put_along_axis(jumps, np.broadcast_to(sample.order, y.shape), jumps.copy(), axis=1)
    share = np.maximum(np.abs(jumps) / (OUTLYING * robust_scale(np.diff(y, axis=1), y)[:, None]), 1) ** -2
    return sample.with_y(sample.y - jumps * (1 - share)), downweighted(sample, share**2)

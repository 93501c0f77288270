"""Residual blocks: the series of a problem, with their noise model and loss, as kernels read them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from curvesmith.fitting.arrays import Floats, Ints
from curvesmith.fitting.data.distributions import CODES
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.kernels import IntMatrix, Matrix, Vector, contiguous

# The columns of `Blocks.spans`: a block's number of points, and where it starts in each array.
COUNT, X_START, Y_START, WEIGHT_START, WHITENING_START = range(5)

_NONE, _NO_WHITENING = np.empty(0), np.empty((0, 0))


class Blocks(NamedTuple):
    """Series lie end to end, and those that have the same x or weights share them.

    Unused arrays are empty.
    """

    x: Matrix  # (variables, points)
    y: Vector
    spans: IntMatrix  # one row for each block
    root_weights: Vector = _NONE
    x_sigma: Vector = _NONE  # laid out like y
    whitening: Matrix = _NO_WHITENING  # as `Sample.whitening`
    distribution: int = 0  # its entry in `CODES`
    loss: int = 0  # its place in `Loss`
    loss_scales: Vector = _NONE  # one for each block

    def take(self, which: Ints) -> "Blocks":
        scales = self.loss_scales[which] if len(self.loss_scales) else _NONE
        return self._replace(spans=self.spans[which], loss_scales=scales)


def by_variable(x: Floats) -> Floats:
    """An array shaped like `Sample.x`, as (variables, 1 or series, n)."""
    return x[None] if x.ndim == 2 else np.moveaxis(x, 2, 0)


def stacked(x: Floats, y: Floats, root_weights: Floats | None, whitenings: int = 1) -> Blocks:
    """Series of one length. x is (variables, 1 or series, n), and the weights are (1 or series, n)."""
    shares = x.shape[1] == 1, root_weights is None or len(root_weights) == 1, whitenings == 1
    return Blocks(
        contiguous(x).reshape(len(x), -1),
        contiguous(y).ravel(),
        (_few_spans if len(y) == 1 else _spans)(len(y), y.shape[1], *shares),
        _NONE if root_weights is None else contiguous(root_weights).ravel(),
    )


def _spans(series: int, n: int, shares_x: bool, shares_weights: bool, shares_whitening: bool) -> Ints:
    spans = np.outer(np.arange(series) * n, [0, not shares_x, 1, not shares_weights, not shares_whitening])
    spans[:, COUNT] = n
    return spans


_few_spans = lru_cache(maxsize=1024)(_spans)


def blocks_of(samples: Sequence[Sample]) -> Blocks:
    """Every series of the samples, under least squares. A robust loss is added once it has a scale."""
    parts = [_of_sample(sample) for sample in samples]
    if len(parts) == 1:
        return parts[0]
    sizes = [(0, part.x.shape[1], len(part.y), len(part.root_weights), len(part.whitening)) for part in parts]
    band = max(part.whitening.shape[1] for part in parts)
    return Blocks(
        np.concatenate([part.x for part in parts], axis=1),
        np.concatenate([part.y for part in parts]),
        np.concatenate(
            [part.spans + start for part, start in zip(parts, np.cumsum(sizes, 0) - sizes, strict=True)]
        ),
        np.concatenate([part.root_weights for part in parts]),
        np.concatenate([part.x_sigma for part in parts]),
        np.concatenate(
            [np.pad(part.whitening, ((0, 0), (band - part.whitening.shape[1], 0))) for part in parts]
        ),
        parts[0].distribution,
    )


def _of_sample(sample: Sample) -> Blocks:
    whitening = sample.whitening
    roots = None if sample.weights is None or whitening is not None else np.sqrt(sample.weights)
    blocks = stacked(by_variable(sample.x), sample.y, roots, 1 if whitening is None else len(whitening))
    if sample.is_plain:
        return blocks
    return blocks._replace(
        x_sigma=_NONE
        if sample.x_sigma is None
        else np.broadcast_to(sample.x_sigma, sample.y.shape).flatten(),
        whitening=_NO_WHITENING
        if whitening is None
        else contiguous(whitening).reshape(-1, whitening.shape[2]),
        distribution=CODES[sample.distribution],
    )

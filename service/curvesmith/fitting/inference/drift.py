"""Whether values that should be independent still drift: a variance ratio test (Lo and MacKinlay, 1988).

Slow drift under the noise of single readings hardly shows between neighbours, but it does in sums of many.
"""

import math
from collections.abc import Sequence

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.kernels import Matrix, contiguous, kernel

LONGER = 3  # each window than the last
_WINDOWS = 14
_FEWEST_WINDOWS = 5  # side by side in a series


def drift_scores(stacks: Sequence[Floats], is_pooled: bool) -> Floats:
    """The normal score of the worst window: for each series of one stack, or one for all of a pool."""
    parts = [np.zeros((len(values), _WINDOWS)) for values in stacks]
    for values, scores in zip(stacks, parts, strict=True):
        _fill_scores(contiguous(values), scores)
    if not is_pooled:
        return np.asarray(parts[0].max(axis=1))
    scores = np.concatenate(parts)
    return np.asarray(
        (scores.sum(axis=0) / np.sqrt(np.maximum((scores != 0).sum(axis=0), 1))).max(keepdims=True)
    )


@kernel
def _fill_scores(values: Matrix, scores: Matrix) -> None:
    n = values.shape[1]
    running = np.zeros(n + 1)
    for series in range(len(values)):
        squares, length = 0.0, 1
        for i in range(n):
            running[i + 1] = running[i] + values[series, i]
            squares += values[series, i] ** 2
        for window in range(scores.shape[1]):
            length *= LONGER
            if length * _FEWEST_WINDOWS > n or not squares > 0:
                break
            total, count = 0.0, 0
            for i in range(0, n - length + 1, 1 + length // 8):
                total, count = total + (running[i + length] - running[i]) ** 2, count + 1
            # The ratio is about χ²/ν with ν = 1.5·n/length, whose cube root is about normal.
            ratio, variance = total * n / (count * length * squares), 2 * length / (13.5 * n)
            scores[series, window] = (ratio ** (1 / 3) - 1 + variance) / math.sqrt(variance)

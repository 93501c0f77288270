"""Finds peaks, dips and steps that are too narrow for a basis spread evenly over long data.

A criterion such as AICc weighs a feature against the cost of resolving the whole range as finely, so it
erases a peak of any height once the data is long enough. A scan over all places and widths does not
(Arias-Castro, Donoho and Huo, IEEE Trans. Inf. Theory 51, 2005).
"""

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.likelihood import NORMAL_MEDIAN

_CONTRAST = np.array([-1.0, -1, 2, 2, -1, -1])  # of neighbouring blocks; a straight line gives zero
_LEAST_BLOCKS = 100  # at each width: enough to take the noise from, and to call a feature narrow
_THRESHOLD = 7.0  # standard deviations; among five million points, noise reaches 5.5
_MOST_FEATURES = 200  # each costs a few milliseconds
_MOST_SHARE = 0.3  # of the rows; features that cover more are the signal's ordinary detail
_REACH = 8  # blocks on each side; a Gaussian scores highest on blocks of about its standard deviation
_SAMPLED_CONTRASTS = 2000  # their median then has an error of 3%
_RESOLUTION = 1e-9  # of y's range: stands for the noise of data that has none
_MEDIAN_WINDOW = 5  # removes runs of one or two wild points, which are outliers and not features


def find_features(y: Floats, weights: Floats | None) -> list[slice]:
    """The rows of each feature, for y in order of x. They do not overlap."""
    if not len(_significant_contrasts(y, weights)):
        return []
    from scipy.ndimage import median_filter

    found = _significant_contrasts(median_filter(y, _MEDIAN_WINDOW, mode="mirror"), weights, y)
    _, middles, widths = found[np.argsort(-found[:, 0], kind="stable")].T
    covered = np.zeros(len(y) + 2, np.bool_)
    for _ in range(_MOST_FEATURES):
        if not len(middles):
            break
        middle, width = int(middles[0]), int(widths[0])
        reach = _REACH * width + _MEDIAN_WINDOW
        covered[1:-1][max(middle - reach, 0) : middle + reach] = True
        apart = np.abs(middles - middle) > 3 * widths + 2 * width  # the others only see the same feature
        middles, widths = middles[apart], widths[apart]
    if len(middles) or covered.mean() > _MOST_SHARE:
        return []
    return [slice(*ends) for ends in np.flatnonzero(np.diff(covered)).reshape(-1, 2).tolist()]


def _significant_contrasts(y: Floats, weights: Floats | None, raw: Floats | None = None) -> Floats:
    """Rows of (score, middle row, block width): where two blocks differ from the two on each side.

    Each width takes its noise from its own contrasts in `raw`, so correlated noise raises the bar.
    """
    variances = None if weights is None else np.median(weights) / weights
    found, width, least = [np.empty((0, 3))], 1, _RESOLUTION * np.ptp(y)
    while len(y) >= _LEAST_BLOCKS:
        contrasts = _contrasts(y, variances)
        noisy = contrasts if raw is None else _contrasts(raw, variances)
        sampled = noisy[:: 1 + len(noisy) // _SAMPLED_CONTRASTS]
        noise = max(np.partition(sampled, len(sampled) // 2)[len(sampled) // 2] / NORMAL_MEDIAN, least)
        if len(places := np.flatnonzero(contrasts > _THRESHOLD * noise)):
            scores = contrasts[places] / noise
            found.append(np.column_stack([scores, (places + 3) * width, np.full(len(places), width)]))
        del contrasts, noisy, sampled  # as large as the data
        y, width = _pairs(y), 2 * width
        raw, variances = (None if each is None else _pairs(each) for each in (raw, variances))
    return np.concatenate(found)


def _contrasts(sums: Floats, variances: Floats | None) -> Floats:
    contrasts: Floats = np.correlate(sums, _CONTRAST)
    if variances is not None:
        contrasts /= np.sqrt(np.correlate(variances, _CONTRAST**2))
    return np.abs(contrasts, out=contrasts)


def _pairs(blocks: Floats) -> Floats:
    return blocks[:-1:2] + blocks[1::2]

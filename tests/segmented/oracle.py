"""Joined lines the slow way: dense least squares on hinge functions."""

from itertools import combinations, product

import numpy as np

from tests.service import fit


def segmented(x, y, segments="auto", **request):
    return fit(x=x, y=y, model={"type": "segmented", "segments": segments}, **request)


def joined_lines(x, slopes, breaks, intercept=0):
    return intercept + slopes[0] * x + np.maximum(x[:, None] - breaks, 0) @ np.diff(slopes)


def ss_residual(x, y, breaks, weights=1.0):
    design = np.column_stack([np.ones(len(x)), x, np.maximum(x[:, None] - breaks, 0)])
    roots = np.sqrt(weights) * np.ones(len(x))
    residuals = y - design @ np.linalg.lstsq(design * roots[:, None], y * roots)[0]
    return np.sum(weights * residuals**2)


def least_ss_residual(x, y, count, weights=1.0):
    """Each break is at a distinct x, or where lines that may jump there happen to cross."""
    roots = np.sqrt(weights) * np.ones(len(x))
    least = np.inf
    for at, loose in product(combinations(np.unique(x)[:-1], count), product([0, 1], repeat=count)):
        across = x[:, None] - at
        design = np.column_stack([np.ones(len(x)), x, np.maximum(across, 0), (across > 0) * loose])
        bends, jumps = np.linalg.lstsq(design * roots[:, None], y * roots)[0][2:].reshape(2, count)
        breaks = np.clip(np.nan_to_num(at - jumps * loose / bends), x.min(), x.max())
        least = min(least, ss_residual(x, y, breaks, weights))
    return least

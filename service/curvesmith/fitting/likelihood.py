"""Information criteria and tests on residuals: what both the engines' choices and the metrics rest on."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.kernels import inline

_NEGLIGIBLE = 1e-10  # residuals this small beside y are rounding, which has patterns of its own
NORMAL_MEDIAN = 0.6745  # of |z|, for a standard normal z
MEDIAN_SQUARE = NORMAL_MEDIAN**2


def is_rounding(sums: Mapping[str, Floats]) -> Flags:
    """Whether a fit's residuals are no more than that."""
    size = sums["ss_total"] + sums["weight"] * sums["mean"] ** 2
    return ~(sums["ss_residual"] > _NEGLIGIBLE**2 * size)


def deviance(ss_residual: Floats, n: Floats | int, known_variance: bool) -> Floats:
    """−2 log L of Gaussian errors, less Σ log(weights), which no model changes."""
    if known_variance:
        return ss_residual + n * math.log(math.tau)
    per_point: Floats = np.log(math.tau * ss_residual / n) + 1
    return n * per_point


def criteria(
    deviances: Floats, rank: Floats, n: Floats | int, known_variance: bool
) -> tuple[Floats, Floats, Floats]:
    """AIC, AICc and BIC as R counts them: an estimated variance is a parameter. AICc may be infinite."""
    count = rank if known_variance else rank + 1
    aic = deviances + 2 * count
    return aic, aic + 2 * count * (count + 1) / np.maximum(n - count - 1, 0), deviances + count * np.log(n)


def pattern_score(residuals: Floats) -> Floats:
    """How far residuals in order of x, (series, n), run together: near N(0, 1) or lower for pure noise.

    It is von Neumann's ratio (Ann. Math. Stat. 12, 1941), standardised. Fitting only lowers it.
    """
    n = residuals.shape[1]
    steps = residuals[:, 1:] - residuals[:, :-1]
    return np.asarray(_standardised(np.vecdot(steps, steps) / np.vecdot(residuals, residuals), n))


def _standardised(ratio: Any, n: int) -> Any:
    return (2.0 - ratio) * (((n * n - 1) / max(n - 2, 1)) ** 0.5 / 2)


von_neumann_score = inline(_standardised)


@lru_cache(maxsize=1024)
def t_quantile(confidence: float, dof: float) -> float:
    """The half-width of a two-sided interval, in standard errors."""
    return -float(special.stdtrit(dof, (1 - confidence) / 2))

"""The warning that a few rows hold nearly all the weight.

Weights that fall steadily over many decades, as under 1/y² along a dilution series, are sound. So the few
must stand apart from the rest by a step that is unlike any other.
"""

from collections.abc import Iterator

import numpy as np

from curvesmith.fitting.errors import Notice
from curvesmith.fitting.inference.flagged_rows import series_by_rows
from curvesmith.fitting.inference.result import Fit

_FEW, _FEW_SHARE = 10, 0.25  # rows, and of all rows
_NEARLY_ALL = 0.95
_STEP = 100.0  # from the lightest of the few to the next row, and beside the largest step among the rest
_NEIGHBOURS = 4
_MISS = 0.5  # of y


def check_dominance(fit: Fit) -> Iterator[Notice]:
    sample, rule = fit.rows.sample, fit.method.weight_rule or ""
    assert sample.weights is not None
    weights, heaviest = sample.weights, sample.weights.max(axis=1)
    few = min(_FEW, max(1, int(_FEW_SHARE * sample.n)))
    may_dominate = (heaviest > _STEP * weights.min(axis=1)) & (
        few * heaviest > _NEARLY_ALL * weights.sum(axis=1)
    )
    if sample.n < 3 or not may_dominate.any():
        return
    order = np.argsort(-weights, axis=1, kind="stable")
    ordered = np.take_along_axis(weights, order, axis=1)
    steps = ordered[:, :-1] / ordered[:, 1:]
    last = steps[:, :few].argmax(axis=1, keepdims=True)
    is_heavy = np.arange(sample.n) <= last
    step = steps[:, :few].max(axis=1)
    dominate = (step >= _STEP) & (np.vecdot(ordered, is_heavy) >= _NEARLY_ALL * ordered.sum(axis=1))
    stand_apart = step >= _STEP * np.where(is_heavy[:, :-1], 1, steps).max(axis=1)
    if follows_y := "y" in rule or "fit" in rule:
        # A y that is lost in the noise, as a blank's is, says nothing of its own error.
        sizes, misses = (
            np.abs(np.take_along_axis(each, order, axis=1))
            for each in (sample.y, sample.y - fit.solution.fitted)
        )
        nearby = np.take_along_axis(
            misses, np.minimum(last + 1 + np.arange(_NEIGHBOURS), sample.n - 1), axis=1
        )
        noise = np.maximum(misses / _MISS, _MISS * nearby.min(axis=1, keepdims=True))
        stand_apart |= ((noise > sizes) & is_heavy).any(axis=1) & (not sample.log_scale)
    flagged = np.broadcast_to(dominate & stand_apart, sample.series)
    if not flagged.any():
        return
    heavy = np.zeros(weights.shape)
    np.put_along_axis(heavy, order, is_heavy, axis=1)
    if not follows_y:
        advice = "Check that their errors really are so small."
    elif "fit" in rule:
        advice = (
            "If they are blanks, whose scatter does not vanish with the curve, exclude them or send sigma."
        )
    else:
        advice = f'If they are blanks, exclude them or use the weights "{rule.replace("y", "fit")}".'
    for series, rows in series_by_rows(fit, flagged, heavy):
        yield Notice(
            "dominant_rows",
            f"A few rows, listed in `rows`, hold nearly all the weight, so the curve obeys them at the cost "
            f"of the rest. {advice}",
            series,
            rows=rows,
        )

"""What makes a series unfit for any model, said in terms of the rows that were sent."""

from collections.abc import Iterator

import numpy as np

from curvesmith.fitting.arrays import Flags, any_along
from curvesmith.fitting.data.distributions import FAMILIES
from curvesmith.fitting.data.extremes import are_moderate
from curvesmith.fitting.data.observations import Failures, Preparation, Rows
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.errors import FitError, OutsideDomain, TooFewPoints
from curvesmith.fitting.kernels import contiguous

LARGEST = 1e150  # squares of anything beyond this, or under its inverse, leave float64


def without(rows: Rows, faults: Failures, failures: Failures) -> list[Rows]:
    """The series that have none of the `faults`, if there are any. The others go into `failures`."""
    if not faults:
        return [rows]
    failures.update({int(rows.sent.indices[place]): fault for place, fault in faults.items()})
    sound = np.setdiff1d(np.arange(rows.sample.series), list(faults))
    return [rows.take(sound)] if sound.size else []


def faults_of_one_x(rows: Rows) -> Failures:
    """The series whose points all have the same x, which can fix no more than one coefficient."""
    sample, (low, high) = rows.sample, rows.sample.x_range
    if not (places := flagged(low == high if low.ndim == 1 else ~any_along(low != high), sample)):
        return {}
    if sample.n == 1:
        return dict.fromkeys(places, _too_few(rows))
    detail = f"All {sample.n:,} points have the same x; a curve needs at least 2 distinct x."
    if sample.axis.origin != 0 and not sample.axis.has_dates:
        detail += " Subtracting x_origin may have rounded them together."
    return dict.fromkeys(places, TooFewPoints(detail, "/x"))


def _too_few(rows: Rows) -> TooFewPoints:
    return TooFewPoints(
        f"A curve needs at least 2 usable points, and {rows.sample.n} of {rows.sent.y.shape[1]:,} rows can "
        "be used. Send more points; rows with a null or a zero weight, excluded, or outside fit_range do not "
        "count."
    )


def flagged(bad: Flags, sample: Sample) -> list[int]:
    """The places of the series that have any flag."""
    if not np.count_nonzero(bad):
        return []
    return np.flatnonzero(np.broadcast_to(any_along(bad.reshape(len(bad), -1)), sample.series)).tolist()


def faults_of(rows: Rows, how: Preparation) -> Iterator[tuple[int, FitError]]:
    sample = rows.sample
    if not sample.n:
        yield from dict.fromkeys(range(sample.series), _too_few(rows)).items()
        return
    if how.log_scale:
        rule, advice = 'fit_scale "log" needs y above 0', 'Leave them out, or use fit_scale "linear".'
        yield from _rows_outside(rows, sample.y <= 0, "y", rule, advice)
    if how.weight_rule and sample.weights is not None:
        rule = f"The weight {how.weight_rule} cannot be infinite or negative"
        bad = ~((sample.weights > 0) & (sample.weights < np.inf))
        if "y" in how.weight_rule:
            # Leaving out the zeros of counts would bias the curve upward.
            advice = f'Use the weights "{how.weight_rule.replace("y", "fit")}"'
            advice += ', or for counts distribution "poisson"; both keep such rows.'
        else:
            advice = "Leave them out, or send an array of weights."
        yield from _rows_outside(rows, bad, how.weight_rule[2], rule, advice)
    if how.distribution != "normal":
        for bad, rule, advice in FAMILIES[how.distribution].violations(sample.y, sample.weights):
            yield from _rows_outside(rows, bad, "y", rule, advice)
    if rows.sent.y_covariance is not None and sample.weights is not None:
        rule, advice = "A variance in y_covariance must be above 0", "Correct its diagonal."
        yield from _rows_outside(rows, np.isinf(sample.weights), "y_covariance", rule, advice)

    sized = {
        "x": sample.x if sample.x.ndim == 2 else np.maximum(-sample.x_range[0], sample.x_range[1]),
        "y": sample.y,
    }
    if sample.weights is not None and not how.log_scale:
        sized["y over its error"] = (np.abs(sample.y).max(axis=1) * np.sqrt(sample.weights.max(axis=1)))[
            :, None
        ]
    for name, values in sized.items():
        # Each column of x has a unit of its own.
        each = values.reshape(-1, 1) if name == "x" and sample.x.ndim == 3 else values
        if are_moderate(contiguous(each), LARGEST):
            continue
        size = np.abs(each).max(axis=1).reshape(len(values), -1)
        for place in flagged((size > LARGEST) | ((size > 0) & (size < 1 / LARGEST)), sample):
            detail = (
                f"The largest {name} must be between {1 / LARGEST:g} and {LARGEST:g} in size, or its square "
                "leaves float64. Send it in another unit."
            )
            yield place, OutsideDomain(detail, f"/{name[0]}")


def _rows_outside(
    rows: Rows, bad: Flags, field: str, rule: str, advice: str
) -> Iterator[tuple[int, FitError]]:
    if places := flagged(bad, rows.sample):
        flags = np.broadcast_to(rows.restore(bad.astype(float), 0.0), rows.sent.y.shape)
        for place in places:
            count = int(flags[place].sum())
            first, pointer = rows.sent.locate(field, int(flags[place].argmax()))
            detail = f"{rule}, which fails at {count:,} rows, the first at index {first}. {advice}"
            yield place, OutsideDomain(detail, pointer)

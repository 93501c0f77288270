"""From rows as sent to samples: the one place that drops rows, converts dates and resolves weights."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats, any_along, take_series
from curvesmith.fitting.data import whitening
from curvesmith.fitting.data.axis import Axis, Position, is_dates, read_dates
from curvesmith.fitting.data.faults import faults_of, flagged, without
from curvesmith.fitting.data.observations import (
    Failures,
    Observations,
    Preparation,
    Rows,
    kept_rows,
    rule_weights,
)
from curvesmith.fitting.data.sample import OUTPUT, Sample
from curvesmith.fitting.errors import InvalidRequest, OutsideDomain


def choose_axis(groups: Sequence[Observations], origin: Position | None) -> Axis:
    """The origin that was asked for; by default zero, or the earliest date."""
    dated = {is_dates(group.x) for group in groups if group.x.size}
    if len(dated) > 1:
        raise InvalidRequest("Some series have dates as x and some have numbers; use one kind for all.", "/x")
    if origin is None:
        return axis_from_least(groups) if True in dated else Axis()
    if isinstance(origin, str) != (True in dated):
        raise InvalidRequest(
            "x_origin must be a date when x holds dates, and a number otherwise.", "/x_origin"
        )
    if groups[0].x.ndim == 3 and origin != 0:
        raise InvalidRequest("x_origin needs a single x; subtract it from the columns instead.", "/x_origin")
    return Axis(read_dates([origin], "/x_origin")[0] if isinstance(origin, str) else origin)


def axis_from_least(groups: Sequence[Observations]) -> Axis:
    least = np.fmin.reduce([np.fmin.reduce(group.x, axis=None) for group in groups if group.x.size])
    return Axis(least if isinstance(least, np.datetime64) else float(least))


def prepare(sent: Observations, how: Preparation, axis: Axis, failures: Failures) -> Iterator[Rows]:
    """Samples of equal length. A series that cannot be fitted goes into `failures` instead."""
    x = axis.to_model(sent.x, "/x")
    if x.ndim == 3 and (how.fit_range or "x" in (how.weight_rule or "")):
        raise InvalidRequest(
            "fit_range and the weights 1/x and 1/x^2 need a single x, not several columns.", "/x"
        )
    if axis.has_dates and "x" in (how.weight_rule or ""):
        raise InvalidRequest(f"The weights {how.weight_rule} have no meaning for dates.", "/weights")
    if how.sorts and x.ndim == 3:
        raise InvalidRequest(
            'correlation "ar1" follows the distance in a single x; send one column.', "/correlation"
        )
    sent = _with_weights(sent)
    used, dropped = _usable(sent, x, how.fit_range, axis)
    if used is None or len(used) == 1:
        yield from _checked(sent, x, used, dropped, how, axis, failures)
        return
    counts = used.reshape(len(used), len(sent.outputs) or 1, -1).sum(axis=2)
    for count in np.unique(counts, axis=0):
        which = np.flatnonzero((counts == count).all(axis=1))
        lost = None if dropped is None else take_series(dropped, which)
        yield from _checked(sent.take(which), take_series(x, which), used[which], lost, how, axis, failures)


def _with_weights(sent: Observations) -> Observations:
    if sent.y_covariance is not None:
        return replace(sent, sigma=whitening.errors_of(sent.y_covariance))
    if sent.trials is None:
        return sent
    weights = sent.trials if sent.weights is None else sent.trials * sent.weights
    return replace(sent, y=sent.y / sent.trials, weights=weights, trials=None)


def _usable(
    sent: Observations, x: Floats, fit_range: Sequence[Position] | None, axis: Axis
) -> tuple[Flags | None, Flags | None]:
    dropped: Any = None
    for values in (x, sent.y, sent.sigma, sent.weights, sent.x_sigma):
        if values is None:
            continue
        missing = ~(values > 0) if values is sent.weights else np.isnan(values)
        if np.count_nonzero(missing):
            missing = any_along(missing, 2) if missing.ndim == 3 else missing
            dropped = missing if dropped is None else dropped | missing
    outside = sent.set_aside
    if fit_range is not None:
        low, high = axis.to_model(fit_range, "/fit_range")
        if low > high:
            raise InvalidRequest("fit_range must be [low, high], with the lower end first.", "/fit_range")
        beyond = (x < low) | (x > high)
        outside = beyond if outside is None else outside | beyond
    if outside is None:
        return (None, None) if dropped is None else (~dropped, dropped)
    return (~outside, None) if dropped is None else (~(outside | dropped), dropped & ~outside)


def _checked(
    sent: Observations,
    x: Floats,
    used: Flags | None,
    dropped: Flags | None,
    how: Preparation,
    axis: Axis,
    failures: Failures,
) -> Iterator[Rows]:
    count = sent.y.shape[1]
    kept_x, order = kept_rows(x, used, count), None
    if how.sorts and (kept_x[:, 1:] < kept_x[:, :-1]).any():
        order, used = (
            np.lexsort(np.broadcast_arrays(kept_x, _output_places(sent, used))),
            np.ones((1, count), bool) if used is None else used,
        )
        kept_x = np.take_along_axis(kept_x, order, axis=1)
    y = kept_rows(sent.y, used, count, order)
    weights = None
    if sent.sigma is not None:
        sigma = kept_rows(sent.sigma, used, count, order)
        weights = (y / sigma) ** 2 if how.log_scale else 1 / sigma**2
    elif sent.weights is not None:
        weights = kept_rows(sent.weights, used, count, order)
    elif how.weight_rule and not how.weights_follow_fit:
        weights = rule_weights(how.weight_rule, kept_x, y, axis)
    x_sigma = None if sent.x_sigma is None else kept_rows(sent.x_sigma, used, count, order)
    sample = Sample(
        kept_x,
        y,
        weights,
        axis,
        sent.variables,
        False,
        sent.sigma is not None or how.distribution != "normal",
        x_sigma,
        how.distribution,
        loss=how.loss,
        settings=how.settings,
    )
    rows = Rows(sent, x, used, dropped, _of_outputs(sample, sent, used) if sent.outputs else sample, order)
    faults = dict(reversed(list(faults_of(rows, how))))  # a series' first fault is the one to tell
    for sound in without(rows, faults, failures):
        if how.log_scale:
            sound = replace(sound, sample=replace(sound.sample, y=np.log(sound.sample.y), log_scale=True))
        yield from (sound,) if sent.y_covariance is None else _whitened(sound, failures)


def _whitened(rows: Rows, failures: Failures) -> list[Rows]:
    sample, sent = rows.sample, rows.sent
    assert sent.y_covariance is not None
    kept = kept_rows(np.arange(sent.y.shape[1])[None], rows.used, sent.y.shape[1])
    count = sample.series if sample.log_scale else max(len(kept), len(sent.y_covariance))
    bands, is_unsound = np.zeros((count, sample.n, sample.n)), np.zeros(count, bool)
    for place in range(count):
        own = kept[place % len(kept)]
        matrix = sent.y_covariance[place % len(sent.y_covariance)][np.ix_(own, own)]
        if sample.log_scale:
            matrix = matrix / np.outer(sent.y[place, own], sent.y[place, own])
        band = whitening.of_covariance(matrix)
        bands[place], is_unsound[place] = 0 if band is None else band, band is None
    fault = OutsideDomain(
        "y_covariance must be symmetric and positive definite, with no nulls, over the rows that are fitted. "
        "If some y follows exactly from the others, leave it out with exclude.",
        "/y_covariance",
    )
    faults: Failures = dict.fromkeys(flagged(is_unsound, sample), fault)
    return without(replace(rows, sample=replace(sample, whitening=bands)), faults, failures)


def _output_places(sent: Observations, used: Flags | None) -> Floats:
    count, outputs = sent.y.shape[1], len(sent.outputs) or 1
    return kept_rows(np.arange(outputs, dtype=np.float64).repeat(count // outputs)[None], used, count)


def with_outputs(x: Floats, sent: Observations, used: Flags | None) -> Floats:
    """The x of the used rows, with each row's output as a last variable."""
    x = np.atleast_3d(x)
    column = np.broadcast_to(_output_places(sent, used)[..., None], (*x.shape[:2], 1))
    return np.concatenate([x, column], axis=2)


def _of_outputs(sample: Sample, sent: Observations, used: Flags | None) -> Sample:
    """With each row's output as a further variable, by which one formula gives them all."""
    variables = (*sample.variables, OUTPUT)
    return replace(sample, x=with_outputs(sample.x, sent, used), variables=variables, outputs=sent.outputs)

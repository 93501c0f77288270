"""The front door: observations and a model in, finished fits out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from curvesmith.fitting.arrays import Flags
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.data.axis import Axis
from curvesmith.fitting.data.faults import faults_of_one_x, without
from curvesmith.fitting.data.observations import Failures, Observations, Rows
from curvesmith.fitting.data.preparation import axis_from_least, prepare
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.data.whitening import errors_of
from curvesmith.fitting.errors import (
    FAULTS_OF_DATA,
    FitError,
    InvalidRequest,
    OriginTooFar,
    OutsideDomain,
    UndefinedAtRows,
    Unresolvable,
)
from curvesmith.fitting.inference.metrics import pooled
from curvesmith.fitting.inference.result import Fit, Method
from curvesmith.fitting.inference.serial import (
    allowing_for_correlation,
    decorrelated,
    estimate_correlation,
    with_serial,
)
from curvesmith.fitting.inference.time_series import faults_of_replicates
from curvesmith.fitting.model import Feature, Model, Solution
from curvesmith.fitting.models.correlated_shifts import fit_with_shifts, needs_shifts
from curvesmith.fitting.models.reweighting import fit_by_reweighting
from curvesmith.fitting.models.serial_choice import chosen_under_correlation
from curvesmith.fitting.models.variance_weights import Fitter, fit_to_fixed_point
from curvesmith.fitting.problem.loss import downweighted

_VARIANCE_POWERS: dict[str | None, int] = {"1/fit": 1, "1/fit^2": 2}


@dataclass(frozen=True)
class Outcome:
    fits: list[Fit]
    failures: Failures  # by the series' place in the request; a fit may hold such a series too

    @property
    def origin_too_far(self) -> bool:
        return any(isinstance(fault, OriginTooFar) for fault in self.failures.values())


def require_support(model: Model, asked: Mapping[Feature, str]) -> None:
    """`asked` maps each feature that a request uses to the pointer of the field that asks for it."""
    for feature, pointer in asked.items():
        if feature not in model.supports:
            what = {"columns": "several columns of x", "extend": 'extrapolate "extend"'}.get(feature, feature)
            raise InvalidRequest(
                f"The model {model.type} does not support {what}. Leave that out, or choose a model that "
                "lists it under `supports` in GET /v1/models.",
                pointer,
            )


def fit_series(
    model: Model, groups: Sequence[Observations], method: Method, axis: Axis, budget: Budget
) -> Outcome:
    """Fit every series; one that cannot be fitted fails alone."""
    failures: Failures = {}
    if method.removes_outliers:
        groups = _with_outliers_found(model, groups, method, axis, budget, failures)
    budget.spend(25 * sum(group.y.size for group in groups))
    prepared = [rows for group in groups for rows in prepare(group, method, axis, failures)]
    stacks = [stack for rows in prepared for stack in _suited(model, rows, budget, failures)]
    if method.correlation == "ar1":
        stacks = [
            rest for rows in stacks for rest in without(rows, faults_of_replicates(rows.sample), failures)
        ]
    fits = _fit_stacks(model, stacks, method, budget, failures)
    may_be_serial = method.correlation == "ar1" or (axis.has_dates and method.correlation == "auto")
    if may_be_serial and model.chooses_flexibility:
        fits = [_chosen_again(model, fit, budget) for fit in fits]
    if method.correlation == "ar1":
        fits = [
            fit for problem in _problems(fits) for fit in _fit_decorrelated(model, problem, budget, failures)
        ]
    elif may_be_serial and "correlation" in model.supports:
        fits = [fit for problem in _problems(fits) for fit in allowing_for_correlation(problem, budget)]
    for fit in fits:
        for place, fault in fit.solution.failures.items():
            failures[int(fit.rows.sent.indices[place])] = _naming_rows(fault, fit.rows, place)
    return Outcome(fits, failures)


def _chosen_again(model: Model, fit: Fit, budget: Budget) -> Fit:
    """The size is chosen by least squares, under the weights that the noise model and the loss ended with."""
    sample, solution, weights = fit.rows.sample, fit.solution, fit.weights
    if sample.series > 1 or sample.whitening is not None or solution.failures:
        return fit
    if fit.robustness is not None:
        weights = downweighted(replace(sample, weights=weights), fit.robustness.weights).weights
    plain = replace(sample, weights=weights, x_sigma=None, distribution="normal", loss="squares")
    chosen = chosen_under_correlation(model, plain, solution, budget)
    is_plain = sample.is_plain and sample.loss == "squares" and not fit.method.weights_follow_fit
    if chosen is solution or is_plain:
        return replace(fit, solution=chosen)
    power = _VARIANCE_POWERS.get(fit.method.weight_rule)
    rows = replace(fit.rows, sample=replace(sample, weights=None)) if power else fit.rows
    refits = fit_apart(chosen.model, rows, fit.method, budget, {}, power)
    return next((each for each in refits if not each.solution.failures), fit)


def _problems(fits: list[Fit]) -> list[list[Fit]]:
    """Fits that share parameters have one noise, and so one correlation."""
    return [fits] if fits and fits[0].pool else [[fit] for fit in fits]


def _with_outliers_found(
    model: Model,
    groups: Sequence[Observations],
    method: Method,
    axis: Axis,
    budget: Budget,
    failures: Failures,
) -> list[Observations]:
    """The series that a robust fit succeeds on, with its outliers marked."""
    loss = "bisquare" if method.loss == "squares" else method.loss
    robust = replace(method, loss=loss, removes_outliers=False, correlation="none")
    # An outlier is a row that stands out, and whitening would spread it over its neighbours.
    alone = [
        replace(group, sigma=errors_of(group.y_covariance), y_covariance=None)
        if group.y_covariance is not None
        else group
        for group in groups
    ]
    outcome = fit_series(model, alone, robust, axis, budget)
    # A robust scale that never quite settles has still shown which rows stand out.
    failures |= {index: fault for index, fault in outcome.failures.items() if fault.pointer != "/loss"}
    found: dict[int, Flags] = {}
    for fit in outcome.fits:
        assert fit.outliers is not None
        found.update(zip(fit.rows.sent.indices.tolist(), fit.outliers, strict=True))
    marked = []
    for group in groups:
        sound = group.take(np.flatnonzero(~np.isin(group.indices, list(failures))))
        if len(sound.indices):
            marked.append(
                replace(sound, outliers=np.array([found[index] for index in sound.indices.tolist()]))
            )
    return marked


def _fit_decorrelated(model: Model, plain: list[Fit], budget: Budget, failures: Failures) -> Iterator[Fit]:
    """Generalised least squares, with the correlation that the residuals of plain fits show."""
    method, serials = plain[0].method, estimate_correlation(plain, budget)
    pairs = zip(plain, serials, strict=True)
    stacks = [replace(fit.rows, sample=decorrelated(fit, serial)) for fit, serial in pairs]
    if model.chooses_flexibility and len(plain) == 1:
        model = plain[0].solution.model
    for place, fit in enumerate(_fit_stacks(model, stacks, method, budget, failures)):
        source = place if method.shared else 0
        series = plain[source].rows.sent.indices.searchsorted(fit.rows.sent.indices)
        yield with_serial(fit, serials[source].take(series))


def _naming_rows(fault: FitError, rows: Rows, place: int) -> FitError:
    if not isinstance(fault, UndefinedAtRows):
        return fault
    indices = (
        rows.take(slice(place, place + 1)).restore(fault.rows[None].astype(np.float64), 0.0)[0].nonzero()[0]
    )
    first, pointer = rows.sent.locate("x", int(indices[0]))
    return OutsideDomain(
        f"{fault.detail} at {len(indices):,} of the rows, the first at index {first}. Look for a "
        "logarithm, a root or a division there, and leave those rows out or change the formula.",
        pointer,
    )


def fit_one(
    model: Model, sent: Observations, method: Method, axis: Axis, movable: bool, budget: Budget
) -> Fit:
    """Fit a single series, or raise why not. A `movable` origin goes to the least x where it must."""
    outcome = fit_series(model, [sent], method, axis, budget)
    if movable and model.origin_may_move and outcome.origin_too_far:
        outcome = fit_series(model, [sent], method, axis_from_least([sent]), budget)
    for fault in outcome.failures.values():
        raise fault
    return outcome.fits[0]


def _suited(model: Model, rows: Rows, budget: Budget, failures: Failures) -> list[Rows]:
    """The rows as this model takes them."""
    if "columns" not in model.supports and rows.sample.variables != ("x",):
        rows = replace(rows, sample=replace(rows.sample, variables=("x",)))
    faults = faults_of_one_x(rows)
    if faults and model.has_one_unknown(rows.sample, budget):
        x = rows.sample.x  # at 0, most terms vanish
        faults = {place: fault for place, fault in faults.items() if not x[place % len(x)].all()}
    return without(rows, faults, failures)


def _fit_stacks(
    model: Model, stacks: list[Rows], method: Method, budget: Budget, failures: Failures
) -> list[Fit]:
    power = _VARIANCE_POWERS.get(method.weight_rule)
    if method.shared:
        return _fit_together(model, stacks, method, budget, power)
    return [fit for rows in stacks for fit in fit_apart(model, rows, method, budget, failures, power)]


def fit_apart(
    model: Model, rows: Rows, method: Method, budget: Budget, failures: Failures, power: int | None = None
) -> Iterator[Fit]:
    """Each series of the sample as it stands, unless its variance is to be a `power` of the fit."""
    sample = rows.sample
    follows_fit = power is not None or _needs_weights_for_counts(model, sample)
    # Reweighting gives each series weights of its own.
    has_own_weights = follows_fit or _needs_weights_for_loss(model, sample)
    if sample.series > 1 and (
        needs_shifts(sample) or not model.stacks(sample.reweighted(sample.y) if has_own_weights else sample)
    ):
        for place in range(sample.series):
            budget.check_time("the number of series")
            yield from fit_apart(model, rows.take(slice(place, place + 1)), method, budget, failures, power)
        return

    def fitter(samples: Sequence[Sample], previous: Sequence[Solution] | None) -> list[Solution]:
        chosen = previous[0].model if previous else model
        if _needs_weights_for_loss(chosen, samples[0]):
            return [fit_by_reweighting(chosen, samples[0], budget)]
        return [chosen.refit(samples[0], previous[0], budget) if previous else model.fit(samples[0], budget)]

    shifting = _with_shifts(fitter, sample, method, budget)
    try:
        if follows_fit:
            (final,), (solution,) = fit_to_fixed_point([sample], power, shifting, budget)
            rows = replace(rows, sample=final) if power else rows
        else:
            solution = shifting([sample], None)[0]
    except FAULTS_OF_DATA as fault:
        failures.update(dict.fromkeys(rows.sent.indices.tolist(), fault))
    except np.linalg.LinAlgError:
        if sample.series == 1:
            failures[int(rows.sent.indices[0])] = Unresolvable()
            return
        for half in slice(sample.series // 2), slice(sample.series // 2, None):  # to find the one at fault
            yield from fit_apart(model, rows.take(half), method, budget, failures, power)
    else:
        yield Fit(rows, solution, method)


def _with_shifts(fitter: Fitter, sample: Sample, method: Method, budget: Budget) -> Fitter:
    if not needs_shifts(sample):
        return fitter
    return lambda samples, _: fit_with_shifts(samples, fitter, method.correlation == "ar1", budget)


def _needs_weights_for_loss(model: Model, sample: Sample) -> bool:
    return sample.loss != "squares" and sample.whitening is None and not model.fits_loss(sample)


def _needs_weights_for_counts(model: Model, sample: Sample) -> bool:
    """Correlated counts have no deviance to minimise, only estimating equations (Liang and Zeger, 1986)."""
    return sample.distribution != "normal" and (sample.whitening is not None or not model.fits_loss(sample))


def _fit_together(
    model: Model, stacks: list[Rows], method: Method, budget: Budget, power: int | None
) -> list[Fit]:
    if not stacks:
        return []
    samples = [rows.sample for rows in stacks]

    def fitter(samples: Sequence[Sample], _: object = None) -> list[Solution]:
        return model.fit_shared(samples, method.shared, budget)

    shifting = _with_shifts(fitter, samples[0], method, budget)
    if power is not None or _needs_weights_for_counts(model, samples[0]):
        finals, solutions = fit_to_fixed_point(samples, power, shifting, budget)
        stacks = (
            [replace(rows, sample=final) for rows, final in zip(stacks, finals, strict=True)]
            if power
            else stacks
        )
    else:
        solutions = shifting(samples, None)
    fits = [Fit(rows, solution, method) for rows, solution in zip(stacks, solutions, strict=True)]
    if all(len(fit.solution.failures) == fit.rows.sample.series for fit in fits):
        return fits
    sums = overall_sums(fits)
    pool = sums.get("chi_squared", sums["misfit"])[0], sums["n"][0] - sums["rank"][0], sums["rank"][0]
    return [replace(fit, pool=pool) for fit in fits]


def overall_sums(fits: Sequence[Fit]) -> dict[str, np.ndarray]:
    """The sums of all series that did not fail, as those of one problem."""
    parts = []
    for fit in fits:
        series = fit.rows.sample.series
        sound = np.setdiff1d(np.arange(series), list(fit.solution.failures))
        parts.append({name: np.broadcast_to(values, series)[sound] for name, values in fit.sums.items()})
    return pooled(parts)

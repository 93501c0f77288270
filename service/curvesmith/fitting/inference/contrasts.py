"""Each series' coefficients and derived quantities against those of a reference series.

Series that are fitted apart are independent and have a variance each, so their difference has Welch's
degrees of freedom. Series with shared parameters covary through those, and have one variance.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from curvesmith.fitting.arrays import SIDES, Flags, Floats, Ints
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.covariance import DenseCovariance
from curvesmith.fitting.inference.derived import derived_quantities
from curvesmith.fitting.inference.estimates import Estimates, with_derived
from curvesmith.fitting.inference.result import Fit


@dataclass(frozen=True)
class Quantities:
    """Estimates with their errors taken apart. Arrays are (series, names)."""

    names: tuple[str, ...]
    values: Floats
    own_errors: Floats  # the part that is independent between series
    loadings: Floats  # (series, names, shared): the rest, on independent errors that all series have
    keeps_sign: Flags  # whether the whole interval is on the value's side of zero
    dof: Floats  # (series,)


@dataclass(frozen=True)
class Contrast:
    """One entry a series. NaN stands for undefined, and an open end is infinite."""

    values: Floats
    errors: Floats
    intervals: Floats
    p_values: Floats  # against a difference of 0, or a ratio of 1


def quantities_of(fit: Fit, found: Estimates, asked: Mapping[str, str], budget: Budget) -> Quantities:
    solution, uncertainty = fit.solution, fit.curve.uncertainty
    assert uncertainty is not None
    own, loadings = found.errors, np.zeros((*found.values.shape, 0))
    if solution.shared_columns:
        assert isinstance(uncertainty.covariance, DenseCovariance)
        gradient = with_derived(fit, derived_quantities(solution, asked, budget), budget)[1]
        spread = gradient.values @ uncertainty.covariance.factor
        spread = spread * np.sqrt(uncertainty.variance_factor)[:, None, None]
        apart, loadings = np.split(spread, [-solution.shared_columns], axis=2)
        own = np.hypot.reduce(apart, axis=2, initial=0.0) + 0 * found.errors
    nearest = np.where(found.values > 0, found.intervals[..., 0], -found.intervals[..., 1])
    dof = np.broadcast_to(uncertainty.dof, len(own))
    return Quantities(found.names, found.values, own, loadings, nearest >= 0, dof)


def against_reference(
    stacks: Sequence[tuple[Ints, Quantities]], sound: Flags, reference: int, confidence: float, pooled: bool
) -> Iterator[tuple[str, Contrast, Contrast]]:
    """Each quantity's name, difference and ratio. `stacks` come with their series' places."""
    every = _gathered(stacks, sound)
    for k, name in enumerate(every.names):
        pair = _Pair(
            every.values[:, k], every.own_errors[:, k], every.loadings[:, k], every.dof, reference, pooled
        )
        yield name, pair.difference(confidence), pair.ratio(every.keeps_sign[:, k], confidence)


def _gathered(stacks: Sequence[tuple[Ints, Quantities]], sound: Flags) -> Quantities:
    """Of all series, with NaN for one that failed or has no such coefficient."""
    names = dict.fromkeys(name for _, stack in stacks for name in stack.names)
    columns, shape = {name: k for k, name in enumerate(names)}, (len(sound), len(names))
    values, own, dof = np.full(shape, np.nan), np.full(shape, np.nan), np.full(len(sound), np.nan)
    loadings = np.zeros((*shape, max(stack.loadings.shape[2] for _, stack in stacks)))
    keeps_sign = np.zeros(shape, bool)
    for places, stack in stacks:
        cells = np.ix_(places, np.array([columns[name] for name in stack.names], np.intp))
        values[cells], own[cells], keeps_sign[cells] = stack.values, stack.own_errors, stack.keeps_sign
        loadings[..., : stack.loadings.shape[2]][cells], dof[places] = stack.loadings, stack.dof
    values[~sound] = own[~sound] = np.nan
    return Quantities(tuple(names), values, own, loadings, keeps_sign, dof)


@dataclass(frozen=True)
class _Pair:
    """One quantity: a in each series, and b in the reference."""

    values: Floats
    own_errors: Floats
    loadings: Floats
    dof: Floats
    reference: int
    pooled: bool

    def difference(self, confidence: float) -> Contrast:
        values = self.values - self.values[self.reference]
        errors, dof = self._error_of(np.ones(len(values)))
        widths = _quantile(dof, confidence) * errors
        return Contrast(values, errors, values[:, None] + widths[:, None] * SIDES, _p(values / errors, dof))

    def ratio(self, keeps_sign: Flags, confidence: float) -> Contrast:
        """On the log scale where neither quantity can change its sign, and otherwise by Fieller's theorem."""
        b = self.values[self.reference]
        ratios = self.values / (b or np.nan)
        errors, dof = self._error_of(ratios)
        errors = errors / abs(b)
        relative = errors / np.abs(ratios)
        on_log_scale = keeps_sign & keeps_sign[self.reference] & (ratios != 0)
        widths = np.copysign(_quantile(dof, confidence) * relative, ratios)
        intervals = np.where(
            (on_log_scale | (errors == 0))[:, None],
            ratios[:, None] * np.exp(np.where(errors == 0, 0, widths)[:, None] * SIDES),
            self._fieller(ratios, errors, _quantile(dof, confidence)),
        )
        p_values = np.where(
            on_log_scale & (ratios > 0),
            _p(np.log(ratios) / relative, dof),
            self.difference(confidence).p_values,
        )
        return Contrast(ratios, errors, intervals, p_values + 0 * ratios)

    def _error_of(self, factors: Floats) -> tuple[Floats, Floats]:
        """The standard error of a − factors·b, and its degrees of freedom."""
        of_a, of_b = self.own_errors, np.abs(factors) * self.own_errors[self.reference]
        common = self.loadings - factors[:, None] * self.loadings[self.reference]
        errors = np.hypot(np.hypot(of_a, of_b), np.hypot.reduce(common, axis=1, initial=0.0))
        errors[self.reference] *= 0
        if self.pooled:
            return errors, self.dof
        dof = 1 / ((of_a / errors) ** 4 / self.dof + (of_b / errors) ** 4 / self.dof[self.reference])
        return errors, np.where(errors > 0, dof, self.dof)

    def _fieller(self, ratios: Floats, errors: Floats, quantile: Floats) -> Floats:
        """The r at which a − r·b is within `quantile` errors of zero: a quadratic in r − ratio."""
        b = self.values[self.reference]
        own, loadings = self.own_errors[self.reference] / b, self.loadings[self.reference] / b
        curvature = 1 - quantile**2 * (own**2 + loadings @ loadings)
        shift = quantile**2 * (ratios * own**2 - (self.loadings / b - ratios[:, None] * loadings) @ loadings)
        reach = np.sqrt(shift**2 + curvature * (quantile * errors) ** 2)
        ends = ratios[:, None] + (shift[:, None] + reach[:, None] * SIDES) / curvature[:, None]
        # When b may be zero, no ratio is too large in either direction.
        ends[(curvature <= 0) & (errors >= 0)] = SIDES * np.inf
        return np.asarray(ends)


def _quantile(dof: Floats, confidence: float) -> Floats:
    return np.asarray(-special.stdtrit(dof, (1 - confidence) / 2))


def _p(scores: Floats, dof: Floats) -> Floats:
    return np.asarray(2 * special.stdtr(dof, -np.abs(scores)))

"""A finished fit: an engine's solution joined to its rows and to an estimate of the noise."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.covariance import Gradient
from curvesmith.fitting.curves.fitted import FittedCurve, Scatter, Uncertainty
from curvesmith.fitting.data.counts import variance_at
from curvesmith.fitting.data.distributions import has_trials
from curvesmith.fitting.data.observations import Preparation, Rows, WeightRule, rule_weights
from curvesmith.fitting.data.preparation import with_outputs
from curvesmith.fitting.data.sample import Correlation
from curvesmith.fitting.data.whitening import whitened
from curvesmith.fitting.inference.metrics import LEAST_DOF, Metrics, metrics_of, sums_of
from curvesmith.fitting.inference.outliers import find_outliers
from curvesmith.fitting.likelihood import is_rounding
from curvesmith.fitting.model import Solution
from curvesmith.fitting.problem.loss import Robustness


@dataclass(frozen=True)
class Method(Preparation):
    """How to fit, whatever the model."""

    shared: tuple[str, ...] = ()
    correlation: Correlation = "auto"
    removes_outliers: bool = False

    @property
    def confidence(self) -> float:
        return self.settings.confidence

    @property
    def scale_errors(self) -> bool:
        return self.settings.scale_errors


@dataclass(frozen=True)
class Fit:
    rows: Rows
    solution: Solution
    method: Method
    pool: tuple[float, float, float] | None = None  # with shared parameters, the whole's χ², dof and rank

    @property
    def robustness(self) -> Robustness | None:
        return self.solution.robustness

    @property
    def has_known_scale(self) -> bool:
        return self.rows.sample.known_variance and not self.method.scale_errors and self.robustness is None

    @cached_property
    def weighted_residuals(self) -> Floats:
        """On the fitted scale, for the sample's rows; zero where a smoother gives no value."""
        if self.solution.weighted_residuals is not None:
            return self.solution.weighted_residuals
        sample = self.rows.sample
        residuals = sample.y - self.solution.fitted
        if self.solution.covariance is None:
            np.nan_to_num(residuals, copy=False)
        return residuals if sample.weights is None else residuals * np.sqrt(sample.weights)

    @property
    def weights(self) -> Floats | None:
        """The inverse variances that the fit ended with, up to a factor."""
        effective = self.solution.effective_weights
        return self.rows.sample.weights if effective is None else effective

    @property
    def marginal_residuals(self) -> Floats:
        """Each over its own error, whatever the correlation; for counts, Pearson's."""
        residuals = self.rows.sample.y - self.solution.fitted
        return residuals if self.weights is None else residuals * np.sqrt(self.weights)

    @cached_property
    def fitted(self) -> Floats:
        """In the units of y, for the sample's rows."""
        return np.exp(self.solution.fitted) if self.method.log_scale else self.solution.fitted

    @cached_property
    def residuals(self) -> Floats:
        """In the units of y, for every row that was sent. Excluded rows and outliers have theirs too."""
        rows = self.rows
        residuals = rows.restore(rows.keep(rows.sent.y) - self.fitted)
        if (set_aside := rows.sent.set_aside) is None:
            return residuals
        x = rows.x if not rows.sent.outputs else with_outputs(rows.x, rows.sent, None)
        is_null = np.isnan(x)
        values = self.solution.curve.values(np.where(is_null, rows.sample.x[:, :1], x))
        has_x = ~(is_null if is_null.ndim == 2 else is_null.any(axis=2))
        return np.where(set_aside & has_x, rows.sent.y - values, residuals)

    @cached_property
    def outliers(self) -> Flags | None:
        """Among the rows that were sent: those removed, or those that stand out of a robust fit."""
        if self.rows.sent.outliers is not None or self.robustness is None:
            return self.rows.sent.outliers
        found = find_outliers(self.rows.sample, self.weighted_residuals, self.solution.rank, self.leverage)
        return self.rows.restore(found.astype(np.float64), 0.0) > 0

    def has_noise(self) -> Flags:
        """The series that were fitted, and whose residuals are more than rounding."""
        has_noise = ~is_rounding(self.sums) & (self.sums["n"] - self.sums["rank"] >= 1)
        has_noise[list(self.solution.failures)] = False
        return has_noise

    def leverage(self) -> Floats:
        """Of the sample's rows; for a nonlinear model, in its tangent plane."""
        sample, solution = self.rows.sample, self.solution
        if solution.serial is not None and solution.serial.independent is not None:
            return self.as_independent().leverage()
        if sample.whitening is None:
            variances = self.curve.unit_variances(sample.x, self.fitted)
            return np.minimum(variances * (1 if self.weights is None else self.weights), 1)
        assert solution.covariance is not None
        slopes = solution.curve.gradient(sample.x).dense(solution.curve.coefficients.shape[1])
        if sample.log_scale:
            slopes = slopes / self.fitted[..., None]
        elif sample.distribution != "normal":
            slopes = slopes / np.sqrt(variance_at(sample.distribution, self.fitted))[..., None]
        whitening = sample.whitening if solution.effective_whitening is None else solution.effective_whitening
        return np.minimum(solution.covariance.variances(Gradient(whitened(whitening, slopes))), 1)

    def as_independent(self) -> "Fit":
        """The least-squares fit as it was before its errors allowed for correlation."""
        serial = self.solution.serial
        if serial is None or serial.independent is None:
            return self
        return replace(self, solution=replace(self.solution, covariance=serial.independent, serial=None))

    @cached_property
    def sums(self) -> Metrics:
        return sums_of(self.rows, self.solution, np.vecdot(self.weighted_residuals, self.weighted_residuals))

    @cached_property
    def metrics(self) -> dict[str, Any]:
        slope = self.solution.slope
        return self.metrics_from(
            self.sums, self.solution.estimates[:, self.solution.names.index(slope)] if slope else None
        )

    def metrics_from(self, sums: Metrics, slopes: Floats | None = None) -> dict[str, Any]:
        return metrics_of(
            sums,
            slopes=slopes,
            through_origin=self.solution.through_origin,
            known_variance=self.rows.sample.known_variance,
            robust=self.robustness is not None,
            noise_parameters=int(self.method.correlation == "ar1"),
        )

    @cached_property
    def curve(self) -> FittedCurve:
        sample, supports = self.rows.sample, self.solution.model.supports
        return FittedCurve(
            self.solution.curve,
            sample.axis,
            sample.variables,
            sample.x_range,
            self._uncertainty(),
            self.method.confidence,
            extends="extend" in supports,
            has_derivative="derivative" in supports,
        )

    def _uncertainty(self) -> Uncertainty | None:
        if self.solution.covariance is None:
            return None
        sample, sums, serial = self.rows.sample, self.sums, self.solution.serial
        misfit, dof = sums.get("chi_squared", sums["misfit"]), sums["n"] - sums["rank"]
        if self.pool is not None:
            misfit, dof = (np.full(sample.series, value) for value in self.pool[:2])
        dof = np.where(dof > LEAST_DOF, dof, np.nan)
        if self.robustness is not None:
            factor, unit = self.robustness.variance_factor + 0 * dof, self.robustness.scale**2
        elif self.has_known_scale:
            factor = unit = np.ones(sample.series)
            dof = np.array([np.inf])
        else:
            factor = unit = misfit / dof
        if serial is not None:
            dof = np.where(serial.inverse_dof > 0, 1 / (1 / dof + serial.inverse_dof), dof)
            unit = unit * serial.unit_variance
        if sample.x_sigma is not None and sample.weights is not None and (rule := self.method.weight_rule):
            # The weights were scaled to stand in the right ratio to the errors in x.
            unit = unit * np.median(
                rule_weights(rule, sample.x, self.fitted, sample.axis) / sample.weights, axis=1
            )
        return Uncertainty(
            self.solution.covariance,
            factor,
            unit,
            dof,
            self._inherited_scatter(),
            self.rows.sent.sigma is not None,
            sample.log_scale,
            sample.distribution,
        )

    def _inherited_scatter(self) -> Scatter:
        sent = self.rows.sent
        if sent.sigma is not None:
            return Scatter(sigma=sent.sigma) if sent.sigma.shape[1] == 1 else Scatter()
        if sent.weights is None:
            # For a new reading, a rule in y is taken at the curve too.
            rule = self.method.weight_rule
            return Scatter(weights=cast(WeightRule, rule.replace("fit", "y")) if rule else 1.0)
        trials = self.rows.sample.weights if has_trials(self.method.distribution) else None
        if trials is not None and (trials == trials.flat[0]).all():
            return Scatter(weights=float(trials.flat[0]))
        return Scatter()

"""A curve with all that is needed to use it without its data."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from curvesmith.fitting.arrays import Floats, Ints, blocks
from curvesmith.fitting.covariance import Covariance, Gradient
from curvesmith.fitting.curve import Curve
from curvesmith.fitting.data.axis import Axis
from curvesmith.fitting.data.counts import variance_at
from curvesmith.fitting.data.distributions import Distribution
from curvesmith.fitting.data.observations import WeightRule, rule_weights
from curvesmith.fitting.likelihood import t_quantile


@dataclass(frozen=True)
class Scatter:
    """What is known of how readings scatter. Nothing is, after errors that were given point by point."""

    sigma: Floats | float | None = None
    weights: Floats | float | WeightRule | None = None

    @property
    def is_known(self) -> bool:
        return self.sigma is not None or self.weights is not None

    def take(self, points: Ints) -> "Scatter":
        """That of the chosen points, where it is given point by point."""
        sigma, weights = (
            values[points] if isinstance(values, np.ndarray) and values.ndim else values
            for values in (self.sigma, self.weights)
        )
        assert not isinstance(sigma, str)
        return Scatter(sigma, weights)


@dataclass(frozen=True)
class Uncertainty:
    covariance: Covariance
    variance_factor: Floats  # (series,): turns the unit covariance into the real one
    unit_variance: Floats  # (series,): of a reading with weight 1, on the fitted scale
    dof: Floats  # (1 or series,): infinite when the variance is known
    scatter: Scatter  # what new readings inherit
    from_sigma: bool  # the fit's weights were 1/sigma², so `unit_variance` corrects a sigma
    log_scale: bool
    distribution: Distribution = "normal"

    def quantile(self, confidence: float) -> Floats:
        """The half-width of a two-sided interval, in standard errors."""
        if len(self.dof) == 1 or (self.dof == self.dof[0]).all():
            return np.array([t_quantile(confidence, float(self.dof[0]))]).repeat(len(self.dof))
        return np.asarray(-special.stdtrit(self.dof, (1 - confidence) / 2))


@dataclass(frozen=True)
class FittedCurve:
    curve: Curve
    axis: Axis
    variables: tuple[str, ...]
    x_range: tuple[Floats, Floats]  # as Sample.x_range
    uncertainty: Uncertainty | None
    confidence: float
    extends: bool  # whether it has a meaning beyond the data
    has_derivative: bool

    @property
    def ends(self) -> tuple[float, float]:
        """The data's range, for a single curve of one variable."""
        return float(self.x_range[0][0]), float(self.x_range[1][0])

    @property
    def span(self) -> float:
        """The width of that range. A one-point calibration has none, so its distance from 0 stands in."""
        low, high = self.ends
        return high - low or abs(low) or 1.0

    def values_at(self, x: Floats) -> Floats:
        """A single curve's values, in the shape of x."""
        return self.curve.values(x.reshape(1, -1)).reshape(x.shape)

    def slopes_at(self, x: Floats) -> Floats:
        return self.curve.derivative(x.reshape(1, -1), 1).reshape(x.shape)

    def variance_of_sum(self, x: Floats, weights: Floats) -> float:
        """Of a weighted sum of a single curve's values, by the delta method."""
        if self.uncertainty is None:
            return np.nan
        count = self.curve.coefficients.shape[1]
        total = np.zeros(count)
        for part in blocks(len(x), min(count, 64)):
            gradient = self.curve.gradient(x[None, part])
            if gradient.first is None:
                total += weights[part] @ gradient.values[0]
            else:
                places = gradient.first[:, None] + np.arange(gradient.values.shape[-1])
                terms = weights[part, None] * gradient.values[0]
                total += np.bincount(places.ravel(), terms.ravel(), count)[:count]
        unit = self.uncertainty.covariance.variances(Gradient(total[None, None]))
        return float(unit[0, 0] * self.uncertainty.variance_factor[0])

    def unit_variances(self, x: Floats, y: Floats) -> Floats:
        """gᵀCg of the curve at x, where its values are y, on the fitted scale."""
        assert self.uncertainty is not None
        variances = np.empty(y.shape)
        width = self.curve.gradient(x[:, :1]).values.shape[-1]
        for part in blocks(x.shape[1], width * len(y)):
            variances[:, part] = self.uncertainty.covariance.variances(self.curve.gradient(x[:, part]))
        return variances / y**2 if self.uncertainty.log_scale else variances

    def curve_variances(self, x: Floats, y: Floats) -> Floats:
        assert self.uncertainty is not None
        return self.unit_variances(x, y) * self.uncertainty.variance_factor[:, None]

    def reading_variances(self, x: Floats, y: Floats, scatter: Scatter | None) -> Floats | None:
        """The variance of new readings about the curve, on the fitted scale; None when it is unknown."""
        assert self.uncertainty is not None
        scatter = scatter or self.uncertainty.scatter
        unit = self.uncertainty.unit_variance[:, None]
        if scatter.sigma is not None:
            sigma = scatter.sigma / y if self.uncertainty.log_scale else np.asarray(scatter.sigma)
            return sigma**2 * (unit if self.uncertainty.from_sigma else 1.0)
        if self.uncertainty.distribution != "normal":
            unit = unit * variance_at(self.uncertainty.distribution, y)
        if isinstance(scatter.weights, str):
            weights = rule_weights(scatter.weights, x, y, self.axis)
            return unit / np.where(weights > 0, weights, np.nan)
        return None if scatter.weights is None else unit / scatter.weights

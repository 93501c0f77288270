"""A curve's values, bands and derivatives at given x, under a policy for x beyond the data."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats, Ints
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.curves.fitted import FittedCurve, Scatter
from curvesmith.fitting.data.counts import possible_means, variance_at
from curvesmith.fitting.data.distributions import FAMILIES, Distribution
from curvesmith.fitting.errors import InvalidRequest, Notice, OutsideDomain

Policy: TypeAlias = Literal["extend", "hold", "null", "error"]
Band: TypeAlias = tuple[Floats, Floats]

# A line may pass through a mean of 0, where a band of its logarithm has no end. In asymptotic half-widths:
_MOST_STRETCH = 10.0

UNKNOWN_SCATTER = Notice(
    "no_prediction_band",
    "The fit had errors point by point, so the scatter of a new reading is unknown. Give its sigma "
    "or weights; a proportion's weight is its number of trials.",
)


@dataclass(frozen=True)
class Wanted:
    bands: bool = False
    derivative: int | None = None
    extrapolate: Policy | None = None
    scatter: Scatter | None = None


@dataclass(frozen=True)
class Prediction:
    y: Floats  # (series, m)
    outside: Flags | None  # (1 or series, m); None when no x is beyond the data
    confidence: Band | None = None
    prediction: Band | None = None
    derivative: Floats | None = None


def policy_for(fitted: FittedCurve, asked: Policy | None) -> Policy:
    if asked == "extend" and not fitted.extends:
        raise InvalidRequest(
            'A smoother has no formula to extend; use extrapolate "hold", "null" or "error".'
        )
    return asked or ("extend" if fitted.extends else "hold")


def predict(
    fitted: FittedCurve, x: Floats, wanted: Wanted, budget: Budget, known: Floats | None = None
) -> Prediction:
    """x may hold NaN. `known` holds the values at x, when x is the sample's and they are at hand."""
    policy = policy_for(fitted, wanted.extrapolate)
    if wanted.bands and fitted.uncertainty is None:
        raise InvalidRequest("A smoother has no bands; use a spline, which does.")
    if wanted.derivative and (x.ndim == 3 or not fitted.has_derivative):
        raise InvalidRequest("A derivative needs a single x and a model that has one, such as a spline.")
    passes = (known is None) + 5 * wanted.bands + 2 * bool(wanted.derivative)
    size = len(fitted.curve.coefficients) * x.shape[1]
    work = passes * (size * (fitted.curve.point_work + 5))
    budget.spend(work, "the number of predictions", memory=16 * passes * size)

    outside = void = None
    if known is None:
        x, outside, void = _confined(fitted, x, policy)
    y = fitted.curve.values(x) if known is None else known
    if void is not None:
        y = np.where(void, np.nan, y)
    derivative = None
    if wanted.derivative:
        derivative = fitted.curve.derivative(x, wanted.derivative) + 0 * y
        if policy == "hold" and outside is not None:
            derivative = np.where(outside, 0 * y, derivative)
    if not wanted.bands:
        return Prediction(y, outside, derivative=derivative)
    of_curve = fitted.curve_variances(x, y)
    of_reading = fitted.reading_variances(x, y, wanted.scatter)
    prediction = None if of_reading is None else band(fitted, y, of_curve, of_reading)
    return Prediction(y, outside, band(fitted, y, of_curve), prediction, derivative)


def band(fitted: FittedCurve, y: Floats, of_curve: Floats, of_reading: Floats | None = None) -> Band:
    """From the variance of the curve, and for a prediction band that of a new reading."""
    assert fitted.uncertainty is not None
    quantile, distribution = (
        fitted.uncertainty.quantile(fitted.confidence)[:, None],
        fitted.uncertainty.distribution,
    )
    half_width = np.sqrt(of_curve if of_reading is None else of_curve + of_reading) * quantile
    if distribution != "normal":
        if of_reading is None or not of_reading.any():
            return _band_of_mean(distribution, y, half_width)
        return _band_of_count(distribution, y, half_width, of_reading, quantile)
    return (
        (y * np.exp(-half_width), y * np.exp(half_width))
        if fitted.uncertainty.log_scale
        else (y - half_width, y + half_width)
    )


def _band_of_mean(distribution: Distribution, y: Floats, half_width: Floats) -> Band:
    """Symmetric in the log or the logit, as a GLM's is."""
    means = possible_means(distribution, y)
    family = FAMILIES[distribution]
    lower, upper = (
        family.inverse_link(family.link(means) + side * half_width * family.link_slope(means))
        for side in (-1, 1)
    )
    most = _MOST_STRETCH * half_width
    # The curve itself may lie beyond the least mean that is told apart from 0.
    inside = y.clip(0, family.highest_mean)
    return np.minimum(np.maximum(lower, means - most), inside), np.maximum(
        np.minimum(upper, means + most), inside
    )


def _band_of_count(
    distribution: Distribution, y: Floats, half_width: Floats, of_reading: Floats, quantile: Floats
) -> Band:
    """The quantiles of a skewed reading (Cornish and Fisher), with half a count more on each side."""
    means, family = possible_means(distribution, y), FAMILIES[distribution]
    count = of_reading / variance_at(distribution, means)
    skew = (quantile**2 - 1) / 6 * count * family.variance_slope(means)
    middle, half_width = means + np.clip(skew, -half_width / 2, half_width / 2), half_width + count / 2
    return np.maximum(middle - half_width, 0), np.minimum(middle + half_width, family.highest_mean)


def beyond_the_data(indices: Ints) -> OutsideDomain:
    return OutsideDomain(
        f"{len(indices):,} of the x to predict lie outside the data's range, the first at index "
        f"{indices[0]}. "
        'Keep to the range, or choose another "extrapolate".'
    )


def _confined(fitted: FittedCurve, x: Floats, policy: Policy) -> tuple[Floats, Flags | None, Flags | None]:
    """Where to evaluate, which points lie beyond the data, and which get no value."""

    def per_point(flags: Flags) -> Flags | None:
        if not np.count_nonzero(flags):
            return None
        return np.asarray(flags.any(axis=2)) if flags.ndim == 3 else flags

    low, high = (end[:, None] for end in fitted.x_range)
    outside, void = per_point((x < low) | (x > high)), per_point(missing := np.isnan(x))
    if void is not None:
        x = np.where(missing, low, x)
    if outside is None or policy == "extend":
        return x, outside, void
    if policy == "error":
        raise beyond_the_data(np.flatnonzero(outside.any(axis=0)))
    if policy == "null":
        void = outside if void is None else void | outside
    return np.clip(x, low, high), outside, void

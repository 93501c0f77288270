"""What people run today for each job: a function from a request's arrays to an answer.

Nonlinear fits get good start values. Where the library gives a covariance, the answer has the errors,
intervals and metrics that Curvesmith gives by default, and none of its checks.
"""

import io
import warnings
from collections.abc import Callable

import lmfit
import numpy as np
import pandas as pd
import pwlf
import statsmodels.api as sm
from matplotlib.figure import Figure
from scipy import integrate, interpolate, optimize, signal, special

from benchmarks.baseline import linear_fit, statistics

Peer = Callable[[dict], dict | bytes]

warnings.simplefilter("ignore")


def points_of(data: dict) -> tuple[np.ndarray, np.ndarray]:
    x, y = data["x"], data["y"]
    if x.dtype.kind == "M":
        x = (x - x[0]) / np.timedelta64(1, "D")
    is_null = np.isnan(y)
    return (x[..., ~is_null], y[~is_null]) if is_null.any() else (x, y)


def curve_fit(function: Callable, start: list[float], **options: object) -> Peer:
    def fit(data: dict) -> dict:
        x, y = points_of(data)
        sigma = data["weights"] ** -0.5 if isinstance(data.get("weights"), np.ndarray) else None
        try:
            values, covariance = optimize.curve_fit(function, x, y, start, sigma, **options)
        except RuntimeError:  # its time counts all the same
            return {}
        return statistics(values, np.sqrt(covariance.diagonal()), y, function(x, *values))

    return fit


def on_log_scale(function: Callable, start: list[float]) -> Peer:
    fit = curve_fit(lambda *arguments: np.log(function(*arguments)), start)
    return lambda data: fit(data | {"y": np.log(data["y"])})


def with_bands(function: Callable, start: list[float]) -> Peer:
    def fit(data: dict) -> dict:
        values, covariance = optimize.curve_fit(function, data["x"], data["y"], start)
        fitted = function(data["x"], *values)
        answer = statistics(values, np.sqrt(covariance.diagonal()), data["y"], fitted)
        return answer | bands(function, values, covariance, data["x"])

    return fit


def bands(function: Callable, values: np.ndarray, covariance: np.ndarray, x: np.ndarray) -> dict:
    y = function(x, *values)
    slopes = np.array([(function(x, *values + step) - y) / step.sum() for step in np.diag(1e-7 * values)])
    variances = np.einsum("in,ij,jn->n", slopes, covariance, slopes, optimize=len(x) > 1000)
    narrow, wide = 1.96 * np.sqrt(variances), 1.96 * np.sqrt(variances + 1e-3)
    return {
        "y": y,
        "confidence": np.array([y - narrow, y + narrow]),
        "prediction": np.array([y - wide, y + wide]),
    }


def profiles(function: Callable, start: list[float]) -> Peer:
    def fit(data: dict) -> dict:
        given = lmfit.create_params(**{f"p{k}": value for k, value in enumerate(start)})
        fitter = lmfit.Minimizer(lambda p: function(data["x"], *p.valuesdict().values()) - data["y"], given)
        result = fitter.minimize()
        ends = lmfit.conf_interval(fitter, result, sigmas=[0.95])
        return {"ci": np.array(list(ends.values())), "predictions": data["y"] + result.residual}

    return fit


def errors_in_x(function: Callable, start: list[float]) -> Peer:
    def fit(data: dict) -> dict:
        from scipy import odr

        x, y = points_of(data)
        model = odr.Model(lambda values, at: function(at, *values))
        found = odr.ODR(odr.RealData(x, y, data["x_sigma"], data["sigma"]), model, start).run()
        return statistics(found.beta, found.sd_beta, y, function(x, *found.beta))

    return fit


def least_squares(**model: object) -> Peer:
    """One of the plain service's linear models."""

    def fit(data: dict) -> dict:
        x, y = points_of(data)
        values, errors, fitted = linear_fit(x, y, **model)
        return statistics(values, errors, y, fitted)

    return fit


def best_of(peers: list[Peer]) -> Peer:
    def fit(data: dict) -> dict:
        fits = [found for peer in peers if (found := peer(data))]
        return min(fits, key=lambda found: found["metrics"]["aicc"])

    return fit


def each_series(peer: Peer) -> Peer:
    def fit(data: dict) -> dict:
        xs = data["x"] if isinstance(data["x"], list) else [data["x"]] * len(data["y"])
        fits = [peer({"x": x, "y": y}) for x, y in zip(xs, data["y"], strict=True)]
        return {"coefficients": [found.get("coefficients") for found in fits]}

    return fit


def shared_rate(data: dict) -> dict:
    """Decays with one rate: a sparse problem for `least_squares`."""
    from scipy import sparse

    x, y = data["x"], np.asarray(data["y"])

    def residuals(values: np.ndarray) -> np.ndarray:
        return (values[1::2, None] * np.exp(-values[0] * x) + values[2::2, None] - y).ravel()

    pattern = sparse.hstack([np.ones((y.size, 1)), sparse.block_diag([np.ones((len(x), 2))] * len(y))])
    found = optimize.least_squares(residuals, [0.5, *[3, 1] * len(y)], jac_sparsity=pattern)
    return {"coefficients": found.x}


def statsmodels(build: Callable) -> Peer:
    """`build` takes y and the design of a line, and returns the fitted model."""

    def fit(data: dict) -> dict:
        x, y = points_of(data)
        found = build(y, sm.add_constant(x))
        return {"values": found.params, "ci": found.conf_int(), "predictions": found.fittedvalues}

    return fit


def seasons(period: float) -> Peer:
    def fit(data: dict) -> dict:
        x, y = points_of(data)
        frequencies = np.fft.rfftfreq(len(x), x[1] - x[0])
        spectrum = np.abs(np.fft.rfft(signal.detrend(y)))
        angles = np.outer(x, np.arange(1, 4)) * (2 * np.pi / period)
        found = sm.OLS(y, np.column_stack([x**0, x, np.sin(angles), np.cos(angles)])).fit()
        return {"peak": frequencies[spectrum.argmax()], "ci": found.conf_int(), "y": found.fittedvalues}

    return fit


def smoothing_spline(data: dict) -> dict:
    x, y = points_of(data)
    order = np.argsort(x)
    return {"predictions": interpolate.make_smoothing_spline(x[order], y[order])(x)}


def segments(data: dict) -> dict:
    lines = pwlf.PiecewiseLinFit(*points_of(data), seed=0)
    return {"breaks": lines.fitfast(3), "predictions": lines.predict(data["x"])}


def moving_average(data: dict) -> dict:
    return {"predictions": pd.Series(data["y"]).rolling(5, center=True, min_periods=1).mean().to_numpy()}


def savitzky_golay(data: dict) -> dict:
    return {"predictions": signal.savgol_filter(data["y"], 7, 2)}


def lowess(data: dict) -> dict:
    x, y = points_of(data)
    delta = 0.01 * np.ptp(x) * (len(x) > 5000)  # it would otherwise take hours
    return {"predictions": sm.nonparametric.lowess(y, x, delta=delta, return_sorted=False)}


def differential(slopes: Callable, start: list[float]) -> Peer:
    """Of two states, the second of which starts at 0 and is fitted."""

    def function(x: np.ndarray, first: float, *rates: float) -> np.ndarray:
        return integrate.odeint(slopes, [first, 0], np.r_[0, x], rates)[1:, 1]

    return curve_fit(function, start)


def roots(function: Callable, values: np.ndarray, covariance: np.ndarray, ends: tuple[float, float]) -> Peer:
    def solve(data: dict) -> dict:
        x = np.array([optimize.brentq(lambda at, y=y: function(at, *values) - y, *ends) for y in data["y"]])
        slopes = (function(x + 1e-6, *values) - function(x, *values)) / 1e-6
        reach = bands(function, values, covariance, x)["prediction"] - data["y"]
        return {"x": x, "ci": x + reach / np.abs(slopes)}

    return solve


def area(function: Callable, values: np.ndarray, covariance: np.ndarray) -> Peer:
    def integral(data: dict) -> dict:
        steps = [0 * values, *np.diag(1e-7 * values)]
        value, *others = (integrate.quad(function, *data["range"], tuple(values + step))[0] for step in steps)
        slopes = (np.array(others) - value) / (1e-7 * values)
        return {
            "value": value,
            "ci": value + special.ndtri([0.025, 0.975]) * (slopes @ covariance @ slopes) ** 0.5,
        }

    return integral


def plot(function: Callable, start: list[float], kind: str) -> Peer:
    def draw(data: dict) -> bytes:
        x, y = points_of(data)
        values, _ = optimize.curve_fit(function, x, y, start)
        figure, picture, grid = Figure((7.5, 5)), io.BytesIO(), np.linspace(x.min(), x.max(), 500)
        figure.add_subplot().plot(x, y, ".", grid, function(grid, *values))
        figure.savefig(picture, format=kind, dpi=192)
        return picture.getvalue()

    return draw


def read_csv(then: Peer | None = None, **layout: object) -> Peer:
    """pandas is told the layout."""

    def read(data: dict) -> dict | bytes:
        frame = pd.read_csv(io.BytesIO(data["file"]), **layout)
        columns = {name: frame[heading].to_numpy() for name, heading in zip("xy", frame, strict=True)}
        return then(columns) if then else columns

    return read

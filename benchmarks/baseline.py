"""The service that we race: NumPy and SciPy behind FastAPI, written the ordinary way.

It has a pydantic body of `list[float]`, a response model, the best library call for each model, and the
outputs that Curvesmith gives by default. Its nonlinear fits get good start values from the data. Fits run
on the event loop (`async def`), which is the quickest way, though one large fit stalls every other request.

    python -m benchmarks.baseline --port 8001 [--workers 2]
"""

import argparse
import os
import warnings

import numpy as np
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from scipy import interpolate, linalg, ndimage, optimize, special


class Model(BaseModel):
    type: str
    degree: int = 1
    count: int = 10
    window: int = 5
    expression: str = ""


class FitRequest(BaseModel):
    x: list[float]
    y: list[float]
    model: Model


class BatchRequest(BaseModel):
    x: list[float] | list[list[float]]
    y: list[list[float]]
    model: Model


class Coefficient(BaseModel):
    name: str
    value: float
    stderr: float
    ci: tuple[float, float]
    p_value: float


class Predictions(BaseModel):
    y: list[float]


class FitResponse(BaseModel):
    coefficients: list[Coefficient]
    metrics: dict[str, float]
    predictions: Predictions


class BatchResponse(BaseModel):
    """Less than Curvesmith returns: no intervals, no tests and one metric."""

    values: list[list[float] | None]
    stderr: list[list[float] | None]
    ss_residual: list[float | None]


def _decay_start(x, y):
    return [y[0] - y[-1], 3 / np.ptp(x), y[-1]]


def _peak_start(x, y):
    return [np.ptp(y), x[np.argmax(y)], np.ptp(x) / 10, y.min()]


def _wave_start(x, y):
    spectrum = np.fft.rfft(y - y.mean(), 4 * len(y))
    peak = np.abs(spectrum).argmax()
    frequency = peak / (4 * len(y) * (x[1] - x[0]))
    phase = np.angle(spectrum[peak]) + np.pi / 2 - 2 * np.pi * frequency * x[0]
    return [np.ptp(y) / 2, frequency, phase, y.mean()]


def _log_line(x, y):
    slope, intercept = np.polyfit(x, np.log(np.abs(y)), 1)
    return [np.exp(intercept), slope]


SATURATION = "a*(1 - exp(-x/tau)) + b*x"
# name: (function, start values from the data)
NONLINEAR = {
    "exponential_decay": (lambda x, a, k, c: a * np.exp(-k * x) + c, _decay_start),
    "exponential": (lambda x, a, b: a * np.exp(b * x), _log_line),
    "power": (lambda x, a, b: a * x**b, lambda x, y: _log_line(np.log(x), y)),
    "gaussian": (lambda x, h, m, s, c: h * np.exp(-((x - m) ** 2) / (2 * s**2)) + c, _peak_start),
    "logistic4": (
        lambda x, bottom, top, ec50, hill: bottom + (top - bottom) / (1 + (ec50 / x) ** hill),
        lambda x, y: [y.min(), y.max(), np.median(x), 1.0],
    ),
    "sine": (lambda x, a, f, p, c: a * np.sin(2 * np.pi * f * x + p) + c, _wave_start),
    SATURATION: (
        lambda x, a, tau, b: a * (1 - np.exp(-x / tau)) + b * x,
        lambda x, y: [y.max(), np.ptp(x) / 5, 0.0],
    ),
}


def linear_fit(x, y, type, degree=1, count=10):
    """Coefficients, their standard errors and the fitted values."""
    if type in ("linear", "polynomial"):
        values, covariance = np.polyfit(x, y, degree, cov=True)
        return values, np.sqrt(covariance.diagonal()), np.polyval(values, x)
    centers = np.linspace(x.min(), x.max(), count)
    if type == "hat":
        design = interpolate.BSpline.design_matrix(x, np.r_[centers[0], centers, centers[-1]], 1)
        gram = (design.T @ design).toarray()
    else:
        design = np.exp(-(((x[:, None] - centers) / (centers[1] - centers[0])) ** 2))
        gram = design.T @ design
    inverse = linalg.inv(gram)
    values = inverse @ (design.T @ y)
    fitted = design @ values
    return values, np.sqrt(inverse.diagonal() * np.sum((y - fitted) ** 2) / (len(y) - count)), fitted


def solve(x, y, model):
    """As `linear_fit`, for any model."""
    if model.type in ("linear", "polynomial", "hat", "rbf"):
        return linear_fit(x, y, model.type, model.degree, model.count)
    if model.type == "moving_average":
        sums, counts = (
            ndimage.uniform_filter1d(v, model.window, mode="constant") for v in (y, np.ones(len(y)))
        )
        return np.empty(0), np.empty(0), sums / counts
    function, start = NONLINEAR[model.expression or model.type]
    values, covariance = optimize.curve_fit(function, x, y, start(x, y))
    return values, np.sqrt(covariance.diagonal()), function(x, *values)


def statistics(values, errors, y, fitted):
    """The fields of a `FitResponse`, with the predictions still an array."""
    residuals = y - fitted
    n, count = len(y), len(values) + 1
    dof = n - len(values)
    residual, total = residuals @ residuals, np.var(y) * n
    reach, p_values = special.stdtrit(dof, 0.975) * errors, 2 * special.stdtr(dof, -np.abs(values / errors))
    deviance = n * (np.log(2 * np.pi * residual / n) + 1)
    metrics = {
        "n": n,
        "dof": dof,
        "ss_total": total,
        "ss_residual": residual,
        "ss_explained": total - residual,
        "standard_error": np.sqrt(residual / dof),
        "r_squared": 1 - residual / total,
        "adjusted_r_squared": 1 - residual / total * (n - 1) / dof,
        "rmse": np.sqrt(residual / n),
        "mae": np.abs(residuals).mean(),
        "max_error": np.abs(residuals).max(),
        "aic": deviance + 2 * count,
        "aicc": deviance + 2 * count * n / (n - count - 1),
        "bic": deviance + count * np.log(n),
    }
    coefficients = [
        {"name": f"c{k}", "value": value, "stderr": error, "ci": (value - half, value + half), "p_value": p}
        for k, (value, error, half, p) in enumerate(zip(values, errors, reach, p_values, strict=True))
    ]
    return {"coefficients": coefficients, "metrics": metrics, "predictions": {"y": fitted}}


app = FastAPI()


@app.post("/v1/fit")
async def fit(request: FitRequest) -> FitResponse:
    x, y = np.array(request.x), np.array(request.y)
    values, errors, fitted = solve(x, y, request.model)
    return FitResponse(**statistics(values, errors, y, fitted) | {"predictions": {"y": fitted.tolist()}})


@app.post("/v1/batch")
async def batch(request: BatchRequest) -> BatchResponse:
    common = None if isinstance(request.x[0], list) else np.array(request.x)
    found = []
    for index, series in enumerate(request.y):
        x, y = np.array(request.x[index]) if common is None else common, np.array(series)
        try:
            values, errors, fitted = solve(x, y, request.model)
            found.append((values.tolist(), errors.tolist(), float((y - fitted) @ (y - fitted))))
        except RuntimeError:
            found.append((None, None, None))
    return BatchResponse(**dict(zip(BatchResponse.model_fields, zip(*found, strict=True), strict=True)))


@app.get("/readyz")
async def ready() -> dict[str, bool]:
    return {"ready": True}


warnings.simplefilter("ignore")

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, default=8001)
    parser.add_argument("--workers", type=int, default=1)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the workers, whose threads would fight over the cores
    uvicorn.run("benchmarks.baseline:app", **vars(parser.parse_args()), log_level="warning")

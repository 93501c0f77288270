"""The bases as dense matrices, straight from their definitions, and data to fit them to."""

import numpy as np
from scipy.interpolate import BSpline

from tests.service import coefficients


def noisy(signal, n=200, noise=0.1, seed=0, span=6.0):
    random = np.random.default_rng(seed)
    x = random.uniform(0, span, n)
    return x, signal(x) + random.normal(0, noise, n)


def wave(x):
    return np.sin(2 * x) + x / 3


def values(response, field="value"):
    return np.array(list(coefficients(response, field).values()), float)


def predicted(response, field="y"):
    return np.array(response["predictions"][field], float)


def b_splines(model, x):
    repeats = model["degree"] + 1
    knots = np.r_[[x.min()] * repeats, model["knots"], [x.max()] * repeats]
    return BSpline(knots, np.eye(model["count"]), model["degree"])


def design(model, x, at=None):
    """The functions of a response's model, which was fitted to x, at `at`."""
    at = x if at is None else at
    if model["type"] == "spline":
        return b_splines(model, x)(at)
    centers = np.array(model.get("centers") or np.linspace(*model["range"], model["count"]))
    if model.get("width") is None:
        return np.transpose([np.interp(at, centers, unit) for unit in np.eye(len(centers))])
    distance = (at[:, None] - centers) / model["width"]
    return np.maximum(1 - abs(distance), 0) if model["type"] == "hat" else np.exp(-(distance**2))


def bend_matrix(model, x):
    """∫BᵢʺBⱼʺ of cubic B-splines with x scaled to [0, 1], by Simpson's rule, which is exact here."""
    edges = np.r_[x.min(), model["knots"], x.max()]
    second = b_splines(model, x).derivative(2)
    parts = (edges[:-1], 1), ((edges[:-1] + edges[1:]) / 2, 4), (edges[1:], 1)
    return np.ptp(x) ** 3 * sum(
        second(at).T * (share * np.diff(edges) / 6) @ second(at) for at, share in parts
    )


def gcv(matrix, penalty, y):
    hat = matrix @ np.linalg.solve(matrix.T @ matrix + penalty, matrix.T)
    return np.sum((y - hat @ y) ** 2) / (len(y) - np.trace(hat)) ** 2

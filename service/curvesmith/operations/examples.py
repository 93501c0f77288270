"""The requests that /docs offers to try."""

from typing import Any

FIT = {
    "x": [0, 1, 2, 3, 4, 5],
    "y": [0, 1.2, 2.3, 3.1, 3.9, 5.2],
    "model": "linear",
    "predict": {"x": [6, 7]},
}
COMPARE = {
    "x": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9],
    "y": [10.1, 6.4, 4.35, 2.98, 2.25, 1.72, 1.46, 1.24, 1.17, 1.08],
    "models": ["linear", "exponential", "exponential_decay"],
}
BATCH = {
    "x": [0, 1, 2, 3, 4, 5],
    "y": [[10.1, 6.4, 4.35, 2.98, 2.25, 1.72], [8.0, 5.9, 4.6, 3.7, 3.05, 2.7]],
    "names": ["A1", "A2"],
    "model": "exponential_decay",
}
# What FIT returns with "include": ["curve"].
CURVE: dict[str, Any] = {
    "format": 1,
    "model": {"type": "linear", "intercept": True},
    "variables": ["x"],
    "x_origin": 0.0,
    "x_low": [0.0],
    "x_high": [5.0],
    "step": 1.0,
    "step_months": 0,
    "extends": True,
    "has_derivative": True,
    "confidence": 0.95,
    "function": {
        "kind": "polynomial",
        "center": 2.5,
        "scale": 2.5,
        "intercept": True,
        "chebyshev": [2.6166666666666663, 2.4928571428571433],
    },
    "uncertainty": {
        "covariance": {"kind": "dense", "factor": [[0.0, 0.4082482904638631], [0.5976143046671969, 0.0]]},
        "variance_factor": 0.027047619047619112,
        "unit_variance": 0.027047619047619112,
        "dof": 4.0,
        "weights": 1.0,
        "from_sigma": False,
        "log_scale": False,
    },
    "checksum": "3a1e5bd2eef7c92d2c0f1bb053b55be2676ceed03df9a3dbc777832ae56f522e",
}

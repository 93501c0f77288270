"""Gives most of Schemathesis's requests usable data, and keeps some of the options that it made up.

Left to itself it rarely draws an x and a y of one length, and never a curve's checksum, so it would test
little beyond validation.
"""

import random
from functools import cache

import numpy as np
import schemathesis

from tests.service import fit

POINTS = 24
X = np.linspace(1, 5, POINTS)
Y = 1 + 3 * np.exp(-X) + np.random.default_rng(0).normal(0, 0.01, POINTS)
MODELS = ("linear", "polynomial", "hat", "rbf", "spline", "segmented", "lowess", "power", "a*exp(-k*x) + c")
DATA_ROUTES = ("/v1/fit", "/v1/compare", "/v1/batch", "/v1/plot")
CURVE_ROUTES = ("/v1/predict", "/v1/solve", "/v1/integrate")


@cache
def curve_of(model: str) -> dict:
    return fit(x=X, y=Y, model=model, include=["curve"])["curve"]


@schemathesis.hook
def before_call(context, case, kwargs):
    choose = random.Random(ascii(case.body))  # the same case must get the same body
    if not isinstance(case.body, dict) or choose.random() < 0.2:
        return
    if case.path in CURVE_ROUTES:
        case.body = with_some(case.body, choose, ("y", "range", "grid")) | {
            "curve": curve_of(choose.choice(MODELS))
        }
    elif case.path in DATA_ROUTES:
        case.body = with_data(with_some(case.body, choose, ("model", "models", "x", "y")), case.path, choose)


def with_some(body: dict, choose: random.Random, needed: tuple[str, ...]) -> dict:
    return {name: value for name, value in body.items() if name in needed or choose.random() < 0.3}


def with_data(body: dict, path: str, choose: random.Random) -> dict:
    def column(drawn: object, sound: np.ndarray) -> list:
        """Sound values, or now and then the drawn ones among them."""
        if isinstance(drawn, list) and choose.random() < 0.3:
            return (drawn + sound.tolist())[:POINTS]
        return sound.tolist()

    body.pop("points", None)
    body["x"] = column(body.get("x"), X)
    y = column(body.get("y"), Y)
    body["y"] = [y, (2 * Y).tolist()] if path == "/v1/batch" else y
    for name in ("sigma", "x_sigma", "weights"):
        if isinstance(body.get(name), list):
            body[name] = (body[name] + [1] * POINTS)[:POINTS]
    if path == "/v1/compare":
        if not body.get("models") and choose.random() < 0.95:  # the whole library is slow to try every time
            body["models"] = choose.sample(MODELS, 3)
    elif not isinstance(body.get("model"), dict):
        body["model"] = choose.choice(MODELS)
    return body

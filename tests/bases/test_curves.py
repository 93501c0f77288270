"""Extension, derivatives and stored forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.bases.textbook import design, noisy, predicted, values, wave
from tests.service import answer, fit, refusal

MODELS = [
    {"type": "hat", "count": 9},
    {"type": "hat", "count": 13, "width": 0.8},
    {"type": "rbf", "count": 9},
    {"type": "spline", "count": 12, "smoothing": 0},
    {"type": "spline", "count": 12, "degree": 1, "smoothing": 0},
]
X, Y = noisy(wave)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_derivatives_are_those_of_the_values(model):
    at, step = np.array([-2, 0.31, 2.77, 5.63, 9]), 1e-4
    below, middle, above = (
        predicted(fit(x=X, y=Y, model=model, predict={"x": at + s})) for s in (-step, 0, step)
    )
    for order, expected in (1, (above - below) / (2 * step)), (2, (above - 2 * middle + below) / step**2):
        response = fit(x=X, y=Y, model=model, predict={"x": at, "derivative": order})
        assert_allclose(predicted(response, "derivative"), expected, atol=1e-5)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_values_and_bands_follow_the_end_tangents(model):
    ends, inward = np.array([X.min(), X.max()]), np.array([1e-7, -1e-7])
    at = np.array([-3.0, 10.0])
    response = fit(x=X, y=Y, sigma=0.1, model=model, predict={"x": at, "bands": True}, include=["covariance"])
    rim, inside = (design(response["model"], X, place) for place in (ends, ends + inward))
    rows = rim + (inside - rim) * ((at - ends) / inward)[:, None]
    assert_allclose(predicted(response), rows @ values(response), rtol=1e-5)
    half_width = response["predictions"]["confidence"]["upper"] - predicted(response)
    assert_allclose(half_width, 1.959964 * np.sqrt(np.vecdot(rows @ response["covariance"], rows)), rtol=1e-5)


@pytest.mark.parametrize("kind", ["hat", "rbf"])
@pytest.mark.parametrize("span", [[-0.5, 6.5], [0.5, 5.5]])
def test_the_functions_are_followed_over_both_data_and_centres(kind, span):
    at = np.linspace(min(span[0], X.min()), max(span[1], X.max()), 9000)
    response = fit(x=X, y=Y, model={"type": kind, "count": 8, "range": span}, predict={"x": at})
    assert_allclose(predicted(response), design(response["model"], X, at) @ values(response), atol=1e-11)


def test_the_integral_of_hats_is_the_trapezoid_rule():
    response = fit(x=X, y=Y, sigma=0.1, model={"type": "hat", "count": 30}, include=["curve", "covariance"])
    shares = np.r_[0.5, np.ones(28), 0.5] * response["model"]["width"]
    area = answer("/v1/integrate", curve=response["curve"], range=response["model"]["range"])
    assert area["value"] == pytest.approx(shares @ values(response), rel=1e-10)
    assert area["stderr"] == pytest.approx(np.sqrt(shares @ response["covariance"] @ shares), rel=1e-9)


@pytest.mark.parametrize("model", [*MODELS, "spline", {"type": "rbf", "count": 60, "width": 1}], ids=str)
def test_a_stored_curve_predicts_exactly_as_the_fit_did(model):
    kept = abs(X - 3) > 1
    predict = {"x": np.linspace(-1, 7, 41), "bands": True, "derivative": 1}
    response = fit(x=X[kept], y=Y[kept], model=model, predict=predict, include=["curve"])
    again = answer("/v1/predict", curve=response["curve"], **predict)
    for field in "y", "confidence", "prediction", "derivative":
        assert again[field] == response["predictions"][field]


def holder_of(field, document):
    if field in document:
        return document
    return next(
        filter(None, (holder_of(field, part) for part in document.values() if isinstance(part, dict))), None
    )


@pytest.mark.parametrize(
    ("model", "field", "damage"),
    [
        (0, "centers", lambda centers: centers[::-1]),
        (0, "centers", lambda centers: centers[1:]),
        (0, "centers", lambda centers: []),
        (0, "scale", lambda scale: 0),
        (0, "diagonals", lambda rows: [rows[0], rows[1][1:]]),
        (0, "diagonals", lambda rows: [[0] * len(row) for row in rows]),
        (0, "pinned", lambda pinned: [99]),
        (2, "width", lambda width: -width),
        (3, "degree", lambda degree: 10**9),
        (3, "knots", lambda knots: [knot + 0.5 for knot in knots]),
    ],
)
def test_a_damaged_curve_is_refused(model, field, damage):
    curve = fit(x=X, y=Y, model=MODELS[model], include=["curve"])["curve"]
    holder = holder_of(field, curve.get("function", curve)) or holder_of(field, curve)
    holder[field] = damage(holder[field])
    assert refusal("/v1/predict", curve=curve, x=[1], bands=True)["code"] == "invalid_request"

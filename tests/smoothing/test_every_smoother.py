import numpy as np
import pytest

from tests.service import answer, fit, refusal

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 10, 60)
STACK = np.sin(X) + RNG.normal(0, 0.2, (3, 60))
Y = STACK[0]

every_smoother = pytest.mark.parametrize(
    "model",
    [
        {"type": "moving_average", "window": 4},
        {"type": "moving_average", "window": 5, "edges": "null"},
        {"type": "moving_average", "window": 5, "kind": "exponential"},
        {"type": "savitzky_golay", "window": 9},
        {"type": "lowess", "span": 0.3},
    ],
    ids=lambda model: "-".join(map(str, model.values())),
)


def values(response):
    return np.array(response["predictions"]["y"], float)


@every_smoother
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-12, 1e12), (1e12, 1e-12)])
def test_units_and_row_order_change_nothing(model, x_unit, y_unit):
    turned = values(fit(x=X[::-1] * x_unit, y=Y[::-1] * y_unit, model=model))
    np.testing.assert_allclose(turned[::-1] / y_unit, values(fit(x=X, y=Y, model=model)), atol=1e-12)


@every_smoother
@pytest.mark.parametrize("x", [X, np.arange(60), X.round()], ids=["uneven", "even", "tied"])
def test_each_series_of_a_batch_gets_the_answer_it_would_get_alone(model, x):
    batch = answer("/v1/batch", x=x, y=STACK, model=model, predict={})
    alone = [fit(x=x, y=y, model=model) for y in STACK]
    np.testing.assert_allclose(values(batch), [values(response) for response in alone], atol=1e-13)
    assert batch["metrics"]["dof"] == pytest.approx([response["metrics"]["dof"] for response in alone])


@every_smoother
def test_the_curve_joins_the_smoothed_values_and_holds_beyond_them(model):
    response = fit(x=X, y=Y, model=model, include=["curve"])
    new_x = np.concatenate([np.linspace(-1, 11, 40), X])
    expected = np.interp(new_x, np.sort(X), values(response)[X.argsort()])
    direct = fit(x=X, y=Y, model=response["model"], predict={"x": new_x})
    np.testing.assert_allclose(values(direct), expected)
    assert answer("/v1/predict", curve=response["curve"], x=new_x)["y"] == direct["predictions"]["y"]


def test_a_stored_curve_keeps_its_derivatives():
    asked = {"x": [1, 2.5], "derivative": 2}
    response = fit(x=X, y=Y, model={"type": "savitzky_golay", "window": 9}, include=["curve"], predict=asked)
    assert answer("/v1/predict", curve=response["curve"], **asked) == response["predictions"]


def test_a_smoothed_curve_is_solved_and_integrated():
    model = {"type": "moving_average", "window": 1}
    curve = fit(x=[0, 1, 2, 4], y=[0, 2, 0, 4], model=model, include=["curve"])["curve"]
    roots = answer("/v1/solve", curve=curve, y=[1])["solutions"][0]["roots"]
    assert [root["x"] for root in roots] == pytest.approx([0.5, 1.5, 2.5])
    assert answer("/v1/integrate", curve=curve, range=[0, 4])["value"] == pytest.approx(6)


@every_smoother
@pytest.mark.parametrize(
    "asked", [{"predict": {"extrapolate": "extend"}}, {"predict": {"bands": True}}, {"loss": "huber"}]
)
def test_what_a_smoother_cannot_honour_is_refused(model, asked):
    assert refusal(x=X, y=Y, model=model, **asked)["code"] == "invalid_request"

"""What the `formula` model does with starts, bounds and ties, and what it says of its answer."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import curve_fit, least_squares

from tests.service import answer, coefficients, fit, refusal, warning_codes

X = np.linspace(0, 5, 100)
NOISE = np.random.default_rng(0).standard_normal(len(X))
DECAY = 2 * np.exp(-X) + 0.5 + 0.01 * NOISE
WAVE = 2 * np.sin(7 * X + 1) + 0.01 * NOISE
PEAKS = np.exp(-(((X - 1) / 0.3) ** 2)) + 2 * np.exp(-(((X - 3) / 0.5) ** 2)) + 0.001 * NOISE


def formula(expression, **parameters):
    return {"type": "formula", "expression": expression, "parameters": parameters}


def flagged(response, code):
    return [
        name for warning in response["warnings"] if warning["code"] == code for name in warning["parameters"]
    ]


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def test_values_and_errors_agree_with_scipy_under_weights():
    sigma = 0.01 * (1 + X)
    values, covariance = curve_fit(decay, X, DECAY, [2, 1, 0.5], sigma, absolute_sigma=True, xtol=1e-14)
    response = fit(x=X, y=DECAY, sigma=sigma, model="a*exp(-k*x) + c")
    assert list(coefficients(response).values()) == pytest.approx(values, rel=1e-7)
    assert list(coefficients(response, "stderr").values()) == pytest.approx(
        np.diag(covariance) ** 0.5, rel=1e-5
    )


@pytest.mark.parametrize(
    ("parameters", "resting"),
    [
        ({"k": {"max": 0.6}}, ["k"]),
        ({"a": {"max": 1.5}, "c": {"min": 0.7}}, ["a", "c"]),
        ({"a": {"min": 0}, "k": {"min": 0.1, "max": 9}}, []),
    ],
)
def test_bounds_give_the_constrained_optimum(parameters, resting):
    low = [parameters.get(name, {}).get("min", -np.inf) for name in "akc"]
    high = [parameters.get(name, {}).get("max", np.inf) for name in "akc"]
    expected = least_squares(
        lambda p: decay(X, *p) - DECAY, [1, 0.5, 1], bounds=(low, high), ftol=1e-15, gtol=1e-15
    )
    response = fit(x=X, y=DECAY, model=formula("a*exp(-k*x) + c", **parameters))
    assert list(coefficients(response).values()) == pytest.approx(expected.x, rel=1e-6)
    assert flagged(response, "at_bound") == resting


def test_a_fixed_parameter_costs_no_degree_of_freedom():
    response = fit(x=X, y=DECAY, model=formula("a*exp(-k*x) + c", k={"fixed": 1}))
    a, c = np.polyfit(np.exp(-X), DECAY, 1)
    assert coefficients(response) == pytest.approx({"a": a, "k": 1, "c": c}, rel=1e-12)
    assert response["metrics"]["dof"] == len(X) - 2


def test_a_hopeless_start_does_no_harm():
    response = fit(x=X, y=DECAY, model=formula("a*exp(-k*x) + c", k={"start": -1e5}))
    assert coefficients(response) == pytest.approx({"a": 2, "k": 1, "c": 0.5}, rel=0.01)


ALIAS = 7 + 2 * np.pi / X[1]


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, [2, 7, 1]),
        ({"a": {"start": -1}}, [-2, 7, 1 - np.pi]),
        ({"w": {"start": -7}}, [2, -7, np.pi - 1]),
        ({"p": {"start": 7}}, [2, 7, 1 + 2 * np.pi]),
        ({"p": {"min": 5, "max": 9}, "a": {"min": 0}}, [2, 7, 1 + 2 * np.pi]),
        ({"w": {"start": ALIAS}}, [2, ALIAS, 1]),
        ({"w": {"min": ALIAS - 1, "max": ALIAS + 1}}, [2, ALIAS, 1]),
    ],
)
def test_of_equal_waves_the_plainest_wins_unless_another_is_asked_for(parameters, expected):
    response = fit(x=X, y=WAVE, model=formula("a*sin(w*x + p)", **parameters))
    assert list(coefficients(response).values()) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("parameters", "swapped"),
    [({}, False), ({"b": {"start": 3.2}}, True), ({"b": {"min": 2}}, True), ({"d": {"start": 1}}, True)],
)
def test_components_are_in_order_unless_the_user_labels_them(parameters, swapped):
    response = fit(x=X, y=PEAKS, model=formula("a*exp(-((x-b)/c)^2) + d*exp(-((x-f)/g)^2)", **parameters))
    first, second = [1, 1, 0.3], [2, 3, 0.5]
    expected = second + first if swapped else first + second
    assert list(coefficients(response).values()) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("rising", [True, False])
@pytest.mark.parametrize(("parameters", "sign"), [({}, 1), ({"k": {"start": -1}}, -1)])
@pytest.mark.parametrize(
    "expression", ["a + (b - a)/(1 + (x/m)^k)", "a + b/(1 + exp((m - x)/k))", "a + b/(1 + exp(m - k*x))"]
)
def test_of_a_logistic_and_its_mirror_image_the_positive_slope_wins(expression, parameters, sign, rising):
    for seed in range(4):
        y = (1 if rising else -1) / (1 + np.exp(6 - 3 * X)) + 0.02 * np.random.default_rng(seed).normal(
            size=len(X)
        )
        assert np.sign(coefficients(fit(x=X, y=y, model=formula(expression, **parameters)))["k"]) == sign


def test_a_line_on_unix_times_is_exact():
    x = 1.7e9 + X / 2
    exact_x, exact_y = ([Fraction(value) for value in values] for values in (x, DECAY))
    mean = sum(exact_x) / len(x)
    slope = sum((u - mean) * v for u, v in zip(exact_x, exact_y, strict=True)) / sum(
        (u - mean) ** 2 for u in exact_x
    )
    response = fit(x=x, y=DECAY, model="a*x + b")
    assert coefficients(response)["a"] == pytest.approx(float(slope), rel=1e-12)
    assert response["data"]["x_origin"] == 0
    assert "not_identifiable" not in warning_codes(response)


@pytest.mark.parametrize("model", ["a*exp(-k*x) + c", "a*(1 - exp(-k*x)) + c", "a*2^(-x*k/log(2)) + c"])
@pytest.mark.parametrize("origin", [400, 2000, 1.7e9])
def test_coefficients_out_of_reach_at_zero_ask_for_an_origin(model, origin):
    problem = refusal(x=origin + X, y=DECAY, model=model)
    assert problem["code"] == "outside_domain"
    assert "x_origin" in problem["detail"]
    response = fit(x=origin + X, y=DECAY, model=model, x_origin=origin)
    assert coefficients(response)["k"] == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize(("origin", "moved_to"), [(300, 0), (2000, 2000), (1.7e9, 1.7e9)])
def test_the_origin_of_a_library_model_moves_only_when_it_must(origin, moved_to):
    response = fit(x=origin + X, y=DECAY, model="exponential_decay")
    assert response["data"]["x_origin"] == moved_to
    assert all(coefficients(response, "stderr").values())


@pytest.mark.parametrize("fit_scale", ["linear", "log"])
@pytest.mark.parametrize(
    "x", [2001 + np.arange(12.0), np.linspace(1e9, 2e9, 12)], ids=["years", "large unit"]
)
def test_a_power_whose_amplitude_leaves_float64_is_refused(x, fit_scale):
    y = (x / x[0]) ** (200 if x[0] < 1e4 else 40) * (1 + 0.01 * NOISE[:12])
    problem = refusal(x=x, y=y, model="power", fit_scale=fit_scale)
    assert problem["code"] == "outside_domain"
    assert "units" in problem["detail"]


@pytest.mark.parametrize(
    ("model", "y", "names", "rmse"),
    [
        ("a*b*exp(-k*x) + c", DECAY, ["a", "b"], 0.011),
        ("a*exp(-k*x) + c + 0*b", DECAY, ["b"], 0.011),
        ("a*x + 0*exp(b*x)", 2 * X, ["b"], 1e-12),
        ("a/(1 + exp(-k*(x - m)))", 1.0 * (X > 2.01), ["k", "m"], 1e-9),
        ("v*x/(k + x)", 2 * X, ["v", "k"], 1e-9),
        ("h*exp(-((x - m)/w)^2) + c", 0 * X + 3, ["m", "w"], 1e-12),
    ],
    ids=["product", "unused", "only one unused", "perfect step", "no saturation", "no peak"],
)
def test_undetermined_parameters_are_named_and_the_curve_is_right(model, y, names, rmse):
    response = fit(x=X, y=y, model=model)
    assert flagged(response, "not_identifiable") == names
    assert [name for name, stderr in coefficients(response, "stderr").items() if stderr is None] == names
    assert response["metrics"]["rmse"] < rmse


def test_a_peak_whose_centre_drifts_off_gives_its_limiting_exponential():
    response = fit(x=X, y=np.exp(-X), model="gaussian")
    assert "height" in flagged(response, "not_identifiable")
    assert response["metrics"]["rmse"] < 1e-3


def test_a_formula_does_not_fit_its_own_rounding():
    y = np.exp(-X) + 0.01 * NOISE
    response = fit(x=X, y=y, model="a + b*(1 + erf((x - m)/s))/2")
    limit = fit(x=X, y=y, model="a + b*erfc((x - m)/s)/2")  # the same curves, without the cancellation
    assert response["metrics"]["ss_residual"] >= limit["metrics"]["ss_residual"] * (1 - 1e-3)


@pytest.mark.parametrize("model", ["a*sin(w*x + p) + c", "h*exp(-((x - m)/w)^2) + c"])
def test_a_feature_found_in_pure_noise_is_a_poor_fit(model):
    assert "poor_fit" in warning_codes(fit(x=X, y=NOISE, model=model))


@pytest.mark.parametrize(
    ("model", "code", "pointer"),
    [
        (formula("a*exp(-k*t)"), "invalid_formula", "/model/expression"),
        (formula("a*x", b={"start": 1}), "invalid_request", "/model/parameters/b"),
        (formula("a*x", a={"min": 2, "max": 1}), "invalid_request", "/model/parameters/a"),
        (formula("a*x", a={"min": 2, "start": 1}), "invalid_request", "/model/parameters/a/start"),
        (formula("a*log(x - 1) + b"), "outside_domain", None),
        (formula("a*(x - 1)^b"), "outside_domain", None),
    ],
)
def test_refusals(model, code, pointer):
    problem = refusal(x=X, y=DECAY, model=model)
    assert problem["code"] == code
    assert pointer is None or problem["errors"][0]["pointer"] == pointer


def test_the_equation_and_the_stored_curve_reproduce_the_fit():
    response = fit(x=X, y=-DECAY, model="a*e^(-k*x) - c^2", include=["curve"])
    assert fit(x=X, y=DECAY, model=response["equation"])["predictions"]["y"] == response["predictions"]["y"]
    assert answer("/v1/predict", curve=response["curve"], x=X)["y"] == response["predictions"]["y"]


@pytest.mark.parametrize(("hill", "slope"), [(2, 0), (1, 1.5), (0.5, None)])
def test_the_slope_at_a_dose_of_zero_is_its_limit(hill, slope):
    model = formula("top/(1 + (half/x)^hill)", hill={"fixed": hill})
    response = fit(x=X, y=3 / (1 + (2 / X) ** hill), model=model, predict={"x": [0], "derivative": 1})
    assert response["predictions"]["derivative"] == [slope and pytest.approx(slope)]


def test_bounds_hold_on_the_log_scale_where_no_value_within_them_fits():
    model = {"type": "formula", "expression": "a*exp(-k*x)", "parameters": {"a": {"max": -1}}}
    assert refusal(x=[1, 2, 3, 4], y=[5, 3, 2, 1], model=model, fit_scale="log")["code"] == "outside_domain"

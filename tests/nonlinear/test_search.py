"""The search finds the optimum that SciPy reaches when it is given the true values."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from scipy.optimize import least_squares

from tests.service import answer, coefficients, fit, warning_codes

X = np.linspace(0, 10, 200)
PEAK = "h{k}*exp(-(x - c{k})^2/(2*s{k}^2))"


def noise(size, seed=0):
    return np.random.default_rng(seed).standard_normal(size)


def bell(x, height, center, sigma):
    return height * np.exp(-((x - center) ** 2) / (2 * sigma**2))


def skewed(x, a, r, m, s):
    return a * np.exp(r / 2 * (2 * m + r * s * s - 2 * x)) * special.erfc((m + r * s * s - x) / (2**0.5 * s))


CASES = {
    "A*exp(-x/tau)*cos(w*x + phi) + c": (
        lambda x, a, tau, w, phi, c: a * np.exp(-x / tau) * np.cos(w * x + phi) + c,
        [2, 4, 11, -2, 1],
    ),
    "A*(1 + m*cos(v*x + q))*sin(w*x + p)": (
        lambda x, a, m, v, q, w, p: a * (1 + m * np.cos(v * x + q)) * np.sin(w * x + p),
        [2, 0.5, 1.7, 1, 15, 0.4],
    ),
    "exp(a + b*x + c*x^2)": (lambda x, a, b, c: np.exp(a + b * x + c * x * x), [-3, 0.9, -0.1]),
    "(a + b*x)/(1 + c*x + d*x^2)": (
        lambda x, a, b, c, d: (a + b * x) / (1 + c * x + d * x * x),
        [1, 2, -0.5, 0.1],
    ),
    "b + (t - b)*(f/(1 + exp((m - x)/u)) + (1 - f)/(1 + exp((n - x)/v)))": (
        lambda x, b, t, f, m, u, n, v: (
            b + (t - b) * (f * special.expit((x - m) / u) + (1 - f) * special.expit((x - n) / v))
        ),
        [1, 4, 0.4, 2.5, 0.3, 7, 0.5],
    ),
    "a*exp(r/2*(2*m + r*s^2 - 2*x))*erfc((m + r*s^2 - x)/(sqrt(2)*s))": (skewed, [2, 0.8, 3, 0.4]),
    "h*exp(-(min(x - c, 0)/l)^2/2 - (max(x - c, 0)/r)^2/2)": (
        lambda x, h, c, left, right: bell(x, h, c, np.where(x < c, left, right)),
        [2, 4, 0.4, 1.5],
    ),
    "a + b*x + c*max(x - k, 0)": (
        lambda x, a, b, c, k: a + b * x + c * np.maximum(x - k, 0),
        [1, 1, -2, 6.2],
    ),
    "a/(1 + (k*x)^n)^(1 - 1/n) + c": (
        lambda x, a, k, n, c: a / (1 + (k * x) ** n) ** (1 - 1 / n) + c,
        [2, 0.7, 2.5, 1],
    ),
    "v - k*q/(q - x) + a*exp(-b*x)": (
        lambda x, v, k, q, a, b: v - k * q / (q - x) + a * np.exp(-b * x),
        [4, 0.02, 10.4, 0.5, 1],
    ),
    "a*sqrt(t - x)*x": (lambda x, a, t: a * np.sqrt(t - x) * x, [2, 10.3]),
}


def assert_optimal(response, function, truth, x, y):
    polished = least_squares(lambda values: function(x, *values) - y, truth, x_scale="jac")
    assert response["metrics"]["ss_residual"] <= 2 * polished.cost * (1 + 1e-8)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1), (1e-9, 1e9), (1e9, 1e-9)])
@pytest.mark.parametrize("formula", CASES)
def test_reaches_the_optimum_in_any_units(formula, x_unit, y_unit):
    function, truth = CASES[formula]
    exact = function(X, *truth)
    y = exact + 0.02 * exact.std() * noise(len(X))
    response = fit(x=X * x_unit, y=y * y_unit, model=formula)
    response["metrics"]["ss_residual"] /= y_unit**2
    assert_optimal(response, function, truth, X, y)
    assert not warning_codes(response)


@pytest.mark.parametrize("sign", [1, -1])
def test_five_overlapping_peaks_on_a_slope_come_out_in_order(sign):
    peaks = [(1.7, 2.3, 0.43), (2.7, 3.5, 0.35), (3, 4.9, 0.38), (2.7, 6.2, 0.37), (2, 7.4, 0.46)]
    y = sign * sum(bell(X, *peak) for peak in peaks) + 1 + 0.2 * X + 0.02 * noise(len(X))
    found = coefficients(fit(x=X, y=y, model=" + ".join(PEAK.format(k=k) for k in range(5)) + " + a + b*x"))
    for k, (height, center, sigma) in enumerate(peaks):
        assert [found[f"{name}{k}"] for name in "hcs"] == pytest.approx(
            [sign * height, center, sigma], rel=0.03
        )


def test_a_wild_fit_that_rounding_blurs_does_not_end_the_search():
    formula = "b + (t - b)*(f/(1 + 10^((m - x)*u)) + (1 - f)/(1 + 10^((n - x)*v)))"
    x = np.linspace(-10, -3, 60)
    y = 0.4 / (1 + 10 ** ((-8.5 - x) * 1.4)) + 0.6 / (1 + 10 ** ((-5.1 - x) * 1.2))
    for seed in range(6):
        assert fit(x=x, y=y + 0.002 * noise(60, seed), model=formula)["metrics"]["rmse"] < 0.003


def test_constants_in_a_formula_set_the_scale_too():
    volts = np.linspace(0, 0.7, 40)
    amps = 3e-9 * np.expm1(1.602e-19 * volts / (1.6 * 1.381e-23 * 300))
    found = coefficients(fit(x=volts, y=amps, model="i*(exp(1.602e-19*x/(n*1.381e-23*300)) - 1)"))
    assert found == pytest.approx({"i": 3e-9, "n": 1.6}, rel=1e-10)


def test_a_rate_is_found_under_a_fixed_amplitude_far_from_the_origin():
    model = {"type": "formula", "expression": "a*exp(-k*x) + c", "parameters": {"a": {"fixed": np.exp(200)}}}
    response = fit(x=2000 + X, y=np.exp(200 - 0.1 * (2000 + X)) + 1, model=model)
    assert coefficients(response)["k"] == pytest.approx(0.1, rel=1e-10)


def test_named_columns():
    u, v = np.random.default_rng(0).uniform(-3, 3, (2, 1500))
    y = np.sin(3 * u - 2 * v + 1) + 0.05 * noise(1500)
    response = fit(x={"u": u, "v": v}, y=y, model="A*sin(a*u + b*v + p)")
    assert coefficients(response) == pytest.approx({"A": 1, "a": 3, "b": -2, "p": 1}, rel=0.01)


def test_log_scale_finds_a_component_that_is_invisible_on_the_linear_scale():
    def logarithm(x, a, b, c, d):
        return np.log(a * np.exp(-b * x) + c * np.exp(-d * x))

    logs = logarithm(X, 1e-4, 0.5, 5, 4) + 0.3 * noise(len(X))
    response = fit(x=X, y=np.exp(logs), model="a*exp(-b*x) + c*exp(-d*x)", fit_scale="log")
    polished = least_squares(lambda p: logarithm(X, *p) - logs, [1e-4, 0.5, 5, 4], x_scale="jac", ftol=1e-15)
    assert list(coefficients(response).values()) == pytest.approx(polished.x, rel=1e-5)


@pytest.mark.parametrize(
    ("formula", "signal", "level", "expected"),
    [
        (PEAK.format(k=""), lambda x: bell(x, 1, 4.213, 0.0005), 0.05, {"h": 1, "c": 4.213, "s": 0.0005}),
        ("a*sin(w*x)", lambda x: np.sin(9000 * x), 0.3, {"a": 1, "w": 9000}),
        ("a*sin(w*x + p)", lambda x: 0.2 * np.sin(2000 * x + 1), 1, {"a": 0.2, "w": 2000, "p": 1}),
        ("a*exp(-k*x)", lambda x: np.exp(-500 * x), 0.02, {"a": 1, "k": 500}),
    ],
    ids=["narrow peak", "fast wave", "faint wave", "brief decay"],
)
def test_thinning_keeps_small_features_of_large_data(formula, signal, level, expected):
    x = np.linspace(0, 10, 60_000)
    response = fit(x=x, y=signal(x) + level * noise(len(x)), model=formula, predict=False)
    assert coefficients(response) == pytest.approx(expected, rel=0.1)


@given(st.randoms(use_true_random=False))
def test_row_order_does_not_matter(random):
    x, y = X[::5], (bell(X, 2, 4, 0.6) + 0.05 * noise(len(X)))[::5]
    order = random.sample(range(len(x)), len(x))
    expected = coefficients(fit(x=x, y=y, model="gaussian"))
    assert coefficients(fit(x=x[order], y=y[order], model="gaussian")) == pytest.approx(expected, rel=1e-8)


def test_answers_repeat_exactly():
    request = {"x": X, "y": np.sin(X) + 0.1 * noise(len(X)), "model": "a*exp(-b*x) + c/(1 + d*x)"}
    assert fit(**request) == fit(**request)


@pytest.mark.parametrize("own_x", [False, True])
@pytest.mark.parametrize("formula", ["a*exp(-k*x) + c", PEAK.format(k="") + " + b", "a*sin(w*x + p) + c"])
def test_each_series_of_a_batch_gets_the_answer_it_gets_alone(formula, own_x):
    x = np.sort(np.random.default_rng(1).uniform(0, 10, (4, 50))) if own_x else np.tile(X[::4], (4, 1))
    shapes = [np.exp(-x[0]), 1e6 * bell(x[1], 1, 6, 0.5), np.sin(3 * x[2]), 1e-6 * np.exp(-0.3 * x[3])]
    y = np.array([shape + 0.02 * shape.std() * noise(50, seed) for seed, shape in enumerate(shapes)])
    together = answer("/v1/batch", x=x if own_x else x[0], y=y, model=formula)["metrics"]["ss_residual"]
    alone = [fit(x=x[k], y=y[k], model=formula)["metrics"]["ss_residual"] for k in range(4)]
    assert together == pytest.approx(alone, rel=1e-7, abs=0)


def test_a_robust_fit_is_the_optimum_of_its_own_loss():
    y = bell(X, 3, 4, 0.7) + 0.05 * np.random.default_rng(0).standard_t(2, len(X))
    found = list(coefficients(fit(x=X, y=y, model=PEAK.format(k=""), loss="huber")).values())
    corner = 1.345 * np.median(np.abs(y - bell(X, *found))) / 0.6745
    tight = {"xtol": 1e-14, "ftol": 1e-14, "gtol": 1e-14}
    expected = least_squares(lambda p: y - bell(X, *p), [3, 4, 0.7], loss="huber", f_scale=corner, **tight)
    assert found == pytest.approx(expected.x, rel=1e-7)


@pytest.mark.parametrize(
    "formula",
    [
        "ymin + (ymax - ymin)/(1 + exp(-k*(x - m)))",
        "ymax + (ymin - ymax)/(1 + (x/c)^h)",
        "ymin + (ymax - ymin)*x^h/(c^h + x^h)",
    ],
)
@pytest.mark.parametrize("signal", [0, 0.1, -0.1], ids=["flat", "rising", "falling"])
def test_names_keep_their_order_where_a_plateau_runs_off(formula, signal):
    x = np.linspace(0.5, 10, 20)
    for seed in (1, 4, 15):
        y = 5 + signal * np.exp(x / 3) + 0.05 * noise(20, seed)
        named = fit(x=x, y=y, model=formula)
        unnamed = fit(x=x, y=y, model=formula.replace("ymin", "a").replace("ymax", "b"))
        assert coefficients(named)["ymax"] >= coefficients(named)["ymin"]
        assert named["metrics"]["ss_residual"] == pytest.approx(unnamed["metrics"]["ss_residual"], rel=1e-4)


@pytest.mark.parametrize("n", [150, 3000])
def test_a_sawtooth_has_every_point_on_the_right_side_of_its_jumps(n):
    x = np.sort(np.random.default_rng(0).uniform(0, 10, n))
    errors = 0.02 * noise(n)
    response = fit(x=x, y=2 * np.mod(x - 0.4, 1.37) + 1 + errors, model="a*mod(x - t, T) + c")
    assert response["metrics"]["ss_residual"] <= errors @ errors

"""Profile-likelihood intervals, against lmfit and against the definition."""

import lmfit
import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize_scalar

from tests.service import answer, coefficients, fit

X = np.linspace(0.5, 8, 14)
NOISE = np.random.default_rng(0).standard_normal(len(X))
DECAY = 3 * np.exp(-0.5 * X) + 1 + 0.12 * NOISE


def intervals(**request):
    return coefficients(fit(**request, intervals="profile"), "ci")


def rise_at(request, name, value):
    """How far the sum of squares has risen with `name` held, in squared standard errors."""
    best = fit(**request)
    parameters = {other: {"start": start} for other, start in coefficients(best).items()} | {
        name: {"fixed": value}
    }
    held = {
        "model": {"type": request["model"], "parameters": parameters},
        "x_origin": best["data"]["x_origin"],
    }
    rise = fit(**request | held)["metrics"]["ss_residual"] - best["metrics"]["ss_residual"]
    return rise / best["metrics"]["standard_error"] ** 2


@pytest.mark.parametrize(
    ("model", "function"),
    [
        (
            "exponential_decay",
            lambda x, amplitude=3, rate=0.5, offset=1: amplitude * np.exp(-rate * x) + offset,
        ),
        ("michaelis_menten", lambda x, vmax=5, km=2: vmax * x / (km + x)),
        (
            "logistic",
            lambda x, capacity=4, rate=1, midpoint=4: capacity / (1 + np.exp(-rate * (x - midpoint))),
        ),
    ],
)
def test_agrees_with_lmfit(model, function):
    y = function(X) + 0.12 * NOISE
    theirs = lmfit.Model(function).fit(y, x=X).conf_interval(sigmas=[0.95])
    for name, interval in intervals(x=X, y=y, model=model).items():
        assert interval == pytest.approx([theirs[name][0][1], theirs[name][-1][1]], rel=2e-4)


@pytest.mark.parametrize(
    ("origin", "x_unit", "y_unit"), [(0, 1, 1), (0, 1e-9, 1e9), (1990, 5, 1), (1.7e9, 60, 1)]
)
def test_the_sum_of_squares_has_risen_by_t_squared_at_each_end(origin, x_unit, y_unit):
    request = {"x": origin + x_unit * X, "y": y_unit * DECAY, "model": "exponential_decay"}
    for name, ends in intervals(**request).items():
        for end in ends:
            assert rise_at(request, name, end) == pytest.approx(stats.t.ppf(0.975, 11) ** 2, rel=1e-4)


def test_a_linear_formula_gives_the_asymptotic_interval():
    request = {"x": X, "y": DECAY, "model": "a + b*log(x)", "sigma": 0.1 + X / 50, "confidence": 0.8}
    for name, interval in coefficients(fit(**request), "ci").items():
        assert intervals(**request)[name] == pytest.approx(interval, rel=1e-6)


def test_on_the_log_scale():
    y = 2 * np.exp(-0.3 * X + 0.2 * NOISE)
    line = coefficients(fit(x=X, y=np.log(y), model="linear"), "ci")
    found = intervals(x=X, y=y, model="exponential", fit_scale="log")
    assert found["a"] == pytest.approx(np.exp(line["intercept"]), rel=1e-5)
    assert found["b"] == pytest.approx(line["slope"], rel=1e-5)


def test_an_end_that_the_data_does_not_bound_is_null():
    y = 100 * X / (100 + X) + 0.7 * NOISE
    found = intervals(x=X, y=y, model="michaelis_menten")
    assert found["km"][1] is None
    assert found["vmax"][1] is None

    def misfit(km):
        return np.linalg.lstsq((X / (km + X))[:, None], y)[1][0]

    least = minimize_scalar(misfit, bounds=(1, 1e4)).fun
    assert misfit(found["km"][0]) / least - 1 == pytest.approx(stats.t.ppf(0.975, 12) ** 2 / 12, rel=1e-4)


def test_redundant_parameters_are_open_and_the_others_are_not():
    found = intervals(x=X, y=DECAY, model="(a + b)*exp(-rate*x) + offset")
    assert found["a"] in (None, [None, None])
    assert found["rate"] == pytest.approx(
        intervals(x=X, y=DECAY, model="exponential_decay")["rate"], rel=1e-5
    )


def test_an_interval_stops_at_a_bound_and_a_fixed_parameter_has_none():
    parameters = {"rate": {"max": 0.5}, "offset": {"fixed": 1}}
    found = intervals(x=X, y=DECAY, model={"type": "exponential_decay", "parameters": parameters})
    assert found["rate"][0] < found["rate"][1] == 0.5
    assert found["offset"] is None


def test_exact_data_gives_an_interval_of_no_width():
    assert intervals(x=X, y=2 * X**1.5, model="power")["b"] == pytest.approx([1.5, 1.5], rel=1e-12)


def test_each_series_of_a_batch_gets_its_own():
    series = [DECAY, 2 * DECAY[::-1], [None] * len(X)]
    batch = answer("/v1/batch", x=X, y=series, model="exponential_decay", intervals="profile")
    for index in range(2):
        for name, interval in intervals(x=X, y=series[index], model="exponential_decay").items():
            assert coefficients(batch, "ci")[name][index] == pytest.approx(interval, rel=1e-5)


def test_an_end_is_open_if_another_valley_stays_under_the_limit():
    x = [0.02, 0.5081, 0.5174, 0.5191, 0.7712, 0.7807, 1.0114, 1.02]
    y = [1.457, 4.755, 4.488, 4.904, 5.844, 5.149, 5.987, 5.326]
    found = fit(x=x, y=y, model="logistic4", intervals="profile")
    limit = found["metrics"]["ss_residual"] * (1 + stats.t.ppf(0.975, 4) ** 2 / 4)
    held = fit(x=x, y=y, model={"type": "logistic4", "parameters": {"bottom": {"fixed": -1}}})
    assert held["metrics"]["ss_residual"] < limit
    assert coefficients(found, "ci")["bottom"][0] is None


def test_an_amplitude_that_leaves_float64_does_not_end_a_rates_interval():
    x = [0.02, 0.0217, 0.0262, 0.0383, 0.0708, 0.158, 0.392, 1.02]
    y = [5.25, 5.8, 8.09, 3.15, 5.92, 4.89, 3.09, 1.03]
    found = fit(x=x, y=y, model="exponential_decay", weights="1/y^2", intervals="profile")
    assert coefficients(found, "ci")["rate"][0] is None


def test_an_end_stays_where_another_parameter_runs_off_on_the_way_to_it():
    s, i = (each.ravel() for each in np.meshgrid([1.0, 2, 5, 10, 20, 50], [0.0, 1, 3, 10]))
    y = 100 * s / (8 * (1 + i / 2) + s * (1 + i / 600)) + np.random.default_rng(1).normal(0, 1.5, len(s))
    found = intervals(x={"S": s, "I": i}, y=y, model="V*S/(K*(1 + I/Ki) + S*(1 + I/(alpha*Ki)))")
    assert 1 < found["Ki"][0] < 2 < found["Ki"][1] < 3


def test_a_ratio_is_bounded_rightly_even_where_its_terms_run_off():
    """Against the whole confidence region on a grid, since the curve is linear in vmax/km."""
    x, random = np.linspace(0.5, 8, 8), np.random.default_rng(3)
    series = 3 * x / (random.uniform(10, 40, (60, 1)) + x) + random.normal(0, 0.08, (60, 8))
    found = answer("/v1/batch", x=x, y=series, model="michaelis_menten")
    assert sum(km > 1e6 for km in coefficients(found)["km"]) > 5
    shapes = x / (1 + x / np.geomspace(1e-3, 1e9, 4000)[:, None])
    squares = (shapes**2).sum(axis=1)
    for y, value, ends in zip(series, found["derived"][0]["value"], found["derived"][0]["ci"], strict=True):
        slopes = shapes @ y / squares
        costs = y @ y - slopes**2 * squares
        slack = costs.min() * (1 + stats.t.ppf(0.975, 6) ** 2 / 6) - costs
        reach = np.sqrt(np.where(slack >= 0, slack, np.nan) / squares)
        true = np.array([np.nanmin(slopes - reach), np.nanmax(slopes + reach)])
        assert np.array(ends) - value == pytest.approx(true - value, rel=0.11)


def test_many_points_get_the_same_ends_by_default_as_on_request():
    x = np.linspace(0.1, 3, 20_000)
    y = np.exp(-0.3 * x) + np.random.default_rng(1).normal(0, 0.4, len(x))
    request = {"x": x, "y": y, "model": "exponential_decay", "predict": False}
    found, exact = fit(**request), intervals(**request)
    assert coefficients(found, "ci_method")["amplitude"] == "profile"
    assert coefficients(found, "ci")["amplitude"] == pytest.approx(exact["amplitude"], rel=0.01)


def test_a_walk_that_leaps_to_a_straight_line_still_finds_the_farther_end():
    data = {"x": np.linspace(0.3, 10, 8), "y": [3.74, 4.11, 3.6, 2.19, 2.29, 2.21, 0.97, 1.3]}
    (derived,) = fit(**data, model="A*exp(-x/t) + c", derived={"y0": "A + c"})["derived"]
    direct = intervals(**data, model="(y0 - c)*exp(-k*x) + c")["y0"]
    assert derived["ci"][1] == pytest.approx(direct[1], rel=1e-4)


def test_a_clear_effect_has_a_span_above_zero_and_a_top_among_the_data():
    random, dose = np.random.default_rng(4), np.geomspace(0.1, 30, 12)
    series = 1 + 3 / (1 + (random.uniform(1, 30, (100, 1)) / dose) ** 0.7) + random.normal(0, 0.3, (100, 12))
    found = answer("/v1/batch", x=dose, y=series, model="logistic4")
    is_clear = np.array(found["metrics"]["r_squared"]) > 0.8
    (spans,) = (each["ci"] for each in found["derived"] if each["name"] == "span")
    assert is_clear.sum() > 50
    for place in np.flatnonzero(is_clear):
        assert spans[place][0] > 0.1
        assert coefficients(found, "ci")["top"][place][0] > series[place].mean()


@pytest.mark.parametrize("x", [np.tile([0.0, 0.25, 0.5, 0.75, 1], 1025), np.linspace(0, 3000, 20_000)])
def test_no_order_or_spacing_of_many_rows_hides_a_bent_interval(x):
    y = 3 * np.exp(-x / 2) + np.random.default_rng(2).normal(0, 1.2, len(x))
    request = {"x": x, "y": y, "model": "A*exp(-x/t) + c", "predict": False}
    found, exact = np.array([coefficients(fit(**request), "ci")["t"], intervals(**request)["t"]], float)
    assert found == pytest.approx(exact, rel=0.02, nan_ok=True)

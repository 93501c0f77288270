"""Several outputs in one fit, against SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from curvesmith.schemas.responses import FitResponse
from tests.outputs.chain import PROGRAM, TRUTH, X, assert_agrees, curves, estimates, peer, peer_of, readings
from tests.service import answer, fit, refusal, warning_codes

EVERYTHING = {"include": ["residuals", "diagnostics", "covariance", "curve"], "predict": {"bands": True}}


def test_each_output_is_fitted_to_its_column():
    y = readings()
    found, expected = fit(x=X, y=y, model=PROGRAM, **EVERYTHING), peer_of(y)
    FitResponse.model_validate(found)
    assert_agrees(found, expected)
    assert found["warnings"] == []
    assert (found["metrics"]["n"], found["metrics"]["dof"], found["data"]["rows"]) == (60, 57, 30)
    assert found["metrics"]["ss_residual"] == pytest.approx(expected[2])
    assert found["data"]["x_range"] == [X[0], X[-1]]
    for name, curve in zip("AB", curves(expected[0]), strict=True):
        own, residuals = found["outputs"][name], y[name] - curve
        assert found["predictions"]["y"][name] == pytest.approx(curve, rel=1e-5)
        assert found["residuals"][name] == pytest.approx(residuals, abs=1e-6)
        assert own["r_squared"] == pytest.approx(1 - residuals @ residuals / (30 * y[name].var()))
        assert own["dof"] == pytest.approx(30 - sum(found["diagnostics"]["leverage"][name]))


def test_the_model_and_the_equation_can_be_sent_back():
    found = fit(x=X, y=readings(), model=PROGRAM)
    assert fit(x=X, y=readings(), model=found["model"]) == found
    again = fit(x=X, y=readings(), model=found["equation"])
    assert again["metrics"]["ss_residual"] == pytest.approx(found["metrics"]["ss_residual"])


@given(st.sets(st.integers(0, 59), max_size=25), st.booleans())
def test_a_null_skips_only_its_value(gone, reverse):
    table = np.array(list(readings().values()))
    table.flat[list(gone)] = np.nan
    y = dict(zip("AB", table, strict=True))
    found = fit(x=X, y=dict(reversed(y.items())) if reverse else y, model=PROGRAM, **EVERYTHING)
    assert_agrees(found, peer_of(y))
    assert found["data"]["dropped"] == np.flatnonzero(np.isnan(table).all(axis=0)).tolist()
    for name, values in y.items():
        assert found["data"]["outputs"][name]["dropped"] == np.flatnonzero(np.isnan(values)).tolist()
        assert [each is None for each in found["residuals"][name]] == np.isnan(values).tolist()
        assert None not in found["predictions"]["y"][name]


def test_an_output_with_no_values_is_still_predicted():
    y = readings() | {"C": np.full(30, np.nan)}
    found = fit(x=X, y=y, model=PROGRAM + "; C = a0 - A - B", **EVERYTHING)
    values = estimates(found)
    assert found["predictions"]["y"]["C"] == pytest.approx(values[0] - curves(values).sum(axis=0))
    assert (found["outputs"]["C"]["n"], found["outputs"]["C"]["rmse"]) == (0, None)


def test_bands_and_slopes_at_new_x_use_each_output_s_own_sigma():
    sigma, y, at = {"A": 0.02, "B": 0.3}, readings(sigma=(0.02, 0.3)), np.linspace(X[0], X[-1], 4)
    found = fit(x=X, y=y, sigma=sigma, model=PROGRAM, predict={"grid": 4, "bands": True, "derivative": 1})
    values, covariance, _ = expected = peer_of(y, np.array([[0.02], [0.3]]), known_variance=True)
    assert_agrees(found, expected)
    assert found["warnings"] == []
    gradients = np.array([curves(values + 1e-20j * step, at).imag * 1e20 for step in np.eye(3)])
    variances = np.einsum("iox,ij,jox->ox", gradients, covariance, gradients)
    slopes, got = curves(values, at + 1e-20j).imag * 1e20, found["predictions"]
    for place, name in enumerate("AB"):
        for band, more in ("confidence", 0), ("prediction", sigma[name] ** 2):
            width = np.subtract(got[band][name]["upper"], got["y"][name])
            assert width == pytest.approx(stats.norm.ppf(0.975) * np.sqrt(variances[place] + more), rel=1e-4)
        assert got["derivative"][name] == pytest.approx(slopes[place], rel=1e-4)


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ({"A": 4, "B": X}, [4 + 0 * X, X]),
        (X, [X, X]),
        ("1/x", [1 / X, 1 / X]),
        ({"A": "1/x", "B": "1/x"}, [1 / X, 1 / X]),
        ({"A": "1/x^2", "B": 2}, [1 / X**2, 2 + 0 * X]),
    ],
)
def test_weights_are_common_or_by_name(weights, expected):
    found = fit(x=X, y=readings(), weights=weights, model=PROGRAM)
    assert_agrees(found, peer_of(readings(), np.array(expected) ** -0.5))


def test_a_log_scale_and_a_range():
    table = curves(TRUTH) * np.random.default_rng(1).lognormal(0, 0.03, (2, 30))
    y = dict(zip("AB", table, strict=True))
    found = fit(x=X, y=y, model=PROGRAM, fit_scale="log", fit_range=[0, 9])
    assert_agrees(found, peer(lambda values: np.log(table / curves(values))[:, X <= 9]))


def test_dates_and_forecasts():
    days = np.arange(30)
    dates = np.datetime_as_string(np.datetime64("2024-01-01") + days).tolist()
    y = {"up": 2 + 0.5 * days, "down": 2 - days}
    found = fit(x=dates, y=y, model="up = c + m*x; down = c - 2*m*x", predict={"ahead": 1})["predictions"]
    assert found["x"] == ["2024-01-31"]
    assert found["y"] == {"up": pytest.approx([17]), "down": pytest.approx([-28])}


def test_several_columns_of_x():
    u, v = np.random.default_rng(0).uniform(1, 3, (2, 20))
    y = {"p": 2 * u**1.5 + v, "q": 2 * v**1.5}
    found = fit(
        x={"u": u, "v": v}, y=y, model="p = a*u^b + v; q = a*v^b", predict={"x": {"u": [4], "v": [1]}}
    )
    assert found["predictions"]["y"] == {"p": pytest.approx([17]), "q": pytest.approx([2])}
    assert list(found["data"]["x_range"]) == ["u", "v"]


def test_profile_intervals_are_those_of_all_the_values():
    y = readings(sigma=(1, 1))
    table = np.array(list(y.values()))
    found = fit(x=X, y=y, model=PROGRAM, intervals="profile")
    level = found["metrics"]["ss_residual"] * (1 + stats.f.ppf(0.95, 1, 57) / 57)
    for end in found["coefficients"][2]["ci"]:
        held = peer(lambda values, k2=end: table - curves([*values, k2]), TRUTH[:2])
        assert held[2] == pytest.approx(level, rel=1e-4)


def test_a_robust_loss_resists_an_outlier_in_one_output():
    y = readings()
    y["B"][7] += 30
    found = fit(x=X, y=y, model=PROGRAM, loss="bisquare", include=["diagnostics"])
    assert estimates(found) == pytest.approx(peer_of(readings())[0], rel=0.01)
    weights = found["diagnostics"]["robust_weights"]
    assert (weights["B"][7], weights["A"][7] > 0.5, found["warnings"]) == (0, True, [])


def test_errors_in_x():
    y = readings()
    table = np.array(list(y.values()))

    def residuals(values):
        shifts = values[3:].reshape(2, -1)
        fitted = [curves(values[:3], X + shift)[place] for place, shift in enumerate(shifts)]
        return np.concatenate([(table - fitted) / 0.1, shifts / 0.02]).ravel()

    found = fit(x=X, y=y, model=PROGRAM, sigma=0.1, x_sigma=0.02)
    assert estimates(found) == pytest.approx(peer(residuals, np.r_[TRUTH, np.zeros(60)])[0][:3], rel=1e-5)


def test_a_pattern_in_one_output_is_found_and_named():
    y = readings()
    y["B"] += 0.25 * np.sin(1.5 * X)
    messages = [
        each["message"] for each in fit(x=X, y=y, model=PROGRAM)["warnings"] if each["code"] == "poor_fit"
    ]
    assert len(messages) == 1
    assert messages[0].startswith("Output 'B'")


def test_outputs_that_scatter_differently_need_their_own_errors():
    y = readings(sigma=(0.01, 0.3))
    assert "unequal_scatter" in warning_codes(fit(x=X, y=y, model=PROGRAM))
    assert "unequal_scatter" not in warning_codes(fit(x=X, y=y, model=PROGRAM, weights={"A": 900, "B": 1}))
    exact = fit(x=X, y={"p": 1e4 * X, "q": X}, model="p = a*x; q = b*x")
    assert "unequal_scatter" in warning_codes(exact)


def test_a_right_model_is_seldom_warned_about():
    assert sum(bool(fit(x=X, y=readings(seed), model=PROGRAM)["warnings"]) for seed in range(100)) <= 4


def test_models_of_the_same_outputs_are_compared():
    models = [PROGRAM.replace("k2*x", "0.3*x").replace("k2", "0.3"), PROGRAM, "linear"]
    found = answer("/v1/compare", x=X, y=readings(), models=models)
    assert [entry["model"]["expression"] for entry in found["ranking"]] == models[1::-1]
    assert found["best"]["outputs"].keys() == {"A", "B"}
    assert [entry["model"]["type"] for entry in found["skipped"]] == ["linear"]


@pytest.mark.parametrize(
    ("change", "pointer", "says"),
    [
        ({"y": {"A": X, "b": X}}, "/model/expression", "Did you mean 'B'"),
        ({"y": {"A": X, "B": X[1:]}}, "/y/B", "29 values"),
        ({"y": {}}, "/y", "at least one"),
        ({"sigma": {"A": 1}}, "/sigma", "nothing for the output 'B'"),
        ({"sigma": {"A": 1, "B": 1, "C": 1}}, "/sigma/C", "no output 'C'"),
        ({"sigma": {"A": 1, "B": -1}}, "/sigma/B", "above 0"),
        ({"y": X, "sigma": {"A": 1}, "model": "linear"}, "/sigma", "only one"),
        ({"model": "linear"}, "/y", "/v1/batch"),
        ({"model": "auto"}, "/y", "/v1/batch"),
        ({"y": {"A": X, "B": 11 - X}, "fit_scale": "log"}, "/y/B/27", "index 27"),
        ({"y": {"A": X, "B": 11 - X}, "weights": {"A": 1, "B": "1/y"}}, "/weights/B", "index 27"),
    ],
)
def test_a_fault_is_named_where_it_was_sent(change, pointer, says):
    problem = str(refusal(**{"x": X, "y": readings(), "model": PROGRAM} | change))
    assert f"'{pointer}'" in problem
    assert says in problem


@pytest.mark.parametrize("formula", ["y = a*x", "a*x", "k = 2*a; y = k*x/2"])
def test_a_column_may_be_called_y(formula):
    found = fit(x=[1, 2, 3, 4], y={"y": [2, 4, 6, 8]}, model=formula)
    assert found["coefficients"][0]["value"] == pytest.approx(2)
    assert not found["warnings"]

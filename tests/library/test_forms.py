"""Models with an order, and which of several equivalent answers is reported."""

import numpy as np
import pytest

from tests.library.truths import DOSES, EVEN
from tests.service import coefficients, fit, warning_codes

FALLING = 1 + 3 / (1 + (DOSES / 2) ** 1.4)


@pytest.mark.parametrize("unit", [1, 1e-7])
@pytest.mark.parametrize("amplitudes", [(2,), (2, 1, 0.5), (0.4, 2, 0.3), (1, 0.5, 0.3, 0.25, 0.2)])
def test_fourier_finds_the_fundamental_even_when_it_is_weak(amplitudes, unit):
    y = 5 + sum(size * np.cos(2 * np.pi * k * 0.37 * EVEN - k * k) for k, size in enumerate(amplitudes, 1))
    response = fit(x=unit * EVEN, y=y, model={"type": "fourier", "harmonics": len(amplitudes)})
    expected = {"period": unit / 0.37} | {f"amplitude{k}": size for k, size in enumerate(amplitudes, 1)}
    assert {entry["name"]: entry["value"] for entry in response["derived"]} == pytest.approx(expected)
    assert coefficients(response)["b1"] == pytest.approx(amplitudes[0] * np.sin(1))


@pytest.mark.parametrize("unit", [1, 1e6])
@pytest.mark.parametrize(
    ("above", "below"), [((2,), (1, 0.5)), ((1, -2, 0.7), (1, -0.3, 0.08)), ((1, 2, -1, 0.3), (1, 0.2, 0.1))]
)
def test_rational(above, below, unit):
    y = np.polyval(above[::-1], EVEN) / np.polyval(below[::-1], EVEN)
    model = {"type": "rational", "numerator": len(above) - 1, "denominator": len(below) - 1}
    expected = {f"p{k}": value / unit**k for k, value in enumerate(above)}
    expected |= {f"q{k}": value / unit**k for k, value in enumerate(below) if k}
    assert coefficients(fit(x=unit * EVEN, y=y, model=model)) == pytest.approx(expected, rel=1e-8, abs=0)


@pytest.mark.parametrize("parameters", [{}, {"hill": {"start": 1}}, {"ec50": {"fixed": 2}}])
def test_the_top_of_a_falling_4pl_is_above_its_bottom(parameters):
    found = coefficients(fit(x=DOSES, y=FALLING, model={"type": "logistic4", "parameters": parameters}))
    assert found == pytest.approx({"bottom": 1, "top": 4, "ec50": 2, "hill": -1.4})


@pytest.mark.parametrize("rule", [{"fixed": 1.4}, {"min": 0}])
def test_a_twin_never_breaks_the_users_rule(rule):
    found = coefficients(fit(x=DOSES, y=FALLING, model={"type": "logistic4", "parameters": {"hill": rule}}))
    assert found == pytest.approx({"bottom": 4, "top": 1, "ec50": 2, "hill": 1.4})


def test_a_models_own_bound_yields_to_the_user():
    y = 2 * EVEN / (EVEN - 14)
    assert warning_codes(fit(x=EVEN, y=y, model="michaelis_menten")) >= {"not_identifiable"}
    model = {"type": "michaelis_menten", "parameters": {"km": {"min": -100}}}
    assert coefficients(fit(x=EVEN, y=y, model=model)) == pytest.approx({"vmax": 2, "km": -14})


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("bounds", [{"top": {"max": 100}}, {"bottom": {"min": 0}}])
@pytest.mark.parametrize("model", ["logistic4", "sigmoid"])
def test_a_bound_on_a_plateau_is_not_met_by_exchanging_the_two(model, bounds, sign):
    doses, y = np.geomspace(0.01, 100, 9), [-3, -2, 5, 20, 52, 80, 97, 103, 104][::sign]
    x = doses if model == "logistic4" else np.log(doses)
    bounded = fit(x=x, y=y, model={"type": model, "parameters": bounds})
    held = {name: {"fixed": next(iter(bound.values()))} for name, bound in bounds.items()}
    expected = fit(x=x, y=y, model={"type": model, "parameters": held})
    assert coefficients(bounded) == pytest.approx(coefficients(expected), rel=1e-6)
    assert "at_bound" in warning_codes(bounded)


@pytest.mark.parametrize(("name", "most"), [("frequency", 0.15), ("amplitude", 1.5)])
def test_a_max_is_not_met_by_a_sign_that_makes_no_difference(name, most):
    x = np.arange(12.0)
    found = fit(x=x, y=2 * np.sin(x), model={"type": "sine", "parameters": {name: {"max": most}}})
    assert coefficients(found)[name] == most
    assert "at_bound" in warning_codes(found)

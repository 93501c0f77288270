"""Small inputs on which other fitting tools went wrong. Each file says how."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from tests.service import fit, warning_codes

CASES = {path.stem: json.loads(path.read_text()) for path in Path(__file__).with_name("reported").iterdir()}


def least_sum_of_squares(name):
    if name != "saturation-four-points":
        return CASES[name]["best_known_ss_residual"]
    # Its recorded sum is 5e-6 under the true minimum, by rounding in terms of ±1.6e8 that cancel.
    x, y = np.array(CASES[name]["x"]), CASES[name]["y"]

    def misfit(rate):
        return np.linalg.lstsq(np.c_[np.exp(-rate * (x - x.min())), np.ones(len(x))], y)[1][0]

    return minimize_scalar(misfit, bounds=(0.01, 2), options={"xatol": 1e-10}).fun


@pytest.mark.parametrize("name", sorted(CASES))
def test_reaches_the_best_known_sum_of_squares(name):
    case = CASES[name]
    response = fit(x=case["x"], y=case["y"], model=case["formula"])
    assert response["metrics"]["ss_residual"] <= least_sum_of_squares(name) * (1 + 1e-6)
    expected = case.get("expected_warning") == "not_identifiable"
    assert ("not_identifiable" in warning_codes(response)) == expected


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("exponential-log-or-least-squares", "exponential"),
        ("exponential-with-zeros", "exponential"),
        ("langmuir", "langmuir"),
        ("line-unix-timestamps", "linear"),
        ("logistic-step", "logistic"),
        ("power-tiny-y", "power"),
        ("redundant-parameter", "chapman_richards"),
        ("saturation-four-points", "exponential_decay"),
        ("sine-uneven-sampling", "sine"),
    ],
)
def test_the_named_model_does_as_well(name, model):
    case = CASES[name]
    response = fit(x=case["x"], y=case["y"], model=model)
    assert response["metrics"]["ss_residual"] <= least_sum_of_squares(name) * (1 + 1e-6)

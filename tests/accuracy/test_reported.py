"""Small inputs on which other fitting tools went wrong. Each file says how."""

import json
from pathlib import Path

import pytest

from tests.service import fit, warning_codes

CASES = {path.stem: json.loads(path.read_text()) for path in Path(__file__).with_name("reported").iterdir()}


@pytest.mark.parametrize("name", sorted(CASES))
def test_reaches_the_best_known_sum_of_squares(name):
    case = CASES[name]
    response = fit(x=case["x"], y=case["y"], model=case["formula"])
    assert response["metrics"]["ss_residual"] <= case["best_known_ss_residual"] * (1 + 1e-6)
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
    # The four points' best known sum owes 5e-6 of itself to rounding in a formula that cancels.
    slack = 1e-5 if name == "saturation-four-points" else 1e-6
    assert response["metrics"]["ss_residual"] <= case["best_known_ss_residual"] * (1 + slack)

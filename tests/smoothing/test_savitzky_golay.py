import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import Polynomial
from scipy.signal import savgol_filter

from tests.service import fit, refusal


def smooth(x, y, window, degree, **request):
    return fit(x=x, y=y, model={"type": "savitzky_golay", "window": window, "degree": degree}, **request)


@pytest.mark.parametrize(("window", "degree"), [(3, 0), (5, 2), (11, 3), (31, 4), (401, 2)])
@pytest.mark.parametrize("order", [1, 2])
def test_values_and_derivatives_agree_with_scipy_on_even_x(window, degree, order):
    y = np.random.default_rng(0).normal(size=500)
    predictions = smooth(np.arange(500) * 0.1, y, window, degree, predict={"derivative": order})[
        "predictions"
    ]
    np.testing.assert_allclose(predictions["y"], savgol_filter(y, window, degree), atol=1e-10)
    expected = savgol_filter(y, window, degree, deriv=order, delta=0.1)
    np.testing.assert_allclose(predictions["derivative"], expected, atol=1e-9)


@given(st.integers(4, 9), st.integers(0, 3), st.sampled_from(["even", "uneven", "tied"]), st.booleans())
def test_each_value_is_that_of_its_windows_own_polynomial(window, degree, spacing, weighted):
    rng = np.random.default_rng(window)
    x = {"even": np.arange(25.0), "uneven": rng.lognormal(0, 2, 25), "tied": 1.0 * rng.integers(0, 8, 25)}[
        spacing
    ]
    x, y, weights = np.sort(x), rng.normal(size=25), rng.uniform(0.1, 3, 25) if weighted else np.ones(25)
    taper = np.clip(window / 2 + 0.5 - np.abs(np.arange(window | 1) - window // 2), 0, 1)
    matrix = np.zeros((25, 25))
    for row in range(25):
        near = np.arange(window | 1) + np.clip(row - window // 2, 0, 25 - (window | 1))
        roots = np.sqrt(taper * weights[near])
        powers = np.vander((x[near] - x[row]) / (np.ptp(x[near]) or 1), degree + 1, increasing=True)
        matrix[row, near] = np.linalg.pinv(powers * roots[:, None], 1e-12)[0] * roots
    response = smooth(x, y, window, degree, **({"weights": weights} if weighted else {}))
    np.testing.assert_allclose(response["predictions"]["y"], matrix @ y, atol=1e-8)
    assert 25 - response["metrics"]["dof"] == pytest.approx(np.trace(matrix))


def test_a_polynomial_of_high_degree_and_its_slope_pass_unchanged_on_uneven_unix_times():
    rng = np.random.default_rng(1)
    x = 1.7e9 + rng.uniform(0, 1000, 3000)
    centred = Polynomial(rng.normal(size=13), domain=[0, 1000])
    predictions = smooth(x, centred(x - 1.7e9), 41, 12, predict={"derivative": 1})["predictions"]
    np.testing.assert_allclose(predictions["y"], centred(x - 1.7e9), atol=1e-12)
    np.testing.assert_allclose(predictions["derivative"], centred.deriv()(x - 1.7e9), atol=1e-9)


def test_a_window_of_one_x_gives_no_slope_rather_than_zero():
    response = smooth([0, 0, 0, 0, 1, 2], np.arange(6), 3, 1, predict={"x": [0], "derivative": 1})
    assert response["predictions"]["derivative"] == pytest.approx([1.5])  # the one window that reaches x = 1


def test_a_window_too_short_for_the_degree_is_refused():
    problem = refusal(
        x=[1, 2, 3, 4], y=[1, 3, 2, 4], model={"type": "savitzky_golay", "window": 3, "degree": 3}
    )
    assert problem["errors"][0]["pointer"] == "/model/window"

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.nonparametric.smoothers_lowess import lowess

from tests.service import fit


def smooth(x, y, weights=None, **options):
    response = fit(
        x=x, y=y, model={"type": "lowess", **options}, **({} if weights is None else {"weights": weights})
    )
    return np.array(response["predictions"]["y"]), response["metrics"]


@given(st.integers(20, 300), st.floats(0.25, 1), st.integers(0, 4), st.booleans())
def test_agrees_with_statsmodels(n, span, iterations, tied):
    rng = np.random.default_rng(n)
    x = rng.uniform(0, 10, n).round(1 if tied else 15)
    y = np.sin(x) + 0.2 * rng.standard_t(3, n)
    expected = lowess(y, x, frac=span, it=iterations, return_sorted=False)
    np.testing.assert_allclose(smooth(x, y, span=span, iterations=iterations)[0], expected, atol=1e-9)


def test_agrees_with_r_on_the_motorcycle_data(reference):
    data = json.loads((reference / "published" / "mcycle.json").read_text())
    np.testing.assert_allclose(
        smooth(data["x"], data["y"], span=0.1)[0], data["published"]["fitted"], atol=1e-10
    )


def test_degrees_of_freedom_are_the_trace_of_the_smoother():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 30).round()
    trace = sum(lowess(unit, x, frac=0.5, it=0, return_sorted=False) @ unit for unit in np.eye(30))
    assert 30 - smooth(x, rng.normal(size=30), span=0.5, iterations=0)[1]["dof"] == pytest.approx(trace)


def test_weights_multiply_the_tricube():
    rng = np.random.default_rng(0)
    x, y, weights = rng.uniform(0.1, 10, (3, 30))
    tricube = (1 - (np.abs(x - x[0]) / np.abs(x - x[0]).max()) ** 3) ** 3
    expected = np.polyfit(x - x[0], y, 1, w=np.sqrt(tricube * weights))[1]
    assert smooth(x, y, weights, span=1, iterations=0)[0][0] == pytest.approx(expected)


def test_an_outlier_leaves_an_exact_line_untouched():
    x = np.arange(40.0)
    np.testing.assert_allclose(smooth(x, 2 * x + 100 * (x == 17))[0], 2 * x, atol=1e-10)


def test_a_neighbourhood_of_one_x_gives_the_mean_of_all_its_rows():
    values, _ = smooth(np.repeat([1, 2], 5), np.arange(10), span=0.3, iterations=0)
    assert values == pytest.approx(np.repeat([2, 7], 5))


@pytest.mark.parametrize("spread", ["even", "skewed", "clustered"])
def test_pooled_large_data_stays_close_to_the_exact_answer(spread):
    rng = np.random.default_rng(4)
    n = 30_000
    draws = {"even": rng.uniform(0, 10, n), "skewed": rng.lognormal(0, 1, n)}
    x = np.sort(draws.get(spread, rng.normal(3 * rng.integers(0, 4, n), 0.05)))
    y = np.sin(x) + rng.normal(0, 0.2, n)
    rows = np.linspace(0, n - 1, 150).astype(int)
    exact = lowess(y, x, frac=0.2, it=0, xvals=x[rows])
    assert np.abs(smooth(x, y, span=0.2, iterations=0)[0][rows] - exact).max() < 5e-4 * np.ptp(exact)

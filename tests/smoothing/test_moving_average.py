import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.service import fit, refusal


def average(y, x=None, **options):
    response = fit(x=np.arange(len(y)) if x is None else x, y=y, model={"type": "moving_average", **options})
    return np.array(response["predictions"]["y"], float), response


def by_definition(n, window, align, edges):
    """The smoother's matrix, row by row."""
    lag = np.arange(n)[:, None] - np.arange(n)
    if align == "trailing":
        matrix = 1.0 * ((lag >= 0) & (lag < window))
    else:
        matrix = np.clip(window / 2 + 0.5 - np.abs(lag), 0, 1)
    covered = matrix.sum(axis=1, keepdims=True)
    return np.where((covered < window) & (edges == "null"), np.nan, matrix / covered)


@given(
    st.integers(1, 12),
    st.integers(1, 30),
    st.sampled_from(["center", "trailing"]),
    st.sampled_from(["shrink", "null"]),
)
def test_values_and_degrees_of_freedom_follow_the_definition(window, spare, align, edges):
    y = np.random.default_rng(spare).normal(size=window + spare)
    matrix = by_definition(len(y), window, align, edges)
    smooth, response = average(y, window=window, align=align, edges=edges)
    np.testing.assert_allclose(smooth, matrix @ y, atol=1e-14)
    metrics = response["metrics"]
    assert metrics["n"] == np.isfinite(smooth).sum()
    assert metrics["n"] - metrics["dof"] == pytest.approx(np.nansum(matrix.diagonal()))
    assert metrics["ss_residual"] == pytest.approx(np.nansum((y - smooth) ** 2))


@pytest.mark.parametrize("window", [1, 4, 19, 500])
def test_exponential_agrees_with_pandas(window):
    y = np.random.default_rng(1).normal(size=60)
    smooth, response = average(y, window=window, kind="exponential")
    np.testing.assert_allclose(smooth, pd.Series(y).ewm(span=window, adjust=False).mean(), atol=1e-14)
    assert response["model"]["align"] == "trailing"


def test_exponential_with_null_edges_waits_for_one_window():
    y = np.random.default_rng(1).normal(size=20)
    expected = pd.Series(y).ewm(span=5, adjust=False, min_periods=5).mean()
    np.testing.assert_allclose(average(y, window=5, kind="exponential", edges="null")[0], expected)


def test_rows_are_taken_in_order_of_x_and_ties_in_the_order_sent():
    smooth, _ = average([8, 1, 2, 4], x=[3, 1, 2, 2], window=2, align="trailing")
    assert smooth.tolist() == [6, 1, 1.5, 3]


def test_a_large_offset_causes_no_drift():
    y = 1e12 + np.random.default_rng(2).normal(size=100_000)
    smooth, _ = average(y, window=20_000, align="trailing")
    assert abs(smooth[-1] - math.fsum(y[-20_000:]) / 20_000) <= np.spacing(1e12)


def test_a_huge_value_is_forgotten_once_the_window_has_passed():
    y = np.random.default_rng(3).normal(size=50)
    spiked = np.where(np.arange(50) == 10, 1e30, y)
    assert average(spiked, window=5)[0][13:].tolist() == average(y, window=5)[0][13:].tolist()


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({}, "invalid_request"),
        ({"window": 0}, "invalid_request"),
        ({"window": 3, "kind": "exponential", "align": "center"}, "invalid_request"),
        ({"window": 5}, "too_few_points"),
        ({"window": 4, "edges": "null"}, "too_few_points"),
    ],
)
def test_impossible_options_are_refused(options, code):
    assert (
        refusal(x=[1, 2, 3, 4], y=[1, 3, 2, 4], model={"type": "moving_average", **options})["code"] == code
    )

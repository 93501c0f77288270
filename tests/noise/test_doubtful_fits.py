"""Fits that look sound by their residuals' order and size, and are not."""

import numpy as np
import pytest
import statsmodels.api as sm

from tests.service import answer, fit, warning_codes

X = np.arange(1.0, 11)


@pytest.mark.parametrize("row", range(10))
@pytest.mark.parametrize("options", [{}, {"weights": X}, {"exclude": [4]}])
def test_one_wild_reading_is_named(row, options):
    y = np.where(row + 1 == X, 9999, 10 * X + X % 2)
    warnings = fit(x=X, y=y, model="linear", **options)["warnings"]
    named = [each["rows"] for each in warnings if each["code"] == "gross_outlier"]
    assert named == ([] if options.get("exclude") == [row] else [[row]])


def test_a_wild_reading_is_one_that_bonferroni_rejects():
    noise = np.random.default_rng(0).normal(size=10)
    for jump in range(0, 24, 2):
        y = X + noise + jump * (X == 3)
        chance = sm.OLS(y, sm.add_constant(X)).fit().outlier_test()[:, 2].min()
        assert ("gross_outlier" in warning_codes(fit(x=X, y=y, model="linear"))) == (chance < 1e-4)


@pytest.mark.parametrize("remedy", [{"loss": "bisquare"}, {"outliers": "remove"}])
def test_a_wild_reading_that_is_dealt_with_is_no_warning(remedy):
    y = np.where(X == 4, 9999, 10 * X + X % 2)
    assert "gross_outlier" not in warning_codes(fit(x=X, y=y, model="linear", **remedy))


@pytest.mark.parametrize(
    ("sizes", "weights", "is_unequal"), [(1, None, False), (10, None, True), (10, "1/fit^2", False)]
)
def test_shared_series_must_scatter_alike(sizes, weights, is_unequal):
    curves = np.outer([sizes, 1, 1, 1], np.exp(-0.1 * X))
    y = curves * np.random.default_rng(0).normal(1, 0.03, curves.shape)
    found = answer("/v1/batch", x=X, y=y, model="a*exp(-k*x)", shared=["k"], weights=weights)
    assert ("unequal_scatter" in warning_codes(found)) == is_unequal


def test_the_best_of_the_library_on_pure_noise_mostly_has_no_effect():
    series = np.random.default_rng(0).normal(10, 1, (8, 10))
    assert sum("no_effect" in warning_codes(fit(x=X, y=y, model="auto")) for y in series) >= 6
    assert "no_effect" not in warning_codes(fit(x=X, y=series[0] + X, model="auto"))


def test_a_row_that_is_off_by_little_of_the_range_is_not_wild():
    assert "gross_outlier" not in warning_codes(fit(x=X, y=2 * X + (X == 4), model="linear"))

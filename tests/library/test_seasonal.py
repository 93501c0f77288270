"""The `seasonal` model."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from benchmarks.forecasts import held_out, made_up, mauna_loa
from tests.service import answer, coefficients, fit, refusal

T = np.arange(96.0)
NOISE = np.random.default_rng(0).normal(0, 0.3, 24 * 35)
Y = 10 + 0.1 * T + 3 * np.sin(np.pi * T / 6) + np.cos(np.pi * T / 3) + NOISE[:96]
GIVEN = {"type": "seasonal", "periods": [12], "harmonics": 2, "trend": 1}


def choices(**request):
    model = fit(model="seasonal", **request)["model"]
    return model["periods"], model["harmonics"], model["trend"]


def test_it_agrees_with_statsmodels():
    def design(t):
        return np.column_stack(
            [t**0, t, *(wave(k * np.pi * t / 6) for k in (1, 2) for wave in (np.cos, np.sin))]
        )

    theirs, found = (
        sm.OLS(Y, design(T)).fit(),
        fit(x=T, y=Y, model=GIVEN, predict={"ahead": 12, "bands": True}),
    )
    assert list(coefficients(found)) == ["offset", "slope", "cos1_1", "sin1_1", "cos1_2", "sin1_2"]
    assert_allclose(list(coefficients(found).values()), theirs.params, rtol=1e-9)
    assert_allclose(list(coefficients(found, "stderr").values()), theirs.bse, rtol=1e-9)
    band = theirs.get_prediction(design(96 + np.arange(12.0))).conf_int(obs=True).T
    assert_allclose(list(found["predictions"]["prediction"].values()), band, rtol=1e-9)


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1 / 12, 1990), (3600, 1.7e9)])
def test_auto_finds_the_terms_in_any_unit_and_order(unit, origin):
    order = np.random.default_rng(0).permutation(96)
    assert choices(x=origin + unit * T[order], y=1e-9 * Y[order]) == ([pytest.approx(12 * unit)], [2], 1)


def test_the_model_that_is_returned_gives_the_same_fit():
    found = fit(x=T, y=Y, model="seasonal")
    assert fit(x=T, y=Y, model=found["model"]) == found


@pytest.mark.parametrize("as_dates", [True, False])
def test_days_within_weeks(as_dates):
    hours = np.arange(24 * 35)
    y = 5 * np.exp(np.sin(np.pi * hours / 12)) + 3 * (hours // 24 % 7 > 4) + NOISE
    dates = np.datetime_as_string(np.datetime64("2024-01-01T00:00") + hours.astype("timedelta64[h]")).tolist()
    found = fit(x=dates if as_dates else hours, y=y, model="seasonal")
    assert found["model"]["periods"] == ([1, 7] if as_dates else [24, 168])
    assert None not in coefficients(found, "stderr").values()


def test_quarters_take_any_pattern():
    found = fit(x=T[:32], y=np.tile([1, 5, 2, 9], 8) + T[:32], model="seasonal", predict={"ahead": 4})
    assert_allclose(found["predictions"]["y"], [33, 38, 36, 44])
    assert "not_identifiable" not in {warning["code"] for warning in found["warnings"]}


@pytest.mark.parametrize("seed", range(12))
def test_periods_under_correlated_noise(seed):
    request, period = made_up(seed)
    assert choices(**request)[0] == ([pytest.approx(period, rel=0.02)] if period else [])


def test_mauna_loa():
    dates, y = mauna_loa()
    periods, _, trend = choices(x=dates.tolist(), y=y)
    assert (periods, trend) == ([365.2425], 2)
    years, errors, _ = held_out([1980, 1990])
    assert np.sqrt(np.mean(errors[years == 1] ** 2)) < 1.5


def test_a_batch_may_share_its_seasons():
    found = answer("/v1/batch", x=T, y=[Y, Y + T], model=GIVEN, shared=["cos1_1", "sin1_1"])
    alone = coefficients(fit(x=T, y=Y, model=GIVEN))
    assert coefficients(found)["slope"] == pytest.approx([alone["slope"], alone["slope"] + 1])


@pytest.mark.parametrize(
    ("change", "pointer"),
    [
        ({"periods": [12, 12]}, "/model/periods"),
        ({"periods": [0]}, "/model/periods"),
        ({"harmonics": [1, 2]}, "/model/harmonics"),
        ({"trend": 9}, "/model/trend"),
    ],
)
def test_bad_options_are_named(change, pointer):
    assert refusal(x=T, y=Y, model=GIVEN | change)["errors"][0]["pointer"].startswith(pointer)


def test_a_row_that_is_pinned_by_its_weight_hides_no_season():
    x, weights = np.arange(200.0), np.r_[1e16, np.ones(199)]
    y = 0.1 * x + 5 * np.sin(2 * np.pi * x / 7) + np.r_[0, np.random.default_rng(0).normal(size=199)]
    assert fit(x=x, y=y, weights=weights, model="seasonal")["model"]["periods"] == [7]


def test_two_years_of_months_show_their_season():
    t = np.arange(24)
    y = 100 + 0.5 * t + 5 * np.sin(np.pi * t / 6) + np.random.default_rng(2).normal(size=24)
    model = fit(x=np.datetime_as_string(np.datetime64("2023-01-01", "M") + t, "D"), y=y, model="seasonal")[
        "model"
    ]
    assert (model["periods"], model["trend"]) == ([365.2425], 1)


@pytest.mark.parametrize(("period", "n", "unit", "days"), [(300, 900, "D", 1), (27, 72, "h", 1 / 24)])
def test_a_period_near_the_calendars_is_not_taken_for_it(period, n, unit, days):
    t = np.arange(n)
    y = 5 * np.sin(2 * np.pi * t / period) + np.random.default_rng(0).normal(size=n)
    x = np.datetime_as_string(np.datetime64("2020-01-01", unit) + t, "s")
    assert fit(x=x, y=y, model="seasonal")["model"]["periods"] == pytest.approx([period * days], rel=0.03)

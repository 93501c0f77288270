"""Correlated errors: a known covariance, an autoregression that is fitted, and one that is allowed for."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, signal

from tests.service import answer, coefficients, fit, refusal, warning_codes

DAYS = np.arange(100.0)
DATES = np.datetime_as_string(np.datetime64("2024-01-01") + DAYS.astype("timedelta64[D]"))
LINE = np.column_stack([DAYS, np.ones(100)])


def drift(rho, seed, shape=100):
    noise = np.random.default_rng(seed).normal(size=shape)
    noise[..., 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise)


def values(response, field="value"):
    return np.array(list(coefficients(response, field).values()))


def correlations(rho, x):
    return rho ** (np.abs(x[:, None] - x) / np.median(np.diff(np.sort(x))))


def hats(x, count):
    return np.column_stack([np.interp(x, np.linspace(x.min(), x.max(), count), own) for own in np.eye(count)])


Y = 10 + 0.2 * DAYS + drift(0.7, 0)


@pytest.mark.parametrize("model", ["linear", "a*x + b", {"type": "hat", "count": 5}])
@pytest.mark.parametrize("n", [12, 300])
def test_a_covariance_gives_gls(model, n):
    rng = np.random.default_rng(n)
    x, mixing = np.r_[0.0, 10, rng.uniform(0, 10, n - 2)], rng.normal(size=(n, n + 5))
    covariance, y = mixing @ mixing.T / n, x + mixing @ rng.normal(size=n + 5) / n**0.5
    y[3], kept = np.nan, np.delete(np.arange(n), [3, 5])
    design = hats(x, 5) if isinstance(model, dict) else np.column_stack([x, np.ones(n)])
    gls = sm.GLS(y[kept], design[kept], covariance[np.ix_(kept, kept)])
    request = {"x": x, "y": y, "model": model, "y_covariance": covariance, "exclude": [5]}
    known, scaled, truth = fit(**request), fit(**request, scale_errors=True), gls.fit()
    assert_allclose([values(scaled), values(scaled, "stderr")], [truth.params, truth.bse], rtol=1e-7)
    assert_allclose(values(known, "stderr"), truth.bse / truth.scale**0.5, rtol=1e-7)
    assert known["metrics"]["chi_squared"] == pytest.approx(truth.ssr)
    assert known["metrics"]["r_squared"] == pytest.approx(truth.rsquared)


@pytest.mark.parametrize(
    "model", ["exponential", "spline", {"type": "segmented", "segments": 2}, "polynomial"]
)
def test_a_diagonal_covariance_is_sigma(model):
    sigma = np.linspace(0.5, 2, 100)
    request = {"x": DAYS, "y": 9 + np.maximum(DAYS - 40.5, 0) + sigma * drift(0, 1), "model": model}
    full, plain = fit(**request, y_covariance=np.diag(sigma**2)), fit(**request, sigma=sigma)
    assert_allclose(values(full), values(plain), rtol=1e-5)
    assert_allclose(values(full, "stderr"), values(plain, "stderr"), rtol=1e-5)
    assert full["metrics"]["aic"] == pytest.approx(plain["metrics"]["aic"])


@pytest.mark.parametrize(
    "matrix",
    [
        np.ones((3, 3)),
        np.eye(2),
        [[1, 0.5, 0], [0, 1, 0], [0, 0, 1]],
        np.diag([1, -1, 1]),
        [[1, 0, 0], [0, 1], [1]],
    ],
)
def test_an_impossible_covariance_is_refused(matrix):
    problem = refusal(x=[1, 2, 3], y=[1, 2, 4], model="linear", y_covariance=matrix)
    assert problem["errors"][0]["pointer"].startswith("/y_covariance")


@pytest.mark.parametrize("model", ["linear", "a*x + b", {"type": "hat", "count": 4}])
def test_ar1_is_gls_on_uneven_x_in_any_order(model):
    rows = np.r_[0, 99, np.random.default_rng(0).permutation(np.arange(1, 99))[:70]]
    x, y = DAYS[rows] * 1e-3, Y[rows]
    found = fit(x=x, y=y, model=model, correlation="ar1", include=["residuals"])
    design = hats(x, 4) if isinstance(model, dict) else np.column_stack([x, np.ones(72)])
    truth = sm.GLS(y, design, correlations(found["noise"]["correlation"], x)).fit()
    assert_allclose([values(found), values(found, "stderr")], [truth.params, truth.bse], rtol=1e-7)
    assert_allclose(found["residuals"], truth.resid, atol=1e-7)
    assert_allclose(found["predictions"]["y"], truth.fittedvalues, rtol=1e-7)
    assert not found["warnings"]


@pytest.mark.parametrize("rho", [-0.5, 0.6, 0.95])
def test_the_correlation_is_near_the_restricted_likelihoods_best(rho):
    x = np.arange(600.0)
    y, design = x + drift(rho, 2, 600), sm.add_constant(x)

    def cost(trial):
        scale = np.sqrt(1 - trial**2)
        whole = np.column_stack([design, y])
        sizes = np.linalg.qr(np.vstack([whole[:1], (whole[1:] - trial * whole[:-1]) / scale]), "r").diagonal()
        return 599 * np.log(scale) + np.log(np.abs(sizes)) @ [1, 1, 598]

    best = optimize.minimize_scalar(cost, bounds=(-0.99, 0.999)).x
    assert fit(x=x, y=y, model="linear", correlation="ar1")["noise"]["correlation"] == pytest.approx(
        best, abs=0.006
    )


def test_on_dates_the_fit_stays_and_the_errors_are_the_sandwichs():
    found, plain = fit(x=DATES, y=Y, model="linear"), fit(x=DATES, y=Y, model="linear", correlation="none")
    matrix, inverse = correlations(found["noise"]["correlation"], DAYS), np.linalg.pinv(LINE)
    variances = sm.GLS(Y, LINE, matrix).fit().scale * np.diag(inverse @ matrix @ inverse.T)
    assert_allclose(values(found), values(plain), rtol=0)
    assert_allclose(values(found, "stderr"), np.sqrt(variances), rtol=1e-7)
    assert not found["warnings"]
    assert "noise" not in plain


def test_independent_dates_and_numeric_x_keep_their_errors():
    y = DAYS + drift(0, 3)
    dated = fit(x=DATES, y=y, model="linear")
    assert dated["noise"] == {"correlation": 0}
    assert dated["coefficients"] == fit(x=DAYS, y=y, model="linear")["coefficients"]
    (warning,) = fit(x=DAYS, y=Y, model="linear")["warnings"]
    assert '"ar1"' in warning["message"]


@pytest.mark.parametrize("correlation", ["auto", "ar1"])
@pytest.mark.parametrize(
    "options",
    [
        {"model": "exponential"},
        {"model": "exponential", "fit_scale": "log"},
        {"model": "exponential", "weights": "1/fit"},
        {"model": "exponential", "distribution": "poisson", "scale_errors": True},
        {"model": "linear", "loss": "huber"},
        {"model": "linear", "outliers": "remove", "sigma": 1},
        {"model": {"type": "hat", "count": 3}, "loss": "huber"},
        {"model": {"type": "spline", "count": 30, "smoothing": 0.1}},
        {"model": {"type": "polynomial", "degree": 2, "parameters": {"c2": {"min": -1}}}},
        {"model": {"type": "segmented", "segments": 2}},
    ],
)
def test_every_model_widens_its_intervals_and_its_stored_bands(correlation, options):
    kink = "segmented" in str(options)
    y = 20 * np.exp(0.004 * DAYS) + drift(0.7, 5) + kink * np.maximum(DAYS - 50, 0)
    request = {
        "x": DATES,
        "y": y,
        "intervals": "profile",
        "include": ["curve", "diagnostics"],
        "predict": {"bands": True},
        **options,
    }
    found, plain = fit(**request, correlation=correlation), fit(**request, correlation="none")
    assert 0.5 < found["noise"]["correlation"] < 0.9
    assert np.median(np.diff(values(found, "ci")) / np.diff(values(plain, "ci"))) > 1.4
    stored = answer("/v1/predict", curve=found["curve"], x=DATES, bands=True)
    assert_allclose(stored["confidence"]["upper"], found["predictions"]["confidence"]["upper"])
    assert sum(found["diagnostics"]["leverage"]) == pytest.approx(100 - found["metrics"]["dof"], rel=0.2)


@pytest.mark.parametrize("correlation", ["auto", "ar1"])
def test_a_batch_is_its_series_one_by_one(correlation):
    y = DAYS + np.array([drift(0, 3), drift(0.5, 1), drift(0.9, 2), np.zeros(100)])
    y[1, 10] = y[2, 60] = np.nan
    for model in ("linear", {"type": "hat", "count": 3}):
        found = answer("/v1/batch", x=DATES, y=y, model=model, correlation=correlation)
        for place, own in enumerate(y[:3]):
            alone = fit(x=DATES, y=own, model=model, correlation=correlation)
            assert_allclose(values(found, "ci")[:, place], values(alone, "ci"), rtol=1e-7)
        assert found["noise"]["correlation"][3] == 0


@pytest.mark.parametrize("correlation", ["auto", "ar1"])
def test_shared_series_have_one_correlation(correlation):
    y = 0.2 * DAYS + drift(0.7, 6, (3, 100))
    found = answer("/v1/batch", x=DATES, y=y, model="linear", shared=["slope"], correlation=correlation)
    (rho,) = set(found["noise"]["correlation"])
    matrix = np.kron(np.eye(3), correlations(rho, DAYS))
    design = np.column_stack([np.tile(DAYS, 3), np.repeat(np.eye(3), 100, axis=0)])
    truth, inverse = sm.GLS(y.ravel(), design, matrix).fit(), np.linalg.pinv(design)
    errors = (
        truth.bse if correlation == "ar1" else np.sqrt(truth.scale * np.diag(inverse @ matrix @ inverse.T))
    )
    assert_allclose(values(found, "stderr"), [[errors[0]] * 3, errors[1:]], rtol=0.01)


def test_replicates_on_a_date_count_as_one_reading():
    once, twice = (
        fit(x=DATES, y=Y, model="linear"),
        fit(x=np.tile(DATES, 2), y=np.r_[Y + 0.1, Y - 0.1], model="linear"),
    )
    assert_allclose(values(twice, "ci"), values(once, "ci"), rtol=1e-6)
    assert (
        "repeat" in refusal(x=np.tile(DAYS, 2), y=np.tile(Y, 2), model="linear", correlation="ar1")["detail"]
    )


def test_a_random_walk_and_a_wrong_shape_are_told():
    walks = np.random.default_rng(1).normal(size=(200, 100)).cumsum(axis=1)
    warnings = answer("/v1/batch", x=DATES, y=walks, model="linear")["warnings"]
    assert sum(len(each["indices"]) for each in warnings if "may be 1" in each["message"]) > 120
    found = fit(x=DATES, y=np.exp(DAYS / 30) + drift(0, 0) / 10, model="linear", include=["curve"])
    assert warning_codes(found) == {"poor_fit"}
    assert "may be 1" in found["curve"]["warnings"][0]["message"]


@pytest.mark.parametrize("rho", [0, 0.5, 0.8])
def test_the_slope_on_dates_is_covered_as_often_as_stated(rho):
    found = answer("/v1/batch", x=DATES, y=0.2 * DAYS + drift(rho, 8, (2000, 100)), model="linear")
    low, high = values(found, "ci")[0].T
    assert 0.93 <= np.mean((low < 0.2) & (high > 0.2)) <= 0.97


def with_errors_in_x(seed):
    random, x = np.random.default_rng(seed), np.linspace(0.5, 6, 16)
    covariance = 0.05**2 * 0.7 ** np.abs(np.subtract.outer(np.arange(16), np.arange(16)))
    y = random.multivariate_normal(3 * np.exp(-0.5 * x) + 1, covariance)
    return {"x": x + random.normal(0, 0.08, 16), "y": y, "y_covariance": covariance, "x_sigma": 0.08}


@pytest.mark.parametrize(
    ("model", "function", "start"),
    [
        ("exponential_decay", lambda x, a, k, c: a * np.exp(-k * x) + c, [3, 0.5, 1]),
        ("linear", lambda x, slope, intercept: slope * x + intercept, [-0.4, 3]),
    ],
)
def test_errors_in_x_beside_a_covariance_minimise_over_every_shift(model, function, start):
    request, size = with_errors_in_x(0), len(start)
    root = np.linalg.inv(np.linalg.cholesky(request["y_covariance"]))

    def residuals(unknowns):
        curve = function(request["x"] + 0.08 * unknowns[size:], *unknowns[:size])
        return np.r_[root @ (request["y"] - curve), unknowns[size:]]

    best = optimize.least_squares(residuals, np.r_[start, np.zeros(16)], "3-point", xtol=1e-14, ftol=1e-14)
    found = fit(**request, model=model, include=["diagnostics"])
    assert_allclose(values(found), best.x[:size], rtol=1e-6)
    errors = np.linalg.inv(best.jac.T @ best.jac).diagonal()[:size] ** 0.5
    assert_allclose(values(found, "stderr"), errors, rtol=1e-4)
    assert found["metrics"]["chi_squared"] == pytest.approx(2 * best.cost, rel=1e-6)
    assert sum(found["diagnostics"]["leverage"]) == pytest.approx(size, rel=0.1)
    assert_allclose(found["predictions"]["y"], function(request["x"], *values(found)), rtol=1e-12)


@pytest.mark.parametrize("options", [{}, {"fit_scale": "log"}, {"shared": ["rate"]}])
def test_errors_in_x_beside_a_diagonal_covariance_are_those_beside_sigma(options):
    first, second = with_errors_in_x(1), with_errors_in_x(2)
    request = {name: [first[name], second[name]] for name in "xy"} | {
        "model": "exponential_decay",
        "x_sigma": 0.08,
    }
    found = answer("/v1/batch", **request, **options, y_covariance=0.05**2 * np.eye(16))
    assert_allclose(values(found), values(answer("/v1/batch", **request, **options, sigma=0.05)), rtol=1e-6)


def test_errors_in_x_that_drift_as_those_in_y_do_leave_the_slope_unbiased():
    x, y = DAYS + 0.2 * drift(0.6, 1, (60, 100)), 2 * DAYS + 0.4 * drift(0.6, 2, (60, 100))
    found = answer("/v1/batch", x=x, y=y, model="linear", sigma=0.4, x_sigma=0.2, correlation="ar1")
    scores = (values(found)[0] - 2) / values(found, "stderr")[0]
    assert abs(scores.mean()) < 0.4
    assert scores.std() == pytest.approx(1, abs=0.25)


def false_trends(x, series, **options):
    found = answer("/v1/batch", x=x, y=series, model="linear", **options)
    return np.mean(np.array(coefficients(found, "p_value")["slope"]) < 0.05)


def as_dates(seconds):
    return np.datetime_as_string(np.datetime64("2024-01-01T09:00:00") + np.asarray(seconds))


def test_the_noise_of_single_readings_hides_no_drift():
    series = drift(0.95, 1, (400, 500)) + np.random.default_rng(2).normal(0, 0.5, (400, 500))
    assert 0.02 < false_trends(as_dates(np.arange(500) * 86_400), series) < 0.1


def test_replicates_a_minute_apart_count_as_little_as_those_of_one_instant():
    series = drift(0.8, 1, (400, 60)).repeat(3, axis=1) + np.random.default_rng(2).normal(0, 0.3, (400, 180))
    seconds = (np.arange(60)[:, None] * 86_400 + np.arange(3) * 60).ravel()
    assert 0.02 < false_trends(as_dates(seconds), series) < 0.1


def test_a_drifting_series_gets_the_same_errors_in_a_batch():
    x, series = as_dates(np.arange(300) * 86_400), np.random.default_rng(2).normal(0, 0.5, (3, 300))
    series[1:] += [drift(0.95, 1, 300), drift(0.5, 3, 300)]
    alone = [coefficients(fit(x=x, y=y, model="linear"), "ci")["slope"] for y in series]
    assert_allclose(coefficients(answer("/v1/batch", x=x, y=series, model="linear"), "ci")["slope"], alone)


def test_ar1_says_when_it_cannot_describe_the_drift():
    y = drift(0.97, 1, 1000) + np.random.default_rng(2).normal(size=1000)
    assert "poor_fit" in warning_codes(fit(x=np.arange(1000), y=y, model="linear", correlation="ar1"))


@pytest.mark.parametrize("is_dated", [False, True])
@pytest.mark.parametrize(
    "weighting",
    [
        lambda y: {"weights": "1/y^2"},
        lambda y: {"sigma": 0.02 * y},
        lambda y: {"sigma": 0.05, "fit_scale": "log"},
    ],
)
def test_weights_from_the_observed_y_make_up_no_correlation(weighting, is_dated):
    series = (5 * np.exp(-DAYS[:30] / 10) + 1) * np.random.default_rng(0).normal(1, 0.02, (15, 30))
    options = {"x": DATES[:30]} if is_dated else {"x": DAYS[:30], "correlation": "ar1"}
    fits = [fit(y=y, model="a*exp(-k*x) + b", **options, **weighting(y)) for y in series]
    assert max(each["noise"]["correlation"] for each in fits) < 0.8
    assert np.median([coefficients(each)["b"] for each in fits]) == pytest.approx(1, abs=0.05)


def test_a_shared_parameter_has_one_interval_under_correlation():
    series = np.outer([1, 2], np.exp(-DAYS / 30)) + 0.02 * drift(0.6, 0, (2, 100))
    for options in ({"x": DATES}, {"x": DAYS, "correlation": "ar1"}):
        found = answer("/v1/batch", y=series, model="a*exp(-k*x) + b", shared=["k"], **options)
        assert_allclose(*coefficients(found, "ci")["k"], rtol=1e-9)


def test_errors_in_x_far_from_zero_give_the_same_slope():
    request = {
        "y": 0.3 * DAYS + drift(0.5, 0),
        "model": "linear",
        "x_sigma": 0.1,
        "y_covariance": np.eye(100),
    }
    near, far = (coefficients(fit(x=DAYS + offset, **request))["slope"] for offset in (0, 1.7e9))
    assert far == pytest.approx(near, rel=1e-6)


def test_errors_in_x_as_large_as_the_spacing_leave_the_correlation_visible():
    errors = drift(0.7, 0, (20, 2, 100))
    options = {"model": "linear", "sigma": 1.5, "x_sigma": 1, "correlation": "ar1"}
    fits = [fit(x=DAYS + in_x, y=2 * DAYS + 1.5 * in_y, **options) for in_x, in_y in errors]
    assert np.mean([each["noise"]["correlation"] for each in fits]) > 0.45


def test_one_late_reading_leaves_the_drift_allowed_for():
    y, seconds = np.random.default_rng(0).normal(size=500) + 0.5 * drift(0.97, 1, 500), np.arange(500) * 60
    late = np.append(seconds[:-1], 14 * 86_400)
    fits = (fit(x=as_dates(late), y=y, model="linear", correlation=each) for each in ("auto", "none"))
    allowed, ignored = (coefficients(each, "stderr")["intercept"] for each in fits)
    assert allowed > 2 * ignored


def test_a_few_sessions_of_many_readings_count_as_few():
    random = np.random.default_rng(0)
    seconds = (np.arange(9)[:, None] * 7 * 86_400 + np.arange(20) * 300).ravel()
    series = random.normal(size=(400, 9)).repeat(20, axis=1) + random.normal(size=(400, 180))
    assert false_trends(as_dates(seconds), series) < 0.15 < 0.4 < false_trends(seconds, series)


def test_the_order_of_replicates_changes_no_error():
    days = np.arange(60).repeat(3)
    for seed in range(25):
        random = np.random.default_rng(seed)
        y = random.normal(size=180) + 0.6 * drift(0.9, seed, 60)[days]
        orders = [random.permutation(180) for _ in range(3)]
        errors = [values(fit(x=DATES[days[each]], y=y[each], model="linear"), "stderr") for each in orders]
        assert_allclose(errors[1:], [errors[0]] * 2, rtol=1e-6)


def test_the_bias_of_weights_from_y_is_no_drift():
    series = (10 + 0.2 * DAYS) * np.random.default_rng(0).normal(1, 0.2, (200, 100))
    request = {"y": series, "model": "linear", "weights": "1/y^2"}
    assert np.mean(np.array(answer("/v1/batch", x=DATES, **request)["noise"]["correlation"]) > 0) < 0.12
    warnings = answer("/v1/batch", x=DAYS, correlation="ar1", **request)["warnings"]
    assert sum(len(each["indices"]) for each in warnings if each["code"] == "poor_fit") < 6

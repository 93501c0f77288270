import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats

from tests.service import answer, coefficients, fit, warning_codes

RNG = np.random.default_rng(0)
X = np.linspace(1, 10, 40)
NOISE = RNG.normal(size=40)


def values(response, field="value"):
    return np.array(list(coefficients(response, field).values()), float)


@pytest.mark.parametrize("scale_errors", [False, True])
def test_sigma_agrees_with_curve_fit(scale_errors):
    sigma = 0.02 + 0.01 * X
    y = 3 * np.exp(-0.4 * X) + sigma * NOISE
    found = fit(x=X, y=y, sigma=sigma, scale_errors=scale_errors, model="exponential")
    best, covariance = optimize.curve_fit(
        lambda x, a, b: a * np.exp(b * x), X, y, [3, -0.4], sigma, not scale_errors, xtol=1e-14, ftol=1e-14
    )
    errors = np.sqrt(covariance.diagonal())
    quantile = stats.t.ppf(0.975, 38) if scale_errors else stats.norm.ppf(0.975)
    assert_allclose(values(found, "ci"), best[:, None] + quantile * errors[:, None] * [-1, 1], rtol=1e-6)
    likelihood = stats.norm.logpdf(y, found["predictions"]["y"], sigma).sum()
    assert_allclose(found["metrics"]["aic"], 4 - 2 * likelihood)
    assert_allclose(found["metrics"]["chi_squared"], np.sum(((y - found["predictions"]["y"]) / sigma) ** 2))


def test_the_log_scale_is_the_line_through_the_logarithms():
    y = 2 * X**1.5 * np.exp(0.1 * NOISE)
    found = fit(x=X, y=y, model="power", fit_scale="log", predict={"bands": True})
    truth = sm.OLS(np.log(y), sm.add_constant(np.log(X))).fit()
    bands, metrics = truth.get_prediction(), found["metrics"]
    assert_allclose(values(found), [np.exp(truth.params[0]), truth.params[1]])
    assert_allclose(list(found["predictions"]["confidence"].values()), np.exp(bands.conf_int().T))
    assert_allclose(list(found["predictions"]["prediction"].values()), np.exp(bands.conf_int(obs=True).T))
    assert_allclose(values(found, "ci"), [np.exp(truth.conf_int()[0]), truth.conf_int()[1]])
    assert_allclose(metrics["r_squared_log"], truth.rsquared)
    assert_allclose(metrics["ss_residual"], np.sum((y - np.exp(truth.fittedvalues)) ** 2))
    likelihood = stats.lognorm.logpdf(y, np.sqrt(truth.ssr / 40), scale=np.exp(truth.fittedvalues)).sum()
    assert_allclose(metrics["aic"], 6 - 2 * likelihood)


@pytest.mark.parametrize("model", [{"type": "polynomial", "degree": 2}, "a + b*x + c*x^2"])
@pytest.mark.parametrize("loss", ["huber", "bisquare"])
def test_robust_fits_agree_with_rlm(model, loss):
    y = 1 + X - 0.1 * X**2 + 0.2 * NOISE + 5 * (np.arange(40) % 9 == 4)
    design = np.vander(X, 3, increasing=True)
    options = {
        "tol": 1e-13,
        "conv": "coefs",
        "maxiter": 500,
        "scale_est": lambda _, r: np.median(np.abs(r)) / 0.6745,
    }
    truth = sm.RLM(y, design, sm.robust.norms.HuberT()).fit(**options)
    if loss == "bisquare":
        truth = sm.RLM(y, design, sm.robust.norms.TukeyBiweight()).fit(start_params=truth.params, **options)
    found = fit(x=X, y=y, model=model, loss=loss, include=["diagnostics"])
    assert_allclose(values(found), truth.params, rtol=1e-8)
    assert_allclose(values(found, "stderr"), truth.bse, rtol=1e-8)
    assert_allclose(found["diagnostics"]["robust_weights"], truth.weights, atol=1e-8)
    assert found["metrics"]["aic"] is None


def test_a_robust_peak_is_not_drawn_to_a_spike():
    y = np.exp(-((X - 4) ** 2)) + 0.02 * NOISE + 30 * (np.arange(40) == 33)
    assert coefficients(fit(x=X, y=y, model="gaussian", loss="bisquare"))["center"] == pytest.approx(
        4, abs=0.03
    )


def test_a_robust_line_through_mostly_exact_points():
    y = np.where(np.arange(40) == 7, 100, 2 * X + 1)
    assert coefficients(fit(x=X, y=y, model="linear", loss="bisquare")) == pytest.approx(
        {"slope": 2, "intercept": 1}
    )


def test_derived_errors_follow_the_delta_method():
    found = fit(
        x=X, y=2 * X - 7 + NOISE, model="linear", derived={"root": "-intercept/slope"}, include=["covariance"]
    )
    slope, intercept = values(found)
    gradient = np.array([intercept / slope**2, -1 / slope])
    assert_allclose(found["derived"][0]["value"], -intercept / slope)
    assert_allclose(found["derived"][0]["stderr"], np.sqrt(gradient @ found["covariance"] @ gradient))


def test_new_points_need_their_own_errors_after_errors_point_by_point():
    request = {"x": X, "y": X + NOISE, "sigma": np.ones(40), "model": "linear"}
    unknown = fit(**request, predict={"x": [2], "bands": True})
    assert unknown["predictions"]["prediction"] is None
    assert "no_prediction_band" in warning_codes(unknown)
    given = fit(**request, predict={"x": [2], "bands": True, "sigma": 1})
    inherited = fit(**request | {"sigma": 1}, predict={"x": [2], "bands": True})
    assert given["predictions"] == inherited["predictions"]


@pytest.mark.parametrize(
    ("code", "change"),
    [
        ("poor_fit", {"y": (X - 5) ** 2 + NOISE}),
        (
            "nonconstant_variance",
            {"x": np.repeat(X, 5), "y": np.repeat(X, 5) * (1 + 0.1 * RNG.normal(size=200))},
        ),
        ("poor_fit", {"x": X[::3], "y": np.exp(-0.4 * X[::3])}),
        ("sigma_mismatch", {"sigma": 0.3}),
        ("sigma_mismatch", {"sigma": 3}),
    ],
)
def test_a_wrong_assumption_is_reported(code, change):
    assert warning_codes(fit(**{"x": X, "y": X + NOISE, "model": "linear"} | change)) == {code}


@pytest.mark.parametrize("n", [10, 40, 300])
def test_warnings_do_not_cry_wolf(n):
    x = np.linspace(0, 1, n)
    found = answer(
        "/v1/batch", x=x, y=x + np.random.default_rng(n).normal(size=(2000, n)), sigma=1, model="linear"
    )
    for code in ("poor_fit", "nonconstant_variance", "sigma_mismatch"):
        assert sum(len(warning["indices"]) for warning in found["warnings"] if warning["code"] == code) < 20


def test_replicates_listed_in_order_of_y_are_no_pattern():
    y = np.arange(5)[:, None] + np.sort(np.random.default_rng(1).normal(size=(5, 30)))
    assert fit(x=np.repeat(np.arange(5.0), 30), y=y.ravel(), model="linear")["warnings"] == []


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("model", ["spline", "hat", "rbf", "segmented", "polynomial"])
def test_outliers_have_no_say_in_a_robust_choice(model, seed):
    x = np.linspace(0, 10, 60)
    y = np.sin(x) + np.random.default_rng(seed).normal(0, 0.1, 60) + 5 * np.isin(np.arange(60), [10, 40])
    found = fit(x=x, y=y, model=model, loss="bisquare")
    assert found["metrics"]["dof"] > 40
    assert np.abs(found["predictions"]["y"] - np.sin(x)).max() < 0.5
    again = fit(x=x, y=y, model=found["model"], loss="bisquare")
    assert_allclose(again["predictions"]["y"], found["predictions"]["y"], atol=1e-8)


def test_a_robust_fit_settles_where_its_scale_would_cycle():
    y = np.array([0.13, 0.25, 0.82, 0.97, 1.55, 2.16, 2.33, 2.41, 2.64, 2.81, 4.71, 2.89])
    x = np.linspace(1, 10, 12)
    found = fit(x=x, y=y, model="logistic4", loss="bisquare", include=["diagnostics"])
    weights = found["diagnostics"]["robust_weights"]
    assert weights[10] == 0
    weighted = fit(x=x, y=y, model="logistic4", weights=weights)
    assert coefficients(found) == pytest.approx(coefficients(weighted), rel=1e-6)


@pytest.mark.parametrize(("spacing", "swings"), [(np.linspace, False), (np.geomspace, True)])
def test_a_curve_that_may_swing_between_its_points_says_so(spacing, swings):
    x = spacing(0.001, 1, 20)
    y = np.sin(3 * x) + np.random.default_rng(0).normal(0, 0.02, 20)
    found = fit(x=x, y=y, model={"type": "polynomial", "degree": 7})
    assert ("ill_conditioned" in warning_codes(found)) == swings

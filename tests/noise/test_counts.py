"""Poisson and binomial fits against statsmodels' GLM, and against their definitions."""

import numba
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

from curvesmith.fitting.data.counts import variance_at
from curvesmith.fitting.data.distributions import CODES, FAMILIES, deviance_of
from tests.service import answer, coefficients, fit, refusal, warning_codes

families, links = sm.families, sm.families.links
pytestmark = pytest.mark.filterwarnings("ignore:The Identity link")

X = np.linspace(0, 4, 30)
LINE = sm.add_constant(X)
COUNTS = np.random.default_rng(1).poisson(np.exp(0.3 + 0.6 * X))
TRIALS = np.random.default_rng(2).integers(5, 40, 30)
EVENTS = np.random.default_rng(3).binomial(TRIALS, 1 / (1 + np.exp(3 - 1.5 * X)))
OUTCOMES = np.column_stack([EVENTS, TRIALS - EVENTS])


def glm(y, design, family, **options):
    start = np.linalg.lstsq(design, y + 1.0)[0] if isinstance(family.link, links.Identity) else None
    return sm.GLM(y, design, family).fit(start, tol=1e-14, maxiter=500, tol_criterion="params", **options)


def assert_agrees(found, truth, names=None):
    for field, expected in (("value", truth.params), ("stderr", truth.bse)):
        own = coefficients(found, field)
        assert_allclose([own[name] for name in names or own], expected, rtol=1e-6)
    metrics = [found["metrics"][name] for name in ("deviance", "chi_squared")]
    assert_allclose(metrics, [truth.deviance, truth.pearson_chi2], rtol=1e-6)


@pytest.mark.parametrize(
    ("model", "names", "design", "link"),
    [
        ("exp(a + b*x)", "ab", LINE, links.Log),
        ("linear", ["intercept", "slope"], LINE, links.Identity),
        ({"type": "polynomial", "degree": 2}, None, np.vander(X, 3, increasing=True), links.Identity),
        (
            {"type": "hat", "count": 4},
            None,
            np.column_stack([np.interp(X, np.linspace(0, 4, 4), own) for own in np.eye(4)]),
            links.Identity,
        ),
    ],
)
def test_poisson_fit_is_the_glm(model, names, design, link):
    found, truth = (
        fit(x=X, y=COUNTS, model=model, distribution="poisson"),
        glm(COUNTS, design, families.Poisson(link())),
    )
    assert_agrees(found, truth, names)
    assert_allclose([found["metrics"]["log_likelihood"], found["metrics"]["aic"]], [truth.llf, truth.aic])


@pytest.mark.parametrize(
    ("model", "link"), [("expit(a + b*x)", links.Logit), ("normcdf(a + b*x)", links.Probit)]
)
def test_binomial_fit_is_the_glm(model, link):
    found = fit(x=X, y=EVENTS, trials=TRIALS, model=model, distribution="binomial", include=["residuals"])
    truth = glm(OUTCOMES, LINE, families.Binomial(link()))
    assert_agrees(found, truth)
    assert_allclose(found["metrics"]["log_likelihood"], truth.llf)
    assert_allclose(found["residuals"], truth.resid_response / TRIALS, atol=1e-8)


def test_outcomes_of_single_trials_need_no_trials():
    y = (TRIALS * np.random.default_rng(0).random(30) < EVENTS) * 1
    assert_agrees(
        fit(x=X, y=y, model="expit(a + b*x)", distribution="binomial"), glm(y, LINE, families.Binomial())
    )


def test_overdispersion_is_told_and_scale_errors_allows_for_it():
    y = np.random.default_rng(4).negative_binomial(2, 2 / (2 + np.exp(2 + 0.5 * X)))
    request = {"x": X, "y": y, "model": "exp(a + b*x)", "distribution": "poisson"}
    assert warning_codes(fit(**request)) == {"overdispersion"}
    scaled = fit(**request, scale_errors=True)
    assert_agrees(scaled, glm(y, LINE, families.Poisson(), scale="X2"))
    assert not scaled["warnings"]


def test_bands_of_counts_survive_storage_and_stay_in_range():
    request = {"x": X, "y": COUNTS, "model": "exp(a + b*x)", "distribution": "poisson"}
    found = fit(**request, predict={"bands": True}, include=["curve"])
    stored = answer("/v1/predict", curve=found["curve"], x=X, bands=True)
    assert found["curve"]["format"] == 2
    ends = glm(COUNTS, LINE, families.Poisson()).get_prediction().conf_int()
    for bands in (found["predictions"], stored):
        assert_allclose([bands["confidence"]["lower"], bands["confidence"]["upper"]], ends.T, rtol=1e-6)
        lower, upper = (np.array(bands["prediction"][end]) for end in ("lower", "upper"))
        readings = stats.poisson(bands["y"])
        inside = readings.cdf(upper) - readings.cdf(np.ceil(lower) - 1)
        assert lower.min() == 0
        assert 0.95 < inside.min() < inside.max() < 0.998


def test_the_dose_for_half_is_fiellers():
    found = fit(
        x=X, y=EVENTS, trials=TRIALS, model="expit(a + b*x)", distribution="binomial", include=["curve"]
    )
    truth = glm(OUTCOMES, LINE, families.Binomial())
    form = np.outer(truth.params, truth.params) - stats.norm.ppf(0.975) ** 2 * truth.cov_params()
    root = answer("/v1/solve", curve=found["curve"], y=[0.5], interval="confidence")["solutions"][0]["roots"][
        0
    ]
    assert_allclose(root["ci"], np.sort(np.roots([form[1, 1], 2 * form[0, 1], form[0, 0]])), rtol=1e-6)


@pytest.mark.parametrize("model", ["spline", "hat", "rbf", "segmented", "polynomial", "auto"])
@pytest.mark.parametrize("seed", range(3))
def test_models_that_choose_their_form_follow_low_counts(model, seed):
    x = np.linspace(0, 4, 120)
    mean = 2 + 4 * np.maximum(x - 2, 0)
    y = np.random.default_rng(seed).poisson(mean)
    fitted = np.array(fit(x=x, y=y, model=model, distribution="poisson")["predictions"]["y"])
    assert np.sqrt(np.mean((fitted - mean) ** 2 / mean)) < 0.35
    assert fitted.sum() == pytest.approx(y.sum(), rel=0.02)  # √n errors would lose a fifth


@pytest.mark.parametrize("model", ["spline", {"type": "hat", "count": 8}, "gaussian"])
def test_a_stretch_of_zero_counts_gets_a_mean_of_zero(model):
    x = np.linspace(0, 10, 80)
    y = np.random.default_rng(0).poisson(30 * np.exp(-((x - 7) ** 2)))
    fitted = np.array(fit(x=x, y=y, model=model, distribution="poisson")["predictions"]["y"])
    assert -1e-3 < fitted.min() <= fitted[:20].max() < 0.1
    assert fitted.sum() == pytest.approx(y.sum(), rel=0.05)


def test_shared_counts_are_one_glm():
    other = np.random.default_rng(5).poisson(np.exp(1 + 0.6 * X))
    found = answer(
        "/v1/batch",
        x=X,
        y=[COUNTS, other],
        model="exp(a + b*x)",
        distribution="poisson",
        shared=["b"],
        scale_errors=True,
    )
    design = np.column_stack([np.repeat(np.eye(2), 30, axis=0), np.tile(X, 2)])
    truth = glm(np.r_[COUNTS, other], design, families.Poisson(), scale="X2")
    errors = coefficients(found, "stderr")
    assert_allclose([*errors["a"], errors["b"][0]], truth.bse, rtol=1e-6)
    assert found["overall"]["log_likelihood"] == pytest.approx(
        stats.poisson.logpmf(np.r_[COUNTS, other], truth.mu).sum()
    )


def test_each_series_of_a_batch_has_its_own_trials_and_faults():
    request = {"x": X, "model": "expit(a + b*x)", "distribution": "binomial"}
    found = answer("/v1/batch", y=[EVENTS, EVENTS], trials=[TRIALS, TRIALS * 0 + 3], **request)
    assert found["status"] == ["ok", "failed"]
    assert coefficients(found)["b"][0] == pytest.approx(
        coefficients(fit(y=EVENTS, trials=TRIALS, **request))["b"]
    )


@pytest.mark.parametrize(
    ("changes", "pointer", "words"),
    [
        ({"y": [1, -2, 3, 4]}, "/y/1", "negative"),
        ({"distribution": "binomial", "trials": 3}, "/y/3", "more events than trials"),
        ({"distribution": "binomial"}, "/y/1", "Send trials"),
        ({"distribution": "binomial", "trials": 20, "y": [0, 0.25, 0.5, 1]}, "/y/1", "count events"),
        ({"trials": 5}, "/trials", "binomial"),
        ({"sigma": 1}, "/sigma", "follows from the mean"),
        ({"weights": "1/y"}, "/weights", "follows from the mean"),
        ({"model": "lowess"}, "/distribution", "does not support"),
        ({"distribution": "normal", "weights": "1/y", "y": [0, 1, 2, 4]}, "/y/0", '"poisson"'),
    ],
)
def test_refusals_name_the_cause(changes, pointer, words):
    request = {"x": [1, 2, 3, 4], "y": [1, 2, 3, 4], "model": "linear", "distribution": "poisson"}
    problem = refusal(**request | changes)
    assert problem["errors"][0]["pointer"] == pointer
    assert words in problem["detail"]


@pytest.mark.parametrize(
    "options",
    [
        {"model": {"type": "hat", "count": 6}, "distribution": "poisson"},
        {"model": {"type": "segmented", "segments": 2}, "distribution": "poisson"},
        {"model": "linear", "weights": "1/fit"},
    ],
)
def test_a_mean_that_starts_from_zero_settles_and_stays_possible(options):
    y = np.random.default_rng(0).poisson(2 * X, (12, 30))
    found = answer("/v1/batch", x=X, y=y, predict=True, intervals="asymptotic", **options)
    assert not found["problems"]
    assert np.min(found["predictions"]["y"]) > -1e-6
    assert_allclose(np.sum(found["predictions"]["y"], axis=1), y.sum(axis=1), rtol=0.01)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_parts_of_a_distribution_agree(name):
    """The deviance bends as 2/variance, and each slope is that of its function."""
    family, code, mean, step = FAMILIES[name], CODES[name], 0.3, 1e-4
    near = np.array([mean - step, mean + step])
    bend = sum(kernel_deviance(code, mean, each) for each in near) / step**2
    assert bend == pytest.approx(2 / variance_at(name, np.array([mean]))[0], rel=1e-5)
    assert np.diff(variance_at(name, near)) / (2 * step) == pytest.approx(family.variance_slope(near).mean())
    assert np.diff(family.link(near)) / (2 * step) == pytest.approx(family.link_slope(near).mean())
    assert family.inverse_link(family.link(near)) == pytest.approx(near)
    assert sum(variance_at(other, near)[0] == variance_at(name, near)[0] for other in FAMILIES) == 1


@numba.njit
def kernel_deviance(code, y, mean):
    return deviance_of(code, y, mean)

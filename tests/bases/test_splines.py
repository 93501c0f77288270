import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline, make_smoothing_spline
from scipy.optimize import lsq_linear

from tests.bases.textbook import bend_matrix, design, noisy, predicted, values, wave
from tests.service import fit


def test_a_knot_at_every_x_gives_the_classic_smoothing_spline():
    x, y = noisy(wave, 80)
    x, y = np.sort(x), y[np.argsort(x)]
    response = fit(x=x, y=y, model={"type": "spline", "smoothing": 1e-4})
    assert_allclose(predicted(response), make_smoothing_spline(x, y, lam=1e-4 * np.ptp(x) ** 3)(x), atol=1e-7)


def test_as_many_functions_as_points_interpolate():
    x, y = noisy(wave, 90)
    x, y, at = np.sort(x), y[np.argsort(x)], np.linspace(1, 5, 50)
    response = fit(x=x, y=y, model={"type": "spline", "count": 90, "smoothing": 0}, predict={"x": at})
    assert_allclose(predicted(response), CubicSpline(x, y)(at), atol=1e-8)


def test_degrees_of_freedom_and_errors_are_those_of_the_penalised_problem():
    x, y = noisy(wave)
    response = fit(x=x, y=y, sigma=0.1, model={"type": "spline", "count": 70, "smoothing": 1e-4})
    matrix = design(response["model"], x)
    inverse = np.linalg.inv(matrix.T @ matrix + 1e-4 * bend_matrix(response["model"], x))
    assert_allclose(values(response), inverse @ matrix.T @ y, atol=1e-9)
    assert_allclose(values(response, "stderr"), 0.1 * np.sqrt(np.diag(inverse)), rtol=1e-8)
    assert response["metrics"]["dof"] == pytest.approx(200 - np.trace(inverse @ matrix.T @ matrix), rel=1e-9)


@pytest.mark.parametrize("x", [np.linspace(0, 1, 3000), np.logspace(-6, 0, 3000)], ids=["even", "crowded"])
@pytest.mark.parametrize("smoothing", [1e12, 1e300])
def test_heavy_smoothing_leaves_the_straight_line(x, smoothing):
    y = wave(6 * x)
    response = fit(x=x, y=y, model={"type": "spline", "count": 500, "smoothing": smoothing})
    assert_allclose(predicted(response), np.polyval(np.polyfit(x, y, 1), x), atol=1e-3)
    assert response["metrics"]["dof"] == pytest.approx(2998, abs=0.01)


def test_bands_cover_the_true_curve():
    covered = []
    for seed in range(60):
        x, y = noisy(wave, seed=seed)
        band = fit(x=x, y=y, model="spline", predict={"bands": True})["predictions"]["confidence"]
        covered.append((band["lower"] < wave(x)) & (wave(x) < band["upper"]))
    assert 0.93 < np.mean(covered) < 0.985


@pytest.mark.parametrize(("monotone", "sign"), [("increasing", 1), ("decreasing", -1)])
def test_a_monotone_fit_is_the_bounded_optimum(monotone, sign):
    x, y = noisy(lambda x: sign * (np.sin(2 * x) + x))
    response = fit(x=x, y=y, model={"type": "spline", "count": 20, "smoothing": 0, "monotone": monotone})
    sums = sign * np.tril(np.ones((20, 20)))
    bounds = np.r_[-np.inf, np.zeros(19)], np.inf
    steps = lsq_linear(design(response["model"], x) @ sums, y, bounds, method="bvls", tol=1e-14).x
    assert_allclose(values(response), sums @ steps, atol=1e-9)
    assert response["metrics"]["dof"] == 200 - np.count_nonzero(abs(steps) > 1e-12)


@pytest.mark.parametrize(
    "options", [{}, {"smoothing": 0, "knots": list(np.arange(0.2, 5.9, 0.2))}], ids=["smoothed", "plain"]
)
def test_a_monotone_curve_never_turns_back_even_in_a_gap_or_beyond_the_data(options):
    x, y = noisy(lambda x: np.tanh(4 * (x - 2)), 400)
    kept = abs(x - 4) > 1
    model = {"type": "spline", "monotone": "increasing"} | options
    at = np.linspace(-1, 7, 2000)
    curve = predicted(fit(x=x[kept], y=y[kept], model=model, predict={"x": at}))
    assert np.diff(curve).min() > -1e-14
    assert np.std((curve - np.tanh(4 * (at - 2)))[abs(at - 3) < 2.9]) < 0.05


def test_falling_data_gives_a_flat_increasing_curve_even_with_open_coefficients():
    model = {"type": "spline", "count": 12, "smoothing": 1e-300, "monotone": "increasing"}
    assert_allclose(predicted(fit(x=[0, 1, 2, 3], y=[9, 7, 6, 2], model=model)), 6, rtol=1e-9)


@pytest.mark.parametrize("jitter", [1e-13, 1e-8, 1e-4])
@pytest.mark.parametrize(("smoothing", "bound"), [("auto", 0.3), (0, 2)])
def test_nearly_tied_x_do_not_make_the_curve_swing(jitter, smoothing, bound):
    """With no penalty, the choice of count allows a standard error of ten times the noise."""
    at = np.linspace(0, 1, 100)
    for seed in range(12):
        random = np.random.default_rng(seed)
        x = np.repeat(np.linspace(0, 1, 10), 6) + jitter * random.random(60)
        y = np.sin(5 * x) + random.normal(0, 0.1, 60)
        response = fit(x=x, y=y, model={"type": "spline", "smoothing": smoothing}, predict={"x": at})
        assert abs(predicted(response) - np.sin(5 * at)).max() < bound


def test_a_monotone_spline_follows_a_sharp_step_in_many_points():
    x, y = noisy(lambda x: np.sign(x - 2), 20_000, noise=0.01)
    curve = predicted(fit(x=x, y=y, model={"type": "spline", "monotone": "increasing"}))
    assert abs(curve - np.sign(x - 2))[abs(x - 2) > 0.05].max() < 0.02


@pytest.mark.parametrize("signal", [lambda u: np.sin(1460 * u), lambda u: np.exp(-(((u - 0.41) * 670) ** 2))])
def test_features_a_few_points_wide_get_the_knots_they_need(signal):
    rng = np.random.default_rng(1)
    x = np.sort(rng.uniform(0, 1, 1000))
    found = fit(x=x, y=signal(x) + rng.normal(0, 0.001, 1000), model="spline")
    assert np.abs(found["predictions"]["y"] - signal(x)).max() < 0.01


@pytest.mark.parametrize("n", [10, 12, 20])
def test_a_clean_wave_on_few_points_is_followed(n):
    x = np.arange(float(n))
    assert predicted(fit(x=x, y=np.sin(x).round(2), model="spline")) == pytest.approx(np.sin(x), abs=0.05)

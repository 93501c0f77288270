"""Whole spectra with the `peaks` model."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from benchmarks.spectra import draw, line_shape
from curvesmith.fitting.models.peaks import profiles
from curvesmith.schemas.curves import checksum
from tests.service import answer, coefficients, fit, refusal, warning_codes

X = np.linspace(100, 200, 500)
CENTERS, HEIGHTS = np.array([112, 125, 131, 150, 168, 185.0]), np.array([3, 8, 5, 2, 6, 4.0])
NOISE = 0.05 * np.random.default_rng(0).standard_normal(len(X))


def spectrum(shape="gaussian", centers=CENTERS, heights=HEIGHTS, fwhm=4, x=X):
    return sum(h * line_shape(shape, x, c, fwhm) for h, c in zip(heights, centers, strict=True))


def peaks(count=6, **options):
    return {"type": "peaks", "count": count} | options


def column(found, stem, field="value"):
    entries = found["coefficients"] + found["derived"]
    return np.array([each[field] for each in entries if each["name"].rstrip("0123456789") == stem], float)


def reference(path):
    if not (folder := os.environ.get("CURVESMITH_REFERENCE_DATA")):
        pytest.skip("CURVESMITH_REFERENCE_DATA is not set")
    return json.loads(Path(folder, path).read_text())


@pytest.mark.parametrize("seed", [0, 1, 2, 5, 8, 11, 17, 29])
def test_the_count_of_resolved_peaks(seed):
    request, count, truth = draw(seed)
    request["model"]["count"] = "auto"
    found = fit(**request, intervals="asymptotic")
    assert found["model"]["count"] == count
    assert found["metrics"]["ss_residual"] < np.sum((request["y"] - truth) ** 2)
    assert (np.diff(column(found, "center")) > 0).all()


@pytest.mark.parametrize("noise", ["none", "counts", "correlated"])
def test_the_count_under_other_noise(noise):
    y = spectrum() + 1
    if noise == "counts":
        y = np.random.default_rng(1).poisson(300 * (y - 0.95))
    elif noise == "correlated":
        y += np.convolve(NOISE, np.ones(4) / 2, "same")
    assert fit(x=X, y=y, model=peaks("auto"))["model"]["count"] == 6


@pytest.mark.parametrize("truth", ["gaussian", "lorentzian"])
@pytest.mark.parametrize("shape", ["gaussian", "lorentzian"])
def test_a_count_that_makes_up_for_the_shape_gets_a_warning(truth, shape):
    found = fit(x=X, y=spectrum(truth) + NOISE, model=peaks("auto", shape=shape), intervals="asymptotic")
    assert any("pseudo_voigt" in warning["message"] for warning in found["warnings"]) == (truth != shape)


def test_noise_alone_has_one_peak_and_a_warning():
    found = fit(x=X, y=NOISE, model=peaks("auto"))
    assert found["model"]["count"] == 1
    assert "no_effect" in warning_codes(found)


def test_peaks_and_dips_together():
    heights = HEIGHTS * [1, 1, 1, -1, 1, -1]
    found = fit(x=X, y=spectrum(heights=heights) + NOISE, model=peaks("auto"))
    assert_allclose(column(found, "height"), heights, atol=0.1)


def test_voigt_peaks_on_a_cubic_agree_with_scipy():
    from scipy.special import voigt_profile

    def curve(x, *values):
        each = np.reshape(values[:-4], (-1, 4))
        return sum(a * voigt_profile(x - c, s, g) for a, c, s, g in each) + np.polyval(values[:-5:-1], x)

    truth = [
        *np.ravel([(5 * h, c, 1, 0.7) for h, c in zip(HEIGHTS, CENTERS, strict=True)]),
        9,
        -0.1,
        2e-4,
        1e-6,
    ]
    y = curve(X, *truth) + NOISE
    values, covariance = optimize.curve_fit(curve, X, y, truth, xtol=1e-14, ftol=1e-14)
    found = fit(x=X, y=y, model=peaks(shape="voigt", baseline="cubic"))
    assert_allclose(list(coefficients(found).values()), values, rtol=1e-4)
    assert_allclose(list(coefficients(found, "stderr").values()), np.sqrt(np.diag(covariance)), rtol=1e-3)


def test_a_spline_follows_a_curved_baseline_and_stays_level_beyond_it():
    asked = {"x": [0, 100, 200, 300]}
    found = fit(
        x=X, y=spectrum() + 3 * np.sin(X / 20) + NOISE, model=peaks("auto", baseline="spline"), predict=asked
    )
    assert_allclose(column(found, "height"), HEIGHTS, atol=0.1)
    assert_allclose(found["predictions"]["y"], 3 * np.sin([5, 5, 10, 10]), atol=0.1)


def test_tied_widths_agree_with_scipy():
    def curve(x, fwhm, offset, *values):
        return spectrum("lorentzian", values[1::2], values[::2], fwhm, x) + offset

    y = spectrum("lorentzian") + NOISE
    values, covariance = optimize.curve_fit(curve, X, y, [4, 0, *np.c_[HEIGHTS, CENTERS].ravel()])
    ties = {f"fwhm{k}": {"expression": "fwhm1"} for k in range(2, 7)}
    for options in ({"parameters": ties}, {"same_width": True}):
        found = fit(x=X, y=y, model=peaks(shape="lorentzian", **options))
        assert_allclose(column(found, "fwhm"), values[0], rtol=1e-6)
        assert_allclose(column(found, "fwhm", "stderr"), covariance[0, 0] ** 0.5, rtol=1e-4)
        assert_allclose(column(found, "center"), values[3::2], rtol=1e-7)


@pytest.mark.parametrize(
    ("parameters", "first"),
    [
        ({"center1": {"start": 167}}, 168),
        ({"center1": {"fixed": 168}}, 168),
        ({"center1": {"min": 160, "max": 175}}, 168),
        ({"center1": {"min": 180}}, 185),
        ({"height1": {"min": 7}}, 125),
        ({"center2": {"expression": "center1 - 6"}}, 131),
        ({"offset": {"fixed": 0}, "fwhm1": {"fixed": 4}}, 112),
        ({f"center{k}": {"start": 100 + k / 2} for k in range(1, 7)}, 112),
    ],
    ids=str,
)
def test_parameters_say_which_peak_is_which(parameters, first):
    found = fit(x=X, y=spectrum() + NOISE, model=peaks(parameters=parameters))
    assert column(found, "center")[0] == pytest.approx(first, abs=0.1)
    assert_allclose(np.sort(column(found, "center")), CENTERS, atol=0.1)


def test_a_start_on_a_clear_peak_keeps_it():
    found = fit(x=X, y=spectrum() + NOISE, model=peaks(5, parameters={"center1": {"start": 150.5}}))
    assert column(found, "center")[0] == pytest.approx(150, abs=0.1)


@pytest.mark.parametrize("n", [60, 4000])
@pytest.mark.parametrize("rule", [{}, {"max": 250}, {"start": 210}], ids=str)
def test_a_centre_stays_in_the_data_unless_parameters_say_otherwise(n, rule):
    x = np.linspace(100, 200, n)
    found = fit(x=x, y=line_shape("gaussian", x, 208, 30), model=peaks(1, parameters={"center1": rule}))
    assert coefficients(found)["center1"] == pytest.approx(208 if rule else 200)
    assert ("at_bound" in warning_codes(found)) == (not rule)


def test_each_series_of_a_batch_has_its_own_range():
    x = np.linspace(0, [1, 2, 3], 40).T
    found = answer("/v1/batch", x=x, y=-((x - x.mean(axis=1, keepdims=True)) ** 2), model="peaks")
    assert coefficients(found)["fwhm1"] == pytest.approx([1, 2, 3])


@pytest.mark.parametrize("count", [7, 9])
def test_spare_peaks_leave_the_errors_of_the_others(count):
    found = fit(x=X, y=spectrum() + NOISE, model=peaks(count), intervals="asymptotic")
    real = np.abs(column(found, "center")[:, None] - CENTERS).argmin(axis=0)
    assert (column(found, "height", "stderr")[real] < 0.5).sum() >= 6 - (count - 6)


@pytest.mark.parametrize("shape", ["lorentzian", "pseudo_voigt"])
def test_a_spike_on_the_noise_leaves_the_errors_of_the_others(shape):
    x, centers = np.linspace(0, 100, 200), np.array([20, 45, 65, 85])
    y = spectrum(shape.replace("pseudo_voigt", "gaussian"), centers, [5] * 4, 5, x)
    y += np.random.default_rng(9).normal(0, 0.1, 200)
    found = fit(x=x, y=y, model=peaks(shape=shape), intervals="asymptotic")
    real = np.abs(column(found, "center")[:, None] - centers).argmin(axis=0)
    assert (column(found, "fwhm", "stderr")[real] < 0.2).all()
    assert coefficients(found, "stderr")["offset"] < 0.05


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "huber"},
        {"fit_scale": "log"},
        {"sigma": 0.05, "x_sigma": 0.01},
        {"weights": "1/y"},
        {"search": "local"},
    ],
    ids=str,
)
def test_options_combine(options):
    order = np.random.default_rng(0).permutation(len(X))
    found = fit(x=X[order], y=(spectrum() + 2 + NOISE)[order], model=peaks("auto"), **options)
    assert_allclose(column(found, "center"), CENTERS, atol=0.1)


@pytest.mark.parametrize("shared", [[], [f"{stem}{k}" for stem in ("center", "fwhm") for k in range(1, 7)]])
def test_a_batch(shared):
    heights = np.array([HEIGHTS, HEIGHTS[::-1], 2 * HEIGHTS])
    y = [spectrum(heights=each) + np.roll(NOISE, k) for k, each in enumerate(heights)]
    found = answer(
        "/v1/batch", x=X, y=y, model=peaks(baseline="spline"), **({"shared": shared} if shared else {})
    )
    assert_allclose(column(found, "height").T, heights, atol=0.1)


def test_a_hundred_peaks_are_fitted_and_stored():
    x, rng = np.linspace(0, 1010, 3000), np.random.default_rng(0)
    centers = 10 * np.arange(1, 101) + rng.uniform(-2, 2, 100)
    y = spectrum("gaussian", centers, rng.uniform(1, 9, 100), 3, x) + rng.normal(0, 0.05, len(x))
    asked = {"grid": 7, "bands": True}
    found = fit(x=x, y=y, model=peaks(100), include=["curve"], predict=asked, intervals="asymptotic")
    assert_allclose(column(found, "center"), centers, atol=0.2)
    assert answer("/v1/predict", curve=found["curve"], **asked) == found["predictions"]
    for change in ({"count": 99}, {"count": 10**9}, {"baseline": "spline"}):
        forged = found["curve"] | {"function": found["curve"]["function"] | change}
        assert (
            refusal("/v1/predict", curve=forged | {"checksum": checksum(forged)}, x=[1])["code"]
            == "invalid_request"
        )


def test_profiles_of_a_neighbourhood_agree_with_those_of_the_whole(monkeypatch):
    request = {"x": X, "y": spectrum("lorentzian") + 12 * NOISE, "model": peaks(shape="lorentzian")}
    whole = fit(**request, intervals="profile")
    monkeypatch.setattr(profiles, "_LEAST_WORK", 0)
    near = fit(**request)
    assert "profile" in coefficients(near, "ci_method").values()
    for stem in ("height", "center", "fwhm", "area"):
        exact = column(whole, stem, "ci")
        assert (np.abs(column(near, stem, "ci") - exact) < 0.12 * np.diff(exact) / 2).all()


def test_a_weak_peak_does_not_leave_to_be_a_baseline():
    request = reference("wrong/peak-runs-away.json")["request"]
    found = fit(**request)
    starts = [each["start"] for each in request["model"]["parameters"].values()]
    assert_allclose(column(found, "center"), starts, atol=0.5)
    errors = coefficients(found, "stderr")
    assert None not in errors.values()
    assert errors["height2"] == pytest.approx(120, rel=0.1)


def test_a_diffraction_pattern_fits_as_well_as_from_an_experts_starts():
    known = reference("spectra/diamond-15103.json")
    found = fit(**known["request"])
    assert found["metrics"]["ss_residual"] <= known["from_expert_starts"]
    assert None not in coefficients(found, "stderr").values()


LONG = np.linspace(0, 1000, 50_000)


@pytest.mark.parametrize(
    ("x", "peaks", "noise"),
    [
        (LONG, [(100, 300, 40), (50, 700, 60)], 1),
        (LONG, [(100, 300, 40), (4, 700, 0.045)], 1),
        (LONG, [(1e4, 300, 40), (5, 700, 0.05), (5, 700.24, 0.05)], 0.1),
        (LONG[(LONG < 400) | (LONG > 600)], [(100, 200, 20), (80, 500, 65), (50, 800, 17)], 0.1),
    ],
    ids=["broad", "faint and narrow", "a doublet beside a giant", "a gap"],
)
def test_a_long_spectrum_loses_no_peak_and_gains_none(x, peaks, noise):
    errors = np.random.default_rng(0).normal(0, noise, len(x))
    y = sum(height * np.exp(-(((x - center) / sigma) ** 2) / 2) for height, center, sigma in peaks) + errors
    found = fit(x=x, y=y, model={"type": "peaks", "count": "auto"}, predict=False)
    assert found["model"]["count"] == len(peaks)
    assert found["metrics"]["ss_residual"] < errors @ errors


@pytest.mark.parametrize("background", [0, 0.02 * np.arange(400), 9 * np.exp(-np.arange(400) / 250)])
def test_peaks_that_stand_in_for_a_background_are_reported(background):
    x = np.arange(400.0)
    y = np.random.default_rng(0).normal(background, 0.1, 400) + 5 * np.exp(-(((x - 150) / 8) ** 2))
    found = fit(x=x, y=y + 3 * np.exp(-(((x - 260) / 10) ** 2)), model={"type": "peaks", "count": "auto"})
    is_reported = any("background" in warning["message"] for warning in found["warnings"])
    assert is_reported == (found["model"]["count"] > 2) == bool(np.any(background))

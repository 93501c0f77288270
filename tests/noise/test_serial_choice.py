"""Automatic sizes on dates follow the signal, and not the drift of the noise."""

import numpy as np
import pytest
from scipy.signal import lfilter

import curvesmith

DAYS = np.arange(300.0)
DATES = np.datetime64("2020-01-01") + np.arange(300)


def noise(correlation, seed):
    return lfilter([1], [1, -correlation], np.random.default_rng(seed).normal(size=len(DAYS)))


@pytest.mark.parametrize("model", ["polynomial", "segmented", "spline", "hat"])
@pytest.mark.parametrize("correlation", [0.5, 0.8])
def test_a_trend_stays_nearly_straight(model, correlation):
    sizes = [
        300 - curvesmith.fit(DATES, 0.01 * DAYS + noise(correlation, seed), model).metrics.dof
        for seed in range(5)
    ]
    assert np.median(sizes) < 4


@pytest.mark.parametrize("model", ["polynomial", "spline"])
@pytest.mark.parametrize("correlation", [0, 0.5])
def test_a_wave_is_not_taken_for_noise(model, correlation):
    wave = 6 * np.sin(DAYS / 12)
    found = curvesmith.fit(DATES, wave + noise(correlation, 0), model)
    assert np.std(found.predictions.y - wave) < 0.8


@pytest.mark.parametrize("model", ["polynomial", "spline"])
@pytest.mark.parametrize("options", [{"loss": "huber"}, {"weights": "1/fit^2"}, {"distribution": "poisson"}])
def test_a_trend_stays_nearly_straight_under_any_noise_model(model, options):
    series = [(100 + 0.1 * DAYS + 6 * noise(0.8, seed)).round() for seed in range(5)]
    assert np.median([300 - curvesmith.fit(DATES, y, model, **options).metrics.dof for y in series]) < 4


def test_each_spline_of_a_batch_stays_nearly_straight():
    found = curvesmith.batch(DATES, [0.01 * DAYS + noise(0.8, seed) for seed in range(5)], "spline")
    assert np.median(300 - found.metrics.dof) < 4

import numpy as np
import orjson
from numpy.testing import assert_allclose

from curvesmith.schemas.responses import CompareResponse, ModelsResponse
from tests.service import answer, call, fit, refusal

X = np.linspace(0, 10, 60)
NOISE = np.random.default_rng(0).normal(0, 0.02, 60)


def types(entries):
    return [entry["model"]["type"] for entry in entries]


def test_the_finder_ranks_the_true_model_high():
    y = 3 * X / (2 + X) + NOISE
    found = answer("/v1/compare", x=X, y=y)
    CompareResponse.model_validate_json(orjson.dumps(found))
    assert "michaelis_menten" in types(found["ranking"][:3])
    scores = np.array([entry["metrics"]["aicc"] for entry in found["ranking"]])
    assert_allclose([entry["delta_aicc"] for entry in found["ranking"]], scores - scores.min(), atol=1e-5)
    evidence = np.exp((scores.min() - scores) / 2)
    assert_allclose([entry["weight"] for entry in found["ranking"]], evidence / evidence.sum(), atol=1e-6)
    assert fit(x=X, y=y, model="auto") == found["best"]


def test_unsound_and_inapplicable_models_are_skipped_with_reasons():
    y = 0.2 / (X - 5.03) + NOISE
    models = ["a/(x - c)", "a*b*x + c", "a*log(-1 - x)", "linear"]
    found = answer("/v1/compare", x=X, y=y, models=models)
    assert types(found["ranking"]) == ["linear"]
    assert sorted(entry["code"] for entry in found["skipped"]) == [
        "not_identifiable",
        "outside_domain",
        "pole",
    ]


def test_of_exact_fits_the_simplest_wins():
    models = [{"type": "polynomial", "degree": 3}, "linear"]
    assert types(answer("/v1/compare", x=X, y=0.3 * X + 0.1, models=models)["ranking"])[0] == "linear"


def test_when_nothing_fits_it_points_to_a_spline():
    found = answer("/v1/compare", x=X, y=np.sin(X) + NOISE, models=["linear", "exponential"])
    assert "spline" in found["warnings"][0]["message"]


def test_what_cannot_be_compared_is_refused():
    assert refusal("/v1/compare", x=X, y=X, models=["linear"] * 51)["code"] == "limit_exceeded"
    assert refusal("/v1/compare", x=X, y=X, loss="huber")["code"] == "invalid_request"
    assert refusal("/v1/compare", x=[1, 2, 3], y=[1, 2, 4], models=["linear"])["code"] == "too_few_points"


def test_the_catalogue_explains_every_model():
    models = ModelsResponse.model_validate_json(call("/v1/models", b"").body).models
    assert len(models) > 50
    for model in models:
        assert model.summary
        assert all(option.description for option in model.options)


def test_many_rows_are_screened_on_a_sample():
    x = np.linspace(0, 10, 5000)
    found = answer(
        "/v1/compare", x=x, y=np.sin(9 * x) + np.random.default_rng(1).normal(0, 0.1, 5000), sigma=0.1
    )
    assert "sine" in types(found["ranking"][:3])
    assert {entry["metrics"]["n"] for entry in found["ranking"]} == {5000}
    assert "linear" in types(entry for entry in found["skipped"] if entry["code"] == "outclassed")


def test_a_spare_parameter_does_not_win_a_search_by_luck():
    x = np.linspace(0, 10, 200)
    y = np.exp(-((x - 4) ** 2)) + np.random.default_rng(3).normal(0, 0.02, 200)
    found = answer("/v1/compare", x=x, y=y)
    assert found["best"]["model"]["type"] == "gaussian"
    assert "needless_parameters" in {entry["code"] for entry in found["skipped"]}


def test_a_collapsed_model_does_not_win_where_sound_ones_lack_points():
    assert refusal(x=[1, 2, 3, 4], y=[4.41, 3.17, 2.52, 1.99], model="auto")["code"] == "too_few_points"


def test_a_model_that_runs_off_under_errors_in_x_does_not_end_the_comparison():
    y = [4.41, 3.17, 2.52, 1.99, 1.66, 1.45, 1.24, 1.2]
    models = ["gaussian", "split_gaussian", "peaks", "exponential_decay"]
    found = answer("/v1/compare", x=list(range(1, 9)), y=y, sigma=0.05, x_sigma=0.05, models=models)
    assert found["best"]["model"]["type"] == "exponential_decay"

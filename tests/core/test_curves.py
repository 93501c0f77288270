import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from curvesmith.fitting.catalogue import STORED_COVARIANCES, STORED_CURVES
from curvesmith.schemas.curves import checksum
from tests.curves.documents import curve_of
from tests.service import answer, coefficients, fit, refusal

GOLDEN = sorted((Path(__file__).parent / "golden").glob("*.json"))
X = np.linspace(0.5, 8, 40)
Y = 1 + 4 * np.exp(-X / 2) + np.random.default_rng(0).normal(0, 0.03, 40)
DATES = [f"2024-{month:02}-01" for month in range(1, 13)]


def roots(curve, y, **options):
    return [root["x"] for root in answer("/v1/solve", curve=curve, y=[y], **options)["solutions"][0]["roots"]]


def as_javascript_keeps_it(value):
    if isinstance(value, dict):
        return {key: as_javascript_keeps_it(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [as_javascript_keeps_it(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value


@pytest.mark.parametrize(
    "request_",
    [
        {"model": "linear", "sigma": 0.03, "x_origin": 2},
        {"model": {"type": "polynomial", "degree": 4, "intercept": False}, "weights": "1/y^2"},
        {"model": "exponential_decay", "fit_scale": "log", "confidence": 0.8},
        {"model": "a*b*exp(-k*x) + c", "loss": "huber"},
        {"model": "hat"},
        {"model": "rbf"},
        {"model": "spline"},
        {"model": "segmented"},
        {"model": "lowess"},
        {"model": "linear", "x": DATES, "y": Y[:12]},
        {"model": "linear", "x": X[:2], "y": Y[:2]},
    ],
    ids=lambda request: str(request["model"]),
)
@pytest.mark.parametrize("where", [{"grid": 17}, {"ahead": 3}])
def test_a_stored_curve_predicts_exactly_as_its_fit(request_, where):
    asked = where | ({} if request_["model"] == "lowess" else {"bands": True, "derivative": 1})
    found = fit(**{"x": X, "y": Y} | request_, include=["curve"], predict=asked)
    again = answer("/v1/predict", curve=as_javascript_keeps_it(found["curve"]), **asked)
    assert again.pop("warnings", []) == [
        {name: value for name, value in each.items() if name != "rows"}  # a curve has no rows
        for each in found["warnings"]
        if each["code"] != "extrapolation"
    ]
    assert again == found["predictions"]


@pytest.mark.parametrize("path", GOLDEN, ids=lambda path: path.stem)
def test_released_curves_still_open(path):
    golden = json.loads(path.read_text())
    found = answer("/v1/predict", curve=golden["curve"], **golden["predict"])
    assert found.keys() == golden["predictions"].keys()
    for name, expected in golden["predictions"].items():
        if name in ("confidence", "prediction"):
            assert_allclose(
                *(np.array(list(band.values()), float) for band in (found[name], expected)), rtol=1e-10
            )
        elif name in ("x", "warnings"):
            assert found[name] == expected
        else:
            assert_allclose(np.array(found[name], float), np.array(expected, float), rtol=1e-10)


def test_every_kind_has_a_golden_file():
    curves = [json.loads(path.read_text())["curve"] for path in GOLDEN]
    assert {curve["function"]["kind"] for curve in curves} == {kind.kind for kind in STORED_CURVES}
    covariances = {curve["uncertainty"]["covariance"]["kind"] for curve in curves if "uncertainty" in curve}
    assert covariances == {kind.kind for kind in STORED_COVARIANCES}


def test_an_altered_curve_is_refused():
    curve = curve_of(x=X, y=Y, model="linear")
    assert "checksum" in refusal("/v1/predict", curve=curve | {"x_high": [9]}, x=[1])["detail"]
    assert "later release" in refusal("/v1/predict", curve=curve | {"format": 3}, x=[1])["detail"]
    assert refusal("/v1/predict", curve={"format": 1}, x=[1])["code"] == "invalid_request"
    forged = curve | {"function": curve["function"] | {"chebyshev": [1, 2, 3]}}
    assert "damaged" in refusal("/v1/predict", curve=forged | {"checksum": checksum(forged)}, x=[1])["detail"]


@pytest.mark.parametrize(
    ("options", "share"), [({}, 1), ({"replicates": 4}, 1 / 4), ({"interval": "confidence"}, 0)]
)
def test_a_lines_interval_is_fiellers(options, share):
    found = fit(x=X, y=Y, model="linear", include=["curve"])
    slope, intercept = coefficients(found).values()
    spread = (stats.t.ppf(0.975, 38) * found["metrics"]["standard_error"]) ** 2
    offset = np.polynomial.Polynomial([-X.mean(), 1])
    gap = np.polynomial.Polynomial([intercept - 2, slope]) ** 2
    ends = (gap - spread * (share + 1 / 40 + offset**2 / np.sum(offset(X) ** 2))).roots()
    (root,) = answer("/v1/solve", curve=found["curve"], y=[2], **options)["solutions"][0]["roots"]
    assert_allclose([root["x"], *root["ci"]], [(2 - intercept) / slope, *ends], rtol=1e-10)


def test_every_crossing_of_a_fast_wave_is_found():
    x = np.linspace(0, 10, 200)
    curve = curve_of(x=x, y=np.sin(3 * x), model="a*sin(w*x)")
    assert_allclose(roots(curve, 0, range=[0.1, 3000]), np.arange(1, 2865) * np.pi / 3, rtol=1e-12)


def test_touching_ends_poles_and_misses():
    parabola = curve_of(x=[-2, -1, 0, 1, 3], y=[5, 2, 1, 2, 10], model={"type": "polynomial", "degree": 2})
    assert roots(parabola, 1) == pytest.approx([0], abs=1e-7)
    assert roots(parabola, 1 + 1e-8) == pytest.approx([-1e-4, 1e-4], rel=1e-6)
    assert roots(parabola, 5) == pytest.approx([-2, 2])
    solutions = answer("/v1/solve", curve=parabola, y=[0, 11])["solutions"]
    assert [solution["status"] for solution in solutions] == ["below_curve", "outside_range"]
    assert roots(curve_of(x=[0, 0.1, 0.7], y=[0, 0.3, 2.1], model="linear"), 0) == pytest.approx([0])
    hyperbola = curve_of(x=X, y=2 / (X - 0.1), model="a/(x - c)")
    assert roots(hyperbola, 1e6, range=[-5, 5]) == pytest.approx([0.1 + 2e-6])
    assert roots(hyperbola, 0, range=[-5, 5]) == []
    assert refusal("/v1/integrate", curve=hyperbola, range=[-5, 5])["code"] == "outside_domain"


def test_an_interval_on_a_plateau_has_an_open_end():
    (root,) = answer(
        "/v1/solve", curve=curve_of(x=X, y=Y, model="exponential_decay"), y=[1.05], range=[0, 30]
    )["solutions"][0]["roots"]
    assert root["ci"][0] < root["x"]
    assert root["ci"][1] is None


def test_a_trend_gives_the_date_it_reaches_a_threshold():
    curve = curve_of(x=["2024-01-01", "2024-01-02", "2024-01-03"], y=[0, 2, 4], model="linear")
    assert roots(curve, 63, range=["2024-01-01", "2025-01-01"]) == ["2024-02-01T12:00:00Z"]


def test_integrals_agree_with_closed_forms():
    found = fit(
        x=X,
        y=Y,
        model="exponential_decay",
        include=["curve"],
        derived={"area": "amplitude*(1 - exp(-rate*500))/rate + 500*offset"},
    )
    area, expected = answer("/v1/integrate", curve=found["curve"], range=[0, 500]), found["derived"][-1]
    assert_allclose(
        [area["value"], area["stderr"], *area["ci"]],
        [expected["value"], expected["stderr"], *expected["ci"]],
        rtol=1e-10,
    )
    root = curve_of(x=X, y=3 / np.sqrt(X), model="power")
    assert answer("/v1/integrate", curve=root, range=[0, 4])["value"] == pytest.approx(12, rel=1e-9)
    peak = curve_of(x=X, y=np.exp(-((X - 4) ** 2)), model="a*exp(-((x - c)/w)^2)")
    assert answer("/v1/integrate", curve=peak, range=[-1e6, 1e6])["value"] == pytest.approx(np.sqrt(np.pi))


def test_a_banded_integral_has_the_dense_error():
    found = fit(x=X, y=Y, model={"type": "hat", "count": 6}, include=["curve", "covariance"])
    areas = np.array([0.5, 1, 1, 1, 1, 0.5]) * 1.5
    area = answer("/v1/integrate", curve=found["curve"], range=[0.5, 8])
    assert_allclose(area["value"], areas @ list(coefficients(found).values()))
    assert_allclose(area["stderr"], np.sqrt(areas @ found["covariance"] @ areas))


def test_level_stretches_are_solved_and_integrated():
    x = np.arange(10.0)
    stairs = curve_of(x=x, y=[0, 0, 0, 0, 1, 2, 3, 3, 3, 3], model={"type": "segmented", "segments": 3})
    assert roots(stairs, 3) == pytest.approx([6])
    assert len(roots(stairs, 0)) == 1
    monotone = curve_of(
        x=x, y=[1, 2, 3, 4, 3.5, 3, 3.2, 5, 6, 7], model={"type": "spline", "monotone": "increasing"}
    )
    assert answer("/v1/predict", curve=monotone, x=roots(monotone, 3))["y"] == pytest.approx([3])
    for model in ("spline", "a*x/x"):
        level = curve_of(x=x + 1, y=[0.3] * 10, model=model)
        assert answer("/v1/integrate", curve=level, range=[1, 10])["value"] == pytest.approx(2.7)


def test_a_curve_whose_terms_cancel_has_an_integral():
    curve = curve_of(
        x=X,
        y=X**2,
        model={"type": "formula", "expression": "a*x^2 + b*x - c*x", "parameters": {"b": {"fixed": 1e9}}},
    )
    assert answer("/v1/integrate", curve=curve, range=[0, 6])["value"] == pytest.approx(72, rel=1e-6)


@pytest.mark.parametrize("degree", [3, 4, 6])
def test_both_ends_of_a_polynomials_interval_lie_on_the_band(degree):
    x = np.arange(12.0)
    y = 1 + x + np.random.default_rng(degree).normal(0, 0.1, 12)
    curve = curve_of(x=x, y=y, model={"type": "polynomial", "degree": degree})
    for level in np.linspace(3, 10, 8).tolist():
        [root] = answer("/v1/solve", curve=curve, y=[level])["solutions"][0]["roots"]
        edges = answer("/v1/predict", curve=curve, x=root["ci"], bands=True)["prediction"]
        assert [edges["upper"][0], edges["lower"][1]] == pytest.approx([level, level])


@pytest.mark.parametrize("model", ["2*x + 1", "linear", "spline", "hat", {"type": "lowess"}])
def test_a_curve_opens_from_a_store_that_holds_only_doubles(model):
    curve = curve_of(x=X, y=Y, model=model)
    doubles = json.loads(json.dumps(curve), parse_int=float)
    assert answer("/v1/predict", curve=doubles, x=[1.5]) == answer("/v1/predict", curve=curve, x=[1.5])
    assert (
        refusal("/v1/predict", curve=curve | {"step": str(curve["step"])}, x=[1.5])["code"]
        == "invalid_request"
    )


def test_a_range_of_no_width_has_no_area():
    assert answer("/v1/integrate", curve=curve_of(x=X, y=Y, model="linear"), range=[3, 3])["value"] == 0


def test_a_roots_interval_stops_where_the_band_first_leaves_y():
    y = [0, 0.8, 2.6, 2, 0.2, -1.6, -2.5, -0.6, 0.4]
    curve = curve_of(x=list(range(9)), y=y, model={"type": "polynomial", "degree": 3})
    for root in answer("/v1/solve", curve=curve, y=[1], interval="confidence")["solutions"][0]["roots"]:
        band = answer("/v1/predict", curve=curve, grid=200, range=root["ci"], bands=True)["confidence"]
        assert max(band["lower"]) <= 1 + 1e-9
        assert min(band["upper"]) >= 1 - 1e-9


def test_a_one_point_calibration_can_be_read_backwards():
    curve = curve_of(x=[2, 2], y=[3, 3.1], model="a*x")
    [root] = answer("/v1/solve", curve=curve, y=[4], range=[0, 10])["solutions"][0]["roots"]
    assert root["ci"][0] < root["x"] == pytest.approx(4 / 1.525)
    assert roots(curve, 4) == [root["x"]]
    assert "send one" in refusal("/v1/solve", curve=curve, y=[4], range=[2, 2])["detail"]

"""Global fits with shared parameters, against SciPy on the dense problem."""

import tracemalloc

import numpy as np
import pytest
from scipy.optimize import least_squares

from tests.service import answer, coefficients, fit, refusal, warning_codes

X = np.linspace(0, 8, 20)


def decay(x, amplitude, rate, offset):
    return amplitude * np.exp(-rate * x) + offset


def simulate(function, xs, truths, noise=0.03):
    random = np.random.default_rng(0)
    return [
        function(x, *truth) + noise * random.standard_normal(len(x))
        for x, truth in zip(xs, truths, strict=True)
    ]


def together(xs, ys, model, shared, **options):
    return answer("/v1/batch", x=xs, y=ys, model=model, shared=shared, **options)


def assert_agrees_with_scipy(response, function, xs, ys, truths, shared, sigmas=None):
    common = np.array([name in shared for name in coefficients(response)])
    labels = np.arange(np.size(truths)).reshape(len(xs), -1)
    labels[:, common] = labels[0, common]
    firsts, places = np.unique(labels, return_index=True, return_inverse=True)[1:]

    def residuals(unknowns):
        rows = zip(xs, ys, unknowns[places], sigmas or [1] * len(xs), strict=True)
        return np.concatenate([(function(x, *values) - y) / sigma for x, y, values, sigma in rows])

    best = least_squares(residuals, np.ravel(truths)[firsts], "cs", ftol=None, xtol=1e-14, gtol=1e-13)
    dof = len(best.fun) - len(best.x)
    variances = np.linalg.inv(best.jac.T @ best.jac).diagonal() * (1 if sigmas else 2 * best.cost / dof)
    assert response["overall"]["dof"] == dof
    assert response["overall"]["ss_residual"] == pytest.approx(2 * best.cost, rel=1e-10)
    assert np.transpose([*coefficients(response).values()]) == pytest.approx(best.x[places], rel=1e-6)
    stderrs = np.transpose([*coefficients(response, "stderr").values()])
    assert stderrs == pytest.approx(np.sqrt(variances)[places], rel=1e-6)


@pytest.mark.parametrize(
    "shared", [["rate"], ["offset"], ["amplitude"], ["offset", "rate"], ["amplitude", "rate", "offset"]]
)
def test_agrees_with_scipy(shared):
    own = np.array([name not in shared for name in ("amplitude", "rate", "offset")])
    truths = [np.array([3, 0.5, 1]) * (1 + 0.4 * k * own) for k in range(4)]
    ys = simulate(decay, [X] * 4, truths)
    assert_agrees_with_scipy(together(X, ys, "exponential_decay", shared), decay, [X] * 4, ys, truths, shared)


def test_ragged_weighted_series_of_which_some_cannot_be_fitted_alone():
    xs = [X, X[::2], X[[1, 9]], X[3:], X[[0, 4, 12]]]
    truths = [(3, 0.5, 1), (-2, 0.5, 4), (1, 0.5, 2), (0.01, 0.5, 1), (5, 0.5, -1)]
    ys, sigmas = simulate(decay, xs, truths), [0.02 + x / 200 for x in xs]
    response = together(xs, ys, "exponential_decay", ["rate"], sigma=sigmas)
    assert_agrees_with_scipy(response, decay, xs, ys, truths, ["rate"], sigmas)


def test_no_series_can_be_fitted_alone():
    xs = [np.array([0, 0.5 + k / 2]) for k in range(10)]
    truths = [(2 + k % 3, 0.5, 1) for k in range(10)]
    ys, shared = simulate(decay, xs, truths, 0.01), ["rate", "offset"]
    assert_agrees_with_scipy(together(xs, ys, "exponential_decay", shared), decay, xs, ys, truths, shared)


@pytest.mark.parametrize("rates", [(3, 0.2), (0.3, 2)])
def test_the_shared_term_may_be_the_faster_or_the_slower(rates):
    def function(x, a, k, b, m):
        return a * np.exp(-k * x) + b * np.exp(-m * x)

    truths = [(2, rates[0], 1 + k, rates[1] * (1 + k / 2)) for k in range(4)]
    ys = simulate(function, [X] * 4, truths, 0.003)
    response = together(X, ys, "a*exp(-k*x) + b*exp(-m*x)", ["k"])
    assert_agrees_with_scipy(response, function, [X] * 4, ys, truths, ["k"])


def test_a_shared_frequency_with_phases_of_their_own():
    def function(x, amplitude, frequency, phase, offset):
        return amplitude * np.sin(2 * np.pi * frequency * x + phase) + offset

    truths = [(1 + k, 0.62, k - 2.5, 1) for k in range(5)]
    ys = simulate(function, [X] * 5, truths, 0.2)
    assert_agrees_with_scipy(
        together(X, ys, "sine", ["frequency"]), function, [X] * 5, ys, truths, ["frequency"]
    )


def test_a_series_with_too_few_points_fails_alone():
    ys = simulate(
        lambda x, a, b, c, d: a * np.exp(-b * x) + c + d * x, [X] * 3, [(k, 0.9, 1, 0.1) for k in (1, 2, 3)]
    )
    model = "a*exp(-b*x) + c + d*x"
    response = together([X, X[:2], X], [ys[0], ys[1][:2], ys[2]], model, ["b"])
    assert response["status"] == ["ok", "failed", "ok"]
    assert response["problems"][0]["code"] == "too_few_points"
    assert coefficients(response)["b"][0] == pytest.approx(
        coefficients(together(X, ys[::2], model, ["b"]))["b"][0]
    )


def test_a_series_outside_the_domain_fails_alone():
    ys = simulate(lambda x, a, b: a * x**b, [X + 1] * 3, [(k, 0.6) for k in (1, 2, 3)])
    response = together([X + 1, X - 4, X + 1], ys, "a*sqrt(x)^b", ["b"])
    assert response["status"] == ["ok", "failed", "ok"]
    assert coefficients(response)["b"][0] == pytest.approx(1.2, abs=0.01)


def test_a_weak_series_keeps_the_shared_values_inside_its_domain():
    xs = [X + 20] * 14 + [X + 4.9]
    ys = simulate(lambda x, a: a * np.log(np.abs(x - 5)), xs, [(5,)] * 14 + [(0.01,)], 0.001)
    response = together(xs, ys, "a*log(x - c)", ["c"])
    assert set(response["status"]) == {"ok"}
    assert coefficients(response)["c"][0] < 4.9


def test_bounds_and_fixed_values():
    ys = simulate(decay, [X] * 3, [(3, 0.5, 1), (2, 0.5, -0.3), (1, 0.5, 2)])

    def limited(**parameters):
        return together(X, ys, {"type": "exponential_decay", "parameters": parameters}, ["rate"])

    held, bounded = limited(rate={"fixed": 0.4}), limited(rate={"max": 0.4})
    assert coefficients(bounded)["amplitude"] == pytest.approx(coefficients(held)["amplitude"], rel=1e-8)
    assert "at_bound" in warning_codes(bounded)

    def residuals(p):
        return np.concatenate([decay(X, p[k], p[6], p[3 + k]) - ys[k] for k in range(3)])

    best = least_squares(residuals, np.ones(7), bounds=(0, np.inf), ftol=1e-15, xtol=1e-15, gtol=1e-15)
    floored = coefficients(limited(offset={"min": 0}))
    assert floored["offset"] == pytest.approx(best.x[3:6], abs=1e-7)
    assert floored["rate"][0] == pytest.approx(best.x[6], rel=1e-6)


@pytest.mark.parametrize(("origin", "x_unit", "y_unit"), [(0, 1e-9, 1e9), (1990, 5, 1), (1.7e9, 60, 1e-9)])
@pytest.mark.parametrize("shared", ["rate", "offset"])
def test_units_and_origin_change_nothing(origin, x_unit, y_unit, shared):
    ys = np.array(simulate(decay, [X] * 3, [(k, 0.5, 1) for k in (1, 2, 3)]))
    plain = together(X, ys, "exponential_decay", [shared])
    other = together(origin + x_unit * X, y_unit * ys, "exponential_decay", [shared])
    for field in ("value", "stderr"):
        rates = np.array(coefficients(other, field)["rate"]) * x_unit
        assert rates == pytest.approx(coefficients(plain, field)["rate"], rel=1e-6)


def test_one_series_gives_its_own_fit():
    (y,) = simulate(decay, [X], [(3, 0.5, 1)])
    response, alone = (
        together(X, [y], "exponential_decay", ["rate"]),
        fit(x=X, y=y, model="exponential_decay"),
    )
    for field in ("value", "stderr"):
        found = {name: values[0] for name, values in coefficients(response, field).items()}
        assert found == pytest.approx(coefficients(alone, field), rel=1e-8)


def test_a_shared_parameter_that_the_others_can_absorb_is_not_identifiable():
    ys = simulate(decay, [X] * 3, [(k, 0.5, 0) for k in (1, 2, 3)])
    response = together(X, ys, "a*b*exp(-k*x)", ["a", "k"])
    assert "not_identifiable" in warning_codes(response)
    assert response["overall"]["dof"] == 3 * len(X) - 4
    expected = coefficients(together(X, ys, "b*exp(-k*x)", ["k"]), "stderr")["k"]
    assert coefficients(response, "stderr")["k"] == pytest.approx(expected, rel=1e-6)


def test_a_thousand_series_need_no_dense_jacobian():
    ys = np.array(simulate(decay, [X] * 1000, [(1 + k % 7, 0.5, k % 3) for k in range(1000)]))
    tracemalloc.start()
    response = together(X, ys, "exponential_decay", ["rate"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * ys.size * 2001 / 10
    assert coefficients(response)["rate"][0] == pytest.approx(
        0.5, abs=4 * coefficients(response, "stderr")["rate"][0]
    )


def test_an_unknown_name_gets_a_suggestion():
    problem = refusal("/v1/batch", x=X, y=[X, X], model="exponential_decay", shared=["rat"])
    assert "'rate'" in problem["detail"]


@pytest.mark.parametrize(
    ("model", "names"), [("linear", ("slope", "intercept")), ("exponential", ("a", "b"))]
)
def test_with_every_parameter_fixed_there_is_only_the_misfit(model, names):
    request = {"x": [1, 2, 3], "model": {"type": model, "parameters": {name: {"fixed": 1} for name in names}}}
    y = [[1, 2, 3], [2, 3, 5]]
    overall = answer("/v1/batch", **request, y=y, shared=names[:1])["overall"]
    assert overall["ss_residual"] == pytest.approx(
        sum(fit(**request, y=row)["metrics"]["ss_residual"] for row in y)
    )


def test_a_series_with_no_point_to_spare_pays_nothing_for_the_shared():
    x, y = [[0, 1, 2, 3], [1, 2]], [[1, 2, 3, 4.2], [5, 6]]
    found = answer("/v1/batch", x=x, y=y, model={"type": "polynomial", "degree": 2}, shared=["c2"])
    assert found["metrics"]["dof"] == [1, 0]


def test_a_series_may_need_a_negative_value_where_the_sign_is_shared():
    x = np.linspace(-2, 2, 5)
    model = {"type": "formula", "expression": "a*tanh(b*x)", "parameters": {"b": {"max": 10}}}
    found = answer("/v1/batch", x=x, y=[2 * np.tanh(x), -2 * np.tanh(x)], model=model, shared=["a"])
    assert sorted(coefficients(found)["b"]) == pytest.approx([-1, 1])

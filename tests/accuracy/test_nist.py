"""NIST's certified values, from no start and from each of NIST's own."""

import pytest

from benchmarks import strd
from tests.service import fit


@pytest.mark.parametrize("name", strd.LINEAR)
def test_linear_problems_give_nearly_every_digit(reference, name):
    problem = strd.read(reference, name)
    values, stderrs = problem.digits(fit(**problem.request()))
    assert values >= 13
    assert stderrs >= 9


@pytest.mark.parametrize("name", strd.NONLINEAR)
def test_nonlinear_problems_reach_the_optimum_with_no_start(reference, name):
    problem = strd.read(reference, name)
    response = fit(**problem.request())
    assert problem.is_optimum(response["metrics"]["ss_residual"])
    assert problem.digits(response)[0] >= 9


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("name", strd.NONLINEAR)
def test_nonlinear_problems_give_nine_digits_from_either_start(reference, name, start):
    problem = strd.read(reference, name)
    values, stderrs = problem.digits(fit(**problem.request(problem.starts[start])))
    assert values >= 9
    assert stderrs >= (2 if name == "Lanczos1" else 6)  # Lanczos1's residuals are rounding noise

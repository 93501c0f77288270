"""A stack is solved by other means than a single matrix is, and must get the same answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from curvesmith.fitting.nonlinear.triangles import back_substitute, solve_damped, triangulate


def solutions(columns):
    triangle, _ = triangulate(columns.copy())
    return back_substitute(triangle[:, :-1, :-1], triangle[:, :-1, -1])


@pytest.mark.parametrize("rows", [1, 3, 50])
@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_the_triangle_is_the_cholesky_factor_in_any_units(rows, unit):
    columns = np.random.default_rng(0).normal(size=(4, rows, 30))
    design = columns.transpose(1, 2, 0)
    with np.errstate(all="ignore"):
        triangle, lengths = triangulate(columns * unit)
    assert_allclose(triangle / unit, np.linalg.cholesky(design.mT @ design, upper=True), atol=1e-13)
    assert_allclose(lengths / unit, np.linalg.norm(design, axis=1), rtol=1e-14)


@pytest.mark.parametrize("rows", [1, 50])
def test_a_dependent_column_gets_no_coefficient(rows):
    first, second = np.random.default_rng(0).normal(size=(2, rows, 30))
    found = solutions(np.array([first, 3 * first, second, 2 * first - second]))
    assert_allclose(found, [[2, 0, -1]] * rows, atol=1e-14)


@pytest.mark.parametrize("rows", [1, 50])
def test_a_large_offset_costs_the_slope_no_digits(rows):
    x = np.tile(np.arange(30.0), (rows, 1))
    assert_allclose(solutions(np.array([np.ones_like(x), x, 2.0**45 + 3 * x]))[:, 1], 3, rtol=1e-14)


@pytest.mark.parametrize("rows", [1, 500])
@pytest.mark.parametrize("size", [1, 2, 4])
@pytest.mark.parametrize("damping", [1e-26, 1e-3, 10])
@pytest.mark.parametrize("held", [False, True])
def test_a_damped_step_solves_the_augmented_problem(rows, size, damping, held):
    random = np.random.default_rng(0)
    triangle = np.triu(random.uniform(0.3, 1, (rows, size, size)))
    triangle[:, :, -1] *= not held
    right = random.normal(size=(rows, size))
    augmented = np.concatenate([triangle, np.tile(damping**0.5 * np.eye(size), (rows, 1, 1))], axis=1)
    expected = np.matvec(np.linalg.pinv(augmented, rtol=1e-10)[:, :, :size], right)
    assert_allclose(solve_damped(triangle, right, np.full(rows, damping)), expected, atol=1e-11)

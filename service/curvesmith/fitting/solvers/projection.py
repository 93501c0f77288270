"""Solves for the parameters that a formula is linear in, with the others held.

Levenberg-Marquardt that does this at every trial, and leaves those parameters undamped, is variable
projection with Kaufman's Jacobian (Hong, Zach and Fitzgibbon, CVPR 2017).
"""

import math

from curvesmith.fitting.data.distributions import NORMAL
from curvesmith.fitting.formula.interpreter import Tapes
from curvesmith.fitting.kernels import FlagVector, Matrix, Tensor, inline, subroutine
from curvesmith.fitting.problem.blocks import Blocks
from curvesmith.fitting.problem.loss import SQUARES
from curvesmith.fitting.problem.predictor import LINEAR_TAPE
from curvesmith.fitting.problem.residuals import Scratch, columns_of, linearize
from curvesmith.fitting.solvers.schur import LEAST_DAMPING, StepSpace, solve_step

_CANCELLED = 1e12  # a cost that falls by this factor has lost six digits to the values that it started from


@inline
def is_least_squares(blocks: Blocks) -> bool:
    return blocks.distribution == NORMAL and blocks.loss == SQUARES and len(blocks.x_sigma) == 0


@subroutine
def column_length(r_factor: Matrix, k: int) -> float:
    peak = square = 0.0
    for i in range(k + 1):
        peak = max(peak, abs(r_factor[i, k]))
        square += r_factor[i, k] ** 2
    return math.sqrt(square) if 1e-150 < peak < 1e150 else peak


@subroutine
def project(
    tapes: Tapes,
    blocks: Blocks,
    block: int,
    values: Matrix,
    lower: Matrix,
    upper: Matrix,
    projected: FlagVector,
    usual_cost: float,
    r_factors: Tensor,
    space: StepSpace,
    steps: Tensor,
    scratch: Scratch,
) -> float:
    """Move one row of `values` to its best, and return the cost there. The arrays after that are scratch."""
    size, r_factor, step = columns_of(tapes, LINEAR_TAPE), r_factors[0], steps[0]
    cost = math.inf
    for attempt in range(2):
        before, _ = linearize(tapes, LINEAR_TAPE, blocks, block, values[0], r_factor, scratch)
        cost, is_free, is_zero = r_factor[size, size] ** 2 if before < math.inf else before, True, True
        for k in range(size - 1, -1, -1):
            total = r_factor[k, size]
            for j in range(k + 1, size):
                total -= r_factor[k, j] * step[0, j]
            step[0, k] = total / r_factor[k, k] if r_factor[k, k] else 0.0
            is_free &= projected[k] and lower[0, k] <= values[0, k] + step[0, k] <= upper[0, k]
            is_zero &= values[0, k] == 0.0
        if not is_free and before < math.inf:
            for k in range(size):
                space.lower[0, k] = lower[0, k] if projected[k] else values[0, k]
                space.upper[0, k] = upper[0, k] if projected[k] else values[0, k]
                space.scales[0, k], space.dampings[k] = (
                    column_length(r_factor, k) + 1e-300,
                    LEAST_DAMPING**0.5,
                )
            solve_step(r_factors, size, 0, values, space, step, steps[1])
            for k in range(size):
                cost += (r_factor[k, size] - steps[1, 0, k]) ** 2
        is_accurate = attempt or is_zero or before < _CANCELLED * max(cost, usual_cost)
        for k in range(size):
            if projected[k]:
                value = values[0, k] + step[0, k] if is_accurate and before < math.inf else 0.0
                values[0, k] = min(max(value, lower[0, k]), upper[0, k])
        if is_accurate:
            break
    return cost

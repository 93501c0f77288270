"""The kernels of dense least squares: AᵀWA = L·D·Lᵀ, summed and factorised in extended precision.

With 32 digits, the normal equations lose less than QR does with 16, at any condition number that leaves an
answer. Each row of `table` is one function, or after those one series' y. It holds first its products with
the functions before it, then its row of L: its coefficients on their orthogonal parts. D is on the diagonal.

Weights that span tens of decades would swamp even these sums, so there L and D are updated point by point
with square-root-free Givens rotations (Gentleman, J. Inst. Math. Appl. 12, 1973).
"""

import math

from curvesmith.fitting.intrinsics import pointer
from curvesmith.fitting.kernels import Matrix, Tensor, Vector, kernel, subroutine
from curvesmith.fitting.solvers.design import (
    BLOCK_ROWS,
    combine_block,
    fill_design,
    fill_raw_matrix,
    own_frame,
)
from curvesmith.fitting.solvers.extended import (
    ROUNDING,
    ExtendedMatrix,
    ExtendedVector,
    divide,
    extended_dot,
    fma,
    multiply_add,
    sum_error,
)
from curvesmith.fitting.vectors import dot

PLAIN_SUMS, EXTENDED_SUMS, ROTATIONS = range(3)
RANK_TOLERANCE = 1e-12  # of a function's size: a smaller part of its own could be the rounding of x


@subroutine
def _add_products(work: Tensor, count: int, weights: Vector, precise: bool, totals: ExtendedVector) -> None:
    """Add the weighted products of the spare row of `work` with its first functions."""
    high, low = work[0, -1], work[1, -1]
    for i in range(len(weights)):
        product = high[i] * weights[i]
        high[i], low[i] = product, fma(high[i], weights[i], -product) + low[i] * weights[i]
    for k in range(len(totals)):
        if precise:
            total = extended_dot(high, low, work[0, k], work[1, k], count)
        else:
            total = complex(dot(pointer(high, 0), pointer(work[0, k], 0), count))
        totals[k] = multiply_add(1 + 0j, total, totals[k])


@subroutine
def _sum_block(
    work: Tensor, y: Matrix, start: int, count: int, weights: Vector, intercept: bool, precise: bool,
    table: ExtendedMatrix,
) -> None:  # fmt: skip
    size, high, low = table.shape[1], work[0, -1], work[1, -1]
    for row in range(size + len(y)):
        if row < size:
            function, function_low = work[0, row], work[1, row]
            for i in range(count):
                high[i], low[i] = function[i], function_low[i]
        else:
            # Solving for y less one of its values keeps a large offset out of every rounding error.
            values, level = y[row - size][start:], y[row - size, 0] * intercept
            for i in range(count):
                high[i], low[i] = values[i] - level, sum_error(values[i], -level)
        _add_products(work, count, weights, precise, table[row][: row + 1])


@subroutine
def _rotate_block(
    work: Tensor, y: Vector, level: float, weights: Vector, table: ExtendedMatrix, shares: Vector
) -> None:
    """`shares` follows the squared share of a point's size that reaches each pivot, whatever its weight."""
    size, point = table.shape[1], table[-1]
    for i in range(len(weights)):
        weight, largest = complex(weights[i]), 0.0
        for k in range(size):
            point[k] = complex(work[0, k, i], work[1, k, i])
            largest = max(largest, abs(work[0, k, i]))
        target = complex(y[i] - level, sum_error(y[i], -level))
        for k in range(size):
            entry = multiply_add(1 + 0j, point[k], 0j)
            weighted = multiply_add(weight, entry, 0j)
            pivot = multiply_add(weighted, entry, table[k, k])
            # A heavy point that repeats another leaves only rounding, which must not outweigh the rest.
            if abs(entry.real) <= RANK_TOLERANCE * largest or pivot.real == 0:
                continue
            cosine, sine = divide(table[k, k], pivot), divide(weighted, pivot)
            table[k, k], weight = pivot, multiply_add(weight, cosine, 0j)
            shares[k] += (1 - cosine.real) * ((entry.real / largest) ** 2 - shares[k])
            for row in range(k + 1, size + 1):
                older, incoming = table[row, k], point[row] if row < size else target
                table[row, k] = multiply_add(sine, incoming, multiply_add(cosine, older, 0j))
                remainder = multiply_add(-entry, older, incoming)
                if row < size:
                    point[row] = remainder
            target = remainder


@subroutine
def _eliminate(table: ExtendedMatrix, row: int) -> None:
    """Turn a row's products into its row of L, and for a function its pivot."""
    size = table.shape[1]
    for k in range(min(row, size)):
        for j in range(k):
            table[row, k] = multiply_add(-table[k, j], table[row, j], table[row, k])
    for k in range(min(row, size)):
        product = table[row, k]
        table[row, k] = divide(product, table[k, k]) if table[k, k].real else 0j
        if row < size:
            table[row, row] = multiply_add(-product, table[row, k], table[row, row])


@subroutine
def _back_substitute(table: ExtendedMatrix, row: int, solution: ExtendedVector) -> None:
    """A row's least-squares coefficients on the functions before it."""
    count = min(row, table.shape[1])
    for k in range(count - 1, -1, -1):
        solution[k] = table[row, k]
        for j in range(k + 1, count):
            solution[k] = multiply_add(-table[j, k], solution[j], solution[k])


@subroutine
def _factorise(table: ExtendedMatrix, rotated: bool, factor: Matrix, conditions: Vector) -> None:
    """Fill in the covariance's factor L⁻ᵀ·D^(−½), and how much each function cancels against earlier ones.

    A function that depends on those gets no pivot and an infinite condition, and its column is a null vector.
    """
    size, solution, squares = table.shape[1], table[-2], table[-1]
    for k in range(size):
        squares[k] = table[k, k]
        if not rotated:
            _eliminate(table, k)
        _back_substitute(table, k, solution)
        pivot, terms = table[k, k].real, squares[k].real
        for j in range(k):
            terms += solution[j].real ** 2 * squares[j].real
        condition = 1 / math.sqrt(conditions[k]) if rotated else math.sqrt(terms / pivot)
        if not condition * RANK_TOLERANCE < 1:
            table[k, k], pivot, condition = 0, 1.0, math.inf
        conditions[k] = condition
        for j in range(size):
            factor[j, k] = (-solution[j].real if j < k else 1.0 * (j == k)) / math.sqrt(pivot)


@subroutine
def _report(solution: ExtendedVector, to_raw: ExtendedMatrix, coefficients: Vector, raw: Vector) -> None:
    """Round the coefficients, and the raw ones. What is zero but for rounding becomes zero."""
    size, magnitude = len(raw), 0.0
    for k in range(size):
        magnitude += abs(solution[k].real)
    for k in range(size):
        if abs(solution[k].real) < ROUNDING * magnitude:
            solution[k] = 0
        coefficients[k] = solution[k].real
    for row in range(size):
        total, magnitude = 0j, 0.0
        for k in range(row, size):
            total = multiply_add(to_raw[row, k], solution[k], total)
            magnitude += abs(to_raw[row, k].real * coefficients[k])
        raw[row] = 0.0 if abs(total.real) < ROUNDING * magnitude else total.real


@subroutine
def _extended_residuals(work: Tensor, solution: ExtendedVector, y: Vector, residuals: Vector) -> None:
    count, low, magnitude = len(residuals), work[1, -1], 0.0
    for i in range(count):
        residuals[i], low[i] = y[i], 0.0
    for k in range(len(solution)):
        c, c_low, function, function_low = -solution[k].real, -solution[k].imag, work[0, k], work[1, k]
        magnitude += abs(c)
        for i in range(count):
            product = c * function[i]
            lost = fma(c, function[i], -product) + c * function_low[i] + c_low * function[i]
            low[i] += lost + sum_error(residuals[i], product)
            residuals[i] += product
    first = work[0, 0]  # 1 with an intercept; otherwise it shrinks with x as the other functions do
    for i in range(count):
        residual = residuals[i] + low[i]
        residuals[i] = 0.0 if abs(residual) < ROUNDING * magnitude * abs(first[i]) else residual


@kernel
def solve_series(
    x: Matrix, y: Matrix, weights: Matrix, centers: Vector, scales: Vector, intercept: bool, method: int,
    work: Tensor, table: ExtendedMatrix,
    coefficients: Matrix, raw: Matrix, fitted: Matrix, residuals: Matrix, factors: Tensor, to_raw: Tensor,
    conditions: Matrix, triangles: Tensor,
) -> float:  # fmt: skip
    """Fit every series into the arrays from `coefficients` on, and return the worst condition.

    There is one design, which all series share, or one for each. `weights` may have no columns, and
    `triangles` no series. `table` has a row for each function and each series of a design, then one for each
    function again for the raw matrix, then two spare ones.
    """
    designs, size = conditions.shape
    points, sharing = y.shape[1], len(y) // designs
    variables, precise, worst = x.shape[1] // points, method != PLAIN_SUMS, 0.0
    exact_to_raw = table[size + sharing : 2 * size + sharing]
    for d in range(designs):
        own_x, own_y, own_weights = (
            x[d % len(x)],
            y[d * sharing : (d + 1) * sharing],
            weights[d % len(weights)],
        )
        own = own_frame(centers, d, variables)
        center, scale = centers[own], scales[own]
        fill_raw_matrix(center, scale, intercept, exact_to_raw)
        for k in range(size):
            conditions[d, k] = 0.0
            for row in range(size + sharing):
                table[row, k] = 0
            for row in range(size):
                to_raw[d, row, k] = exact_to_raw[row, k].real

        for start in range(0, points, BLOCK_ROWS):
            count = min(BLOCK_ROWS, points - start)
            fill_design(own_x[start * variables :], count, center, scale, intercept, precise, work)
            block_weights = own_weights[start : start + count]
            if method == ROTATIONS:
                level = own_y[0, 0] * intercept
                _rotate_block(work, own_y[0][start:], level, block_weights, table, conditions[d])
            else:
                _sum_block(work, own_y, start, count, block_weights, intercept, precise, table)
        _factorise(table, method == ROTATIONS, factors[d], conditions[d])
        for k in range(size):
            worst = max(worst, conditions[d, k])

        for row in range(size, size + sharing):
            s = d * sharing + row - size
            if method != ROTATIONS:
                _eliminate(table, row)
            table[row, 0] = multiply_add(1 + 0j, complex(y[s, 0] * intercept), table[row, 0])
            for k in range(size if len(triangles) else 0):
                root = math.sqrt(table[k, k].real)
                triangles[s, k, k], triangles[s, k, size] = root, root * table[row, k].real
                for j in range(k + 1, size):
                    triangles[s, k, j] = root * table[j, k].real
            _back_substitute(table, row, table[row])
            _report(table[row], exact_to_raw, coefficients[s], raw[s])

        for start in range(0, points, BLOCK_ROWS):
            count = min(BLOCK_ROWS, points - start)
            if points > BLOCK_ROWS:
                fill_design(own_x[start * variables :], count, center, scale, intercept, precise, work)
            block_weights = own_weights[start : start + count]
            for row in range(size, size + sharing):
                s = d * sharing + row - size
                values, curve, misses = y[s][start:], fitted[s][start:], residuals[s][start : start + count]
                combine_block(work[0], coefficients[s], curve[:count])
                if precise:
                    _extended_residuals(work, table[row], values, misses)
                else:
                    for i in range(count):
                        misses[i] = values[i] - curve[i]
                for i in range(len(block_weights)):
                    misses[i] *= math.sqrt(block_weights[i])
    return worst

"""One block's residuals and Jacobian, under its noise model and loss, compressed to a triangle.

The points pass in chunks, and each chunk is folded into R of the QR factorisation of [Jacobian | residuals]
by Householder reflections. So memory does not grow with the data. On the first chunk this is modified
Gram-Schmidt (Björck and Paige, SIAM J. Matrix Anal. Appl. 13, 1992).
"""

import math
from typing import NamedTuple

import numpy as np

from curvesmith.fitting.arrays import EPSILON
from curvesmith.fitting.data.distributions import NORMAL
from curvesmith.fitting.formula.interpreter import (
    CHUNK,
    LANES,
    OUTPUTS,
    PARAMETERS,
    ROW,
    VARIABLES,
    Tapes,
    memory_size,
    padded,
    run,
    set_parameters,
    set_variables,
)
from curvesmith.fitting.intrinsics import Pointer, from_bits, pointer, to_bits
from curvesmith.fitting.kernels import IntVector, Matrix, Vector, inline, kernel, subroutine
from curvesmith.fitting.problem.blocks import COUNT, WEIGHT_START, WHITENING_START, X_START, Y_START, Blocks
from curvesmith.fitting.problem.errors_in_x import SHIFT, SLOPE, STATE_ROWS, find_shifts
from curvesmith.fitting.problem.loss import SQUARES, loss_at
from curvesmith.fitting.problem.noise import apply_distribution, whiten
from curvesmith.fitting.problem.predictor import JACOBIAN_TAPE, LINEAR_TAPE
from curvesmith.fitting.vectors import dot, reflect

FITTED, FACTOR, DEVIANCE = range(STATE_ROWS, STATE_ROWS + 3)  # the rows of `Scratch.rows`, after those for x

DEPENDENT = 1e-13  # a column with only this share of its length left is rounding error
_SAFE = 1e100  # a column beyond this, or under its inverse, is rescaled so that its square stays in float64
_MAGNITUDE_BITS = 2**63 - 1


class Scratch(NamedTuple):
    memory: Vector  # for the tapes
    rows: Matrix
    peaks: Vector  # of each column so far
    scales: Vector
    history: Matrix  # of each column, for whitening


@kernel
def new_scratch(tapes: Tapes, blocks: Blocks, least_memory: int) -> Scratch:
    width, longest = tapes.table[JACOBIAN_TAPE, PARAMETERS] + 1, 0
    for block in range(len(blocks.spans) if len(blocks.whitening) else 0):
        longest = max(longest, blocks.spans[block, COUNT])
    memory = np.empty(max(memory_size(tapes), least_memory, (width + 1) * ROW) + LANES)
    aligned = memory[(-memory.ctypes.data & 63) // 8 :]  # a row then starts on a cache line
    return Scratch(
        aligned, np.empty((DEVIANCE + 1, ROW)), np.empty(width), np.empty(width), np.empty((width, longest))
    )


@inline
def columns_of(tapes: Tapes, tape: int) -> int:
    return int(tapes.table[tape, PARAMETERS] if tape == JACOBIAN_TAPE else tapes.table[tape, OUTPUTS] - 1)


@subroutine
def evaluate_chunk(
    tapes: Tapes, tape: int, blocks: Blocks, block: int, start: int, values: Vector, scratch: Scratch
) -> float:
    """The cost of some points.

    Their weighted residuals replace the tape's value; FACTOR weighs its slopes.
    """
    memory, rows, spans, columns = scratch.memory, scratch.rows, blocks.spans, columns_of(tapes, tape)
    count, point = min(CHUNK, spans[block, COUNT] - start), spans[block, Y_START] + start
    if len(blocks.x_sigma):
        find_shifts(tapes, blocks, block, start, count, values, memory, rows)
    else:
        set_variables(blocks.x, spans[block, X_START] + start, count, memory)
    if start == 0 or len(blocks.x_sigma):
        set_parameters(tapes, tape, values, memory)
    first = run(tapes, tape, memory, count)
    residuals, y = pointer(memory, first + columns * ROW), pointer(blocks.y, point)
    fitted, factors, deviances = (
        pointer(rows, FITTED * ROW),
        pointer(rows, FACTOR * ROW),
        pointer(rows, DEVIANCE * ROW),
    )
    if len(blocks.root_weights):
        roots = pointer(blocks.root_weights, spans[block, WEIGHT_START] + start)
        for i in range(count):
            factors[i] = roots[i]
    else:
        for i in range(padded(count)):
            factors[i] = 1.0
    for i in range(count):
        fitted[i] = residuals[i]
        residuals[i] = (y[i] - residuals[i]) * factors[i]
    for i in range(count, padded(count)):
        factors[i] = residuals[i] = 0.0

    for k in range(columns + 1 if len(blocks.whitening) else 0):
        column = memory[first + k * ROW : first + k * ROW + count]
        whiten(blocks.whitening, spans[block, WHITENING_START], start, column, scratch.history[k])
    for i in range(count if len(blocks.x_sigma) else 0):
        inverse = 1 / math.sqrt(1 + rows[SLOPE, i] ** 2)
        residuals[i] = (residuals[i] + rows[SLOPE, i] * rows[SHIFT, i]) * inverse
        factors[i] *= inverse
    if blocks.distribution == NORMAL and blocks.loss == SQUARES:
        return dot(residuals, residuals, padded(count))
    if blocks.distribution == NORMAL:
        for i in range(count):
            deviances[i] = residuals[i] * residuals[i]
    else:
        weighted = memory[first + columns * ROW :]
        apply_distribution(
            blocks.distribution,
            blocks.y[point : point + count],
            rows[FITTED],
            weighted,
            rows[FACTOR],
            rows[DEVIANCE],
        )
    cost = 0.0
    for i in range(count):
        if blocks.loss == SQUARES or not deviances[i] < math.inf:
            cost += deviances[i]
        else:
            variance = blocks.loss_scales[block] ** 2
            loss, weight, _ = loss_at(blocks.loss, deviances[i] / variance)
            cost += loss * variance
            residuals[i] *= math.sqrt(weight)
            factors[i] *= math.sqrt(weight)
    return cost


@inline
def _weigh(column: Pointer, factors: Pointer, count: int) -> float:
    """The greatest magnitude afterwards, or NaN. Comparing bits as integers lets the loop be vectorised."""
    peak = 0
    for i in range(count):
        column[i] *= factors[i]
        peak = max(peak, to_bits(column[i]) & _MAGNITUDE_BITS)
    return float(from_bits(peak))


@subroutine
def fold(r_factor: Matrix, columns: int, memory: Vector, first: int, count: int) -> None:
    """Add `count` rows of `columns` columns and the residuals to R. A dependent column's row stays zero."""
    for k in range(columns + 1):
        column = pointer(memory, first + k * ROW)
        square, pivot, above = dot(column, column, count), r_factor[k, k], 0.0
        for i in range(k if k < columns else 0):
            above += r_factor[i, k] ** 2
        if square == 0.0 or square + pivot * pivot <= DEPENDENT**2 * above:
            continue
        r_factor[k, k] = length = math.sqrt(pivot * pivot + square)
        for j in range(k + 1, columns + 1):
            r_factor[k, j] = reflect(
                column, pointer(memory, first + j * ROW), count, pivot, length, r_factor[k, j]
            )


@subroutine
def linearize(
    tapes: Tapes, tape: int, blocks: Blocks, block: int, values: Vector, r_factor: Matrix, scratch: Scratch
) -> tuple[float, float]:
    """Fill R. Returns the cost, infinite where undefined, and the length of rounding in the fitted values."""
    memory, peaks, scales, columns = scratch.memory, scratch.peaks, scratch.scales, columns_of(tapes, tape)
    first, factors = tapes.table[tape, VARIABLES] * ROW, pointer(scratch.rows, FACTOR * ROW)
    for k in range(columns + 1):
        peaks[k], scales[k] = 0.0, 1.0
        for j in range(columns + 1):
            r_factor[k, j] = 0.0
    cost = gross = 0.0
    for start in range(0, blocks.spans[block, COUNT], CHUNK):
        count = padded(min(CHUNK, blocks.spans[block, COUNT] - start))
        cost += evaluate_chunk(tapes, tape, blocks, block, start, values, scratch)
        if not cost < math.inf:
            return math.inf, 0.0
        for k in range(columns):
            column = pointer(memory, first + k * ROW)
            peak = _weigh(column, factors, count)
            if not peak < math.inf:  # as at the foot of a square root: one point must not stop the rest
                peak = 0.0
                for i in range(count):
                    column[i] = column[i] if abs(column[i]) < math.inf else 0.0
                    peak = max(peak, abs(column[i]))
            peaks[k] = peak = max(peak, peaks[k])
            if peak > 0 and not 1 / _SAFE < peak * scales[k] < _SAFE:
                scale = math.ldexp(1.0, min(-math.frexp(peak)[1], 1000))
                for i in range(k + 1):
                    r_factor[i, k] = r_factor[i, k] / scales[k] * scale
                scales[k] = scale
            for i in range(count if scales[k] != 1.0 else 0):
                column[i] *= scales[k]
        if tape == JACOBIAN_TAPE:
            sizes = pointer(memory, first + (columns + 1) * ROW)
            if _weigh(sizes, factors, count) < math.inf:
                gross += dot(sizes, sizes, count)
        fold(r_factor, columns, memory, first, count)
    for k in range(columns):
        for i in range(k + 1 if scales[k] != 1.0 else 0):
            r_factor[i, k] /= scales[k]
    return cost, EPSILON * math.sqrt(gross)


@kernel
def residuals_at(tapes: Tapes, blocks: Blocks, owners: IntVector, values: Matrix, out: Matrix) -> None:
    """Fill `out`, (3, all points): weighted or deviance residuals, fitted values, and root weights."""
    scratch, place = new_scratch(tapes, blocks, 0), 0
    first = (tapes.table[LINEAR_TAPE, VARIABLES] + columns_of(tapes, LINEAR_TAPE)) * ROW
    for row in range(len(owners)):
        n = blocks.spans[owners[row], COUNT]
        for start in range(0, n, CHUNK):
            evaluate_chunk(tapes, LINEAR_TAPE, blocks, owners[row], start, values[row], scratch)
            for i in range(min(CHUNK, n - start)):
                residual = scratch.memory[first + i]
                if blocks.distribution != NORMAL:
                    residual = math.copysign(math.sqrt(scratch.rows[DEVIANCE, i]), residual)
                out[0, place], out[1, place], out[2, place] = (
                    residual,
                    scratch.rows[FITTED, i],
                    scratch.rows[FACTOR, i],
                )
                place += 1

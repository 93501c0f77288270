"""QR factorisation of many small least-squares problems at once.

LAPACK takes microseconds for each matrix of a stack. Modified Gram-Schmidt across the whole stack takes
a tenth of that, and is as stable for least squares when the right-hand side is the last column (Björck,
BIT 7, 1967).
"""

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats

DEPENDENT = 1e-13  # a column with only this share of its length left is rounding error


def triangulate(columns: Floats) -> tuple[Floats, Floats]:
    """R, (rows, m, m), and the columns' lengths, (rows, m), of `columns`, (m, rows, n).

    The columns are overwritten by what is left of each after those before it. One that depends on those
    before it gets a zero row in R.
    """
    count, rows, _ = columns.shape
    squares = np.vecdot(columns, columns)
    ordinary = (squares > 1e-250) & (squares < 1e250)
    scales = None if np.count_nonzero(ordinary) == ordinary.size else _rescale(columns, squares, ~ordinary)
    least = DEPENDENT**2 * squares
    triangle, left = np.zeros((count, count, rows)), np.empty((count, 1, rows))
    for k in range(count - 1):
        column = columns[k]
        dots = np.vecdot(columns[k:], column, out=triangle[k, k:])
        left[k] = pivot = np.where(dots[0] > least[k], dots[0], np.inf)
        columns[k + 1 :] -= (dots[1:] / pivot)[..., None] * column
    left[-1] = np.vecdot(columns[-1], columns[-1], out=triangle[-1, -1]) + 5e-324
    triangle /= np.sqrt(left)
    lengths = np.sqrt(squares)
    if scales is not None:
        triangle *= scales
        lengths *= scales
        columns[-1] *= scales[-1, :, None]
    return triangle.transpose(2, 0, 1), lengths.T


def _rescale(columns: Floats, squares: Floats, extreme: Flags) -> Floats:
    """Bring the columns whose squares leave float64 to a size near 1. Powers of two change no digit."""
    chosen = columns[extreme]
    peaks = np.abs(chosen).max(axis=1)
    scales = np.ones(squares.shape)
    scales[extreme] = np.ldexp(1.0, np.frexp(peaks)[1] - 1)
    columns[extreme] = chosen = chosen / scales[extreme][:, None]
    squares[extreme] = np.vecdot(chosen, chosen)
    return scales


def back_substitute(triangle: Floats, right: Floats) -> Floats:
    """The solution of R·c = right, (..., rows, m), with zero for each dependent column."""
    pivots = triangle.diagonal(axis1=1, axis2=2)
    if np.count_nonzero(pivots) < pivots.size:
        pivots = np.where(pivots == 0, np.inf, pivots)
    solution = right / pivots
    for k in range(right.shape[-1] - 2, -1, -1):
        solution[..., k] -= np.vecdot(triangle[:, k, k + 1 :], solution[..., k + 1 :]) / pivots[:, k]
    return solution


def solve_within(triangle: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Least squares on the first len(lower) columns of R, within bounds; its last column is the target.

    Returns the coefficients, and R of the same problem with those that rest on a bound taken out.
    """
    count = len(lower)
    solution = back_substitute(triangle[:, :count, :count], triangle[:, :count, -1])
    held = np.zeros(solution.shape, bool)
    reduced = triangle.copy()
    for _ in range(2 * count):
        inside = np.minimum(np.maximum(solution, lower), upper)
        design = triangle[:, :, :count]
        sizes = np.abs(design).max(axis=1)
        beyond = np.abs(solution - inside) * sizes
        pull = np.vecmat(triangle[:, :, -1] - np.matvec(design, inside), design) / (sizes + 1e-300)
        wants_in = held * np.where(inside == lower, pull, -pull)
        # One change at a time: hold the worst offender, or else release the one that pulls inwards most.
        offends = beyond.max(axis=1) > 0
        rows = np.flatnonzero(
            offends | (wants_in.max(axis=1) > 1e-10 * np.abs(triangle[:, :, -1]).max(axis=1))
        )
        if not rows.size:
            break
        changed = np.where(offends, beyond.argmax(axis=1), wants_in.argmax(axis=1))[rows]
        held[rows, changed] = offends[rows]
        resting = inside[rows] * held[rows]
        problem = triangle[rows]
        problem[:, :, -1] -= np.matvec(problem[:, :, :count], resting)
        problem[:, :, :count] *= ~held[rows, None, :]
        reduced[rows] = part = triangulate(problem.transpose(2, 0, 1).copy())[0]
        solution[rows] = resting + back_substitute(part[:, :count, :count], part[:, :count, -1])
    return np.minimum(np.maximum(solution, lower), upper), reduced

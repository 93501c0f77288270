"""QR factorisation of many small least-squares problems at once.

LAPACK takes microseconds for each matrix of a stack, which is the quickest way for a few. Modified
Gram-Schmidt across a large stack takes a tenth of that, and is as stable for least squares when the
right-hand side is the last column (Björck, BIT 7, 1967).
"""

from functools import cache

import numpy as np
from scipy.linalg import lapack

from curvesmith.fitting.arrays import Flags, Floats

DEPENDENT = 1e-13  # a column with only this share of its length left is rounding error
_DISTINCT = 1e-4  # with this share left of every column, all methods agree to twelve digits
_NO_DAMPING = 1e-18  # beside the square of every pivot
_FEW_ROWS, _FEW_NUMBERS = 8, 1 << 14  # up to which LAPACK is the quicker
_MANY_STEPS = 100  # for each parameter: from here on rotations across the stack beat LAPACK


def triangulate(columns: Floats) -> tuple[Floats, Floats]:
    """As `orthogonalise`, by the quickest means. The columns may be overwritten by anything."""
    count, rows, n = columns.shape
    if rows <= _FEW_ROWS and count <= n and columns.size <= _FEW_NUMBERS:
        triangle = np.zeros((rows, count, count))
        for row in range(rows):
            np.copyto(triangle[row], lapack.dgeqrfp(columns[:, row].T)[0][:count], where=_upper(count))
        lengths = np.hypot.reduce(triangle, axis=1)
        # Reflections cannot skip a dependent column, and lose the digits that a large offset in y hides.
        if np.count_nonzero(triangle.diagonal(0, 1, 2) > _DISTINCT * lengths) == lengths.size:
            return triangle, lengths
    return orthogonalise(columns)


@cache
def _upper(count: int) -> Flags:
    return np.tri(count, dtype=bool).T


def orthogonalise(columns: Floats) -> tuple[Floats, Floats]:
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
    peaks = np.abs(chosen).max(axis=1, initial=0)
    scales = np.ones(squares.shape)
    scales[extreme] = np.ldexp(1.0, np.frexp(peaks)[1] - 1)
    columns[extreme] = chosen = chosen / scales[extreme][:, None]
    squares[extreme] = np.vecdot(chosen, chosen)
    return scales


def back_substitute(triangle: Floats, right: Floats) -> Floats:
    """The solution of R·c = right, (..., rows, m), with zero for each dependent column."""
    if len(triangle) == 1 and right.shape[-1] > 1:
        solved, singular = lapack.dtrtrs(triangle[0], right.reshape(-1, right.shape[-1]).T)
        if not singular:
            return np.asarray(solved.T.reshape(right.shape))
    pivots = triangle.diagonal(0, 1, 2)
    if np.count_nonzero(pivots) < pivots.size:
        pivots = np.where(pivots == 0, np.inf, pivots)
    solution = right / pivots
    for k in range(right.shape[-1] - 2, -1, -1):
        solution[..., k] -= np.vecdot(triangle[:, k, k + 1 :], solution[..., k + 1 :]) / pivots[:, k]
    return solution


def solve_damped(triangle: Floats, right: Floats, dampings: Floats) -> Floats:
    """Minimises |right − triangle·step|² + damping·|step|², without squaring the condition number."""
    rows, size = right.shape
    pivots, penalties = triangle.diagonal(0, 1, 2), np.asarray(dampings)[..., None]
    if size == 1:
        return np.asarray(pivots * right / (pivots * pivots + penalties))
    if np.count_nonzero(penalties < _NO_DAMPING * pivots * pivots) == pivots.size:
        return back_substitute(triangle, right)
    root = np.sqrt(dampings)
    if rows < _MANY_STEPS * size:
        system, padded = np.zeros((rows, 2 * size, 2 * size)), np.zeros((rows, 2 * size, 1))
        system[:, :size, size:], system[:, size:, :size], padded[:, :size, 0] = triangle, triangle.mT, right
        diagonal = system.reshape(rows, -1).T[:: 2 * size + 1]
        diagonal[:size], diagonal[size:] = root, -root
        return np.linalg.solve(system, padded)[:, size:, 0]
    # Each parameter's row of damping is rotated into the triangle (Moré, Lecture Notes in Math. 630, 1978).
    system = np.empty((size, size + 1, rows))
    system[:, :-1], system[:, -1] = triangle.transpose(1, 2, 0), right.T
    for first in range(size):
        extra = np.zeros((size + 1, rows))
        extra[first] = root
        for k in range(first, size):
            upper, lower = system[k, k:], extra[k:]
            length = np.sqrt(upper[0] ** 2 + lower[0] ** 2)
            cosine, sine = np.where(length > 0, upper[0] / length, 1), lower[0] / (length + 5e-324)
            upper[:], lower[:] = cosine * upper + sine * lower, cosine * lower - sine * upper
    return back_substitute(system[:, :-1].transpose(2, 0, 1), system[:, -1].T)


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

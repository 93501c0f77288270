"""Operations on runs of numbers, for kernels."""

from curvesmith.fitting.intrinsics import Pointer, pointer
from curvesmith.fitting.kernels import Vector, inline, reduction


@reduction
def dot(left: Pointer, right: Pointer, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += left[i] * right[i]
    return total


@inline
def copy(source: Vector, target: Vector) -> None:
    """Between contiguous arrays of any shape."""
    origin, destination = pointer(source, 0), pointer(target, 0)
    for i in range(target.size):
        destination[i] = origin[i]


@inline
def reflect(column: Pointer, other: Pointer, count: int, pivot: float, length: float, old: float) -> float:
    """Apply to (old, other) the Householder reflection that takes (pivot, column) to (length, 0).

    Returns what `old` becomes. The pivot is not negative.
    """
    new: float = (pivot * old + dot(column, other, count)) * (1 / length)
    share = (old + new) * (1 / (pivot + length))
    for i in range(count):
        other[i] -= share * column[i]
    return new

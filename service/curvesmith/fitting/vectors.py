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

"""Shrinks many brackets at once to neighbouring floats.

SciPy's root finders stop at a tolerance, and refuse the jumps, poles and undefined stretches that these must
locate. Brackets are cut by their bit patterns, which takes at most 64 halvings whatever the function. Two
more cuts straddle the secant's root, and close in on a smooth one in a few rounds.
"""

from collections.abc import Callable

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.intrinsics import from_bits, to_bits
from curvesmith.fitting.kernels import Matrix, Vector, contiguous, inline, kernel

_CUTS_AT_ONCE = 128  # so many cost little more than one call on a single point
_FIRST_REACH = 2.0**-6  # of a bracket, on each side of the secant's root
_LOWEST = -(2**63)


def narrow(near: Floats, far: Floats, is_near: Callable[[Floats], Flags]) -> tuple[Floats, Floats]:
    """The floats on the two sides of where `is_near` stops holding. It gets (cuts, brackets)."""
    return narrow_to_zero(near, far, lambda at: np.where(is_near(at), -1.0, np.nan))


def narrow_to_zero(near: Floats, far: Floats, gap: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
    """The same, for where `gap` stops being at most 0."""
    if not len(near):
        return near, far
    ends, gaps, reaches = (
        np.array([near, far]),
        np.full((2, len(near)), np.nan),
        np.full(len(near), _FIRST_REACH),
    )
    cuts = np.empty((max(_CUTS_AT_ONCE // len(near), 3), len(near)))
    while _cut(ends, gaps, reaches, cuts):
        _keep(cuts, contiguous(gap(cuts)), ends, gaps, reaches)
    return ends[0], ends[1]


@inline
def _rank(value: float) -> int:
    """Its place among all floats."""
    bits: int = to_bits(value)
    return _LOWEST - bits if bits < 0 else bits


@inline
def _at_rank(rank: int) -> float:
    return float(from_bits(_LOWEST - rank if rank < 0 else rank))


@kernel
def _cut(ends: Matrix, gaps: Matrix, reaches: Vector, cuts: Matrix) -> bool:
    """Fill `cuts`, in no order. False if every bracket is as narrow as can be."""
    is_open = False
    for k in range(len(reaches)):
        near, far = ends[0, k], ends[1, k]
        low, high = min(_rank(near), _rank(far)), max(_rank(near), _rank(far))
        is_open |= low + 1 < high
        secant, reach = (
            near + (far - near) * (gaps[0, k] / (gaps[0, k] - gaps[1, k])),
            reaches[k] * abs(far - near),
        )
        even = len(cuts) - 2 if abs(secant) + reach < np.inf else len(cuts)
        stride = max(high // (even + 1) - low // (even + 1), 1)  # their difference could overflow
        for place in range(len(cuts)):
            if place < even:
                rank = low + stride * (place + 1)
            else:
                side = 2 * (place - even) - 1
                rank = _rank(secant + side * reach) + side
            cuts[place, k] = _at_rank(max(min(rank, high - 1), min(low + 1, high)))
    return is_open


@kernel
def _keep(cuts: Matrix, found: Matrix, ends: Matrix, gaps: Matrix, reaches: Vector) -> None:
    for k in range(len(reaches)):
        width = abs(ends[1, k] - ends[0, k])
        for end in (1, 0):  # the first cut on the far side, and then the last one before that
            for place in range(len(cuts)):
                cut = cuts[place, k]
                is_between = ends[0, k] < cut < ends[1, k] or ends[1, k] < cut < ends[0, k]
                if is_between and (found[place, k] <= 0) != end:
                    ends[end, k], gaps[end, k] = cut, found[place, k]
        was_straddled = abs(ends[1, k] - ends[0, k]) <= 2.1 * reaches[k] * width
        reaches[k] = reaches[k] ** 2 if was_straddled else _FIRST_REACH

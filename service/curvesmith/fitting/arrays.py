"""Array types and the conventions for stacks of series.

Every per-series array has a leading series axis; a single fit is a stack of one. An array that all
series share has length 1 on that axis, and broadcasts.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]

Bounds: TypeAlias = tuple[float, float]

UNBOUNDED: Bounds = (-np.inf, np.inf)
EPSILON = float(np.finfo(np.float64).eps)
BLOCK_NUMBERS = 1 << 16  # half a megabyte: temporaries stay in the processor's cache
SIDES = np.array([-1.0, 1.0])  # of an interval


def take_series(array: NDArray[Any], which: Ints | slice) -> NDArray[Any]:
    """The chosen series of a stack. An array that they all share stays shared."""
    return array if len(array) == 1 else array[which]


def lone(values: NDArray[Any]) -> Any:
    """Per-series values for a run of arithmetic. A single one becomes a scalar, which is far quicker."""
    return values[0] if len(values) == 1 else values


def above(values: Floats, least: float) -> Floats:
    """`values`, with NaN in place of those that are not above `least`. It works on scalars too."""
    kept: Any = (values > least) * 1.0
    result: Floats = values * kept / kept
    return result


def any_along(flags: Flags, axis: int = 1) -> Flags:
    """`flags.any(axis)`, typed as the array that it is."""
    return np.asarray(flags.any(axis=axis))


def blocks(count: int, numbers_each: int = 1) -> Iterator[slice]:
    """Cut `count` rows or series into slices of about BLOCK_NUMBERS numbers."""
    step = max(1, BLOCK_NUMBERS // max(1, numbers_each))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def row_medians(values: Floats) -> Floats:
    """Shaped (series, 1). One partition and a maximum take a third of the time of np.median."""
    half = values.shape[1] // 2
    parted = np.partition(values, half, axis=1)
    upper = parted[:, half : half + 1]
    return upper if values.shape[1] % 2 else (upper + parted[:, :half].max(axis=1, keepdims=True)) / 2

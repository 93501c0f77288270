"""Arithmetic on one number for each row of a stack, which is a scalar when the row is alone.

NumPy takes several times longer over an array of one than over a scalar, and a small fit does little else.
`lone` makes such values, operators work on both kinds, and these functions stand in for the rest of NumPy.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats, Ints, lone

_MANY_ROWS = 64  # from which it pays to reduce a short axis with the rows innermost


def count_rows(flags: Flags) -> int:
    return int(np.count_nonzero(flags)) if flags.ndim else 1 if flags else 0


def choose(flags: Flags, chosen: Any, otherwise: Any) -> Any:
    """`np.where` for whole rows, of numbers or of vectors."""
    if not flags.ndim:
        return chosen if flags else otherwise
    return np.where(flags[:, None] if np.ndim(chosen) == 2 else flags, chosen, otherwise)


def dot(left: Floats, right: Floats) -> Floats:
    """Of two (rows, m) arrays."""
    product: Floats = left[0].dot(right[0]) if len(left) == 1 else np.vecdot(left, right)
    return product


def largest(values: Floats) -> Floats:
    """The greatest magnitude along axis 1, or 0 if it is empty. Of matrices, that is one for each column."""
    sizes = np.abs(values)
    if values.shape[1] == 1:
        return sizes[:, 0]
    if len(values) >= _MANY_ROWS:
        sizes = np.asfortranarray(sizes)
    return np.asarray(np.maximum.reduce(sizes, axis=1, initial=0))


def keep(fields: Iterable[Any], rows: Ints) -> list[Any]:
    """Some rows of each of `fields`, which had several."""
    return [lone(field[rows]) if field.ndim == 1 else field.take(rows, axis=0) for field in fields]

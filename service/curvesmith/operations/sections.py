"""Responses are built for a whole stack of series, and then cut down to one or joined into a batch.

In a section, an array or an `Each` holds one entry per series, or a single entry that all share.
Anything else is the same for every series.
"""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from curvesmith.fitting.arrays import Flags, Ints

Section = dict[str, Any]


class Each(list[Any]):
    """One entry per series, where an array will not do."""


def indices_where(flags: Flags | None) -> Each:
    return Each([[]] if flags is None else map(np.flatnonzero, flags))


def only(section: Any) -> Any:
    """The section as it is for a stack of one."""
    kind = type(section)
    if kind is dict:
        return {
            name: value[0] if type(value) is np.ndarray else only(value) for name, value in section.items()
        }
    if kind is list:
        return [only(value) for value in section]
    return section[0] if kind is np.ndarray or kind is Each else section


def join(sections: Sequence[Any], places: Sequence[Ints], failed: Flags) -> Any:
    """The sections of several stacks as one. `places` gives each stack's series; failed ones get null."""
    present = [
        (section, where) for section, where in zip(sections, places, strict=True) if section is not None
    ]
    if not present:
        return None
    first = present[0][0]
    if type(first) is dict:
        names = dict.fromkeys(name for section, _ in present for name in section)
        return {
            name: join([(section or {}).get(name) for section in sections], places, failed) for name in names
        }
    if type(first) is list:
        # A smoothing spline has as many coefficients as its series needs; the others' are null.
        return [
            join(entries, places, failed) for entries in zip_longest(*(section or () for section in sections))
        ]
    if not isinstance(first, np.ndarray | Each):
        return first
    whole = not failed.any() and len(present) == len(sections)
    if all(isinstance(values, np.ndarray) and values.shape[1:] == first.shape[1:] for values, _ in present):  # type: ignore[union-attr]
        kind = np.result_type(*{values.dtype for values, _ in present})
        if whole or (kind == np.float64 and np.ndim(first) == 1):
            table = np.full((len(failed), *np.shape(first)[1:]), np.nan if kind == np.float64 else 0, kind)
            for values, where in present:
                table[where] = values
            if not whole:
                table[failed] = np.nan
            return table
    entries: list[Any] = [None] * len(failed)
    for values, where in present:
        rows = values.tolist() if isinstance(values, np.ndarray) and values[0].size <= 2 else values
        for place, entry in zip(
            where.tolist(), rows if len(rows) == len(where) else [rows[0]] * len(where), strict=True
        ):
            entries[place] = entry
    for place in np.flatnonzero(failed).tolist():
        entries[place] = None
    return entries

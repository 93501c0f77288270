"""Responses are built for a whole stack of series, and then cut down to one or merged into a batch."""

from typing import Any

import numpy as np

from curvesmith.batching import Each, Section
from curvesmith.fitting.arrays import Flags, Floats

__all__ = ["Each", "Section", "each_series", "indices_where", "intervals_section", "only"]


def indices_where(flags: Flags | None) -> Each:
    return Each([[]] if flags is None else map(np.flatnonzero, flags))


def intervals_section(intervals: Floats) -> Floats | Each:
    """Null for no interval at all, as opposed to one with open ends."""
    absent = np.isnan(intervals[:, 0])
    if not np.count_nonzero(absent):
        return intervals
    return Each(
        None if gone else ends for gone, ends in zip(absent.tolist(), intervals.tolist(), strict=True)
    )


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


def each_series(section: Any, count: int) -> list[Any]:
    """The section as it is for each series of a stack. `only` is a third as costly for one."""
    kind = type(section)
    if kind is np.ndarray or kind is Each:
        entries = section.tolist() if kind is np.ndarray and section.ndim == 1 else list(section)
        return entries if len(entries) == count else entries * count
    if kind is dict and section:
        columns = [each_series(value, count) for value in section.values()]
        return [dict(zip(section, values, strict=False)) for values in zip(*columns, strict=True)]
    if kind is list and section:
        return list(zip(*(each_series(value, count) for value in section), strict=True))
    return [section] * count

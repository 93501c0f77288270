"""Choosing a column or a sheet by what a user calls it, and listing things in a message."""

import unicodedata
from collections.abc import Sequence

from curvesmith.fitting.arrays import Ints
from curvesmith.fitting.errors import quote

_MOST_LISTED = 8


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_name(wanted: str, candidates: Sequence[Sequence[str]]) -> int | None:
    """By exact name, then in any letter case, then by 1-based number, then by a candidate's other names."""
    folded = _folded(wanted)
    matches = (
        [index for index, names in enumerate(candidates) if names[0] == wanted],
        [index for index, names in enumerate(candidates) if _folded(names[0]) == folded],
        [index for index in range(len(candidates)) if str(index + 1) == folded],
        [index for index, names in enumerate(candidates) if folded in map(_folded, names)],
    )
    return next((found[0] for found in matches if len(found) == 1), None)


def listing(names: Sequence[str]) -> str:
    return _shortened([quote(name) for name in names[:_MOST_LISTED]], len(names))


def line_listing(lines: Ints) -> str:
    """'line 4', or 'lines 4, 9, 12'."""
    shown = [str(line) for line in lines[:_MOST_LISTED]]
    return ("line " if len(lines) == 1 else "lines ") + _shortened(shown, len(lines))


def _shortened(shown: list[str], total: int) -> str:
    return ", ".join(shown) + (f" and {total - len(shown):,} more" if total > len(shown) else "")

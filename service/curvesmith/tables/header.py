"""The names and units of the columns, from the lines above the data."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import takewhile

from curvesmith.tables.cells import (
    COMMENT,
    COMMENT_MARK,
    EMPTY,
    MISSING,
    QUANTITY,
    TEXT,
    VALUES,
    WORDS,
    count,
)
from curvesmith.tables.grid import Grid
from curvesmith.tables.units import BRACKETED, is_unit

_LINES_SEARCHED = 12
_ROWS_SAMPLED = 100
_LONGEST_NAME = 200
_ANNOTATION = re.compile(
    r"avg|smp|tot|min|max|std|ts|rn|[-–#1]|[ymdhs]{2,4}[-/.:][-/.: ymdhs]+|[fi](?:32|64)|<\w{3,4}>",
    re.IGNORECASE,
)
_WHOLE = re.compile(r"[0-9]{1,4}")
_UNIT_SUFFIX = re.compile(rf"\s*(?:{BRACKETED.pattern}|/.*)$")


@dataclass(frozen=True)
class Header:
    rows: tuple[int, ...] = ()  # of the grid; the first holds the names
    names: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()  # from the line above the names
    others: tuple[tuple[str, ...], ...] = ()  # every line that might hold the names

    def titles(self, columns: range) -> list[tuple[str, ...]]:
        """For each column, a name that no other has, and then what else it may be called."""
        names = [_at(self.names, column) for column in columns]
        repeats = Counter(names)
        titles: dict[str, tuple[str, ...]] = {}
        for number, (column, name) in enumerate(zip(columns, names, strict=True), 1):
            group = next(filter(None, reversed(self.groups[: column + 1])), "")
            title = (
                f"{group} {name}".strip() if name and repeats[name] > 1 else name or _at(self.groups, column)
            )
            title = title or f"column {number}"
            while title in titles:
                title = f"{title} ({number})"
            aliases = (name, _UNIT_SUFFIX.sub("", name), *(_at(line, column) for line in self.others))
            titles[title] = (title, *filter(None, aliases))
        return list(titles.values())

    def unit(self, column: int) -> str:
        unit = _at(self.units, column)
        return unit[1:-1] if BRACKETED.fullmatch(unit) else unit


def _at(cells: tuple[str, ...], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def header_cells(grid: Grid, row: int) -> tuple[str, ...]:
    cells = [cell[:_LONGEST_NAME] for cell in grid.cells(row)]
    if grid.kinds_in(row)[0] == COMMENT and (mark := COMMENT_MARK.match(cells[0])) and cells[0][0] != "%":
        cells[0] = cells[0][mark.end() :] or cells[0]
    while cells and not cells[-1]:
        cells.pop()
    return tuple(cells)


def could_name(kinds: str, columns: list[int]) -> bool:
    """Whether a line has words over most of the columns that hold values. A title has only the first."""
    over = "".join(kinds[column : column + 1] or EMPTY for column in columns)
    if count(kinds[columns[-1] + 1 :].partition(EMPTY)[0], VALUES):  # notes may stand beyond a gap
        return False
    named = count(over, WORDS + MISSING) + over.count(QUANTITY)
    if not count(over, WORDS + QUANTITY) or named < count(over, VALUES):
        return False
    return named >= max(len(columns) / 2, min(2, len(columns))) or (
        over[0] == EMPTY and named == len(columns) - 1
    )


def _holds_units(cells: tuple[str, ...]) -> bool:
    filled = list(filter(None, cells))
    units = [
        cell for cell in filled if BRACKETED.fullmatch(cell) or is_unit(cell) or _ANNOTATION.fullmatch(cell)
    ]
    return 2 * len(units) > len(filled)


def find_header(grid: Grid, first_row: int, columns: list[int], floor: int = 0) -> Header:
    """The lowest line above `first_row` that names the columns and is not a line of units."""
    above = takewhile(
        # A line with more numbers than the table has columns is a block of its own, and owns what is above.
        lambda row: count(grid.kinds_in(row), WORDS) or count(grid.kinds_in(row), VALUES) <= len(columns),
        range(first_row - 1, max(floor, first_row - _LINES_SEARCHED) - 1, -1),
    )
    lines = {row: header_cells(grid, row) for row in above if grid.kinds_in(row).strip(EMPTY + MISSING)}
    candidates = [
        row
        for row, cells in lines.items()
        if could_name(grid.kinds_in(row), columns) and cells[0][-1:] != ":"
    ]
    if not candidates:
        return _numbered_header(grid, first_row, columns, floor)
    row = candidates[0]
    for higher in candidates[1:]:
        adjoins = all(grid.kinds_in(between).strip(EMPTY) for between in range(higher, row))
        if adjoins and (_holds_units(lines[row]) or len(set(filter(None, lines[row]))) == 1 < len(columns)):
            row = higher
    below = [lower for lower in reversed(lines) if lower > row and _holds_units(lines[lower])]
    groups = lines.get(row - 1, ())
    has_groups = len(groups) <= len(lines[row]) and len(list(filter(None, groups))) > 1
    return Header(
        rows=(row, *below),
        names=lines[row],
        units=lines[below[0]] if below else (),
        groups=groups if has_groups else (),
        others=tuple(lines[candidate] for candidate in candidates),
    )


def counts_columns(grid: Grid, row: int, columns: list[int]) -> bool:
    """Whether a first row is a header of years, or the 0, 1 that pandas writes over decimals."""
    cells = tuple(grid.cells(row))
    numbers = [int(cell) for cell in (_at(cells, column) for column in columns) if _WHOLE.fullmatch(cell)]
    if len(numbers) < max(2, len(columns)) or numbers != list(range(numbers[0], numbers[0] + len(numbers))):
        return False
    if numbers[0]:
        return len(numbers) > 3 and 1800 <= numbers[0] < 2200
    below = [grid.cells(lower) for lower in range(row + 1, min(len(grid.rows), row + _ROWS_SAMPLED))]
    decimals = [cell for cells in below for cell in cells if cell]
    # A decay may well begin at 0, 1; but whatever writes 2.0 would have written 0.0, 1.0.
    is_evident = len(numbers) > 2 or any(cell.endswith(".0") for cell in decimals)
    return is_evident and all("." in cell for cell in decimals)


def _numbered_header(grid: Grid, first_row: int, columns: list[int], floor: int) -> Header:
    """A header such as `time, 0.1, 0.5, 1`, whose series are named by numbers."""
    row = first_row - 1
    if row < floor or len(columns) < 3:
        return Header()
    kinds = grid.kinds_in(row)
    if len(kinds) != len(grid.kinds_in(first_row)) or len(kinds) <= columns[-1]:
        return Header()
    is_header = kinds[columns[0]] in TEXT + EMPTY and all(kinds[column] in VALUES for column in columns[1:])
    return Header(rows=(row,), names=header_cells(grid, row)) if is_header else Header()

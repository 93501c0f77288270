"""Finds the table among a file's titles, comments and footers.

The commonest arrangement of values in a row is the template. The table runs from the first row
that follows the template to the last, so nothing in between can cut it short, except the header
of another table.
"""

from collections import Counter
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import cache

import numpy as np

from curvesmith.fitting.arrays import Flags, Ints
from curvesmith.fitting.errors import Notice
from curvesmith.tables.cells import COMMENT, EMPTY, MISSING, NUMBER, QUANTITY, SUMMARY, VALUES, WORDS, count
from curvesmith.tables.grid import Grid
from curvesmith.tables.header import Header, could_name, counts_columns, find_header, header_cells
from curvesmith.tables.names import line_listing

_NO_WORDS = str.maketrans(dict.fromkeys(WORDS + MISSING, EMPTY))
_LONGEST_NUMERIC_PREAMBLE = 3
_MOST_HEADERS_EXAMINED = 1_000


class Role(IntEnum):
    """What a line is to the table. The key is the first column that holds values."""

    BLANK = auto()
    COMMENT = auto()
    PROSE = auto()
    HEADING = auto()  # could name the columns
    TOTAL = auto()
    OVERFULL = auto()  # more values than there are columns, so that none can be placed
    LABELLED = auto()  # words for a key: a bad cell inside the table, a preamble or a footer outside it
    KEYLESS = auto()
    FLAWED = auto()  # a key, and words or nothing where values belong
    SOUND = auto()


@dataclass(frozen=True)
class Layout:
    rows: Ints  # of the grid, that hold data
    header: Header
    width: int
    skipped: Ints  # rows of the grid that are neither blank, header nor data
    notices: tuple[Notice, ...]

    def without_totals(self, is_total: Flags, grid: Grid) -> "Layout":
        totals = self.rows[is_total]
        message = (
            f"The totals or other statistics on {line_listing(grid.line_numbers[totals])} were left out."
        )
        if is_total[-1]:
            message += f" If the table ends in data, set last_line to {grid.line_numbers[totals[-1]]}."
        return replace(
            self,
            rows=self.rows[~is_total],
            skipped=np.union1d(self.skipped, totals),
            notices=(*self.notices, Notice("lines_skipped", message)),
        )


@dataclass(frozen=True)
class _Template:
    kinds: str  # a value's kind, or EMPTY
    columns: list[int]  # those with values
    honours_comments: bool

    def role(self, kinds: str, width: float) -> Role:
        filled = kinds.strip(EMPTY)
        if not filled:
            return Role.BLANK
        if filled[0] == COMMENT and kinds[0] == COMMENT and self.honours_comments:
            return Role.COMMENT
        padded = kinds.ljust(len(self.kinds))
        fits = [padded[column] in self._accepted(column) for column in self.columns]
        key = padded[self.columns[0]]
        if not any(fits):
            if not count(kinds, WORDS) and len(kinds) == len(self.kinds) and key in EMPTY + MISSING:
                return Role.KEYLESS
            return Role.HEADING if could_name(kinds, self.columns) else Role.PROSE
        if len(kinds) > width and count(kinds, VALUES) > sum(fits):
            return Role.OVERFULL
        if not fits[0]:
            return Role.KEYLESS if key in EMPTY + MISSING else Role.TOTAL if key == SUMMARY else Role.LABELLED
        has_words = any(padded[column] in WORDS for column in self.columns)
        return Role.SOUND if sum(fits) >= min(2, len(fits)) and not has_words else Role.FLAWED

    def _accepted(self, column: int) -> str:
        return QUANTITY + NUMBER if self.kinds[column] == QUANTITY else self.kinds[column]

    def roles(self, grid: Grid, width: float) -> Ints:
        role = cache(lambda kinds: self.role(kinds, width))
        return np.array(list(map(role, grid.kinds)), np.intp)[grid.pattern_of]


def _find_template(grid: Grid) -> _Template | None:
    rows_with: Counter[str] = Counter()
    for kinds, repeats in zip(grid.kinds, np.bincount(grid.pattern_of).tolist(), strict=True):
        rows_with[kinds] += repeats
    for honours_comments in (True, False):  # rows may all begin with a label such as #1
        merits: dict[str, float] = {}
        for kinds, repeats in rows_with.items():
            values = count(kinds, VALUES)
            if values and not (honours_comments and kinds[0] == COMMENT):
                # A preamble of settings has one value a line, and can be longer than the table.
                worth = (1 if values > 1 else 0.05) * values / (values + count(kinds, WORDS)) + 1e-6 * values
                arrangement = kinds.translate(_NO_WORDS)
                merits[arrangement] = merits.get(arrangement, 0) + repeats * worth
        if merits:
            best = max(merits, key=merits.__getitem__)
            return _Template(best, [at for at, kind in enumerate(best) if kind != EMPTY], honours_comments)
    return None


def find_layout(grid: Grid) -> Layout | None:
    template = _find_template(grid)
    if template is None:
        return None
    # Only the header can tell a sparse last column from a row with a cell too many.
    _, _, header = _extent(grid, template, template.roles(grid, np.inf))
    width = max(len(template.kinds), len(header.names))
    roles = template.roles(grid, width)
    first, end, header = _extent(grid, template, roles)

    rows = first + np.flatnonzero(roles[first:end] >= Role.LABELLED)
    if not len(rows):
        return None
    is_skipped = roles != Role.BLANK
    is_skipped[rows] = is_skipped[list(header.rows)] = False
    skipped = np.flatnonzero(is_skipped)

    top = max(header.rows, default=first - 1)
    has_values = np.array([count(kinds, VALUES) > 0 for kinds in grid.kinds])[grid.pattern_of[skipped]]
    could_be_data = (
        (roles[skipped] >= Role.FLAWED)
        | ((skipped > top) & (skipped <= end) & (roles[skipped] >= Role.TOTAL) & has_values)
        | ((skipped > first) & (skipped < end) & (roles[skipped] != Role.COMMENT))
        | (roles[skipped] == Role.OVERFULL)
    )
    notices = []
    if could_be_data.any():
        lines = line_listing(grid.line_numbers[skipped[could_be_data]])
        message = (
            f"The table was read from lines {grid.line_numbers[first]} to {grid.line_numbers[end - 1]}, "
            f"without {lines}, which did not fit its columns. To read another part of the file, set "
            "first_line and last_line."
        )
        notices.append(Notice("lines_skipped", message))
    if header.rows and template.role(grid.kinds_in(header.rows[0]), width) >= Role.TOTAL:
        line = grid.line_numbers[header.rows[0]]
        notices.append(Notice("table_assumption", f"Line {line} holds numbers, and was taken as the header."))
    return Layout(rows, header, width, skipped, tuple(notices))


def _extent(grid: Grid, template: _Template, roles: Ints) -> tuple[int, int, Header]:
    """The table's first row, the row after its last, and its header."""
    sound, floor = _largest_table(grid, template, roles)
    first, end = int(sound[0]), int(sound[-1]) + 1

    def is_full(row: int) -> bool:
        return len(grid.kinds_in(row)) >= len(template.kinds)

    def continues(row: int) -> bool:
        if not is_full(row) or not count(grid.kinds_in(row), VALUES):
            return False
        has_bad_key = (
            roles[row] == Role.LABELLED and "9" in grid.shapes[grid.pattern_of[row]][template.columns[0]]
        )
        return has_bad_key or roles[row] in (Role.FLAWED, Role.KEYLESS)

    while first > floor and continues(first - 1):
        first -= 1
    while end < len(roles) and continues(end):
        end += 1
    while end - 1 > first and grid.kinds_in(end - 1).lstrip(EMPTY).startswith(SUMMARY):
        label = grid.shapes[grid.pattern_of[end - 1]][0]
        has_label = np.array([shapes[0] == label for shapes in grid.shapes])[grid.pattern_of[first:end]]
        if (label and np.count_nonzero(has_label) > 1) or end < sound[-1] - 8:
            break  # a label like any other
        end -= 1

    header = find_header(grid, first, template.columns, floor)
    if not header.rows and roles[first] == Role.KEYLESS and Role.KEYLESS not in roles[first + 1 : end]:
        header = find_header(grid, first + 1, template.columns, floor)
        first += bool(header.rows)
    if (
        not header.rows
        and end - first > _LONGEST_NUMERIC_PREAMBLE
        and counts_columns(grid, first, template.columns)
    ):
        header = Header(rows=(first,), names=header_cells(grid, first))
        first += 1
    while not header.rows and first + 1 < end and not is_full(first):
        first += 1  # a line that counts the rows and columns
    return first, end, header


def _largest_table(grid: Grid, template: _Template, roles: Ints) -> tuple[Ints, int]:
    """Its sound rows, and the first row below the table before it."""
    sound = np.flatnonzero(roles == Role.SOUND)
    if not len(sound):
        sound = np.flatnonzero(roles == roles.max())
    starts = [0]
    names = find_header(grid, int(sound[0]), template.columns).names
    headings = np.flatnonzero((roles == Role.HEADING) | (roles == Role.COMMENT))
    for start in np.unique(np.searchsorted(sound, headings))[:_MOST_HEADERS_EXAMINED].tolist():
        if not 0 < start < len(sound):
            continue
        gap = range(sound[start - 1] + 1, sound[start])
        header = find_header(grid, gap.stop, template.columns, gap.start)
        if not header.rows or header.names == names or len(set(header_cells(grid, header.rows[0]))) == 1:
            continue
        is_set_apart = len(gap) > 1 and roles[header.rows[0]] == Role.HEADING
        is_set_apart &= bool((roles[gap.start : header.rows[0]] <= Role.PROSE).any()) or len(header.rows) > 1
        rows_above = start - starts[-1]
        ends_preamble = rows_above <= _LONGEST_NUMERIC_PREAMBLE and rows_above < len(sound) - start
        if is_set_apart or (ends_preamble and not names):
            starts.append(start)
            names = header.names
    tables = np.split(sound, starts[1:])
    largest = max(range(len(tables)), key=lambda index: len(tables[index]))
    return tables[largest], int(tables[largest - 1][-1]) + 1 if largest else 0

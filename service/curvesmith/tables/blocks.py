"""Finds the tables among a file's titles, comments and footers.

In a span of lines, the commonest arrangement of values is the template. The span is divided wherever
another table begins among the rows that follow the template, and each part is searched afresh, so
every table gets its header and columns from its own lines.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import pairwise

import numpy as np

from curvesmith.fitting.arrays import Ints
from curvesmith.fitting.budget import Budget
from curvesmith.tables.cells import COMMENT, EMPTY, MISSING, NUMBER, QUANTITY, SUMMARY, VALUES, WORDS, count
from curvesmith.tables.grid import REDUCE, Grid
from curvesmith.tables.header import Header, could_name, find_header
from curvesmith.tables.numbers import magnitude

_NO_WORDS = str.maketrans(dict.fromkeys(WORDS + MISSING, EMPTY))
_LONGEST_NUMERIC_PREAMBLE = 3
_ROWS_COMPARED = 8  # on each side of a gap
_JUMP_STEPS = 10  # a step of x this many times its neighbours does not continue a series
_TIME_SERIES_WORTH = 4  # readings against time outrank a longer table of results worked out from them


class Role(IntEnum):
    """What a line is to a table. The key is the first column that holds values."""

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
class Template:
    kinds: str  # a value's kind, or EMPTY
    columns: list[int]  # those with values
    worth: float  # of one row
    honours_comments: bool

    def role(self, kinds: str, width: float) -> Role:
        if not kinds.strip(EMPTY):
            return Role.BLANK
        if kinds[0] == COMMENT and self.honours_comments:
            return Role.COMMENT
        padded = kinds.ljust(len(self.kinds))
        fits = [padded[at] in self.kinds[at].replace(QUANTITY, QUANTITY + NUMBER) for at in self.columns]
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

    def roles(self, grid: Grid, span: range, width: float) -> Ints:
        return grid.measure(slice(span.start, span.stop), lambda kinds: self.role(kinds, width))


@dataclass(frozen=True)
class Block:
    rows: Ints  # of the grid, that hold data
    header: Header
    template: Template
    title: str = ""

    @property
    def width(self) -> int:
        return max(len(self.template.kinds), len(self.header.names))

    @property
    def merit(self) -> float:
        is_timed = self.template.kinds[self.template.columns[0]] not in NUMBER + QUANTITY
        return len(self.rows) * self.template.worth * (_TIME_SERIES_WORTH if is_timed else 1)


def find_blocks(grid: Grid, budget: Budget) -> list[Block]:
    """The tables in the order of the file. A few lines of settings that hold numbers are none."""
    # Rows may all begin with a label such as #1.
    honours_comments = any(count(kinds, VALUES) and kinds[0] != COMMENT for kinds in grid.kinds)
    found: list[Block] = []
    pending = [range(len(grid.rows))]
    while pending:
        span = pending.pop()
        budget.check_time(REDUCE)
        template = _commonest_template(grid, span, honours_comments)
        if template is None or (found and (len(template.columns) < 2 or len(span) < 2)):
            continue
        if cuts := list(_cuts(grid, span, template, budget)):
            pending += [range(*ends) for ends in pairwise([span.start, *cuts, span.stop])]
        elif block := _block(grid, span, template):
            found.append(block)
            top = min([block.rows[0], *block.header.rows])
            pending += [range(span.start, top), range(block.rows[-1] + 1, span.stop)]
    found.sort(key=lambda block: int(block.rows[0]))
    best = max(found, key=lambda block: block.merit, default=None)
    return [
        block
        for block in found
        if block is best
        or (
            len(block.template.columns) > 1
            and len(block.rows) > (1 if block.header.rows else _LONGEST_NUMERIC_PREAMBLE)
        )
    ]


def _commonest_template(grid: Grid, span: range, honours_comments: bool) -> Template | None:
    merits, rows = Counter[str](), Counter[str]()
    for at, repeats in zip(
        *np.unique(grid.kinds_of[span.start : span.stop], return_counts=True), strict=True
    ):
        kinds = grid.kinds[at]
        if (values := count(kinds, VALUES)) and not (honours_comments and kinds[0] == COMMENT):
            # A preamble of settings has one value a line, and can be longer than the table.
            worth = (1 if values > 1 else 0.05) * values / (values + count(kinds, WORDS)) + 1e-6 * values
            merits[kinds.translate(_NO_WORDS)] += repeats * worth
            rows[kinds.translate(_NO_WORDS)] += repeats
    for best, merit in merits.most_common(1):
        columns = [at for at, kind in enumerate(best) if kind != EMPTY]
        return Template(best, columns, min(1.0, 2 * merit / rows[best]), honours_comments)
    return None


def _cuts(grid: Grid, span: range, template: Template, budget: Budget) -> Iterator[int]:
    """The rows at which another table begins."""
    roles = template.roles(grid, span, np.inf)
    sound = np.flatnonzero(roles == Role.SOUND)
    if not len(sound):
        return
    breaks = np.flatnonzero(np.diff(np.cumsum(roles <= Role.HEADING)[sound])) + 1
    pieces = np.split(sound + span.start, breaks)
    first, header = pieces[0][0], find_header(grid, pieces[0][0], template.columns, span.start)
    for above, below in pairwise(pieces):
        gap = range(above[-1] + 1, below[0])
        between = roles[gap.start - span.start : gap.stop - span.start].tolist()
        if max(between) == Role.BLANK and len(grid.kinds_in(above[-1])) == len(grid.kinds_in(below[0])):
            continue
        budget.check_time(REDUCE)
        new = find_header(grid, gap.stop, template.columns, gap.start)
        top = min(new.rows, default=gap.stop) - gap.start
        is_titled = any(Role.BLANK < role <= Role.HEADING for role in between[:top])
        restarts = _restarts(grid, template, first, above, below, may_jump=not new.rows)
        if not new.rows or len(set(new.names)) == 1:
            is_other = (is_titled and restarts) or (Role.BLANK in between and _differ(grid, above, below))
        elif new.names == header.names:
            is_other = (is_titled and restarts) or bool(new.units and header.units not in ((), new.units))
        else:  # or else a remark, such as "sensor reset, please wait"
            is_set_apart = between[top] != Role.COMMENT and (
                min(between[: top + 1]) < Role.HEADING or bool(new.units)
            )
            ends_preamble = not header.rows and above[-1] - first < _LONGEST_NUMERIC_PREAMBLE
            is_other = (
                is_set_apart or restarts or ends_preamble or bool({*new.names} & {*header.names} - {""})
            )
        if is_other:
            yield gap.start + next(at for at, role in enumerate(between) if role <= Role.HEADING)
            first, header = below[0], new


def _restarts(
    grid: Grid, template: Template, first: int, above: Ints, below: Ints, *, may_jump: bool
) -> bool:
    """Whether the key runs one way on both sides of a gap, and does not carry on across it."""
    key = template.columns[0]
    if template.kinds[key] not in NUMBER + QUANTITY:
        return grid.cells(first)[key] == grid.cells(below[0])[key] != grid.cells(above[-1])[key]
    if len(template.columns) > 3 and grid.rows[first] == grid.rows[below[0]] != grid.rows[above[-1]]:
        return True  # a header of numbers, repeated
    above, below = above[-_ROWS_COMPARED:], below[:_ROWS_COMPARED]
    steps = np.diff([magnitude(grid.cells(row)[key]) for row in (*above, *below)])
    across, within = steps[len(above) - 1], np.delete(steps, len(above) - 1)
    if len(within) < 4 or len(below) < 2 or not ((within > 0).all() or (within < 0).all()):
        return False
    return bool(across * within[0] < 0 or (not may_jump and abs(across) > _JUMP_STEPS * abs(within).max()))


def _differ(grid: Grid, above: Ints, below: Ints) -> bool:
    """Whether two runs of rows have no arrangement of values in common."""
    upper, lower = (
        {grid.kinds_in(row).translate(_NO_WORDS).rstrip(EMPTY) for row in rows}
        for rows in (above[-_ROWS_COMPARED:], below[:_ROWS_COMPARED])
    )
    return min(len(above), len(below)) > 1 and not upper & lower


def _block(grid: Grid, span: range, template: Template) -> Block | None:
    # Only the header can tell a sparse last column from a row with a cell too many.
    width = np.inf
    for _ in range(2):
        roles = template.roles(grid, span, width)
        first, end, header = _extent(grid, span, template, roles)
        width = max(len(template.kinds), len(header.names))
    rows = first + np.flatnonzero(roles[first - span.start : end - span.start] >= Role.LABELLED)
    above = roles[: min(header.rows, default=first) - span.start]
    titles = np.flatnonzero((above > Role.BLANK) & (above <= Role.HEADING)) + span.start
    return Block(rows, header, template, grid.text(titles[0]) if len(titles) else "") if len(rows) else None


def _extent(grid: Grid, span: range, template: Template, roles: Ints) -> tuple[int, int, Header]:
    """The table's first row, the row after its last, and its header."""
    sound = span.start + np.flatnonzero(roles == roles.max())
    first, end = int(sound[0]), int(sound[-1]) + 1

    def is_full(row: int) -> bool:
        return len(grid.kinds_in(row)) >= len(template.kinds)

    def continues(row: int) -> bool:
        if row not in span or not is_full(row) or not count(grid.kinds_in(row), VALUES):
            return False
        role, key = roles[row - span.start], grid.shapes[grid.pattern_of[row]][template.columns[0]]
        return (role == Role.LABELLED and "9" in key) or role in (Role.FLAWED, Role.KEYLESS)

    while continues(first - 1):
        first -= 1
    while continues(end):
        end += 1
    while end - 1 > first and grid.kinds_in(end - 1).lstrip(EMPTY).startswith(SUMMARY):
        label = grid.cells(end - 1)[0]
        if label and any(grid.cells(row)[0] == label for row in range(max(first, end - 100), end - 1)):
            break  # a label like any other
        end -= 1

    header = find_header(grid, first, template.columns, span.start)
    is_keyless = roles[first - span.start : end - span.start] == Role.KEYLESS
    if not header.rows and is_keyless[0] and not is_keyless[1:].any():
        header = find_header(grid, first + 1, template.columns, span.start)
        first += bool(header.rows)
    while not header.rows and first + 1 < end and not is_full(first):
        first += 1  # a line that counts the rows and columns
    return first, end, header


def left_out(grid: Grid, block: Block) -> tuple[Ints, Ints]:
    """The rows that are neither blank, header nor data, and those of them that could be data."""
    roles = block.template.roles(grid, range(len(grid.rows)), block.width)
    is_skipped = roles != Role.BLANK
    is_skipped[block.rows] = is_skipped[list(block.header.rows)] = False
    skipped = np.flatnonzero(is_skipped)
    role, first, last = roles[skipped], block.rows[0], block.rows[-1]
    has_values = grid.measure(skipped, lambda kinds: count(kinds, VALUES)) > 0
    adjoins = (skipped > max(block.header.rows, default=first - 1)) & (skipped <= last + 1)
    could_be_data = (
        (role >= Role.FLAWED)
        | (role == Role.OVERFULL)
        | (adjoins & (role >= Role.HEADING) & has_values)
        | ((skipped > first) & (skipped < last) & (role != Role.COMMENT))
    )
    return skipped, skipped[could_be_data]

"""Columns separated by spaces, where only its position tells that a cell is empty."""

import re
from collections import Counter

import numpy as np

from curvesmith.fitting.arrays import blocks
from curvesmith.tables.cells import CLOCK, COMMENT_MARK, DATE, VALUES, WORDS, Kinds, count, shape_of
from curvesmith.tables.dates import MONTH_NAME
from curvesmith.tables.grid import SEPARATOR, join_cells
from curvesmith.tables.units import BRACKETED

_WORD = re.compile(
    rf'"[^"]*"|\d\d? (?:{MONTH_NAME}) \d{{4}}\b|(?:{MONTH_NAME}) \d\d?,? \d{{4}}\b'
    r"|\d+:[\d:.]+ [AP]M\b|[^ \t]+",
    re.IGNORECASE,
)
_WITHOUT_NUMERIC = str.maketrans("", "", "0123456789-+.,:/eE \t")
_FUSED = re.compile(r"(?<=\d)(?=-\d*\.\d)")  # Fortran leaves no space before a minus that fills its field
_NAME_WITH_UNIT = re.compile(rf"\S+(?: (?:{BRACKETED.pattern}|/ \S+))?")
_SAMPLED_LINES = 500


def _is_numeric(text: str) -> bool:
    return not text.translate(_WITHOUT_NUMERIC)


def words(line: str) -> list[str]:
    return line.split() if _is_numeric(line) else [word.strip('"') for word in _WORD.findall(line)]


def cut_aligned(lines: list[str]) -> list[str]:
    """Each line's cells, joined by SEPARATOR."""
    known = Kinds()

    def holds_data(line: str) -> bool:
        kinds = known.of_row(words(shape_of(line)))
        return not COMMENT_MARK.match(line) and count(kinds, VALUES) >= max(1, count(kinds, WORDS))

    rows: list[str] = []
    widths = np.empty(len(lines), np.intp)
    for block in blocks(len(lines), 64):
        cut = str.split if _is_numeric("".join(lines[block])) else words
        cells = list(map(cut, lines[block]))
        rows += map(SEPARATOR.join, cells)
        widths[block] = list(map(len, cells))
    stride = -(-len(lines) // _SAMPLED_LINES)
    sample = np.array([row for row in range(0, len(lines), stride) if holds_data(lines[row])], np.intp)
    if not len(sample):
        return rows
    # The longest stretch of data gives the full width, which most of its rows may lack.
    sample = max(np.split(sample, np.flatnonzero(np.diff(sample) > stride) + 1), key=len)
    tally = Counter(widths[sample].tolist())
    common = [width for width, repeats in tally.items() if repeats >= max(2, len(sample) / 10)]
    width = max(common or tally)
    full = [row for row in sample if widths[row] == width]

    stamp = known.of_row(words(shape_of(lines[full[0]]))).find(DATE + CLOCK)
    marked = [row for row in range(full[0]) if COMMENT_MARK.match(lines[row])]
    for row in {*np.flatnonzero(widths != width).tolist(), *marked}:
        line = lines[row]
        if len(parted := words(_FUSED.sub(" ", line))) == width > widths[row]:
            rows[row] = join_cells(parted)
        elif not holds_data(line):
            names = _names(line, width)
            if not names and stamp >= 0 and (names := _names(line, width - 1)):
                names.insert(stamp + 1, "")  # one name over a day and its time
            if not names and _is_indented_past(line, lines[full[0]]) and (names := _names(line, width - 1)):
                names.insert(0, "")  # R and pandas print no name over their row labels
            rows[row] = join_cells(names or ([line] if COMMENT_MARK.match(line) else words(line)))
        elif widths[row] < width:
            neighbour = lines[full[min(int(np.searchsorted(full, row)), len(full) - 1)]]
            rows[row] = join_cells(_by_position(line, neighbour))
    return rows


def _is_indented_past(line: str, full_line: str) -> bool:
    """Whether nothing stands over the full line's first word."""
    first = _WORD.search(full_line)
    return bool(first and line.startswith(" " * first.end()))


def _names(line: str, width: int) -> list[str]:
    """A line of text as `width` names, if some reading gives that many: a name may hold spaces."""
    mark = COMMENT_MARK.match(line)
    text = line[mark.end() if mark else 0 :].strip()
    readings = (
        words(text),
        re.split(r"\s{2,}|\t", text),
        _NAME_WITH_UNIT.findall(text),
        re.split(r"[,;]", text),
        words(text.partition(":")[2]),  # "Columns: x y"
    )
    names = next((names for names in readings if len(names) == width), [])
    return ["# " + names[0], *names[1:]] if mark and names else names


def _by_position(line: str, full_line: str) -> list[str]:
    """A short line's words under those of a full line. If they do not line up, it is one cell of text."""
    if "  " not in line.rstrip().expandtabs():
        return words(line)
    spans = [word.span() for word in _WORD.finditer(full_line.expandtabs())]
    cells: list[str] = []
    for word in _WORD.finditer(line.expandtabs()):
        under = [
            column for column, (start, end) in enumerate(spans) if start < word.end() and word.start() < end
        ]
        if len(under) != 1 or under[0] < len(cells):
            return [f"({line} does not line up)"]
        cells += [""] * (under[0] - len(cells)) + [word[0].strip('"')]
    return cells

"""Text files: finds what separates the cells, and cuts the lines there."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import mode

import numpy as np
from charset_normalizer import from_bytes

from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.fitting.errors import UnreadableTable
from curvesmith.tables.aligned import cut_aligned, words
from curvesmith.tables.cells import NUMBER, VALUES, Kinds, count, shape_of
from curvesmith.tables.grid import REDUCE, SEPARATOR, Grid, chosen_lines, join_cells
from curvesmith.tables.hints import Hints
from curvesmith.tables.lone import is_lone_column

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]  # by preference: a table is too little prose to judge
_GAP = "  "  # two or more spaces, between cells that hold single ones
_DELIMITERS = ("\t", ";", ",", "|", _GAP, " ")  # the earlier wins a tie
_NAMED = {"tab": "\t", "space": " "}
_STRUCTURED = re.compile(r'\s*(?:\{\s*"|\[\s*[\[{]|<(?:\?xml|!doctype|html|table))', re.IGNORECASE)
_COMMON_FACTOR = re.compile(r" *1\.0e[-+]\d+ \* *")
_STAMPED_LINE = re.compile(r"[\d:.]+ -> (.+)")
_QUOTED_LINE = re.compile(r'"((?:[^"]|"")*)"')
_BRACKETED_LINE = re.compile(r"\s*[\[({]{1,2}([^\[\]()]*?)[\])}]{1,2},?\s*")
_HOLDS_DELIMITER = re.compile(r"9;\S")  # what is left of 1,5;2,5 when it is cut elsewhere
_SAMPLED_LINES = 100
_SAMPLED_CHARACTERS = 2_000
_LONGEST_LINE = 1_000_000


def read_text(data: bytes, hints: Hints, budget: Budget) -> tuple[Grid, str]:
    """The file's grid, and its delimiter."""
    budget.spend(2e6 + 20 * len(data), REDUCE, memory=2 * len(data))
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False)
    decoded = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default="")
    text = str(decoded)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    for padding in "\0\x1a\ufeff" + SEPARATOR:  # loggers pad with NUL, and DOS ends a file with Ctrl-Z
        text = text.replace(padding, "")
    for rule in "│┃┆":
        text = text.replace(rule, "|")
    chosen = chosen_lines(text.count("\n") + 1, hints, budget)
    budget.spend(500 * chosen.stop, REDUCE, memory=2 * len(text) + 100 * chosen.stop)
    lines = text.split("\n")[chosen]
    require_at_most(max(map(len, lines), default=0), _LONGEST_LINE, "characters in one line", "/file")
    if not any(map(str.strip, lines)):
        raise UnreadableTable("There is nothing to read: the file, or the chosen lines, are empty.", "/file")

    lines = _unwrapped(lines)
    if any(map(_COMMON_FACTOR.fullmatch, lines[:_SAMPLED_LINES])):
        raise UnreadableTable(
            "MATLAB printed these numbers rounded, under a common factor. Save them with writematrix, or "
            "set first_line to the first line of data to read them without the factor.",
            "/first_line",
        )
    if _STRUCTURED.match("".join(lines[:_SAMPLED_LINES])):
        raise UnreadableTable("The file is JSON, XML or HTML; save its table as CSV or .xlsx.", "/file")

    delimiter = _NAMED.get(hints.delimiter, hints.delimiter) if hints.delimiter else _find_delimiter(lines)
    if delimiter == "," and not hints.delimiter and is_lone_column(lines, _sample(lines), hints.decimal):
        delimiter = "\t"
    elif delimiter not in (" ", _GAP):
        lines = _with_delimiter(lines, delimiter)
    if len(lines) > 1 and _has_row_names(lines[0], lines[1], delimiter):
        lines[0] = f'""{delimiter}{lines[0]}'
    numbers = np.arange(chosen.start, chosen.stop) + 1
    if delimiter in (" ", _GAP):
        rows = cut_aligned(lines) if delimiter == " " else [join_cells(_cut(line, _GAP)) for line in lines]
    elif '"' in text:
        records = dict(_quoted_records(lines, delimiter))
        rows, numbers = list(records.values()), numbers[list(records)]
    else:
        return Grid.of(lines, delimiter, numbers, budget), delimiter
    return Grid.of(rows, SEPARATOR, numbers, budget), delimiter


def _unwrapped(lines: list[str]) -> list[str]:
    """Without quotes or brackets around every line, or the arrow after a serial monitor's time stamp."""
    for wrapped in (_QUOTED_LINE, _BRACKETED_LINE):
        if all(map(wrapped.fullmatch, filter(None, lines[:_SAMPLED_LINES]))):
            insides = (wrapped.fullmatch(line) for line in lines)
            return [
                inside[1].replace('""', '"') if inside else line
                for inside, line in zip(insides, lines, strict=True)
            ]
    if readings := [stamp[1] for line in _sample(lines) if (stamp := _STAMPED_LINE.match(line))]:
        delimiter = _find_delimiter(readings)
        return [line.replace(" -> ", delimiter, 1) for line in lines]
    return lines


def _cut(line: str, delimiter: str) -> list[str]:
    if delimiter == _GAP:
        return re.split(r"\s{2,}|\t", line.strip())
    return (
        words(line)
        if delimiter == " "
        else next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    )


def _sample(lines: list[str]) -> list[str]:
    return [line[:_SAMPLED_CHARACTERS] for line in lines[:: -(-len(lines) // _SAMPLED_LINES)]]


def _with_delimiter(lines: list[str], delimiter: str) -> list[str]:
    """A header, or a row typed by hand, may have runs of spaces where the other lines have delimiters."""
    width = mode(line.strip(f" {delimiter}").count(delimiter) + 1 for line in _sample(lines))
    return [
        line
        if delimiter in line or len(cells := _cut(line.strip('"'), _GAP)) != width
        else delimiter.join(cells)
        for line in lines
    ]


def _has_row_names(header: str, row: str, delimiter: str) -> bool:
    """R's write.table quotes its row numbers, and leaves no place for them in the header."""
    if not (header.startswith('"') and re.fullmatch(r'"\d+"[^"]*\w', row)):
        return False
    names, cells = (_cut(line[:_SAMPLED_CHARACTERS], delimiter) for line in (header, row))
    return 2 < len(cells) == len(names) + 1


def _find_delimiter(lines: list[str]) -> str:
    shapes = Counter(map(shape_of, _sample(lines)))
    known = Kinds()
    trials = {
        delimiter: _Trial.of(delimiter, shapes, known)
        for delimiter in _DELIMITERS
        if delimiter == " " or any(delimiter in shape for shape in shapes)
    }
    spaces, gaps = trials[" "], trials.pop(_GAP, None)
    # Only single spaces keep the place of an empty cell, so gaps must do clearly better.
    aligned = _GAP if gaps and gaps.merit > 1.05 * spaces.merit else " "
    best = max(trials, key=lambda delimiter: (delimiter != " ", trials[delimiter].merit))
    if best == "\t" and len(trials[best].widths) > len(spaces.widths) == 1:
        return aligned  # runs of tabs that only line the columns up
    # Spaces also cut titles, dates and labels into numbers. But a comma may be a decimal mark between them.
    rival = gaps if gaps and aligned == _GAP else spaces
    if best != "," and 2 * trials[best].widths.total() > rival.widths.total():
        return aligned if best == " " else best
    return best if trials[best].merit >= 0.85 * rival.merit and best != " " else aligned


@dataclass(frozen=True)
class _Trial:
    merit: float  # high when most digits end up in well-formed values, in rows of one width
    widths: Counter[int]  # of the rows with several values

    @classmethod
    def of(cls, delimiter: str, shapes: Counter[str], known: Kinds) -> "_Trial":
        merits: defaultdict[int, float] = defaultdict(float)
        widths: Counter[int] = Counter()
        for shape, repeats in shapes.items():
            cells = _cut(shape, delimiter)
            if delimiter == ",":  # 1,5 200 is two numbers, and not 1 and 5200
                cells = [cell.replace("9 9", "9_9") if known[cell] == NUMBER else cell for cell in cells]
            unlabelled = [cell for cell in cells if known[cell] in VALUES or not cell.lstrip()[:1].isalpha()]
            if digits := "".join(unlabelled).count("9"):
                share = sum(cell.count("9") for cell in cells if known[cell] in VALUES) / digits
                if delimiter in ", " and any(_HOLDS_DELIMITER.search(cell) for cell in cells):
                    share /= 2
                has_several = count(known.of_row(cells), VALUES) > 1
                merits[len(cells)] += repeats * share * (1 if has_several else 0.6 if len(cells) > 1 else 0.4)
                if has_several:
                    widths[len(cells)] += repeats
        return cls(round(sum(merits.values()) + max(merits.values(), default=0), 6), widths)


def _quoted_records(lines: list[str], delimiter: str) -> Iterator[tuple[int, str]]:
    """Each record with the index of its first line. A stray quote spoils one cell, not the lines below it."""
    start = 0
    while start < len(lines):
        origin = start
        rest = (lines[index] + "\n" for index in range(origin, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                end = origin + reader.line_num
                if end > start + 1 and _is_own_row(lines[start + 1], delimiter, len(cells)):
                    break
                yield start, join_cells(cells)
                start = end
        except csv.Error:
            pass
        if start < len(lines):
            yield start, join_cells([cell.strip().strip('"') for cell in lines[start].split(delimiter)])
            start += 1


def _is_own_row(line: str, delimiter: str, width: int) -> bool:
    cells = shape_of(line).split(delimiter)
    return len(cells) >= width and count(Kinds().of_row(cells), VALUES) > 1

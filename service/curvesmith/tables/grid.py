"""A file's lines cut into cells, before anything is known of where the table lies."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import count
from sys import intern

import numpy as np

from curvesmith.fitting.arrays import Ints, blocks
from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.tables.cells import Kinds, shape_of
from curvesmith.tables.hints import Hints

SEPARATOR = "\x1f"  # stands between cells that may themselves hold the file's delimiter
REDUCE = "the size of the file"
SPARE_LINES = 10_000  # for titles and footers, beyond the limit on points

_WORK_PER_NEW_CELL = 3_000


@dataclass(frozen=True)
class Grid:
    """Rows of cells. Rows that differ only in their digits share a pattern."""

    rows: list[str]  # each row's cells, with `separator` between them
    separator: str
    line_numbers: Ints
    pattern_of: Ints  # for each row
    shapes: list[list[str]]  # for each pattern, the shapes of its cells
    kinds: list[str]  # for each pattern, the kinds of its cells

    @classmethod
    def of(cls, rows: list[str], separator: str, line_numbers: Ints, budget: Budget) -> "Grid":
        patterns: dict[str, int] = defaultdict(count().__next__)
        pattern_of = np.empty(len(rows), np.intp)
        for block in blocks(len(rows)):
            pattern_of[block] = list(map(patterns.__getitem__, shape_of("\n".join(rows[block])).split("\n")))
        cells = sum(pattern.count(separator) + 1 for pattern in patterns)
        budget.spend(cells * _WORK_PER_NEW_CELL, REDUCE, memory=80 * cells + 200 * len(patterns))
        shapes = [list(map(intern, pattern.split(separator))) for pattern in patterns]
        return cls(rows, separator, line_numbers, pattern_of, shapes, list(map(Kinds().of_row, shapes)))

    def cells(self, row: int) -> list[str]:
        return [cell.strip() for cell in self.rows[row].split(self.separator)]

    def kinds_in(self, row: int) -> str:
        return self.kinds[int(self.pattern_of[row])]

    def transposed(self, rows: list[int], budget: Budget) -> "Grid":
        turned = [self.separator.join(cells) for cells in zip(*map(self.cells, rows), strict=False)]
        return Grid.of(turned, self.separator, np.full(len(turned), self.line_numbers[rows[0]]), budget)


def chosen_lines(total: int, hints: Hints, budget: Budget) -> slice:
    require_at_most(total, budget.limits.points + SPARE_LINES, "lines in its file", "/file")
    return slice(min((hints.first_line or 1) - 1, total), min(hints.last_line or total, total))


def join_cells(cells: list[str]) -> str:
    return SEPARATOR.join(cells).replace("\n", " ")

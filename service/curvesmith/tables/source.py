"""The cells of the table's columns, as text with their shapes, before conversion."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curvesmith.fitting.arrays import Flags, Floats, Ints, blocks
from curvesmith.fitting.budget import Budget
from curvesmith.tables.cells import Kinds
from curvesmith.tables.grid import REDUCE, Grid
from curvesmith.tables.numbers import PLAIN, parse_plain, spelling


@dataclass(frozen=True)
class Source:
    """One column. If every cell is a plain number, `cells` holds them as numbers already."""

    shapes: list[str]
    kinds: list[str]  # of each shape
    shape_of: Ints  # for each row
    cells: NDArray[Any]

    @cached_property
    def repeats(self) -> list[int]:
        return list(np.bincount(self.shape_of, minlength=len(self.shapes)).tolist())

    @cached_property
    def census(self) -> Counter[str]:
        """How many cells there are of each kind."""
        census: Counter[str] = Counter()
        for kind, repeats in zip(self.kinds, self.repeats, strict=True):
            census[kind] += repeats
        return census

    def where(self, holds: list[bool]) -> Flags:
        """The rows whose shape something holds of."""
        return np.array(holds, bool)[self.shape_of]

    def groups(self, kind: str) -> list[tuple[str, Ints]]:
        """Each shape of one kind, with its rows."""
        rows = np.split(np.argsort(self.shape_of, kind="stable"), np.cumsum(self.repeats)[:-1])
        return [
            (shape, at) for shape, its, at in zip(self.shapes, self.kinds, rows, strict=True) if its == kind
        ]


def read_sources(grid: Grid, rows: Ints, columns: range, decimal: str | None, budget: Budget) -> list[Source]:
    used = np.flatnonzero(np.bincount(grid.pattern_of[rows]))
    pattern_of = np.searchsorted(used, np.arange(used[-1] + 1))[grid.pattern_of[rows]]
    patterns = [grid.shapes[pattern] for pattern in used]
    padded = [shapes + [""] * (columns.stop - len(shapes)) for shapes in patterns]
    shapes = {column: [pattern[column] for pattern in padded] for column in columns}
    distinct = {column: list(dict.fromkeys(shapes[column])) for column in columns}

    mark, plain = _plain_columns(distinct, decimal)
    others = [column for column in columns if column not in plain]
    budget.spend(
        len(rows) * (200 * len(plain) + 500 * len(others)),
        REDUCE,
        memory=len(rows) * (16 * len(plain) + 80 * len(others)),
    )
    is_unbroken = rows[-1] - rows[0] + 1 == len(rows)
    texts = grid.rows[rows[0] : rows[-1] + 1] if is_unbroken else [grid.rows[row] for row in rows.tolist()]
    widths = np.array([len(pattern) for pattern in patterns])[pattern_of]
    cells: dict[int, NDArray[Any]] = {}
    if plain:
        is_all = bool((widths == len(plain)).all())
        cells.update(zip(plain, _plain_numbers(texts, grid.separator, mark, plain, is_all), strict=True))
    if others:
        cells.update(zip(others, _texts(texts, grid.separator, widths, others), strict=True))

    known = Kinds()
    sources = []
    for column in columns:
        index = {shape: at for at, shape in enumerate(distinct[column])}
        shape_of = np.array([index[shape] for shape in shapes[column]], np.intp)[pattern_of]
        sources.append(
            Source(distinct[column], list(known.of_row(distinct[column])), shape_of, cells[column])
        )
    return sources


def _plain_columns(shapes: dict[int, list[str]], decimal: str | None) -> tuple[str, list[int]]:
    """A decimal mark, and the columns that are sure to be plain numbers with that mark."""
    if decimal != "," and not any("9,9" in shape for column in shapes.values() for shape in column):
        return ".", [at for at, column in shapes.items() if all(map(PLAIN.fullmatch, column))]

    def is_sure(column: list[str]) -> bool:
        if not all("." not in shape and PLAIN.fullmatch(shape.replace(",", ".")) for shape in column):
            return False
        marks = {number.proven_mark for number in map(spelling, column) if number}
        return "," not in "".join(column) or ("," in marks and decimal != ".")

    sure = [at for at, column in shapes.items() if is_sure(column)]
    return "," if any("," in "".join(shapes[at]) for at in sure) else ".", sure


def _plain_numbers(rows: list[str], separator: str, mark: str, columns: list[int], is_all: bool) -> Floats:
    numbers = np.empty((len(columns), len(rows)))
    for block in blocks(len(rows), len(columns)):
        if is_all:
            found = parse_plain(separator.join(rows[block]), separator, mark).reshape(-1, len(columns))
        else:
            lines = rows[block] if mark == "." else [row.replace(mark, ".") for row in rows[block]]
            found = np.loadtxt(lines, delimiter=separator, usecols=columns, comments=None, ndmin=2)
        numbers[:, block] = found.T
    return numbers


def _texts(rows: list[str], separator: str, widths: Ints, columns: list[int]) -> NDArray[np.object_]:
    texts = np.empty((len(columns), len(rows)), object)
    for block in blocks(len(rows), int(widths.max())):
        cells = np.array([*separator.join(rows[block]).split(separator), ""], object)
        starts = np.cumsum(widths[block]) - widths[block]
        places = np.array(columns)[:, None]
        texts[:, block] = cells[np.where(places < widths[block], starts + places, -1)]
    return texts

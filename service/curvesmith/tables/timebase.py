"""Instruments that give x as a start and a step above the table, in place of a column."""

from dataclasses import replace

import numpy as np

from curvesmith.tables.column import Column
from curvesmith.tables.grid import Grid
from curvesmith.tables.numbers import spelling

_NAMES = (("Start", "Increment"), ("X0", "Delta_X"))  # oscilloscopes, LabVIEW
_LINES_SEARCHED = 12


def with_timebase(column: Column, grid: Grid, first_row: int) -> Column:
    """The table's first column as x, if it is empty or numbers the samples and a timebase stands above."""
    if column.kind == "empty":
        samples = np.arange(len(column.values), dtype=np.float64)
    elif column.kind == "number" and column.name == "X" and (np.diff(column.values) == 1).all():
        samples = column.values
    else:
        return column
    lines = [grid.cells(row) for row in range(max(0, first_row - _LINES_SEARCHED), first_row)]
    for names in _NAMES:
        start, step = (_setting(lines, name) for name in names)
        if start is not None and step:
            timed = replace(column, kind="number", values=start + step * samples)
            return timed.assuming(f"was worked out from {' and '.join(names)} above the table")
    return column


def _setting(lines: list[list[str]], name: str) -> float | None:
    """The number to the right of a name, or else below it."""
    for line, below in zip(lines, [*lines[1:], []], strict=False):
        if name in line:
            at = line.index(name)
            for number in map(spelling, line[at + 1 : at + 2] + below[at : at + 1]):
                if number:
                    return min(number.readings.values(), key=abs)  # a setting has no thousands separator
    return None

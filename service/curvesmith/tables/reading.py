"""The way in: a file's bytes to a table."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np

from curvesmith.fitting.arrays import Flags
from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.fitting.errors import InvalidRequest, Notice, UnreadableTable, quote
from curvesmith.tables.cells import EMPTY, NUMBER, TEXT, VALUES, count
from curvesmith.tables.conversion import Converter
from curvesmith.tables.defaults import counts_rows
from curvesmith.tables.delimited import read_text
from curvesmith.tables.grid import Grid
from curvesmith.tables.header import Header
from curvesmith.tables.hints import Hints
from curvesmith.tables.layout import Layout, find_layout
from curvesmith.tables.source import Source, read_sources
from curvesmith.tables.table import Table
from curvesmith.tables.timebase import with_timebase
from curvesmith.tables.totals import find_totals
from curvesmith.tables.workbook import is_workbook, read_sheets

_MOST_SERIES_IN_ROWS = 3


def read_table(data: bytes, hints: Hints, budget: Budget) -> Table:
    if is_workbook(data):
        table = _first_table_in_workbook(data, hints, budget)
    elif hints.sheet:
        raise InvalidRequest(
            "The file is text, not a workbook, so it has no sheets; leave sheet out.", "/sheet"
        )
    else:
        table = _table_in(*read_text(data, hints, budget), hints, budget)
    if table is None:
        raise UnreadableTable(
            "The file has no rows of numbers or dates. Send CSV, TSV, space-aligned text or an Excel "
            "workbook, with one point a row.",
            "/file",
        )
    return table


def _first_table_in_workbook(data: bytes, hints: Hints, budget: Budget) -> Table | None:
    """The first sheet with something to fit; a cover sheet may have a few numbers too."""
    fallback = None
    for position, (name, grid) in enumerate(read_sheets(data, hints, budget)):
        if table := _table_in(grid, "", hints, budget):
            skipped = Notice("table_assumption", f"Sheet {quote(name)} is the first with a table; see sheet.")
            table = replace(table, sheet=name, notices=(*table.notices, *([skipped] if position else [])))
            if len(table.lines) > 2 and sum(column.has_values for column in table.columns) > 1:
                return table
            fallback = fallback or table
    return fallback


def _table_in(grid: Grid, delimiter: str, hints: Hints, budget: Budget) -> Table | None:
    layout = find_layout(grid)
    if layout is None:
        return None
    if rows := _rows_running_across(grid, layout, budget):
        skipped = grid.line_numbers[layout.skipped]
        grid = grid.transposed(rows, budget)
        notice = Notice(
            "table_assumption", "The data runs along the lines, so each line was read as a column."
        )
        turned = _table_in(grid, delimiter, replace(hints, last_line=int(grid.line_numbers[0])), budget)
        return turned and replace(turned, skipped_lines=skipped, notices=(*layout.notices, notice))
    table, first = _converted(grid, layout, delimiter, hints, budget)
    with np.errstate(all="ignore"):
        is_total = find_totals(table.columns, first, table.lines, hints.last_line)
    if is_total.any():  # read again, since totals sway what a column is taken to hold
        table, _ = _converted(grid, layout.without_totals(is_total, grid), delimiter, hints, budget)
    return table


def _converted(
    grid: Grid, layout: Layout, delimiter: str, hints: Hints, budget: Budget
) -> tuple[Table, Source]:
    """The table, and the cells of its first column."""
    columns = _filled_columns(grid, layout)
    require_at_most(len(layout.rows), budget.limits.points, "rows in its table", "/file")
    require_at_most(len(columns), budget.limits.columns, "columns in its table", "/file")
    lines = grid.line_numbers[layout.rows]
    sources = read_sources(grid, layout.rows, columns, hints.decimal, budget)
    header, notices = layout.header, layout.notices
    if header.names and len(grid.cells(header.rows[0])) < columns.stop:
        header, notice = _place_short_header(header, sources, columns, delimiter)
        notices += (notice,)
    converter = Converter(lines, delimiter, hints, budget)
    converted = converter.convert(
        sources, header.titles(columns), [header.unit(column) for column in columns]
    )
    if header.names and not any(header.names[: columns.start + 1]):
        converted[0] = replace(converted[0], is_margin=True)
    converted[0] = with_timebase(converted[0], grid, int(layout.rows[0]))
    return Table(tuple(converted), lines, grid.line_numbers[layout.skipped], notices), sources[0]


def _rows_running_across(grid: Grid, layout: Layout, budget: Budget) -> list[int]:
    """The lines, if each is a series: two or three long ones, or labelled ones under 1, 2, 3 or years."""
    if len(layout.rows) >= budget.limits.columns:
        return []
    rows = [*layout.header.rows[:1], *layout.rows.tolist()]
    kinds = [grid.kinds_in(row) for row in rows]
    if len(rows) < 2 or len(set(map(len, kinds))) > 1 or count(kinds[0], VALUES) <= _MOST_SERIES_IN_ROWS + 1:
        return []
    if not layout.header.rows and len(rows) <= _MOST_SERIES_IN_ROWS:
        return rows
    top = [cell for cell, kind in zip(grid.cells(rows[0]), kinds[0], strict=True) if kind in VALUES]
    is_counted = all(map(str.isdecimal, top)) and set(np.diff(list(map(float, top)))) == {1}
    return rows if is_counted and all(each[0] == TEXT for each in kinds) else []


def _filled_columns(grid: Grid, layout: Layout) -> range:
    """From the first column that has a name or a cell to the last."""
    patterns = np.flatnonzero(np.bincount(grid.pattern_of[[*layout.header.rows[:1]] or layout.rows[:1]]))
    patterns = np.union1d(patterns, np.flatnonzero(np.bincount(grid.pattern_of[layout.rows])))
    rows = {grid.kinds[pattern][: layout.width] for pattern in patterns}
    start = min(len(kinds) - len(kinds.lstrip(EMPTY)) for kinds in rows if kinds.strip(EMPTY))
    return range(start, max(len(kinds.rstrip(EMPTY)) for kinds in rows))


def _place_short_header(
    header: Header, sources: list[Source], columns: range, delimiter: str
) -> tuple[Header, Notice]:
    """R and pandas print no name over their row labels. Otherwise it is the last columns that have none."""
    named, first = len(header.names), sources[0]
    is_labelled = not any(first.census[kind] for kind in VALUES) or (
        counts_rows(first.cells)
        and (delimiter == " " or (delimiter == "\t" and not sources[-1].census[EMPTY]))
    )
    if delimiter == "," and _seems_cut_at_commas(sources, named):
        raise UnreadableTable(
            f"The header names {named} columns and the rows have {len(sources)} cells, so some numbers seem "
            "to hold unquoted commas. Save the file with semicolons or quotes. If the header is merely "
            "short, set first_line to the first line of data.",
            "/file",
        )
    side = "last" if is_labelled and named == columns.stop - 1 else "first"
    message = f"The header has {named} names for {len(columns)} columns; they went to the {side} {named}."
    placed = Header(header.rows, ("", *header.names)) if side == "last" else header
    return placed, Notice("table_assumption", message)


def _seems_cut_at_commas(sources: list[Source], named: int) -> bool:
    """Whether the surplus cells come from 1,234.5 or 1,5 standing unquoted in a comma-separated file."""

    def like(source: Source, pattern: str) -> Flags:
        return source.where([bool(re.fullmatch(pattern, shape)) for shape in source.shapes])

    numeric = [source for source in sources if source.census[NUMBER]]
    if not any(source.census[NUMBER] for source in sources[named - 1 :]):
        return False
    has_points = any("." in shape for source in numeric for shape in source.shapes)
    head, tail = (r" ?-?9{1,3}", r"999(\.9+)?") if has_points else (r" ?-?9+", "9+")
    return any(
        right.census[NUMBER] and (like(left, head) & like(right, tail) | like(right, "")).all()
        for left, right in pairwise(sources)
    )

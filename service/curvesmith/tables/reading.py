"""The way in: a file's bytes to a table."""

import gzip
import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from curvesmith.fitting.arrays import Flags, Ints
from curvesmith.fitting.budget import Budget, NeedsWorker, require_at_most
from curvesmith.fitting.errors import FitError, InvalidRequest, Notice, UnreadableTable, quote
from curvesmith.tables.blocks import Block, find_blocks, left_out
from curvesmith.tables.cells import EMPTY, NUMBER, VALUES, count
from curvesmith.tables.column import Column
from curvesmith.tables.conversion import Converter
from curvesmith.tables.defaults import counts_rows
from curvesmith.tables.delimited import read_text
from curvesmith.tables.grid import REDUCE, SPARE_LINES, Grid
from curvesmith.tables.header import Header, header_cells, starts_with_header
from curvesmith.tables.hints import Hints
from curvesmith.tables.names import find_name, line_listing, listing
from curvesmith.tables.numbers import magnitude
from curvesmith.tables.reshaping import turned, unrolled, with_settings
from curvesmith.tables.source import Source, read_sources
from curvesmith.tables.spectra import is_jcamp, read_jcamp
from curvesmith.tables.table import Table
from curvesmith.tables.totals import find_totals
from curvesmith.tables.workbook import Workbook, is_workbook

if TYPE_CHECKING:  # it imports numba, which a command with --url otherwise does without
    from curvesmith.tables.large import Sample

_GZIP, _PARQUET = b"\x1f\x8b", b"PAR1"
_LARGE_BYTES = 1 << 19  # below this, importing Arrow can take longer than reading without it
_COLUMNS_PER_PREDICTOR = 10  # a plate has up to 1,536 wells, of which a fit uses few
_MOST_EXCERPTS = 200


def read_table(data: bytes, hints: Hints, budget: Budget) -> Table:
    if data.startswith(_GZIP):
        with _library("gzip file", budget):
            data = gzip.open(io.BytesIO(data)).read(budget.limits.memory_bytes // 4 + 1)  # noqa: SIM115
        budget.spend(10 * len(data), f"{REDUCE} when unpacked", memory=4 * len(data))
    if is_workbook(data):
        table = _table_in_workbook(data, hints, budget)
    elif hints.sheet:
        raise InvalidRequest("The file is not a workbook, so it has no sheets; leave sheet out.", "/sheet")
    elif data.startswith(_PARQUET) or is_jcamp(data):
        table = _described_table(data, hints, budget)
    else:
        table = _large_table(data, hints, budget) or _table_in(*read_text(data, hints, budget), hints, budget)
    if table is None:
        raise UnreadableTable(
            "The file has no rows of numbers or dates. Send CSV, TSV, space-aligned text, Parquet, JCAMP-DX "
            "or an Excel workbook, with one point a row.",
            "/file",
        )
    return table


@contextmanager
def _library(form: str, budget: Budget) -> Iterator[None]:
    """A library reads a stranger's file: only in a worker, which can be killed."""
    if math.isfinite(budget.inline_work):
        raise NeedsWorker
    try:
        yield
    except (FitError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # a panic in native code is not an Exception
        detail = f"The {form} is damaged, cut short or protected; save it again, or as CSV."
        raise UnreadableTable(detail, "/file") from None


def _table_in_workbook(data: bytes, hints: Hints, budget: Budget) -> Table | None:
    """The chosen sheet, or the first with something to fit; a cover sheet may have a few numbers too."""
    with _library("workbook", budget):
        book = Workbook(data, budget)
    names = book.visible
    if hints.sheet:
        if (index := find_name(hints.sheet, [(name,) for name in book.sheets])) is None:
            raise InvalidRequest(
                f"The workbook has no such sheet; choose from {listing(book.sheets)}.", "/sheet"
            )
        names = [book.sheets[index]]
    fallback = None
    for name in names:
        with _library("workbook", budget):
            grid, notices = book.grid(name, hints)
        if table := _table_in(grid, "", hints, budget):
            if name != names[0]:
                notices.append(
                    Notice("table_assumption", f"Sheet {quote(name)} is the first with a table; see sheet.")
                )
            table = replace(table, sheet=name, sheets=tuple(book.sheets), notices=(*table.notices, *notices))
            if len(table.lines) > 2 and sum(column.has_values for column in table.columns) > 1:
                return table
            fallback = fallback or table
    return fallback


def _described_table(data: bytes, hints: Hints, budget: Budget) -> Table | None:
    """A format that names its own columns. Its rows count as its lines."""
    with _library("Parquet file" if data.startswith(_PARQUET) else "JCAMP-DX file", budget):
        if data.startswith(_PARQUET):
            from curvesmith.tables.arrow import read_parquet
        found = (read_parquet if data.startswith(_PARQUET) else read_jcamp)(data, budget)
    if not found:
        return None
    entries = tuple(
        _entry(title, np.arange(len(sources[0].cells)) + 1, names) for title, names, sources in found
    )
    number, notices = _chosen_table([entry["rows"] for entry in entries], hints)
    _, names, sources = found[number - 1]
    lines = np.arange(len(sources[0].cells)) + 1
    is_chosen = (lines >= (hints.first_line or 1)) & (lines <= (hints.last_line or len(lines)))
    if not is_chosen.all():
        sources, lines = [source.take(is_chosen) for source in sources], lines[is_chosen]
    header = Header(names=tuple(names) if any(names) else ())
    columns = _converted(sources, header, range(len(names)), Converter(lines, "", hints), budget)
    return (
        Table(tuple(columns), lines, lines[:0], tuple(notices), {}, number, entries) if len(lines) else None
    )


def _large_table(data: bytes, hints: Hints, budget: Budget) -> Table | None:
    """A clean table whose layout shows at the ends of the file. Any other is read line by line."""
    if len(data) < _LARGE_BYTES or hints.table or hints.first_line or hints.last_line:
        return None
    from curvesmith.tables.large import Sample

    if not (sample := Sample.of(data)):
        return None
    require_at_most(sample.omitted_lines, budget.limits.points + SPARE_LINES, "lines in its file", "/file")
    grid, delimiter = read_text(b"".join(sample.head + sample.tail), hints, budget)
    return _table_in(
        replace(grid, line_numbers=sample.in_file(grid.line_numbers)), delimiter, hints, budget, sample
    )


def _table_in(
    grid: Grid, delimiter: str, hints: Hints, budget: Budget, sample: "Sample | None" = None
) -> Table | None:
    if not (blocks := find_blocks(grid, budget)):
        return None
    number, notices = _chosen_table([block.merit for block in blocks], hints)
    block = blocks[number - 1]
    entries = [_entry(b.title, grid.line_numbers[b.rows], list(b.header.names)) for b in blocks]
    if hints.table == "all":
        alike = [
            b.rows
            for b in blocks
            if (b.header.names, b.header.units) == (block.header.names, block.header.units)
        ]
        block = replace(block, rows=np.concatenate(alike))
    skipped, doubtful = left_out(grid, block)
    excerpts = {int(grid.line_numbers[row]): grid.text(row) for row in skipped[:_MOST_EXCERPTS]}
    skipped, doubtful = grid.line_numbers[skipped], grid.line_numbers[doubtful]
    for entry in entries[: number - 1] + entries[number:] if hints.table != "all" else ():
        doubtful = doubtful[(doubtful < entry["first_line"]) | (doubtful > entry["last_line"])]
    if len(doubtful):
        message = (
            f"The table was read without {line_listing(doubtful)}, which did not fit its columns. To read "
            "another part of the file, set first_line and last_line."
        )
        notices.append(Notice("lines_skipped", message))

    if reshaped := turned(grid, block, budget) or unrolled(grid, block, budget):
        if sample:
            return None
        grid, block = reshaped
        notices.append(Notice("table_assumption", "The data runs along the lines, and was read as columns."))
    elif not block.header.rows and starts_with_header(grid, block.rows, hints.first_line):
        top = int(block.rows[0])
        block = replace(block, rows=block.rows[1:], header=Header((top,), header_cells(grid, top)))
    if block.header.rows and count(grid.kinds_in(top := block.header.rows[0])[: block.width], NUMBER) > 1:
        notices.append(
            Notice(
                "table_assumption",
                f"Line {grid.line_numbers[top]} holds numbers, and was taken as the header.",
            )
        )

    places, lines = _filled_columns(grid, block), grid.line_numbers[block.rows]
    require_at_most(len(lines), budget.limits.points, "rows in its table", "/file")
    sources, header = read_sources(grid, block.rows, places, budget), block.header
    if header.rows and len(grid.cells(header.rows[0])) < places.stop:
        header, notice = _place_short_header(header, sources, places, delimiter)
        notices.append(notice)
    if sample:
        if not (
            sources := sample.completed(sources, places, lines, (delimiter, hints.decimal), budget) or []
        ):
            return None
        lines = np.arange(lines[0], lines[-1] + 1)
    columns = _converted(sources, header, places, Converter(lines, delimiter, hints), budget)
    is_total = find_totals(columns, sources[0], lines, int(lines[-1]) if reshaped else hints.last_line)
    if is_total.any():  # convert again, since totals sway what a column is taken to hold
        message = f"The totals or other statistics on {line_listing(lines[is_total])} were left out."
        advice = f" If the table ends in data, set last_line to {lines[-1]}." if is_total[-1] else ""
        notices.append(Notice("lines_skipped", message + advice))
        skipped, lines = np.union1d(skipped, lines[is_total]), lines[~is_total]
        sources = [source.take(~is_total) for source in sources]
        columns = _converted(sources, header, places, Converter(lines, delimiter, hints), budget)
    columns = with_settings(columns, grid, block)
    if hints.table != "all":
        entries[number - 1] = _entry(blocks[number - 1].title, lines, [column.name for column in columns])
    return Table(tuple(columns), lines, skipped, tuple(notices), excerpts, number, tuple(entries))


def _chosen_table(merits: list[float], hints: Hints) -> tuple[int, list[Notice]]:
    best, total = int(np.argmax(merits)) + 1, len(merits)
    if hints.table in (None, "all"):
        message = f"The file has {total} tables, and number {best} was read; set table to choose another."
        return best, [Notice("lines_skipped", message)] if total > 1 and not hints.table else []
    if hints.table not in map(str, range(1, total + 1)):
        raise InvalidRequest(f"There is no such table; set table to all, or from 1 to {total}.", "/table")
    return int(hints.table or 1), []


def _entry(title: str | None, lines: Ints, names: list[str]) -> dict[str, Any]:
    ends = {"first_line": int(lines[0]), "last_line": int(lines[-1])}
    return {"title": title or None, **ends, "rows": len(lines), "columns": names}


def _converted(
    sources: list[Source], header: Header, places: range, converter: Converter, budget: Budget
) -> list[Column]:
    most = _COLUMNS_PER_PREDICTOR * budget.limits.columns
    require_at_most(len(places), most, "columns in its table", "/file")
    nothing = np.broadcast_to(np.nan, len(converter.lines))
    blanks = [
        Column(names, "empty", nothing, header.unit(at))
        for at, names in zip(places, header.titles(places), strict=True)
    ]
    blanks[0] = replace(blanks[0], is_margin=bool(header.names) and not any(header.names[: places.start + 1]))
    return converter.convert(sources, blanks)


def _filled_columns(grid: Grid, block: Block) -> range:
    """From the first column that has a name or a cell to the last."""
    distinct = np.unique(grid.kinds_of[np.append(block.rows, block.header.rows[:1]).astype(np.intp)])
    rows = [grid.kinds[at][: block.width] for at in distinct]
    start = min(len(kinds) - len(kinds.lstrip(EMPTY)) for kinds in rows if kinds.strip(EMPTY))
    return range(start, max(len(kinds.rstrip(EMPTY)) for kinds in rows))


def _place_short_header(
    header: Header, sources: list[Source], columns: range, delimiter: str
) -> tuple[Header, Notice]:
    """R and pandas print no name over their row labels. Otherwise it is the last columns that have none."""
    named, first = len(header.names), sources[0]
    is_labelled = not any(first.census[kind] for kind in VALUES) or (
        counts_rows(np.array(list(map(magnitude, first.cells[:100]))))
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

"""Excel workbooks: checks their true size, and writes each sheet's cells as a grid of text."""

import io
import math
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import numpy as np
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from curvesmith.fitting.budget import Budget, NeedsWorker
from curvesmith.fitting.errors import FitError, InvalidRequest, LimitExceeded, UnreadableTable
from curvesmith.tables.grid import REDUCE, SEPARATOR, Grid, chosen_lines, join_cells
from curvesmith.tables.hints import Hints
from curvesmith.tables.names import find_name, listing

_ZIP = b"PK\x03\x04"
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # .xls, or an encrypted .xlsx
_FILLED_REFERENCE = re.compile(
    rb"""<(?:\w+:)?(?:c|row)\s[^<>]{0,200}?\br\s*=\s*["']([A-Za-z]*)(\d+)["'][^<>]{0,400}(?<!/)>"""
)
_BYTES_PER_CELL = 64  # the library fills the whole rectangle between the outermost cells
_MOST_PARTS = 10_000


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _COMPOUND_FILE))


def read_sheets(data: bytes, hints: Hints, budget: Budget) -> Iterator[tuple[str, Grid]]:
    """The chosen sheet, or else each visible one, with its name."""
    if math.isfinite(budget.inline_work):
        raise NeedsWorker  # native code is about to read a stranger's file
    with _library_errors():
        if data.startswith(_ZIP):
            _check_size(zipfile.ZipFile(io.BytesIO(data)), budget)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets if hints.sheet or sheet.visible == SheetVisibleEnum.Visible]
    if hints.sheet:
        index = find_name(hints.sheet, [(name,) for name in names])
        if index is None:
            raise InvalidRequest(f"The workbook has no such sheet; choose from {listing(names)}.", "/sheet")
        names = [names[index]]
    for name in names:
        with _library_errors():
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        height, width = (last + 1 for last in sheet.end or (-1, -1))
        chosen = chosen_lines(height, hints, budget)
        _spend_on_cells(height, width, budget)
        with _library_errors():
            cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)[chosen]
        rows = [join_cells(list(map(_as_text, row))) for row in cells]
        yield name, Grid.of(rows, SEPARATOR, np.arange(chosen.start, chosen.stop) + 1, budget)


@contextmanager
def _library_errors() -> Iterator[None]:
    try:
        yield
    except (FitError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # a panic in the library's native code is not an Exception
        raise UnreadableTable(
            "The workbook is damaged or has a password; save it again as .xlsx or CSV.", "/file"
        ) from None


def _check_size(archive: zipfile.ZipFile, budget: Budget) -> None:
    """Refuse a small file that unpacks to a huge one, or whose few cells lie very far apart."""
    parts = archive.infolist()
    if "xl/workbook.xml" not in archive.namelist():
        raise UnreadableTable(
            "This archive is not an .xlsx workbook; save the table as .xlsx or CSV.", "/file"
        )
    if len(parts) > _MOST_PARTS:
        raise LimitExceeded(f"The workbook has over {_MOST_PARTS:,} parts; save its table as CSV.", "/file")
    unpacked = sum(part.file_size for part in parts)
    budget.spend(100 * unpacked, "the size of the workbook, or save its table as CSV", memory=4 * unpacked)
    for part in parts:
        with archive.open(part) as stream:
            content = stream.read(part.file_size + 1)  # fails its checksum if the part is larger than it says
        columns, last_row = {b"A"}, 0
        for reference in _FILLED_REFERENCE.finditer(content):
            columns.add(reference[1][:8].upper())
            last_row = max(last_row, int(reference[2][:12]))
        _spend_on_cells(last_row, max(map(_column_number, columns)), budget, work_each=0)


def _column_number(letters: bytes) -> int:
    return int(sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters))))


def _spend_on_cells(height: int, width: int, budget: Budget, work_each: float = 1_000) -> None:
    if height * width * _BYTES_PER_CELL > budget.limits.memory_bytes:
        raise LimitExceeded(
            f"A sheet's cells span {height:,} rows and {width:,} columns, and the limit is "
            f"{budget.limits.memory_bytes // _BYTES_PER_CELL:,} cells; delete any stray cells far from "
            "the table.",
            "/file",
        )
    budget.spend(height * width * work_each, REDUCE)


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and "e" not in text else text  # 1.234 could mean 1234
    if isinstance(cell, timedelta):
        return _as_text(cell.total_seconds())
    return str(getattr(cell, "value", cell)).replace(SEPARATOR, " ")  # an error cell has its text in `value`

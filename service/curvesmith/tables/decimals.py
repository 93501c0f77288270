"""Reads a column of numbers, once it is known whether 1,234 is about one or about a thousand."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.budget import Budget
from curvesmith.tables.cells import NUMBER, QUANTITY
from curvesmith.tables.grid import REDUCE
from curvesmith.tables.numbers import PLAIN, Spelling, parse_plain, spelling
from curvesmith.tables.source import Source
from curvesmith.tables.units import COUNT, factor

_LEADING_ZERO = re.compile(r"(?<![\d.,])0([.,])\d")
_WORK_PER_SPELLING = 8_000


@dataclass(frozen=True)
class Numerals:
    """A column's numbers, with the spelling of each of its shapes that is one."""

    source: Source
    spellings: list[Spelling | None]
    unit: str

    @classmethod
    def of(cls, source: Source) -> "Numerals":
        spellings = [
            spelling(shape) if kind in NUMBER + QUANTITY else None
            for shape, kind in zip(source.shapes, source.kinds, strict=True)
        ]
        units: Counter[str] = Counter()
        for number, repeats in zip(spellings, source.repeats, strict=True):
            if number:
                units[number.unit] += repeats
        unit = max(units, key=units.__getitem__, default="")
        suffixes = set(filter(None, units))
        if suffixes <= set("kKMB") and (len(suffixes) > 1 or "k" in suffixes):  # K or M alone is a unit
            unit = COUNT
        # 5 kg among volts is a bad cell, not five volts.
        return cls(
            source, [number if number and factor(number.unit, unit) else None for number in spellings], unit
        )

    def ambiguous_rows(self) -> Flags:
        return self.source.where([bool(number and number.is_ambiguous) for number in self.spellings])

    def ambiguous_marks(self) -> set[str]:
        shapes = zip(self.source.shapes, self.spellings, strict=True)
        return {
            mark
            for shape, number in shapes
            if number and number.is_ambiguous
            for mark in ".,"
            if mark in shape
        }

    def proven_marks(self) -> set[str]:
        """The decimal marks that some cell cannot be read without."""
        marks = {number.proven_mark for number in self.spellings if number and number.proven_mark}
        if marks or not self.ambiguous_marks():
            return marks
        # Shapes hide the zero of 0,125, which no thousands begin with.
        cells = self.source.cells[self.ambiguous_rows()]
        if cells.dtype != object:
            return {"."} if (abs(cells) < 1).any() else set()
        return set(_LEADING_ZERO.findall("\n".join(cells)))

    def may_group_with_points(self, delimiter: str) -> bool:
        """Whether 987 stands beside 1.234, as it would if the point marked thousands."""
        shapes = {shape.strip().lstrip("-") for shape in self.source.shapes}
        if delimiter == ";":
            return bool(shapes & {"99", "999"})
        return delimiter not in ("", ",") and "999" in shapes and "999.999" not in shapes

    def read(self, mark: str, budget: Budget) -> Floats:
        cells = self.source.cells
        if cells.dtype != object:
            return cells
        values = np.full(len(cells), np.nan)
        is_plain = [
            bool(number and mark in number.readings and PLAIN.fullmatch(shape.replace(mark, ".")))
            and (mark == "." or "." not in shape)
            for shape, number in zip(self.source.shapes, self.spellings, strict=True)
        ]
        plain = self.source.where(is_plain)
        if plain.any():
            values[plain] = parse_plain("\n".join(cells[plain].tolist()), "\n", mark)
        rest = self.source.where([number is not None for number in self.spellings]) & ~plain
        budget.spend(_WORK_PER_SPELLING * int(rest.sum()), REDUCE)
        values[rest] = [_value(cell, mark, self.unit) for cell in cells[rest]]
        return values


def _value(cell: str, mark: str, unit: str) -> float:
    if not (number := spelling(cell)):
        return np.nan
    return number.readings.get(number.proven_mark or mark, np.nan) * (factor(number.unit, unit) or np.nan)


def decimal_mark(column: Numerals, in_file: set[str], delimiter: str) -> str | None:
    """By the column's own cells, then the other columns', then the delimiter's custom. None if in doubt."""
    own, doubted = column.proven_marks(), column.ambiguous_marks()
    if not delimiter and "," in doubted:  # a workbook's true numbers say nothing about those typed as text
        in_file = in_file - {"."}
        own = own if any(",9" in shape and "." in shape for shape in column.source.shapes) else own - {"."}
    if len(own) == 1:
        return own.pop()
    if not doubted:
        return "."
    if own or len(doubted) > 1:
        return None
    if len(in_file) == 1:
        return next(iter(in_file))
    if doubted == {"."}:
        return None if in_file or column.may_group_with_points(delimiter) else "."
    return None if in_file else {",": ".", ";": ","}.get(delimiter)

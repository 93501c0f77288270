"""Reads a column of numbers, once it is known whether 1,234 is about one or about a thousand."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.tables.cells import NUMBER, QUANTITY
from curvesmith.tables.column import Column, is_in_order
from curvesmith.tables.names import listing
from curvesmith.tables.numbers import PLAIN, Spelling, magnitude, spelling
from curvesmith.tables.source import Source
from curvesmith.tables.units import SUFFIXES, factor, is_unit

_LEADING_ZERO = re.compile(r"(?<![\d.,])0([.,])\d")
_CLEAR_DECADES = 0.5  # by so much a reading must keep the values closer together than its rivals do


@dataclass(frozen=True)
class Numerals:
    """A column's numbers, with the spelling of each of its shapes that is one."""

    source: Source
    spellings: list[Spelling | None]

    @classmethod
    def of(cls, source: Source) -> "Numerals":
        shapes = zip(source.shapes, source.kinds, strict=True)
        return cls(source, [spelling(shape) if kind in NUMBER + QUANTITY else None for shape, kind in shapes])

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
        return set(_LEADING_ZERO.findall("\n".join(self.source.cells[self.ambiguous_rows()])))

    def may_group_with_points(self, delimiter: str) -> bool:
        """Whether 987 stands beside 1.234, as it would if the point marked thousands."""
        shapes = {shape.strip().lstrip("-") for shape in self.source.shapes}
        if delimiter == ";":
            return bool(shapes & {"99", "999"})
        return bool(delimiter) and "999" in shapes and "999.999" not in shapes

    def are_plain(self, mark: str) -> list[bool]:
        """For each shape, whether it is a number as C reads it, but for its decimal mark."""
        return [
            bool(number and mark in number.readings and PLAIN.fullmatch(shape.replace(mark, ".")))
            and (mark == "." or "." not in shape)
            for shape, number in zip(self.source.shapes, self.spellings, strict=True)
        ]

    def read(self, mark: str) -> Floats:
        """The numbers, each in the unit that it is written with."""
        cells = self.source.cells
        if cells.dtype != object:
            return cells
        values = np.full(len(cells), np.nan)
        plain = self.source.where(self.are_plain(mark))
        texts = cells[plain] if mark == "." else [cell.replace(mark, ".") for cell in cells[plain]]
        values[plain] = np.array(texts, np.float64)
        rest = self.source.where([number is not None for number in self.spellings]) & ~plain
        values[rest] = [
            number.readings.get(number.proven_mark or mark, np.nan) if number else np.nan
            for number in map(spelling, cells[rest])
        ]
        if np.count_nonzero(rest) == 1 and np.count_nonzero(plain) > 2:
            values[rest] = _unless_mistyped(values[rest][0], cells[rest][0], values[plain])
        return values


def _unless_mistyped(value: float, cell: str, others: Floats) -> float:
    """A lone (6.1) or 6,100 among numbers near 6 is more likely marked or mistyped than -6.1 or 6100."""
    bare = abs(value) if cell.strip().startswith("(") else magnitude(cell)
    low, high = others.min() - np.ptp(others), others.max() + np.ptp(others)
    return np.nan if low <= bare <= high and not low <= value <= high else value


def in_one_unit(column: Column, numerals: Numerals) -> Column:
    """Values written with units or suffixes, converted to the commonest unit."""
    source, values = numerals.source, column.values
    units = [number.unit if number else "" for number in numerals.spellings]
    if not any(units):
        return column
    tally: Counter[str] = Counter(dict.fromkeys(filter(None, units), 0))
    for unit, repeats in zip(units, np.bincount(source.shape_of[abs(values) > 0]), strict=False):
        tally[unit] += int(repeats)  # a zero needs no unit

    def scaled(factors: dict[str, float]) -> Floats:
        return np.asarray(values * np.array([factors.get(unit, 1.0) for unit in units])[source.shape_of])

    suffixes = sorted(tally.keys() - {""})
    if not (SUFFIXES.keys() >= set(suffixes) and (tally[""] or suffixes[1:] or suffixes == ["k"])):
        unit = max(tally, key=tally.__getitem__)
        values = scaled({each: factor(each, unit) or np.nan for each in suffixes})  # 5 kg among volts is bad
        column = replace(column, values=values, unit=column.unit or unit)
        is_mixed = any(factor(each, unit) not in (1, None) for each in suffixes)
        return (
            column.assuming(f"has values in several units, and all were converted to {unit}")
            if is_mixed
            else column
        )
    multiples = {suffix: 10.0 ** SUFFIXES[suffix] for suffix in suffixes}
    readings = [multiples, *([multiples | {"m": 1e6}] if "m" in suffixes else [])]
    readings += [{}] if tally[""] and not suffixes[1:] else []  # 310K may be kelvins
    ordered = [reading for reading in readings if is_in_order(scaled(reading))]
    decades = [np.ptp(np.log10(abs(scaled(reading)[abs(values) > 0]))) for reading in readings]
    fitting = [
        each for each, span in zip(readings, decades, strict=True) if span < min(decades) + _CLEAR_DECADES
    ]
    best, *rivals = ordered if len(ordered) == 1 and len(values) > 2 else fitting
    if rivals:
        question = f"has {listing(suffixes)} after some numbers, which could scale them in several ways"
        return column.asking(f"{question}. Write these numbers in full", "file")
    if not best:
        return replace(column, values=scaled({} if is_unit(suffixes[0]) else {suffixes[0]: np.nan}))
    meanings = ", ".join(f"{suffix} read as {multiple:g}" for suffix, multiple in best.items())
    return replace(column, values=scaled(best)).assuming(f"has {meanings}")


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

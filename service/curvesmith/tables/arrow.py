"""What Apache Arrow reads: Parquet, and the body of a large text file once a sample has shown its layout."""

import io
import re
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv, parquet

from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.tables.cells import DATE, NUMBER, Kinds
from curvesmith.tables.grid import REDUCE
from curvesmith.tables.source import Described, Source

_NINES = bytes.maketrans(b"012345678", b"9" * 9)
_PLAIN_INSTANT = re.compile(r"9999-99-99[T ]99:99(?::99(?:\.9{1,6})?)?")  # which can mean only one thing


def read_parquet(data: bytes, budget: Budget) -> list[Described]:
    file = parquet.ParquetFile(io.BytesIO(data))
    groups = [file.metadata.row_group(at) for at in range(file.num_row_groups)]
    rows = sum(group.num_rows for group in groups)
    require_at_most(rows, budget.limits.points, "rows in its table", "/file")
    # pandas keeps its index last, and under a private name if it has none.
    index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    flat = [field.name for field in file.schema_arrow if not pa.types.is_nested(field.type)]
    names = sorted(flat, key=lambda name: name not in index)
    size = 24 * rows * len(names) + sum(group.total_byte_size for group in groups)
    budget.spend(10 * size, REDUCE, memory=size)
    table = parquet.ParquetFile(io.BytesIO(data), read_dictionary=names).read(names, use_threads=False)
    sources = [_source(column, ".", budget) for column in table.columns]
    names = ["" if name.startswith("__index_level_") else name[:200] for name in table.column_names]
    return [Described("", names, sources)] if names and rows else []


def _source(column: Any, mark: str, budget: Budget) -> Source:
    kind = column.type
    if pa.types.is_dictionary(kind):  # each distinct text is converted once
        array = column.combine_chunks()
        distinct = _source(pa.chunked_array([array.dictionary, pa.nulls(1, kind.value_type)]), mark, budget)
        places = array.indices.cast(pa.int64()).fill_null(len(array.dictionary)).to_numpy()
        return Source(distinct.shapes, distinct.kinds, distinct.shape_of[places], distinct.cells[places])
    if pa.types.is_duration(kind):
        return Source.of_values(column.to_numpy() / np.timedelta64(1, "s"), "9", NUMBER)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return Source.of_values(column.to_numpy().astype("M8[us]", copy=False), "9999-99-99", DATE)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        numbers = column.cast(pa.float64(), safe=False).to_numpy()
        return Source.of_values(np.require(numbers, requirements="W"), f"9{mark}9", NUMBER)
    budget.spend(300 * len(column), REDUCE, memory=80 * len(column) + 2 * column.nbytes)
    texts = column.cast(pa.string()).fill_null("").combine_chunks()
    _, offsets, characters = texts.buffers()
    nines = pa.py_buffer(bytes(characters or b"").translate(_NINES))
    shaped = pa.StringArray.from_buffers(len(texts), offsets, nines, offset=texts.offset).dictionary_encode()
    shapes = shaped.dictionary.to_pylist()
    shape_of = shaped.indices.to_numpy().astype(np.intp)
    return Source(shapes, Kinds().of_row(shapes), shape_of, texts.to_numpy(zero_copy_only=False))


def read_body(
    body: NDArray[np.uint8],
    columns: dict[int, tuple[Source, bool]],
    delimiter: str,
    mark: str,
    budget: Budget,
) -> list[Source] | None:
    """`columns` has a sample of each column, and whether it holds plain numbers. None if a row differs."""
    if delimiter == " ":
        is_space = body == ord(" ")
        body = body[~(is_space & np.concatenate([[True], is_space[:-1] | (body[:-1] == ord("\n"))]))]
    types = {
        f"f{at}": pa.float64() if is_plain else pa.timestamp("us") if _is_stamped(sample) else pa.string()
        for at, (sample, is_plain) in columns.items()
    }
    try:
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(body)),
            csv.ReadOptions(autogenerate_column_names=True),
            csv.ParseOptions(delimiter=delimiter),
            csv.ConvertOptions(column_types=types, include_columns=list(types), decimal_point=mark),
        )
    except (pa.ArrowInvalid, pa.ArrowKeyError):
        return None
    whole = [_source(column, mark, budget) for column in table.columns]
    # Arrow would cut an aligned date at its spaces, so its first row must agree with the sample's.
    firsts = (
        (sample.cells[0], own.cells[0]) for (sample, _), own in zip(columns.values(), whole, strict=True)
    )
    return (
        None if any(isinstance(own, str) and own.strip() != cell.strip() for cell, own in firsts) else whole
    )


def _is_stamped(sample: Source) -> bool:
    return all(map(_PLAIN_INSTANT.fullmatch, sample.shapes))

"""Parquet files, brought to the same cells as their CSV export would give."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pacbayes._core.extras import require
from pacbayes.io.tables.cells import SEPARATOR, Block, Grid, Strip, block_rows
from pacbayes.io.tables.errors import MAX_BYTES, check_size, check_width, reported_as_damage
from pacbayes.io.tables.names import make_distinct
from pacbayes.io.tables.source import Source


def read_parquet(source: Source) -> Grid:
    """Return the grid of a Parquet file."""
    parquet = require("pyarrow.parquet", "tables", f"Reading {source.name}")
    with reported_as_damage(source.name, "Parquet file"):
        file = parquet.ParquetFile(source.file)
        names, repeated = make_distinct(file.schema_arrow.names)
    check_width(source.name, len(names))
    check_size(source.name, 8 * file.metadata.num_rows * len(names), MAX_BYTES, source.streamed)
    return Grid(source.name, names, _blocks(source, file, len(names)), repeated=repeated)


def _blocks(source: Source, file: Any, width: int) -> Iterator[Block]:
    start, size = 1, 0
    with reported_as_damage(source.name, "Parquet file"):
        for batch in filter(len, file.iter_batches(block_rows(width), use_threads=False)):
            strips = [_strip(column) for column in batch.columns]
            size += sum(len(strip.text) for strip in strips)
            check_size(source.name, size, MAX_BYTES, source.streamed)
            yield Block(strips, f"{source.name}, row", np.arange(start, start + len(batch)))
            start += len(batch)


def _strip(column: Any) -> Strip:
    import pyarrow as pa

    column.validate(full=True)
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type in (pa.float16(), pa.float32()):
        # The float32 nearest to 0.1 is exported as 0.1, not as 0.10000000149.
        column = column.cast(pa.float32()).cast(pa.string()).cast(pa.float64())
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        numbers = column.to_numpy(zero_copy_only=False).astype(np.float64)
        if pa.types.is_floating(column.type) or not (np.abs(numbers) >= 2**53).any():
            return Strip(SEPARATOR * (len(numbers) - 1), numbers)
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us"), safe=False).cast(pa.string())  # in UTC
    return Strip.of([cell if type(cell) is str else _as_text(cell) for cell in column.to_pylist()])


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode("utf-8", "backslashreplace")
    return "" if value is None else str(value)

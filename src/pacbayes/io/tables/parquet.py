"""Parquet files, brought to the same cells as their CSV export would give."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pacbayes._core.extras import require
from pacbayes.io.tables.cells import SEPARATOR, Block, Grid, Strip, block_rows
from pacbayes.io.tables.errors import MAX_BYTES, check_size, check_width, reported_as_damage
from pacbayes.io.tables.names import loose, make_distinct
from pacbayes.io.tables.options import Request
from pacbayes.io.tables.source import Source


def read_parquet(source: Source, request: Request) -> Grid:
    """Return the grid of a Parquet file."""
    parquet = require("pyarrow.parquet", "tables", f"Reading {source.name}")
    with reported_as_damage(source.name, "Parquet file"):
        unit = "us" if request.version > 1 else "ns"  # nanoseconds wrap round after the year 2262
        file = parquet.ParquetFile(source.file, coerce_int96_timestamp_unit=unit, pre_buffer=False)
        names, repeated = make_distinct(file.schema_arrow.names)
    check_width(source.name, len(names))
    check_size(source.name, 8 * file.metadata.num_rows * len(names), MAX_BYTES, source.streamed)
    return Grid(source.name, names, _blocks(source, file, names, request), repeated=repeated)


def _blocks(source: Source, file: Any, names: list[str], request: Request) -> Iterator[Block]:
    start, size, header = 1, 0, file.schema_arrow.names
    used = [at for at, name in enumerate(names) if not request.only or loose(name) in request.only]
    # Unless each name is one column's, they cannot be asked for by name.
    is_plain = used and len(set(header)) == len(header) and "." not in "".join(header)
    used = used if is_plain else list(range(len(names)))
    with reported_as_damage(source.name, "Parquet file"):
        described = (file.schema_arrow.pandas_metadata or {}).get("columns", [])
        dtypes = {c.get("field_name"): c["numpy_type"] for c in described if request.version > 1}
        columns = [header[at] for at in used] if is_plain else None
        batches = file.iter_batches(block_rows(len(used)), columns=columns, use_threads=False)
        for batch in filter(len, batches):
            strips = [Strip("")] * len(names)
            for at, column in zip(used, batch.columns, strict=True):
                strips[at] = _strip(column, str(dtypes.get(header[at])))
            size += sum(len(strip.text) for strip in strips)
            check_size(source.name, size, MAX_BYTES, source.streamed)
            yield Block(strips, f"{source.name}, row", np.arange(start, start + len(batch)))
            start += len(batch)


def _strip(column: Any, pandas_type: str) -> Strip:
    import pyarrow as pa

    column.validate(full=True)
    if pandas_type.startswith("period["):  # stored as a count of periods
        counts = getattr(column, "storage", column).fill_null(pd.NaT.value).to_numpy()
        periods = pd.arrays.PeriodArray(counts, dtype=pd.api.types.pandas_dtype(pandas_type))
        column = pa.array(periods.to_timestamp())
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
    if column.type in (pa.string(), pa.large_string()):
        return Strip.of(column.fill_null("").to_numpy(zero_copy_only=False).tolist())
    return Strip.of(list(map(_as_text, column.to_pylist())))


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode("utf-8", "backslashreplace")
    return "" if value is None else str(value)

"""Writing predictions as CSV, TSV, xlsx or Parquet, in batches. Text never becomes a formula."""

import csv
import gzip
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import chain
from typing import IO, Any

from pacbayes._core.extras import require
from pacbayes._core.text import escape_controls
from pacbayes.io.tables.errors import TableError

Columns = Mapping[str, Sequence[str]]

_FORMULA_START = tuple("=+-@\t\r＝＋－＠")
_HARMLESS = re.compile(r"[+-]+|[+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_MAX_SHEET_ROWS = 2**20


def defuse(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run. Numbers, + and - stay."""
    is_formula = text.lstrip(" ").startswith(_FORMULA_START) and not _HARMLESS.fullmatch(text)
    return f"'{text}" if is_formula else text


def check_format(name: str) -> None:
    """Raise now if writing a file of this name needs an extra that is not installed."""
    for suffix, module in ((".xlsx", "openpyxl"), (".parquet", "pyarrow.parquet")):
        if name.lower().endswith(suffix):
            require(module, "tables", f"Writing {name}")


def write_table(stream: IO[bytes], name: str, batches: Iterable[Columns]) -> int:
    """Write batches of text columns in the format that the name's ending implies.

    Return how many cells were given an apostrophe, so that no spreadsheet runs them.
    """
    check_format(name)
    remaining = iter(batches)
    first = next(remaining)
    header, remaining, ending = list(first), chain([first], remaining), name.lower()
    if ending.endswith(".xlsx"):
        _write_workbook(stream, name, header, remaining)
    elif ending.endswith(".parquet"):
        _write_parquet(stream, header, remaining)
    else:
        delimiter = "\t" if ending.removesuffix(".gz").endswith(".tsv") else ","
        is_packed, titles = ending.endswith(".gz"), {title: [title] for title in header}
        text: Any = gzip.GzipFile("", "wb", 6, stream, 0) if is_packed else nullcontext(stream)
        with text as file:
            return sum(_write_text(file, batch, delimiter) for batch in chain([titles], remaining))
    return 0


def _write_text(stream: IO[bytes], batch: Columns, delimiter: str) -> int:
    columns, n_defused = [], 0
    for cells in batch.values():
        changed = {cell: safe for cell in set(cells) if (safe := defuse(cell)) != cell}
        n_defused += sum(cell in changed for cell in cells) if changed else 0
        columns.append([changed.get(cell, cell) for cell in cells] if changed else cells)
    # Where the list separator is a semicolon, an unquoted one would start a new cell.
    splits = any(re.search(r"[;,\t\r]\s*[=+@-]", "\0".join(set(cells))) for cells in columns)
    buffer = io.StringIO()
    quoting: Any = csv.QUOTE_ALL if splits else csv.QUOTE_MINIMAL
    writer = csv.writer(buffer, delimiter=delimiter, lineterminator="\n", quoting=quoting)
    writer.writerows(zip(*columns, strict=True))
    text = escape_controls(buffer.getvalue()) if stream.isatty() else buffer.getvalue()
    stream.write(text.encode("utf-8", "backslashreplace"))
    return n_defused


def _write_workbook(
    stream: IO[bytes], name: str, header: list[str], batches: Iterator[Columns]
) -> None:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("predictions")
    rows = chain.from_iterable(zip(*batch.values(), strict=True) for batch in batches)
    try:
        for number, row in enumerate(chain([tuple(header)], rows), 1):
            if number > _MAX_SHEET_ROWS:
                raise TableError(f"{name}: a sheet cannot hold this many rows. Write CSV instead.")
            cells = [openpyxl.cell.WriteOnlyCell(sheet, escape_controls(text)) for text in row]
            for cell in cells:
                cell.data_type = "s"  # not "f", a formula
            sheet.append(cells)
    except BaseException:
        sheet.close()
        raise
    book.save(stream)


def _write_parquet(stream: IO[bytes], header: list[str], batches: Iterator[Columns]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema([(title, pa.string()) for title in header])
    with pq.ParquetWriter(stream, schema) as writer:
        for batch in batches:
            writer.write_table(pa.table({key: list(cells) for key, cells in batch.items()}, schema))

"""Opening a file of any format, or several parts of one table, as a grid."""

import os
import re
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

from pacbayes.io.tables.cells import Block, Grid, Strip
from pacbayes.io.tables.delimited import read_delimited
from pacbayes.io.tables.errors import TableError
from pacbayes.io.tables.json_lines import looks_like_json, read_json_lines
from pacbayes.io.tables.libsvm import looks_like_libsvm, read_libsvm
from pacbayes.io.tables.names import Names, loose
from pacbayes.io.tables.options import Request
from pacbayes.io.tables.parquet import read_parquet
from pacbayes.io.tables.source import Source, expand, open_source
from pacbayes.io.tables.workbook import read_workbook


@contextmanager
def open_grid(path: str, request: Request) -> Iterator[Grid]:
    """Open a file, standard input ("-"), a pattern or a folder of Parquet parts."""
    first, *others = expand(path)
    if request.version > 1:
        request.partitions = [
            key for key in _partitions(first) if key not in _partitions(path, "*?[")
        ]
    with _open_file(first, request) as grid, closing(all_blocks(grid, others, request)) as blocks:
        yield replace(grid, name=path if others else grid.name, blocks=blocks)


def _partitions(path: str, wildcards: str = "") -> dict[str, str]:
    """Return the columns that folders such as `year=2024` stand for, as Hive and Spark write."""
    found = (re.fullmatch("(.+?)=(.*)", part) for part in Path(path).absolute().parts)
    pairs = [pair for pair in found if pair and not set(wildcards) & set(pair[0])]
    return {unquote(p[1]): unquote(p[2]).replace("__HIVE_DEFAULT_PARTITION__", "") for p in pairs}


@contextmanager
def _open_file(path: str, request: Request) -> Iterator[Grid]:
    with open_source(path, streamed=request.streamed) as source, ExitStack() as stack:
        grid = _read(source, request, stack)
        added = {
            key: value
            for key, value in _partitions(os.path.dirname(path)).items()
            if key in request.partitions or loose(key) in request.known
            if grid.has_header and Names(grid.names).find(key) is None
        }
        blocks = (
            replace(b, strips=b.strips + [Strip.of([v] * len(b.lines)) for v in added.values()])
            for b in grid.blocks
        )
        yield replace(grid, names=[*grid.names, *added], blocks=blocks)


def _read(source: Source, request: Request, stack: ExitStack) -> Grid:
    """Read a file in the format that its content shows."""
    if source.head().startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(source, request)
    if re.match(rb"PAR1[^\x20-\x7e\t\r\n]", source.head()):
        return read_parquet(source, request)
    texts = stack.enter_context(closing(source.text_blocks(request)))
    first = next(texts, "")
    if request.options.delimiter is None and looks_like_json(first):
        again = stack.enter_context(closing(source.text_blocks(request)))
        return read_json_lines(source.name, chain([first], texts), again)
    is_sparse = request.options.delimiter is None and looks_like_libsvm(first)
    return (read_libsvm if is_sparse else read_delimited)(
        source.name, chain([first], texts), request
    )


def all_blocks(first: Grid, others: list[str], request: Request) -> Generator[Block, None, None]:
    """Yield the blocks of every part, with the columns in the first part's order."""
    yield from first.blocks
    for path in others:
        with _open_file(path, request) as part:
            order = [at for at in map(Names(part.names).find, first.names) if at is not None]
            is_alike = len(first.names) == len(set(order)) == len(part.names)
            if not is_alike or first.sparse != part.sparse:
                raise TableError(
                    f"{part.name}: its columns are not those of {first.name}. "
                    "Give a pattern that matches the parts of one table only."
                )
            for block in part.blocks:
                yield replace(block, strips=[block.strips[at] for at in order])

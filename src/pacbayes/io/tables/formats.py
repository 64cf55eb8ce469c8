"""Opening a file of any format, or several parts of one table, as a grid."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain

from pacbayes.io.tables.cells import Block, Grid
from pacbayes.io.tables.delimited import read_delimited
from pacbayes.io.tables.errors import TableError
from pacbayes.io.tables.libsvm import looks_like_libsvm, read_libsvm
from pacbayes.io.tables.names import Names
from pacbayes.io.tables.options import Request
from pacbayes.io.tables.parquet import read_parquet
from pacbayes.io.tables.source import expand, open_source
from pacbayes.io.tables.workbook import read_workbook


@contextmanager
def open_grid(path: str, request: Request) -> Iterator[Grid]:
    """Open a file, standard input ("-"), a pattern or a folder of Parquet parts."""
    first, *others = expand(path)
    with _open_file(first, request) as grid, closing(all_blocks(grid, others, request)) as blocks:
        yield replace(grid, name=path if others else grid.name, blocks=blocks)


@contextmanager
def _open_file(path: str, request: Request) -> Iterator[Grid]:
    with open_source(path, streamed=request.streamed) as source:
        if source.head().startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            yield read_workbook(source, request)
        elif re.match(rb"PAR1[^\x20-\x7e\t\r\n]", source.head()):
            yield read_parquet(source)
        else:
            with closing(source.text_blocks(request.options.encoding, request.notices)) as texts:
                first = next(texts, "")
                is_sparse = request.options.delimiter is None and looks_like_libsvm(first)
                read = read_libsvm if is_sparse else read_delimited
                yield read(source.name, chain([first], texts), request)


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

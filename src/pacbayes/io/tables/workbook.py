"""Workbooks: which sheet holds the table, and its rows."""

import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

from pacbayes._core.extras import require
from pacbayes.io.tables.cells import Grid
from pacbayes.io.tables.errors import TableError, check_size, quote, quote_some, reported_as_damage
from pacbayes.io.tables.header import count_known
from pacbayes.io.tables.names import Names
from pacbayes.io.tables.options import Request
from pacbayes.io.tables.records import Record, as_text, to_grid
from pacbayes.io.tables.source import Source

_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<>]*</f>(?:<v ?/>|<v></v>)?</c>'
)


def read_workbook(source: Source, request: Request) -> Grid:
    """Open the sheet that holds the table. Formulas give the values last saved with them."""
    calamine = require("python_calamine", "tables", f"Reading {source.name}")
    with reported_as_damage(source.name, "workbook"):
        if source.head().startswith(b"PK"):
            _check_archive(source, request)
        source.file.seek(0)
        book = calamine.load_workbook(source.file)
        sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        visible = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
        title = _choose_sheet(source.name, book, [s.name for s in sheets], visible, request)
        records = _records(book.get_sheet_by_name(title))
    name = f"{source.name}, sheet {quote(title)}" if len(sheets) > 1 else source.name
    return to_grid(name, records, request, delimiter=None)


def _check_archive(source: Source, request: Request) -> None:
    with zipfile.ZipFile(source.file) as archive:
        check_size(
            source.name, sum(part.file_size for part in archive.filelist), source.packed_size
        )
        for part in filter(re.compile("xl/worksheets/sheet").match, archive.namelist()):
            with archive.open(part) as sheet:
                if found := _UNCALCULATED.search(sheet.read(2**22)):
                    request.notice(
                        f"{source.name}, cell {found[1].decode()}: a formula was never "
                        "calculated, and such cells are read as missing. To fill them, open the "
                        "workbook in a spreadsheet program and save it."
                    )


def _choose_sheet(
    name: str, book: Any, titles: list[str], visible: list[str], request: Request
) -> str:
    if (given := request.options.sheet) is not None:
        if (position := Names(titles).find_given(given)) is None:
            raise TableError(
                f"{name}: it has no sheet {quote(given)}. "
                f"Give --sheet one of {quote_some(titles, 20)}."
            )
        return titles[position]
    if len(titles := visible or titles) == 1:
        return titles[0]
    scores = {title: _promise(book.get_sheet_by_name(title), request) for title in titles}
    best = [title for title in titles if scores[title] == max(scores.values())]
    if len(best) > 1:
        raise TableError(
            f"{name}: the table could be on any of the sheets {quote_some(best)}. "
            "Choose one with --sheet."
        )
    request.notice(
        f"{name}: read the sheet {quote(best[0])} of {len(titles)}. --sheet chooses another."
    )
    return best[0]


def _promise(sheet: Any, request: Request) -> tuple[int, bool]:
    """Return how many expected names share a row with others, and whether it holds a table."""
    top = [as_text(cells) for _, cells in islice(_records(sheet), 60)]
    rows = [row for row in top if len(row) - row.count("") > 1]
    return max((count_known(row, request.known) for row in rows), default=0), len(rows) > 2


def _records(sheet: Any) -> Iterator[Record]:
    for line, values in enumerate(sheet.iter_rows() if sheet.start else (), 1):
        cells = [""] * sheet.start[1] + list(map(_cell, values))
        while cells and cells[-1] == "":
            cells.pop()
        yield line, cells


def _cell(value: Any) -> str | float:
    return float(value) if type(value) in (int, float) else str(value).replace("\r", "")

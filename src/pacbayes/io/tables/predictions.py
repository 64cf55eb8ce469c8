"""Reading a table of labels and another model's predictions. Only the named columns are held."""

import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pacbayes.io.tables.cells import Block, Cells, RawRows, merge_equal, spell_number
from pacbayes.io.tables.errors import TableError, quote
from pacbayes.io.tables.formats import open_grid
from pacbayes.io.tables.labels import (
    as_groups,
    as_subgroups,
    class_finder,
    drop_unlabelled,
    merge_labels,
    renamed,
    without_unused,
)
from pacbayes.io.tables.missing import Missing, na_is_a_code
from pacbayes.io.tables.names import expected, find_column, find_columns, loose
from pacbayes.io.tables.options import FileOptions, Request
from pacbayes.io.tables.schema import TableFormat
from pacbayes.io.tables.values import Converter, settled


@dataclass
class PredictionRows:
    """The rows that have a label. What is missing in another column is NaN."""

    name: str
    y: Any  # a Categorical of the classes, or floats
    predictions: Any  # likewise; predictions that are no class are further categories
    scores: np.ndarray | None  # a column for each that was named
    by: pd.DataFrame | None
    groups: pd.Categorical | None
    columns: dict[str, list[str]]  # for each flag, the file's own names of its columns
    notices: list[str]
    n_unlabelled: int


def read_predictions(
    path: str,
    options: FileOptions | None = None,
    *,
    target: str,
    prediction: str | None = None,
    scores: Sequence[str] = (),
    by: Sequence[str] = (),
    group: str | None = None,
    classes: Sequence[Any] | np.ndarray | None = None,
    exact_labels: bool = False,
    numeric: bool = False,
) -> PredictionRows:
    """Read labels, and predictions or scores, from a table of any format.

    Labels and predictions are matched to the `classes`, or else to those that training would find
    in the labels. With `numeric` both are numbers, as in a regression.
    """
    known = expected([target, prediction, group, *scores, *by])
    request = Request(options or FileOptions(), known, streamed=True)
    with open_grid(path, request) as grid:
        if grid.sparse:
            raise TableError(
                f"{grid.name}: LIBSVM text has no column of predictions. Give a table."
            )
        single = {"--target": target, "--prediction": prediction, "--group": group}
        at = {
            flag: [find_column(grid, flag, name)] if name else [] for flag, name in single.items()
        }
        at |= {
            "--score": find_columns(grid, "--score", scores),
            "--by": find_columns(grid, "--by", by),
        }
        if at["--target"][0] in at["--prediction"] + at["--score"]:
            raise TableError(f"{grid.name}: column {quote(target)} cannot be its own prediction.")
        columns = {flag: [grid.names[position] for position in found] for flag, found in at.items()}
        request.only = {loose(name) for names in columns.values() for name in names}
        converter = Converter(request, grid.delimiter, TableFormat(()))
        as_numbers = ("--score", "--target", "--prediction") if numeric else ("--score",)
        held = {flag: [_Held(converter, flag in as_numbers) for _ in at[flag]] for flag in at}
        outline = []  # the blocks without their cells, for the line numbers in messages
        for block in grid.blocks:
            rows, lines = RawRows(grid, [block]), block.lines
            is_run = lines[-1] - lines[0] == len(lines) - 1
            outline.append(
                Block([], block.origin, range(lines[0], lines[-1] + 1) if is_run else lines)
            )
            for flag in at:
                for column, position in zip(held[flag], at[flag], strict=True):
                    column.add(rows.cells(position))
    rows, missing, notices = RawRows(grid, outline), converter.missing, request.notices
    labelled: Any = slice(None)

    def whole(flag: str) -> list[Any]:
        return [column.take()[labelled] for column in held.pop(flag)]

    [y], [name] = whole("--target"), columns["--target"]
    keep_na = not numeric and (
        na_is_a_code(list(y.categories)) if classes is None else "NA" in list(classes)
    )
    if n_unlabelled := drop_unlabelled(rows, name, y, keep_na, missing, notices):
        labelled = np.zeros(len(y), dtype=bool)
        labelled[rows.kept] = True
        y = y[labelled]
    numbers = np.column_stack(whole("--score")) if scores else None
    [predicted] = whole("--prediction") or [None]
    if not numeric:
        y = without_unused(y)
        if classes is None:
            classes = merge_labels(y, exact_labels, notices)[0].categories
        y = _as_classes(y, pd.Index(classes).tolist(), exact_labels, missing, keep_na)
        if predicted is not None:
            predicted = _as_classes(
                predicted, y.categories.tolist(), exact_labels, missing, keep_na
            )
    [groups] = whole("--group") or [None]
    return PredictionRows(
        grid.name,
        y,
        predicted,
        numbers,
        as_subgroups(dict(zip(columns["--by"], whole("--by"), strict=True)), missing),
        as_groups(rows, columns["--group"][0], groups, missing) if group else None,
        columns,
        notices,
        n_unlabelled,
    )


class _Held:
    """One column, gathered block by block as numbers, or as codes of its distinct cells."""

    def __init__(self, converter: Converter, as_numbers: bool) -> None:
        self.converter, self.as_numbers = converter, as_numbers
        self.values = array.array("d" if as_numbers else "i")  # grows without a copy
        self.codes: dict[Any, int] = {}

    def add(self, cells: Cells) -> None:
        """Add a block's cells."""
        if self.as_numbers:
            reading = self.converter.numbers(cells)
            assert reading is not None
            values = settled(self.converter.accept("number", cells, reading, ""))
        else:
            if cells.stored is None or np.isnan(cells.stored).any():
                codes, distinct = cells.as_text
            else:  # numbers are spelt at the end, once each
                codes, distinct = (part.tolist() for part in pd.factorize(cells.stored))
            known = [self.codes.setdefault(cell, len(self.codes)) for cell in distinct]
            values = np.array(known, dtype=np.intc)[codes]
        self.values.frombytes(values.tobytes())

    def take(self) -> Any:
        """Return the numbers, or a Categorical of the texts."""
        values = np.asarray(self.values)
        if self.as_numbers:
            return values
        words = [cell if isinstance(cell, str) else spell_number(cell) for cell in self.codes]
        self.codes.clear()
        return pd.Categorical.from_codes(*merge_equal(values, words))


def _as_classes(
    words: pd.Categorical, classes: list[Any], exact: bool, missing: Missing, keep_na: bool
) -> pd.Categorical:
    """Return words as the classes that they spell. The others follow those, as they are written."""
    find, texts = class_finder(classes, exact), list(words.categories)
    names = [
        label if (label := find(text)) is not None else None if is_missing else text
        for text, is_missing in zip(texts, missing.among_text(texts, keep_na=keep_na), strict=True)
    ]
    return renamed(words, names, first=classes)

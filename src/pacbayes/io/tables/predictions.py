"""Reading a table of labels and another model's predictions. Only the named columns are held."""

import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pacbayes.io.tables import labels
from pacbayes.io.tables.cells import Block, Cells, RawRows, merge_equal, spell_number
from pacbayes.io.tables.errors import TableError, quote
from pacbayes.io.tables.formats import open_grid
from pacbayes.io.tables.missing import na_is_a_code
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
    single = {"--target": target, "--prediction": prediction, "--group": group}
    lists = {"--score": scores, "--by": by}
    request = Request(options or FileOptions(), expected([*single.values(), *scores, *by]), True)
    with open_grid(path, request) as grid:
        if grid.sparse:
            raise TableError(f"{grid.name}: LIBSVM text has no predictions. Give a table.")
        at = {flag: find_columns(grid, flag, names) for flag, names in lists.items()}
        at |= {flag: [find_column(grid, flag, one)] if one else [] for flag, one in single.items()}
        if at["--target"][0] in at["--prediction"] + at["--score"]:
            raise TableError(f"{grid.name}: column {quote(target)} cannot be its own prediction.")
        columns = {flag: [grid.names[position] for position in found] for flag, found in at.items()}
        request.only = {loose(name) for names in columns.values() for name in names}
        converter = Converter(request, grid.delimiter, TableFormat(()))
        as_numbers = ("--score", "--target", "--prediction") if numeric else ("--score",)
        held = {flag: [_Held(converter, flag in as_numbers) for _ in at[flag]] for flag in at}
        outline = []  # the blocks without their cells, for the line numbers in messages
        for block in grid.blocks:
            rows, lines = RawRows(grid, [block]), range(block.lines[0], block.lines[-1] + 1)
            is_run = len(lines) == len(block.lines)
            outline.append(Block([], block.origin, lines if is_run else block.lines))
            for flag in at:
                for column, position in zip(held[flag], at[flag], strict=True):
                    column.add(rows.cells(position))
    rows, missing, notices = RawRows(grid, outline), converter.missing, request.notices
    labelled: Any = slice(None)

    def whole(flag: str) -> list[Any]:
        return [column.take()[labelled] for column in held.pop(flag)]

    [y], [name] = whole("--target"), columns["--target"]
    words = [] if numeric else list(y.categories)
    keep_na = na_is_a_code(words) if classes is None else "NA" in list(classes)
    if n_unlabelled := labels.drop_unlabelled(rows, name, y, keep_na, missing, notices):
        labelled = np.zeros(len(y), dtype=bool)
        labelled[rows.kept] = True
        y = y[labelled]
    numbers = np.column_stack(whole("--score")) if scores else None
    [predicted] = whole("--prediction") or [None]

    def as_classes(written: Any, known: Any) -> pd.Categorical:
        """The classes that words spell. Other words follow those, as they are written."""
        find, words = labels.class_finder(known, exact_labels), list(written.categories)
        others = np.array(words, dtype=object)
        others[missing.among_text(words, keep_na=keep_na)] = None
        names = [b if a is None else a for a, b in zip(map(find, words), others, strict=True)]
        return labels.renamed(written, names, first=known)

    if not numeric:
        y = labels.without_unused(y)
        if classes is None:
            classes = labels.merge_labels(y, exact_labels, notices)[0].categories
        y = as_classes(y, pd.Index(classes).tolist())
        predicted = as_classes(predicted, y.categories.tolist()) if prediction else None
    named = labels.as_subgroups(dict(zip(columns["--by"], whole("--by"), strict=True)), missing)
    groups = None
    if group:
        groups = labels.as_groups(rows, columns["--group"][0], whole("--group")[0], missing)
    return PredictionRows(
        grid.name, y, predicted, numbers, named, groups, columns, notices, n_unlabelled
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

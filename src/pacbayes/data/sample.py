"""The training sample: checked rows and labels, and their split into reserved and certified."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from pacbayes.data.columns import Kind, as_table, as_text, column_kinds
from pacbayes.data.dask import open_on_cluster, to_memory
from pacbayes.data.rows import LocalRows, Rows, Table
from pacbayes.data.shuffle import Stream, keys, mix, shuffled_order
from pacbayes.data.survey import Survey, row_hashes, survey_rows
from pacbayes.wording import Note

MIN_DRAWS = 10
MAX_CLASSES = 1000

# How a model is trained: its shuffle, heuristics and learners. A saved model names its own.
RECIPE = 2


@dataclass(frozen=True, eq=False)
class Split:
    """Row numbers, in shuffled order. With groups, some rows are in neither part."""

    reserved: np.ndarray
    certified: np.ndarray

    @property
    def usable(self) -> np.ndarray:
        """All rows that a posterior may train on."""
        return np.concatenate([self.reserved, self.certified])


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows with labels. A *draw* is a group where there are groups, and otherwise a row."""

    rows: Rows
    kinds: np.ndarray
    classes: np.ndarray
    labels: np.ndarray  # indices into classes
    groups: np.ndarray | None  # numbered in order of first appearance
    seed: int  # for learners
    recipe: int = RECIPE

    @property
    def key(self) -> int:
        """What every draw that a theorem rests on starts from."""
        return self.seed

    @functools.cached_property
    def n_draws(self) -> int:
        return self.rows.n_rows if self.groups is None else int(self.groups.max()) + 1

    @functools.cached_property
    def survey(self) -> Survey:
        return survey_rows(self.rows, self.kinds, self.classes, self.labels, self.groups)

    @functools.cached_property
    def _layout(self) -> tuple[np.ndarray, np.ndarray]:
        """All rows, draw by draw in shuffled order, and where each draw starts."""
        order = shuffled_order(self.n_draws, self.key)
        if self.groups is None:
            return order, np.arange(self.n_draws + 1)
        place = np.argsort(order)[self.groups]
        member_keys = keys(self.key, Stream.GROUP_MEMBER, np.arange(len(place)))
        starts = np.concatenate([[0], np.cumsum(np.bincount(place))])
        return np.lexsort((member_keys, place)), starts

    def split(self, n_reserved: int) -> Split:
        """Reserve the first draws of the shuffled order, and certify one row of each other draw.

        A larger `n_reserved` only ever adds to the reserved rows.
        """
        if not 0 <= n_reserved < self.n_draws:
            raise ValueError(f"cannot reserve {n_reserved} of {self.n_draws} rows or groups")
        order, starts = self._layout
        return Split(order[: starts[n_reserved]], order[starts[n_reserved:-1]])

    def mask(self, numbers: np.ndarray) -> np.ndarray:
        """Row numbers as a mask over all rows."""
        mask = np.zeros(self.rows.n_rows, dtype=bool)
        mask[numbers] = True
        return mask

    def folds(self, numbers: np.ndarray, n_folds: int) -> np.ndarray:
        """A fold for each of these rows of a split, taken in turn. A group stays in one fold."""
        draws = np.arange(len(numbers))
        if self.groups is not None:
            draws = pd.factorize(self.groups[numbers])[0]
        return np.asarray(draws % n_folds)

    def facts(self) -> dict[str, Any]:
        """The fields of a certificate that describe the data."""
        n_rows = self.rows.n_rows
        return {
            "n_rows": n_rows,
            "n_groups": None if self.groups is None else self.n_draws,
            "baseline_error": (n_rows - int(np.bincount(self.labels).max())) / n_rows,
            "data_fingerprint": self.survey.fingerprint,
        }

    def independence(self) -> Note:
        return Note("independent-rows" if self.groups is None else "independent-groups")

    def check_trainable(self) -> None:
        """Raise ValueError if no classifier can be trained and certified on this sample."""
        if self.n_draws < MIN_DRAWS:
            counted = "rows" if self.groups is None else "groups"
            raise ValueError(
                f"too few {counted}: got {self.n_draws} sample(s), and a certificate needs at "
                f"least {MIN_DRAWS}"
            )
        n_classes = len(self.classes)
        if n_classes < 2:
            raise ValueError(
                f"the target has only one class ({as_text(self.classes[0])!r}), and a classifier "
                "needs two or more"
            )
        if n_classes > min(MAX_CLASSES, max(30, self.rows.n_rows // 2)):
            raise ValueError(
                f"the target has {n_classes:,} different values in {self.rows.n_rows:,} rows, so "
                "it looks continuous or like an id; group its values into classes"
            )


def content_keys(sample: Sample, numbers: np.ndarray) -> np.ndarray:
    """A hash of each of these rows' values and label."""
    hashes = row_hashes(sample.kinds, sample.rows.take(numbers))
    return mix(mix(hashes) + sample.labels[numbers].astype(np.uint64))


def open_rows(X: Any, *, texts_allowed: bool = False) -> tuple[Rows, Any]:
    """X as rows in blocks, and a table that shows its columns' names and kinds.

    A Dask collection stays on the cluster. Without a client there is only this process to hold it.
    """
    check = functools.partial(as_table, texts_allowed=texts_allowed)
    if opened := open_on_cluster(X, check):
        return opened
    table = check(to_memory(X))
    return LocalRows(table), table


def make_sample(
    rows: Rows, kinds_from: Any, y: Any, groups: Any, seed: int, recipe: int = RECIPE
) -> Sample:
    """Check labels and groups against the two results of `open_rows`.

    A user's X, y and groups must first go through `open_aligned`.
    """
    classes, labels = encode_labels(y)
    numbered = None if groups is None else _number_groups(groups)
    for name, values in (("y", labels), ("groups", numbered)):
        if values is not None and len(values) != rows.n_rows:
            raise ValueError(
                f"inconsistent numbers of samples: X has {rows.n_rows} rows, {name} {len(values)}"
            )
    kinds = column_kinds(kinds_from)
    if not isinstance(rows, LocalRows) and kinds_from.ndim == 2:
        kinds = _kinds_of_all_blocks(rows, kinds_from, kinds)
    return Sample(rows, kinds, classes, labels, numbered, seed, recipe)


def _kinds_of_all_blocks(rows: Rows, first_row: Table, kinds: np.ndarray) -> np.ndarray:
    """A column of Python objects has the kind that its blocks agree on, and otherwise is text."""
    dtypes = first_row.dtypes if isinstance(first_row, pd.DataFrame) else [first_row.dtype]
    untyped = np.broadcast_to([dtype == np.dtype(object) for dtype in dtypes], kinds.shape)
    if not untyped.any():
        return kinds
    found, filled = np.array(rows.map(_kinds_and_filled)).swapaxes(0, 1)
    for index in np.flatnonzero(untyped):
        seen = set(found[filled[:, index] > 0, index].tolist()) or {Kind.NUMBER}
        kinds[index] = seen.pop() if len(seen) == 1 else Kind.TEXT
    return kinds


def _kinds_and_filled(block: Table) -> tuple[np.ndarray, np.ndarray]:
    return column_kinds(block), np.asarray(np.any(pd.notna(block), axis=0))


def encode_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, in the type that they were given in, and each row's index into them."""
    if y is None:
        raise ValueError("this classifier requires y to be passed, but the target y is None")
    values = np.asarray(y)
    if values.dtype.kind in "US" and isinstance(y, list | tuple):
        given = np.asarray(y, dtype=object)  # NumPy would turn 1 and NaN into text
        values = values if all(isinstance(label, str | bytes) for label in given.flat) else given
    if values.ndim != 1:
        values = column_or_1d(values, warn=True)
    if pd.isna(values).any():
        row = int(np.flatnonzero(pd.isna(values))[0])
        raise ValueError(f"y has no label (NaN) in row {row}; leave out rows without a label")
    labels, found = pd.factorize(values)
    try:
        order = np.argsort(found)
    except TypeError:
        types = ", ".join(sorted({type(label).__name__ for label in found}))
        raise ValueError(f"y mixes labels of several types ({types}); use one type") from None
    classes = np.asarray(found, dtype=values.dtype)[order]
    for label in classes:
        if isinstance(label, complex | np.complexfloating):
            raise ValueError("Complex data not supported: y holds complex numbers")
        if isinstance(label, float | np.floating) and not np.isfinite(label):
            raise ValueError("y holds an infinity")
        if isinstance(label, float | np.floating) and not float(label).is_integer():
            raise ValueError(
                f"Unknown label type: the target is continuous (it holds {label}), and a "
                "classifier needs classes; group its values, or pass them as text"
            )
    return classes, np.argsort(order)[labels]


def _number_groups(groups: Any) -> np.ndarray:
    numbered = pd.factorize(column_or_1d(np.asarray(groups, dtype=object)))[0]
    if (numbered < 0).any():
        raise ValueError(f"row {int(np.argmin(numbered))} has no group; every row needs one")
    return np.asarray(numbered)

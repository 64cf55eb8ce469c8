"""A saved model together with the way to read tables for it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import pacbayes
from pacbayes.cli.failures import BadInput, about
from pacbayes.cli.printing import notices
from pacbayes.data.columns import Kind
from pacbayes.io.tables import Column, FileOptions, LabelledRows, TableFormat, read_labelled
from pacbayes.io.tables.errors import count, quote
from pacbayes.io.tables.inference import rough_spelling
from pacbayes.io.tables.labels import spellings_are_faithful
from pacbayes.io.tables.missing import Missing
from pacbayes.io.tables.names import by_position


@dataclass
class SavedModel:
    """A model file's estimator, and the format of its training table."""

    path: str
    estimator: Any
    format: TableFormat

    @classmethod
    def open(cls, path: str, jobs: int | None) -> "SavedModel":
        """Load a model, whether the command line or Python saved it."""
        try:
            estimator = pacbayes.load(path)
        except OSError as error:
            raise BadInput(
                f"{path}: it cannot be read ({str(error.strerror).lower()}). "
                "Give a model file written by `pacbayes fit -o`."
            ) from error
        estimator.n_jobs = jobs
        implied = implied_format(estimator)
        if not hasattr(estimator, "table_format_"):
            return cls(path, estimator, implied)
        with about(path):
            stored = TableFormat.from_dict(estimator.table_format_)
            if stored.sparse_width is None:
                fits = _names_and_kinds(stored) == _names_and_kinds(implied)
            else:
                fits = stored.sparse_width == estimator.n_features_in_
            if not fits:
                raise ValueError(
                    "its record of the training table does not match its columns. Fit it again"
                )
            classes = [str(label) for label in estimator.classes_.tolist()]
            if not spellings_are_faithful(stored.spellings, classes):
                raise ValueError(
                    "its record of the training table spells one label as another, so the "
                    "certificate would not be about what is printed. Fit it again"
                )
        return cls(path, estimator, stored)

    def inputs(self, X: Any) -> Any:
        """Return rows as the estimator expects them: without names, if it was fitted so."""
        if isinstance(X, pd.DataFrame) and not hasattr(self.estimator, "feature_names_in_"):
            return X.set_axis(range(X.shape[1]), axis=1)
        return X

    def read(
        self, path: str, options: FileOptions, target: str | None, group: str | None
    ) -> LabelledRows:
        """Read a labelled table as the training table was read, and print the notices."""
        table = read_labelled(path, self.format, self.estimator.classes_, options, target, group)
        notices(table.notices)
        return table

    def reads_like(self, other: "SavedModel") -> bool:
        """Whether a labelled table that was read for one model serves the other."""
        classes = [list(map(repr, model.estimator.classes_.tolist())) for model in (self, other)]
        return self.format == other.format and classes[0] == classes[1]

    def spell(self, labels: np.ndarray) -> list[str]:
        """Return labels as the training file wrote them."""
        codes, classes = pd.factorize(labels)
        words = [self.format.spellings.get(str(label), str(label)) for label in classes.tolist()]
        return list(np.array(words, dtype=object)[codes])


def _names_and_kinds(table_format: TableFormat) -> list[tuple[str, str]]:
    return [(column.name, column.kind) for column in table_format.features]


def _categories(estimator: Any) -> tuple[tuple[str, ...], ...]:
    return getattr(estimator._fitted.trained.encoder, "categories", ())


def implied_format(estimator: Any) -> TableFormat:
    """Return as much of a format as an estimator itself shows."""
    kinds = estimator._fitted.trained.encoder.kinds
    names = getattr(estimator, "feature_names_in_", None)
    if names is None and len(kinds) > 100_000:
        return TableFormat((), named=False, sparse_width=len(kinds))
    columns = tuple(
        Column(by_position(at) if names is None else names[at], Kind(kind).name.lower())
        for at, kind in enumerate(kinds)
    )
    # In Python, "?" is a category like any other.
    words = sorted({word for known in _categories(estimator) for word in known if word})
    words += [label for label in estimator.classes_.tolist() if isinstance(label, str)]
    marks = [word for word, gap in zip(words, Missing().among_text(words), strict=True) if gap]
    return TableFormat(columns, named=names is not None, not_missing=tuple(marks))


class UnseenCategories:
    """Counts the cells whose category a model has not learnt, to mention them once."""

    def __init__(self, model: SavedModel) -> None:
        texts = [column.name for column in model.format.features if column.kind == "text"]
        self.known = dict(zip(texts, _categories(model.estimator), strict=False))
        self.examples: dict[str, str] = {}
        self.n_cells = 0

    def add(self, X: Any) -> None:
        """Look at a batch of rows."""
        for name, known in self.known.items() if isinstance(X, pd.DataFrame) else ():
            unseen = X[name][X[name].notna() & ~X[name].isin(known)]
            if len(unseen):
                self.n_cells += len(unseen)
                self.examples.setdefault(name, _unseen_example(name, unseen.iloc[0], known))

    def notices(self) -> list[str]:
        """Return the notice, if there is cause for one."""
        if not self.n_cells:
            return []
        shown = list(self.examples.values())
        return [
            f"Categories that were unseen or rare in training fill {count(self.n_cells, 'cell')}, "
            f"such as {', '.join(shown[:5])}. They count as none of the known ones."
        ]


def _unseen_example(name: str, word: str, known: tuple[str, ...]) -> str:
    # Only a hint: respelling it would make a classifier other than the one that was certified.
    twins = [other for other in known if rough_spelling(other) == rough_spelling(word)]
    hint = f" (spell it {quote(twins[0])} if that is meant)" if twins else ""
    return f"{quote(word)} in {quote(name)}{hint}"

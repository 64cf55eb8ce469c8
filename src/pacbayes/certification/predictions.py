"""From the labels, predictions and scores that users give to `Outcomes`."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pacbayes.certification.request import Questions, Request
from pacbayes.data.columns import as_text
from pacbayes.data.labels import class_indices, encode_labels, factorized
from pacbayes.data.subgroups import natural_order
from pacbayes.outcomes import NO_CLASS, Outcomes
from pacbayes.wording import Note

_ZERO_ONE = ({"0", "1"}, {"-1", "1"}, {"False", "True"})


def is_regression(request: Request, y: Any) -> bool:
    """A user's own loss is about a regression where the labels are not whole numbers."""
    if len(request.reads("either")) < len(request.all_metrics):
        return bool(request.reads("numbers"))
    values = np.asarray(y)
    return values.dtype.kind == "f" and bool((values % 1 != 0).any())


def one_column(values: Any, n_rows: int | None, what: str) -> Any:
    """One value a row, left as it is if pandas holds it."""
    if not isinstance(values, pd.Series | pd.Categorical):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.ndim != 1:
        hint = "; pass probabilities as scores=" * (what == "predictions")
        raise ValueError(f"{what} must hold one value a row, not the shape {values.shape}{hint}")
    if n_rows not in (None, len(values)):
        raise ValueError(
            f"inconsistent numbers of samples: y has {n_rows} rows, {what} {len(values)}"
        )
    return values


def _numbers(values: Any, n_rows: int | None, what: str) -> np.ndarray:
    column = one_column(values, n_rows, what)
    try:
        if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
            return column.astype(np.float64, copy=False)
        return np.asarray(pd.to_numeric(pd.Series(column)).to_numpy(np.float64, na_value=np.nan))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{what} must hold numbers: {error}") from None


def read_labels(y: Any, request: Request, classes: Any, known: Any = ()) -> tuple[Any, np.ndarray]:
    """The classes, or None for a regression, and each row's label.

    `classes` fixes the set. `known` are a model's, from which the positive class may come.
    """
    if np.shape(y)[:1] == (0,):
        raise ValueError("there are no test rows")
    if is_regression(request, y):
        values = _numbers(y, None, "y")
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            raise ValueError(f"y has no finite value in row {row}; leave out rows without one")
        return None, values
    found, labels = encode_labels(y, classes)
    positive = np.array([request.positive], dtype=object)
    if request.positive is not None and len(known) and class_indices(positive, found)[0] < 0:
        places = class_indices(positive, known)
        found = np.append(found.astype(object), known[places[places >= 0]])
    order = sorted(range(len(found)), key=lambda index: natural_order(found[index]))
    return found[order], np.argsort(order).astype(np.int32)[labels]


def read_outcomes(
    questions: Questions, labels: np.ndarray, predictions: Any, scores: Any, known: Any = ()
) -> Outcomes:
    """The outcomes of all rows. A matrix of scores has a column for each of the `known` classes."""
    classes, n_rows = questions.classes, len(labels)
    subgroups = None if questions.subgroups is None else questions.subgroups.codes
    if predictions is not None and classes is None:
        predictions = _numbers(predictions, n_rows, "predictions")
    elif predictions is not None and classes is not None:
        predictions = one_column(predictions, n_rows, "predictions")
        for value in factorized(predictions)[1]:
            if (
                isinstance(value, numbers.Real)
                and value % 1
                and as_text(value) not in map(as_text, classes)
            ):
                raise ValueError(
                    f"the predictions hold {value:.4g}, which is no label: they look like "
                    "probabilities, scores or a regression's. Turn them into labels, or pass them "
                    "to certify_predictions as scores= with a requirement"
                )
        predictions = class_indices(predictions, classes)
    columns = {} if scores is None else _read_scores(questions, scores, n_rows, known)
    if len(columns) == 2 == questions.n_classes:  # one says it all, in whatever form they came
        kept = 1 if questions.positive is None else questions.positive
        columns = {kept: columns[kept]}
    return Outcomes(classes, labels, predictions, columns, subgroups)


def _read_scores(questions: Questions, scores: Any, n_rows: int, known: Any) -> dict[int, Any]:
    classes = questions.classes
    if classes is None:
        raise ValueError("a regression has no scores; pass its values as predictions")
    if isinstance(scores, Mapping):
        scores = pd.DataFrame(scores)
    if isinstance(scores, pd.DataFrame) and scores.shape[1] > 1:
        places = class_indices(scores.columns.to_numpy(), classes)
        if set(places.tolist()) >= set(range(len(classes))):
            known = scores.columns.to_numpy()
    if np.ndim(scores) == 2 and np.shape(scores)[1] > 1:
        matrix = np.asarray(scores)
        # In scikit-learn's order, which sorts texts by their spelling.
        names = np.asarray(known) if len(known) else np.sort(classes)
        if matrix.shape[1] != len(names):
            raise ValueError(
                f"scores has {matrix.shape[1]} columns for {len(names)} classes; give one for each "
                "in sorted order, and name any class that no row has in classes="
            )
        places = class_indices(names, classes)
        return {
            int(place): _numbers(matrix[:, column], n_rows, "scores")
            for column, place in enumerate(places)
            if place != NO_CLASS
        }
    values = _numbers(scores, n_rows, "scores")
    if len(known) == 2:  # a decision function, which favours the second class
        places = class_indices(known, classes).tolist()
        return {p: sign * values for p, sign in zip(places, (-1, 1), strict=True) if p != NO_CLASS}
    if questions.positive is not None:
        return {questions.positive: values}
    if {as_text(label) for label in classes} in _ZERO_ONE:
        return {1: values}
    raise ValueError("say which class a high score stands for, with positive= (--positive)")


def prediction_notices(
    outcomes: Outcomes, predictions: Any, name: str, known: Any = ()
) -> tuple[Note, ...]:
    """Signs that predictions which count as wrong are missing, or are spelt unlike the labels."""
    notices = [
        Note("missing-scores", rows=int(count))
        for count in [max((np.isnan(c).sum() for c in outcomes.scores.values()), default=0)]
        if count
    ]
    if outcomes.predictions is None:
        return tuple(notices)
    if outcomes.classes is None:
        missing = int(np.isnan(outcomes.predictions).sum())
        return (Note("missing-predictions", rows=missing),) if missing else ()
    classes = outcomes.classes
    unknown = class_indices(classes, np.asarray(known)) < 0 if len(known) else None
    if unknown is not None and unknown.all():
        label, like = repr(as_text(classes[0])), repr(as_text(known[0]))
        return (*notices, Note("no-label-known", label=label, model=name, known=like))
    odd = one_column(predictions, None, "predictions")[outcomes.predictions == NO_CLASS]
    codes, values = factorized(odd)
    if missing := int((codes < 0).sum()):
        notices.append(Note("missing-predictions", rows=missing))
    # A model may know more classes than these rows have, as it must if they have only one.
    if len(classes) == 1 and len(odd) < len(outcomes):
        return tuple(notices)
    if len(values) and (
        unknown is None or unknown.any() or (class_indices(values, known) < 0).any()
    ):
        example = as_text(values[np.bincount(codes[codes >= 0]).argmax()])
        labels = ", ".join(repr(as_text(label)) for label in classes[:5]) + ", …" * (
            len(classes) > 5
        )
        notices.append(
            Note(
                "unknown-predictions",
                rows=len(codes) - missing,
                model=name,
                example=f"{example!r:.60}",
                labels=labels,
            )
        )
    return tuple(notices)

"""Certificates and comparisons for models that are already fitted, from rows they never saw."""

from __future__ import annotations

import warnings
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_regressor
from sklearn.pipeline import Pipeline

from pacbayes._core import checks
from pacbayes._core.fingerprints import model_fingerprint
from pacbayes._core.records import Foreign
from pacbayes.certificate import Certificate, CertificateWarning, issue
from pacbayes.certification.circumstances import order_notices
from pacbayes.certification.estimator import CertifiedEstimator
from pacbayes.certification.overlap import check_unseen
from pacbayes.data.columns import as_text
from pacbayes.data.dask import open_aligned, to_memory
from pacbayes.data.sample import (
    Sample,
    make_sample,
    open_rows,
)
from pacbayes.metrics import Error
from pacbayes.outcomes import Outcomes
from pacbayes.predictors.foreign import class_indices, predicted_labels
from pacbayes.wording import Note

_SEED = 0  # of the one row that counts in each group


def certify(model: Any, X: Any, y: Any, delta: float = 0.05, groups: Any = None) -> Certificate:
    """Bound the error of a fitted model, from its errors on rows that it never saw.

    Parameters
    ----------
    model : any fitted classifier
        All it needs is `predict`.
    X : whatever `model.predict` takes
        Rows that played no part in training, tuning or choosing the model.
    y : array of shape (n_rows,)
        Their labels. One that the model does not know counts as an error.
    delta : float, default=0.05
        The chance that the guarantee fails.
    groups : array of shape (n_rows,), optional
        Who or what each row comes from. One random row of each group counts, and the model must
        have seen no row of these groups.

    Returns
    -------
    Certificate
        Its bound is the binomial tail inversion (Clopper-Pearson) of the errors.

    Raises
    ------
    ValueError
        If the model is a pacbayes model, and these are largely the rows that it was trained on.
    """
    checks.check_delta(delta)
    sample, (outcomes,), notices = _test({"the model": model}, X, y, groups)
    if isinstance(model, CertifiedEstimator):
        predictor, fingerprint = model.certificate_.predictor, model_fingerprint(model._fitted)
    else:
        predictor = f"your {type(model).__name__}"
        fingerprint = model_fingerprint(Foreign("estimator", model))
    unseen = (Note("unseen-groups"),) * (groups is not None) + (Note("unseen-rows"),)
    return issue(
        Error().claim(outcomes),
        predictor=predictor,
        assumptions=(sample.independence(), *unseen),
        notices=notices,
        delta=delta,
        method="test set",
        n_reserved=0,
        seed=None if groups is None else _SEED,
        model_fingerprint=fingerprint,
        **sample.facts(),
    )


def _test(
    models: dict[str, Any], X: Any, y: Any, groups: Any
) -> tuple[Sample, list[Outcomes], tuple[str, ...]]:
    """The test rows, each model's outcomes on the counted ones, and the notices."""
    for name, model in models.items():
        if not hasattr(model, "predict") or isinstance(model, type):
            raise ValueError(f"{name} must be a fitted classifier, not {model!r:.60}")
        if isinstance(model, BaseEstimator) and is_regressor(model):
            raise ValueError(f"{name} must be a classifier, and {type(model).__name__} is not one")
    # In memory, so that each model gets these very rows.
    X, (y, groups) = open_aligned(to_memory, X, fetch=True, y=y, groups=groups)
    sample = _open_sample(X, y, groups)
    counted, outcomes = sample.split(0).certified, []
    notices = order_notices(X, y, groups) + sample.survey.notices
    for name, model in models.items():
        predicted = predicted_labels(model, _own_copy(X, model), sample.rows.n_rows)
        notices += _check_overlap(model, name, sample, X, y, groups)
        indices = class_indices(predicted, sample.classes)
        outcomes.append(Outcomes(sample.classes, sample.labels[counted], indices[counted]))
        known = np.asarray(getattr(model, "classes_", sample.classes))
        unknown = sample.classes[class_indices(sample.classes, known) < 0]
        if len(unknown) == len(sample.classes):
            label, like = repr(as_text(unknown[0])), repr(as_text(known[0]))
            notices += (Note("no-label-known", label=label, model=name, known=like),)
    for notice in notices:
        warnings.warn(notice, CertificateWarning, stacklevel=3)
    return sample, outcomes, notices


def _own_copy(X: Any, model: Any) -> Any:
    """Another library's model may work in place, and spoil the rows for the next."""
    return X if isinstance(model, CertifiedEstimator) or not hasattr(X, "copy") else X.copy()


def _open_sample(X: Any, y: Any, groups: Any) -> Sample:
    """The rows as a sample. Rows that are no table's, such as images, are known by their hashes."""
    if np.shape(y)[:1] == (0,):
        raise ValueError("there are no test rows")
    try:
        sample = make_sample(*open_rows(X, texts_allowed=True), y, groups, _SEED)
        sample.survey  # noqa: B018  (it refuses infinities, which other models may take)
    except (ValueError, TypeError):
        if not (isinstance(X, list | tuple | np.ndarray | pd.Series | pd.DataFrame) and len(X)):
            raise
        rows = X.to_numpy() if isinstance(X, pd.DataFrame) else X
        hashes = [joblib.hash(row) for row in rows]
        sample = make_sample(*open_rows(hashes, texts_allowed=True), y, groups, _SEED)
    return sample


def _check_overlap(
    model: Any, name: str, sample: Sample, X: Any, y: Any, groups: Any
) -> tuple[str, ...]:
    """Only our own models remember their training rows, also inside a search or a pipeline."""
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, Pipeline) and isinstance(model[-1], CertifiedEstimator):
        if len(model) > 1:
            sample = _open_sample(model[:-1].transform(X), y, groups)
        model = model[-1]
    if not isinstance(model, CertifiedEstimator):
        return ()
    return check_unseen(model._fitted.row_sketch, model.certificate_, sample, name)

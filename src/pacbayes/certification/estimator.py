"""What all certified estimators share: one path from rows to a model to its certificate."""

from __future__ import annotations

import abc
import contextlib
import copy
import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted, validate_data

from pacbayes._core import checks
from pacbayes._core.fingerprints import model_fingerprint
from pacbayes._core.parallel import threads
from pacbayes._core.progress import Stage, listen, print_progress
from pacbayes.certificate import Certificate, CertificateWarning, issue
from pacbayes.certification.circumstances import call_notices, order_notices
from pacbayes.certification.guards import preprocessor_notices
from pacbayes.certification.model import Measurement, ModelState, TrainingResult, map_encoded
from pacbayes.data.dask import open_aligned
from pacbayes.data.rows import Matrix, Rows, Table
from pacbayes.data.sample import Sample, make_sample, open_rows
from pacbayes.features.encoding import ForeignEncoder
from pacbayes.features.kernels import frozen_function
from pacbayes.migrations import recognised
from pacbayes.wording import Note


class CertifiedEstimator(ClassifierMixin, BaseEstimator, abc.ABC):
    """A subclass trains in `_train`, and says in `_measure` what the result does on the rows.

    `_measure` sees only the stored arrays, so `fit` and `verify` run the very same code.
    """

    delta: float
    preprocessor: Any
    random_state: Any
    n_jobs: int | None
    verbose: int
    # Subclasses that take these arguments keep the defaults, which older pickles lack.
    metrics: Any = None
    positive: Any = None
    require: Any = None
    classes: Any = None
    certificate_: Certificate

    @abc.abstractmethod
    def _check_settings(self) -> None:
        """Raise ValueError for a bad argument of the subclass."""

    @abc.abstractmethod
    def _train(self, sample: Sample) -> TrainingResult:
        """Reserve rows and call the solvers."""

    @abc.abstractmethod
    def _measure(self, sample: Sample, trained: TrainingResult) -> Measurement:
        """The theorem's inputs, computed afresh in float64 on the certified rows."""

    def _takes_texts(self) -> bool:
        """Whether X may be a plain list of texts, for a user's own vectoriser."""
        return not (self.preprocessor is None or isinstance(self.preprocessor, str))

    def _method_name(self) -> str:
        return type(self).__name__

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train the classifier and certify it.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
            Raw values. Scaling them on these rows beforehand voids the guarantee.
        y : array of shape (n_rows,)
            Labels of any one type.
        groups : array of shape (n_rows,), optional
            Who or what each row comes from, where one source gives several rows. The guarantee
            is then on a random row of a new group.
        """
        return self._fit(X, y, groups)

    def _fit(
        self,
        X: Any,
        y: Any,
        groups: Any,
        *,
        notices: Sequence[str] = (),
        train: Callable[[Sample], TrainingResult] | None = None,
    ) -> Self:
        """`fit`, with the caller's own notices, and a stand-in for `_train`."""
        self._check_all_settings()
        seed = checks.draw_seed(self.random_state)
        for name in [name for name in vars(self) if name.endswith("_") or name == "_fitted"]:
            delattr(self, name)  # a failed fit must not leave an old certificate behind
        progress = listen(print_progress) if self.verbose else contextlib.nullcontext()
        with threads(self.n_jobs), progress:
            opener = functools.partial(self._open, reset=True)
            opened, (y, groups) = open_aligned(opener, X, y=y, groups=groups)
            sample = make_sample(*opened, y, groups, seed)
            sample.check_trainable()
            sketch = sample.survey.sketch
            trained = (train or self._train)(sample)
            names = getattr(self, "feature_names_in_", None)
            names = None if names is None else tuple(names)
            notices = tuple(map(str, (*notices, *call_notices(self), *order_notices(X, y, groups))))
            fitted = ModelState(
                trained, sample.classes, names, seed, sketch, notices, sample.recipe
            )
            Stage("Certifying")
            self._restore(fitted, self._certify(sample, fitted))
        for notice in self.certificate_.notices:
            warnings.warn(notice, CertificateWarning, stacklevel=3)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row. This is the classifier that `certificate_.bound` is about."""
        check_is_fitted(self)
        fitted = self._fitted
        return np.asarray(fitted.classes[self._apply(fitted.trained.predictor.predict, X)])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of these rows that `predict` gets right. It is no guarantee; see `certify`."""
        predicted, (y, weights) = open_aligned(self.predict, X, y=y, sample_weight=sample_weight)
        return float(accuracy_score(y, predicted, sample_weight=weights))

    def _check_all_settings(self) -> None:
        checks.check_delta(self.delta)
        checks.require(
            self.n_jobs is None or (checks.is_integer(self.n_jobs) and self.n_jobs != 0),
            "n_jobs",
            self.n_jobs,
            "None or an integer other than 0",
        )
        checks.require(
            self.preprocessor is None
            or checks.is_option(self.preprocessor, "auto")
            or all(hasattr(self.preprocessor, name) for name in ("fit", "transform", "get_params")),
            "preprocessor",
            self.preprocessor,
            '"auto", None or a scikit-learn transformer',
        )
        self._check_settings()

    def _open(self, X: Any, *, reset: bool) -> tuple[Rows, Table]:
        """The rows of X, after recording or checking its columns."""
        rows, table = open_rows(X, texts_allowed=self._takes_texts())
        if table.ndim == 2:
            validate_data(self, table, reset=reset, skip_check_array=True)
        return rows, table

    def _apply(self, function: Callable[[Matrix], np.ndarray], X: Any) -> np.ndarray:
        """A row-wise function of the encoded rows of X."""
        with threads(self.n_jobs):
            rows, _ = self._open(X, reset=False)
            return np.concatenate(map_encoded(rows, self._fitted.trained.encoder, function))

    def _certify(self, sample: Sample, fitted: ModelState) -> Certificate:
        """The certificate that these arrays earn on these rows."""
        trained = fitted.trained
        measured = self._measure(sample, trained)
        assumptions = [sample.independence(), Note("raw-rows"), Note("one-attempt")]
        notices: tuple[str, ...] = tuple(map(recognised, fitted.notices)) + sample.survey.notices
        if isinstance(trained.encoder, ForeignEncoder):
            assumptions.append(Note("row-wise-preprocessor"))
            notices += preprocessor_notices(self.preprocessor, trained.encoder, sample)
        return issue(
            measured.claim,
            predictor=measured.predictor,
            assumptions=(*assumptions, *measured.assumptions),
            notices=notices + measured.notices,
            delta=float(self.delta),
            method=self._method_name(),
            n_reserved=len(sample.split(trained.n_reserved).reserved),
            seed=fitted.seed,
            model_fingerprint=model_fingerprint(fitted),
            **sample.facts(),
        )

    def _restore(self, fitted: ModelState, certificate: Certificate) -> None:
        """Take on a fitted state, from `fit` or from a model file."""
        self._fitted = fitted
        self._fitted_settings = {
            name: frozen_function(value) if callable(value) else clone(value, safe=False)
            for name, value in self.get_params(deep=False).items()
        }
        self.certificate_ = certificate
        self.classes_ = fitted.classes.copy()
        self.n_features_in_ = len(fitted.trained.encoder.kinds)
        if fitted.feature_names is not None:
            self.feature_names_in_ = np.array(fitted.feature_names, dtype=object)

    def _as_fitted(self) -> Self:
        """A shallow copy with the settings of the last fit, whatever `set_params` did since."""
        check_is_fitted(self)
        return copy.copy(self).set_params(**self._fitted_settings)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.preprocessor is not None
        return tags

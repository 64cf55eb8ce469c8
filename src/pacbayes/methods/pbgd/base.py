"""What PBGD1, PBGD2 and PBGD3 share: a Gaussian posterior, its predictions and its certificate."""

from __future__ import annotations

import functools
import math
import warnings
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtr
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from pacbayes._core import checks
from pacbayes.certification.estimator import CertifiedEstimator
from pacbayes.certification.model import Measurement, TrainingResult, map_encoded
from pacbayes.claims import Claim, DeltaShare
from pacbayes.data.rows import Matrix
from pacbayes.data.sample import Sample
from pacbayes.features.bases import Basis, Columns, Landmarks
from pacbayes.features.choice import learn_encoder, small_reserve
from pacbayes.features.encoding import Encoder
from pacbayes.methods.pbgd.descent import Status
from pacbayes.methods.pbgd.design import Design, FeatureSettings
from pacbayes.methods.pbgd.evidence import GaussianEvidence
from pacbayes.predictors.linear import LinearPredictor, class_signs, decide
from pacbayes.wording import Note

# Added to θ in the empirical loss, to cover rounding in the scores whose sign `predict` takes.
_SCORE_ROUNDING = 1e-7


@dataclass(frozen=True, eq=False)
class Vectors:
    """One vector in a feature space for each classifier."""

    basis: Basis
    weights: np.ndarray
    intercepts: np.ndarray

    def used(self, *others: np.ndarray) -> np.ndarray:
        """The coordinates worth storing: all, but for landmarks without weight."""
        used = np.asarray(np.vstack([self.weights, *others]).any(axis=0))
        used[0 if isinstance(self.basis, Landmarks) else slice(None)] = True
        return used

    def predictor(
        self, n_classes: int, constant: float, used: np.ndarray | None = None
    ) -> LinearPredictor:
        used, basis = self.used() if used is None else used, self.basis
        if isinstance(basis, Landmarks):
            basis = Landmarks(basis.kernel, basis.rows[used])
        weights = np.ascontiguousarray(self.weights[:, used])
        return LinearPredictor(n_classes, basis, weights, self.intercepts, constant)


def restart_count(n_restarts: Any) -> int | None:
    """The `n_restarts` argument as a count, or None for the published numbers."""
    if checks.is_option(n_restarts, "auto"):
        return None
    valid = checks.is_integer(n_restarts) and n_restarts >= 0
    checks.require(valid, "n_restarts", n_restarts, '"auto" or an integer, at least 0')
    return int(n_restarts)


def _block_scores(predictor: LinearPredictor, rows: Matrix, wanted: np.ndarray) -> np.ndarray:
    """w·φ(x)/‖φ(x)‖ of shape (classifiers, wanted rows); NaN where φ(x) = 0."""
    if not wanted.any():
        return np.empty((len(predictor.weights), 0))
    if isinstance(predictor.basis, Columns):  # scoring a row costs less than copying it
        return predictor.standard_scores(rows)[wanted].T
    return predictor.standard_scores(rows[wanted]).T


def _block_losses(
    predictor: LinearPredictor,
    shifts: np.ndarray,
    rows: Matrix,
    labels: np.ndarray,
    wanted: np.ndarray,
) -> np.ndarray:
    """Each classifier's summed Gibbs loss Φ(margin − shift), with 1 where φ(x) = 0."""
    signs = class_signs(labels[wanted], predictor.n_classes)
    losses = ndtr(shifts[:, None] - signs * _block_scores(predictor, rows, wanted))
    return np.asarray(np.nan_to_num(losses, nan=1.0).sum(axis=1))


def scores_on(
    sample: Sample, numbers: np.ndarray, encoder: Encoder, predictor: LinearPredictor
) -> np.ndarray:
    """w·φ(x)/‖φ(x)‖ for these rows, in the order given, as a solver wants it."""
    function = functools.partial(_block_scores, predictor)
    parts = map_encoded(sample.rows, encoder, function, sample.mask(numbers))
    return np.nan_to_num(np.concatenate(parts, axis=1)[:, np.argsort(np.argsort(numbers))])


def _divergences(predictor: LinearPredictor, evidence: GaussianEvidence) -> np.ndarray:
    """KL = ‖w − w_prior‖²/2 for each classifier, rounded up."""
    weights, intercepts = predictor.weights, predictor.intercepts
    if evidence.prior_weights is not None:
        if evidence.prior_weights.shape != weights.shape:
            raise ValueError("the prior's weights do not match the model's")
        weights, intercepts = (
            weights - evidence.prior_weights,
            intercepts - evidence.prior_intercepts,
        )
    return np.asarray((predictor.basis.weight_norms(weights) + intercepts**2) * (0.5 + 1e-10))


class PBGD(CertifiedEstimator):
    """The posterior is N(w, I) over linear classifiers in a feature space; `predict` uses w."""

    _auto_widths: ClassVar[tuple[float, ...]]

    kernel: Any
    gamma: Any
    degree: int
    coef0: float
    feature_range: Any
    fit_intercept: bool
    margin: float | str
    max_iter: int

    @property
    def _features(self) -> FeatureSettings:
        return FeatureSettings(
            self.kernel, self.gamma, self.degree, self.coef0, self.feature_range, self._auto_widths
        )

    @property
    def _constant(self) -> float:
        """The constant feature. Beside an RBF kernel's unit vectors, 1 would double the KL."""
        return (0.4 if self.kernel == "rbf" else 1.0) if self.fit_intercept else 0.0

    def _check_settings(self) -> None:
        self._features.check()
        checks.require(
            checks.is_option(self.margin, "auto")
            or (checks.is_number(self.margin) and float(self.margin) >= 0),
            "margin",
            self.margin,
            '"auto" or a number, at least 0',
        )
        is_flag = isinstance(self.fit_intercept, bool | np.bool_)
        checks.require(is_flag, "fit_intercept", self.fit_intercept, "True or False")
        checks.check_count("max_iter", self.max_iter, 1)

    def _choices(self) -> tuple[DeltaShare, ...]:
        """The choices of prior that are made on certified rows."""
        return (DeltaShare("the choice of kernel width", self._features.n_maps),)

    def _account(self, sample: Sample) -> tuple[DeltaShare, ...]:
        n_classes = len(sample.classes)
        classes = DeltaShare("the classes, one against the rest", n_classes if n_classes > 2 else 1)
        return (classes, *self._choices())

    def _theorem_delta(self, sample: Sample) -> float:
        return self.delta / math.prod(share.ways for share in self._account(sample))

    def _zero_prior_margin(self, n_certified: int) -> float:
        """θ. More rows afford a longer w, and so a wider margin."""
        if not isinstance(self.margin, str):
            return float(self.margin)
        return round(max(0.8, 0.2 * math.log10(n_certified) + 0.2), 1)

    def _n_reserved(self, sample: Sample) -> int:
        needs_rows = self.preprocessor is not None or self._features.learns
        return small_reserve(sample.n_draws) if needs_rows else 0

    def _zero_prior_design(self, sample: Sample) -> tuple[int, Encoder, list[Any]]:
        """How many draws to reserve, and the encoder and feature maps learnt on them."""
        features, n_reserved = self._features, self._n_reserved(sample)
        reserved = sample.split(n_reserved).reserved
        encoder = learn_encoder(self.preprocessor, sample, reserved, features.scalings)
        return n_reserved, encoder, features.maps(sample, reserved, encoder)

    @staticmethod
    def _tolerance(design: Design) -> float:
        """The share of the objective that may be left ungained; steps on few rows are cheap."""
        return 1e-10 if len(design.numbers) <= 500 else 1e-5 if design.dual else 1e-4

    def _warn_if_early(self, status: Status) -> None:
        if not status.converged:
            warnings.warn(
                f"The solver stopped early (max_iter={self.max_iter}). The certificate holds, "
                "but a larger max_iter may tighten it.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _measure(self, sample: Sample, trained: TrainingResult) -> Measurement:
        predictor, evidence = trained.predictor, trained.evidence
        if not (isinstance(predictor, LinearPredictor) and isinstance(evidence, GaussianEvidence)):
            raise ValueError("the model is not a linear classifier with a Gaussian prior")
        if evidence.margins.shape != predictor.intercepts.shape:
            raise ValueError("the margins do not match the classifiers")
        certified = sample.split(trained.n_reserved).certified
        if trained.n_reserved != self._n_reserved(sample):
            raise ValueError("the number of reserved rows is not the one that the settings fix")
        self._check_evidence(evidence, len(certified))
        function = functools.partial(_block_losses, predictor, evidence.margins + _SCORE_ROUNDING)
        losses = map_encoded(
            sample.rows, trained.encoder, function, sample.labels, sample.mask(certified)
        )
        risks = np.minimum(1.0, sum(losses) / len(certified))
        divergences = _divergences(predictor, evidence)
        theorem, parameters = "langford-seeger", {"margin": evidence.margins}
        if evidence.costs is not None:
            theorem, parameters = "catoni", parameters | {"C": evidence.costs}
        if len(risks) == 1:
            rule = "the sign of a linear function"
            parameters = {name: values[0] for name, values in parameters.items()}
        else:
            rule = f"the largest of {len(risks)} linear functions"
            theorem += "-one-against-rest"
            parameters |= {"risk": risks, "kl": divergences}
        claim = Claim(
            theorem=theorem,
            n=len(certified),
            empirical_risk=float(risks.sum()),
            kl=float(divergences.sum()),
            parameters=parameters,
            delta_account=self._account(sample),
        )
        assumptions = (Note("true-kernel"),) * callable(self.kernel)
        return Measurement(f"{rule} of {predictor.basis}", claim, assumptions)

    def _check_evidence(self, evidence: GaussianEvidence, n_certified: int) -> None:
        """Raise ValueError where stored evidence departs from what the settings fix."""
        if evidence.prior_weights is not None or evidence.costs is not None:
            raise ValueError("this method has a zero prior and the Langford-Seeger bound")
        if (evidence.margins != self._zero_prior_margin(n_certified)).any():
            raise ValueError("the stored margin is not the one that the settings fix")

    @property
    def _linear(self) -> Any:
        return self._fitted.trained.predictor

    def decision_function(self, X: Any) -> np.ndarray:
        """w·φ(x): a column for each class, or for two classes one score that favours the second."""
        check_is_fitted(self)
        scores = self._apply(self._linear.scores, X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_gibbs(self, X: Any, random_state: Any = None) -> np.ndarray:
        """Classify each row by a fresh draw from the posterior, as `gibbs_bound` assumes."""
        check_is_fitted(self)
        scores = self._apply(self._linear.standard_scores, X)
        scores += np.random.default_rng(checks.draw_seed(random_state)).normal(size=scores.shape)
        return np.asarray(self._fitted.classes[decide(np.nan_to_num(scores))])

    @property
    def coef_(self) -> np.ndarray:
        """The weights of the preprocessed columns, or of the stumps: a row for each classifier."""
        if isinstance(self._linear.basis, Landmarks):
            raise AttributeError("coef_ exists for linear and stump models; see dual_coef_")
        return np.array(self._linear.weights)

    @property
    def dual_coef_(self) -> np.ndarray:
        """The weights of a kernel model's stored rows: a row for each classifier."""
        if not isinstance(self._linear.basis, Landmarks):
            raise AttributeError("dual_coef_ exists for kernel models; see coef_")
        return np.array(self._linear.weights)

    @property
    def intercept_(self) -> np.ndarray:
        """Each classifier's intercept."""
        return np.asarray(self._linear.constant * self._linear.intercepts)

    @property
    def n_iter_(self) -> int:
        """The most steps that the solver took to reach one of the classifiers."""
        return int(self._fitted.trained.evidence.steps)  # type: ignore[union-attr]

    @property
    def gamma_(self) -> float:
        """The width of the RBF or polynomial kernel that was chosen."""
        return float(self._linear.basis.kernel.gamma)

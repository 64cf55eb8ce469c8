"""Voters trained on small subsets and weighted by the bound (Thiemann et al., 2017)."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from pacbayes._core import checks
from pacbayes._core.progress import Stage
from pacbayes.certificate import Certificate
from pacbayes.certification.guards import check_estimator, depends_on_batch
from pacbayes.certification.model import Measurement, ModelState, TrainingResult
from pacbayes.claims import DeltaShare
from pacbayes.data.rows import LocalRows, in_runs
from pacbayes.data.sample import Sample
from pacbayes.features.choice import learn_encoder, small_reserve
from pacbayes.features.encoding import Encoder
from pacbayes.methods.votes import voting
from pacbayes.methods.votes.evidence import SubsampleBoard
from pacbayes.methods.votes.subsets import SUBSETS, Subsets, plan_subsets
from pacbayes.methods.votes.trained_voters import (
    TrainedCopies,
    TrainedSvms,
    TrainedVoters,
    encoded_rows,
)
from pacbayes.methods.votes.voting import CertifiedVote, Scores
from pacbayes.predictors.foreign import IntactEncoder
from pacbayes.predictors.svm_voters import SvmVoters
from pacbayes.predictors.vote import Voters, WeightedVote
from pacbayes.wording import Note

_TRIAL_ROWS = 8192


class _Option(NamedTuple):
    """One size to try, and the count of rows that the weighting's theorem takes there."""

    subsets: Subsets
    n: int


class _Attempt(NamedTuple):
    merit: tuple[float, float]  # smaller is better
    option: _Option
    candidates: TrainedVoters
    scores: Scores


class SubsampleEnsemble(CertifiedVote):
    """A weighted vote of classifiers that each train on a few rows and are scored on the rest.

    Parameters
    ----------
    estimator : scikit-learn classifier, optional
        The voter. Each copy is given only its own rows. By default a small RBF SVM that
        takes its width from those rows. Only the default can go in a model file.
    n_estimators : int, optional
        The voters trained at each size. By default one for each row, capped so that the work
        grows no faster than the rows. With folds and `subsample_size="auto"`, the number of
        folds (5 by default).
    subsample_size : int, float or "auto", default="auto"
        The rows that each voter trains on, as a count or a share. "auto" tries up to four sizes,
        the largest being half of the rows or 4,096, and splits δ among them.
    subsets : {"random", "k-fold", "inverse-k-fold"}, default="random"
        Whether a voter trains on a random subset, on all rows but one fold, or on one fold.
    weighting : {"lambda", "tandem", "uniform", "best"}, default="lambda"
        "lambda" minimises the PAC-Bayes-λ bound and "uniform" weights all voters equally; both
        are certified by the first-order bound. "tandem" minimises the tandem bound, which rewards
        voters that err on different rows. "best" keeps one voter, under a binomial bound.
    delta : float, default=0.05
        The probability that the guarantee fails.
    preprocessor : "auto", None or a transformer, default="auto"
        "auto" imputes, encodes and scales. It, or a transformer, is fitted on about 2√n reserved
        rows, which train voters but never validate them. None reserves no row and changes
        nothing; nor does "auto" if `estimator` is a Pipeline, which prepares its own rows.
    random_state : int, RandomState, Generator or None
        Decides the reserved rows and the subsets.
    n_jobs : int, optional
        Threads. The result does not depend on it.
    verbose : int, default=0
        Whether to print each stage.

    Attributes
    ----------
    certificate_ : Certificate
        The guarantee on `predict`.
    subsample_size_ : int
        The rows that each voter trained on.
    weights_ : ndarray of shape (n_voters,)
        The weight of every voter trained at that size. Those with none were dropped.
    validation_losses_ : ndarray of shape (n_voters,)
        Each voter's error on the certified rows that it did not train on.
    n_validation_ : int
        How many such rows each voter has.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int | None = None,
        subsample_size: int | float | str = "auto",
        subsets: str = "random",
        weighting: str = "lambda",
        delta: float = 0.05,
        preprocessor: Any = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.subsample_size = subsample_size
        self.subsets = subsets
        self.weighting = weighting
        self.delta = delta
        self.preprocessor = preprocessor
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_settings(self) -> None:
        size: Any = self.subsample_size
        if self.estimator is not None:
            check_estimator(self.estimator)
        if self.n_estimators is not None:
            checks.check_count("n_estimators", self.n_estimators, 1)
        checks.require(
            checks.is_option(size, "auto")
            or (size >= 1 if checks.is_integer(size) else checks.is_number(size) and 0 < size < 1),
            "subsample_size",
            size,
            '"auto", a count of rows, or a share between 0 and 1',
        )
        checks.check_option("subsets", self.subsets, SUBSETS)
        checks.check_option("weighting", self.weighting, voting.WEIGHTINGS)

    def _leaves_rows_intact(self) -> bool:
        """Whether the user's voters get X as it came, to prepare it on their own rows."""
        if checks.is_option(self.preprocessor, "auto"):
            return isinstance(self.estimator, Pipeline)
        return self.preprocessor is None and self.estimator is not None

    def _takes_texts(self) -> bool:
        return self._leaves_rows_intact() or super()._takes_texts()

    def _n_reserved(self, sample: Sample) -> int:
        learns_nothing = self.preprocessor is None or self._leaves_rows_intact()
        return 0 if learns_nothing else small_reserve(sample.n_draws)

    def _options(self, sample: Sample) -> list[_Option]:
        """The sizes among which δ is split. They depend on the seed and the row count alone."""
        plans = plan_subsets(
            sample,
            self._n_reserved(sample),
            self.subsets,
            self.subsample_size,
            self.n_estimators,
            built_in=self.estimator is None,
        )
        if self.weighting != "tandem":
            return [_Option(plan, plan.n_validation) for plan in plans]
        options = []
        for plan in plans:
            voting.check_pairs_fit(plan.n_voters, sample.rows.n_rows)
            shared = voting.fewest_shared_rows(plan.validation(np.arange(plan.n_voters)))
            options += [_Option(plan, shared)] * (shared > 0)
        if not options:
            raise ValueError(
                'weighting="tandem" needs every two voters to share a validation row, and some '
                'share none; use subsets="random" with a smaller subsample_size, or another '
                "weighting"
            )
        return options

    def _train(self, sample: Sample) -> TrainingResult:
        options = self._options(sample)
        split, delta = options[0].subsets.split, self.delta / len(options)
        encoder: Encoder = IntactEncoder(sample.kinds)
        if not self._leaves_rows_intact():
            encoder = learn_encoder(self.preprocessor, sample, split.reserved)
        # δ is split over all sizes, so a large sample may compare them on some of its rows.
        is_large = len(options) > 1 and len(split.certified) > 2 * _TRIAL_ROWS
        trial = split.certified[:_TRIAL_ROWS] if is_large else None
        attempts = (self._try(option, encoder, len(options), trial) for option in options)
        _, (subsets, n), candidates, scores = min(attempts, key=lambda attempt: attempt.merit)
        candidates.report_failures()
        if is_large:
            scores = self._score(subsets, encoder, np.arange(subsets.n_voters), candidates.voters)
        kept, weights = voting.choose_weights(self.weighting, scores, n, delta)
        voters, support_rows = candidates.pack(kept)
        board = SubsampleBoard(
            kept, scores.losses, subsets.n_validation, subsets.size, support_rows
        )
        vote = WeightedVote(len(sample.classes), voters, weights)
        return TrainingResult(encoder, vote, board, self._n_reserved(sample))

    def _try(
        self, option: _Option, encoder: Encoder, n_options: int, trial: np.ndarray | None
    ) -> _Attempt:
        """Train and score the voters of one size."""
        subsets = option.subsets
        candidates: TrainedVoters = (
            TrainedSvms(subsets, encoder)
            if self.estimator is None
            else TrainedCopies(subsets, encoder, self.estimator)
        )
        scores = self._score(
            subsets, encoder, np.arange(subsets.n_voters), candidates.voters, trial
        )
        merit = (0.0, 0.0)
        if candidates.failures and not candidates.n_trained:
            merit = (math.inf, -subsets.size)
        elif n_options > 1:
            delta = self.delta / n_options
            kept, weights = voting.choose_weights(self.weighting, scores, option.n, delta)
            claim = self._claim(option, n_options, scores.of(kept), weights).claim
            # Compare Gibbs bounds: the vote's bound would favour a size where one voter dominates.
            bound, gibbs_bound = claim.bounds_at(self.delta)
            merit = (bound if gibbs_bound is None else gibbs_bound, claim.empirical_risk or 0.0)
        return _Attempt(merit, option, candidates, scores)

    def _score(
        self,
        subsets: Subsets,
        encoder: Encoder,
        numbers: np.ndarray,
        pack: Callable[[np.ndarray], Voters],
        trial: np.ndarray | None = None,
    ) -> Scores:
        """Score the voters with these numbers, by batches. `pack` takes places in that list."""
        stage = Stage(f"Scoring voters of {subsets.size:,} rows", len(numbers))
        rows, labels = subsets.sample.rows, subsets.sample.labels
        if trial is not None:
            rows, labels = LocalRows(rows.take(trial)), labels[trial]
        pairs, parts = self.weighting == "tandem", []
        batch_size = len(numbers) if pairs else subsets.voters_at_once
        for places in in_runs(np.arange(len(numbers)), batch_size):
            voters, validation = pack(places), subsets.validation(numbers[places], trial)
            parts.append(voting.score(rows, labels, encoder, voters, validation, pairs=pairs))
            stage.advance(len(places))
        errors = np.concatenate([part.errors for part in parts])
        return Scores(errors, np.concatenate([part.counts for part in parts]), parts[0].pair_losses)

    def _measure(self, sample: Sample, trained: TrainingResult) -> Measurement:
        vote, board = trained.predictor, trained.evidence
        if not (isinstance(vote, WeightedVote) and isinstance(board, SubsampleBoard)):
            raise ValueError("the model's arrays are not those of a SubsampleEnsemble")
        options = self._options(sample)
        stored = (board.subsample_size, len(board.losses), board.n_validation)
        matching = [
            option
            for option in options
            if (option.subsets.size, option.subsets.n_voters, option.subsets.n_validation) == stored
        ]
        if not matching or trained.n_reserved != self._n_reserved(sample):
            raise ValueError("the model's settings do not give its voters on this many rows")
        subsets = matching[0].subsets
        if self.estimator is None:
            _check_support(subsets, trained.encoder, vote.voters, board)

        def pack(places: np.ndarray) -> Voters:
            whole = len(places) == len(board.kept)
            return vote.voters if whole else vote.voters.part(places[0], places[-1] + 1)

        scores = self._score(subsets, trained.encoder, board.kept, pack)
        measured = self._claim(matching[0], len(options), scores, vote.weights)
        encoder, certified = trained.encoder, subsets.split.certified
        if self.estimator is not None and depends_on_batch(
            lambda table: vote.voters.part(0, 4).votes(encoder.transform(table)).T,
            sample,
            certified,
        ):
            return dataclasses.replace(measured, notices=(Note("not-row-wise"),))
        return measured

    def _claim(
        self, option: _Option, n_options: int, scores: Scores, weights: np.ndarray
    ) -> Measurement:
        built_in = self.estimator is None
        name = "RBF SVMs" if built_in else f"copies of {type(self.estimator).__name__}"
        return voting.vote_claim(
            self.weighting,
            scores,
            weights,
            n_voters=option.subsets.n_voters,
            n=option.n,
            voters_are=f"{name}, each trained on {option.subsets.size:,} rows",
            account=(DeltaShare("the choice of subsample size", n_options),),
            assumptions=() if built_in else (Note("own-rows-only"),),
            subsample_size=option.subsets.size,
        )

    def _restore(self, fitted: ModelState, certificate: Certificate) -> None:
        board = fitted.trained.evidence
        if not isinstance(board, SubsampleBoard):
            raise ValueError("the model's arrays are not those of a SubsampleEnsemble")
        super()._restore(fitted, certificate)
        self.subsample_size_ = board.subsample_size

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if isinstance(self.estimator, BaseEstimator):
            voter = get_tags(self.estimator).input_tags
            tags.input_tags.sparse = voter.sparse
            if self._leaves_rows_intact():
                tags.input_tags.allow_nan = voter.allow_nan
        return tags


def _check_support(subsets: Subsets, encoder: Encoder, voters: Any, board: SubsampleBoard) -> None:
    """Raise ValueError unless every support vector is a row that its voter may train on."""
    numbers, n_rows = board.support_rows, subsets.sample.rows.n_rows
    if not (
        isinstance(voters, SvmVoters)
        and len(numbers) == voters.support.shape[0]
        and (numbers < n_rows).all()
    ):
        raise ValueError("the model's support vectors do not come from these rows")
    if len(numbers):
        rows = encoded_rows(subsets, encoder, numbers)
        if rows.shape != voters.support.shape or not (
            abs(rows - voters.support).max() <= 1e-9 * abs(rows).max()
        ):
            raise ValueError("the model's support vectors differ from the rows that they name")
    pointers = voters.coefficients.indptr[:: voters.biases.shape[1]]
    for part in in_runs(np.arange(len(voters)), subsets.voters_at_once):
        own = np.sort(subsets.rows(board.kept[part]), axis=1) + n_rows * part[:, None]
        columns = voters.coefficients.indices[pointers[part[0]] : pointers[part[-1] + 1]]
        used = numbers[columns] + n_rows * part.repeat(np.diff(pointers)[part])
        if (own.take(np.searchsorted(own.ravel(), used), mode="clip") != used).any():
            raise ValueError("a voter has a support vector that is not one of its own rows")

"""What certified votes share: scoring voters, weighting them, and the claim that follows.

Each voter is validated on certified rows that it was not trained on, held as packed bits. The
prior is uniform over all voters trained, so the bounds take the fewest validation rows of any
voter or pair among them all, whether or not it keeps any weight.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from pacbayes import bounds
from pacbayes._core import checks
from pacbayes._core.parallel import threads
from pacbayes.certificate import Certificate
from pacbayes.certification.estimator import CertifiedEstimator
from pacbayes.certification.model import Measurement, ModelState, map_encoded
from pacbayes.claims import Claim, DeltaShare
from pacbayes.data.rows import MEMORY_BUDGET, Rows
from pacbayes.data.shuffle import Stream, uniforms
from pacbayes.features.encoding import Encoder
from pacbayes.methods.votes.evidence import Scoreboard
from pacbayes.methods.votes.tandem import minimize_tandem
from pacbayes.predictors.vote import Voters, WeightedVote

WEIGHTINGS = ("lambda", "tandem", "uniform", "best")
_NEGLIGIBLE = 1e-3  # the total weight that may be dropped, which adds about as much to the KL


@dataclass(frozen=True)
class Scores:
    """What some voters did on their validation rows."""

    errors: np.ndarray  # (n_voters,)
    counts: np.ndarray  # (n_voters,) validation rows
    pair_losses: np.ndarray | None  # (n_voters, n_voters) how often both err on shared rows

    @property
    def losses(self) -> np.ndarray:
        return np.asarray(self.errors / self.counts)

    def of(self, which: np.ndarray) -> Scores:
        pairs = None if self.pair_losses is None else self.pair_losses[np.ix_(which, which)]
        return Scores(self.errors[which], self.counts[which], pairs)


def most_paired_voters(n_rows: int) -> int:
    """How many voters' table of pairs, and packed rows, fit the memory budget."""
    return min(math.isqrt(MEMORY_BUDGET // 8), 8 * MEMORY_BUDGET // n_rows)


def check_pairs_fit(n_voters: int, n_rows: int) -> None:
    """Raise ValueError unless the tandem bound's tables fit the memory budget."""
    most = most_paired_voters(n_rows)
    if n_voters > most:
        raise ValueError(
            f'weighting="tandem" compares all pairs of voters, and on {n_rows:,} rows it can take '
            f"{most:,} voters, not {n_voters:,}; use fewer, or another weighting"
        )


def fewest_shared_rows(validation: np.ndarray) -> int:
    """The fewest validation rows that any two voters share."""
    from pacbayes.methods.votes.vote_loops import count_shared_bits

    return int(count_shared_bits(validation).min())


def score(
    rows: Rows,
    labels: np.ndarray,
    encoder: Encoder,
    voters: Voters,
    validation: np.ndarray,
    *,
    pairs: bool,
) -> Scores:
    """Score voters in one pass over the rows, by the arithmetic that `predict` uses."""
    from pacbayes.methods.votes.vote_loops import count_bits, count_shared_bits

    wrong = np.hstack(map_encoded(rows, encoder, voters.mistakes, labels))
    wrong &= validation
    pair_losses = None
    if pairs:
        pair_losses = count_shared_bits(wrong)
        pair_losses /= count_shared_bits(validation)
    return Scores(count_bits(wrong), count_bits(validation), pair_losses)


def choose_weights(
    weighting: str, scores: Scores, n: int, delta: float
) -> tuple[np.ndarray, np.ndarray]:
    """The voters worth keeping, and their weights. `n` is the theorem's count of rows."""
    m = len(scores.errors)
    if weighting == "uniform":
        return np.arange(m, dtype=np.int64), np.full(m, 1 / m)
    if weighting == "best":
        return np.array([scores.losses.argmin()], dtype=np.int64), np.ones(1)
    if scores.pair_losses is not None:
        weights = minimize_tandem(scores.pair_losses, n, delta)
    else:
        weights = bounds.minimize_lambda(scores.losses, n, delta).weights
    rising = np.sort(weights)
    kept = np.flatnonzero(weights >= rising[np.searchsorted(np.cumsum(rising), _NEGLIGIBLE)])
    return kept.astype(np.int64), weights[kept] / weights[kept].sum()


def vote_claim(
    weighting: str,
    scores: Scores,
    weights: np.ndarray,
    *,
    n_voters: int,
    n: int,
    voters_are: str,
    account: tuple[DeltaShare, ...] = (),
    assumptions: tuple[str, ...] = (),
    **parameters: int,
) -> Measurement:
    """The claim for kept voters with these scores and weights, out of `n_voters` in the prior."""
    facts: dict[str, Any] = {"voters_trained": n_voters, "voters_kept": len(weights), **parameters}
    if weighting == "best":
        if len(weights) != 1:
            raise ValueError(f'weighting="best" keeps one voter, but the model has {len(weights)}')
        claim = Claim(
            theorem="binomial",
            n=int(scores.counts[0]),
            empirical_risk=float(scores.losses[0]),
            parameters={"errors": int(scores.errors[0]), **facts},
            delta_account=(*account, DeltaShare("the choice of voter", n_voters)),
        )
        return Measurement(f"the best of {n_voters:,} {voters_are}", claim, assumptions)
    weights = weights / math.fsum(weights)
    if scores.pair_losses is not None:
        theorem, risk = "tandem", float(weights @ scores.pair_losses @ weights)
    else:
        theorem, risk = "first-order", math.fsum(weights * scores.losses)
        facts = {"max_weight": float(weights.max()), **facts}
    uniform = len(weights) == n_voters and np.ptp(weights) == 0
    kl = 0.0 if uniform else max(0.0, math.fsum(weights * np.log(weights * n_voters)))
    kept = "" if len(weights) == n_voters else f"{len(weights):,} of "
    claim = Claim(
        theorem=theorem,
        n=n,
        empirical_risk=min(1.0, risk),
        kl=kl,
        parameters=facts,
        delta_account=account,
    )
    name = f"the {'majority' if uniform else 'weighted'} vote of {kept}{n_voters:,} {voters_are}"
    return Measurement(name, claim, assumptions)


class CertifiedVote(CertifiedEstimator):
    """An estimator whose predictor is a `WeightedVote`, with a `Scoreboard` as its evidence."""

    def predict_proba(self, X: Any) -> np.ndarray:
        """The share of the weight that votes for each class. `predict` takes the largest.

        These are vote shares, not calibrated probabilities, and the certificate is not about them.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return self._apply(self._vote().shares, X)

    def predict_gibbs(self, X: Any, random_state: Any = None) -> np.ndarray:
        """The randomised classifier: for each row, the class from one voter drawn by weight.

        This is the classifier that `certificate_.gibbs_bound` is about.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
        random_state : int, RandomState, Generator or None
            Decides the draws.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        vote, seed = self._vote(), checks.draw_seed(random_state)
        with threads(self.n_jobs):
            rows, _ = self._open(X, reset=False)
            draws = uniforms(seed, Stream.VOTER_SETTINGS, np.arange(rows.n_rows))
            blocks = map_encoded(rows, self._fitted.trained.encoder, vote.predict_drawn, draws)
        return np.asarray(self.classes_[np.concatenate(blocks)])

    def _vote(self) -> WeightedVote:
        check_is_fitted(self)
        vote = self._fitted.trained.predictor
        assert isinstance(vote, WeightedVote)
        return vote

    def _restore(self, fitted: ModelState, certificate: Certificate) -> None:
        vote, board = fitted.trained.predictor, fitted.trained.evidence
        if not (
            isinstance(vote, WeightedVote)
            and isinstance(board, Scoreboard)
            and len(board.kept) == len(vote.weights)
        ):
            raise ValueError("the model's arrays are not those of a weighted vote")
        super()._restore(fitted, certificate)
        self.weights_ = np.zeros(len(board.losses))
        self.weights_[board.kept] = vote.weights
        self.validation_losses_ = board.losses.copy()
        self.n_validation_ = board.n_validation

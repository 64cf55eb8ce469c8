"""A vote of real-valued voters, whose weights may be negative."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pacbayes.data.rows import Matrix
from pacbayes.predictors.blend import ScoringPredictor, to_probabilities
from pacbayes.predictors.linear import LinearPredictor


@dataclass(frozen=True, eq=False)
class SignedVote(ScoringPredictor, tag="signed-vote"):
    """The sign of Σ weight·voter, or with more classes the highest of one such sum for each."""

    linear: LinearPredictor  # its features are the voters, and its intercept a constant voter
    scales: np.ndarray  # (sums,) from each sum to log-odds
    mu: np.ndarray  # (sums,) the mean margin that each was trained to

    def __str__(self) -> str:
        n_voters = np.count_nonzero(self.linear.weights.any(axis=0)) + 1
        return f"a vote of {n_voters:,} voters: a constant, and others from {self.linear.basis}"

    def log_odds(self, rows: Matrix) -> np.ndarray:
        """The scaled sums, of shape (n_rows, sums)."""
        return np.asarray(self.linear.scores(rows) * self.scales)

    def class_scores(self, rows: Matrix) -> np.ndarray:
        # Rounded, so that a tie stays a tie however a batch's sums were rounded.
        return to_probabilities(self.log_odds(rows)).round(10)

    def validate(self) -> None:
        self.require(
            isinstance(self.linear, LinearPredictor) and self.linear.n_classes == self.n_classes,
            "its sums are not those of its classes",
        )
        self.require_array("scales", np.float64, self.linear.intercepts.shape)
        self.require_array("mu", np.float64, self.scales.shape)

"""Metrics: which rows each counts, a value for each row, a direction and a theorem."""

from __future__ import annotations

import numpy as np

from pacbayes.claims import Claim
from pacbayes.outcomes import Outcomes


class Metric:
    name: str
    side = "at most"

    def claim(self, outcomes: Outcomes) -> Claim:
        raise NotImplementedError


class Rate(Metric):
    """The share of the counted rows that are hits. Given their number, the hits are binomial."""

    def hits(self, outcomes: Outcomes) -> np.ndarray:
        """For each counted row, whether it is a hit."""
        raise NotImplementedError

    def claim(self, outcomes: Outcomes) -> Claim:
        hits = self.hits(outcomes)
        n, k = len(hits), int(hits.sum())
        return Claim(theorem="binomial", n=n, empirical_risk=k / n, parameters={"errors": k})


class Error(Rate):
    name = "error"

    def hits(self, outcomes: Outcomes) -> np.ndarray:
        return np.asarray(outcomes.predictions != outcomes.labels)

"""What PBGD's certificate needs beyond the predictor."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from pacbayes._core.records import Record


@dataclass(frozen=True, eq=False)
class GaussianEvidence(Record, tag="gaussian-evidence"):
    """What was fixed before the certified rows were seen.

    `margins` and `costs` have a value for each bound: one, or under recipe 1 one for each of three
    or more classes. The prior has a row for each classifier.
    """

    margins: np.ndarray  # θ
    steps: int = field(compare=False)  # the solver's, which rounding alone can change
    prior_weights: np.ndarray | None = None  # in the predictor's basis; None is 0
    prior_intercepts: np.ndarray | None = None
    costs: np.ndarray | None = None  # Catoni's C; None means the Langford-Seeger bound
    training_cost: float | None = None  # PBGD3's C, which plays no part in the bound

    def validate(self) -> None:
        self.require_array("margins", np.float64, (None,))
        count = len(self.margins)
        self.require((self.margins >= 0).all(), "a margin is negative")
        if self.prior_weights is not None or self.prior_intercepts is not None:
            self.require_array("prior_weights", np.float64, (None, None))
            self.require_array(
                "prior_intercepts", np.float64, np.asarray(self.prior_weights).shape[:1]
            )
        if self.costs is not None:
            self.require_array("costs", np.float64, (count,))
            self.require((self.costs > 0).all(), "a cost is not positive")

"""What a hold-out's certificate needs beyond the predictor."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pacbayes._core.records import Record


@dataclass(frozen=True, eq=False)
class Picks(Record, tag="picks"):
    """The certified rows that Pick-to-Learn trained on, in the order of its training list."""

    numbers: np.ndarray

    def validate(self) -> None:
        self.require_array("numbers", np.integer, (None,))
        self.require(len(np.unique(self.numbers)) == len(self.numbers), "a row is picked twice")


@dataclass(frozen=True, eq=False)
class ThresholdCandidates(Record, tag="threshold-candidates"):
    """The thresholds to test, in an order that was fixed on the reserved rows."""

    thresholds: np.ndarray

    def validate(self) -> None:
        self.require_array("thresholds", np.float64, (None,))
        self.require(len(self.thresholds), "there is no candidate")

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

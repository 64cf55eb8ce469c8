"""What a fixed predictor did on rows that it never saw. Every metric is computed from this."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One entry for each independent draw."""

    classes: np.ndarray
    labels: np.ndarray  # indices into classes
    predictions: np.ndarray  # likewise, and −1 for none of them

"""Weight vectors on their way from a solver to a predictor."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pacbayes.features.bases import Basis, Landmarks
from pacbayes.predictors.linear import LinearPredictor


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

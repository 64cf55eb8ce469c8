"""The interface of every predictor."""

from __future__ import annotations

import sys
from dataclasses import dataclass

import numpy as np

from pacbayes._core.records import Record
from pacbayes.data.rows import Matrix


def worth_compiling(n_rows: int) -> bool:
    """Whether to use a compiled loop: on few rows NumPy gives the same bits before numba loads."""
    return n_rows > 128 or "numba" in sys.modules


@dataclass(frozen=True, eq=False)
class Predictor(Record):
    """A deterministic function from each encoded row, on its own, to a class index."""

    n_classes: int

    def predict(self, rows: Matrix) -> np.ndarray:
        """Class indices of shape (n_rows,), with bounded temporary memory."""
        raise NotImplementedError

    def abstains(self, rows: Matrix) -> np.ndarray:
        """Whether it declines to answer each row."""
        return np.zeros(rows.shape[0], dtype=bool)

"""Kernel ridge regression on labels, whose leave-one-out scores come in closed form."""

from __future__ import annotations

import numpy as np
import scipy.linalg

from pacbayes.data.rows import Matrix
from pacbayes.features.kernels import RBFKernel, squared_distances


def typical_distance(distances: np.ndarray) -> float:
    """The median of the positive squared distances, or 1 if there is none."""
    usable = distances[(distances > 1e-12 * distances.mean()) & np.isfinite(distances)]
    return float(np.clip(np.median(usable), 1e-280, 1e280)) if len(usable) else 1.0


def quick_rbf_loss(rows: Matrix, labels: np.ndarray) -> np.ndarray:
    """Each row's leave-one-out squared error under one RBF fit: a cheap judge of an encoding."""
    distances = squared_distances(rows, rows)
    gram = RBFKernel(1 / typical_distance(distances)).of_distances(distances) + 1
    gram[np.diag_indices_from(gram)] += 0.3
    inverse = scipy.linalg.inv(gram, overwrite_a=True, check_finite=False)
    targets = labels[:, None] == np.unique(labels)
    residuals = (inverse @ targets) / inverse.diagonal()[:, None]
    return np.asarray((residuals**2).sum(axis=1))

"""RBF kernels whose widths are measured in the rows' own typical distance."""

from __future__ import annotations

import numpy as np

from pacbayes.data.rows import Matrix
from pacbayes.features.kernels import RBFKernel, squared_distances


def typical_distance(distances: np.ndarray) -> float:
    """The median of the positive squared distances, or 1 if there is none."""
    usable = distances[(distances > 1e-12 * distances.mean()) & np.isfinite(distances)]
    return float(np.clip(np.median(usable), 1e-280, 1e280)) if len(usable) else 1.0


def rbf_grams(rows: Matrix, widths: list[float]) -> list[np.ndarray]:
    """The Gram matrix for each gamma, given as a multiple of 1/`typical_distance`."""
    distances = np.nan_to_num(squared_distances(rows, rows), copy=False, nan=1e300, posinf=1e300)
    typical = typical_distance(distances)
    return [RBFKernel(width / typical).of_distances(distances) for width in widths]

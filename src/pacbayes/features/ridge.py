"""What ridge regressions share: RBF kernels of a typical width, and an iterative solver."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pacbayes._core.parallel import stop_if_cancelled
from pacbayes.data.rows import Matrix
from pacbayes.features.kernels import RBFKernel, squared_distances, squared_norms

_MAX_GRADIENT_STEPS = 200


def typical_distance(distances: np.ndarray) -> float:
    """The median of the positive squared distances, or 1 if there is none."""
    usable = distances[(distances > 1e-12 * distances.mean()) & np.isfinite(distances)]
    return float(np.clip(np.median(usable), 1e-280, 1e280)) if len(usable) else 1.0


def rbf_grams(rows: Matrix, widths: list[float]) -> list[np.ndarray]:
    """The Gram matrix for each gamma, given as a multiple of 1/`typical_distance`."""
    distances = np.nan_to_num(squared_distances(rows, rows), copy=False, nan=1e300, posinf=1e300)
    typical = typical_distance(distances)
    return [RBFKernel(width / typical).of_distances(distances) for width in widths]


def conjugate_gradients(
    multiply: Callable[[np.ndarray], np.ndarray], aim: np.ndarray, tolerance: float
) -> np.ndarray:
    """Solve multiply(x) = aim for all columns at once, to this relative squared residual."""
    solution, residual, direction = np.zeros_like(aim), aim.copy(), aim.copy()
    size = start = squared_norms(residual.T)
    for _ in range(_MAX_GRADIENT_STEPS):
        stop_if_cancelled()
        if (size <= tolerance * start).all():
            break
        image = multiply(direction)
        step = size / np.maximum(np.einsum("ij,ij->j", direction, image), 1e-300)
        solution += step * direction
        residual -= step * image
        size, previous = squared_norms(residual.T), size
        direction = residual + size / np.maximum(previous, 1e-300) * direction
    return solution

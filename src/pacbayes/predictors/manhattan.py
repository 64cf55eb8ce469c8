"""Compiled Manhattan distances, many times faster than SciPy's. Import this lazily."""

from __future__ import annotations

import numpy as np

from pacbayes._core.compiled import compiled


@compiled()
def manhattan_distances(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """‖x − x′‖₁ for each of `rows` and each x′ among the columns of `columns`."""
    distances = np.zeros((len(rows), columns.shape[1]))
    whole = len(columns) // 4 * 4
    for first in range(0, len(rows), 8):  # a few rows share each pass over `columns`
        for j in range(0, whole, 4):  # four columns at once, added in order
            one, two, three, four = columns[j], columns[j + 1], columns[j + 2], columns[j + 3]
            for row in range(first, min(first + 8, len(rows))):
                a, b, c, d = rows[row, j], rows[row, j + 1], rows[row, j + 2], rows[row, j + 3]
                sums = distances[row]
                for k in range(len(sums)):
                    half = sums[k] + abs(a - one[k]) + abs(b - two[k])
                    sums[k] = half + abs(c - three[k]) + abs(d - four[k])
        for j in range(whole, len(columns)):
            for row in range(first, min(first + 8, len(rows))):
                a, one, sums = rows[row, j], columns[j], distances[row]
                for k in range(len(sums)):
                    sums[k] += abs(a - one[k])
    return distances

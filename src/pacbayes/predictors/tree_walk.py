"""The compiled walk from a tree's root to a leaf. Import this lazily: numba is slow to load."""

from __future__ import annotations

import numpy as np

from pacbayes._core.compiled import compiled

Array = np.ndarray


@compiled(inline=True)
def _leaf(
    cells: Array, row: int, node: int, column: Array, children: Array, threshold: Array, gaps: Array
) -> int:
    while column[node] >= 0:
        value = cells[row, column[node]]
        goes_right = (value > threshold[node]) if value == value else not gaps[node]
        node = children[node, int(goes_right)]
    return int(children[node, 0])


@compiled()
def find_leaves(
    cells: Array, starts: Array, column: Array, children: Array, threshold: Array, gaps: Array
) -> Array:
    leaves = np.empty((len(cells), len(starts) - 1), dtype=np.int32)
    for tree in range(len(starts) - 1):
        for row in range(len(cells)):
            leaves[row, tree] = _leaf(cells, row, starts[tree], column, children, threshold, gaps)
    return leaves


@compiled()
def add_leaves(
    cells: Array,
    starts: Array,
    column: Array,
    children: Array,
    threshold: Array,
    gaps: Array,
    values: Array,
) -> Array:
    totals = np.zeros((len(cells), values.shape[1]))
    for tree in range(len(starts) - 1):
        for row in range(len(cells)):
            leaf = _leaf(cells, row, starts[tree], column, children, threshold, gaps)
            for output in range(values.shape[1]):
                totals[row, output] += values[leaf, output]
    return totals

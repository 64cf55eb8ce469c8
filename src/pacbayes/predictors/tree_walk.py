"""The compiled walk from a tree's root to a leaf. Import this lazily: numba is slow to load."""

from __future__ import annotations

import numpy as np

from pacbayes._core.compiled import compiled

Array = np.ndarray

_BATCH = 256  # rows, whose cells stay in the cache from tree to tree


@compiled()
def descend(
    cells: Array,
    roots: Array,
    column: Array,
    children: Array,
    threshold: Array,
    missing_goes_right: Array,
    leaves: Array,
    values: Array,
    totals: Array,
) -> None:
    """Write each row's leaves into `leaves`, and add their `values` to `totals`.

    Either output may have no columns. A batch of rows descends level by level, without a branch
    that depends on the data, so that the processor overlaps the rows' steps.
    """
    nodes, moving = np.empty(_BATCH, dtype=np.uint32), np.empty(_BATCH, dtype=np.uint32)
    goes_on = np.empty(_BATCH, dtype=np.uint32)
    for first in range(0, len(cells), _BATCH):
        batch = cells[first : first + _BATCH]
        for tree in range(len(roots)):
            for row in range(len(batch)):
                nodes[row], moving[row] = roots[tree], row
            n_moving = len(batch) if column[roots[tree]] >= 0 else 0
            while n_moving:
                for place in range(n_moving):
                    mover = moving[place]
                    node = nodes[mover]
                    value = batch[mover, np.uint32(column[node])]
                    right = (value > threshold[node]) | (
                        (value != value) & missing_goes_right[node]
                    )
                    nodes[mover] = node = children[node, np.uint8(right)]
                    goes_on[place] = column[node] >= 0
                kept = np.uint64(0)  # in a loop of its own, or each step would wait for the last
                for place in range(n_moving):
                    moving[kept] = moving[place]
                    kept += goes_on[place]
                n_moving = np.int64(kept)  # type: ignore[assignment]
            if leaves.shape[1]:
                for row in range(len(batch)):
                    leaves[first + row, tree] = children[nodes[row], 0]
            sums = totals[first : first + _BATCH]
            if totals.shape[1] == 1:  # two classes, unrolled
                for row in range(len(batch)):
                    sums[row, 0] += values[children[nodes[row], 0], 0]
                continue
            for row in range(len(batch)):
                leaf = children[nodes[row], 0]
                for output in range(totals.shape[1]):
                    sums[row, output] += values[leaf, output]

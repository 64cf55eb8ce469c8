"""Rows that live on a Dask cluster, in the very blocks that they would have in memory."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from pacbayes.data.dask.cluster import Sized, StaysOnClient, gather, submit, wait_for
from pacbayes.data.rows import (
    Result,
    Rows,
    Table,
    block_slices,
    in_runs,
    select_rows,
    stack_rows,
)

_BATCH_BYTES = 2**25  # enough work to hide a task's overhead, and little enough to spill to disk


class DaskRows(Rows):
    """Batches of consecutive blocks, a task for each, that workers hold and can compute again."""

    def __init__(self, client: Any, batches: list[Any], sizes: Sequence[Sequence[int]]) -> None:
        self._client, self._batches = client, batches
        self._sizes = sizes  # for each batch, the rows in each of its blocks
        self._spans = block_slices([sum(batch) for batch in sizes])
        self.slices = block_slices([size for batch in sizes for size in batch])

    def __reduce__(self) -> NoReturn:
        raise StaysOnClient("rows that live on a cluster cannot be pickled")

    def take(self, numbers: np.ndarray) -> Table:
        numbers = np.asarray(numbers, dtype=np.intp)
        if ((numbers < 0) | (numbers >= self.n_rows)).any():
            raise IndexError(f"row numbers must be from 0 to {self.n_rows - 1}")
        distinct, places = np.unique(numbers, return_inverse=True)
        wanted = np.split(distinct, np.searchsorted(distinct, [s.stop for s in self._spans[:-1]]))
        used = [index for index, rows in enumerate(wanted) if len(rows)] or [0]
        items = [(self._sizes[i], wanted[i] - self._spans[i].start) for i in used]
        futures = submit(self._client, "take", _take, items, (), [self._batches[i] for i in used])
        return select_rows(stack_rows(gather(self._client, futures)), places)

    def map(self, function: Callable[..., Result], *per_row: np.ndarray) -> list[Result]:
        items = [
            (sizes, [array[..., span] for array in per_row])
            for sizes, span in zip(self._sizes, self._spans, strict=True)
        ]
        futures = submit(self._client, "map", _map, items, (function,), self._batches)
        return list(itertools.chain.from_iterable(gather(self._client, futures)))

    def derive(self, function: Callable[[Table], Any], keep: np.ndarray) -> Rows:
        sources = []  # each batch, with the place and the mask of those blocks that keep a row
        for batch, sizes, span in zip(self._batches, self._sizes, self._spans, strict=True):
            masks = [keep[span][part] for part in block_slices(sizes)]
            if kept := [(place, mask) for place, mask in enumerate(masks) if mask.any()]:
                sources.append((batch, kept))
        if not sources:
            return DaskRows(self._client, [], [])
        # Derived blocks can be far wider than their source, so measure one before batching them.
        batch, (first, *_) = sources[0]
        trial = submit(self._client, "trial", _bytes_a_row, [first], (function,), [batch])
        step = blocks_a_batch(gather(self._client, trial)[0] * len(first[1]))
        pieces = [(batch, part) for batch, kept in sources for part in in_runs(kept, step)]
        inputs, items = [batch for batch, _ in pieces], [part for _, part in pieces]
        futures = submit(self._client, "derive", _derive, items, (function,), inputs)
        wait_for(self._client, futures)
        return DaskRows(self._client, futures, [[int(m.sum()) for _, m in part] for part in items])


def blocks_a_batch(block_bytes: float) -> int:
    return max(1, int(_BATCH_BYTES / max(1.0, block_bytes)))


def _take(batch: Sized, item: tuple[list[int], np.ndarray]) -> Table:
    sizes, numbers = item
    taken = [
        select_rows(block, numbers[(numbers >= part.start) & (numbers < part.stop)] - part.start)
        for block, part in zip(batch.value, block_slices(sizes), strict=True)
    ]
    return stack_rows([table for table in taken if table.shape[0]] or taken[:1])


def _map(batch: Sized, item: tuple[list[int], list[np.ndarray]], function: Any) -> list[Any]:
    sizes, per_row = item
    return [
        function(block, *(array[..., part] for array in per_row))
        for block, part in zip(batch.value, block_slices(sizes), strict=True)
    ]


def _derive(batch: Sized, kept: list[tuple[int, np.ndarray]], function: Any) -> Sized:
    blocks = ((batch.value[place], mask) for place, mask in kept)
    return Sized([function(b if mask.all() else select_rows(b, mask)) for b, mask in blocks])


def _bytes_a_row(batch: Sized, kept: tuple[int, np.ndarray], function: Any) -> float:
    return _derive(batch, [kept], function).size / int(kept[1].sum())

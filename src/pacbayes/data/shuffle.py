"""The shuffle behind every split: a function of a key and the row number.

With `mix` the SplitMix64 finaliser and g = 0x9E3779B97F4A7C15, row i of a stream gets the value
mix(mix(mix(key + g) + stream) + (i + 1)·g) modulo 2^64, and rows are sorted by it. `mix` is a
bijection, so no two tie. In version 1 the key is the seed. In version 2 it is a hash of the seed
and the table's values, so that one seed does not split every sorted file in the same way.
"""

from __future__ import annotations

import hashlib
from enum import IntEnum
from typing import NamedTuple

import numpy as np

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_BLOCK = 1 << 15


class Stream(IntEnum):
    """Unrelated sequences from one seed. The numbers are part of the model file format."""

    ORDER = 0
    GROUP_MEMBER = 1
    VOTERS = 2
    VOTER_SETTINGS = 3
    RESTARTS = 4
    LEARNER = 5


def mix(values: np.ndarray) -> np.ndarray:
    """The SplitMix64 finaliser of an array of uint64."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def keys(seed: int, stream: int, numbers: np.ndarray) -> np.ndarray:
    """One pseudo-random uint64 for each of the non-negative integers in an array."""
    start = mix(mix(np.array([seed], dtype=np.uint64) + _GOLDEN) + np.uint64(stream))
    return mix(start + (numbers.astype(np.uint64) + np.uint64(1)) * _GOLDEN)


def _first_keys(seed: int, stream: int, n: int) -> np.ndarray:
    """`keys` of the numbers 0 to n − 1, in blocks, so that no temporary array is as long."""
    found = np.empty(n, dtype=np.uint64)
    for start in range(0, n, _BLOCK):
        found[start : start + _BLOCK] = keys(seed, stream, np.arange(start, min(n, start + _BLOCK)))
    return found


def shuffled_order(n: int, seed: int, stream: int = Stream.ORDER) -> np.ndarray:
    """The numbers 0 to n − 1 in shuffled order."""
    return np.argsort(_first_keys(seed, stream, n))


def uniforms(seed: int, stream: int, numbers: np.ndarray) -> np.ndarray:
    """One pseudo-random number in the open interval (0, 1) for each integer in an array."""
    return ((keys(seed, stream, numbers) >> np.uint64(12)) + 0.5) * 2.0**-52


def shuffle_key(seed: int, content: bytes) -> int:
    """The key of version 2, from a digest of the table's values."""
    return int.from_bytes(
        hashlib.sha256(seed.to_bytes(8, "little") + content).digest()[:8], "little"
    )


class Draws(NamedTuple):
    """All rows, draw by draw in shuffled order. A draw is a group, or without groups a row."""

    order: np.ndarray
    starts: np.ndarray | None  # where each group starts, and where the last one ends

    def split(self, n_reserved: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the first draws, and one row of each other draw."""
        if self.starts is None:
            return self.order[:n_reserved], self.order[n_reserved:]
        return self.order[: self.starts[n_reserved]], self.order[self.starts[n_reserved:-1]]


def shuffled_draws(n_rows: int, groups: np.ndarray | None, key: int) -> Draws:
    if groups is None:
        return Draws(shuffled_order(n_rows, key), None)
    place = np.argsort(shuffled_order(int(groups.max()) + 1, key)).astype(groups.dtype)[groups]
    starts = np.concatenate([[0], np.cumsum(np.bincount(place))])
    return Draws(np.lexsort((_first_keys(key, Stream.GROUP_MEMBER, n_rows), place)), starts)

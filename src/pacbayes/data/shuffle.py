"""The shuffle behind every split: a function of the seed and the row number alone.

Version 1. With `mix` the SplitMix64 finaliser and g = 0x9E3779B97F4A7C15, row i of a stream gets
the key mix(mix(mix(seed + g) + stream) + (i + 1)·g) modulo 2^64, and rows are sorted by key. `mix`
is a bijection, so no two keys tie.
"""

from __future__ import annotations

from enum import IntEnum

import numpy as np

SHUFFLE_VERSION = 1
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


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


def shuffled_order(n: int, seed: int, stream: int = Stream.ORDER) -> np.ndarray:
    """The numbers 0 to n − 1 in shuffled order."""
    return np.argsort(keys(seed, stream, np.arange(n)))


def uniforms(seed: int, stream: int, numbers: np.ndarray) -> np.ndarray:
    """One pseudo-random number in the open interval (0, 1) for each integer in an array."""
    return ((keys(seed, stream, numbers) >> np.uint64(12)) + 0.5) * 2.0**-52

"""Distributions on which any classifier's true error is a finite sum, and so is known exactly."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

POPULATIONS = ("sorted", "unbalanced", "label noise", "coin flips", "five classes", "groups")
# Well separated, so that even a bound from a prior at zero is far below 1.
CLUSTERS = {"two clusters": [0.75, 0.25], "four clusters": [0.4, 0.3, 0.2, 0.1]}
NAMES = (*POPULATIONS, *CLUSTERS)
_UNITS, _COLUMNS = 2000, 5


@dataclass(frozen=True)
class Population:
    """A draw is one of many equally likely units, with a random label that all its rows share."""

    rows: np.ndarray  # (rows, columns), unit by unit
    sizes: np.ndarray  # (units,): each unit's rows; all 1 without groups
    chances: np.ndarray  # (units, classes): P(label | unit)
    sort: bool = False

    @property
    def grouped(self) -> bool:
        return len(self.rows) > len(self.sizes)

    def draw(self, n: int, rng: np.random.Generator):
        """X, y and groups (None without them) for n independent draws."""
        units = rng.integers(len(self.sizes), size=n)
        labels = (rng.random((n, 1)) > self.chances[units].cumsum(axis=1)[:, :-1]).sum(axis=1)
        starts, sizes = np.cumsum(self.sizes)[units] - self.sizes[units], self.sizes[units]
        groups = np.repeat(np.arange(n), sizes)
        within = np.arange(len(groups)) - (np.cumsum(sizes) - sizes)[groups]
        X, y = self.rows[starts[groups] + within], labels[groups]
        order = np.lexsort((X[:, 0], y)) if self.sort else np.arange(len(y))
        return X[order], y[order], groups[order] if self.grouped else None

    def masses(self) -> np.ndarray:
        """The probability that a new draw's random row is `rows[i]` and has label k."""
        units = np.repeat(np.arange(len(self.sizes)), self.sizes)
        return self.chances[units] / self.sizes[units, None] / len(self.sizes)

    def error(self, shares: np.ndarray, classes: np.ndarray) -> float:
        """The probability of erring on a random row of a new draw.

        `shares[i, k]` is the probability that the classifier answers `classes[k]` on `rows[i]`.
        """
        return float(1 - (shares * self.masses()[:, classes]).sum())


@functools.cache
def population(name: str) -> Population:
    rng = np.random.default_rng(NAMES.index(name))
    x = rng.normal(size=(_UNITS, _COLUMNS))
    units = np.geomspace(0.1, 100, _COLUMNS)  # so that scales have to be learnt
    sizes, offsets = np.ones(_UNITS, dtype=int), 0.0
    line = x[:, 0] + x[:, 1] / 2
    if name in CLUSTERS:  # one label in fifty is drawn afresh
        shares = np.array(CLUSTERS[name])
        own = np.eye(len(shares))[rng.choice(len(shares), _UNITS, p=shares)]
        x[:, : len(shares)] += 5 * own
        return Population(x * units, sizes, 0.98 * own + 0.02 * shares)
    if name == "five classes":  # the last is so rare that small samples lack it
        chances = softmax(4 * x + [3, 2, 0, 0, -6], axis=1)
        return Population(x * units, sizes, chances)
    if name == "groups":  # near copies; large groups are easy, so counting rows would flatter
        sizes = np.where(np.abs(line) > 1, 4, rng.integers(1, 3, size=_UNITS))
        offsets = 0.01 * rng.normal(size=(sizes.sum(), _COLUMNS))
    positive = {
        "sorted": 1 / (1 + np.exp(-8 * line)),
        "unbalanced": np.where(line > 1.5, 0.9, 0.01),
        "label noise": np.where(np.hypot(x[:, 0], x[:, 1]) > 1.2, 0.8, 0.2),
        "coin flips": np.full(_UNITS, 0.5),
        "groups": 1 / (1 + np.exp(-2 * line)),
    }[name]
    rows = (np.repeat(x, sizes, axis=0) + offsets) * units
    return Population(rows, sizes, np.column_stack([1 - positive, positive]), name == "sorted")

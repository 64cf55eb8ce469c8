"""A column read under each convention, since 1,234 and 01/02/2024 have two readings."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass
class Reading:
    """A column read as numbers or as dates, under each convention that fits it best."""

    values: dict[str, np.ndarray]  # by convention; one value for each row
    unread: np.ndarray  # rows that are neither missing nor read under the first convention
    foreign: np.ndarray  # rows that no convention reads
    unit: str = ""
    usual: str | None = None  # the convention that this spelling implies, short of proof

    @classmethod
    def best_of(
        cls, values: dict[str, np.ndarray], words: list[str], codes: np.ndarray
    ) -> "Reading":
        """Keep the conventions that read most rows, given a value for each word ("" if missing)."""
        is_present = np.array(list(map(bool, words)))
        unread = {name: (np.isnan(read) & is_present)[codes] for name, read in values.items()}
        fewest = min(int(rows.sum()) for rows in unread.values())
        best = [name for name in values if unread[name].sum() == fewest]
        foreign = np.logical_and.reduce(list(unread.values()))
        return cls({name: values[name][codes] for name in best}, unread[best[0]], foreign)

    @property
    def first(self) -> np.ndarray:
        """The values under the first convention that fits."""
        return next(iter(self.values.values()))

    @property
    def ambiguous(self) -> np.ndarray:
        """The rows on which two fitting conventions differ."""
        *_, last = self.values.values()
        return (self.first != last) & ~(np.isnan(self.first) & np.isnan(last))


def is_clearly_not(is_value: Callable[[str], object], words: list[str]) -> bool:
    """Whether a column starts with so many other words that the rest need not be read."""
    return sum(not is_value(word) for word in words[:500]) > 450

"""Which cells stand for a missing value."""

import re
from dataclasses import dataclass

import numpy as np

from pacbayes.data.spelling import MISSING_TEXT, is_missing


def na_is_a_code(words: list[str]) -> bool:
    """Whether NA stands among other two-capital codes, as Namibia or North America do."""
    others = [word for word in words if word not in MISSING_TEXT] if "NA" in words else []
    return bool(others) and all(re.fullmatch("[A-Z]{2}", word) for word in others)


@dataclass(frozen=True)
class Missing:
    """The usual marks for a missing value, with a user's additions and exceptions."""

    added: tuple[str, ...] = ()
    excepted: tuple[str, ...] = ()

    def among_text(self, words: list[str], *, keep_na: bool = False) -> np.ndarray:
        """Return which words are missing in a column of categories or labels."""
        marks = MISSING_TEXT.difference(["NA"] if keep_na else [], self.excepted).union(self.added)
        return np.array([word in marks or not word for word in words], dtype=bool)

    def blank_words(self, words: list[str]) -> list[str]:
        """Return the words of a column of numbers or dates, with the missing ones empty."""
        added, kept = self.added, self.excepted
        return ["" if w in added or (is_missing(w) and w not in kept) else w for w in words]

    def blank_numbers(self, values: np.ndarray) -> None:
        """Replace the added marks that are numbers by NaN: -999 also stands for -999.0."""
        for mark in self.added:
            if re.fullmatch(r"[+-]?\d+(\.\d*)?", mark):
                values[values == float(mark)] = np.nan

"""Sets of voters, and their weighted majority vote."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pacbayes._core.parallel import run_threads, stop_if_cancelled
from pacbayes._core.records import Foreign, Record
from pacbayes.data.rows import Matrix, select_rows
from pacbayes.predictors.base import Predictor
from pacbayes.predictors.foreign import class_indices, predicted_labels

WORD = 64  # rows to a word of packed bits
_VOTES_AT_ONCE = 2**23


@dataclass(frozen=True, eq=False)
class Voters(Record):
    """Classifiers that are evaluated together. Each is a function of one encoded row."""

    n_classes: int

    def __len__(self) -> int:
        raise NotImplementedError

    def votes(self, rows: Matrix) -> np.ndarray:
        """Class indices of shape (n_voters, n_rows), for about `rows_at_once` rows."""
        raise NotImplementedError

    def part(self, start: int, stop: int) -> Voters:
        """Some consecutive voters."""
        raise NotImplementedError

    @property
    def rows_at_once(self) -> int:
        return _VOTES_AT_ONCE // max(len(self), self.n_classes)

    def map_votes(
        self, function: Callable[..., Any], rows: Matrix, *per_row: np.ndarray
    ) -> list[Any]:
        """`function(votes, *parts)` for each chunk of rows. Chunks are whole words long."""
        step = WORD * max(1, self.rows_at_once // WORD)

        def apply(start: int) -> Any:
            stop_if_cancelled()
            part = slice(start, start + step)
            votes = self.votes(select_rows(rows, part))
            return function(votes, *(values[part] for values in per_row))

        return run_threads(apply, range(0, rows.shape[0], step))

    def mistakes(self, rows: Matrix, labels: np.ndarray) -> np.ndarray:
        """Where each voter errs, as packed bits of shape (n_voters, n_words)."""
        return np.hstack(self.map_votes(_wrong, rows, labels.astype(np.int16)))


def _wrong(votes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return pack_bits(votes != labels)


def pack_bits(flags: np.ndarray) -> np.ndarray:
    """Flags along the last axis as words: flag i is bit i mod 64 of word i // 64."""
    packed = np.packbits(flags, axis=-1, bitorder="little")
    padded = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // WORD) * 8), dtype=np.uint8)
    padded[..., : packed.shape[-1]] = packed
    return padded.view("<u8")


def unpack_bits(words: np.ndarray) -> np.ndarray:
    """The inverse of `pack_bits`, with False up to the end of the last word."""
    return np.unpackbits(words.view(np.uint8), axis=-1, bitorder="little").view(bool)


@dataclass(frozen=True, eq=False)
class ForeignVoters(Voters):
    """A user's fitted classifiers. An integer stands for a voter that always gives that class."""

    tag = "foreign-voters"
    members: tuple[Foreign | int, ...]
    names: np.ndarray  # (n_classes,) the labels that the members were trained on

    def __len__(self) -> int:
        return len(self.members)

    def part(self, start: int, stop: int) -> Voters:
        return ForeignVoters(self.n_classes, self.members[start:stop], self.names)

    def votes(self, rows: Matrix) -> np.ndarray:
        votes = np.empty((len(self), rows.shape[0]), dtype=np.int16)
        for own, member in zip(votes, self.members, strict=True):
            if isinstance(member, Foreign):
                # A copy, since a pipeline may transform its input in place.
                predicted = predicted_labels(member.value, rows.copy(), len(own))
                own[:] = class_indices(predicted, self.names)
            else:
                own[:] = member
        if (votes < 0).any():
            raise ValueError("a voter predicted a label that is not among the classes")
        return votes


@dataclass(frozen=True, eq=False)
class WeightedVote(Predictor, tag="weighted-vote"):
    """The class with the most weight, or the first such class.

    Whenever it errs, ties included, at least half of the weight errs: that is all the bounds use.
    """

    voters: Voters
    weights: np.ndarray  # (n_voters,) positive, summing to 1

    def predict(self, rows: Matrix) -> np.ndarray:
        return self._from_votes(self._winners, rows)

    def mistakes_and_predictions(
        self, rows: Matrix, labels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """`voters.mistakes` and `predict`, from one evaluation of the voters."""

        def both(votes: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return _wrong(votes, labels), self._winners(votes).astype(np.int16)

        parts = self.voters.map_votes(both, rows, labels.astype(np.int16))
        wrong, predicted = zip(*parts, strict=True)
        return np.hstack(wrong), np.concatenate(predicted)

    def shares(self, rows: Matrix) -> np.ndarray:
        """The weight behind each class, of shape (n_rows, n_classes)."""
        return self._from_votes(self._tally, rows)

    def predict_drawn(self, rows: Matrix, uniforms: np.ndarray) -> np.ndarray:
        """For each row, the vote of the voter that its number in (0, 1) draws by weight."""
        drawn = np.searchsorted(np.cumsum(self.weights)[:-1], uniforms)
        return self._from_votes(lambda votes, own: votes[own, np.arange(len(own))], rows, drawn)

    def _from_votes(self, function: Callable[..., Any], rows: Matrix, *per_row: Any) -> np.ndarray:
        return np.concatenate(self.voters.map_votes(function, rows, *per_row))

    def _winners(self, votes: np.ndarray) -> np.ndarray:
        return np.asarray(self._tally(votes).argmax(axis=1))

    def _tally(self, votes: np.ndarray) -> np.ndarray:
        # bincount adds in the voters' order, so a tie falls the same way in every batch of rows.
        n_rows = votes.shape[1]
        cells = votes + np.arange(n_rows) * self.n_classes
        totals = np.bincount(cells.ravel(), self.weights.repeat(n_rows), n_rows * self.n_classes)
        return np.asarray(totals.reshape(n_rows, self.n_classes) / self._total)

    @functools.cached_property
    def _total(self) -> float:
        """Summed in the same order as the tally, so that no share is above 1."""
        return float(np.cumsum(self.weights)[-1])

    def validate(self) -> None:
        self.require(isinstance(self.voters, Voters), "it has no voters")
        self.require(self.voters.n_classes == self.n_classes, "the voters have other classes")
        self.require_array("weights", np.float64, (len(self.voters),))
        self.require(
            (self.weights > 0).all() and abs(self.weights.sum() - 1) < 1e-9,
            "the weights are not positive numbers that sum to 1",
        )

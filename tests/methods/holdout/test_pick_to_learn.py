from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacbayes.data.rows import LocalRows
from pacbayes.data.sample import Sample
from pacbayes.features.encoding import PlainEncoder
from pacbayes.methods.holdout.mistakes import CertifiedRows
from pacbayes.methods.holdout.pick_to_learn import growing_batches, pick_to_learn, to_grades
from pacbayes.predictors.blend import ScoringPredictor

KINDS = np.zeros(2, dtype=np.uint8)


@dataclass(frozen=True, eq=False)
class Centroids(ScoringPredictor):
    centres: np.ndarray

    def class_scores(self, rows):
        return -np.abs(rows[:, None] - self.centres).sum(axis=2)


@dataclass(frozen=True, eq=False)
class Rounding(ScoringPredictor):
    """Favours class 0 by the first column, give or take an error that depends on the position."""

    error: float

    def class_scores(self, rows):
        lead = rows[:, 0] + self.error * np.cos(2.0 * np.arange(len(rows)) + len(rows))
        return np.column_stack([lead, np.zeros(len(rows))])


def make_pool(X, y):
    sample = Sample(LocalRows(X), KINDS, np.arange(3), y, None, 0)
    return CertifiedRows(sample, PlainEncoder(KINDS), np.arange(len(y)))


def run(table, batches):
    """The model, the picked rows and the rows still wrong, for a learner that minds the order."""
    X, y = table[:, :2].astype(float), table[:, 2]

    def train(picked):
        centres = np.array([[0.0, 0], [2, 0], [0, 2]])
        for row in picked:
            centres[y[row]] = (centres[y[row]] + X[row]) / 2
        return Centroids(3, centres)

    pool = make_pool(X, y)
    model, picked = pick_to_learn(train, pool, batches)
    return model, picked, pool.mistakes(model, picked)[0]


# So few different rows that ties and duplicates abound.
tables = st.lists(st.tuples(*[st.integers(0, 2)] * 3), min_size=8, max_size=40).map(np.array)


@given(tables, st.lists(st.integers(1, 4), min_size=1, max_size=5), st.randoms())
def test_deleting_rows_outside_the_compression_set_changes_nothing(table, batches, random):
    model, picked, wrong = run(table, batches)
    compression = [*picked, *wrong]
    assert len(set(compression)) == len(compression)
    others = [row for row in range(len(table)) if row not in compression]
    for kept in (compression, compression + [row for row in others if random.random() < 0.5]):
        smaller = table[random.sample(kept, len(kept)) or [0]]
        again, picked_again, wrong_again = run(smaller, batches)
        np.testing.assert_array_equal(again.centres, model.centres)
        np.testing.assert_array_equal(smaller[picked_again], table[picked])
        assert sorted(smaller[wrong_again].tolist()) == sorted(table[wrong].tolist())


@given(tables, st.lists(st.integers(1, 4), min_size=1, max_size=5))
def test_a_new_row_that_the_model_gets_wrong_changes_the_compression_set(table, batches):
    model, picked, wrong = run(table, batches)
    missed = [1, 1, (model.predict(np.ones((1, 2)))[0] + 1) % 3]
    compression = table[[*picked, *wrong]]
    larger = np.vstack([compression, missed])
    _, picked, wrong = run(larger, batches)
    assert sorted(larger[[*picked, *wrong]].tolist()) != sorted(compression.tolist())


def picks(leads, error, size):
    X = np.column_stack([leads, np.zeros(len(leads))])
    pool = make_pool(X, np.ones(len(X), dtype=int))
    return leads[pick_to_learn(lambda _: Rounding(3, error), pool, [size])[1]]


def test_the_worst_mistakes_are_picked():
    assert sorted(picks(np.array([1.0, 5, -3, 2, 4]), 0, 2)) == [4, 5]


def test_rounding_that_depends_on_the_position_changes_no_pick():
    edge = np.sinh((900 - to_grades(np.zeros(1))[0]) / 1024)  # where the rank steps up
    leads = edge + 1e-13 * np.arange(-15, 15)
    expected = picks(leads, 1e-12, 5)
    for seed in range(5):
        others = np.random.default_rng(seed).permutation(leads)[:12]
        np.testing.assert_array_equal(picks(np.union1d(others, expected)[::-1], 1e-12, 5), expected)


def test_scores_that_depend_on_the_batch_are_refused():
    with pytest.raises(ValueError, match="changes with the other rows"):
        picks(np.linspace(1, 1.001, 2000), 1e-3, 1000)


@pytest.mark.parametrize(
    ("total", "n_rounds"), [(0.5, 3), (50, 1), (50, 12), (5e5, 12), (900, 500)]
)
def test_batches_grow_to_about_their_total(total, n_rounds):
    batches = growing_batches(total / 500, total, n_rounds)
    assert len(batches) == n_rounds
    assert batches == sorted(batches)
    assert batches[0] >= 1
    assert 0.9 * total <= sum(batches) <= 1.1 * total + n_rounds

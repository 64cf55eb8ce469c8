import itertools

import numpy as np
import pytest

from pacbayes.bounds._monitoring import Wealth


def test_the_known_answer_row_by_row():
    wealth, totals = Wealth(), []
    for loss in np.tile([0.0, 0, 0, 0, 1], 40):
        wealth = wealth.after(np.array([loss]), 0.1)
        totals.append(wealth.total)
    assert totals[99] == pytest.approx(1.6197963, abs=1e-7)
    assert np.argmax(np.array(totals) >= 20) + 1 == 185


def test_how_the_rows_are_cut_changes_nothing():
    losses, wealth = np.random.default_rng(0).beta(1, 8.7, 20_000), Wealth()
    for part in np.array_split(losses, 37):
        wealth = wealth.after(part, 0.1)
    assert wealth.n == 20_000
    assert wealth.in_play == pytest.approx(Wealth().after(losses, 0.1).in_play, rel=1e-9)


def test_the_expected_wealth_at_the_limit_is_one():
    sequences = np.array(list(itertools.product([0.0, 1.0], repeat=8)))
    probabilities = np.where(sequences, 0.3, 0.7).prod(axis=1)
    totals = [Wealth().after(losses, 0.3).total for losses in sequences]
    assert probabilities @ totals == pytest.approx(1, abs=1e-12)


def test_the_wealth_neither_overflows_nor_dies():
    assert 1e50 < Wealth().after(np.ones(50_000), 1e-12).total < np.inf
    calm = Wealth().after(np.zeros(200_000), 0.1)
    assert calm.after(np.ones(20), 0.1).total > 20

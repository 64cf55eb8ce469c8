import itertools

import numpy as np
import pytest

from pacbayes.bounds import vote_statistics


@pytest.mark.parametrize("labels", [[-1, 1], ["cat", "dog", "eel"]])
def test_agrees_with_a_loop_over_pairs(labels):
    rng = np.random.default_rng(0)
    votes, y = rng.choice(labels, (6, 90)), rng.choice(labels, 90)
    mask, rho = rng.random((6, 90)) < 0.7, rng.dirichlet(np.ones(6))
    both_err = differ = 0
    overlaps = []
    for i, j in itertools.product(range(6), repeat=2):
        rows = mask[i] & mask[j]
        both_err += rho[i] * rho[j] * ((votes[i] != y) & (votes[j] != y))[rows].mean()
        differ += rho[i] * rho[j] * (votes[i] != votes[j])[rows].mean()
        overlaps.append(rows.sum())
    gibbs = rho @ [(votes[i] != y)[mask[i]].mean() for i in range(6)]

    found = vote_statistics(votes, y, mask, rho)
    assert (found.gibbs_risk, found.tandem_loss) == pytest.approx((gibbs, both_err))
    assert found.disagreement == pytest.approx(differ)
    assert (found.n1, found.n2) == (mask.sum(axis=1).min(), min(overlaps))
    assert found.n_classes == len(labels)


def test_defaults_use_every_row_and_equal_weights():
    found = vote_statistics([[0, 1, 1, 0], [1, 1, 0, 0]], [0, 1, 0, 0])
    assert (found.gibbs_risk, found.tandem_loss, found.disagreement) == (0.25, 0.125, 0.25)
    assert (found.n1, found.n2) == (4, 4)


def test_a_voter_of_no_weight_still_sets_the_counts():
    found = vote_statistics([[0, 0, 0]] * 2, [0, 1, 0], [[1, 1, 1], [1, 0, 0]], [1, 0])
    assert (found.n1, found.n2) == (1, 1)


@pytest.mark.parametrize(
    ("y", "validation", "message"),
    [
        ([0, 1], [[1, 0], [0, 1]], "Voters 0 and 1 share no validation row"),
        ([0, 1], [[1, 1], [0, 0]], "Voter 1 has no validation rows"),
        ([0, 1], [[0, 2], [1, 1]], "True and False"),
        ([0, 1, 1], None, "shape"),
        ([0, np.nan], None, "NaN"),
        (["0", "1"], None, "one kind"),
    ],
)
def test_refusals(y, validation, message):
    with pytest.raises(ValueError, match=message):
        vote_statistics([[0, 1], [1, 1]], y, validation)


def test_many_rows_give_the_same_rates():
    votes, y = (
        np.random.default_rng(0).integers(2, size=(60, 70), dtype=np.int8),
        np.zeros(70, np.int8),
    )
    few, many = (
        vote_statistics(votes, y),
        vote_statistics(np.tile(votes, 1001), np.tile(y, 1001)),
    )
    assert (many.tandem_loss, many.disagreement, many.n2) == (
        few.tandem_loss,
        few.disagreement,
        70_070,
    )

import dataclasses
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from pacbayes.methods.votes.vote_loops import count_bits, count_shared_bits, without_rows
from pacbayes.predictors.svm_voters import SvmVoters
from pacbayes.predictors.vote import ForeignVoters, WeightedVote, pack_bits


def random_voters(n_support=40, density=0.3, offset=0.0):
    rng = np.random.default_rng(0)
    shape = (30, n_support)
    return SvmVoters(
        n_classes=4,
        support=offset + rng.normal(size=(n_support, 3)),
        gammas=rng.choice([0.25, 1.0, 64.0], 10),
        coefficients=sp.csr_matrix(rng.normal(size=shape) * (rng.random(shape) < density)),
        biases=rng.normal(size=(10, 3)),
        machine_classes=rng.integers(4, size=(10, 3)),
    )


@pytest.mark.parametrize(("n_support", "density"), [(40, 0.3), (6000, 0.1), (6000, 0.001)])
@pytest.mark.parametrize(("offset", "outlier"), [(0.0, 0.0), (1e7, 0.0), (0.0, 1e250)])
def test_scores_are_the_kernel_expansions(n_support, density, offset, outlier):
    voters = random_voters(n_support, density, offset)
    rows = offset + np.random.default_rng(1).normal(size=(25, 3))
    rows[0] += outlier
    distances = cdist(voters.support, rows, "sqeuclidean")
    coefficients = voters.coefficients.toarray().reshape(10, 3, -1)
    expected = [
        c @ np.exp(-g * distances) for c, g in zip(coefficients, voters.gammas, strict=True)
    ]
    expected += voters.biases[:, :, None]
    np.testing.assert_allclose(voters.scores(rows), expected, atol=1e-9)
    np.testing.assert_allclose(voters.part(3, 7).scores(rows), expected[3:7], atol=1e-9)


def test_a_pickle_leaves_out_the_cached_layouts():
    voters, rows = random_voters(), np.ones((2, 3))
    before = len(pickle.dumps(voters))
    scores = voters.scores(rows)
    assert len(pickle.dumps(voters)) <= before
    assert (pickle.loads(pickle.dumps(voters)).scores(rows) == scores).all()


def spoilt(matrix, part, value):
    matrix = matrix.copy()
    getattr(matrix, part)[1] = value
    return matrix


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("gammas", lambda gammas: -gammas),
        ("biases", lambda biases: biases[1:]),
        ("machine_classes", lambda classes: classes + 1),
        ("machine_classes", lambda classes: classes - 1),
        ("support", lambda support: support[1:]),
        ("support", lambda support: support * np.inf),
        ("coefficients", lambda matrix: matrix.toarray()),
        ("coefficients", lambda matrix: spoilt(matrix, "indices", 40)),
        ("coefficients", lambda matrix: spoilt(matrix, "indices", -1)),
        ("coefficients", lambda matrix: spoilt(matrix, "indptr", 10**6)),
        ("coefficients", lambda matrix: spoilt(matrix, "data", np.nan)),
    ],
)
def test_arrays_that_do_not_fit_are_refused(field, change):
    voters = random_voters()
    voters.validate()
    with pytest.raises(ValueError, match="svm-voters"):
        dataclasses.replace(voters, **{field: change(getattr(voters, field))}).validate()


@pytest.mark.parametrize("weights", [[0.5, 0.6], [1.5, -0.5], [1.0], [np.nan, 1.0]])
def test_weights_must_be_a_distribution(weights):
    vote = WeightedVote(2, ForeignVoters(2, (0, 1), np.arange(2)), np.array(weights))
    with pytest.raises(ValueError, match="weights"):
        vote.validate()


def test_a_tied_vote_goes_to_the_first_class():
    vote = WeightedVote(3, ForeignVoters(3, (2, 1) * 35, np.arange(3)), np.full(70, 1 / 70))
    assert (vote.predict(np.zeros((131, 1))) == 1).all()
    np.testing.assert_allclose(vote.shares(np.zeros((1, 1))), [[0, 0.5, 0.5]])


@pytest.mark.parametrize("n", [1, 64, 333])
def test_packed_counts_match_plain_ones(n):
    flags = np.random.default_rng(n).random((9, n)) < 0.6
    assert (count_bits(pack_bits(flags)) == flags.sum(axis=1)).all()
    assert (count_shared_bits(pack_bits(flags)) == flags.astype(int) @ flags.T).all()
    cleared = without_rows(pack_bits(flags[0]), np.array([[0, n - 1, -1]]))
    flags[0, [0, n - 1]] = False
    assert (cleared == pack_bits(flags[:1])).all()

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax, xlogy

from pacbayes import bounds
from pacbayes.methods.votes.weighting import minimize_c_bound, minimize_tandem


def pair_tables(wrong):
    wrong = wrong.astype(float)
    only_first = wrong @ (1 - wrong).T / wrong.shape[1]
    return wrong @ wrong.T / wrong.shape[1], only_first + only_first.T


@pytest.mark.parametrize("name", ["tandem", "c-bound"])
@pytest.mark.parametrize("n", [300, 100_000])
def test_reaches_the_minimum_that_a_general_optimiser_finds(name, n):
    rng = np.random.default_rng(0)
    both, differ = pair_tables(
        rng.random((8, 4000)) < rng.uniform(0.2, 1, (8, 1)) * rng.random(4000) ** 4
    )

    def bound(weights):
        kl, loss = max(0.0, xlogy(weights, 8 * weights).sum()), weights @ both @ weights
        if name == "tandem":
            return bounds.tandem(loss, kl, n, 0.05)
        return bounds.c_bound_joint(loss, weights @ differ @ weights, kl, n, 0.05)

    reference = minimize(lambda logs: bound(softmax(logs)), np.zeros(8), tol=1e-6).fun
    if name == "tandem":
        found = bound(minimize_tandem(both, n, 0.05, 2 * n**0.5))
    else:
        found = bound(minimize_c_bound(both, differ, n, 0.05))
    assert found <= reference * (1 + 1e-4)
    assert found < 0.97 * bound(np.full(8, 1 / 8))


def test_the_c_bound_is_descended_even_if_it_is_flat_at_equal_weights():
    errors = np.array([[0.1], [0.1], [0.9], [0.9], [0.9]])
    both, differ = pair_tables(np.random.default_rng(0).random((5, 2000)) < errors)
    assert minimize_c_bound(both, differ, 2000, 0.05)[:2].min() > 0.3


@pytest.mark.parametrize("loss", [0.0, 0.3, 1.0])
def test_equal_voters_keep_equal_weights(loss):
    both = np.full((5, 5), loss)
    np.testing.assert_allclose(minimize_tandem(both, 100, 0.05, 20), 0.2)
    np.testing.assert_allclose(minimize_c_bound(both, 0 * both, 100, 0.05), 0.2)

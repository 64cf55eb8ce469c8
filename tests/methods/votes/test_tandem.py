import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax, xlogy

from pacbayes import bounds
from pacbayes.methods.votes.tandem import minimize_tandem


@pytest.mark.parametrize("n", [300, 100_000])
def test_reaches_the_minimum_that_a_general_optimiser_finds(n):
    rng = np.random.default_rng(0)
    wrong = rng.random((12, 4000)) < rng.uniform(0.2, 1, (12, 1)) * rng.random(4000) ** 4
    pair_losses = wrong.astype(float) @ wrong.T / 4000

    def bound(weights):
        kl = max(0.0, xlogy(weights, 12 * weights).sum())
        return bounds.tandem(weights @ pair_losses @ weights, kl, n, 0.05)

    reference = minimize(lambda logs: bound(softmax(logs)), np.zeros(12), tol=1e-9).fun
    found = bound(minimize_tandem(pair_losses, n, 0.05))
    assert found <= reference * (1 + 1e-4)
    assert found < 0.95 * bound(np.full(12, 1 / 12))


@pytest.mark.parametrize("loss", [0.0, 0.3, 1.0])
def test_equal_voters_keep_equal_weights(loss):
    np.testing.assert_allclose(minimize_tandem(np.full((5, 5), loss), 100, 0.05), 0.2)

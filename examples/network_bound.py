"""A PAC-Bayes bound over the weights of a small network, with NumPy alone.

The guarantee is on the randomised network, which draws its weights from the posterior for each
prediction. With any other framework the last step is the same: `gaussian_kl`, then `sampled_gibbs`.
"""

import numpy as np
from scipy.special import softmax
from sklearn.datasets import load_digits

from pacbayes import bounds

INPUTS, HIDDEN, CLASSES = 64, 32, 10
PRIOR_STD, DELTA, N_SAMPLES = 0.03, 0.05, 1000  # fixed before the certified rows are seen
rng = np.random.default_rng(0)


def layers(weights):
    first, second = np.split(weights, [INPUTS * HIDDEN])
    return first.reshape(INPUTS, HIDDEN), second.reshape(HIDDEN, CLASSES)


def error(weights, X, y):
    first, second = layers(weights)
    return np.mean((np.maximum(X @ first, 0) @ second).argmax(axis=1) != y)


def gradient(weights, X, y):
    """The gradient of the mean cross-entropy, which stands in for the error in training."""
    first, second = layers(weights)
    hidden = np.maximum(X @ first, 0)
    residuals = (softmax(hidden @ second, axis=1) - np.eye(CLASSES)[y]) / len(y)
    back = (residuals @ second.T) * (hidden > 0)
    return np.concatenate([(X.T @ back).ravel(), (hidden.T @ residuals).ravel()])


def train(start, X, y, penalty, rate, steps):
    """Descend the loss of a noisy network, plus `penalty` times its KL from the start."""
    mean = start.copy()
    for _ in range(steps):
        batch = rng.integers(len(y), size=64)
        slope = gradient(rng.normal(mean, PRIOR_STD), X[batch], y[batch])
        mean -= rate * (slope + penalty * (mean - start) / PRIOR_STD**2)
    return mean


X, y = load_digits(return_X_y=True)
X = X / 16  # the known range of a pixel, so nothing is learnt from the rows
reserved, certified = np.array_split(rng.permutation(len(y)), 2)
n = len(certified)

# The prior sees the reserved rows alone. The posterior is free, so it may train on all the rows.
start = rng.normal(0, 0.15, INPUTS * HIDDEN + HIDDEN * CLASSES)
prior = train(start, X[reserved], y[reserved], penalty=0, rate=0.3, steps=3000)
posterior = train(prior, X, y, penalty=2 / n, rate=0.002, steps=1000)

# Training only proposed a posterior. The bound takes fresh draws from it, and the 0-1 loss.
X, y = X[certified], y[certified]
risk = np.mean([error(rng.normal(posterior, PRIOR_STD), X, y) for _ in range(N_SAMPLES)])
kl = bounds.gaussian_kl(posterior, PRIOR_STD, prior, PRIOR_STD)
bound = bounds.sampled_gibbs(risk, kl, n, N_SAMPLES, DELTA)

print(f"{len(posterior):,} weights, KL {kl:.1f}, mean error {risk:.1%} on {n} certified rows.")
shown = np.ceil(1000 * bound) / 1000
print(f"With {1 - DELTA:.0%} confidence, the randomised network errs on at most {shown:.1%}.")

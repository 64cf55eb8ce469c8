"""A certified head on a frozen network, with no row set aside.

Run: python examples/frozen_embeddings.py

A network that never saw your rows is a fixed feature map, so PBGD1 has nothing to learn before the
bound: every row both trains the head and counts in the guarantee. Here a small network is first
trained on other images, with other labels, to stand in for a model that you would download.
"""

import numpy as np
from sklearn.neural_network import MLPClassifier

import pacbayes

rng = np.random.default_rng(0)
shapes = rng.normal(size=(12, 64))


def images(n):
    """Noisy 8 × 8 pictures of twelve shapes, half of them in negative, and each one's shape."""
    shape = rng.integers(12, size=n)
    return rng.choice([-1, 1], (n, 1)) * shapes[shape] + 1.5 * rng.normal(size=(n, 64)), shape


network = MLPClassifier((96,), early_stopping=True, random_state=0).fit(*images(8000))


def embed(pictures):
    """The hidden layer, less a constant from the network's own training: each row on its own."""
    return np.maximum(0, pictures @ network.coefs_[0] + network.intercepts_[0]) - centre


# Centring shortens the vectors, which widens the margins. A mean of the certified rows would void
# the guarantee, and so would fine-tuning on them, or choosing the network by its results on them.
centre = np.maximum(0, images(1000)[0] @ network.coefs_[0] + network.intercepts_[0]).mean(axis=0)

# Our own task has three classes of four shapes each.
(pictures, shape), (new_pictures, new_shape) = images(10_000), images(5000)
X, y, X_test, y_test = embed(pictures), shape % 3, embed(new_pictures), new_shape % 3

head = pacbayes.PBGD1(kernel="linear", preprocessor=None, random_state=0).fit(X, y)
certificate = head.certificate_
print(certificate)
print(f"\nRows reserved: {certificate.n_reserved}; in the bound: {certificate.n_certified:,}")
print(f"Test error of head.predict(embed(...)): {1 - head.score(X_test, y_test):.1%}")
print("Verified:", pacbayes.verify(head, X, y, refit=True).ok)

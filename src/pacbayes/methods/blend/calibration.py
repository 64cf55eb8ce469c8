"""From scores on rows that were left out to class probabilities, and to a blend's weights."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize, nnls

from pacbayes.predictors.blend import to_probabilities

_NEWTON_STEPS = 10
_OFFSET_PRECISION = 3.0
_LEAST_WEIGHT = 0.04  # a lighter member is not worth its time


def _smoothed(truth: np.ndarray) -> np.ndarray:
    """Indicators drawn towards uniform, so that a model without errors has finite sharpness."""
    n_rows, n_classes = truth.shape
    share = min(0.5, 4 / (n_rows + 2))
    return np.asarray(truth * (1 - share) + share / n_classes)


def calibrate(scores: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray]:
    """The factor s for which softmax(s·scores) has least log loss, and those probabilities.

    `truth` holds the labels' indicators.
    """
    smoothed = _smoothed(truth)
    logits = np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores
    aim, sharpness = np.vdot(smoothed, logits), 0.0
    for _ in range(_NEWTON_STEPS):
        probabilities = to_probabilities(sharpness * scores)
        means = np.einsum("ij,ij->i", probabilities, logits)
        curvature = np.vdot(probabilities, logits * logits) - means @ means
        step = (aim - means.sum()) / (curvature + 1e-9)
        # With many classes the loss is flat at first, and a whole step would overshoot.
        step = min(step, sharpness + 3 / (np.abs(logits).max() + 1e-9))
        sharpness = max(sharpness + step, sharpness / 2)
        if abs(step) <= 0.01 * sharpness:
            break
    return float(sharpness), to_probabilities(sharpness * scores)


def calibrate_with_offsets(scores: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray]:
    """The s and b for which softmax(s·scores + b) has least log loss (Platt scaling).

    Without b, the probabilities of a rare class crowd around its share. A prior keeps b near 0.
    """
    smoothed, n_outputs = _smoothed(truth), scores.shape[1]
    centre = scores.mean(axis=0)  # centred and scaled, the problem is well conditioned
    spread = float(np.sqrt(scores.var(axis=0).sum())) + 1e-6
    standard = (scores - centre) / spread

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = to_probabilities(point[0] * standard + point[1:])
        residuals = (probabilities - smoothed)[:, -n_outputs:]
        offsets = point[1:] - point[0] * centre / spread
        pull = _OFFSET_PRECISION * offsets
        loss = pull @ offsets / 2 - np.vdot(smoothed, np.log(probabilities + 1e-300))
        by_sharpness = np.vdot(residuals, standard) - pull @ centre / spread
        return float(loss), np.append(by_sharpness, residuals.sum(axis=0) + pull)

    start = calibrate(scores, truth)[0] * np.append(spread, centre)
    limits = [(0, None)] + [(None, None)] * n_outputs
    options = {"ftol": 1e-10, "maxiter": 50}
    point = minimize(loss_and_gradient, start, jac=True, bounds=limits, options=options).x
    return float(point[0] / spread), point[1:] - point[0] * centre / spread


def brier_losses(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each row's squared error after calibration: a smooth stand-in for its 0-1 loss."""
    return np.asarray(((calibrate(scores, truth)[1] - truth) ** 2).sum(axis=1) / 2)


def blend_weights(
    probabilities: Sequence[np.ndarray], truth: np.ndarray, least_gain: float, slack: float = 0.0
) -> np.ndarray:
    """The shares that minimise the blend's squared error, drawn towards equal shares.

    The pull is about as strong as the noise in that error, so it fades as the rows grow. Members
    are dropped, lightest first, while that raises the loss by less than the share `least_gain`
    plus `slack`, where a row that is surely wrong costs 1.
    """
    residuals = np.column_stack([(member - truth).ravel() for member in probabilities])
    products = residuals.T @ residuals / 2
    products += math.sqrt(products.diagonal().min() + 0.1) * np.eye(len(probabilities))

    def best_among(members: np.ndarray) -> tuple[np.ndarray, float]:
        # On the simplex, w·Pw is least along the non-negative v that minimises v·Pv − 2·Σv.
        root = np.linalg.cholesky(products[np.ix_(members, members)])
        weights = np.zeros(len(probabilities))
        weights[members] = nnls(root.T, np.linalg.solve(root, np.ones(len(members))))[0]
        weights /= weights.sum()
        return weights, float(weights @ products @ weights)

    weights, least = best_among(np.arange(len(probabilities)))
    for member in np.argsort(weights)[:-1]:
        others = np.setdiff1d(np.flatnonzero(weights), [member])
        if len(others):
            without, loss = best_among(others)
            if weights[member] < _LEAST_WEIGHT or loss < least * (1 + least_gain) + slack:
                weights = without
    return weights

"""The solvers' compiled inner loops: a conjugate-gradient step, and coordinate descent."""

from __future__ import annotations

import numpy as np

from pacbayes._core.compiled import compiled
from pacbayes.methods.pbgd.loss_loops import evaluate

_MAX_TRIALS = 25


@compiled(vectorise=True, inline=True)
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@compiled(vectorise=True, inline=True)
def _combine(target: np.ndarray, keep: float, other: np.ndarray, add: float) -> None:
    for i in range(len(target)):
        target[i] = keep * target[i] + add * other[i]


@compiled(vectorise=True, inline=True)
def _convex_curvature(
    hinge: bool, scores: np.ndarray, change: np.ndarray, margin: float, residuals: np.ndarray
) -> float:
    """The loss's second derivative at step 0, summed over the rows where it is positive."""
    total = 0.0
    for i in range(len(residuals)):
        probit = max(0.0, residuals[i] * scores[i] - abs(residuals[i]) * margin)
        total += ((1.0 if residuals[i] != 0 else 0.0) if hinge else probit) * change[i] * change[i]
    return total


@compiled(vectorise=True, inline=True)
def _rough_curvature(hinge: bool, change: np.ndarray, residuals: np.ndarray) -> float:
    """A first guess at the same for weighted and joint losses, from their slopes alone."""
    total = 0.0
    for i in range(len(residuals)):
        bend = (1.0 if residuals[i] != 0 else 0.0) if hinge else 1.5 * abs(residuals[i])
        total += bend * change[i] * change[i]
    return total


@compiled(vectorise=True, inline=True)
def _search_line(
    hinge: bool,
    signs: np.ndarray,
    weights: np.ndarray | None,
    scores: np.ndarray,
    change: np.ndarray,
    margin: float,
    residuals: np.ndarray,
    cost: float,
    start_loss: float,
    start_slope: float,
    linear: float,
    quadratic: float,
) -> tuple[float, float]:
    """Minimise f(t) = linear·t + quadratic·t²/2 + cost·loss(t) by Newton steps in a bracket.

    Returns the step, which never raises f, and the loss there.
    """
    if weights is None:
        bend = _convex_curvature(hinge, scores, change, margin, residuals)
    else:
        bend = _rough_curvature(hinge, change, residuals)
    curvature = quadratic + cost * bend
    step = -start_slope / curvature
    low, high, low_value = 0.0, np.inf, cost * start_loss
    for _ in range(_MAX_TRIALS):
        loss, slope, curvature = evaluate(
            hinge, signs, weights, scores, change, step, margin, residuals
        )
        value = cost * loss + step * (linear + 0.5 * quadratic * step)
        slope = cost * slope + linear + quadratic * step
        curvature = cost * curvature + quadratic
        lower = value <= low_value + 1e-12 * abs(low_value)
        if lower and abs(slope) <= -0.1 * start_slope:
            return step, loss
        if lower and slope < 0:
            low, low_value = step, value
        else:
            high = step
        newton = step - slope / curvature if curvature > 0 else np.inf
        if high == np.inf:
            step = min(newton, 4 * step)
        elif low + 0.02 * (high - low) < newton < high - 0.02 * (high - low):
            step = newton
        else:
            step = low + (high - low) * (0.5 if lower else 0.2)
    return low, evaluate(hinge, signs, weights, scores, change, low, margin, residuals)[0]


@compiled(vectorise=True)
def take_steps(
    problems: np.ndarray,
    gradients: np.ndarray,
    gradient_scores: np.ndarray,
    dual: bool,
    hinge: bool,
    signs: np.ndarray,
    weights: np.ndarray | None,
    costs: np.ndarray,
    margins: np.ndarray,
    coefs: np.ndarray,
    scores: np.ndarray,
    residuals: np.ndarray,
    norms: np.ndarray,
    losses: np.ndarray,
    directions: np.ndarray,
    direction_scores: np.ndarray,
    last_gradients: np.ndarray,
    last_sizes: np.ndarray,
    gains: np.ndarray,
) -> None:
    """One Polak-Ribière step for each of `problems`, whose gradients are given in that order.

    In the dual the inner product is uᵀKv, and Kv is just v's scores, so no product is repeated.
    """
    for place, j in enumerate(problems):
        gradient, direction = gradients[place], directions[j]
        gradient_image = gradient_scores[place] if dual else gradient
        direction_image = direction_scores[j] if dual else direction
        size = _dot(gradient, gradient_image)
        gains[j] = 0.0
        keep = max(0.0, (size - _dot(last_gradients[j], gradient_image)) / last_sizes[j])
        if not keep * _dot(gradient, direction_image) < 0.9 * size:
            keep = 0.0  # the conjugate direction would not descend
        _combine(last_gradients[j], 0.0, gradient, 1.0)
        last_sizes[j] = max(size, 1e-300)
        _combine(direction, keep, gradient, -1.0)
        _combine(direction_scores[j], keep, gradient_scores[place], -1.0)
        slope = _dot(gradient, direction_image)
        linear, quadratic = _dot(coefs[j], direction_image), _dot(direction, direction_image)
        if not (size > 0 and slope < 0 and quadratic > 0):
            last_sizes[j] = 1e-300  # the gradient is lost in rounding
            continue
        step, loss = _search_line(
            hinge,
            signs[j],
            weights,
            scores[j],
            direction_scores[j],
            margins[j],
            residuals[j],
            costs[j],
            losses[j],
            slope,
            linear,
            quadratic,
        )
        growth = step * (2 * linear + quadratic * step)
        gains[j] = costs[j] * (losses[j] - loss) - 0.5 * growth
        norms[j], losses[j] = max(0.0, norms[j] + growth), loss
        _combine(coefs[j], 1.0, direction, step)
        _combine(scores[j], 1.0, direction_scores[j], step)


@compiled(vectorise=True)
def sweep_coordinates(
    gram: np.ndarray,
    signs: np.ndarray,
    costs: np.ndarray,
    scores: np.ndarray,
    coefs: np.ndarray,
    sweeps: int,
) -> None:
    """Dual coordinate descent on the squared hinge loss, updating `coefs` and their `scores`.

    Each coefficient in turn is set to solve coef = sign·C·max(0, 1 − sign·score).
    """
    for k in range(len(signs)):
        sign, score, coef = signs[k], scores[k], coefs[k]
        for _ in range(sweeps):
            for i in range(len(gram)):
                shortfall = 1.0 - sign[i] * (score[i] - gram[i, i] * coef[i])
                updated = sign[i] * max(0.0, shortfall) / (gram[i, i] + 1.0 / costs[i])
                change, row = np.float32(updated - coef[i]), gram[i]
                coef[i] = updated
                if change != 0:
                    for j in range(len(row)):
                        score[j] += change * row[j]

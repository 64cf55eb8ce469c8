"""The compiled inner loops of `descent`: the losses, and one conjugate-gradient step."""

from __future__ import annotations

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from pacbayes._core.compiled import compiled

# Polynomials vectorise where calls to exp and erfc do not. These are right to about 1e-9, and only
# steer the solver. Beyond ±_REACH the probit loss is flat.
_REACH = 9.0
_EXP = tuple(1 / math.factorial(power) for power in range(10, -1, -1))
_MILLS = tuple(  # Φ(x)/pdf(x) = t·poly(t), with t = 4/(4 + x)
    Chebyshev.interpolate(
        lambda t: math.sqrt(math.pi / 2) * erfcx((4 / t - 4) / math.sqrt(2)) / t,
        10,
        domain=[4 / (4 + _REACH), 1],
    )
    .convert(kind=Polynomial, domain=[-1, 1])
    .coef[::-1]
    .tolist()
)
_MAX_TRIALS = 25


@compiled(vectorise=True, inline=True)
def _horner(c: tuple[float, ...], x: float) -> float:
    high = (((c[0] * x + c[1]) * x + c[2]) * x + c[3]) * x + c[4]
    return (((((high * x + c[5]) * x + c[6]) * x + c[7]) * x + c[8]) * x + c[9]) * x + c[10]


@compiled(vectorise=True, inline=True)
def _probit(x: float) -> tuple[float, float, float]:
    """Φ(x), −Φ′(x) and Φ″(x)."""
    size = min(abs(x), _REACH)
    root = _horner(_EXP, size * size * (-0.5 / 64))  # e^a = (e^(a/64))^64
    root *= root
    root *= root
    root *= root
    root *= root
    root *= root
    density = root * root * 0.3989422804014327
    t = 4.0 / (4.0 + size)
    tail = density * t * _horner(_MILLS, t)
    return (tail if x > 0 else 1.0 - tail), density, x * density


@compiled(vectorise=True, inline=True)
def evaluate(
    hinge: bool,
    signs: np.ndarray,
    scores: np.ndarray,
    change: np.ndarray,
    step: float,
    margin: float,
    pulls: np.ndarray,
) -> tuple[float, float, float]:
    """The summed loss at `scores + step·change`, and its two derivatives in `step`.

    Fills `pulls` with minus the derivative in each score. A sign of 0 leaves a row out.
    """
    total = slope = curvature = 0.0
    if hinge:
        for i in range(len(signs)):
            sign = np.float64(signs[i])
            gap = sign * sign * max(0.0, 1.0 - sign * (scores[i] + step * change[i]))
            pulls[i] = sign * gap
            total += 0.5 * gap * gap
            slope -= sign * gap * change[i]
            curvature += change[i] * change[i] if gap > 0 else 0.0
    else:
        for i in range(len(signs)):
            sign = np.float64(signs[i])
            loss, density, bend = _probit(sign * (scores[i] + step * change[i]) - margin)
            along = sign * change[i]
            pulls[i] = sign * density
            total += sign * sign * loss
            slope -= density * along
            curvature += bend * along * along
    return total, slope, curvature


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
    hinge: bool, scores: np.ndarray, change: np.ndarray, margin: float, pulls: np.ndarray
) -> float:
    """The loss's second derivative at step 0 over the rows where it is positive, from `pulls`."""
    total = 0.0
    for i in range(len(pulls)):
        probit = max(0.0, pulls[i] * scores[i] - abs(pulls[i]) * margin)
        total += ((1.0 if pulls[i] != 0 else 0.0) if hinge else probit) * change[i] * change[i]
    return total


@compiled(vectorise=True, inline=True)
def _search_line(
    hinge: bool,
    signs: np.ndarray,
    scores: np.ndarray,
    change: np.ndarray,
    margin: float,
    pulls: np.ndarray,
    cost: float,
    start_loss: float,
    start_slope: float,
    linear: float,
    quadratic: float,
) -> tuple[float, float]:
    """Minimise f(t) = linear·t + quadratic·t²/2 + cost·loss(t) by Newton steps in a bracket.

    Returns the step, which never raises f, and the loss there.
    """
    curvature = quadratic + cost * _convex_curvature(hinge, scores, change, margin, pulls)
    step = -start_slope / curvature
    low, high, low_value = 0.0, np.inf, cost * start_loss
    for _ in range(_MAX_TRIALS):
        loss, slope, curvature = evaluate(hinge, signs, scores, change, step, margin, pulls)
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
    return low, evaluate(hinge, signs, scores, change, low, margin, pulls)[0]


@compiled(vectorise=True)
def take_steps(
    problems: np.ndarray,
    gradients: np.ndarray,
    gradient_scores: np.ndarray,
    dual: bool,
    hinge: bool,
    signs: np.ndarray,
    costs: np.ndarray,
    margins: np.ndarray,
    coefs: np.ndarray,
    scores: np.ndarray,
    pulls: np.ndarray,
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
            scores[j],
            direction_scores[j],
            margins[j],
            pulls[j],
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

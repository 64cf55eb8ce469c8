"""The divergence between two coins, and its two inverses."""

import math

from pacbayes.bounds._domain import SLACK, TINY, non_negative, probability, round_up

_BELOW_ONE = math.nextafter(1.0, 0.0)
_MAX_NEWTON_STEPS = 60


def deviance(a: float, b: float, difference: float) -> float:
    """Give a·ln(a/b) + b − a ≥ 0 to 13 digits, from an accurate ``difference`` = b − a."""
    if a == 0.0:
        return b
    if b == 0.0:
        return math.inf
    v = difference / (a + b)
    if abs(v) < 0.1:
        # ln(b/a) = 2·atanh(v), and the series' first term cancels on paper.
        w = v * v
        tail = 1 / 9 + w * (1 / 11 + w * (1 / 13 + w * (1 / 15 + w / 17)))
        return v * (difference - 2.0 * a * w * (1 / 3 + w * (1 / 5 + w * (1 / 7 + w * tail))))
    ratio = b / a
    log_ratio = math.log(ratio) if TINY < ratio < math.inf else math.log(b) - math.log(a)
    return difference - a * log_ratio


def _kl(q: float, p: float) -> float:
    # Both terms are non-negative, so nothing cancels near q = p.
    return deviance(q, p, p - q) + deviance(1.0 - q, 1.0 - p, q - p)


def entropy(q: float) -> float:
    """Give the entropy of a coin, in nats."""
    return -q * math.log(q) - (1.0 - q) * math.log1p(-q) if 0.0 < q < 1.0 else 0.0


def kl(q: float, p: float) -> float:
    """Compute ``kl(q‖p) = q·ln(q/p) + (1−q)·ln((1−q)/(1−p))``.

    Parameters
    ----------
    q, p : float
        The biases of two coins, in [0, 1].

    Returns
    -------
    float
        The divergence in nats, to 13 digits. It is infinite if p is 0 or 1 and q differs.
    """
    return _kl(probability("q", q), probability("p", p))


def kl_upper(q: float, c: float) -> float:
    """Find the largest p with ``kl(q‖p) ≤ c``, rounded up.

    Parameters
    ----------
    q : float
        The observed rate, in [0, 1].
    c : float
        The divergence allowed, at least 0.

    Returns
    -------
    float
        A value in [q, 1].
    """
    q, c = probability("q", q), non_negative("c", c)
    if c == 0.0 or q == 1.0:
        return q
    c = round_up(max(c, TINY))
    # Start above the root: Pinsker's inequality, its refinement, and kl ≥ −H(q) − (1−q)·ln(1−p).
    gap = min(math.sqrt(c / 2.0), math.sqrt(2.0 * q) * math.sqrt(c) + 2.0 * c) if q else c
    p = min(q + gap, -math.expm1(-(c + entropy(q)) / (1.0 - q)), _BELOW_ONE)
    for _ in range(_MAX_NEWTON_STEPS):
        excess = _kl(q, p) - c
        if excess <= SLACK * c or p <= q:
            break
        # kl is convex in −ln(1−p), so Newton's steps in that variable do not overshoot.
        previous, p = p, p - (1.0 - p) * math.expm1(excess * (p / (p - q)))
        if p == previous:
            break
    # Whatever the iteration did, only a point that is checked to be past the root is returned.
    p = max(p, q)
    step = math.ulp(p)
    while p < 1.0 and _kl(q, p) < c:
        p, step = p + step, 4.0 * step
    return min(p, 1.0)


def kl_lower(q: float, c: float) -> float:
    """Find the smallest p with ``kl(q‖p) ≤ c``, rounded down.

    Parameters
    ----------
    q : float
        The observed rate, in [0, 1].
    c : float
        The divergence allowed, at least 0.

    Returns
    -------
    float
        A value in [0, q].
    """
    q, c = probability("q", q), non_negative("c", c)
    if c == 0.0 or q == 0.0:
        return q
    c = round_up(max(c, TINY))
    # The mirror image of kl_upper. Taking 1 − kl_upper(1 − q, c) would lose a small p's digits.
    gap = min(math.sqrt(2.0 * q) * math.sqrt(c), math.sqrt(2.0 * (1.0 - q) * min(c, 1.0)) + 2.0 * c)
    p = min(max(q - gap, math.exp(-(c + entropy(q)) / q)), _BELOW_ONE)
    if p < TINY:
        return 0.0
    for _ in range(_MAX_NEWTON_STEPS):
        excess = _kl(q, p) - c
        if excess <= SLACK * c or p >= q:
            break
        previous, p = p, p * math.exp(excess * (1.0 - p) / (q - p))
        if p == previous:
            break
    p = min(p, q)
    step = math.ulp(p)
    while p > 0.0 and _kl(q, p) < c:
        p, step = p - step, 4.0 * step
    return max(p, 0.0)

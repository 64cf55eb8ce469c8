"""Bounds on the error of a weighted majority vote, with ties counted as errors.

W is the weight of the voters that err on a row, so the vote errs only if W ≥ 1/2. The Gibbs risk
is the mean of W, and the tandem loss the mean of W². A pair of voters costs twice the KL.

Statistics can be so far apart that no vote could have produced them. The bounds that combine two
statistics then give 1, where their formulas would give a number below 0.
"""

import math
from collections.abc import Callable

from pacbayes.bounds._domain import (
    SLACK,
    as_bound,
    count,
    inside,
    non_negative,
    probability,
)
from pacbayes.bounds._gibbs import kl_budget, pac_bayes_kl, xi
from pacbayes.bounds._kl import kl_lower, kl_upper


def _pair_budget(kl: float, moment: float, n: int, delta: float) -> float:
    return kl_budget(2.0 * non_negative("kl", kl), moment, n, delta)


def _require_two_classes(n_classes: int) -> None:
    if count("n_classes", n_classes) > 2:
        raise ValueError(
            f"The C-bounds hold for two classes only, not {n_classes}. "
            "The first-order, tandem and Chebyshev-Cantelli bounds hold for any number."
        )


def first_order(
    gibbs_risk: float, kl: float, n: int, delta: float, max_weight: float = 0.0
) -> float:
    """Bound a vote's error by twice the bound on its Gibbs risk. Any number of classes.

    Parameters
    ----------
    gibbs_risk : float
        The weighted mean of the voters' error rates, each on its own validation rows.
    kl : float
        KL(weights ‖ prior).
    n : int
        The fewest validation rows that any voter has.
    delta : float
        The probability that the bound may fail, in (0, 1).
    max_weight : float, default=0.0
        The largest weight. Above 1/2 that voter decides alone, and its inverse replaces the 2.

    Returns
    -------
    float
        A bound that holds for all weights at once.
    """
    share = max(0.5, probability("max_weight", max_weight))
    return as_bound(pac_bayes_kl(probability("gibbs_risk", gibbs_risk), kl, n, delta) / share)


def tandem(tandem_loss: float, kl: float, n: int, delta: float) -> float:
    """Bound a vote's error by four times the bound on its tandem loss. Any number of classes.

    Parameters
    ----------
    tandem_loss : float
        The weighted mean, over pairs of voters, of how often both err on their shared rows.
    kl, delta
        As in `first_order`.
    n : int
        The fewest validation rows that any pair shares.

    Returns
    -------
    float
        ``4·kl_upper(tandem_loss, (2·kl + ln(2√n/δ))/n)``, for all weights at once.
    """
    n = count("n", n)
    budget = _pair_budget(kl, 2.0 * math.sqrt(n), n, delta)
    return min(1.0, 4.0 * kl_upper(probability("tandem_loss", tandem_loss), budget))


def chebyshev_cantelli(
    gibbs_risk: float, tandem_loss: float, kl: float, n1: int, n2: int, delta: float, mu: float
) -> float:
    """Bound a vote's error by ``(T − 2μG + μ²)/(1/2 − μ)²``. Any number of classes.

    Half of δ bounds the tandem loss T, and half the Gibbs risk G on both sides.

    Parameters
    ----------
    gibbs_risk, kl, delta
        As in `first_order`.
    tandem_loss : float
        As in `tandem`.
    n1, n2 : int
        The fewest validation rows of any voter, and of any pair.
    mu : float
        μ, below 1/2. It may be chosen after seeing the rows.

    Returns
    -------
    float
        A bound that holds for all weights and all μ at once.
    """
    mu, n1, n2 = inside("mu", mu, -math.inf, 0.5), count("n1", n1), count("n2", n2)
    gibbs_risk = probability("gibbs_risk", gibbs_risk)
    pair_budget = _pair_budget(kl, 4.0 * math.sqrt(n2), n2, delta)
    tandem_high = kl_upper(probability("tandem_loss", tandem_loss), pair_budget)
    budget = kl_budget(kl, 4.0 * math.sqrt(n1), n1, delta)
    gibbs_low = kl_lower(gibbs_risk, budget)
    if tandem_high < gibbs_low**2 or mu < -1e100:
        return 1.0
    gibbs = gibbs_low if mu >= 0.0 else kl_upper(gibbs_risk, budget)
    second_moment = (tandem_high + mu**2) * (1.0 + SLACK) - 2.0 * mu * gibbs
    return as_bound(second_moment / (0.5 - mu) ** 2)


def c_bound_split(
    gibbs_risk: float,
    disagreement: float,
    kl: float,
    n1: int,
    n2: int,
    delta: float,
    n_classes: int = 2,
) -> float:
    """Bound a two-class vote's error by ``1 − (1−2G)²/(1−2D)``.

    Half of δ bounds the Gibbs risk G from above, and half the disagreement D from below.

    Parameters
    ----------
    gibbs_risk, kl, delta
        As in `first_order`.
    disagreement : float
        The weighted mean, over pairs of voters, of how often they differ on their shared rows.
    n1, n2 : int
        The fewest validation rows of any voter, and of any pair.
    n_classes : int, default=2
        More than two is refused.

    Returns
    -------
    float
        A bound that holds for all weights at once; 1 unless G is shown to be below 1/2.
    """
    _require_two_classes(n_classes)
    n1, n2 = count("n1", n1), count("n2", n2)
    g = kl_upper(probability("gibbs_risk", gibbs_risk), kl_budget(kl, 2.0 * xi(n1), n1, delta))
    pair_budget = _pair_budget(kl, 2.0 * xi(n2), n2, delta)
    d = kl_lower(probability("disagreement", disagreement), pair_budget)
    most_disagreement = 2.0 * g * (1.0 - g)
    if g >= 0.5 or d >= most_disagreement:
        return 1.0
    return as_bound(2.0 * (most_disagreement * (1.0 + SLACK) - d) / (1.0 - 2.0 * d))


def c_bound_joint(
    tandem_loss: float, disagreement: float, kl: float, n: int, delta: float, n_classes: int = 2
) -> float:
    """Bound a two-class vote's error by the largest C-bound that the pair statistics allow.

    That is the sup of ``1 − (1−2e−d)²/(1−2d)`` over the tandem losses e and disagreements d
    within a trinomial divergence of ``(2·kl + ln((ξ(n)+n)/δ))/n`` of those observed. It is
    reached from above, through its dual, so an inexact search can only loosen it.

    Parameters
    ----------
    tandem_loss, kl, n, delta
        As in `tandem`.
    disagreement, n_classes
        As in `c_bound_split`.

    Returns
    -------
    float
        A bound that holds for all weights at once; 1 if the Gibbs risk may be 1/2.
    """
    _require_two_classes(n_classes)
    both_err, differ = (
        probability("tandem_loss", tandem_loss),
        probability("disagreement", disagreement),
    )
    if both_err + differ > 1.0 + SLACK:
        raise ValueError("With two classes, tandem_loss + disagreement cannot be above 1.")
    n = count("n", n)
    return c_bound_with_slopes(both_err, differ, _pair_budget(kl, xi(n) + n, n, delta))[0]


def c_bound_with_slopes(
    both_err: float, differ: float, budget: float
) -> tuple[float, float, float]:
    """Give the joint C-bound, and its slopes in the two rates divided by its slope in the budget.

    The dual variables are at their optimum, so the slopes may treat them as constants.
    """
    if both_err + differ / 2.0 >= 0.5 or budget > 30.0:
        return 1.0, 0.0, 0.0
    tried = []

    def direction(log_t: float) -> float:
        t = math.exp(log_t)
        value, s, margin, second_moment = _worst_quadratic(t, both_err, differ, budget)
        tried.append((value, t, s))
        return t * second_moment - margin if second_moment > 0.0 else -1.0

    _sign_change(direction, -12.0, 7.0)
    value, t, s = min(tried)
    if not 0.0 < value < 1.0:
        return 1.0, 0.0, 0.0
    tandem_slope = math.log1p(4.0 * t / s)
    return value, tandem_slope, tandem_slope - math.log1p(2.0 * t * (1.0 + t) / s)


def _worst_quadratic(
    t: float, both_err: float, differ: float, budget: float
) -> tuple[float, float, float, float]:
    """Over-estimate E(1 − t·M)² on the confidence region. Also give s, and E M and E M² there.

    M = 1 − 2W is the vote's margin. For any t > 0 this mean bounds P(M ≤ 0), and at the best t it
    is the C-bound. It is linear in the rates p at which a pair both errs, differs or is both right,
    with coefficients (1+t)² − gap. For any s > 0, Jensen's inequality gives
    Σ p·(s + gap) ≥ exp(Σ q·ln(s + gap) − KL(q‖p)), where q holds the observed rates.
    """
    both_right = max(0.0, 1.0 - both_err - differ)
    gap_differ, gap_right = 2.0 * t * (1.0 + t), 4.0 * t

    def exponent(s: float) -> float:
        return differ * math.log1p(gap_differ / s) + both_right * math.log1p(gap_right / s) - budget

    def slope(log_s: float) -> float:
        s = math.exp(log_s)
        total = both_err + differ * s / (s + gap_differ) + both_right * s / (s + gap_right)
        return -exponent(s) - math.log(total)

    s = math.exp(_sign_change(slope, -60.0, 35.0))
    top = (1.0 + t) ** 2
    value = top * (1.0 + 4.0 * SLACK) - s * math.expm1(exponent(s))
    scale = s * math.exp(exponent(s))
    d, right = scale * differ / (s + gap_differ), scale * both_right / (s + gap_right)
    return value, s, 2.0 * right + d - 1.0, 1.0 - 2.0 * d


def _sign_change(rising: Callable[[float], float], low: float, high: float) -> float:
    """Find where a function turns positive, or the nearer end if it does not."""
    from scipy.optimize import brentq  # Slow to import.

    if rising(low) >= 0.0:
        return low
    if rising(high) <= 0.0:
        return high
    return brentq(rising, low, high, xtol=1e-9, disp=False)

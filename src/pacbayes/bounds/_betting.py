"""A bound on the mean of values in [0, 1], by betting (Waudby-Smith and Ramdas 2024).

A gambler who doubts that the mean is as high as m multiplies their wealth by 1 + λ·(m − x) at each
value x. If m is the mean the game is fair, and the wealth reaches 1/δ with probability at most δ.
Every factor rises with m, so wealth that reaches 1/δ at one m rules out all higher means as well.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from pacbayes.bounds._domain import EPSILON, SLACK, FloatArray, log_inverse, rates, round_up

_BLOCK = 1 << 14  # Values handled at once, so that temporary arrays stay in the cache.
_LARGEST_LOSS = 0.75  # The share of the wealth that one bet may lose.
_TOLERANCE = 1e-11


def betting_upper(values: ArrayLike, delta: float) -> float:
    """Bound the mean of independent values in [0, 1] from above.

    It adapts to their variance. For values that are all 0 or 1, `binomial_upper` is tighter. For a
    lower bound, take ``1 − betting_upper(1 − values, delta)``.

    Parameters
    ----------
    values : array-like of shape (n,)
        The values, in an order that does not depend on them: shuffle those from a sorted file.
        Any rescaling to [0, 1] must be fixed before they are seen.
    delta : float
        The probability that the bound may fail, in (0, 1).

    Returns
    -------
    float
        The smallest mean that the bets rule out, rounded up; 1 if they rule out none.
    """
    from scipy.optimize import brentq  # Slow to import.

    level, x = round_up(log_inverse(delta)), rates("values", values)
    # Not in a closure: brentq keeps its function in a reference cycle, long after it returns.
    game = x, _stakes(x, level), level
    if _surplus(1.0, *game) <= 0.0:
        return 1.0
    bound = float(brentq(_surplus, 0.0, 1.0, game, xtol=1e-300, rtol=_TOLERANCE, disp=False))
    # Whatever the search did, only a mean that is checked to be ruled out is returned.
    step = max(_TOLERANCE * bound, EPSILON)
    while (bound := bound + step) < 1.0 and _surplus(bound, *game) < 0.0:
        step *= 4.0
    return min(bound, 1.0)


def _surplus(mean: float, x: FloatArray, stakes: FloatArray, level: float) -> float:
    return _peak_log_wealth(x, stakes, mean) - level


def _blocks(n: int) -> Iterator[slice]:
    return (slice(start, min(n, start + _BLOCK)) for start in range(0, n, _BLOCK))


def _stakes(x: FloatArray, level: float) -> FloatArray:
    """Give each bet's λ before its cap: √(2·ln(1/δ)/(n·v)), v estimating the variance so far."""
    stakes = np.empty(len(x))
    total, squares = 0.5, 0.25  # One imaginary value comes first, of mean 1/2 and variance 1/4.
    for block in _blocks(len(x)):
        seen = np.arange(block.start + 1.0, block.stop + 1.0)
        totals = total + np.cumsum(x[block])
        sums = np.cumsum(np.concatenate([[squares], (x[block] - totals / (seen + 1.0)) ** 2]))
        # Leaving out the last sum makes each stake depend on earlier values only.
        stakes[block] = np.sqrt(2.0 * level / len(x) * seen / sums[:-1])
        total, squares = totals[-1], sums[-1]
    return stakes


def _peak_log_wealth(x: FloatArray, stakes: FloatArray, mean: float) -> float:
    """Under-estimate the logarithm of the highest wealth reached."""
    cap = _LARGEST_LOSS / (1.0 - mean) if mean < 1.0 else math.inf
    wealth = peak = turnover = 0.0
    for block in _blocks(len(x)):
        gains = np.log1p(np.minimum(stakes[block], cap) * (mean - x[block]))
        path = np.cumsum(gains)
        peak, wealth = max(peak, wealth + float(path.max())), wealth + float(path[-1])
        turnover += float(np.abs(gains).sum())
    additions = min(len(x), _BLOCK) + len(x) // _BLOCK
    return peak - (SLACK + additions * EPSILON) * turnover

"""Argument checks, and rounding to the safe side."""

import math
import sys

import numpy as np
from numpy.typing import ArrayLike, NDArray

FloatArray = NDArray[np.float64]

EPSILON = sys.float_info.epsilon
# A thousand units in the last place: more than any short formula here can lose.
SLACK = 1024 * EPSILON
TINY = 1e-290  # Products of numbers below this could lose digits to underflow.
# Binomial tails take about √n terms, so n needs a limit.
MAX_COUNT = 10**12


def round_up(value: float) -> float:
    """Raise a non-negative result past the rounding error of the formula that gave it."""
    return value * (1.0 + SLACK)


def round_down(value: float) -> float:
    """Lower a non-negative result past the rounding error of the formula that gave it."""
    return value * (1.0 - SLACK)


def as_bound(value: float) -> float:
    """Round a bound on a probability up, and cap it at 1."""
    return min(1.0, round_up(value))


def number(name: str, value: float) -> float:
    try:
        result = math.nan if isinstance(value, str | bytes) else float(value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if math.isnan(result):
        raise ValueError(f"{name} must be a number, not {value!r}.")
    return result


def probability(name: str, value: float) -> float:
    result = number(name, value)
    if not 0.0 <= result <= 1.0:
        raise ValueError(f"{name} must be between 0 and 1, not {result!r}.")
    return result


def non_negative(name: str, value: float) -> float:
    result = number(name, value)
    if result < 0.0:
        raise ValueError(f"{name} must be at least 0, not {result!r}.")
    return result


def inside(name: str, value: float, low: float, high: float) -> float:
    """Check that a value is in the open interval (low, high)."""
    result = number(name, value)
    if not low < result < high:
        raise ValueError(f"{name} must be above {low:g} and below {high:g}, not {result!r}.")
    return result


def count(name: str, value: int, low: int = 1, high: int = MAX_COUNT) -> int:
    result = number(name, value)
    if not (low <= result <= high and result.is_integer()):
        raise ValueError(f"{name} must be a whole number from {low} to {high:,}, not {value}.")
    return int(result)


def log_inverse(delta: float) -> float:
    """Check δ and give ln(1/δ)."""
    return -math.log(inside("delta", delta, 0.0, 1.0))


def vector(name: str, values: ArrayLike) -> FloatArray:
    try:
        result = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a list of numbers: {error}") from error
    if result.ndim != 1 or result.size == 0:
        raise ValueError(f"{name} must be a non-empty flat list, but has shape {result.shape}.")
    if np.isnan(result).any():
        raise ValueError(f"{name} contains NaN.")
    return result


def rates(name: str, values: ArrayLike) -> FloatArray:
    """Check a list of numbers in [0, 1]."""
    result = vector(name, values)
    low, high = result.min(), result.max()
    if low < 0.0 or high > 1.0:
        raise ValueError(f"{name} must be between 0 and 1, but range from {low:g} to {high:g}.")
    return result


def distribution(name: str, values: ArrayLike, size: int) -> FloatArray:
    result = vector(name, values)
    if result.size != size:
        raise ValueError(f"{name} must have {size} entries, one each, but has {result.size}.")
    if result.min() < 0.0:
        raise ValueError(f"{name} contains a negative value, {result.min():g}.")
    total = result.sum()
    if abs(total - 1.0) > 1e-6:
        raise ValueError(f"{name} must sum to 1, not {total:.9g}.")
    return result / total

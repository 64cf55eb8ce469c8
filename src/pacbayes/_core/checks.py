"""Checks of estimators' arguments."""

from __future__ import annotations

import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def is_integer(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def is_option(value: Any, *options: str) -> bool:
    """`value in options`, for a value that may be an array."""
    return isinstance(value, str) and value in options


def require(condition: Any, name: str, value: Any, expected: str) -> None:
    if not condition:
        raise ValueError(f"{name} must be {expected}, not {value!r}")


def check_option(name: str, value: Any, options: Collection[str]) -> None:
    require(is_option(value, *options), name, value, f"one of {', '.join(map(repr, options))}")


def check_count(name: str, value: Any, least: int) -> None:
    require(is_integer(value) and value >= least, name, value, f"an integer, at least {least}")


def check_delta(delta: Any) -> None:
    require(is_number(delta) and 0 < delta < 1, "delta", delta, "a number between 0 and 1")


def positive_numbers(name: str, value: Any, expected: str) -> list[float]:
    """A positive number, or a list of them, as a sorted list without repeats."""
    values = list(value) if isinstance(value, list | tuple) or np.ndim(value) == 1 else [value]
    require(values and all(is_number(item) and item > 0 for item in values), name, value, expected)
    return sorted({float(item) for item in values})


def draw_seed(random_state: Any) -> int:
    """The seed that a certificate records: an integer as it is, otherwise a fresh draw."""
    if is_integer(random_state):
        require(0 <= random_state < 2**63, "random_state", random_state, "from 0 to 2**63 - 1")
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    from sklearn.utils import check_random_state

    return int(check_random_state(random_state).randint(2**31 - 1))

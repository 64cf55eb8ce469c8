"""The one way in which we compile loops. Import this lazily: numba is slow to load."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache

# Sums may be reordered and fused so that loops vectorise; infinities and NaN keep their meaning.
_VECTORISE = {"reassoc", "contract", "nsz", "arcp"}


class _ForgivingCache(FunctionCache):
    """The cache only saves time, so a damaged file or a full disk costs a compilation, no more."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)


def compiled(*, vectorise: bool = False, inline: bool = False) -> Callable[[Any], Any]:
    """A serial, GIL-free function, cached on disk wherever a cache folder can be written.

    A `vectorise` function that other compiled code calls must be `inline`. Otherwise it gets two
    orders of summation, and a first run rounds differently from a cached one.
    """
    options = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": _VECTORISE if vectorise else False,
        "inline": "always" if inline else "never",
    }

    def decorate(function: Any) -> Any:
        dispatcher = numba.njit(**options)(function)  # type: ignore[call-overload]
        with contextlib.suppress(RuntimeError):  # no folder is writable
            dispatcher._cache = _ForgivingCache(function)  # where cache=True puts numba's own
        return dispatcher

    return decorate

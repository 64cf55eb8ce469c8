"""Notices about how `fit` was called, which the rows cannot show, so the model stores them."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from pacbayes.wording import Note


def call_notices(model: Any) -> tuple[str, ...]:
    """Notices about an outer pipeline or search that is fitting `model`."""
    notices = []
    for caller in _fitting_callers():
        if isinstance(caller, Pipeline) and caller.steps[-1][1] is model:
            model = caller
            if names := [name for name, step in caller.steps[:-1] if _learns(step)]:
                notices.append(Note("earlier-steps", steps=", ".join(names)))
        elif getattr(caller, "best_estimator_", None) is model:
            notices.append(Note("outer-search", search=type(caller).__name__))
    return tuple(notices)


def order_notices(X: Any, y: Any, groups: Any) -> tuple[str, ...]:
    """A notice where pandas indexes show that the groups may belong to other rows.

    It is no error, since an index that was reset on one side only looks the same.
    """
    indexed = pd.Series | pd.DataFrame
    for name, other in (("X", X), ("y", y)):
        if isinstance(groups, indexed) and isinstance(other, indexed):
            own, its = groups.index, other.index
            if own.nlevels == its.nlevels and not own.equals(its) and own.isin(its).all():
                return (Note("index-order", values="groups", other=name),)
    return ()


def _fitting_callers() -> Iterator[Any]:
    """The objects whose `fit` led here, innermost first. scikit-learn tells a step nothing."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_name in ("fit", "fit_predict"):
            yield frame.f_locals.get("self")
        frame = frame.f_back


def _learns(step: Any) -> bool:
    if step is None or isinstance(step, str):  # "passthrough"
        return False
    return not hasattr(step, "__sklearn_tags__") or get_tags(step).requires_fit

"""The bound and the error along one setting."""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pacbayes.report._display import Display, certificate_of, error_guarantee_of, require_pyplot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AXIS_LABELS = {"Cs": "C", "n_estimators": "Number of voters"}
_CAUTION = "Each point holds alone. Picking one from this curve voids its certificate."


class BoundCurveDisplay(Display):
    """The guarantee and the measured error as one setting varies, such as C or the voters' number.

    The curve is for understanding. Choosing a setting from it is a choice made on the certified
    rows, which voids the chosen certificate unless `delta` was divided by the number of points.

    Parameters
    ----------
    param_name : str
        The setting.
    param_range : sequence
        Its values.
    bounds, errors : array-like of shape (n_values,)
        The bound on `predict`, and its measured error.
    gibbs_bounds, fit_times : array-like of shape (n_values,), optional
        The bound on the randomised classifier (NaN where there is none), and each fit's seconds.
    error_name : str, default="test error"
        Where the error was measured, for the legend.

    Attributes
    ----------
    lines_, ax_, figure_
        The curves, and the matplotlib axes and figure.
    """

    def __init__(
        self,
        *,
        param_name: str,
        param_range: Iterable[Any],
        bounds: ArrayLike,
        errors: ArrayLike,
        gibbs_bounds: ArrayLike | None = None,
        fit_times: ArrayLike | None = None,
        error_name: str = "test error",
    ) -> None:
        self.param_name, self.param_range = param_name, list(param_range)
        self.bounds, self.errors = np.asarray(bounds), np.asarray(errors)
        self.gibbs_bounds = None if gibbs_bounds is None else np.asarray(gibbs_bounds, dtype=float)
        self.fit_times = None if fit_times is None else np.asarray(fit_times)
        self.error_name = error_name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        param_name: str,
        param_range: Iterable[Any],
        X_test: Any = None,
        y_test: Any = None,
        groups: Any = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Fit a clone for each value, all with one seed, and draw the results.

        Parameters
        ----------
        estimator : a pacbayes estimator
            It need not be fitted, and is left unchanged.
        X, y, groups
            As in `fit`.
        param_name : str
            Any of its arguments: ``"Cs"`` for PBGD3's C, ``"n_estimators"`` for the voters.
        param_range : sequence
            The values. For ``"Cs"``, each number c is passed as ``[c]``.
        X_test, y_test : optional
            Other rows on which to measure the error. Without them it is the training error.
        ax, **kwargs
            As in `plot`.
        """
        from sklearn.base import clone

        require_pyplot()  # before the fits, not after
        values = list(param_range)
        if not values:
            raise ValueError("param_range is empty")
        if (X_test is None) != (y_test is None):
            raise ValueError("give both X_test and y_test, or neither")
        template = clone(estimator)
        if template.get_params().get("random_state", 0) is None:
            template.set_params(random_state=secrets.randbits(31))
        bounds, gibbs_bounds, errors, seconds = [], [], [], []
        for value in values:
            setting = [value] if param_name == "Cs" and np.ndim(value) == 0 else value
            model = clone(template).set_params(**{param_name: setting})
            start = time.perf_counter()
            model.fit(X, y, **({} if groups is None else {"groups": groups}))
            seconds.append(time.perf_counter() - start)
            bounds.append(error_guarantee_of(model).bound)
            gibbs_bounds.append(certificate_of(model).gibbs_bound)
            errors.append(
                1 - (model.score(X, y) if X_test is None else model.score(X_test, y_test))
            )
        return cls(
            param_name=param_name,
            param_range=values,
            bounds=bounds,
            errors=errors,
            gibbs_bounds=np.array(gibbs_bounds, dtype=float),
            fit_times=seconds,
            error_name="training error" if X_test is None else "test error",
        ).plot(ax, **kwargs)

    def plot(self, ax: Axes | None = None, **kwargs: Any) -> Self:
        """Draw on `ax`, or on a new figure. Keyword arguments style the curves."""
        ax = self._start(ax)
        x: Any = self.param_range
        if not all(isinstance(value, int | float | np.number) for value in x):
            x = [str(value) for value in x]
        elif min(x) > 0 and max(x) >= 30 * min(x):
            ax.set_xscale("log")
        curves = [
            (self.bounds, {"label": "bound on predict", "color": "C3"}),
            (self.gibbs_bounds, {"label": "Gibbs bound", "color": "C1", "linestyle": "--"}),
            (self.errors, {"label": self.error_name, "color": "C0"}),
        ]
        self.lines_ = [
            ax.plot(x, values, **{"marker": "o", "markersize": 4, **style, **kwargs})[0]
            for values, style in curves
            if values is not None and not np.isnan(values).all()
        ]
        ax.set(xlabel=_AXIS_LABELS.get(self.param_name, self.param_name), ylabel="Error")
        ax.set_ylim(0, 1.05 * ax.dataLim.ymax)
        ax.set_title(_CAUTION.replace(". ", ".\n"), fontsize="small", color="0.3")
        ax.legend()
        return self

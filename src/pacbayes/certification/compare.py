"""Whether one fitted model is better than another, on rows that neither saw."""

from __future__ import annotations

import dataclasses
import textwrap
from dataclasses import dataclass
from typing import Any

from scipy.special import bdtr

from pacbayes import bounds
from pacbayes._core import checks
from pacbayes.certification.certify import _test
from pacbayes.metrics import Error


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`. `print` gives it in words. Each pair is (first, second).

    Attributes
    ----------
    better : "first", "second" or None
        The model whose interval lies wholly below the other's, if one does.
    n : int
        The rows counted: with groups, one from each.
    errors : pair of int
    intervals : pair of (lower, upper)
        Each model's true error, with δ/2 in each tail.
    delta : float
    paired_p_value : float
        Of the exact two-sided sign test (McNemar's) on the rows that only one model gets wrong.
        It is the more sensitive test; decide beforehand which of the two you will go by.
    notices : tuple of str
        Signs that the rows are no fair test.
    """

    better: str | None
    n: int
    errors: tuple[int, int]
    intervals: tuple[tuple[float, float], tuple[float, float]]
    delta: float
    paired_p_value: float
    notices: tuple[str, ...] = ()

    @property
    def significant(self) -> bool:
        """Whether either model is significantly better."""
        return self.better is not None

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON values."""
        return dataclasses.asdict(self) | {
            "significant": self.significant,
            "errors": list(self.errors),
            "intervals": [list(interval) for interval in self.intervals],
            "notices": list(self.notices),
        }

    def __str__(self) -> str:
        verdict = "Neither model is significantly better: their intervals overlap."
        if self.significant:
            verdict = f"The {self.better} model is significantly better: the intervals are apart."
        lines = [verdict, ""]
        for name, errors, (low, high) in zip(
            ("First", "Second"), self.errors, self.intervals, strict=True
        ):
            lines.append(
                f"  {name:<9}errs on {errors:,} of {self.n:,} rows ({errors / self.n:.2%}); "
                f"{100 * (1 - self.delta):.10g}% interval {low:.2%} to {high:.2%}"
            )
        lines.append(
            f"  Paired   p = {self.paired_p_value:.2g} by the sign test on rows where only one errs"
        )
        for notice in self.notices:
            lines.append(textwrap.fill(f"  Notice   {notice}", 100, subsequent_indent=" " * 11))
        return "\n".join(lines)


def compare(
    first: Any, second: Any, X: Any, y: Any, delta: float = 0.05, groups: Any = None
) -> Comparison:
    """Test whether one of two fitted models errs less, on rows that neither saw.

    A model is significantly better if its binomial interval, with δ/2 in each tail, lies wholly
    below the other's. A model that is not better is declared so with probability at most δ.

    Parameters
    ----------
    first, second : any fitted classifiers
    X, y, delta, groups
        As in `certify`.

    Returns
    -------
    Comparison
        With `better`, `significant`, `errors`, `intervals` and `to_dict()`. Print it for a summary.
    """
    checks.check_delta(delta)
    models = {"the first model": first, "the second model": second}
    _, outcomes, notices = _test(models, X, y, groups)
    one, other = map(Error().hits, outcomes)
    n, errors = len(one), (int(one.sum()), int(other.sum()))
    left, right = (
        (bounds.binomial_lower(k, n, delta / 2), bounds.binomial_upper(k, n, delta / 2))
        for k in errors
    )
    better = "first" if left[1] < right[0] else "second" if right[1] < left[0] else None
    alone = int((one & ~other).sum()), int((other & ~one).sum())
    p_value = min(1.0, 2 * float(bdtr(min(alone), sum(alone), 0.5)))
    return Comparison(better, n, errors, (left, right), float(delta), p_value, notices)

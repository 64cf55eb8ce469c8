"""Claims: a theorem's name and inputs, from which a bound follows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pacbayes.theorems import THEOREMS, Figures, Inputs


class Parameters(Mapping[str, Any]):
    """A frozen mapping from names to numbers, or to tuples of numbers."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = {name: _plain_numbers(value) for name, value in values.items()}

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))

    def __repr__(self) -> str:
        return repr(self._values)


def _plain_numbers(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    items = value if isinstance(value, list | tuple) else [value]
    plain = [item.item() if hasattr(item, "item") else item for item in items]
    if not all(isinstance(item, int | float) and math.isfinite(item) for item in plain):
        raise ValueError(f"a theorem's parameters are finite numbers, not {value!r}")
    return tuple(plain) if items is value else plain[0]


@dataclass(frozen=True)
class DeltaShare:
    """One line in the account of δ: what is left is split evenly `ways` ways, for a `reason`."""

    reason: str
    ways: int

    def __post_init__(self) -> None:
        if not isinstance(self.reason, str) or type(self.ways) is not int or self.ways < 1:
            raise ValueError(f"δ cannot be split {self.ways!r} ways for {self.reason!r}")


@dataclass(frozen=True, kw_only=True)
class Claim:
    """What was measured on the certified rows, and the theorem that applies to it."""

    theorem: str
    n: int
    empirical_risk: float
    kl: float | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    delta_account: tuple[DeltaShare, ...] = ()

    def __post_init__(self) -> None:
        if self.theorem not in THEOREMS:
            raise ValueError(f"unknown theorem {self.theorem!r}; known are {', '.join(THEOREMS)}")
        object.__setattr__(self, "parameters", Parameters(self.parameters))
        paid = tuple(share for share in self.delta_account if share.ways > 1)
        object.__setattr__(self, "delta_account", paid)

    @staticmethod
    def vacuous() -> Claim:
        """The claim about an error rate on no rows."""
        return Claim(theorem="binomial", n=0, empirical_risk=0.0, parameters={"errors": 0})

    def fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Claim.__annotations__}

    def share_of(self, delta: float) -> float:
        """The δ that the theorem gets once the account is paid, rounded down."""
        ways = math.prod(share.ways for share in self.delta_account)
        return delta if ways == 1 else math.nextafter(delta / ways, 0.0)

    def bounds_at(self, delta: float) -> Figures:
        """The bounds on `predict` and on the randomised classifier, at an overall δ."""
        if not 0 < delta < 1:
            raise ValueError(f"delta must be between 0 and 1, not {delta!r}")
        return THEOREMS[self.theorem].apply(
            Inputs(
                self.n,
                self.empirical_risk,
                self.kl,
                self.share_of(delta),
                self.parameters,
            )
        )


@dataclass(frozen=True, kw_only=True)
class Guarantee(Claim):
    """One claim on a certificate: `metric` is `side` `bound`, but with probability `delta`."""

    metric: str
    side: str = "at most"
    bound: float
    delta: float

    def recompute(self) -> float:
        """The bound that the recorded inputs give. It equals `bound` unless one was altered."""
        return self.bounds_at(self.delta)[0]

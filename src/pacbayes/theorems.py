"""The theorems that a certificate can name: from its recorded inputs to its two bounds."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from pacbayes import bounds


class Inputs(NamedTuple):
    """What a theorem is applied to. `delta` is what is left after every choice is paid for."""

    n: int
    risk: float
    kl: Any  # None for theorems without a posterior
    delta: float
    parameters: Mapping[str, Any]


Figures = tuple[float, float | None]  # the bound on `predict`, and on the randomised classifier


@dataclass(frozen=True)
class Theorem:
    title: str
    risk_name: str  # what `empirical_risk` measures
    apply: Callable[[Inputs], Figures]


def _sum_up(terms: list[float]) -> float:
    return min(1.0, math.nextafter(math.fsum(terms), math.inf))


def _langford_seeger(given: Inputs) -> Figures:
    gibbs = bounds.pac_bayes_kl(given.risk, given.kl, given.n, given.delta)
    return bounds.margin_bound(gibbs, given.parameters["margin"]), gibbs


def _catoni(given: Inputs) -> Figures:
    gibbs = bounds.catoni(given.risk, given.kl, given.n, given.delta, given.parameters["C"])
    return bounds.margin_bound(gibbs, given.parameters["margin"]), gibbs


def _one_against_rest(binary: Callable[[Inputs], Figures]) -> Callable[[Inputs], Figures]:
    """The arg max errs only where some class's classifier does. Parameters hold a value a class."""

    def apply(given: Inputs) -> Figures:
        figures = []
        for values in zip(*given.parameters.values(), strict=True):
            own = dict(zip(given.parameters, values, strict=True))
            figures.append(binary(Inputs(given.n, own["risk"], own["kl"], given.delta, own)))
        return _sum_up([bound for bound, _ in figures]), _sum_up([g or 0.0 for _, g in figures])

    return apply


def _first_order(given: Inputs) -> Figures:
    arguments = (given.risk, given.kl, given.n, given.delta)
    vote = bounds.first_order(*arguments, given.parameters["max_weight"])
    return vote, bounds.pac_bayes_kl(*arguments)


def _tandem(given: Inputs) -> Figures:
    vote = bounds.tandem(given.risk, given.kl, given.n, given.delta)
    # G² ≤ T by Jensen, and the vote's bound is four times the bound on T unless it is capped at 1.
    return vote, min(1.0, math.nextafter(math.sqrt(vote / 4), math.inf)) if vote < 1 else 1.0


def _binomial(given: Inputs) -> Figures:
    errors = given.parameters["errors"]
    return bounds.binomial_upper(errors, given.n, given.delta) if given.n else 1.0, None


def _compression(given: Inputs) -> Figures:
    size = given.parameters["picked"] + given.parameters["still_wrong"]
    return bounds.compression_upper(size, given.n, given.delta), None


_GIBBS_LOSS = "Gibbs loss at the margin"

THEOREMS: dict[str, Theorem] = {
    "langford-seeger": Theorem(
        "PAC-Bayes-kl (Langford-Seeger) with a margin", _GIBBS_LOSS, _langford_seeger
    ),
    "catoni": Theorem("PAC-Bayes (Catoni) with a margin", _GIBBS_LOSS, _catoni),
    "langford-seeger-one-against-rest": Theorem(
        "PAC-Bayes-kl (Langford-Seeger) with a margin, summed over the classes",
        f"summed {_GIBBS_LOSS}",
        _one_against_rest(_langford_seeger),
    ),
    "catoni-one-against-rest": Theorem(
        "PAC-Bayes (Catoni) with a margin, summed over the classes",
        f"summed {_GIBBS_LOSS}",
        _one_against_rest(_catoni),
    ),
    "first-order": Theorem(
        "first-order PAC-Bayes-kl bound on a majority vote", "voters' mean error", _first_order
    ),
    "tandem": Theorem("tandem PAC-Bayes-kl bound on a majority vote", "tandem loss", _tandem),
    "binomial": Theorem("binomial tail inversion (Clopper-Pearson)", "error", _binomial),
    "compression": Theorem(
        "sample compression (Pick-to-Learn)", "share picked or still wrong", _compression
    ),
}

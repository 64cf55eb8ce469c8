"""What differs between the versions of PBGD's training. A saved model is refitted by its own."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, replace

from pacbayes.data.sample import Sample


@dataclass(frozen=True)
class Recipe:
    joint: bool  # one bound for all classes, or else one for each class against the rest
    stretches: tuple[float, ...]  # the mean |margin| of PBGD2's priors
    path_steps: int  # the most steps at each cost in cross-validation
    least_gain: float  # a cost that lowers the held-out score by a smaller share is a miss
    misses: Container[int]  # the numbers of misses in a row that end a path
    exhaustive: bool  # whether searches go on after they stop gaining, and use all rows
    polishes: bool  # whether final fits converge so far that rounding leaves no trace

    def with_full_search(self) -> Recipe:
        return replace(self, exhaustive=True, path_steps=_RECIPES[1].path_steps)


_RECIPES = {
    1: Recipe(
        joint=False,
        stretches=(10.0, 1000.0),
        path_steps=40,
        least_gain=0.0,
        misses=(2,),
        exhaustive=True,
        polishes=False,
    ),
    2: Recipe(
        joint=True,
        stretches=(1000.0,),
        path_steps=20,
        least_gain=0.005,
        misses=range(1, 10),
        exhaustive=False,
        polishes=True,
    ),
}


def recipe_of(sample: Sample) -> Recipe:
    return _RECIPES[sample.recipe]


def is_joint(sample: Sample) -> bool:
    """Whether the sample has more than two classes, and they share one problem and one bound."""
    return recipe_of(sample).joint and len(sample.classes) > 2

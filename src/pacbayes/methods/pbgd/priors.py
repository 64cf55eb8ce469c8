"""PBGD2's priors. Everything here sees the reserved rows alone, so none of it costs any δ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from pacbayes._core.progress import Stage
from pacbayes.data.sample import Sample
from pacbayes.features.choice import candidate_encoders
from pacbayes.features.encoding import Encoder
from pacbayes.methods.pbgd.base import Vectors
from pacbayes.methods.pbgd.cross_validation import follow_costs
from pacbayes.methods.pbgd.descent import Loss, Problems, Solution
from pacbayes.methods.pbgd.design import Design, FeatureMap, FeatureSettings
from pacbayes.methods.pbgd.restarts import descend_with_restarts
from pacbayes.methods.pbgd.spaces import Space

GRID_COSTS = tuple(10.0**power for power in range(7))

_COSTS = (0.1, 0.4, 1.6, 6.4, 25.0, 100.0, 400.0, 1600.0, 6400.0)
_HANDICAP = 0.03  # held-out losses are noisy, so the less usual learner must win by this share
_SCREENING_ROWS = 700
_ENOUGH_HELD_OUT = 4000
_TEMPERATURES = np.geomspace(0.7, 12, 9)


@dataclass(frozen=True, eq=False)
class Learnt:
    """A classifier from the reserved rows, scaled so that its mean held-out |margin| is 1."""

    loss: float  # on held-out rows
    vectors: Vectors
    held_out_margins: np.ndarray  # (classifiers, held-out rows), on the same scale


@dataclass(frozen=True, eq=False)
class Choice:
    encoder: Encoder
    feature_map: FeatureMap
    learnt: Learnt


def _unit(scores: np.ndarray) -> np.ndarray:
    """What divides each classifier's scores to a mean size of 1."""
    return np.maximum(np.abs(scores).mean(axis=1, keepdims=True), 1e-3)


def _held_out_loss(margins: np.ndarray) -> float:
    """The Brier score at the best temperature: like the error, but far less noisy."""
    margins = margins / _unit(margins)
    return float(min(np.mean(expit(-t * margins) ** 2) for t in _TEMPERATURES))


def _learn(
    space: Space, signs: np.ndarray, folds: np.ndarray, losses: Sequence[Loss], stage: Stage
) -> Learnt:
    """The best learner and cost in one space."""
    held, best = folds >= 0, None
    for loss in losses:
        lowest, misses = np.inf, 0
        for point in follow_costs(space, signs, folds, _COSTS, loss=loss):
            margins = (signs * point.held_out)[:, held]
            score = _held_out_loss(margins) * (1 + _HANDICAP * (loss == "probit"))
            if best is None or score < best[0]:
                best = (score, margins, point.whole)
            misses = 0 if score < lowest else misses + 1
            lowest = min(lowest, score)
            if misses == 2 and point.cost > 10:
                break
        stage.advance()
    assert best is not None
    score, margins, whole = best
    unit = _unit(margins).mean()  # one for all classes, which keeps the arg max
    return Learnt(score, Vectors(space.basis, *space.weights(whole.coefs / unit)), margins / unit)


def _cross_validate(
    sample: Sample,
    numbers: np.ndarray,
    encoder: Encoder,
    maps: Sequence[FeatureMap],
    constant: float,
    losses: Sequence[Loss],
    stage: Stage,
) -> list[Choice]:
    design = Design(sample, numbers, encoder, maps, constant)
    n_folds = 10 if len(design.signs) == 1 else 5
    folds = np.full(sample.rows.n_rows, -1)
    folds[numbers] = sample.folds(numbers, n_folds)
    folds[folds * len(design.numbers) > _ENOUGH_HELD_OUT * n_folds] = -1
    results = design.for_each_map(_learn, folds[design.numbers], losses, stage)
    return [Choice(encoder, *pair) for pair in zip(maps, results, strict=True)]


def _best(choices: Sequence[Choice]) -> Choice:
    return min(choices, key=lambda choice: choice.learnt.loss)


def screen(
    sample: Sample,
    reserved: np.ndarray,
    preprocessor: Any,
    features: FeatureSettings,
    constant: float,
) -> tuple[Choice, list[FeatureMap]]:
    """The best scaling and width on some reserved rows, and all the widths for that scaling."""
    encoders = candidate_encoders(preprocessor, sample, reserved, features.scalings)
    stage = Stage("Choosing the scaling and the width", len(encoders) * features.n_maps)
    numbers, winners = reserved[:_SCREENING_ROWS], []
    for encoder in encoders:
        maps = features.maps(sample, reserved, encoder)
        choices = _cross_validate(
            sample, numbers, encoder, maps, constant, ["squared hinge"], stage
        )
        winners.append((_best(choices), maps))
    return min(winners, key=lambda winner: winner[0].learnt.loss)


def best_prior(
    sample: Sample,
    reserved: np.ndarray,
    preprocessor: Any,
    features: FeatureSettings,
    constant: float,
) -> Choice:
    """The classifier on all reserved rows with the best scaling, width, learner and cost."""
    choice, maps = screen(sample, reserved, preprocessor, features, constant)
    place = maps.index(choice.feature_map)
    # More rows than were screened may support a narrower kernel.
    maps = maps[place : place + 1 + (len(reserved) > _SCREENING_ROWS)]
    losses: list[Loss] = ["squared hinge", "probit"]
    stage = Stage("Learning the prior", len(maps) * len(losses))
    return _best(_cross_validate(sample, reserved, choice.encoder, maps, constant, losses, stage))


def grid_priors(
    space: Space, signs: np.ndarray, n_restarts: int | None, seed: int, stage: Stage
) -> tuple[Vectors, np.ndarray]:
    """The published priors, cost by cost and then class by class, and their mean |margin|."""
    solution, priors = Solution.at_prior(space, len(signs)), []
    for cost in GRID_COSTS:
        problems = Problems.of(signs, cost)
        solution = descend_with_restarts(space, problems, solution, n_restarts, seed, 1e-4, 150)
        priors.append(solution)
        stage.advance()
    stacked = Solution.stack(priors)
    return Vectors(space.basis, *space.weights(stacked.coefs)), _unit(stacked.scores)[:, 0]

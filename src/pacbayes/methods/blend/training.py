"""The built-in learner on a sample: how many rows to reserve, how to encode them, what to fit."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pacbayes._core.progress import Stage
from pacbayes.data.rows import MEMORY_BUDGET, stack_rows
from pacbayes.data.sample import Sample, Split
from pacbayes.features.choice import learn_encoder
from pacbayes.features.encoding import SCALINGS, Encoder
from pacbayes.methods.blend.examples import Examples
from pacbayes.methods.blend.least_squares import EXACT_ROWS, quick_losses
from pacbayes.methods.blend.reserve import best_reserve, learning_curve
from pacbayes.methods.blend.tuning import Plan, choose_plan
from pacbayes.methods.holdout.pick_to_learn import growing_batches
from pacbayes.predictors.blend import ScoringPredictor

_MAX_TRAINING_ROWS = 250_000
_LEAST_SHARE = 0.4
_ROWS_FOR_TRIALS = 600
_LEAST_ROWS_FOR_TRIALS = 30  # with fewer, a comparison shows only noise
_ROUNDS_ON_MANY_ROWS = 3


def _examples(sample: Sample, encoder: Encoder, numbers: np.ndarray) -> Examples:
    sources = numbers if sample.groups is None else sample.groups[numbers]
    rows, labels = encoder.transform(sample.rows.take(numbers)), sample.labels[numbers]
    draws = pd.factorize(sources)[0]
    return Examples(rows, labels, draws, len(sample.classes), np.ones(len(numbers)))


def _across_groups(sample: Sample, reserved: np.ndarray) -> np.ndarray:
    """One row of each group, then a second of each, so that the first rows span many groups."""
    if sample.groups is None:
        return reserved
    turns = pd.Series(reserved).groupby(sample.groups[reserved]).cumcount()
    return np.asarray(reserved[np.argsort(turns.to_numpy(), kind="stable")])


def _room(sample: Sample, encoder: Encoder, reserved: np.ndarray) -> int:
    """How many rows a fit may hold, so that their encoding stays within the memory budget."""
    row = encoder.transform(sample.rows.take(reserved[:1]))
    width = min(row.shape[1], 1000) if sp.issparse(row) else row.shape[1]
    return min(_MAX_TRAINING_ROWS, MEMORY_BUDGET // (8 * max(width, 2 * len(sample.classes))))


@dataclass(frozen=True, eq=False)
class BlendLearner:
    """Everything here was decided on the reserved rows and the number of other rows."""

    sample: Sample
    encoder: Encoder
    reserved: Examples
    plan: Plan
    first: ScoringPredictor  # trained on the reserved rows alone
    n_pool: int
    room: int  # for picked rows
    numbers: np.ndarray  # the sample's rows that `reserved` holds

    @property
    def out_of_fold(self) -> tuple[np.ndarray, np.ndarray]:
        """Some reserved rows' numbers, and their probabilities from fits that left them out."""
        return self.numbers[self.plan.judged], self.plan.probabilities

    def fit(self, picked: np.ndarray) -> ScoringPredictor:
        """The blend, trained on the reserved rows followed by these."""
        if not len(picked):
            return self.first
        old, new = self.reserved, _examples(self.sample, self.encoder, picked)
        return self.plan.fit(
            Examples(
                stack_rows([old.rows, new.rows]),
                np.concatenate([old.labels, new.labels]),
                np.concatenate([old.draws, old.draws.max() + 1 + new.draws]),
                old.n_classes,
                np.concatenate([self._reserved_weights, new.weights]),
            )
        )

    @functools.cached_property
    def _reserved_weights(self) -> np.ndarray:
        """Picks are all hard rows, so the easy reserved rows stand in for the pool's easy rows."""
        hard = np.zeros(len(self.reserved), dtype=bool)
        if len(self.plan.judged) < len(hard):
            hard = self.first.predict(self.reserved.rows) != self.reserved.labels
        hard[self.plan.judged] = self.plan.wrong
        return np.where(hard, 1.0, 1.0 + self.n_pool / len(hard))

    def batches(self, max_rounds: int) -> list[int]:
        """Where errors are many they are mostly noise, and picking more only loosens the bound."""
        errors = self.n_pool * (self.plan.wrong.sum() + 1) / len(self.plan.wrong)
        total = min(10 + np.clip(0.05 * self.n_pool, 0.3 * errors, 2 * errors), self.room)
        if len(self.reserved) > EXACT_ROWS:
            max_rounds = min(max_rounds, _ROUNDS_ON_MANY_ROWS)
        return growing_batches(min(errors, total) / 12, total, max_rounds)


def choose_learner(preprocessor: Any, sample: Sample, split: Split, picking: bool) -> BlendLearner:
    """Choose the scaling, the models and their blend, and train on the reserved rows."""
    reserved = _across_groups(sample, split.reserved)
    scalings = SCALINGS if len(reserved) >= _LEAST_ROWS_FOR_TRIALS else SCALINGS[:1]
    tried = reserved[:_ROWS_FOR_TRIALS]
    encoder = learn_encoder(
        preprocessor,
        sample,
        reserved,
        scalings,
        lambda e: quick_losses(_examples(sample, e, tried)),
    )
    room = _room(sample, encoder, reserved)
    examples = _examples(sample, encoder, reserved[: room * 3 // 4 if picking else room])
    plan = choose_plan(examples, sample.seed)
    Stage("Training")
    first, n_pool = plan.fit(examples), len(split.certified)
    return BlendLearner(
        sample, encoder, examples, plan, first, n_pool, room - len(examples), reserved
    )


def choose_reserve(preprocessor: Any, sample: Sample, picking: bool, most: int) -> int:
    """How many draws to reserve, from the learning curve of those that are reserved in any case."""
    least = min(math.ceil(_LEAST_SHARE * sample.n_draws), _MAX_TRAINING_ROWS, most)
    tried = _across_groups(sample, sample.split(least).reserved)[: min(least, _ROWS_FOR_TRIALS)]
    if len(np.unique(sample.labels[tried])) == 1 or len(tried) < _LEAST_ROWS_FOR_TRIALS:
        return max(least, min(sample.n_draws // 2, _MAX_TRAINING_ROWS, most))
    Stage("Choosing how many rows to reserve")
    encoder = learn_encoder(preprocessor, sample, tried, ("soft",))
    most = max(least, min(most, _room(sample, encoder, tried) * (3 if picking else 4) // 4))
    curve = learning_curve(_examples(sample, encoder, tried))
    return best_reserve(curve, least, most, sample.n_draws, picking)

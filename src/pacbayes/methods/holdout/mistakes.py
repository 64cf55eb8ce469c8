"""The certified rows of a sample, as a model's mistakes on them."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from pacbayes.data.rows import Table, select_rows
from pacbayes.data.sample import Sample, content_keys
from pacbayes.features.encoding import Encoder
from pacbayes.methods.holdout.pick_to_learn import grade
from pacbayes.predictors.blend import ScoringPredictor


def _mistakes_in_block(
    encoder: Encoder,
    model: ScoringPredictor,
    block: Table,
    counted: np.ndarray,
    labels: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Which rows of a block are counted and wrong, and the grades of those."""
    wrong, grades = counted.copy(), np.empty(0)
    if counted.any():
        rows, labels = encoder.transform(select_rows(block, counted)), labels[counted]
        predicted, scores = model.judge(rows)
        wrong[counted] = predicted != labels
        grades = grade(scores, labels)[predicted != labels]
    return wrong, grades


@dataclass(frozen=True, eq=False)
class CertifiedRows:
    sample: Sample
    encoder: Encoder
    certified: np.ndarray  # row numbers

    def mistakes(
        self, model: ScoringPredictor, picked: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows not picked that the model gets wrong, and their grades."""
        counted = self.sample.mask(self.certified)
        counted[picked] = False
        judge = functools.partial(_mistakes_in_block, self.encoder, model)
        wrong, grades = zip(*self.sample.rows.map(judge, counted, self.sample.labels), strict=True)
        return np.flatnonzero(np.concatenate(wrong)), np.concatenate(grades)

    def grade_alone(self, model: ScoringPredictor, number: int) -> float:
        row = self.encoder.transform(self.sample.rows.take(np.array([number])))
        return float(grade(model.class_scores(row), self.sample.labels[[number]])[0])

    def keys(self, numbers: np.ndarray) -> np.ndarray:
        return content_keys(self.sample, numbers)

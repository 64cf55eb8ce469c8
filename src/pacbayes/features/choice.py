"""From the `preprocessor` argument and the reserved rows to an encoder."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg

from pacbayes.data.sample import Sample
from pacbayes.features.encoding import (
    SCALINGS,
    Encoder,
    PlainEncoder,
    Scaling,
    fit_foreign_encoder,
    fit_table_encoders,
)
from pacbayes.features.ridge import rbf_grams

_MAX_ROWS_FOR_STATISTICS = 50_000
_MAX_ROWS_FOR_SCALING = 200


def small_reserve(n_draws: int) -> int:
    """How many draws to reserve when only scales, categories and a width have to be learnt."""
    return min(n_draws // 4, math.ceil(2 * math.sqrt(n_draws)))


def candidate_encoders(
    preprocessor: Any,
    sample: Sample,
    reserved: np.ndarray,
    scalings: tuple[Scaling, ...] = SCALINGS,
) -> list[Encoder]:
    """The encoders that `preprocessor` allows, fitted on the reserved rows."""
    if preprocessor is None:
        return [PlainEncoder(sample.kinds)]
    if isinstance(preprocessor, str):
        table = sample.rows.take(reserved[:_MAX_ROWS_FOR_STATISTICS])
        return [*fit_table_encoders(table, sample.kinds, scalings)]
    table, y = sample.rows.take(reserved), sample.classes[sample.labels[reserved]]
    return [fit_foreign_encoder(preprocessor, table, sample.kinds, y, sample.seed)]


def learn_encoder(
    preprocessor: Any,
    sample: Sample,
    reserved: np.ndarray,
    scalings: tuple[Scaling, ...] = SCALINGS,
    row_losses: Callable[[Encoder], np.ndarray] | None = None,
) -> Encoder:
    """The first scaling, unless another lowers some reserved rows' loss by a standard error."""
    encoders = candidate_encoders(preprocessor, sample, reserved, scalings)
    if len(encoders) == 1:
        return encoders[0]
    judge = row_losses or functools.partial(_rbf_losses, sample, reserved[:_MAX_ROWS_FOR_SCALING])
    losses = np.array([judge(encoder) for encoder in encoders])
    gains = losses[0] - losses
    evidence = gains.mean(axis=1) - gains.std(axis=1) / math.sqrt(losses.shape[1])
    return encoders[int(np.argmax(evidence))]


def _rbf_losses(sample: Sample, numbers: np.ndarray, encoder: Encoder) -> np.ndarray:
    """Each row's leave-one-out squared error under one kernel ridge regression."""
    (gram,) = rbf_grams(encoder.transform(sample.rows.take(numbers)), [1.0])
    inverse = scipy.linalg.inv(gram + 1 + 0.3 * np.eye(len(gram)), check_finite=False)
    targets = sample.labels[numbers, None] == np.unique(sample.labels[numbers])
    return np.asarray((((inverse @ targets) / inverse.diagonal()[:, None]) ** 2).sum(axis=1))

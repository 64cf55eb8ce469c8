"""From the `preprocessor` argument and the reserved rows to an encoder."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pacbayes.data.sample import Sample
from pacbayes.features.encoding import (
    SCALINGS,
    Encoder,
    PlainEncoder,
    Scaling,
    fit_foreign_encoder,
    fit_table_encoders,
)
from pacbayes.features.ridge import quick_rbf_loss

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
) -> Encoder:
    """One encoder: the first scaling, unless the reserved rows clearly favour another."""
    encoders = candidate_encoders(preprocessor, sample, reserved, scalings)
    if len(encoders) == 1:
        return encoders[0]
    numbers = reserved[:_MAX_ROWS_FOR_SCALING]
    table, labels = sample.rows.take(numbers), sample.labels[numbers]
    return clearly_best(encoders, lambda encoder: quick_rbf_loss(encoder.transform(table), labels))


def clearly_best(encoders: list[Encoder], row_losses: Callable[[Encoder], np.ndarray]) -> Encoder:
    """The first encoder, unless another has a loss that is lower by a standard error."""
    losses = np.array([row_losses(encoder) for encoder in encoders])
    gains = losses[0] - losses
    evidence = gains.mean(axis=1) - gains.std(axis=1) / math.sqrt(losses.shape[1])
    return encoders[int(np.argmax(evidence))]

"""Weights that minimise the tandem bound, under a uniform prior."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pacbayes._core.parallel import stop_if_cancelled
from pacbayes.bounds import kl_upper

_MAX_STEPS = 500
_LOWEST_LOG = -200.0


class _Point(NamedTuple):
    logs: np.ndarray
    weights: np.ndarray
    partner_losses: np.ndarray  # each voter's tandem loss with a partner drawn by weight
    loss: float
    bound: float


def minimize_tandem(pair_losses: np.ndarray, n: int, delta: float) -> np.ndarray:
    """Minimise B = up(ρᵀTρ, (2·KL + ln(2√n/δ))/n) by descent from uniform weights.

    B is stationary where ρ ∝ exp(−C·n·Tρ), with C = logit(B) − logit(ρᵀTρ). Each step moves the
    log-weights part of the way there, and is kept only if B falls.
    """
    m = len(pair_losses)
    confidence = math.log(2 * math.sqrt(n)) - math.log(delta)

    def evaluate(logs: np.ndarray) -> _Point:
        logs = np.maximum(logs - logs.max(), _LOWEST_LOG)
        logs -= math.log(np.exp(logs).sum())
        weights = np.exp(logs)
        partner_losses = pair_losses @ weights
        loss = min(1.0, float(weights @ partner_losses))
        kl = max(0.0, float(weights @ logs) + math.log(m))
        return _Point(
            logs, weights, partner_losses, loss, kl_upper(loss, (2 * kl + confidence) / n)
        )

    point, step, slow_steps = evaluate(np.zeros(m)), 0.25, 0
    for _ in range(_MAX_STEPS):
        stop_if_cancelled()
        target = -n * (_logit(point.bound) - _logit(point.loss)) * point.partner_losses
        trial = evaluate((1 - step) * point.logs + step * target)
        if trial.bound < point.bound:
            slow_steps = slow_steps + 1 if trial.bound > point.bound * (1 - 1e-7) else 0
            point, step = trial, min(1.0, 1.3 * step)
        else:
            step /= 3
        if slow_steps == 5 or step < 1e-12:
            break
    return point.weights


def _logit(p: float) -> float:
    p = min(max(p, 1e-12), 1 - 1e-12)
    return math.log(p / (1 - p))

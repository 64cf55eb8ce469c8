"""Minimise the Langford-Seeger bound of a Gaussian posterior (the objective F2.1).

The bound is the minimum over C of Catoni's form with the same complexity term, reached at
C = ln(B(1 − R)/(R(1 − B))). So alternating between C and `descend` never raises it.
"""

from __future__ import annotations

import dataclasses
import math

import numpy as np
from scipy.optimize import minimize_scalar

from pacbayes import bounds
from pacbayes.methods.pbgd.descent import Problems, Solution, descend, measure
from pacbayes.methods.pbgd.spaces import Space

_MAX_ROUNDS = 60


def kl_bounds(risks: np.ndarray, norms: np.ndarray, n: int, delta: float) -> np.ndarray:
    """The bound at each empirical risk and ‖v‖²."""
    pairs = zip(np.clip(risks, 0, 1).tolist(), norms.tolist(), strict=True)
    return np.array([bounds.pac_bayes_kl(risk, norm / 2, n, delta) for risk, norm in pairs])


def stationary_costs(risks: np.ndarray, norms: np.ndarray, n: int, delta: float) -> np.ndarray:
    """The C at which C·n·R + KL has a gradient parallel to the bound's."""
    risks = np.clip(risks, 1e-9, 1 - 1e-6)
    limits = np.clip(kl_bounds(risks, norms, n, delta), risks, 1 - 1e-9)
    return np.asarray(np.log(limits * (1 - risks) / (risks * (1 - limits))))


def minimize_kl_bound(
    space: Space,
    problems: Problems,
    start: Solution,
    n: int,
    delta: float,
    tolerance: float,
    max_iter: int,
) -> Solution:
    """Minimise each problem's bound on n rows, of which the space holds all or a random part.

    `problems.costs` is where C starts; NaN starts it from the bound at `start`.
    """
    share = space.n_rows / n
    costs = problems.costs
    if np.isnan(costs).any():
        risks = measure(problems, start.scores)[0] / space.n_rows
        costs = stationary_costs(risks, start.norms, n, delta)
    solution, change = start, 1.0
    for _ in range(_MAX_ROUNDS):
        accuracy = max(tolerance, 1e-3 * change**2)  # no finer than C is known
        problems = dataclasses.replace(problems, costs=costs / share)
        solution = descend(space, problems, solution, accuracy, max_iter)
        updated = stationary_costs(solution.losses / space.n_rows, solution.norms, n, delta)
        change, costs = float(np.abs(np.log(updated / costs)).max()), updated
        if accuracy <= tolerance and change < math.sqrt(tolerance):
            return solution
    return dataclasses.replace(solution, converged=solution.converged & (change < 0.01))


def best_length(
    problems: Problems, solution: Solution, n: int, delta: float, precision: float = 3e-3
) -> Solution:
    """The multiple of a solution with the lowest summed bound, under a prior at 0.

    All problems share the factor, which keeps their arg max. `precision` is relative.
    """
    length = math.sqrt(solution.norms.mean())
    if length == 0:
        return solution
    counted = int(np.count_nonzero(problems.by_class(problems.signs)[0, 0]))

    def total(log_factor: float) -> float:
        factor = math.exp(log_factor)
        risks = measure(problems, factor * solution.scores)[0] / counted
        return float(kl_bounds(risks, factor**2 * solution.norms, n, delta).sum())

    grid = np.log(np.geomspace(0.1, 3 * math.sqrt(n), 12) / length)
    coarse, step = min(grid, key=total), grid[1] - grid[0]
    fine = minimize_scalar(
        total, bounds=(coarse - step, coarse + step), options={"xatol": precision}
    )
    factor = math.exp(min(coarse, fine.x, key=total))
    scores = factor * solution.scores
    losses = measure(problems, scores)[0]
    coefs, norms = factor * solution.coefs, factor**2 * solution.norms
    return dataclasses.replace(solution, coefs=coefs, scores=scores, norms=norms, losses=losses)

"""Random restarts for the probit objective, which has many local minima at large C."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from pacbayes.data.dask import run_tasks
from pacbayes.data.rows import MEMORY_BUDGET, in_runs
from pacbayes.data.shuffle import Stream, uniforms
from pacbayes.methods.pbgd.descent import Problems, Solution, descend
from pacbayes.methods.pbgd.spaces import Space

_LONGEST_START = 50.0
_HEAT_SIZE = 25  # a heat is a batch of restarts, which share their matrix products
_ROUNDS = (10, 20, 40)  # steps in each round of a heat; the best quarter goes on to the next


def published_restarts(cost: float) -> int:
    return 10 if cost <= 10 else 100


def random_starts(space: Space, seed: int, numbers: np.ndarray) -> Solution:
    """Random combinations of the rows, with lengths uniform up to 50."""
    cells = numbers[:, None] * (space.n_scores + 1) + np.arange(space.n_scores + 1)
    draws = uniforms(seed, Stream.RESTARTS, cells)
    coefs = space.combine(ndtri(draws[:, 1:]))
    scores = space.scores(coefs)
    norms = np.einsum("ij,ij->i", coefs, scores if space.dual else coefs)
    lengths = np.where(norms > 1e-6, _LONGEST_START * draws[:, 0], 0.0)
    stretch = (lengths / np.sqrt(np.maximum(norms, 1e-6)))[:, None]
    return Solution.start(stretch * coefs, stretch * scores, lengths**2)


def _run_heat(
    heat: tuple[int, np.ndarray], space: Space, problems: Problems, seed: int
) -> Solution:
    """The best of some restarts of one problem, by successive halving with a factor of 4."""
    problem, numbers = heat
    runners = random_starts(space, seed, numbers)
    for steps in _ROUNDS:
        copies = problems[np.full(len(runners.coefs), problem)]
        runners = descend(space, copies, runners, 1e-5, steps)
        runners = runners[np.argsort(runners.objectives(copies))[: -(-len(copies.costs) // 4)]]
    return runners[np.array([0])]


def descend_with_restarts(
    space: Space,
    problems: Problems,
    start: Solution,
    n_restarts: int | None,
    seed: int,
    tolerance: float,
    max_iter: int,
) -> Solution:
    """For each problem, the lowest minimum from `start` and from random starts.

    None is the published number of restarts. The prior's mean is 0.
    """
    size = int(np.clip(MEMORY_BUDGET // (256 * max(space.n_scores, space.size)), 1, _HEAT_SIZE))
    heats = []
    for problem, cost in enumerate(problems.costs):
        count = published_restarts(cost) if n_restarts is None else n_restarts
        heats += [(problem, numbers) for numbers in in_runs(np.arange(count), size)]
    winners = run_tasks(_run_heat, heats, space, problems, seed)
    owners = np.array([*range(len(problems.costs)), *(problem for problem, _ in heats)])
    finals = descend(space, problems[owners], Solution.stack([start, *winners]), 1e-4, max_iter)
    ranking = np.lexsort((finals.objectives(problems[owners]), owners))
    best = ranking[np.unique(owners[ranking], return_index=True)[1]]
    return descend(space, problems, finals[best], tolerance, max_iter)

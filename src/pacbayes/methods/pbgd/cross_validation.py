"""Cross-validation along a path of costs: all folds in one batch, warm-started."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from pacbayes.data.rows import MEMORY_BUDGET, in_runs
from pacbayes.methods.pbgd.descent import Problems, Solution, descend
from pacbayes.methods.pbgd.spaces import Space

_TOLERANCE = 1e-3
_TEMPERATURES = np.geomspace(0.7, 12, 9)


@dataclass(frozen=True, eq=False)
class PathPoint:
    cost: float
    held_out: np.ndarray  # (problems, n_scores): each row's scores by the fit that left it out
    whole: Solution  # the fit to all rows


def mean_size(values: np.ndarray) -> np.ndarray:
    """The mean absolute value of each row, as a column that is safe to divide by."""
    return np.maximum(np.abs(values).mean(axis=1, keepdims=True), 1e-3)


def brier_score(problems: Problems, scores: np.ndarray, rows: np.ndarray | slice) -> float:
    """The Brier score on some rows, at the best temperature: like the error, but smooth."""
    leads = problems.leads(scores)[:, rows]
    weights = 1.0 if problems.weights is None else problems.weights[rows]
    if problems.n_rows == scores.shape[1]:
        leads = leads / mean_size(leads)
        return float(min(np.mean(weights * expit(-t * leads) ** 2) for t in _TEMPERATURES))
    logits = problems.by_class(scores)[0][:, rows] / (np.sqrt(2) * mean_size(leads))
    truth = problems.by_class(problems.signs)[0][:, rows] > 0
    squares = (((softmax(t * logits, axis=0) - truth) ** 2).sum(axis=0) for t in _TEMPERATURES)
    return float(min(np.mean(weights * each) for each in squares) / 2)


def convex_start(space: Space, problems: Problems) -> Solution:
    """A rough SVM to start the probit loss from.

    From 0, or at a small C, the probit loss tends to give up on the rarer class, whose rows then
    lie where the loss is flat and have no gradient.
    """
    hinge = problems.at(1.0, loss="squared hinge")
    return descend(space, hinge, Solution.at_prior(space, len(hinge)), 1e-2, 8)


def _next_start(problems: Problems, start: Solution, solution: Solution) -> Solution:
    """The solution, except where it is a probit fit with more errors than its start."""
    if problems.loss != "probit":
        return solution
    worse = problems.errors(solution) > problems.errors(start)
    batch = len(worse)
    return Solution.stack([solution, start])[np.arange(batch) + batch * worse]


def follow_costs(
    space: Space, problems: Problems, folds: np.ndarray, costs: Sequence[float], max_steps: int
) -> Iterator[PathPoint]:
    """Fit at each of the ascending costs. Rows of fold −1 always train, and have no score."""
    count = len(problems)
    left_out = np.append(np.unique(folds[folds >= 0]), -2)  # the last fit leaves out nothing
    fold_of, problem_of = np.divmod(np.arange(len(left_out) * count), count)
    size = max(1, MEMORY_BUDGET // (64 * max(space.n_scores, space.size)))
    batches = in_runs(np.arange(len(fold_of)), size)
    absent = [folds == left_out[fold_of[batch], None] for batch in batches]
    training = [
        problems[problem_of[batch]].on_rows(~out)
        for batch, out in zip(batches, absent, strict=True)
    ]
    if problems.loss == "probit":
        starts = [convex_start(space, part) for part in training]
    else:
        starts = [Solution.at_prior(space, len(part)) for part in training]
    for cost in costs:
        held_out, whole = np.zeros(problems.signs.shape), []
        for index, batch in enumerate(batches):
            part = training[index].at(cost, training[index].margins, problems.loss)
            solution = descend(space, part, starts[index], _TOLERANCE, max_steps)
            starts[index] = _next_start(part, starts[index], solution)
            place, row = np.nonzero(absent[index])
            scores = problems.by_class(solution.scores)[place, :, row]
            problems.by_class(held_out)[problem_of[batch[place]], :, row] = scores
            whole.append(solution[fold_of[batch] == len(left_out) - 1])
        yield PathPoint(cost, held_out, Solution.stack(whole))

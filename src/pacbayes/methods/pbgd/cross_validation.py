"""Cross-validation along a path of costs: all folds and classes in one batch, warm-started."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pacbayes.data.rows import MEMORY_BUDGET, in_runs
from pacbayes.methods.pbgd.descent import Loss, Problems, Solution, descend
from pacbayes.methods.pbgd.spaces import Space

_TOLERANCE = 1e-3
_MAX_STEPS = 40


@dataclass(frozen=True, eq=False)
class PathPoint:
    cost: float
    held_out: np.ndarray  # (classifiers, n_rows): each row's score by the fit that left it out
    whole: Solution  # the fit to all rows


def convex_start(space: Space, signs: np.ndarray) -> Solution:
    """A rough SVM to start the probit loss from.

    From 0, or at a small C, the probit loss tends to give up on the rarer class, whose rows then
    lie where the loss is flat and never pull back.
    """
    problems = Problems.of(signs, 1.0, loss="squared hinge")
    return descend(space, problems, Solution.at_prior(space, len(signs)), 1e-2, 8)


def _next_start(problems: Problems, start: Solution, solution: Solution) -> Solution:
    """The solution, except where it is a probit fit that has given up on rows."""
    if problems.loss != "probit":
        return solution
    worse = problems.errors(solution) > problems.errors(start)
    batch = len(worse)
    return Solution.stack([solution, start])[np.arange(batch) + batch * worse]


def follow_costs(
    space: Space,
    signs: np.ndarray,
    folds: np.ndarray,
    costs: Sequence[float],
    margin: float = 0.0,
    loss: Loss = "probit",
) -> Iterator[PathPoint]:
    """Fit at each of the ascending costs. Rows of fold −1 always train, and have no score."""
    count = len(signs)
    left_out = np.append(np.unique(folds[folds >= 0]), -2)  # the last fit leaves out nothing
    fold_of, class_of = np.divmod(np.arange(len(left_out) * count), count)
    size = max(1, MEMORY_BUDGET // (64 * max(space.n_rows, space.size)))
    batches = in_runs(np.arange(len(fold_of)), size)
    absent = [folds == left_out[fold_of[batch], None] for batch in batches]
    training = [signs[class_of[batch]] * ~out for batch, out in zip(batches, absent, strict=True)]
    if loss == "probit":
        starts = [convex_start(space, part) for part in training]
    else:
        starts = [Solution.at_prior(space, len(part)) for part in training]
    for cost in costs:
        held_out, whole = np.zeros(signs.shape), []
        for index, batch in enumerate(batches):
            problems = Problems.of(training[index], cost, margin, loss)
            solution = descend(space, problems, starts[index], _TOLERANCE, _MAX_STEPS)
            starts[index] = _next_start(problems, starts[index], solution)
            place, row = np.nonzero(absent[index])
            held_out[class_of[batch[place]], row] = solution.scores[place, row]
            whole.append(solution[fold_of[batch] == len(left_out) - 1])
        yield PathPoint(cost, held_out, Solution.stack(whole))

"""The built-in learner: tune five families of models, and blend them by their left-out scores."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from pacbayes._core.parallel import run_threads
from pacbayes._core.progress import Stage
from pacbayes.features.kernels import RBFKernel
from pacbayes.methods.blend.calibration import blend_weights, calibrate
from pacbayes.methods.blend.examples import Examples, Member, Tuned
from pacbayes.methods.blend.least_squares import EXACT_ROWS, tune_kernel, tune_linear
from pacbayes.methods.blend.tree_ensembles import Boosting, Forest
from pacbayes.predictors.blend import Blend, Constant, ScoringPredictor
from pacbayes.predictors.scorers import LaplacianKernel

_FOLDS = 5
_LEAST_GAIN = 0.005  # on many rows, a member must lower the loss by this share to earn its time
_MAX_JUDGED_ROWS = 20_000
_MAX_LAPLACIAN_COLUMNS = 2000
_MAX_BOOSTED_CLASSES = 30
_LARGEST_CELL = 1e100  # squares of larger values overflow, so only trees can use them


@dataclass(frozen=True, eq=False)
class Plan:
    """Members and their blend. Nothing is left to choose, so `fit` is a function of its rows."""

    members: tuple[Member, ...]
    sharpness: np.ndarray
    weights: np.ndarray
    judged: np.ndarray  # the rows that the blend was tried on, each left out of its fit
    wrong: np.ndarray  # and whether it erred on them
    probabilities: np.ndarray  # (judged, classes)

    def fit(self, examples: Examples) -> ScoringPredictor:
        if (examples.labels == examples.labels[0]).all():
            return Constant(examples.n_classes, int(examples.labels[0]))
        scorers = run_threads(lambda member: member.fit(examples), self.members)
        return Blend(examples.n_classes, tuple(scorers), self.sharpness, self.weights)


def choose_plan(examples: Examples, seed: int) -> Plan:
    """Tune each family and weigh them, on these rows alone."""
    everything = np.arange(len(examples))
    if len(np.unique(examples.labels)) == 1 or len(examples) < _FOLDS:
        # Nothing can be judged here, but Pick-to-Learn may still bring rows to learn from.
        forest = (_forest(examples, seed),)
        return Plan(
            forest, np.array([4.0]), np.ones(1), everything, everything < 0, examples.indicators()
        )
    if len(np.unique(examples.draws)) < _FOLDS:
        examples = dataclasses.replace(examples, draws=everything)
    head = examples.head(EXACT_ROWS)
    plan = _weigh(_tune_all(head, seed), head, everything[: len(head)], head is not examples)
    return plan if head is examples else _plan_for_many_rows(plan, examples, seed)


def _forest(examples: Examples, seed: int) -> Forest:
    """Fewer trees with larger leaves as the rows grow, so that the model stays small."""
    n_cells = min(len(examples), 60_000) * max(1, examples.n_classes / 8)
    n_trees = int(np.clip(400_000 / n_cells, 60, min(200, 60 + len(examples) // 2)))
    return Forest(seed, n_trees, max(2, math.ceil(n_cells / 10_000)))


def _tune_all(examples: Examples, seed: int) -> list[Tuned]:
    rows = examples.rows
    families: list[Callable[[], Tuned]] = [
        functools.partial(_forest(examples, seed).tune, examples)
    ]
    if examples.n_classes <= _MAX_BOOSTED_CLASSES:
        rounds = min(400, 30 + len(examples))
        boosting, n_folds = Boosting(seed, 3, 0.15, rounds), _FOLDS
        if examples.n_classes > 4:  # each tree serves all classes, and costs as much more
            boosting, n_folds = Boosting(seed, 5, 0.3, rounds // 3), 3
        families.append(functools.partial(boosting.tune, examples, examples.folds(n_folds)))
    if np.abs(rows.data if sp.issparse(rows) else rows).max(initial=0) < _LARGEST_CELL:
        families.append(functools.partial(tune_kernel, RBFKernel, examples))
        families.append(functools.partial(tune_linear, examples))
        if rows.shape[1] <= _MAX_LAPLACIAN_COLUMNS:
            families.append(functools.partial(tune_kernel, LaplacianKernel, examples))
    return _run_stage("Tuning kernel, linear and tree models", families)


def _run_stage(name: str, families: Sequence[Callable[[], Tuned]]) -> list[Tuned]:
    stage = Stage(name, len(families))

    def run(family: Callable[[], Tuned]) -> Tuned:
        tuned = family()
        stage.advance()
        return tuned

    return run_threads(run, families)


def _weigh(tuned: list[Tuned], examples: Examples, judged: np.ndarray, thrifty: bool) -> Plan:
    truth = examples.indicators()[judged]
    sharpness, each = zip(*(calibrate(one.left_out_scores, truth) for one in tuned), strict=True)
    weights = blend_weights(each, truth, _LEAST_GAIN * thrifty)
    probabilities = np.tensordot(weights, each, 1)
    wrong = probabilities.argmax(axis=1) != examples.labels[judged]
    kept = np.flatnonzero(weights)
    members = tuple(tuned[index].member for index in kept)
    return Plan(members, np.array(sharpness)[kept], weights[kept], judged, wrong, probabilities)


def _plan_for_many_rows(start: Plan, examples: Examples, seed: int) -> Plan:
    """Judge on one fold what the first rows favoured, and trees, which gain most from more rows."""
    judged = examples.folds(max(_FOLDS, math.ceil(len(examples) / _MAX_JUDGED_ROWS)))[0]
    training = examples.subset(np.delete(np.arange(len(examples)), judged))

    def judge(member: Member) -> Tuned:
        return Tuned(member, member.fit(training).scores(examples.rows[judged]))

    members = [member for member in start.members if not isinstance(member, Forest | Boosting)]
    families = [functools.partial(judge, member) for member in [*members, _forest(examples, seed)]]
    if examples.n_classes <= _MAX_BOOSTED_CLASSES:
        depth = (4 if len(examples) < 10_000 else 6) + 2 * (examples.n_classes > 2)
        rate, rounds = (0.1, 600) if len(examples) < 50_000 else (0.2, 400)
        if examples.n_classes > 4:
            rate, rounds = 0.2, 150
        boosting = Boosting(seed, depth, rate, rounds)
        families.insert(0, functools.partial(boosting.tune, examples, [judged]))
    return _weigh(_run_stage("Trying them on all reserved rows", families), examples, judged, True)

"""A certificate for a forest that is already trained, from its out-of-bag rows."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from pacbayes._core import checks
from pacbayes._core.parallel import run_threads
from pacbayes._core.progress import Stage
from pacbayes.certification.model import Measurement, TrainingResult, map_encoded
from pacbayes.claims import DeltaShare
from pacbayes.data.rows import Matrix, stack_rows
from pacbayes.data.sample import Sample
from pacbayes.features.encoding import Encoder
from pacbayes.methods.votes import forest_audit, voting
from pacbayes.methods.votes.evidence import Scoreboard
from pacbayes.methods.votes.voting import CertifiedVote
from pacbayes.predictors.tree_voters import ForestEncoder, TreeVoters
from pacbayes.predictors.trees import pack_trees
from pacbayes.predictors.vote import WeightedVote, pack_bits
from pacbayes.wording import Note

_TREES = {kind.__name__: kind for kind in (DecisionTreeClassifier, ExtraTreeClassifier)}
_MOST_DRAWS_PER_ROW = 30  # a bag this large leaves no row out
_NO_GROUPS = (
    "a forest cannot be certified with groups: its bags draw rows, so a tree has seen the groups "
    "of its out-of-bag rows. Use SubsampleEnsemble(estimator=DecisionTreeClassifier()) with "
    "groups=, or pacbayes.certify on new groups."
)


def certify_forest(
    forest: Any,
    X: Any,
    y: Any,
    *,
    delta: float = 0.05,
    weighting: str = "uniform",
    groups: Any = None,
    n_jobs: int | None = None,
) -> CertifiedForest:
    """Certify the majority vote of a fitted forest from its out-of-bag rows. No data is set aside.

    The guarantee is on the returned model's `predict`, in which each tree casts one vote. The
    forest's own `predict` averages probabilities, and may differ where leaves are not pure.

    Parameters
    ----------
    forest : fitted RandomForestClassifier or ExtraTreesClassifier
        With `bootstrap=True`, and without `class_weight`, `sample_weight` or `warm_start`. It is
        not changed. Its settings must not have been tuned on these rows, which nothing can check.
    X, y
        The rows that it was fitted on, in the same order.
    delta : float, default=0.05
        The probability that the guarantee fails.
    weighting : {"uniform", "tandem", "lambda", "best"}, default="uniform"
        "uniform" is the plain majority vote, under the smaller of the first-order and tandem
        bounds at half of δ each. "tandem" reweights the trees for the tandem bound, at little or no
        cost in accuracy. "lambda" and "best" give tighter bounds, but for a few trees or one,
        which predict much worse than the forest.
    groups : None
        Groups are refused, because bags ignore them.
    n_jobs : int, optional
        Threads. The result does not depend on it.

    Returns
    -------
    fitted classifier
        With `predict`, `predict_proba`, `predict_gibbs`, `certificate_`, `classes_`, and for the
        trees `weights_`, `validation_losses_` and `n_validation_` (the fewest out-of-bag rows).
        `save`, `load` and `verify` take it.

    Raises
    ------
    ValueError
        Naming the setting that may leak, or if the trees show that these are not their rows.
    """
    forest_audit.check_set_up(forest)
    first = forest.estimators_[0]
    settings = {
        name: tuple(np.asarray(value).tolist()) if np.ndim(value) else value
        for name, value in first.get_params().items()
        if name != "random_state"
    }
    model = CertifiedForest(
        tree=type(first).__name__,
        tree_settings=tuple(settings.items()),
        tree_seeds=tuple(int(tree.random_state) for tree in forest.estimators_),
        bag_size=forest_audit.bag_size(forest),
        weighting=weighting,
        delta=delta,
        n_jobs=n_jobs,
    )
    return model._fit(X, y, groups, train=functools.partial(model._train, forest=forest))


class CertifiedForest(CertifiedVote):
    """What `certify_forest` returns. Its settings are enough to grow the same trees again."""

    preprocessor = None
    random_state = 0  # nothing is drawn from it: each tree has a seed of its own
    verbose = 0
    _shuffles = False

    def __init__(
        self,
        *,
        tree: str,
        tree_settings: tuple[tuple[str, Any], ...],
        tree_seeds: tuple[int, ...],
        bag_size: int,
        weighting: str = "uniform",
        delta: float = 0.05,
        n_jobs: int | None = None,
    ) -> None:
        self.tree = tree
        self.tree_settings = tree_settings
        self.tree_seeds = tree_seeds
        self.bag_size = bag_size
        self.weighting = weighting
        self.delta = delta
        self.n_jobs = n_jobs

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"CertifiedForest({len(self.tree_seeds)} trees, weighting={self.weighting!r})"

    def _check_settings(self) -> None:
        checks.check_option("weighting", self.weighting, voting.WEIGHTINGS)
        checks.check_option("tree", self.tree, _TREES)
        checks.check_count("bag_size", self.bag_size, 1)
        seeds = self.tree_seeds
        valid = len(seeds) and all(checks.is_integer(seed) and 0 <= seed < 2**32 for seed in seeds)
        checks.require(valid, "tree_seeds", seeds, "one or more 32-bit seeds")
        weights = dict(self.tree_settings).get("class_weight")
        checks.require(weights is None, "class_weight", weights, "None")

    def _bag_counts(self, seed: int, n_rows: int) -> np.ndarray:
        return np.bincount(forest_audit.bag(seed, n_rows, self.bag_size), minlength=n_rows)

    def _out_of_bag(self, sample: Sample) -> tuple[np.ndarray, int, int]:
        """Every tree's out-of-bag rows as packed bits, and the fewest for a tree and for a pair.

        The last is 0 if pairs are not needed or do not fit in memory. All three depend on the seeds
        and the row count alone.
        """
        from pacbayes.methods.votes.vote_loops import count_bits

        n_rows, n_trees = sample.rows.n_rows, len(self.tree_seeds)
        fewest = fewest_shared = 0
        if self.bag_size <= _MOST_DRAWS_PER_ROW * n_rows:
            masks = (self._bag_counts(seed, n_rows) == 0 for seed in self.tree_seeds)
            validation = np.array([pack_bits(mask) for mask in masks])
            fewest = int(count_bits(validation).min())
        if not fewest:
            raise ValueError("a tree has no out-of-bag row; use more rows or a smaller max_samples")
        if self.weighting == "tandem":
            voting.check_pairs_fit(n_trees, n_rows)
        if self.weighting in ("tandem", "uniform") and n_trees <= voting.most_paired_voters(n_rows):
            fewest_shared = voting.fewest_shared_rows(validation)
        if self.weighting == "tandem" and not fewest_shared:
            raise ValueError(
                'weighting="tandem" needs every two trees to share an out-of-bag row, and some '
                "share none; use more rows, a smaller max_samples or another weighting"
            )
        return validation, fewest, fewest_shared

    def _trees(self, sample: Sample, encoder: Encoder, forest: Any) -> list[Any]:
        """The user's trees, checked against these rows, or else the same trees grown again."""
        labels = sample.labels
        if forest is not None:
            names = getattr(self, "feature_names_in_", None)
            forest_audit.check_columns(forest, len(sample.kinds), names, sample.classes)
        rows = stack_rows(map_encoded(sample.rows, encoder, _unchanged))
        forest_audit.check_missing_values(rows)
        stage = Stage(f"{'Growing' if forest is None else 'Checking'} trees", len(self.tree_seeds))

        def one_tree(number: int) -> Any:
            seed = self.tree_seeds[number]
            if forest is None:
                tree = _TREES[self.tree](**dict(self.tree_settings), random_state=seed)
                tree.fit(rows, labels, sample_weight=self._bag_counts(seed, len(labels)))
            else:
                forest_audit.check_tree(forest, number, rows, labels)
                tree = forest.estimators_[number]
            stage.advance()
            return tree

        if sp.issparse(rows):  # trees take only 32-bit indices
            rows = sp.csr_matrix((rows.data, rows.indices, rows.indptr), shape=rows.shape)
        return [one_tree(0), *run_threads(one_tree, range(1, len(self.tree_seeds)))]

    def _train(self, sample: Sample, forest: Any = None) -> TrainingResult:
        if sample.groups is not None:
            raise ValueError(_NO_GROUPS)
        encoder, n_classes = ForestEncoder(sample.kinds), len(sample.classes)
        trees = self._trees(sample, encoder, forest)
        validation, fewest, fewest_shared = self._out_of_bag(sample)

        def pack(numbers: Any) -> TreeVoters:
            chosen = [trees[number] for number in numbers]
            return TreeVoters(n_classes, pack_trees(chosen, len(sample.kinds), n_classes))

        voters, pairs = pack(range(len(trees))), self.weighting == "tandem"
        scores = voting.score(sample.rows, sample.labels, encoder, voters, validation, pairs=pairs)
        n = fewest_shared if pairs else fewest
        kept, weights = voting.choose_weights(self.weighting, scores, n, self.delta)
        vote = WeightedVote(n_classes, voters if len(kept) == len(trees) else pack(kept), weights)
        return TrainingResult(encoder, vote, Scoreboard(kept, scores.losses, fewest), 0)

    def _measure(self, sample: Sample, trained: TrainingResult) -> Measurement:
        vote, board = trained.predictor, trained.evidence
        if not (isinstance(vote, WeightedVote) and isinstance(board, Scoreboard)):
            raise ValueError("the model's arrays are not those of a forest")
        if sample.groups is not None:
            raise ValueError(_NO_GROUPS)
        validation, fewest, fewest_shared = self._out_of_bag(sample)
        if (len(board.losses), board.n_validation, trained.n_reserved) != (
            len(validation),
            fewest,
            0,
        ):
            raise ValueError("the model's settings do not give its bags on this many rows")
        own, pairs = validation[board.kept], fewest_shared > 0
        scores = voting.score(
            sample.rows, sample.labels, trained.encoder, vote.voters, own, pairs=pairs
        )
        theorems = [(scores, fewest_shared)] if fewest_shared else []
        if self.weighting != "tandem":
            theorems.insert(0, (dataclasses.replace(scores, pair_losses=None), fewest))
        claims = [
            voting.vote_claim(
                self.weighting,
                own_scores,
                vote.weights,
                n_voters=len(validation),
                n=n,
                voters_are="trees, each scored on its out-of-bag rows",
                account=(DeltaShare("the choice of bound", len(theorems)),),
                assumptions=(Note("forest-not-tuned"),),
            )
            for own_scores, n in theorems
        ]
        return min(claims, key=lambda measured: measured.claim.bounds_at(self.delta)[0])

    def _method_name(self) -> str:
        return "certify_forest"


def _unchanged(rows: Matrix) -> Matrix:
    return rows

"""The trees of a forest, as voters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pacbayes.data.rows import Matrix
from pacbayes.predictors.trees import PackedTrees
from pacbayes.predictors.vote import Voters


@dataclass(frozen=True, eq=False)
class TreeVoters(Voters, tag="tree-voters"):
    """Each tree gives the commonest class of its leaf, or the first such class."""

    trees: PackedTrees

    def __len__(self) -> int:
        return self.trees.n_trees

    def votes(self, rows: Matrix) -> np.ndarray:
        return np.ascontiguousarray(self.trees.votes(rows).T)

    def validate(self) -> None:
        self.require(self.trees.values.shape[1] == self.n_classes, "the trees have other classes")

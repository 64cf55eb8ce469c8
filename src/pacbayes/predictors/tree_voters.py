"""The trees of a forest, as voters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pacbayes.data.rows import Matrix, Table
from pacbayes.features.encoding import Encoder
from pacbayes.predictors.trees import PackedTrees
from pacbayes.predictors.vote import Voters


@dataclass(frozen=True, eq=False)
class ForestEncoder(Encoder, tag="forest-encoder"):
    """Numbers as scikit-learn's forests read them: in float32, with missing values kept."""

    def transform(self, table: Table) -> Matrix:
        with np.errstate(over="ignore"):
            if isinstance(table, pd.DataFrame):
                table = table.astype(np.float32).to_numpy()
            rows = table.astype(np.float32, copy=False)
        if np.isinf(rows.data if sp.issparse(rows) else rows).any():
            raise ValueError("X contains infinity, or a value too large for a forest's float32")
        return rows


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

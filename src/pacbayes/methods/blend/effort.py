"""How hard the built-in learner searches under each recipe. A released entry never changes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Effort:
    trial_rows: int  # on which scalings are compared and the learning curve is measured
    grid_rows: int  # on which kernels try every width and ridge
    few_rows: int  # up to these, every family is tuned on all rows
    head_rows: int  # beyond, on these or a fortieth, and only the useful ones go on to all rows
    rbf_widths: tuple[float, ...]  # gamma times the typical distance
    laplacian_widths: tuple[float, ...]
    base_trees: int  # a forest has at most these and one for every two rows, up to 200
    forest_rows: int  # summed over its trees, as long as 60 trees remain
    gentle_rounds: float  # of boosting
    least_progress: float  # in boosting's held-out loss, where a row that is surely wrong costs 2
    tie: float  # losses or gains within this share are equal, so that rounding decides nothing

    def first_least(self, losses: list[float]) -> int:
        return int(np.argmax(np.array(losses) <= min(losses) * (1 + self.tie)))


EFFORTS = {
    1: Effort(
        trial_rows=600,
        grid_rows=500,
        few_rows=3000,
        head_rows=3000,
        rbf_widths=(0.125, 0.25, 0.5, 1, 2, 4, 8, 16),
        laplacian_widths=(0.25, 1, 2, 4),
        base_trees=60,
        forest_rows=400_000,
        gentle_rounds=np.inf,
        least_progress=0.0,
        tie=0.0,
    ),
    2: Effort(
        trial_rows=400,
        grid_rows=250,
        few_rows=900,
        head_rows=650,
        rbf_widths=(0.125, 0.35, 1, 2.8, 8),
        laplacian_widths=(0.25, 1, 3),
        base_trees=200,
        forest_rows=60_000,
        gentle_rounds=120,
        least_progress=0.2,
        tie=1e-9,
    ),
}

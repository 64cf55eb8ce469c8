"""An SVM with the exact kernel on more rows than a Gram matrix could hold.

It minimises the squared hinge loss of each class against the rest, by coordinate descent in the
dual. Kernel values are computed for one block of rows at a time, and never kept.
"""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from pacbayes._core.parallel import run_threads, stop_if_cancelled
from pacbayes._core.progress import Stage
from pacbayes.data.rows import Matrix, in_runs
from pacbayes.data.shuffle import Stream, shuffled_order
from pacbayes.features.bases import Landmarks
from pacbayes.features.kernels import Kernel, RBFKernel, squared_norms
from pacbayes.methods.pbgd.vectors import Vectors
from pacbayes.predictors.linear import inverse_lengths

MAX_SUPPORT = 20_000  # with this many rows stored, no others are tried
_BLOCK = 2048
_BAND = 512  # stored rows in one thread's product
_SWEEPS = 10
_FLOAT32_REACH = 100.0  # up to this γ·‖x‖², float32 gives RBF values to about 1e-5


class BlockDescent:
    """v_k = Σ_i coefs[k, i]·z_i for each class k, where z = φ(x)/‖φ(x)‖."""

    def __init__(
        self,
        rows: Matrix,
        kernel: Kernel,
        constant: float,
        signs: np.ndarray,
        costs: np.ndarray,
    ) -> None:
        """`signs` has shape (classes, n_rows), and `costs` holds each row's C."""
        self.rows, self.kernel, self.constant = rows, kernel, constant
        self.signs, self.costs = signs, costs
        self.scale = inverse_lengths(kernel.diagonal(rows) + constant**2)
        self.coefs = np.zeros(signs.shape)
        self.narrow = _narrow_rows(rows, kernel)

    @property
    def support(self) -> np.ndarray:
        return np.asarray(self.coefs.any(axis=0))

    def _gram(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """z_i·z_j between two lists of row numbers."""
        if self.narrow is None:
            values = self.kernel.matrix(self.rows[left], self.rows[right]) + self.constant**2
            return np.asarray(values * self.scale[left, None] * self.scale[right])
        # The last two columns hold −‖x‖²/2 and 1, so that one product gives −γ·‖x − x′‖².
        others = self.narrow[right]
        others[:, -2:] = others[:, :-3:-1].copy()
        values = self.narrow[left] @ others.T
        np.exp(np.clip(values, -30.0, 0.0, out=values), out=values)
        values += self.constant**2
        values *= 1 / (1 + self.constant**2)
        return np.asarray(values)

    def scores(self, numbers: np.ndarray) -> np.ndarray:
        """v_k·z_i for these rows, of shape (classes, len(numbers))."""

        def part(band: np.ndarray) -> np.ndarray:
            gram = self._gram(band, numbers)
            return np.asarray(self.coefs[:, band].astype(gram.dtype) @ gram)

        bands = in_runs(np.flatnonzero(self.support), _BAND)
        return np.asarray(sum(run_threads(part, bands), np.zeros((len(self.signs), len(numbers)))))

    def visit(self, wanted: np.ndarray, seed: int, stage: Stage) -> None:
        """Solve for the rows of a mask, in random blocks, each with all other rows held fixed."""
        from pacbayes.methods.pbgd.descent_loops import sweep_coordinates

        order = shuffled_order(len(wanted), seed, Stream.LEARNER)
        order = order[wanted[order]]
        for block in np.array_split(order, max(1, -(-len(order) // _BLOCK))):
            stop_if_cancelled()
            if self.support.sum() >= MAX_SUPPORT:
                block = block[self.support[block]]
            block = block[self.costs[block] > 0]
            if len(block):
                coefs, signs = (np.ascontiguousarray(a[:, block]) for a in (self.coefs, self.signs))
                gram = self._gram(block, block).astype(np.float32, copy=False)
                scores = self.scores(block).astype(np.float32)
                sweep_coordinates(gram, signs, self.costs[block], scores, coefs, _SWEEPS)
                self.coefs[:, block] = coefs
        stage.advance()

    def vectors(self, factor: float) -> Vectors:
        """The solution times a factor, in the basis of the rows that it rests on."""
        kept = self.support
        kept[0] = True  # a basis is never empty
        amounts = factor * self.coefs[:, kept] * self.scale[kept]
        basis = Landmarks(self.kernel, self.rows[kept])
        return Vectors(basis, amounts, amounts.sum(axis=1) * self.constant)


def _narrow_rows(rows: Matrix, kernel: Kernel) -> np.ndarray | None:
    """[u, −‖u‖²/2, 1] in float32, with u = √(2γ)·(x − mean), where that is precise enough."""
    if sp.issparse(rows) or not isinstance(kernel, RBFKernel):
        return None
    narrow = np.ones((rows.shape[0], rows.shape[1] + 2), dtype=np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        centre, factor = rows.mean(axis=0), np.sqrt(2 * kernel.gamma)
        for part in in_runs(np.arange(len(rows)), _BLOCK):
            scaled = factor * (rows[part] - centre)
            narrow[part, :-2], narrow[part, -2] = scaled, -squared_norms(scaled) / 2
    return narrow if narrow[:, -2].min() > -_FLOAT32_REACH else None

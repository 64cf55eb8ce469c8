"""Positive semidefinite kernels, on dense or sparse rows."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from pacbayes._core.records import Foreign, Record
from pacbayes.data.rows import Matrix, chunks

KERNEL_ROUNDING = 1e-10  # allowance for the error in k(x, x′), relative to √(k(x, x)·k(x′, x′))


def dense(matrix: Matrix) -> np.ndarray:
    return np.asarray(matrix.toarray() if sp.issparse(matrix) else matrix)


def squared_norms(rows: Matrix) -> np.ndarray:
    with np.errstate(over="ignore"):
        if sp.issparse(rows):
            squares = sp.csr_matrix((rows.data**2, rows.indices, rows.indptr), shape=rows.shape)
            return np.asarray(squares @ np.ones(rows.shape[1], dtype=rows.dtype))
        return np.asarray(np.einsum("ij,ij->i", rows, rows))


def squared_distances(left: Matrix, right: Matrix, tolerance: float = np.inf) -> np.ndarray:
    """‖x − x′‖² for all pairs, by one matrix product wherever that errs by under `tolerance`."""
    given_left, given_right = left, right
    with np.errstate(over="ignore", invalid="ignore"):
        if not (sp.issparse(left) or sp.issparse(right)):
            centre = right.mean(axis=0)  # an offset would cancel catastrophically
            left, right = left - centre, right - centre
        left_norms, right_norms = squared_norms(left), squared_norms(right)
        distances = dense(left @ (-2 * right).T)
        distances += left_norms[:, None]
        distances += right_norms
        np.maximum(distances, 0, out=distances)
        rounding = 8 * np.finfo(distances.dtype).eps
        if tolerance < np.inf and not rounding * (left_norms.max() + right_norms.max()) < tolerance:
            from scipy.spatial.distance import cdist  # slow to load

            # Far pairs are right to many digits anyway; recompute the near ones from differences.
            sure = distances > 1e-4 * (left_norms[:, None] + right_norms)
            for row in np.flatnonzero(~sure.all(axis=1)):
                near = np.flatnonzero(~sure[row])
                one, others = dense(given_left[[row]]), given_right[near]
                for part in chunks(len(near), one.shape[1]):
                    distances[row, near[part]] = cdist(one, dense(others[part]), "sqeuclidean")[0]
    return distances


@dataclass(frozen=True, eq=False)
class Kernel(Record):
    """A function of two rows alone."""

    def matrix(self, left: Matrix, right: Matrix) -> np.ndarray:
        """k(x, x′) for all pairs, in a new array."""
        raise NotImplementedError

    def diagonal(self, rows: Matrix) -> np.ndarray:
        """k(x, x) for each row."""
        raise NotImplementedError

    def check_on(self, rows: Matrix) -> None:
        """Raise ValueError if these rows show that this is no kernel."""


@dataclass(frozen=True, eq=False)
class RBFKernel(Kernel, tag="rbf-kernel"):
    gamma: float

    def __str__(self) -> str:
        return f"RBF kernel (gamma {self.gamma:.4g})"

    def matrix(self, left: Matrix, right: Matrix) -> np.ndarray:
        distances = squared_distances(left, right, KERNEL_ROUNDING / self.gamma)
        return self.of_distances(distances, out=distances)

    def of_distances(self, distances: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """The kernel's values from squared distances, in their type."""
        with np.errstate(over="ignore"):
            values = np.multiply(distances, -self.gamma, out=out)
        # Products of tinier values would be subnormal, which processors handle very slowly.
        np.maximum(values, -30.0 if values.dtype == np.float32 else -300.0, out=values)
        return np.asarray(np.exp(values, out=values))

    def diagonal(self, rows: Matrix) -> np.ndarray:
        return np.ones(rows.shape[0])

    def validate(self) -> None:
        self.require(0 < self.gamma < np.inf, "gamma is not positive")


@dataclass(frozen=True, eq=False)
class PolynomialKernel(Kernel, tag="polynomial-kernel"):
    gamma: float
    degree: int
    coef0: float

    def __str__(self) -> str:
        return f"polynomial kernel (degree {self.degree}, gamma {self.gamma:.4g})"

    def matrix(self, left: Matrix, right: Matrix) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return self._of_products(dense(left @ right.T))

    def diagonal(self, rows: Matrix) -> np.ndarray:
        return self._of_products(squared_norms(rows))

    def _of_products(self, products: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            values = (self.gamma * products + self.coef0) ** self.degree
        if not np.isfinite(values).all():
            raise ValueError("the polynomial kernel overflows; lower gamma or degree, or scale X")
        return np.asarray(values)

    def validate(self) -> None:
        self.require(
            0 < self.gamma < np.inf and 0 <= self.coef0 < np.inf and self.degree >= 1,
            "it is not positive semidefinite",
        )


def frozen_function(function: Any) -> Any:
    """A callable that `set_params` on the original can no longer change."""
    return copy.deepcopy(function) if hasattr(function, "get_params") else function


@dataclass(frozen=True, eq=False)
class CallableKernel(Kernel):
    """A user's function from two sets of rows to their Gram matrix."""

    tag = "callable-kernel"
    function: Foreign

    def __str__(self) -> str:
        return "user's kernel"

    def matrix(self, left: Matrix, right: Matrix) -> np.ndarray:
        values = np.array(dense(self.function.value(left, right)), dtype=np.float64)
        expected = (left.shape[0], right.shape[0])
        if values.shape != expected:
            raise ValueError(
                f"kernel(A, B) must return the Gram matrix, of shape {expected}, not {values.shape}"
            )
        if not np.isfinite(values).all():
            raise ValueError("the kernel returned NaN or an infinity")
        return values

    def diagonal(self, rows: Matrix) -> np.ndarray:
        parts = [rows[start : start + 128] for start in range(0, rows.shape[0], 128)]
        values = np.concatenate([self.matrix(part, part).diagonal() for part in parts])
        if (values < 0).any():
            raise ValueError("the kernel is not positive semidefinite: k(x, x) is negative")
        return values

    def check_on(self, rows: Matrix) -> None:
        gram = self.matrix(rows, rows)
        lengths = np.sqrt(np.maximum(np.abs(gram.diagonal()), np.finfo(float).tiny))
        size = np.outer(lengths, lengths)
        if (np.abs(gram - gram.T) > 1e-9 * size).any():
            raise ValueError("the kernel is not symmetric")
        for left, right in ((slice(0, None, 2), slice(0, None, 3)), (slice(0, 1), slice(0, 2))):
            difference = self.matrix(rows[left], rows[right]) - gram[left, right]
            if (np.abs(difference) > 1e-7 * size[left, right]).any():
                raise ValueError(
                    "the kernel's value for two rows changes with the other rows that it is given; "
                    "it must depend on those two alone"
                )
        with np.errstate(over="ignore"):
            gram /= size
        gram[np.diag_indices_from(gram)] += KERNEL_ROUNDING * len(gram)
        try:
            np.linalg.cholesky(np.asarray_chkfinite(gram))
        except (np.linalg.LinAlgError, ValueError):
            raise ValueError(
                "the kernel is not positive semidefinite on these rows, so no bound would hold"
            ) from None

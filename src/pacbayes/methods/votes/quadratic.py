"""MinCq's quadratic program, by a primal-dual interior-point method (Mehrotra, 1992).

Voters are often collinear. This method takes about twenty factorisations however singular the
problem is, where gradient methods stall.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from pacbayes._core.parallel import stop_if_cancelled

_RIDGE = 1e-10  # of the mean diagonal; it makes the minimum unique
_MAX_STEPS = 60
_SIDES = np.array([[1.0], [-1.0]])  # how the slacks 1 + u and 1 − u move with u


def largest_margin(margins: np.ndarray) -> float:
    """The largest mean margin that weights of at most 1/m in size can reach."""
    return float(np.abs(margins).mean())


def solve_mincq(
    moments: np.ndarray, margins: np.ndarray, mu: float, tolerance: float = 1e-9
) -> np.ndarray:
    """Minimise wᵀ·moments·w subject to marginsᵀw = μ and |w_j| ≤ 1/m.

    `moments` holds the means of h_j·h_k, and `margins` those of y·h_j. A μ beyond
    `largest_margin` gives the weights that reach that.
    """
    m, largest = len(margins), largest_margin(margins)
    if mu >= largest * (1 - 1e-9):
        return np.asarray(np.sign(margins) / m)
    # In u = m·w, and scaled so that the objective is at least 1, by Cauchy-Schwarz.
    matrix = (moments + _RIDGE * moments.diagonal().mean() * np.eye(m)) / (m * mu) ** 2
    u = np.sign(margins) * mu / largest
    gradient = matrix @ u
    slacks = 1 + _SIDES * u
    duals = np.maximum(_SIDES * gradient, 0) + np.abs(gradient).mean()
    # The start is feasible on both sides and steps keep it so: slacks·duals is the duality gap.
    for _ in range(_MAX_STEPS):
        stop_if_cancelled()
        if np.vdot(slacks, duals) <= tolerance * (u @ gradient):
            break
        move, dual_move = _step(matrix, margins, gradient, slacks, duals)
        u, slacks, duals = u + move, slacks + _SIDES * move, duals + dual_move
        gradient = matrix @ u
    return np.asarray(np.clip(u, -1, 1) / m)


def _step(
    matrix: np.ndarray,
    margins: np.ndarray,
    gradient: np.ndarray,
    slacks: np.ndarray,
    duals: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The moves of u and of the duals: a predictor and a corrector, on one factorisation."""
    hessian = matrix + np.diag((duals / slacks).sum(axis=0))
    factor = cho_factor(hessian.T, overwrite_a=True, check_finite=False)
    along = cho_solve(factor, margins, check_finite=False)

    def newton(targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Aim at slacks·duals = targets. Also give the longest step that keeps both positive."""
        pull = (_SIDES * targets / slacks).sum(axis=0) - gradient
        move = cho_solve(factor, pull, check_finite=False)
        move -= along * (margins @ move) / (margins @ along)
        dual_move = (targets - duals * _SIDES * move) / slacks - duals
        fall = max((-_SIDES * move / slacks).max(), (-dual_move / duals).max())
        return move, dual_move, 0.99 / max(fall, 0.99)

    gap = np.vdot(slacks, duals)
    move, dual_move, length = newton(np.zeros_like(slacks))
    reached = np.vdot(slacks + length * _SIDES * move, duals + length * dual_move)
    centre = (reached / gap) ** 3 * gap / slacks.size
    move, dual_move, length = newton(centre - _SIDES * move * dual_move)
    return length * move, length * dual_move

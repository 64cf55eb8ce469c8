"""The joint Gibbs loss of K linear scores, each with a Gaussian posterior."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from pacbayes.bounds._domain import FloatArray, non_negative

_NEAREST = 32  # rivals in the integral; any others add their pairwise losses
_NEGLIGIBLE = 1e-14  # so does a rival whose pairwise loss is below this
_REACH = 7.5  # the nodes span at least ±_REACH
_EXPONENT = 29.0  # the trapezoid rule errs by at most 2/(e^29 − 1) ≈ 5.1e-13
_ALLOWANCE = 1e-12  # covers that error, and rounding
_CELLS = 2**18  # in a temporary array


def multiclass_loss(scores: ArrayLike, labels: ArrayLike, margin: float = 0.0) -> FloatArray:
    """Bound each row's Gibbs loss for the arg max of K linear scores.

    A draw from the posterior adds independent N(0, 1) noise to each score. It loses on a row if
    some rival's score comes within √2·θ of the true class's, which has probability
    ``1 − E_z Π_(j≠y) N(s_y + z − s_j − √2·θ)``. Give the mean of these losses and the sum of the
    K divergences to a Gibbs bound, and its result to `margin_bound`.

    Parameters
    ----------
    scores : array-like of shape (n_rows, n_classes)
        ``w_j·φ(x)/‖φ(x)‖``. A row that holds NaN or an infinity, as where φ(x) = 0, has loss 1.
    labels : array-like of shape (n_rows,)
        The column of each row's true class.
    margin : float, default=0.0
        θ ≥ 0, as in `margin_bound`.

    Returns
    -------
    ndarray of shape (n_rows,)
        Never below the exact loss, and within 1e-11 of it for up to 33 classes. Rivals beyond
        the nearest 32 are counted by a union bound.
    """
    margin = non_negative("margin", margin)
    scores, labels = _check(scores, labels)
    step = max(1, _CELLS // scores.shape[1])
    parts = [slice(start, start + step) for start in range(0, max(1, len(labels)), step)]
    return np.concatenate([_losses(scores[part], labels[part], margin) for part in parts])


def _check(scores: ArrayLike, labels: ArrayLike) -> tuple[FloatArray, np.ndarray]:
    try:
        table, columns = np.asarray(scores, dtype=np.float64), np.asarray(labels, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"scores and labels must hold numbers: {error}") from error
    if table.ndim != 2 or table.shape[1] < 2:
        raise ValueError(
            f"scores must have a column for each of two or more classes, not shape {table.shape}."
        )
    if columns.shape != table.shape[:1] or not np.isin(columns, range(table.shape[1])).all():
        raise ValueError(
            f"labels must hold a whole number from 0 to {table.shape[1] - 1} for each of the "
            f"{len(table)} rows."
        )
    return table, columns.astype(np.intp)


def _losses(scores: FloatArray, labels: np.ndarray, margin: float) -> FloatArray:
    rows, usable = np.arange(len(labels)), np.asarray(np.isfinite(scores).all(axis=1))
    scores = np.where(usable[:, None], scores, 0.0)
    with np.errstate(over="ignore"):
        leads = scores[rows, labels, None] - scores - math.sqrt(2.0) * margin
    leads[rows, labels] = np.inf
    leads = np.sort(leads, axis=1)[:, :-1]  # over each rival, nearest first
    pairwise = ndtr(-leads / math.sqrt(2.0))
    counts = np.minimum((pairwise > _NEGLIGIBLE).sum(axis=1), _NEAREST)
    counts[pairwise[:, 0] == 1.0] = 0
    losses = pairwise.sum(axis=1)  # the union bound, which is exact for one rival
    for count in np.unique(counts[counts > 1]).tolist():
        which = counts == count
        losses[which] = _loss_to_any(leads[which, :count]) + pairwise[which, count:].sum(axis=1)
    return np.asarray(np.where(usable, np.minimum(1.0, losses + _ALLOWANCE), 1.0))


def _loss_to_any(leads: FloatArray) -> FloatArray:
    """1 − ∫ pdf(z)·Π_j N(lead_j + z) dz, by the trapezoid rule.

    The integrand is entire. As |N(x + iy)| ≤ e^(y²/2), its size has an integral of at most
    M = e^(k·y²/2) along the line Im z = y, with k factors in all. The rule with spacing h then
    errs by at most 2M/(e^(2πy/h) − 1), which is below 2/(e^(2π²/(k·h²)) − 1) at y = 2π/(k·h).
    The nodes beyond _REACH have positive terms, so leaving them out only raises the result.
    """
    spacing = math.pi * math.sqrt(2.0 / (_EXPONENT * (leads.shape[1] + 1)))
    last = math.ceil(_REACH / spacing)
    integral = np.zeros(len(leads))
    for node in (spacing * np.arange(-last, last + 1)).tolist():
        integral += math.exp(-node * node / 2.0) * ndtr(leads + node).prod(axis=1)
    return 1.0 - integral * (spacing / math.sqrt(2.0 * math.pi))

"""Bounds on other metrics of a fixed model: F1, AUC, differences, quantiles and precision."""

from bisect import bisect_left

from pacbayes.bounds._binomial import binomial_lower, binomial_upper
from pacbayes.bounds._domain import (
    EPSILON,
    TINY,
    as_bound,
    count,
    inside,
    log_inverse,
    probability,
    round_down,
    round_up,
)
from pacbayes.bounds._kl import kl_lower, kl_upper


def _f1_counts(true_positives: int, mistakes: int, delta: float) -> tuple[int, int]:
    log_inverse(delta)
    hits = count("true_positives", true_positives, 0)
    return hits, hits + count("mistakes", mistakes, 0)


def f1_lower(true_positives: int, mistakes: int, delta: float) -> float:
    """Bound the F1 score of a fixed classifier from below.

    Parameters
    ----------
    true_positives : int
        The test rows that are positive and predicted positive.
    mistakes : int
        The false positives plus the false negatives.
    delta : float
        The probability that the bound may fail, in (0, 1).

    Returns
    -------
    float
        ``2J/(1+J)``, where J is `binomial_lower` of the true positives among those rows; 0 if
        there are none.
    """
    hits, n = _f1_counts(true_positives, mistakes, delta)
    jaccard = binomial_lower(hits, n, delta) if n else 0.0
    return round_down(2.0 * jaccard / (1.0 + jaccard))


def f1_upper(true_positives: int, mistakes: int, delta: float) -> float:
    """Bound the F1 score of a fixed classifier from above.

    Parameters
    ----------
    true_positives, mistakes, delta
        As in `f1_lower`.

    Returns
    -------
    float
        ``2J/(1+J)``, with J from `binomial_upper`; 1 if both counts are 0.
    """
    hits, n = _f1_counts(true_positives, mistakes, delta)
    jaccard = binomial_upper(hits, n, delta) if n else 1.0
    return as_bound(2.0 * jaccard / (1.0 + jaccard))


def _auc_budget(n_smaller_class: int, delta: float) -> float:
    n, level = count("n_smaller_class", n_smaller_class, 0), log_inverse(delta)
    return round_up(level / n) if n else float("inf")


def auc_lower(auc: float, n_smaller_class: int, delta: float) -> float:
    """Bound the area under the ROC curve of a fixed scorer from below.

    Parameters
    ----------
    auc : float
        The share of (positive, negative) pairs of test rows in the right order, a tie being 1/2.
    n_smaller_class : int
        The number of test rows in the smaller class, and not the number of pairs.
    delta : float
        The probability that the bound may fail, in (0, 1).

    Returns
    -------
    float
        ``kl_lower(auc, ln(1/δ)/n_smaller_class)``; 0 if a class has no rows.
    """
    return kl_lower(probability("auc", auc), _auc_budget(n_smaller_class, delta))


def auc_upper(auc: float, n_smaller_class: int, delta: float) -> float:
    """Bound the area under the ROC curve of a fixed scorer from above.

    Parameters
    ----------
    auc, n_smaller_class, delta
        As in `auc_lower`.

    Returns
    -------
    float
        ``kl_upper(auc, ln(1/δ)/n_smaller_class)``; 1 if a class has no rows.
    """
    return kl_upper(probability("auc", auc), _auc_budget(n_smaller_class, delta))


def difference_upper(
    k_first: int, n_first: int, k_second: int, n_second: int, delta: float
) -> float:
    """Bound one rate minus another from above, such as the errors of two subgroups.

    Parameters
    ----------
    k_first, n_first : int
        The first rate's count, and its number of rows. With no rows the rate may be anything.
    k_second, n_second : int
        The same for the rate that is subtracted.
    delta : float
        The probability that the bound may fail, in (0, 1). Each rate gets half.

    Returns
    -------
    float
        A value in [−1, 1]. It bounds one direction only, which is chosen before the rows are seen.
    """
    n_first, n_second = count("n_first", n_first, 0), count("n_second", n_second, 0)
    k_first = count("k_first", k_first, 0, n_first)
    k_second = count("k_second", k_second, 0, n_second)
    half = inside("delta", delta, 0.0, 1.0) / 2.0
    high = binomial_upper(k_first, n_first, half) if n_first else 1.0
    low = binomial_lower(k_second, n_second, half) if n_second else 0.0
    return min(1.0, high - low + 2.0 * EPSILON * max(high, low))


def paired_upper(only_first: int, only_second: int, n: int, delta: float) -> float:
    """Bound one model's error rate minus another's from above, from the same test rows.

    Parameters
    ----------
    only_first, only_second : int
        The rows on which the first model alone is wrong, and the second alone.
    n : int
        The number of rows, none of which either model has seen.
    delta : float
        The probability that the bound may fail, in (0, 1).

    Returns
    -------
    float
        A value in [−1, 1]. Below 0, it shows that the first model is the better one.
    """
    n = count("n", n, 0)
    only_first = count("only_first", only_first, 0, n)
    only_second = count("only_second", only_second, 0, n - only_first)
    return difference_upper(only_first, n, only_second, n, delta)


def quantile_rank(n: int, share: float, delta: float) -> int | None:
    """Find which of n sorted values is at least as large as a given share of new ones.

    Parameters
    ----------
    n : int
        The number of independent values, such as a fixed model's absolute errors. Ties are fine.
    share : float
        The share of new values to cover, in (0, 1).
    delta : float
        The probability that fewer are covered, in (0, 1).

    Returns
    -------
    int or None
        The smallest such rank, from 1 for the smallest value; None if even the largest is too low.
    """
    n, share = count("n", n, 0), inside("share", share, 0.0, 1.0)
    log_inverse(delta)
    ranks = range(1, n + 1)
    first = bisect_left(ranks, True, key=lambda rank: binomial_lower(rank, n, delta) >= share)
    return ranks[first] if first < n else None


def precision_lower(
    recall_lower: float, false_positive_rate_upper: float, prevalence_lower: float
) -> float:
    """Bound precision from below, from bounds on the three rates that determine it.

    Parameters
    ----------
    recall_lower : float
        r, a lower bound on the share of positive rows that are predicted positive.
    false_positive_rate_upper : float
        f, an upper bound on the share of the other rows that are predicted positive.
    prevalence_lower : float
        π, a lower bound on the share of rows that are positive.

    Returns
    -------
    float
        ``πr/(πr + (1−π)f)``, or 0 if πr is. It holds when all three do, so their δs add.
    """
    recall = probability("recall_lower", recall_lower)
    false_rate = probability("false_positive_rate_upper", false_positive_rate_upper)
    prevalence = probability("prevalence_lower", prevalence_lower)
    hits = prevalence * recall
    return round_down(hits / (hits + (1.0 - prevalence) * false_rate)) if hits > TINY else 0.0

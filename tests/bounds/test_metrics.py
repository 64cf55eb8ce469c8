import itertools
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import binom, multinomial

from pacbayes import bounds


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("f1_lower", (80, 30, 0.05), 0.7869587680),
        ("auc_lower", (0.9, 100, 0.05), 0.8111706622),
        ("auc_upper", (0.1, 100, 0.05), 1 - 0.8111706622),
        ("difference_upper", (30, 200, 20, 300, 0.05), 0.1659646875),
        ("paired_upper", (20, 50, 1000, 0.05), -0.0066153649),
        ("precision_lower", (0.9, 0.1, 0.2), 0.18 / 0.26),
    ],
)
def test_known_answers(name, arguments, expected):
    assert getattr(bounds, name)(*arguments) == pytest.approx(expected, abs=1e-10)


def test_no_rows_give_the_empty_bound():
    assert (bounds.f1_lower(0, 0, 0.05), bounds.f1_upper(0, 0, 0.05)) == (0, 1)
    assert (bounds.auc_lower(0.5, 0, 0.05), bounds.auc_upper(0.5, 0, 0.05)) == (0, 1)
    assert bounds.difference_upper(0, 0, 0, 0, 0.05) == bounds.paired_upper(0, 0, 0, 0.05) == 1
    assert bounds.quantile_rank(0, 0.5, 0.05) is None
    assert bounds.precision_lower(0, 0, 0.5) == bounds.precision_lower(1, 0, 0) == 0


@pytest.mark.parametrize("cells", [(0.3, 0.2, 0.5), (0.05, 0.1, 0.85), (0.7, 0.05, 0.25)])
def test_exact_failure_probabilities_of_f1_and_a_paired_difference(cells):
    n, delta = 25, 0.2
    f1, difference = 2 * cells[0] / (2 * cells[0] + cells[1]), cells[0] - cells[1]
    counts = [(a, b, n - a - b) for a in range(n + 1) for b in range(n + 1 - a)]
    failed = [
        (
            bounds.f1_lower(a, b, delta) > f1,
            bounds.f1_upper(a, b, delta) < f1,
            bounds.paired_upper(a, b, n, delta) < difference,
        )
        for a, b, _ in counts
    ]
    failure = multinomial.pmf(counts, n, cells) @ np.array(failed)
    assert 0 < failure.min() <= failure.max() <= delta


def test_auc_holds_when_the_smaller_class_decides_every_pair():
    # Each positive scores above all negatives or below all, so more negatives tell nothing.
    m, auc = 30, 0.8
    too_high = [bounds.auc_lower(k / m, m, 0.1) > auc for k in range(m + 1)]
    assert 0 < binom.pmf(range(m + 1), m, auc) @ too_high <= 0.1


@pytest.mark.parametrize(
    ("n", "share", "rank"), [(58, 0.95, None), (59, 0.95, 59), (200, 0.9, 188), (1000, 0.95, 962)]
)
def test_known_quantile_ranks(n, share, rank):
    assert bounds.quantile_rank(n, share, 0.05) == rank


@pytest.mark.parametrize("n", [40, 977, 10**7])
@pytest.mark.parametrize("share", [0.001, 0.5, 0.9])
def test_the_quantile_rank_is_the_first_that_is_safe(n, share):
    rank = bounds.quantile_rank(n, share, 0.05)
    assert binom.sf(rank - 1, n, share) <= 0.05 < binom.sf(rank - 2, n, share)


def test_precision_rounds_down():
    for r, f, p in np.random.default_rng(0).random((200, 3)):
        hits = Fraction(p) * Fraction(r)
        assert bounds.precision_lower(r, f, p) <= hits / (hits + (1 - Fraction(p)) * Fraction(f))


def test_paired_counts_cannot_exceed_the_rows():
    with pytest.raises(ValueError, match="only_second must be a whole number from 0 to 4"):
        bounds.paired_upper(6, 5, 10, 0.05)


def peak_wealth(values, mean, delta):
    """The definition, one bet at a time."""
    total, squares, wealth, peak = 0.5, 0.25, 1.0, 1.0
    for t, x in enumerate(values, start=1):
        stake = (2 * np.log(1 / delta) * t / (len(values) * squares)) ** 0.5
        wealth *= 1 + min(stake, 0.75 / (1 - mean)) * (mean - x)
        peak, total = max(peak, wealth), total + x
        squares += (x - total / (t + 1)) ** 2
    return peak


def test_betting_known_answers():
    assert bounds.betting_upper([0, 0.1, 0.2, 0.1] * 50, 0.05) == pytest.approx(0.1198329, abs=1e-8)
    assert bounds.betting_upper([0] * 900 + [1] * 100, 0.05) == pytest.approx(0.0045, abs=5e-5)
    assert bounds.betting_upper([1.0] * 50, 0.05) == bounds.betting_upper([0.9], 0.05) == 1


@pytest.mark.parametrize("n", [20, 1000, 40_000])
def test_betting_stops_just_past_the_definitions_root(n):
    values = np.random.default_rng(n).beta(0.5, 3, n).tolist()
    bound = bounds.betting_upper(values, 0.05)
    assert peak_wealth(values, bound * (1 - 1e-7), 0.05) < 20 <= peak_wealth(values, bound, 0.05)


def test_bettings_exact_failure_probability():
    sequences = np.array(list(itertools.product([0, 1], repeat=8)))
    found = np.array([bounds.betting_upper(x, 0.3) for x in sequences])
    ones = sequences.sum(axis=1)
    # The probability of failing peaks just above a value that the bound takes.
    worst = max((p**ones * (1 - p) ** (8 - ones)) @ (found <= p) for p in found[found < 1])
    assert 0.15 < worst <= 0.3


@pytest.mark.parametrize("values", [[], [0.5, 1.5], [-0.1], [np.nan], [np.inf], [[0.5]]])
def test_betting_refuses_values_outside_its_range(values):
    with pytest.raises(ValueError, match=r"^values "):
        bounds.betting_upper(values, 0.05)


def test_importing_the_bounds_is_light():
    code = "import sys, pacbayes.bounds; print({'scipy.stats', 'scipy.optimize'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

import numpy as np
import pytest
from scipy.stats import multinomial

from pacbayes import bounds
from tests.bounds.exact import binomial_tail, mp

STAGES = ([0.15, 0.1], [20, 3], [2000, 1000], [0.02], [0.06], 0.05)
WRONG = np.repeat([0, 0.2, 0.4, 0.6], [700, 200, 60, 40])


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("split_kl", ([-1, 0, 1], [0.05, 0.93, 0.02], 1000, 0.05), 0.0010114263),
        ("recursive_pac_bayes", (*STAGES, 0.5), 0.1941826162),
        ("recursive_pac_bayes", ([0.15], [20], [2000], [], None, 0.025), 0.2162164743),
        ("dirichlet_margin", (WRONG, [0.1] * 10, 100, 0.1, 0.05), 0.1222399627),
        ("sampled_gibbs", (0.1, 5, 1000, 1000, 0.05, 0.01), 0.1890127654),
        ("sampled_gibbs", (0.1, 5, 1000, 1000, 0.05), 0.1890127654),
        ("gaussian_kl", ([[3, 0], [0, 4]], 1, 0, 1), 12.5),
        ("gaussian_kl", (1, 1, 0, 2), np.log(2) - 0.25),
    ],
)
def test_known_answers(name, arguments, expected):
    assert getattr(bounds, name)(*arguments) == pytest.approx(expected, abs=1e-10)


def test_split_kl_of_two_levels_is_the_kl_bound_rescaled():
    rate = bounds.kl_upper(0.1, (3 + np.log(2 * 20 / 0.05)) / 400)
    assert bounds.split_kl([2, 7], [0.9, 0.1], 400, 0.05, kl=3) == pytest.approx(2 + 5 * rate)
    assert bounds.split_kl([2, 7], [0, 1], 400, 0.05) == 7


def test_split_kls_exact_failure_probability():
    n, levels, truth = 30, np.array([-1, 0, 3]), [0.1, 0.6, 0.3]
    counts = np.array([(a, b, n - a - b) for a in range(n + 1) for b in range(n + 1 - a)])
    failed = [bounds.split_kl(levels, own / n, n, 0.3) < levels @ truth for own in counts]
    assert 0 < multinomial.pmf(counts, n, truth) @ failed <= 0.3


def test_each_stage_takes_the_better_end():
    few_rows = ([0.3, 0.3], [1, 0.1], [100_000, 1000], [0.001], [0.001], 0.05)
    for stages, best in ((STAGES, 0), (few_rows, 1)):
        ends = [bounds.recursive_pac_bayes(*stages, gamma) for gamma in (0, 1)]
        assert bounds.recursive_pac_bayes(*stages) == ends[best] < ends[1 - best]


@pytest.mark.parametrize("concentration", [4, 400, 40_000, 999_996])
def test_the_dirichlet_bound_is_above_exact_arithmetic(concentration):
    # With whole parameters, the Beta distribution function is a binomial tail.
    level, half = 0.5 + 0.2 / concentration**0.5, concentration // 2
    a, b = half + 1, half - 1
    loss, floor = (1 - binomial_tail(k - 1, concentration - 1, level) for k in (a, half))
    kl = mp.loggamma(concentration) - 2 * mp.loggamma(half)
    kl += 2 * (half - 1) * (mp.digamma(half) - mp.digamma(concentration))
    wrong = [b / concentration] + [0] * 9
    exact = bounds.pac_bayes_kl(float(loss) / 10, float(kl), 1000, 0.05) / floor
    found = bounds.dirichlet_margin(wrong * 100, [0.5, 0.5], concentration, level - 0.5, 0.05)
    assert exact <= found <= exact * (1 + 1e-6)


def test_a_dirichlet_vote_that_ties_or_drops_a_voter_is_not_certified():
    assert bounds.dirichlet_margin([0.5] * 999, [0.5, 0.5], 100, 0.1, 0.05) == 1
    assert bounds.dirichlet_margin([1] * 999, [0.5, 0.5], 100, 0.1, 0.05) == 1
    assert bounds.dirichlet_margin([0] * 999, [1, 0], 100, 0.1, 0.05) == 1


@pytest.mark.parametrize("ratio", [1e-200, 0.3, 1 - 1e-9, 1, 1 + 1e-12, 7, 1e100])
def test_the_gaussian_divergence_rounds_up(ratio):
    variance = (mp.mpf(0.3 * ratio) / 0.3) ** 2
    exact = (variance - 1 - mp.log(variance)) / 2
    assert exact <= bounds.gaussian_kl([5], 0.3 * ratio, 5, 0.3) <= exact * (1 + 1e-9) + 1e-20


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("split_kl", ([1, 0], [0.5, 0.5], 9, 0.05), "levels must be"),
        ("split_kl", ([0, 1], [5, 4], 9, 0.05), "shares must sum to 1"),
        ("recursive_pac_bayes", ([0, 0], [0, 0], [9, 9], [0], [0], 0.05), "sizes must fall"),
        ("recursive_pac_bayes", ([0, 0], [0, 0], [9, 4], None, [0], 0.05), "only_new must have 1"),
        ("recursive_pac_bayes", ([0], [-1], [9], [], [], 0.05), "kls must be at least 0"),
        ("dirichlet_margin", ([0], [1], 9, 0.5, 0.05), "margin must be below 0.5"),
        ("dirichlet_margin", ([2], [1], 9, 0.1, 0.05), "wrong_weights must be between"),
        ("gaussian_kl", ([0, 0], 0, 0, 1), "std must be finite and positive"),
        ("gaussian_kl", ([0, np.nan], 1, 0, 1), "mean must be finite"),
        ("gaussian_kl", ([0, 0], 1, [[0], [0]], 1), "prior_mean must be one number"),
    ],
)
def test_bad_lists_are_named(name, arguments, message):
    with pytest.raises(ValueError, match=f"^{message}"):
        getattr(bounds, name)(*arguments)

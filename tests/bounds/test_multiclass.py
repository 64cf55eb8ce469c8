import mpmath
import numpy as np
import pytest
from scipy.special import ndtr

from pacbayes.bounds import multiclass_loss


def exact_loss(scores, margin):
    """The loss where the first class is the true one."""
    leads = [mpmath.mpf(scores[0]) - score - mpmath.sqrt(2) * margin for score in scores[1:]]

    def integrand(z):
        return mpmath.npdf(z) * mpmath.fprod(mpmath.ncdf(lead + z) for lead in leads)

    with mpmath.workdps(16):
        return 1 - mpmath.quad(integrand, [-12, -4, 0, 4, 12], method="gauss-legendre")


def test_the_known_answer():
    assert multiclass_loss([[3, 1, 0]], [0], 1) == pytest.approx([0.3824617474], abs=1e-10)
    assert multiclass_loss([[0, 3, 1]], [1], 1) == pytest.approx([0.3824617474], abs=1e-10)


@pytest.mark.parametrize(("n_classes", "spread"), [(3, 1), (3, 8), (5, 0.1), (8, 3)])
def test_it_is_just_above_the_exact_loss(n_classes, spread):
    scores = spread * np.random.default_rng(n_classes).normal(size=(3, n_classes))
    scores[:, 0] += [0, spread, 3 + 2 * spread]
    for row, loss in zip(scores, multiclass_loss(scores, [0, 0, 0], 0.5), strict=True):
        assert 0 <= loss - exact_loss(row, 0.5) < 1e-11


@pytest.mark.parametrize("n_classes", [2, 3, 10, 33, 34, 200])
def test_equal_scores_win_equally_often(n_classes):
    excess = multiclass_loss(np.zeros((1, n_classes)), [1])[0] - (1 - 1 / n_classes)
    assert 0 <= excess < (1e-11 if n_classes <= 33 else 1)


def test_two_classes_give_the_probit_loss():
    margins = np.linspace(-9, 9, 37)
    scores = np.column_stack([-margins, margins]) / np.sqrt(2)
    losses = multiclass_loss(scores, np.ones(37), 0.8)
    np.testing.assert_allclose(losses, ndtr(0.8 - margins), atol=2e-12)


def test_where_the_arg_max_errs_the_loss_is_at_least_the_divisor():
    rng = np.random.default_rng(0)
    scores, labels = rng.integers(-40, 3, size=(2000, 5)), rng.integers(5, size=2000)
    scores[:, 1] = scores[:, 0]  # ties
    wrong = scores.argmax(axis=1) != labels
    assert (multiclass_loss(scores, labels, 2.0)[wrong] >= ndtr(2.0)).all()


def test_scores_that_are_not_finite_lose():
    scores = [[np.nan, 0, 0], [np.inf, 0, 0], [1e308, -1e308, -1e308]]
    assert multiclass_loss(scores, [0, 0, 0]) == pytest.approx([1, 1, 0], abs=1e-11)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [0]), "a column for each"),
        (([[1, 2]], [2]), "from 0 to 1"),
        (([[1, 2]], [0, 1]), "each of the 1 rows"),
        (([[1, 2]], ["a"]), "must hold numbers"),
        (([[1, 2]], [0], -1), "margin must be at least 0"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        multiclass_loss(*arguments)

import dataclasses

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from sklearn.linear_model import Ridge

from pacbayes._core.fingerprints import model_fingerprint
from pacbayes._core.parallel import threads
from pacbayes.features.kernels import RBFKernel
from pacbayes.methods.blend import least_squares
from pacbayes.methods.blend import tuning as learner
from pacbayes.methods.blend.calibration import blend_weights, calibrate
from pacbayes.methods.blend.examples import Examples
from pacbayes.methods.blend.least_squares import KernelRidge, LinearRidge
from pacbayes.methods.blend.reserve import LearningCurve, best_reserve, learning_curve
from pacbayes.methods.blend.tree_ensembles import Boosting, Forest, _Bins, _BoostingRun
from pacbayes.predictors.scorers import LaplacianKernel
from tests.support import blobs


def examples(X, y, group_size=1):
    return Examples(X, y, np.arange(len(y)) // group_size, y.max() + 1, np.ones(len(y)))


def chequers(n, seed=0):
    X = np.random.default_rng(seed).uniform(-1, 1, (n, 3))
    return X, (X[:, 0] * X[:, 1] > 0).astype(int)


def test_laplacian_kernel_matches_scipy():
    left, right = blobs(21)[0], blobs(13, seed=1)[0]
    expected = np.exp(-0.3 * cdist(left, right, "cityblock"))
    np.testing.assert_allclose(LaplacianKernel(0.3).matrix(sp.csr_matrix(left), right), expected)


@pytest.mark.parametrize("group_size", [1, 3])
def test_left_out_scores_equal_refits(group_size):
    given, member = examples(*blobs(30, n_classes=3), group_size), KernelRidge(RBFKernel(0.2), 0.1)
    scores = member.left_out(given).left_out_scores
    for draw in range(3):
        out = given.draws == draw
        np.testing.assert_allclose(
            scores[out], member.fit(given.subset(~out)).scores(given.rows[out])
        )


def test_landmarks_approach_the_exact_weighted_fit(monkeypatch):
    given = dataclasses.replace(examples(*blobs(n_columns=2)), weights=np.arange(200) % 3 + 1.0)
    member = KernelRidge(RBFKernel(0.05), 1.0)
    exact = member.fit(given).scores(given.rows)
    monkeypatch.setattr(least_squares, "EXACT_ROWS", 100)
    monkeypatch.setattr(least_squares, "_LANDMARKS", 60)
    scorer = member.fit(given)
    assert len(scorer.landmarks) == 60
    np.testing.assert_allclose(scorer.scores(given.rows), exact, atol=1e-3)


@pytest.mark.parametrize("container", [np.array, sp.csr_matrix])
def test_linear_fit_matches_scikit_learn(container):
    X, y = blobs()
    weights = np.arange(200) % 3 + 1.0
    scorer = LinearRidge(4.0, 3.0).fit(
        dataclasses.replace(examples(container(X), y), weights=weights)
    )
    features = np.column_stack([X / 2, np.ones(200)])
    expected = Ridge(3.0, fit_intercept=False).fit(features, 2 * y - 1, weights).predict(features)
    np.testing.assert_allclose(scorer.scores(X)[:, 0], expected, atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_packed_boosted_trees_give_the_scores_of_training(n_classes):
    X, y = blobs(400, n_classes)
    X[:, 3] = np.round(X[:, 3])
    given, member = examples(X, y), Boosting(0, 4, 0.3, 6)
    run = _BoostingRun(member, given, _Bins(X), np.arange(400))
    for _ in range(6):
        run.grow()
    scorer = member.fit(given)
    scorer.trees.validate()
    np.testing.assert_allclose(scorer.scores(X), run.scores, atol=1e-12)


@pytest.mark.parametrize("member", [Forest(0, 30), Boosting(0, 3, 0.3, 60)])
def test_trees_learn_an_interaction_among_constant_columns(member):
    (X, y), (new, truth) = chequers(400), chequers(400, seed=1)
    scorer = member.fit(examples(np.pad(X, ((0, 0), (40, 0))), y))
    assert np.mean((scorer.scores(np.pad(new, ((0, 0), (40, 0))))[:, 0] > 0) == truth) > 0.9


def test_copies_within_a_group_do_not_flatter_the_left_out_error():
    rng = np.random.default_rng(0)
    X, y = np.repeat(rng.normal(size=(60, 8)), 3, axis=0), np.repeat(rng.integers(2, size=60), 3)
    assert learner.choose_plan(examples(X, y, 3), 0).wrong.mean() > 0.3
    assert learner.choose_plan(examples(X, y), 0).wrong.mean() < 0.05


def test_many_rows_take_bounded_paths_on_any_number_of_threads(monkeypatch):
    for module in (learner, least_squares):
        monkeypatch.setattr(module, "EXACT_ROWS", 150)
    monkeypatch.setattr(least_squares, "_GRID_ROWS", 60)
    monkeypatch.setattr(least_squares, "_LANDMARKS", 50)
    monkeypatch.setattr(least_squares, "_ROWS_FOR_LANDMARKS", 300)
    X = np.random.default_rng(0).normal(size=(800, 3))
    y = ((X**2).sum(axis=1) > 2.4).astype(int)
    given, models = examples(X[:500], y[:500]), []
    for n_jobs in (1, 3):
        with threads(n_jobs):
            plan = learner.choose_plan(given, 0)
            models.append(plan.fit(given))
    assert model_fingerprint(models[0]) == model_fingerprint(models[1])
    assert len(plan.judged) == 100
    assert {len(s.landmarks) for s in models[0].scorers if hasattr(s, "landmarks")} == {50}
    assert np.mean(models[0].predict(X[500:]) == y[500:]) > 0.93


def test_wide_sparse_rows_are_learnt():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    words = np.column_stack([rng.integers(30_000, size=(200, 3)), 29_000 + y])
    X = sp.csr_matrix((np.ones(800), (np.repeat(np.arange(200), 4), words.ravel())), (200, 30_000))
    given = examples(X[:100], y[:100])
    np.testing.assert_array_equal(
        learner.choose_plan(given, 0).fit(given).predict(X[100:]), y[100:]
    )


@pytest.mark.parametrize("n_outputs", [1, 12])
def test_calibration_finds_the_true_sharpness(n_outputs):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(5000, n_outputs))
    probabilities = expit(scores * [-3, 3]) if n_outputs == 1 else softmax(3 * scores, axis=1)
    assert calibrate(scores, rng.multinomial(1, probabilities))[0] == pytest.approx(3, rel=0.07)


def test_blend_shares_between_equals_and_drops_the_useless():
    rng = np.random.default_rng(0)
    truth = np.eye(2)[rng.integers(2, size=3000)]
    good = [truth + rng.normal(0, 0.2, truth.shape) for _ in range(2)]
    np.testing.assert_allclose(
        blend_weights([*good, 1 - truth], truth, 0), [0.5, 0.5, 0], atol=0.03
    )
    assert sorted(blend_weights(good, truth, 2.0)) == [0, 1]


def test_more_rows_are_reserved_while_they_still_teach():
    flat, steep = LearningCurve(400, 0.2, 0.0), LearningCurve(400, 0.0, 0.2)
    assert best_reserve(flat, 400, 999, 1000, False) == 400
    assert 600 < best_reserve(steep, 400, 999, 1000, False) < 900
    assert best_reserve(steep, 400, 999, 1000, True) < best_reserve(steep, 400, 999, 1000, False)
    noisy = learning_curve(examples(*blobs(300, spread=3, n_columns=2)))
    clean = learning_curve(examples(*chequers(300)))
    assert clean.excess / clean.floor > 3 * noisy.excess / noisy.floor

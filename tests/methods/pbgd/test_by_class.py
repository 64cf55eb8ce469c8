"""Guarantees for a class or a subgroup, and class weights."""

import functools

import numpy as np
import pytest
from scipy.special import ndtr

from pacbayes import PBGD1, PBGD2, PBGD3, bounds, load, save, verify
from pacbayes.data.shuffle import shuffled_order
from tests.support import blobs

METHODS = [PBGD1, PBGD2, functools.partial(PBGD3, cv=3)]
PLAIN = {"kernel": "linear", "preprocessor": None, "random_state": 0}


def unbalanced(n, n_classes=2, seed=0):
    """Overlapping classes, of which class 1 is rare."""
    X, y = blobs(n, n_classes, spread=1.8, seed=seed)
    kept = (y != 1) | (np.arange(n) % 8 == 0)
    return X[kept], y[kept]


def test_recall_counts_its_own_rows_and_the_whole_kl():
    X, y = blobs(400)
    model = PBGD1(metrics=["recall"], positive=1, margin=1, **PLAIN).fit(X, y)
    (recall,) = model.certificate_.guarantees
    w, own = np.append(model.coef_, model.intercept_), np.column_stack([X, np.ones(400)])[y == 1]
    risk = ndtr(1 - own @ w / np.linalg.norm(own, axis=1)).mean()
    error = bounds.pac_bayes_kl(risk, w @ w / 2, len(own), 0.05) / ndtr(1)
    assert recall.n == len(own)
    assert 1 - error >= recall.bound == pytest.approx(1 - error, rel=1e-6)
    assert recall.observed == pytest.approx(np.mean(model.predict(X[y == 1]) == 1))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_pbgd2_s_recall_lies_between_the_kl_bound_and_a_test_set_s(n_classes, fixed_key):
    X, y = blobs(3000, n_classes, spread=1.3)
    model = PBGD2(metrics=["recall"], positive=1, **PLAIN).fit(X, y)
    (recall,) = model.certificate_.guarantees
    certified = shuffled_order(3000, 0)[1500:]
    wrong = model.predict(X[certified][y[certified] == 1]) != 1
    assert (recall.n, recall.observed) == (len(wrong), pytest.approx(1 - wrong.mean()))
    assert bounds.binomial_upper(wrong.sum(), len(wrong), 0.05) < 1 - recall.bound
    assert 1 - recall.bound < bounds.pac_bayes_kl(wrong.mean(), 0, len(wrong), 0.05)
    assert recall.parts[0].delta_account[0].ways > 1  # the choice of C is paid for


@pytest.mark.filterwarnings("ignore::pacbayes.CertificateWarning")
@pytest.mark.parametrize("method", METHODS)
def test_a_class_without_rows_gets_the_empty_bound(method):
    model = method(metrics=["recall"], classes=[0, 1, 2], **PLAIN).fit(*blobs(200, spread=0.5))
    found = {each.label: each.bound for each in model.certificate_.guarantees}
    assert found[2] == 0 < min(found[0], found[1])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", METHODS)
def test_class_weights_raise_a_rare_class_s_recall(method, n_classes):
    (X, y), (X_new, y_new) = unbalanced(2000, n_classes), unbalanced(20_000, n_classes, seed=1)
    recalls = []
    for weight in None, "balanced", {1: 40}:
        model = method(class_weight=weight, metrics=["error", "recall"], positive=1, **PLAIN)
        error, recall = model.fit(X, y).certificate_.guarantees
        recalls.append(np.mean(model.predict(X_new[y_new == 1]) == 1))
        assert recall.bound < recalls[-1]
        assert 1 - model.score(X_new, y_new) < error.bound
    assert recalls[0] + 0.15 < recalls[1] < recalls[2]


def test_class_weights_never_enter_the_count():
    X, y = unbalanced(600)
    model = PBGD1(class_weight="balanced", margin=0, **PLAIN).fit(X, y)
    margins = (2 * y - 1) * model.decision_function(X) / np.sqrt((X**2).sum(axis=1) + 1)
    assert model.certificate_.n_certified == len(y)
    assert model.certificate_.empirical_risk == pytest.approx(ndtr(-margins).mean(), abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_a_weighted_model_with_subgroups_is_saved_and_refitted(method, tmp_path):
    X, y = blobs(300, 3)
    labels, site = np.array(["a", "b", "c"])[y], np.where(X[:, 3] > 0, "north", "south")
    model = method(class_weight={"b": 3}, metrics=["error", "precision"], random_state=0)
    save(model.fit(X, labels, by=site), tmp_path / "model.pbm")
    assert verify(load(tmp_path / "model.pbm"), X, labels, by=site, refit=True).ok

"""The ensemble's guarantees for classes and subgroups, and its class weights."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

from pacbayes import SubsampleEnsemble, verify
from tests.methods.votes.expected import vote_bound
from tests.methods.votes.test_ensemble import every_weighting, fit, plan_of, validation_of, votes_of
from tests.support import blobs


@every_weighting
def test_a_class_in_a_subgroup_has_its_own_counts_and_the_whole_kl(fixed_key, weighting):
    X, y = blobs(1500, 3, spread=1.2)
    side, settings = X[:, 3] > np.median(X[:, 3]), {"n_estimators": 20, "subsample_size": 40}
    votes = votes_of(fit(X, y, weighting="uniform", **settings), X)
    model = SubsampleEnsemble(
        weighting=weighting,
        metrics=["recall", "specificity"],
        positive=2,
        random_state=0,
        **settings,
    ).fit(X, y, by=side)
    masks, guarantees = validation_of(plan_of(model, X, y)), model.certificate_.guarantees
    for found in guarantees:
        rows = (y == 2) == (found.metric == "recall")
        rows &= found.subgroup is None or side == found.subgroup
        error = vote_bound(weighting, votes, y, masks & rows, model.weights_, 0.05 / 6)
        assert found.bound == pytest.approx(1 - error, abs=1e-9)
    assert len({found.bound for found in guarantees}) == 6
    assert verify(model, X, y, by=side)


def test_a_class_that_some_voter_was_not_validated_on_has_the_empty_bound():
    X, y = blobs(100)[0], np.arange(100) == 7
    settings = {"metrics": "recall", "positive": True, "preprocessor": None, "subsample_size": 50}
    (recall,) = fit(X, y, **settings).certificate_.guarantees
    assert (recall.bound, recall.n) == (0, 0)


def test_pairs_that_share_no_row_of_a_class_leave_it_the_first_order_bound():
    X, y = blobs(200)[0], np.arange(200) < 16
    settings = {"metrics": "false_negative_rate", "positive": True, "preprocessor": None}
    model = fit(X, y, weighting="tandem", subsample_size=100, n_estimators=50, **settings)
    assert model.certificate_.guarantees[0].theorem == "first-order"


@pytest.mark.parametrize(
    ("estimator", "weighting"),
    [(None, "c-bound"), (GaussianNB(), "lambda"), (LinearDiscriminantAnalysis(), "best")],
)
def test_class_weights_favour_a_class_and_leave_the_count_alone(estimator, weighting):
    rng = np.random.default_rng(0)
    y = (rng.random(3000) < 0.12).astype(int)
    X = rng.normal(1.5 * y)[:, None]
    settings = {"estimator": estimator, "subsample_size": 40, "n_estimators": 30}
    plain, weighted = (
        fit(X, y, weighting=weighting, class_weight=weights, **settings)
        for weights in (None, {1: 8})
    )
    assert weighted.predict(X[y == 1]).mean() > plain.predict(X[y == 1]).mean() + 0.05
    votes = votes_of(fit(X, y, weighting="uniform", class_weight={1: 8}, **settings), X)
    masks = validation_of(plan_of(weighted, X, y))
    expected = vote_bound(weighting, votes, y, masks, weighted.weights_, 0.05)
    assert weighted.certificate_.bound == pytest.approx(expected, rel=1e-9)
    np.testing.assert_allclose(
        weighted.validation_losses_, np.mean(votes != y, axis=1, where=masks)
    )

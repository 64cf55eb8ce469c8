import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from pacbayes import SubsampleEnsemble, bounds, certify_forest, vote_bounds
from tests.support import blobs

X, y = blobs(1200, spread=1.3)


@pytest.fixture(scope="module")
def forest():
    return RandomForestClassifier(9, max_depth=3, max_features=1, random_state=0).fit(X, y)


def test_a_forests_bounds_are_those_of_masks_rebuilt_by_hand(forest):
    masks = [np.bincount(bag, minlength=len(y)) == 0 for bag in forest.estimators_samples_]
    votes = [tree.predict(X) for tree in forest.estimators_]
    found = bounds.vote_statistics(votes, y, masks)
    G, T, D, n1, n2 = found.gibbs_risk, found.tandem_loss, found.disagreement, found.n1, found.n2
    table = vote_bounds(forest, X, y, delta=0.1)
    for column, delta in ((table.alone, 0.1), (table.together, 0.02)):
        mus = np.linspace(-0.5, 0.4, 901)
        expected = {
            "first-order": bounds.first_order(G, 0, n1, delta),
            "tandem": 4 * bounds.pac_bayes_kl(T, 0, n2, delta),
            "chebyshev-cantelli": min(
                bounds.chebyshev_cantelli(G, T, 0, n1, n2, delta, mu) for mu in mus
            ),
            "c-bound-split": bounds.c_bound_split(G, D, 0, n1, n2, delta),
            "c-bound-joint": bounds.c_bound_joint(T, D, 0, n2, delta),
        }
        assert column == pytest.approx(expected, rel=1e-5)
        assert max(expected.values()) < 1
    assert table.to_frame().shape == (5, 2)
    assert "Choosing among them costs delta" in " ".join(str(table).split())


@pytest.mark.parametrize(
    ("weighting", "name"), [("lambda", "first-order"), ("tandem", "tandem"), ("best", "binomial")]
)
def test_the_certificates_own_bound_is_among_them_with_its_choices_paid_for(weighting, name):
    model = SubsampleEnsemble(weighting=weighting, n_estimators=12, random_state=0)
    table = vote_bounds(model.fit(X[:300], y[:300]), X[:300], y[:300])
    assert table.alone[name] == pytest.approx(model.certificate_.bound, rel=1e-9)
    assert table.inputs["delta"] == pytest.approx(0.05 / 4)


def test_voters_that_share_no_row_have_the_first_order_bound_alone():
    model = SubsampleEnsemble(subsets="k-fold", random_state=0).fit(X[:100], y[:100])
    table = vote_bounds(model, X[:100], y[:100])
    assert table.alone == table.together == {"first-order": model.certificate_.bound}
    assert "share no validation row" in str(table)


def test_other_rows_are_refused(forest):
    with pytest.raises(ValueError, match="not the training rows"):
        vote_bounds(certify_forest(forest, X, y), X[::-1], y[::-1])
    with pytest.raises(ValueError, match="this is a str"):
        vote_bounds("model.pbm", X, y)

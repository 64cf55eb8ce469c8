"""Users' estimators that are particular about labels or text, and labels of every type."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from pacbayes import PBGD1, CertifiedClassifier, SubsampleEnsemble, verify
from tests.fixtures.parts import NearestMean
from tests.support import blobs


class Refusal(Exception):
    pass


class CodesOnly(NearestMean):
    """Like XGBoost, it takes the labels 0 to k − 1, all of which must occur."""

    def fit(self, X, y):
        if np.unique(y).tolist() != list(range(len(np.unique(y)))):
            raise Refusal(f"invalid classes {np.unique(y)}")
        return super().fit(X, y)


class NumbersOnly(CodesOnly):
    """Like CatBoost, it refuses text with an exception of its own."""

    def fit(self, X, y):
        if np.asarray(X).dtype == object:
            raise Refusal("cannot convert text")
        return super().fit(X, y)


class Broken(NearestMean):
    def fit(self, X, y):
        raise Refusal(f"no luck with {min(y)}")


X, CODES = blobs(120, spread=0.5)
WORDS = np.array(["no", "yes"])[CODES]
LABELS = {
    "object booleans": pd.Series(CODES == 1, dtype=object),
    "object integers": pd.Series(CODES, dtype=object),
    "intervals": pd.cut(CODES, [-1, 0, 1]),
    "dates": pd.to_datetime(CODES, unit="D"),
    "periods": pd.period_range("2020-01", periods=2, freq="M")[CODES],
    "bytes": WORDS.astype(bytes),
}


@pytest.mark.parametrize("method", ["holdout", "pick-to-learn"])
def test_text_labels_come_back_from_an_estimator_that_takes_codes(method):
    model = CertifiedClassifier(CodesOnly(), method=method, random_state=0).fit(X, WORDS)
    model = pickle.loads(pickle.dumps(model))
    assert model.predict(X).tolist() == model.estimator_.predict(X).tolist() == WORDS.tolist()
    assert model.classes_[model.predict_proba(X).argmax(axis=1)].tolist() == WORDS.tolist()
    assert model.estimator_.means_ is model.estimator_.estimator_.means_
    assert not hasattr(model, "decision_function")
    assert model.certificate_.predictor == "your CodesOnly"
    assert verify(model, X, WORDS, refit=True)


def test_a_rare_class_may_miss_the_reserved_rows():
    y = np.where(np.arange(120) == 7, 1, 2 * CODES)
    fits = (CertifiedClassifier(CodesOnly(), reserve=20, random_state=s) for s in range(20))
    model = next(fit for fit in fits if len(fit.fit(X, y).estimator_.classes_) == 2)
    assert model.predict(X).tolist() == (2 * CODES).tolist()
    probabilities = model.predict_proba(X)
    assert not probabilities[:, 1].any()
    assert probabilities.argmax(axis=1).tolist() == (2 * CODES).tolist()


def test_an_estimator_that_takes_the_labels_is_not_wrapped():
    model = CertifiedClassifier(NearestMean(), random_state=0).fit(X, WORDS)
    assert type(model.estimator_) is NearestMean
    assert model.estimator_.classes_.tolist() == ["no", "yes"]


def test_text_is_encoded_whatever_exception_refuses_it():
    frame = pd.DataFrame({"noise": X[:, 3], "region": np.where(CODES, "north", "south")})
    model = CertifiedClassifier(NumbersOnly(), random_state=0).fit(frame, WORDS)
    assert model.score(frame, WORDS) > 0.9


def test_an_estimator_that_always_fails_reports_the_first_error():
    with pytest.raises(Refusal, match=r"no luck with no$"):
        CertifiedClassifier(Broken()).fit(X, WORDS)
    with pytest.raises(ValueError, match=r"no luck with no$"):
        SubsampleEnsemble(Broken(), n_estimators=3).fit(X, WORDS)


def test_weights_for_labels_that_do_not_exist_are_not_given_to_codes():
    with pytest.raises(ValueError, match="class_weight"):
        CertifiedClassifier(LogisticRegression(class_weight={0: 1, 1: 9})).fit(X, WORDS)


def test_voters_that_take_codes_vote_as_those_that_take_labels():
    rows, classes = blobs(90, n_classes=4)
    y = np.array(list("abcd"))[classes]
    settings = {"n_estimators": 12, "subsample_size": 5, "random_state": 0}
    particular, easy = (
        SubsampleEnsemble(voter, **settings).fit(rows, y) for voter in (CodesOnly(), NearestMean())
    )
    assert np.array_equal(particular.predict_proba(rows), easy.predict_proba(rows))
    assert verify(particular, rows, y, refit=True)


@pytest.mark.parametrize("kind", LABELS)
@pytest.mark.parametrize(
    "model", [PBGD1(kernel="linear"), CertifiedClassifier(LogisticRegression())], ids=["our", "own"]
)
def test_score_takes_every_label_that_fit_takes(model, kind):
    y = LABELS[kind]
    model.set_params(random_state=0).fit(X, y)
    assert model.score(X, y) == 1
    assert model.score(X[::-1], y) == pytest.approx(np.mean(CODES[::-1] == CODES))
    assert model.score(X[::-1], y, sample_weight=CODES[::-1] == CODES) == 1

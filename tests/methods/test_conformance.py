"""What every estimator must do: scikit-learn's conventions, and our own."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from pacbayes import (
    PBGD1,
    PBGD2,
    PBGD3,
    Certificate,
    CertificateWarning,
    CertifiedClassifier,
    MinCq,
    SubsampleEnsemble,
    load,
    save,
    verify,
)
from tests.support import blobs, messy_frame

QUICK = {
    "pbgd1": PBGD1(),
    "pbgd2": PBGD2(gamma=0.2),
    "pbgd2-grid": PBGD2(kernel="linear", prior="grid", n_restarts=0),
    "pbgd3": PBGD3(kernel="stumps", Cs=(1, 10), cv=2, n_restarts=1),
    "ensemble": SubsampleEnsemble(n_estimators=20),
    "mincq": MinCq(n_voters=10, gamma=0.2),
    "holdout": CertifiedClassifier(),
    "pick-to-learn": CertifiedClassifier(method="pick-to-learn", max_rounds=2),
}
AROUND_A_TREE = [
    SubsampleEnsemble(DecisionTreeClassifier(), n_estimators=3, subsample_size=0.5),
    CertifiedClassifier(DecisionTreeClassifier(), method="pick-to-learn", max_rounds=2),
]


@pytest.mark.filterwarnings("ignore::pacbayes.CertificateWarning")  # the checks scale and repeat
@parametrize_with_checks(
    [model for name, model in QUICK.items() if name != "pick-to-learn"] + AROUND_A_TREE,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(params=QUICK)
def model(request):
    return clone(QUICK[request.param]).set_params(random_state=0)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([True, False]),
        np.array([1, -1]),
        np.array([3, 1, 2], dtype=np.uint8),
        np.array([2.0, 1.0]),
        np.array(["spam", "eggs", ""]),
        np.array(["10", "9"], dtype=object),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_labels_come_back_as_given(model, classes):
    X, y = blobs(80, n_classes=len(classes), spread=0.3)
    predictions = model.fit(
        X, pd.Series(classes[y]) if classes.dtype == object else classes[y]
    ).predict(X)
    assert predictions.dtype == classes.dtype
    assert np.mean(predictions == classes[y]) > 0.9


X, Y = blobs(60)
BAD_INPUT = {
    "only one class": (X, np.zeros(60)),
    "too few rows": (X[:5], [0, 1, 0, 1, 0]),
    "column 2 of X holds an infinity": (np.where(X[7, 2] == X, np.inf, X), Y),
    "continuous": (X, X[:, 0]),
    "like an id": (X, np.arange(60)),
    "no label": (X, np.where(np.arange(60) == 3, np.nan, Y)),
    "several types": (X, [1, "a"] * 30),
    "inconsistent numbers": (X, Y[1:]),
    "too few groups": (X, Y, np.arange(60) % 3),
    "row 0 has no group": (X, Y, [None, *range(59)]),
}


def test_bad_input_is_named_and_leaves_no_certificate(model):
    model.fit(X, Y)
    for cause, data in BAD_INPUT.items():
        with pytest.raises(ValueError, match=cause):
            model.fit(*data)
        assert not hasattr(model, "certificate_")
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_bad_settings_are_named(model):
    bad = {"delta": 5, "n_jobs": 0, "preprocessor": "scale", "random_state": -1, "kernel": "cubic"}
    for name in bad.keys() & model.get_params().keys():
        with pytest.raises(ValueError, match=f"{name} must be"):
            clone(model).set_params(**{name: bad[name]}).fit(X, Y)


def test_a_messy_frame_from_fit_to_file_and_back(model, tmp_path):
    frame, y = messy_frame(100)
    new, new_y = messy_frame(200, seed=1)
    new.loc[:5, "colour"] = "unseen"
    predictions = model.fit(frame, y).predict(new)
    assert np.mean(predictions != new_y) < min(0.25, model.certificate_.bound)
    assert [model.predict(new[row : row + 1])[0] for row in range(8)] == list(predictions[:8])
    assert model.certificate_.recompute() == model.certificate_.bound
    assert Certificate.from_json(model.certificate_.to_json()) == model.certificate_
    save(model, tmp_path / "model.pbm")
    for copy in (load(tmp_path / "model.pbm"), pickle.loads(pickle.dumps(model))):
        assert copy.certificate_ == model.certificate_
        assert copy.get_params() == model.get_params()
        assert vars(copy).keys() == vars(model).keys()
        assert np.array_equal(copy.predict(new), predictions)
        assert verify(copy, frame, y, refit=True)
        assert not verify(copy, frame, np.roll(y, 1))
    for wrong, cause in [
        (new.drop(columns="age"), "age"),
        (new.rename(columns={"age": "years"}), "years"),
        (new.assign(age="old"), "'age' held numbers"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.predict(wrong)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_zero_rows_and_constant_columns_without_a_preprocessor(model, container):
    rows = np.column_stack([X, np.zeros(60)])
    rows[::15] = 0
    model.set_params(preprocessor=None).fit(container(rows), Y)
    assert model.score(container(rows), Y) > 0.8
    assert 0 < model.certificate_.bound <= 1


def test_groups_are_the_draws(model):
    groups = np.repeat(np.arange(60), 3)
    certificate = model.fit(X[groups], Y[groups], groups=[f"p{g}" for g in groups]).certificate_
    assert (certificate.n_rows, certificate.n_groups) == (180, 60)
    assert certificate.n_reserved % 3 == 0
    assert certificate.n_certified <= 60 - certificate.n_reserved // 3
    assert "new group" in str(certificate)
    assert not certificate.notices


@pytest.mark.parametrize(
    ("rows", "labels", "notice"),
    [(scale(X), Y, "standardised"), (np.tile(X, (2, 1)), np.tile(Y, 2), "repeat")],
)
def test_notices_are_warned_of_and_recorded(model, rows, labels, notice):
    with pytest.warns(CertificateWarning, match=notice):
        model.fit(rows, labels)
    assert any(notice in text for text in model.certificate_.notices)


def test_a_transformer_sees_only_reserved_rows(model):
    seen = []

    class Spy(StandardScaler):
        def fit(self, rows, y=None):
            seen.extend(map(tuple, rows))
            return super().fit(rows)

    certificate = model.set_params(preprocessor=make_pipeline(Spy())).fit(X, Y).certificate_
    assert 0 < len(set(seen)) <= certificate.n_reserved < 60


def test_threads_do_not_change_the_result_and_the_seed_does(model):
    rows, labels = blobs(200, n_classes=3, spread=1.5)
    one, three = (clone(model).set_params(n_jobs=n).fit(rows, labels) for n in (1, 3))
    assert one.certificate_ == three.certificate_
    other = model.set_params(random_state=1).fit(rows, labels).certificate_
    assert other.data_fingerprint == one.certificate_.data_fingerprint
    assert other.model_fingerprint != one.certificate_.model_fingerprint


def test_only_verbose_prints_and_only_on_stderr(model, capsys):
    model.fit(X, Y)
    assert capsys.readouterr() == ("", "")
    model.set_params(verbose=1).fit(X, Y)
    printed = capsys.readouterr()
    assert not printed.out
    assert "Certifying" in printed.err

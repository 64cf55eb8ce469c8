import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from pacbayes import CertificateWarning, CertifiedClassifier, bounds, load, save, verify
from pacbayes._core.fingerprints import model_fingerprint
from pacbayes.data.shuffle import shuffled_order
from pacbayes.methods.holdout.classifier import Picks
from tests.support import blobs, messy_frame

pytestmark = pytest.mark.usefixtures("fixed_key")  # these tests know the split, and change rows

METHODS = ["holdout", "pick-to-learn"]
both_methods = pytest.mark.parametrize("method", METHODS)


def fit(X, y, estimator=None, groups=None, **settings):
    return CertifiedClassifier(estimator, random_state=0, **settings).fit(X, y, groups)


def certified_rows(model):
    certificate = model.certificate_
    return shuffled_order(certificate.n_rows, certificate.seed)[certificate.n_reserved :]


class Recorder(ClassifierMixin, BaseEstimator):
    """Keeps what it was trained on, and always predicts the first class."""

    def fit(self, X, y):
        self.seen_, self.classes_ = X, np.unique(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.classes_[0])


class Unforgetting(GaussianNB):
    def __sklearn_clone__(self):
        return self


class Unseeded(GaussianNB):
    def fit(self, X, y):
        return super().fit(X + np.random.default_rng().normal(size=X.shape), y)


@pytest.mark.filterwarnings("ignore::pacbayes.CertificateWarning")
@parametrize_with_checks([CertifiedClassifier(method="pick-to-learn", max_rounds=1)])
def test_built_in_pick_to_learn_follows_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [None, GaussianNB()])
def test_hold_out_bounds_the_errors_of_predict(estimator):
    X, y = blobs(n_classes=3, spread=2)
    model = fit(X, y, estimator, delta=0.1)
    rest = certified_rows(model)
    errors = int((model.predict(X[rest]) != y[rest]).sum())
    assert 0 < errors < 0.4 * len(rest)
    assert model.certificate_.bound == bounds.binomial_upper(errors, len(rest), 0.1)
    assert model.certificate_.gibbs_bound is None


@pytest.mark.parametrize("estimator", [None, GaussianNB()])
def test_pick_to_learn_counts_picked_rows_and_remaining_errors(estimator):
    X, y = blobs(spread=2.5)
    model = fit(X, y, estimator, method="pick-to-learn", max_rounds=3)
    rest, picked = certified_rows(model), model._fitted.trained.evidence.numbers
    size = len({*picked, *rest[model.predict(X[rest]) != y[rest]]})
    assert len(picked) > 0
    assert model.certificate_.bound == bounds.compression_upper(size, len(rest), 0.05)


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_hold_out_model_ignores_the_certified_rows(estimator):
    X, y = messy_frame(120)
    model = fit(X, y, estimator)
    rest = certified_rows(model)
    other, other_y = X.copy(), y.copy()
    other.loc[rest, ["income", "age"]] *= -40
    other.loc[rest, "colour"] = "green"
    other_y[rest] = "no"
    again = fit(other, other_y, estimator)
    assert model_fingerprint(again._fitted.trained) == model_fingerprint(model._fitted.trained)


@pytest.mark.filterwarnings("ignore::pacbayes.CertificateWarning")
@pytest.mark.parametrize("estimator", [None, SVC(), RandomForestClassifier(3)])
def test_pick_to_learn_depends_only_on_its_compression_set(estimator):
    """Rows outside k are overwritten with copies of one of them, and the pool is reordered."""
    X, y = blobs(140, spread=2.2, seed=3)
    settings = {"method": "pick-to-learn", "max_rounds": 4}
    model = fit(X, y, estimator, **settings)
    rest, picked = certified_rows(model), model._fitted.trained.evidence.numbers
    idle = np.setdiff1d(rest[model.predict(X[rest]) == y[rest]], picked)
    source = np.arange(len(y))
    source[idle] = idle[0]
    source[rest] = np.random.default_rng(0).permutation(source[rest])
    again = fit(X[source], y[source], estimator, **settings)
    np.testing.assert_array_equal(source[again._fitted.trained.evidence.numbers], picked)
    np.testing.assert_array_equal(again.predict(X + 0.3), model.predict(X + 0.3))
    assert again.certificate_.bound == model.certificate_.bound


@both_methods
def test_built_in_model_saves_verifies_and_ignores_n_jobs(method, tmp_path):
    X, y = messy_frame(120)
    model = fit(X, y, method=method, n_jobs=1)
    assert fit(X, y, method=method, n_jobs=3).certificate_ == model.certificate_
    save(model, tmp_path / "model.pbm")
    loaded = load(tmp_path / "model.pbm")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert verify(loaded, X, y, refit=True)
    assert loaded.estimator_ is None


def test_verify_finds_picks_that_are_reserved_rows_or_missing():
    X, y = blobs(spread=2)
    model = fit(X, y, GaussianNB(), method="pick-to-learn")
    fitted = model._fitted
    for evidence in (Picks(shuffled_order(len(y), 0)[:3]), None):
        trained = dataclasses.replace(fitted.trained, evidence=evidence)
        model._fitted = dataclasses.replace(fitted, trained=trained)
        assert "bound" in [check.name for check in verify(model, X, y).checks if not check.passed]


def test_a_frame_reaches_the_estimator_intact():
    X, y = messy_frame()
    model = fit(X, y, Recorder(), reserve=50)
    pd.testing.assert_frame_equal(model.estimator_.seen_, X.iloc[shuffled_order(len(y), 0)[:50]])
    assert not hasattr(model, "predict_proba")
    assert not hasattr(model, "decision_function")


@both_methods
def test_pipelines_get_named_columns_and_texts(method):
    X, y = messy_frame()
    columns = make_column_transformer((OneHotEncoder(), ["colour"]), (StandardScaler(), ["age"]))
    model = fit(X, y, make_pipeline(columns, LogisticRegression()), method=method)
    assert pickle.loads(pickle.dumps(model)).score(*messy_frame(seed=1)) > 0.9
    texts = [f"{label} word{index}" for index, label in enumerate(y)]
    model = fit(texts, y, make_pipeline(CountVectorizer(), MultinomialNB()), method=method)
    assert model.predict(["yes", "no"]).tolist() == ["yes", "no"]


@pytest.mark.parametrize(
    "estimator", [LogisticRegression(), MultinomialNB(), GridSearchCV(SVC(), {"C": [1, 9]}, cv=2)]
)
def test_text_and_gaps_are_encoded_for_an_estimator_that_cannot_take_them(estimator):
    assert fit(*messy_frame(), estimator).score(*messy_frame(seed=1)) > 0.8


@pytest.mark.parametrize("container", [np.array, pd.DataFrame, sp.csr_matrix])
def test_a_gap_in_no_reserved_row_is_filled(container):
    X, y = blobs()
    X[shuffled_order(len(y), 0)[-1], 2] = np.nan
    assert fit(container(X), y, LogisticRegression()).certificate_.bound < 0.15
    with pytest.raises(ValueError, match="NaN"):
        fit(container(X), y, LogisticRegression(), preprocessor=None)


def test_an_estimator_that_works_in_place_leaves_the_rows_alone():
    X, y = blobs()
    given = X.copy()
    fit(X, y, make_pipeline(StandardScaler(copy=False), GaussianNB())).predict(X)
    np.testing.assert_array_equal(X, given)


@both_methods
@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_reserved_rows_of_one_class_are_not_redrawn(estimator, method):
    X, _ = blobs(40)
    y = np.zeros(40, dtype=int)
    y[shuffled_order(40, 0)[-2:]] = 1
    model = fit(X + 9 * y[:, None], y, estimator, method=method, reserve=20)
    if method == "holdout":
        assert model.predict_proba(X).tolist() == [[1, 0]] * 40
        assert model.certificate_.parameters["errors"] == 2
    else:
        assert model.certificate_.parameters["picked"] >= 1


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_a_class_in_no_reserved_row_keeps_its_column(estimator):
    X, y = blobs(60)
    y = 2 * y
    y[shuffled_order(60, 0)[-1]] = 1
    model = fit(X, y, estimator, reserve=0.5)
    for scores in (model.predict_proba(X), model.decision_function(X)):
        assert scores.shape == (60, 3)
        np.testing.assert_array_equal(scores.argmax(axis=1), model.predict(X))


@both_methods
@pytest.mark.parametrize("estimator", [None, GridSearchCV(SVC(), {"C": [1]}, cv=GroupKFold(2))])
def test_groups_are_the_draws(estimator, method):
    X, y = blobs(160)
    model = fit(X, y, estimator, np.arange(160) // 4, method=method, reserve=15)
    assert (model.certificate_.n_reserved, model.certificate_.n_certified) == (60, 25)
    assert model.score(*blobs(seed=1)) > 0.9


def test_seeds_are_fixed_inside_splitters_and_search_grids():
    X, y = blobs(80, spread=2)
    grid = {"model": [DecisionTreeClassifier(splitter="random", max_depth=d) for d in (2, 3)]}
    search = GridSearchCV(Pipeline([("model", SVC())]), grid, cv=KFold(2, shuffle=True))
    model = fit(X, y, search, method="pick-to-learn", max_rounds=2)
    assert model.estimator_.cv.random_state == 0
    assert model.estimator_.best_estimator_[-1].random_state == 0
    assert search.cv.random_state is None


def test_warm_start_carries_nothing_over():
    X, y = blobs(80, spread=2)
    used = RandomForestClassifier(3, warm_start=True).fit(X, y)
    fits = [
        fit(X, y, forest, method="pick-to-learn", max_rounds=2)
        for forest in (used, RandomForestClassifier(3))
    ]
    np.testing.assert_array_equal(fits[0].predict_proba(X), fits[1].predict_proba(X))


def test_pick_to_learn_refuses_an_estimator_that_is_not_deterministic():
    with pytest.raises(ValueError, match="not deterministic"):
        fit(*blobs(), Unseeded(), method="pick-to-learn")
    assert fit(*blobs(), Unseeded()).certificate_.bound < 0.2


def test_an_estimator_that_looks_at_the_whole_batch_is_found_out():
    centring = make_pipeline(FunctionTransformer(lambda X: X - X.mean(axis=0)), GaussianNB())
    with pytest.warns(CertificateWarning, match="changes with the other rows"):
        fit(*blobs(), centring)
    with pytest.raises(ValueError, match="changes with the other rows"):
        fit(*blobs(), centring, method="pick-to-learn")


def test_already_fitted_parts_are_refused():
    X, y = blobs()
    frozen = FrozenEstimator(GaussianNB().fit(X, y))
    scaled = make_pipeline(FrozenEstimator(StandardScaler().fit(X)), GaussianNB())
    for estimator in (frozen, CalibratedClassifierCV(frozen), scaled, Unforgetting().fit(X, y)):
        with pytest.raises(ValueError, match="already fitted"):
            fit(X, y, estimator)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "p2l"}, "method must be"),
        ({"reserve": 0}, "reserve must be"),
        ({"reserve": 1.0}, "reserve must be"),
        ({"reserve": 200}, "less than the 200 rows"),
        ({"max_rounds": 0}, "max_rounds must be"),
        ({"estimator": "svm"}, "estimator must be"),
        ({"estimator": SVC}, "estimator must be"),
        ({"estimator": LinearRegression()}, "estimator must be"),
        ({"estimator": SVC(kernel="precomputed")}, "precomputed"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        fit(*blobs(), **settings)


@pytest.mark.filterwarnings("ignore::pacbayes.CertificateWarning")
@both_methods
@pytest.mark.parametrize("scale", [0, 1e-200, 1e200])
@pytest.mark.parametrize("reserve", [1, 3, 20])
def test_degenerate_rows_still_get_a_certificate(method, scale, reserve):
    X, y = blobs(30)
    model = fit(scale * X, y, method=method, preprocessor=None, reserve=reserve, max_rounds=2)
    assert verify(model, scale * X, y)
    np.testing.assert_allclose(model.predict_proba(scale * X).sum(axis=1), 1)


@both_methods
def test_the_reserve_is_chosen_without_the_certified_rows(method):
    X, y = blobs(150, n_columns=30)
    model = fit(X, y, method=method, max_rounds=1)
    rest = certified_rows(model)
    X[rest], y[rest] = 50 * X[rest], 1 - y[rest]
    again = fit(X, y, method=method, max_rounds=1)
    assert again.certificate_.n_reserved == model.certificate_.n_reserved
    for name in ("encoder", "predictor")[: 2 if method == "holdout" else 1]:
        parts = [getattr(one._fitted.trained, name) for one in (model, again)]
        assert model_fingerprint(parts[0]) == model_fingerprint(parts[1])

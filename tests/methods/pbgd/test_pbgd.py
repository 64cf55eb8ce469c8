import functools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import ndtr
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel, sigmoid_kernel
from sklearn.preprocessing import StandardScaler

from pacbayes import PBGD1, PBGD2, PBGD3, bounds
from pacbayes._core.fingerprints import model_fingerprint
from pacbayes.data.shuffle import shuffled_order
from pacbayes.methods.pbgd import design as pbgd_design
from tests.support import blobs, messy_frame

METHODS = {
    "pbgd1": PBGD1,
    "pbgd2": PBGD2,
    "pbgd2-grid": functools.partial(PBGD2, prior="grid", n_restarts=2),
    "pbgd3": functools.partial(PBGD3, cv=3, n_restarts=2),
}
PLAIN = {"preprocessor": None, "random_state": 0}


@pytest.fixture(params=METHODS)
def method(request):
    return METHODS[request.param]


def linear_kernel(left, right):
    return left @ right.T


@pytest.mark.filterwarnings("ignore::pacbayes.CertificateWarning")
@pytest.mark.parametrize(
    ("features", "gibbs_bound", "risk", "kl", "errors"),
    [
        ({"kernel": "stumps", "feature_range": (-1, 1)}, 0.20730, 0.06900, 11.361, 17),
        ({"gamma": 1 / 32}, 0.24402, 0.07961, 15.622, 16),
    ],
)
def test_the_published_usvotes_figures(shared_data, features, gibbs_bound, risk, kl, errors):
    table = pd.read_csv(shared_data / "usvotes.csv.gz")
    X, y = table.drop(columns="label"), table["label"]
    model = PBGD1(preprocessor=None, margin=0, fit_intercept=False, **features).fit(
        X[:235], y[:235]
    )
    certificate = model.certificate_
    assert (certificate.n_reserved, certificate.n_certified) == (0, 235)
    assert certificate.gibbs_bound == pytest.approx(gibbs_bound, abs=5e-6)
    assert certificate.empirical_risk == pytest.approx(risk, abs=1e-5)
    assert certificate.kl == pytest.approx(kl, abs=1e-3)
    assert certificate.bound == pytest.approx(2 * certificate.gibbs_bound)
    assert (model.predict(X[235:]) != y[235:]).sum() == errors


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "stumps", linear_kernel])
def test_every_kernel_learns_and_stays_under_its_bound(method, kernel, n_classes):
    (X, y), (X_new, y_new) = blobs(300, n_classes), blobs(2000, n_classes, seed=1)
    model = method(kernel=kernel, random_state=0).fit(X, y)
    certificate, predictions = model.certificate_, model.predict(X_new)
    assert np.mean(predictions != y_new) < min(0.12, certificate.bound)
    assert np.mean(model.predict_gibbs(X_new, 0) != y_new) < certificate.gibbs_bound
    scores = model.decision_function(X_new)
    assert (predictions == (scores > 0 if n_classes == 2 else scores.argmax(axis=1))).all()


def test_the_certificate_follows_from_the_public_weights():
    X, y = blobs(200, 3, spread=0.5)
    model = PBGD1(kernel="linear", margin=0.5, delta=0.1, **PLAIN).fit(X, y)
    features = np.column_stack([X, np.ones(len(X))])
    total = 0.0
    for label, w in enumerate(np.column_stack([model.coef_, model.intercept_])):
        margins = np.where(y == label, 1, -1) * (features @ w) / np.linalg.norm(features, axis=1)
        total += bounds.pac_bayes_kl(ndtr(0.5 - margins).mean(), w @ w / 2, 200, 0.1 / 3)
    assert total <= model.certificate_.gibbs_bound == pytest.approx(total, rel=1e-6)
    assert model.certificate_.bound == pytest.approx(total / ndtr(0.5), rel=1e-6)


def test_the_closed_form_gibbs_risk_agrees_with_sampling():
    X, y = blobs(200, spread=2)
    model = PBGD1(kernel="linear", margin=0, **PLAIN).fit(X, y)
    draws = np.append(model.coef_, model.intercept_) + np.random.default_rng(0).normal(
        size=(20_000, 5)
    )
    sampled = np.mean((draws[:, :4] @ X.T + draws[:, 4:] > 0) != y)
    risk = model.certificate_.empirical_risk
    assert sampled == pytest.approx(risk, abs=0.002)
    own_draws = model.predict_gibbs(np.tile(X, (500, 1)), random_state=0)
    assert np.mean(own_draws != np.tile(y, 500)) == pytest.approx(risk, abs=0.004)


# The grid's priors at C = 10⁶ have many local minima, which rounding decides between.
@pytest.mark.parametrize("method", [METHODS[name] for name in ("pbgd1", "pbgd2", "pbgd3")])
def test_primal_dual_and_sparse_forms_agree(method):
    X, y = blobs(160, spread=1.5)
    forms = [("linear", X), (linear_kernel, X), ("linear", sp.csr_matrix(X))]
    first, *others = (method(kernel=kernel, **PLAIN).fit(rows, y) for kernel, rows in forms)
    for other in others:
        assert other.certificate_.bound == pytest.approx(first.certificate_.bound, abs=2e-3)
        assert np.mean(other.predict(X) != first.predict(X)) <= 0.01


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "stumps"])
@pytest.mark.parametrize("preprocessor", ["auto", None, StandardScaler()])
def test_certified_rows_change_neither_the_prior_nor_the_feature_map(kernel, preprocessor):
    X, y = messy_frame(120) if preprocessor == "auto" else blobs(120)
    other_X, other_y = messy_frame(120, seed=1) if preprocessor == "auto" else blobs(120, seed=1)
    reserved = shuffled_order(120, 0)[:60]
    if preprocessor == "auto":
        other_X = other_X.assign(colour="green", age=other_X["age"] * 3)
        other_X.iloc[reserved] = X.iloc[reserved]
    else:
        other_X *= 3
        other_X[reserved] = X[reserved]
    other_y[reserved] = y[reserved]
    model = PBGD2(kernel=kernel, preprocessor=preprocessor, random_state=0)
    priors, encoders = [], []
    for rows, labels in (X, y), (other_X, other_y):
        trained = model.fit(rows, labels)._fitted.trained
        probe = trained.encoder.transform(X)
        scores = trained.predictor.basis.scores(probe, trained.evidence.prior_weights)
        scores += trained.predictor.constant * trained.evidence.prior_intercepts
        priors.append(scores / np.abs(scores).mean())  # the stretch is chosen, and paid for
        encoders.append(probe)
    np.testing.assert_array_equal(*encoders)
    np.testing.assert_allclose(*priors, atol=1e-8)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "stumps"])
def test_a_zero_prior_s_feature_maps_see_only_reserved_rows(method, kernel, monkeypatch):
    seen, original = [], pbgd_design.FeatureSettings.maps

    def record(self, sample, reserved, encoder):
        maps = original(self, sample, reserved, encoder)
        seen[-1].append([model_fingerprint(each) for each in (encoder, *maps)])
        return maps

    monkeypatch.setattr(pbgd_design.FeatureSettings, "maps", record)
    X, y = blobs(120)
    for _ in range(2):
        seen.append([])
        model = method(kernel=kernel, random_state=0).fit(X, y)
        certified = shuffled_order(120, 0)[model.certificate_.n_reserved :]
        X[certified], y[certified] = 5 * X[certified] + 1, 1 - y[certified]
    assert seen[0]
    assert seen[0] == seen[1]


@pytest.mark.parametrize(
    ("model", "n_classes", "ways", "n_reserved"),
    [
        (PBGD1(gamma=0.1), 2, 1, 0),
        (PBGD1(gamma=[0.1, 1, 1]), 3, 3 * 2, 0),
        (PBGD1(), 2, 3, 20),
        (PBGD1(kernel="stumps"), 2, 1, 20),
        (PBGD3(gamma=[0.1, 1], Cs=[1, 10], cv=2), 2, 2, 0),
        (PBGD2(gamma=[0.1, 1]), 2, 2, 50),
        (PBGD2(prior="grid", n_restarts=0), 2, 7, 50),
        (PBGD2(prior="grid", gamma=[0.1, 1], n_restarts=0), 3, 3 * 2 * 7, 50),
    ],
)
def test_the_account_of_delta(model, n_classes, ways, n_reserved):
    certificate = model.set_params(**PLAIN).fit(*blobs(100, n_classes)).certificate_
    assert certificate.theorem_delta == pytest.approx(0.05 / ways)
    assert (certificate.n_reserved, certificate.n_certified) == (n_reserved, 100 - n_reserved)


def test_the_margin_and_the_learnt_prior_each_tighten_the_bound():
    X, y = blobs(600, spread=1.3)
    models = PBGD1(margin=0), PBGD1(), PBGD2(prior="grid", n_restarts=2), PBGD2()
    found = [model.set_params(random_state=0).fit(X, y).certificate_.bound for model in models]
    assert found == sorted(found, reverse=True)


@pytest.mark.parametrize("gamma", [0.01, 1e4])
def test_noise_is_never_certified(method, gamma):
    rng = np.random.default_rng(0)
    model = method(gamma=gamma, **PLAIN).fit(
        rng.normal(size=(300, 3)) + 1e9, rng.integers(2, size=300)
    )
    assert model.certificate_.bound > 0.5


@pytest.mark.filterwarnings("ignore::pacbayes.CertificateWarning")
def test_rows_of_zeros_count_as_errors(method):
    X, y = blobs(200, spread=0.3)
    X[::2] = 0
    model = method(kernel="linear", fit_intercept=False, **PLAIN).fit(X, y)
    certified = shuffled_order(200, 0)[model.certificate_.n_reserved :]
    assert model.certificate_.empirical_risk >= np.mean(certified % 2 == 0)
    assert np.isin(model.predict_gibbs(X), [0, 1]).all()


@pytest.mark.filterwarnings("ignore::pacbayes.CertificateWarning")
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "stumps"])
def test_constant_columns_alone_give_the_commonest_class(method, kernel):
    y = (np.arange(200) % 5 > 0).astype(int)
    model = method(kernel=kernel, random_state=0).fit(np.full((200, 2), 3.0), y)
    assert model.predict([[3.0, 3.0]]) == 1
    assert model.certificate_.bound > 0.2


def test_landmarks_come_close_to_the_exact_kernel(method, monkeypatch):
    X, y = blobs(500, n_columns=2, spread=1.2)
    exact = method(gamma=0.2, **PLAIN).fit(X, y)
    monkeypatch.setattr(pbgd_design, "EXACT_ROWS", 100)
    monkeypatch.setattr(pbgd_design, "_LANDMARKS", 60)
    model = method(gamma=0.2, **PLAIN).fit(X, y)
    assert model.dual_coef_.shape[1] <= 120
    assert model.certificate_.bound < exact.certificate_.bound + 0.02
    assert np.mean(model.predict(X) != exact.predict(X)) < 0.03


def test_feature_range_is_in_the_user_s_units():
    X, y = blobs(200)
    model = PBGD1(kernel="stumps", feature_range=(-100, [100, 200, 300, 400]), random_state=0)
    trained = model.fit(50 * X, y)._fitted.trained
    raw = trained.predictor.basis.thresholds.T * trained.encoder.scale + trained.encoder.centre
    np.testing.assert_allclose(raw[[0, -1]], [[80, 170, 260, 350], [-100] * 4])


def test_stopping_early_warns_and_costs_only_tightness():
    X, y = blobs(300, spread=1.5)
    with pytest.warns(ConvergenceWarning, match="certificate holds"):
        model = PBGD3(Cs=[1000], n_restarts=0, max_iter=1, random_state=0).fit(X, y)
    X_new, y_new = blobs(2000, spread=1.5, seed=1)
    assert model.C_ == 1000
    assert 1 - model.score(X_new, y_new) < model.certificate_.bound


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kernel": "sigmoid"}, "kernel must be one of"),
        ({"kernel": "poly", "coef0": -1}, "coef0.*positive semidefinite"),
        ({"kernel": "poly", "degree": 2.5}, "degree.*positive semidefinite"),
        ({"kernel": lambda a, b: sigmoid_kernel(a, b, coef0=0.5)}, "not positive semidefinite"),
        ({"kernel": lambda a, b: rbf_kernel(a, b + 0.1)}, "not symmetric"),
        ({"kernel": lambda a, b: rbf_kernel(a, b, 1 / b.var())}, "those two alone"),
        ({"kernel": lambda a, b: np.ones(3)}, "must return the Gram matrix"),
        ({"gamma": [1, -1]}, "gamma must be"),
        ({"gamma": []}, "gamma must be"),
        ({"margin": -1}, "margin must be"),
        ({"kernel": "stumps", "feature_range": (1, 0)}, "feature_range must be"),
        ({"kernel": "stumps", "feature_range": (0, [1, 2])}, "covers 2 columns"),
        ({"fit_intercept": "yes"}, "fit_intercept must be"),
        ({"max_iter": 0}, "max_iter must be"),
    ],
)
def test_bad_arguments_are_named(method, arguments, message):
    with pytest.raises(ValueError, match=message):
        method(**arguments, random_state=0).fit(*blobs(60))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (PBGD2(prior="flat"), "prior must be"),
        (PBGD2(n_restarts=-1), "n_restarts must be"),
        (PBGD3(Cs=[0]), "Cs must be"),
        (PBGD3(cv=1), "cv must be"),
    ],
)
def test_a_method_s_own_bad_arguments_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*blobs(60))

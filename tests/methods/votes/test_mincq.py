import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import minimize

from pacbayes import MinCq, bounds, load, save, verify
from pacbayes.data.sample import make_sample, open_rows
from pacbayes.methods.votes.quadratic import solve_mincq
from tests.support import blobs

both_kernels = pytest.mark.parametrize("kernel", ["rbf", "stumps"])


def fit(X, y, **settings):
    return MinCq(**{"n_voters": 30, "random_state": 0, **settings}).fit(X, y)


def split_of(model, X, y):
    return make_sample(*open_rows(X), y, None, 0).split(model.certificate_.n_reserved)


@pytest.mark.parametrize(
    ("mu", "expected"),
    [
        (0.2, (0.245455, 0.109091, 0.081818)),
        (0.3, (1 / 3, 7 / 30, 1 / 9)),
        (1 / 3, (1 / 3, 1 / 3, 0)),
    ],
)
def test_known_answers(mu, expected):
    signed = np.array([(1, 1, -1), (1, -1, 1), (-1, 1, 1), (1, 1, 1), (1, 1, -1), (1, -1, -1)])
    found = solve_mincq(signed.T @ signed / 6, signed.mean(axis=0), mu)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_a_singular_program_is_solved_as_well_as_by_a_general_optimiser(share):
    signed = np.tile(np.random.default_rng(0).uniform(-0.8, 1, (12, 10)), 2)
    moments, margins = signed.T @ signed / 12, signed.mean(axis=0)
    mu = share * np.abs(margins).mean()
    reference = minimize(
        lambda w: w @ moments @ w / mu**2,
        share * np.sign(margins) / 20,
        bounds=[(-0.05, 0.05)] * 20,
        constraints={"type": "eq", "fun": lambda w: margins @ w / mu - 1},
        tol=1e-10,
    )
    found = solve_mincq(moments, margins, mu)
    assert margins @ found == pytest.approx(mu, rel=1e-9)
    assert np.abs(found).max() <= 0.05
    assert found @ moments @ found / mu**2 <= reference.fun * (1 + 1e-6)


@both_kernels
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_certificate_counts_the_errors_on_the_other_rows(kernel, n_classes):
    X, y = blobs(300, n_classes)
    model = fit(X, y, kernel=kernel, mu=0.01, reserve=100)
    certified = split_of(model, X, y).certified
    errors = int((model.predict(X[certified]) != y[certified]).sum())
    assert model.certificate_.bound == bounds.binomial_upper(errors, 200, 0.05) < 0.2
    assert model.mu_ == pytest.approx(0.01)
    assert (model.predict_proba(X).argmax(axis=1) == model.predict(X)).all()


@both_kernels
def test_the_certified_rows_teach_it_nothing(fixed_key, kernel):
    X, y = blobs(120, spread=2)
    model = fit(X, y, kernel=kernel)
    certified, other_X, other_y = split_of(model, X, y).certified, X.copy(), y.copy()
    other_X[certified], other_y[certified] = 7 * X[certified] + 1, 1 - y[certified]
    other = fit(other_X, other_y, kernel=kernel)
    assert (other.decision_function(X) == model.decision_function(X)).all()


@both_kernels
def test_metrics_and_a_threshold_are_saved_and_verified(tmp_path, kernel):
    X, y = blobs(900, spread=1.5)
    asked = {"require": "recall >= 0.93", "metrics": ["roc_auc", "brier"], "positive": 1}
    model = fit(X, y, kernel=kernel, **asked)
    assert model.certificate_.passed
    assert (model.predict(X) == (model.predict_proba(X)[:, 1] >= model.threshold_)).all()
    save(model, tmp_path / "model.pbm")
    assert verify(load(tmp_path / "model.pbm"), X, y, refit=True)


@both_kernels
@pytest.mark.parametrize("reserve", [1, 2, 20])
@pytest.mark.parametrize("rows", [np.zeros((40, 2)), sp.csr_matrix(np.eye(40))])
@pytest.mark.filterwarnings("ignore::pacbayes.CertificateWarning")
def test_rows_that_teach_nothing(kernel, reserve, rows):
    model = fit(rows, np.arange(40) % 2, kernel=kernel, reserve=reserve)
    assert np.isfinite(model.predict_proba(rows)).all()
    assert model.certificate_.bound > 0.4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mu": 0}, "mu must be"),
        ({"mu": 0.99}, "more than these voters can reach"),
        ({"kernel": "poly"}, "kernel must be"),
        ({"gamma": -1}, "gamma must be"),
        ({"n_voters": 0}, "n_voters must be"),
        ({"reserve": 60}, "reserve must be"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        fit(*blobs(60), **settings)

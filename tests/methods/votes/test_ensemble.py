import dataclasses
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.stats import norm
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.tasks import TASKS_2017, split_task
from pacbayes import SubsampleEnsemble, bounds, load, save, verify
from pacbayes.data.sample import make_sample, open_rows
from pacbayes.methods.votes import ensemble, subsets, trained_voters
from pacbayes.methods.votes.weighting import WEIGHTINGS
from tests.methods.votes.expected import vote_bound
from tests.support import blobs, messy_frame

every_weighting = pytest.mark.parametrize("weighting", WEIGHTINGS)
no_notices = pytest.mark.filterwarnings("ignore::pacbayes.CertificateWarning")


def fit(X, y, groups=None, **settings):
    return SubsampleEnsemble(**{"random_state": 0, **settings}).fit(X, y, groups)


def sample_of(model, X, y, groups=None):
    return make_sample(*open_rows(X), y, groups, model.certificate_.seed)


def plan_of(model, X, y, groups=None):
    plans = [option.subsets for option in model._options(sample_of(model, X, y, groups))]
    return next(plan for plan in plans if plan.size == model.subsample_size_)


def validation_of(plan):
    masks = np.tile(plan.sample.mask(plan.split.certified), (plan.n_voters, 1))
    np.put_along_axis(masks, plan.rows(np.arange(plan.n_voters)), False, axis=1)
    return masks


def votes_of(model, X):
    trained = model._fitted.trained
    return trained.predictor.voters.votes(trained.encoder.transform(X))


class Memoriser(ClassifierMixin, BaseEstimator):
    """Right on the rows that it was given, and class 0 elsewhere. Column 0 is a row's number."""

    def fit(self, X, y):
        self.classes_, self.seen_ = np.unique(y), dict(zip(X[:, 0], y, strict=True))
        return self

    def predict(self, X):
        return np.array([self.seen_.get(number, 0) for number in X[:, 0]])


@no_notices
@parametrize_with_checks([SubsampleEnsemble(n_estimators=12)])
def test_follows_scikit_learn(estimator, check):
    check(estimator)


@every_weighting
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_certificate_follows_from_the_votes(weighting, n_classes):
    X, y = blobs(400, n_classes, spread=1.2)
    settings = {"n_estimators": 40, "subsample_size": 25, "delta": 0.1}
    model = fit(X, y, weighting=weighting, **settings)
    votes = votes_of(fit(X, y, weighting="uniform", **settings), X)
    masks, weights = validation_of(plan_of(model, X, y)), model.weights_
    found = bounds.vote_statistics(votes, y, masks, weights)
    errors = ((votes != y) & masks).sum(axis=1)
    expected = vote_bound(weighting, votes, y, masks, weights, 0.1)
    assert model.certificate_.bound == pytest.approx(expected, rel=1e-9)
    assert expected < 0.9
    assert model.n_validation_ == found.n1 == 400 - 40 - 13
    assert (model.validation_losses_ == errors / found.n1).all()
    shares = np.column_stack([weights @ (votes == label) for label in range(n_classes)])
    np.testing.assert_allclose(model.predict_proba(X), shares, atol=1e-12)
    assert (model.predict(X) == model.predict_proba(X).argmax(axis=1)).all()


def test_the_subsets_follow_the_tables_values():
    X, y = blobs(60)
    plans = (
        plan_of(fit(own, y, subsample_size=9, preprocessor=None), own, y) for own in (X, X + 1)
    )
    first, second = (plan.rows(np.arange(5)) for plan in plans)
    assert (first != second).mean() > 0.8


def test_light_voters_are_dropped_but_stay_in_the_prior():
    X, y = blobs(600)
    model = fit(X, y, n_estimators=300, subsample_size=6, preprocessor=None)
    best = bounds.minimize_lambda(model.validation_losses_, 594, 0.05)
    assert len(votes_of(model, X)) == np.count_nonzero(model.weights_) < 150
    assert np.abs(model.weights_ - best.weights).sum() < 2e-3
    assert best.kl <= model.certificate_.kl < best.kl + 0.02
    assert model.certificate_.gibbs_bound < best.bound
    assert (model.certificate_.n_reserved, model.certificate_.n_certified) == (0, 594)


def test_the_choice_of_size_is_paid_for():
    X, y = blobs(400)
    model = fit(X, y, n_estimators=30)
    alone = {
        r: fit(X, y, n_estimators=30, subsample_size=r, delta=0.05 / 4) for r in (12, 50, 100, 200)
    }
    best = min(alone.values(), key=lambda other: other.certificate_.gibbs_bound)
    assert [share.ways for share in model.certificate_.delta_account] == [4]
    assert model.subsample_size_ == best.subsample_size_
    assert model.certificate_.bound == pytest.approx(best.certificate_.bound, rel=1e-9)


@every_weighting
def test_after_a_trial_on_some_rows_the_voters_are_scored_on_all(weighting):
    X, y = blobs(17_000, spread=2)
    settings = {"estimator": GaussianNB(), "n_estimators": 3, "weighting": weighting}
    model = fit(X, y, **settings)
    alone = fit(X, y, subsample_size=model.subsample_size_, delta=0.05 / 4, **settings)
    assert (model.validation_losses_ == alone.validation_losses_).all()
    assert model.certificate_.bound == pytest.approx(alone.certificate_.bound, rel=1e-9)


@pytest.mark.parametrize("estimator", [None, LogisticRegression(), DecisionTreeClassifier()])
@pytest.mark.parametrize("kind", subsets.SUBSETS)
def test_changing_a_voters_validation_rows_does_not_change_it(fixed_key, estimator, kind):
    X, y = blobs(150, 3, spread=2)
    settings = {"estimator": estimator, "subsets": kind, "weighting": "uniform", "n_estimators": 4}
    settings |= {"subsample_size": 30, "class_weight": "balanced"} if kind == "random" else {}
    model = fit(X, y, **settings)
    unseen = validation_of(plan_of(model, X, y))[2]
    other_X, other_y = blobs(150, 3, spread=9, seed=1)
    other = fit(np.where(unseen[:, None], other_X, X), np.where(unseen, other_y, y), **settings)
    same = (votes_of(model, X) == votes_of(other, X)).all(axis=1)
    assert same.tolist() == [False, False, True, False]


@pytest.mark.parametrize("kind", subsets.SUBSETS)
def test_a_voter_is_given_only_its_own_rows_and_earns_nothing_on_them(kind):
    X, y = np.arange(200.0)[:, None], np.arange(200) % 2
    model = fit(X, y, estimator=Memoriser(), subsets=kind, weighting="uniform", preprocessor=None)
    members = model._fitted.trained.predictor.voters.members
    for member, loss in zip(members, model.validation_losses_, strict=True):
        seen = np.isin(X[:, 0], list(member.value.seen_))
        assert (seen.sum(), (~seen).sum()) == (model.subsample_size_, model.n_validation_)
        assert loss == y[~seen].mean()


@every_weighting
@pytest.mark.parametrize(("n_classes", "floor"), [(2, 0.45), (10, 0.85)])
@pytest.mark.parametrize("settings", [{}, {"subsample_size": 5}, {"subsets": "inverse-k-fold"}])
def test_noise_is_not_certified(weighting, n_classes, floor, settings):
    rng = np.random.default_rng(n_classes)
    X, y = rng.normal(size=(300, 4)), rng.integers(n_classes, size=300)
    certificate = fit(X, y, weighting=weighting, **settings).certificate_
    assert certificate.bound >= floor
    assert certificate.gibbs_bound is None or certificate.gibbs_bound >= floor


@every_weighting
def test_the_guarantee_holds_against_the_exact_error(weighting):
    grid = np.linspace(-6, 6, 601)[:, None]
    mass = norm.pdf(grid, [-1, 1]) / norm.pdf(grid, [-1, 1]).sum()  # of each point and class
    failures = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        y = rng.integers(2, size=120)
        X = rng.normal(2 * y - 1)[:, None]
        model = fit(X, y, weighting=weighting, subsample_size=6, n_estimators=30, preprocessor=None)
        error = mass[np.arange(601), 1 - model.predict(grid)].sum()
        gibbs_error = (mass[:, ::-1] * model.predict_proba(grid)).sum()
        certificate = model.certificate_
        failures += error > certificate.bound or gibbs_error > (certificate.gibbs_bound or 1)
    assert failures <= 2


@every_weighting
@pytest.mark.parametrize("preprocessor", ["auto", None])
def test_ten_rows_work_or_are_refused_clearly(weighting, preprocessor):
    X, y = blobs(10)
    paired = weighting in ("tandem", "c-bound")
    if paired:
        with pytest.raises(ValueError, match="share a validation row"):
            fit(X, y, weighting=weighting, preprocessor=preprocessor, subsample_size=8)
    size = 2 if paired else "auto"
    model = fit(X, y, weighting=weighting, preprocessor=preprocessor, subsample_size=size)
    assert 0.3 < model.certificate_.bound <= 1
    assert verify(model, X, y, refit=True)


def test_more_classes_than_rows_to_a_voter():
    X, y = blobs(600, 12, 12, spread=0.3)
    model = fit(X, y, subsample_size=5, weighting="uniform")
    assert model.score(*blobs(300, 12, 12, spread=0.3, seed=1)) > 0.9
    assert model.certificate_.gibbs_bound > 7 / 12


def test_folds_partition_the_certified_rows():
    X, y = blobs(103)
    model = fit(X, y, subsets="k-fold", n_estimators=4, preprocessor=None)
    held_out = validation_of(plan_of(model, X, y))
    assert (model.subsample_size_, model.n_validation_) == (78, 25)
    assert (held_out.sum(axis=0).max(), held_out.sum()) == (1, 100)
    model = fit(
        X, y, subsets="inverse-k-fold", subsample_size=20, n_estimators=10, preprocessor=None
    )
    rows = plan_of(model, X, y).rows(np.arange(10))
    assert len(np.unique(rows[:5])) == len(np.unique(rows[5:])) == 100
    assert len({frozenset(own) for own in rows}) == 10


def test_random_subsets_are_uniform_and_fixed_by_the_key(fixed_key):
    X, y = blobs(20)
    plan = plan_of(fit(X, y, subsample_size=0.25, preprocessor=None), X, y)
    rows = plan.rows(np.arange(8000))
    assert (np.diff(np.sort(rows, axis=1), axis=1) > 0).all()
    assert np.abs(np.bincount(rows.ravel()) - 2000).max() < 160
    assert rows[:2].tolist() == [
        [3, 19, 4, 5, 12],
        [12, 16, 7, 15, 13],
    ]  # saved models depend on these


@pytest.mark.parametrize("kind", subsets.SUBSETS)
def test_a_certified_group_gives_one_row_to_train_or_to_validate(kind):
    X, y = blobs(300)
    groups = np.arange(300) // 3
    model = fit(X, y, groups, subsets=kind)
    plan = plan_of(model, X, y, groups)
    for own, unseen in zip(plan.rows(np.arange(plan.n_voters)), validation_of(plan), strict=True):
        assert len(set(groups[unseen])) == unseen.sum() == model.n_validation_
        assert not set(groups[unseen]) & {*groups[own], *groups[plan.split.reserved]}
    assert verify(model, X, y, groups)


def test_randomised_predictions_draw_a_voter_for_each_row():
    X, y = blobs(200, spread=2)
    model = fit(X, y, subsample_size=6)
    shares = model.predict_proba(X)[:, 1]
    row = np.abs(shares - 0.5).argmin()
    repeated = X[np.full(5000, row)]
    drawn = model.predict_gibbs(repeated, random_state=1)
    assert drawn.mean() == pytest.approx(shares[row], abs=0.025)
    assert (drawn == model.predict_gibbs(repeated, random_state=1)).all()
    assert (drawn != model.predict_gibbs(repeated, random_state=2)).any()


@pytest.mark.parametrize("estimator", [None, DecisionTreeClassifier(max_features=1)])
def test_threads_and_batches_do_not_change_the_result(monkeypatch, estimator):
    X, y = blobs(9000, spread=2)
    settings = {
        "estimator": estimator,
        "n_estimators": 9,
        "subsample_size": 40,
        "weighting": "uniform",
        "class_weight": "balanced",
        "metrics": "recall",
    }
    expected = fit(X, y, n_jobs=1, **settings)
    monkeypatch.setattr(trained_voters, "MEMORY_BUDGET", 2**14)
    monkeypatch.setattr(subsets, "MEMORY_BUDGET", 4 * 9000)
    monkeypatch.setattr(ensemble, "MEMORY_BUDGET", 4 * 9000)
    model = fit(X, y, n_jobs=3, **settings)
    assert model.certificate_ == expected.certificate_
    assert (model.predict_proba(X) == expected.predict_proba(X)).all()


def test_threads_do_not_mix_liblinears_random_draws():
    X, y = blobs(1500, spread=2)
    voter = LinearSVC(dual=True, C=0.1, tol=0.1)
    one, four = (
        fit(X, y, estimator=voter, n_estimators=16, subsample_size=1000, n_jobs=n) for n in (1, 4)
    )
    assert one.certificate_ == four.certificate_


def test_the_default_work_is_capped():
    y = np.arange(300_000) % 2
    sample = make_sample(*open_rows(y[:, None]), y, None, 0)
    plans = [option.subsets for option in SubsampleEnsemble()._options(sample)]
    assert [(plan.size, plan.n_voters) for plan in plans] == [
        (256, 64),
        (1024, 16),
        (2048, 12),
        (4096, 12),
    ]


@every_weighting
def test_a_frame_is_saved_loaded_and_verified(tmp_path, weighting):
    X, y = messy_frame()
    model = fit(X, y, weighting=weighting, n_estimators=20, class_weight={y[0]: 2})
    save(model, tmp_path / "model.pbm")
    for copy in (load(tmp_path / "model.pbm"), pickle.loads(pickle.dumps(model))):
        assert (copy.predict(X) == model.predict(X)).all()
        assert (copy.weights_ == model.weights_).all()
        assert (copy.validation_losses_ == model.validation_losses_).all()
        assert copy.subsample_size_ == model.subsample_size_
        assert verify(copy, X, y, refit=True)
    assert model.score(*messy_frame(seed=1)) > 0.9


@pytest.mark.parametrize("settings", [{}, {"preprocessor": None}, {"subsample_size": 1}])
def test_sparse_rows(tmp_path, settings):
    X, y = blobs(200)
    rows = sp.csr_matrix(np.where(X > 0.5, X, 0))
    model = fit(rows, y, n_estimators=12, **settings)
    save(model, tmp_path / "model.pbm")
    assert verify(load(tmp_path / "model.pbm"), rows, y)
    assert (model.predict(rows) == model.predict(rows.toarray())).all()
    assert model.score(rows, y) > 0.9 or model.subsample_size_ == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda board: {"kept": board.kept + 1}, "not one of its own rows"),
        (lambda board: {"support_rows": board.support_rows[::-1]}, "differ from the rows"),
        (lambda board: {"support_rows": board.support_rows + 200}, "do not come from these rows"),
        (lambda board: {"losses": board.losses[1:]}, "settings do not give"),
        (lambda board: {"n_validation": board.n_validation + 1}, "settings do not give"),
        (lambda board: {"subsample_size": 9}, "settings do not give"),
    ],
)
def test_stored_evidence_is_not_trusted(change, message):
    X, y = blobs(200)
    model = fit(X, y, subsample_size=10, weighting="best")
    trained = model._fitted.trained
    board = dataclasses.replace(trained.evidence, **change(trained.evidence))
    with pytest.raises(ValueError, match=message):
        model._measure(sample_of(model, X, y), dataclasses.replace(trained, evidence=board))


def test_voters_see_the_users_labels():
    X, y = blobs(100)
    voter = LogisticRegression(class_weight={"no": 1e-6, "yes": 1})
    model = fit(
        X,
        np.array(["no", "yes"], dtype=object)[y],
        estimator=voter,
        subsample_size=30,
        n_estimators=3,
    )
    assert set(model.predict(X)) == {"yes"}


@no_notices
@pytest.mark.parametrize("preprocessor", ["auto", None])
def test_a_pipeline_prepares_its_own_raw_rows(preprocessor):
    frame, y = messy_frame()
    texts = [f"the {colour} one" for colour in frame["colour"]]
    for X, step in (
        (frame, make_column_transformer((StandardScaler(), ["age"]))),
        (texts, CountVectorizer()),
    ):
        voter = make_pipeline(step, DecisionTreeClassifier(max_depth=2))
        model = fit(
            X, y, estimator=voter, n_estimators=3, subsample_size=50, preprocessor=preprocessor
        )
        assert (model.certificate_.n_reserved, model.n_validation_) == (0, 190)
        assert model.score(X, y) > 0.85
        assert verify(model, X, y, refit=True)


def test_voters_that_cannot_be_trained_are_reported():
    class Fussy(LogisticRegression):
        def fit(self, X, y):
            if y[0]:
                raise ValueError("not this one")
            return super().fit(X, y)

    X, y = blobs(100)
    with pytest.warns(FitFailedWarning, match="of 8 voters .* not this one"):
        fit(X, y, estimator=Fussy(), subsample_size=20, n_estimators=8)
    with pytest.raises(ValueError, match=r"could not be trained on 20 rows.*n_neighbors"):
        fit(X, y, estimator=KNeighborsClassifier(30), subsample_size=20, n_estimators=2)
    assert fit(X, y, estimator=KNeighborsClassifier(30), n_estimators=2).subsample_size_ == 50


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimator": LinearRegression()}, "estimator must be"),
        ({"estimator": LogisticRegression}, "estimator must be"),
        ({"estimator": FrozenEstimator(LogisticRegression().fit(*blobs(100)))}, "already fitted"),
        ({"n_estimators": 0}, "n_estimators must be"),
        ({"subsample_size": 0}, "subsample_size must be"),
        ({"subsample_size": 1.0}, "subsample_size must be"),
        ({"subsample_size": True}, "subsample_size must be"),
        ({"subsample_size": "half"}, "subsample_size must be"),
        ({"subsample_size": 100}, "leaves no row"),
        ({"subsets": "bootstrap"}, "subsets must be"),
        ({"weighting": "soft"}, "weighting must be"),
        ({"class_weight": "even"}, "class_weight must be"),
        ({"class_weight": {7: 2}}, "not a label"),
        ({"metrics": "roc_auc"}, "holdout"),
        ({"subsets": "k-fold", "n_estimators": 1}, "number of folds"),
        ({"subsets": "k-fold", "subsample_size": 10}, "at least 60"),
        ({"subsets": "inverse-k-fold", "subsample_size": 50}, "at most 40"),
        ({"subsets": "k-fold", "weighting": "tandem"}, "share a validation row"),
        ({"weighting": "tandem", "n_estimators": 20_000}, "all pairs"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        fit(*blobs(100), **settings)


@no_notices
def test_the_published_tasks_meet_their_targets(shared_data):
    figures = []
    for name, (n, r) in TASKS_2017.items():
        runs = []
        for split in range(6 if n < 1000 else 1):  # small test sets are noisy
            task = split_task(shared_data, name, split, n)
            model = fit(task.X, task.y, n_estimators=n, subsample_size=r)
            runs.append((model.certificate_.gibbs_bound, task.error(model)))
        figures.append(np.mean(runs, axis=0))
    gibbs_bound, error = np.mean(figures, axis=0)
    assert gibbs_bound <= 0.14
    assert error <= 0.09

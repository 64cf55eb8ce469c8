import io

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from pacbayes import PBGD1, PBGD3, CertifiedClassifier, SubsampleEnsemble, bounds
from pacbayes.report import BoundCurveDisplay, KLInversionDisplay, LambdaDisplay, WeightsDisplay
from tests.support import blobs

matplotlib.use("Agg")
X, y = blobs(300)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def vote(**settings):
    return SubsampleEnsemble(n_estimators=60, random_state=0, **settings).fit(X, y)


def legend(display):
    """The legend's entries, after a real rendering."""
    display.figure_.savefig(io.BytesIO(), dpi=30)
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


@pytest.mark.parametrize(
    ("risk", "kl", "n"), [(0.1, 5, 1000), (0, 0, 10**9), (1, 0, 1), (0.5, 99, 2)]
)
def test_the_inversion_marks_the_bound(risk, kl, n):
    display = KLInversionDisplay.from_inputs(risk, kl, n, 0.05)
    assert display.upper == pytest.approx(bounds.pac_bayes_kl(risk, kl, n, 0.05))
    p, divergence = display.line_.get_data()
    inside = (p > display.lower) & (p < display.upper)
    assert (divergence[inside] <= display.budget).all()
    assert legend(display)[-1].startswith("at most")


def test_the_inversion_is_the_certificates_own():
    for model in [vote(), PBGD1(kernel="linear", random_state=0).fit(X, y)]:
        upper = KLInversionDisplay.from_estimator(model).upper
        assert upper == pytest.approx(model.certificate_.gibbs_bound)
    model = vote(weighting="tandem")
    assert 4 * KLInversionDisplay.from_estimator(model).upper == pytest.approx(
        model.certificate_.bound
    )
    with pytest.raises(ValueError, match="not a single kl inversion"):
        KLInversionDisplay.from_estimator(vote(weighting="best"))


def test_the_lambda_curve_shows_both_minima_and_its_steps_lie_on_it():
    share = 1 / 2_676_446
    _, ax = plt.subplots()
    display = LambdaDisplay.from_losses([0, 0.1], 200, 0.25, [share, 1 - share], ax=ax, color="k")
    assert (display.ax_, display.line_.get_color()) == (ax, "k")
    lams, values = display.line_.get_data()
    assert (np.diff(np.sign(np.diff(values))) > 0).sum() == 2
    steps, heights = display.steps_.get_data()
    assert heights == pytest.approx(np.interp(steps, lams, values), abs=1e-5)
    assert legend(display)[-2:] == ["jump found by the search", "minimum 19.6% at λ = 0.997"]


def test_the_lambda_curve_of_an_ensemble_gives_its_weights():
    model = vote()
    assert LambdaDisplay.from_estimator(model).result.weights == pytest.approx(
        model.weights_, abs=2e-3
    )
    with pytest.raises(ValueError, match="finite set of voters"):
        LambdaDisplay.from_estimator(PBGD1(kernel="linear", random_state=0).fit(X, y))


def test_a_votes_weights_are_sorted_beside_the_prior():
    model = vote()
    display = WeightsDisplay.from_estimator(model)
    assert display.steps_[0].get_data().values.tolist() == sorted(model.weights_, reverse=True)
    assert legend(display) == ["uniform prior, 1/60"]


@pytest.mark.parametrize(("kernel", "attribute"), [("linear", "coef_"), ("rbf", "dual_coef_")])
def test_a_linear_posterior_has_a_line_for_each_class(kernel, attribute):
    rows, labels = blobs(90, n_classes=3)
    names = np.array(["$5 to $\\x", "_other", "plain"])
    model = PBGD1(kernel=kernel, random_state=0).fit(rows, names[labels])
    display = WeightsDisplay.from_estimator(model)
    drawn = [sorted(steps.get_data().values) for steps in display.steps_]
    assert drawn == np.sort(getattr(model, attribute)).tolist()
    assert len(legend(display)) == 3


@pytest.mark.parametrize("display", [KLInversionDisplay, LambdaDisplay, WeightsDisplay])
def test_an_unfitted_model_is_refused(display):
    with pytest.raises(ValueError, match="pass a fitted"):
        display.from_estimator(PBGD1())


def test_the_curve_along_c_matches_separate_fits_and_warns_against_picking():
    template = PBGD3(kernel="linear", n_restarts=0, random_state=0)
    X_test, y_test = blobs(seed=1, spread=2)
    display = BoundCurveDisplay.from_estimator(
        template, X, y, param_name="Cs", param_range=[0.01, 10], X_test=X_test, y_test=y_test
    )
    assert not hasattr(template, "certificate_")
    model = template.set_params(Cs=[10]).fit(X, y)
    assert [line.get_ydata()[1] for line in display.lines_] == [
        model.certificate_.bound,
        model.certificate_.gibbs_bound,
        1 - model.score(X_test, y_test),
    ]
    assert "voids" in display.ax_.get_title()
    assert (display.ax_.get_xscale(), legend(display)[-1]) == ("log", "test error")


def test_points_share_a_seed_and_a_missing_gibbs_bound_is_not_drawn():
    template = SubsampleEnsemble(subsample_size=10, weighting="best")
    display = BoundCurveDisplay.from_estimator(
        template, *blobs(spread=2), param_name="n_estimators", param_range=[5] * 4
    )
    assert len(set(display.bounds)) == 1
    assert legend(display) == ["bound on predict", "training error"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"param_name": "Cs", "param_range": []}, "empty"),
        ({"param_name": "Cs", "param_range": [1], "X_test": X}, "both"),
        ({"param_name": "colour", "param_range": [1]}, "Invalid parameter"),
    ],
)
def test_bad_curve_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        BoundCurveDisplay.from_estimator(PBGD3(), X, y, **arguments)


def test_only_the_weights_can_be_drawn_without_a_bound_on_the_overall_error():
    model = PBGD1(kernel="linear", metrics="recall", random_state=0).fit(X, y)
    assert WeightsDisplay.from_estimator(model).weights.tolist() == model.coef_.tolist()
    for display in (KLInversionDisplay, LambdaDisplay):
        with pytest.raises(ValueError, match='add "error"'):
            display.from_estimator(model)
    holdout = CertifiedClassifier(LogisticRegression(), metrics="recall")
    with pytest.raises(ValueError, match='add "error"'):
        BoundCurveDisplay.from_estimator(holdout, X, y, param_name="delta", param_range=[0.1])


def test_the_inversion_for_many_classes_gives_the_gibbs_bound():
    model = PBGD1(kernel="linear", random_state=0).fit(*blobs(150, n_classes=3))
    upper = KLInversionDisplay.from_estimator(model).upper
    assert upper == pytest.approx(model.certificate_.gibbs_bound)

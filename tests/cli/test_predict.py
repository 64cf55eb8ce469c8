import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

import pacbayes
from pacbayes.io.tables import records
from tests.cli.commands import QUICK, customers, refused, run
from tests.model_files import editing
from tests.support import blobs

pytestmark = pytest.mark.usefixtures("folder")
NEW = customers(60, seed=1)
READERS = {
    "p.csv": pd.read_csv,
    "p.xlsx": lambda name: pd.read_excel(name, engine="openpyxl"),
    "p.parquet": pd.read_parquet,
}


def expected():
    return pacbayes.load("model.pbm").predict(NEW[["spend", "age", "plan", "joined"]]).tolist()


def test_columns_in_any_order_and_dialect_in_batches(monkeypatch):
    monkeypatch.setattr(records, "block_rows", lambda width: 7)
    shuffled = NEW.drop(columns="churn").iloc[:, ::-1].rename(columns=str.title).assign(extra=1)
    text = shuffled.to_csv(sep=";", decimal=",", index=False)
    result = run("predict", "model.pbm", "-", "--id", "customer_id", stdin=text.encode("utf-16"))
    rows = [f"{key},{label}" for key, label in zip(NEW["customer_id"], expected(), strict=True)]
    assert result.stdout.splitlines() == ["Customer_Id,prediction", *rows]
    assert result.stderr == ""


def test_json():
    values = json.loads(run("predict", "model.pbm", "test.csv", "--json", "--id", "1").stdout)
    ids = {"customer_id": NEW["customer_id"].tolist()}
    assert values == {"n_rows": 60, "predictions": expected(), "ids": ids}


@pytest.mark.parametrize(
    ("name", "reader"),
    [
        ("p.csv", pd.read_csv),
        ("p.xlsx", lambda path, **how: pd.read_excel(path, engine="openpyxl", **how)),
        ("p.parquet", pd.read_parquet),
    ],
)
def test_output_files(name, reader):
    assert run("predict", "model.pbm", "test.csv", "-o", name).stdout == ""
    assert reader(name)["prediction"].tolist() == expected()


@pytest.mark.parametrize("method", ["holdout", "ensemble"])
def test_probabilities_are_those_of_predict_proba_in_every_format(method, monkeypatch):
    frame = customers()
    frame["churn"] = frame["churn"].where(frame["spend"] < 3000, "=1+1")
    frame.to_csv("three.csv", index=False)
    run("fit", "three.csv", "--target", "churn", "--method", method, "-o", "p.pbm")
    model, X = pacbayes.load("p.pbm"), NEW[["spend", "age", "plan", "joined"]]
    wanted, titles = model.predict_proba(X), [f"probability_{label}" for label in model.classes_]
    monkeypatch.setattr(records, "block_rows", lambda width: 25)
    command = ("predict", "p.pbm", "test.csv", "--probabilities")
    for name, reader in READERS.items():
        run(*command, "-o", name)
        table = reader(name)
        assert list(table) == ["prediction", *titles]
        np.testing.assert_allclose(table[titles].to_numpy(), wanted, atol=1e-9)
    values = json.loads(run(*command, "--json").stdout)
    assert values["predictions"] == model.predict(X).tolist()
    assert list(values["probabilities"]) == model.classes_.tolist()
    np.testing.assert_allclose(list(values["probabilities"].values()), wanted.T, atol=1e-9)

    NEW[:0].to_csv("test.csv", index=False)
    assert run(*command).stdout == ",".join(["prediction", *titles]) + "\n"
    assert json.loads(run(*command, "--json").stdout)["probabilities"]["No"] == []


def saved_with(**settings):
    X, y = blobs(600, n_columns=2, spread=1.6)
    X = pd.DataFrame(X.round(3), columns=["a", "b"])
    X.to_csv("rows.csv", index=False)
    model = pacbayes.CertifiedClassifier(reserve=150, random_state=0, **settings).fit(X, y)
    pacbayes.save(model, "p.pbm")
    return model, X


def test_the_threshold_decides_the_labels():
    model, X = saved_with(require="recall >= 0.95", positive=1)
    values = json.loads(run("predict", "p.pbm", "rows.csv", "--probabilities", "--json").stdout)
    flagged = np.array(values["predictions"]) == "1"
    assert np.array_equal(flagged, model.predict(X) == 1)
    assert np.array_equal(flagged, np.array(values["probabilities"]["1"]) >= model.threshold_)
    assert flagged.sum() > (model.predict_proba(X)[:, 1] > 0.5).sum()
    assert "abstains" not in values


def test_abstentions_are_marked_and_still_get_a_label():
    model, X = saved_with(require="error <= 0.08", abstain=True)
    marks = model.abstains(X)
    assert 0 < marks.sum() < len(X)
    result = run("predict", "p.pbm", "rows.csv")
    rows = [f"{y},{str(mark).lower()}" for y, mark in zip(model.predict(X), marks, strict=True)]
    assert result.stdout.split() == ["prediction,abstains", *rows]
    assert result.stderr == ""
    values = json.loads(run("predict", "p.pbm", "rows.csv", "--json").stdout)
    assert json.dumps(values["abstains"]) == json.dumps(marks.tolist())


@pytest.mark.filterwarnings("ignore::pacbayes.CertificateWarning")
def test_a_model_that_met_no_requirement_abstains_everywhere_and_says_so():
    saved_with(require="error <= 0.0001", abstain=True)
    result = run("predict", "p.pbm", "rows.csv")
    assert result.stdout.count(",true") == 600
    assert "p.pbm does not meet the requirements" in result.stderr


def test_new_sentences_are_no_unseen_categories_but_another_language_is_noticed():
    rng = np.random.default_rng(0)
    words = np.array([f"{a}{b}word" for a in "abcdef" for b in "ghijk"])

    def reviews(n):
        y = rng.integers(2, size=n)
        texts = [" ".join(rng.choice(words[10 * label :][:20], 8)) for label in y]
        return pd.DataFrame({"review": texts, "stars": rng.integers(5, size=n)}), y

    pacbayes.save(pacbayes.CertifiedClassifier(random_state=0).fit(*reviews(200)), "p.pbm")
    reviews(50)[0].to_csv("new.csv", index=False)
    assert run("predict", "p.pbm", "new.csv").stderr == ""
    reviews(50)[0].assign(review="совсем другой язык").to_csv("new.csv", index=False)
    assert "Most values of column 'review'" in run("predict", "p.pbm", "new.csv").stderr


def test_a_model_without_probabilities_is_refused():
    assert not hasattr(pacbayes.load("model.pbm"), "predict_proba")
    message = refused("predict", "model.pbm", "test.csv", "--probabilities")
    assert "a PBGD1 model gives no probabilities" in message


def test_a_carried_column_keeps_its_name():
    NEW.assign(prediction="old").to_csv("new.csv", index=False)
    lines = run("predict", "model.pbm", "new.csv", "--id", "prediction").stdout.split()
    assert lines[:2] == ["prediction,prediction_", f"old,{expected()[0]}"]


def test_an_altered_model_gets_a_notice_and_a_damaged_one_is_refused():
    with editing("model.pbm") as members:
        members["arrays/fitted.trained.predictor.weights.npy"] *= -1
    assert "Notice: model.pbm was altered" in run("predict", "model.pbm", "test.csv").stderr
    with editing("model.pbm") as members:
        members["arrays/fitted.trained.predictor.weights.npy"] *= np.nan
    assert "model.pbm is damaged" in refused("predict", "model.pbm", "test.csv")


def test_unseen_categories_and_formulas_get_notices():
    NEW.assign(plan="PLUS", customer_id="=1+1").to_csv("new.csv", index=False)
    result = run("predict", "model.pbm", "new.csv", "--id", "customer_id")
    assert [line.split(",")[0] for line in result.stdout.split()[1:]] == ["'=1+1"] * 60
    assert "60 cells, such as 'PLUS' in 'plan' (spell it 'plus'" in result.stderr
    assert "apostrophe before 60 cells" in result.stderr


@pytest.mark.parametrize("pair", [("TRUE", "FALSE"), ("+1", "-1"), ("1.0", "2.0"), ("+", "-")])
def test_labels_come_back_as_they_were_written(pair):
    frame = customers()
    frame.assign(churn=np.where(frame["churn"] == "Yes", *pair)).to_csv("l.csv", index=False)
    run("fit", "l.csv", "--target", "churn", *QUICK, "-o", "l.pbm")
    assert set(run("predict", "l.pbm", "test.csv").stdout.split()[1:]) == set(pair)


def test_a_file_without_rows_gives_a_header():
    NEW[:0].to_csv("none.csv", index=False)
    assert run("predict", "model.pbm", "none.csv").stdout == "prediction\n"


@pytest.mark.parametrize("name", ["p.csv", "p.xlsx", "p.parquet"])
def test_a_late_bad_row_leaves_the_earlier_output_whole(folder, monkeypatch, name):
    monkeypatch.setattr(records, "block_rows", lambda width: 7)
    NEW.assign(spend=[*NEW["spend"][:59], "lots"]).to_csv("bad.csv", index=False)
    (folder / name).write_text("earlier")
    message = refused("predict", "model.pbm", "bad.csv", "-o", name)
    assert message.startswith("bad.csv, line 61, column 'spend': 'lots' is not a number")
    assert (folder / name).read_text() == "earlier"
    assert not list(folder.glob(".*"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("absent.pbm", "test.csv"), "absent.pbm: it cannot be read"),
        (("test.csv", "model.pbm"), "test.csv is not a pacbayes model file"),
        (("model.pbm", "absent.csv"), "absent.csv: there is no such file"),
        (("model.pbm", "test.csv", "-o", "test.csv"), "would overwrite the input test.csv"),
        (("model.pbm", "test.csv", "-o", "model.pbm"), "would overwrite the input model.pbm"),
        (("model.pbm", "test.csv", "--id", "custmer_id"), "Did you mean 'customer_id'?"),
    ],
)
def test_bad_input(arguments, words):
    assert words in refused("predict", *arguments)


def test_a_stored_format_that_does_not_fit_the_model_is_refused():
    model = pacbayes.load("model.pbm")
    model.table_format_["columns"][1]["kind"] = "text"
    pacbayes.save(model, "odd.pbm")
    assert "odd.pbm: its record of the training table" in refused("predict", "odd.pbm", "test.csv")


def test_a_model_fitted_on_a_frame_in_python():
    frame = customers().drop(columns="customer_id").replace({"plus": "?"})
    X = frame.drop(columns="churn")
    model = pacbayes.PBGD1(kernel="linear", random_state=0).fit(X, frame["churn"])
    pacbayes.save(model, "p.pbm")
    frame.iloc[:, ::-1].to_csv("p.csv", index=False)
    assert run("predict", "p.pbm", "p.csv").stdout.split()[1:] == model.predict(X).tolist()
    run("verify", "p.pbm", "p.csv")


@pytest.mark.parametrize("form", ["dense", "zero-based", "one-based"])
def test_a_model_fitted_on_a_matrix_in_python(form):
    X, y = blobs(80)
    X = X.round(3)
    if form == "dense":
        pd.DataFrame(X, columns=list("abcd")).assign(y=y).to_csv("rows", index=False)
    else:
        X = sp.csr_matrix(X)
        dump_svmlight_file(X, y, "rows", zero_based=form == "zero-based")
    model = pacbayes.PBGD1(kernel="linear", random_state=0).fit(X, y)
    pacbayes.save(model, "p.pbm")
    assert run("predict", "p.pbm", "rows").stdout.split()[1:] == [*map(str, model.predict(X))]
    run("verify", "p.pbm", "rows")

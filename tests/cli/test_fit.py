import gzip
import json
import os
import shlex
import sys
from html import unescape

import pytest

import pacbayes
from pacbayes.certification.estimator import CertifiedEstimator
from pacbayes.cli.methods import METHODS
from pacbayes.summary import percent_up
from tests.cli.commands import QUICK, customers, refused, run

pytestmark = pytest.mark.usefixtures("folder")
FIT = ("fit", "train.csv", "--target", "churn")


def certificate_of(*arguments, **kwargs):
    return json.loads(run("fit", *arguments, "--json", **kwargs).stdout)


def fail_training(monkeypatch, error):
    def fit(*_, **__):
        raise error

    monkeypatch.setattr(CertifiedEstimator, "_fit", fit)


def test_the_certificate_goes_to_stdout_and_the_reading_to_stderr():
    result = run(*FIT, *QUICK)
    certificate = pacbayes.load("model.pbm").certificate_
    assert result.stdout == f"{certificate}\n"
    assert percent_up(certificate.bound) in result.stdout
    for words in ["120 rows; none had no label", "ignored: it looks like an id", "Not saved"]:
        assert words in result.stderr


@pytest.mark.parametrize("method", METHODS)
def test_each_method_fits_predicts_and_verifies(method):
    certificate = certificate_of(*FIT[1:], "--method", method, "-o", "m.pbm", "--delta", 0.1)
    assert pacbayes.Certificate.from_dict(certificate) == pacbayes.load("m.pbm").certificate_
    assert (certificate["delta"], certificate["seed"]) == (0.1, 0)
    predictions = run("predict", "m.pbm", "test.csv").stdout.split()[1:]
    assert (predictions != customers(60, seed=1)["churn"]).mean() <= min(0.2, certificate["bound"])
    run("verify", "m.pbm", "train.csv")


def test_every_spelling_and_format_gives_the_same_certificate(folder):
    frame, clean = customers(), pacbayes.load("model.pbm").certificate_.to_dict()
    european = frame.rename(columns=str.upper).to_csv(
        sep=";", decimal=",", date_format="%d.%m.%Y", na_rep="?", index=False, lineterminator="\r\n"
    )
    (folder / "european.csv").write_bytes(f"Customers\r\n\r\n{european}".encode("cp1252"))
    frame.to_excel("book.xlsx", index=False)
    frame.to_parquet("table.parquet")
    frame.drop(columns="customer_id").to_csv("bare.tsv", sep="\t", header=False, index=False)
    for name in ("book.xlsx", "table.parquet"):
        assert certificate_of(name, "--target", "churn", *QUICK) == clean
    packed = gzip.compress((folder / "train.csv").read_bytes())
    assert certificate_of("-", "--target", "churn", *QUICK, "--jobs", 2, stdin=packed) == clean
    for name, target in (("european.csv", "churn"), ("bare.tsv", "last")):
        found = certificate_of(name, "--target", target, *QUICK)
        assert {key for key in clean if found[key] != clean[key]} == {"model_fingerprint"}  # names
    assert certificate_of(*FIT[1:], *QUICK, "--seed", 1)["bound"] != clean["bound"]


def test_groups_are_the_draws_and_verify_finds_them():
    customers().assign(household=[at // 3 for at in range(120)]).to_csv("g.csv", index=False)
    arguments = ("g.csv", "--target", "churn", "--group", "household", *QUICK, "-o", "g.pbm")
    assert certificate_of(*arguments)["n_groups"] == 40
    run("verify", "g.pbm", "g.csv")
    assert len(run("predict", "g.pbm", "test.csv").stdout.split()) == 61


def test_libsvm_text_needs_no_target(folder):
    rows = [f"+1 1:{at} 900:1" if at % 2 else f"-1 2:{at + 1}" for at in range(60)]
    (folder / "sparse.txt").write_text("\n".join(rows))
    run("fit", "sparse.txt", *QUICK, "-o", "s.pbm")
    assert run("predict", "s.pbm", "sparse.txt").stdout.split()[1:] == ["-1", "+1"] * 30
    run("verify", "s.pbm", "sparse.txt")


def test_a_certificates_notices_reach_stderr_once():
    customers(40).iloc[[*range(40)] * 3].to_csv("copies.csv", index=False)
    result = run("fit", "copies.csv", "--target", "churn", *QUICK, "--json")
    about_the_id, about_repeats = json.loads(result.stdout)["notices"]
    assert result.stderr.count(about_the_id) == result.stderr.count(about_repeats) == 1


def test_the_report_gives_a_command_that_verifies_and_keeps_text_as_text(folder):
    frame = customers().rename(columns={"plan": "<b>\x1b[31mplan"})
    (folder / "my data.csv").write_text(frame.to_csv(index=False) + "ragged\n", encoding="utf-8")
    outputs = ("-o", "m.pbm", "--report", "r.html")
    result = run("fit", "my data.csv", "--target", "churn", *QUICK, "--ragged", "skip", *outputs)
    assert "<b>\\x1b[31mplan" in result.stderr
    page = (folder / "r.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page
    assert "skipped 1 ragged row" in page
    command = unescape(page.partition("<pre>pacbayes ")[2].partition("</pre>")[0])
    assert "refit: model" in run(*shlex.split(command)).stdout


def test_a_wide_table_is_described_briefly():
    frame = customers()
    frame.assign(**{f"x{at}": frame["spend"] for at in range(40)}).to_csv("w.csv", index=False)
    assert "numbers (40 columns)" in run("fit", "w.csv", "--target", "churn", *QUICK).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--target", "chrun"), "Did you mean 'churn'?"),
        (("--drop", "churn"), "both --target and --drop"),
        (("--delta", "5"), "between 0 and 1"),
        (("--delta", "nan"), "between 0 and 1"),
        (("--seed", "-1"), "--seed"),
        (("--jobs", "0"), "--jobs"),
        (("--method", "svm"), "pbgd1"),
        (("--kernel", "linear"), "--kernel needs --method"),
        (("--delimiter", "ab"), "one character"),
        (("--encoding", "klingon"), "not a known text encoding"),
        (("-o", "absent/m.pbm"), "absent/m.pbm: it cannot be written (its folder does not exist)"),
        (("--report", "."), "cannot be written"),
        (("-o", "./train.csv"), "would overwrite the input train.csv"),
        (("-o", "test.csv"), "what looks like a table"),
        (("-o", "same", "--report", "same"), "would overwrite the output of -o"),
    ],
)
def test_bad_arguments_are_refused_before_training(monkeypatch, arguments, words):
    fail_training(monkeypatch, AssertionError("training started"))
    assert words in refused(*FIT, *arguments)


def test_a_link_to_the_input_is_not_overwritten():
    os.link("train.csv", "link.pbm")
    assert "would overwrite the input" in refused(*FIT, "-o", "link.pbm")


def test_a_missing_extra_is_reported_before_training(monkeypatch):
    fail_training(monkeypatch, AssertionError("training started"))
    monkeypatch.setitem(sys.modules, "jinja2", None)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "[plot]" in refused(*FIT, "--report", "r.html")
    assert "[dask]" in refused(*FIT, "--scheduler", "unused")


def test_an_estimators_refusal_names_the_file():
    customers(6).to_csv("few.csv", index=False)
    assert refused("fit", "few.csv", "--target", "churn").startswith("few.csv: too few rows")


def test_ctrl_c_leaves_earlier_files_whole(folder, monkeypatch):
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    fail_training(monkeypatch, KeyboardInterrupt)
    assert "Interrupted" in run(*FIT, "-o", "model.pbm", "--report", "r.html", status=130).stderr
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before

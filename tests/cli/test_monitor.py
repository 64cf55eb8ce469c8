import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock

import pacbayes
from tests.cli.commands import customers, refused, run

STATE = ("--state", "state.json")
COLUMNS = ("--target", "truth", "--prediction", "guess")


def batch(n, error=0.05, seed=0):
    rng = np.random.default_rng(seed)
    sick = rng.random(n) < 0.4
    flagged = sick ^ (rng.random(n) < error)
    return pd.DataFrame(
        {
            "id": seed * 10**9 + np.arange(n),
            "truth": np.where(sick, "sick", "well"),
            "guess": np.where(flagged, "sick", "well"),
            "score": (flagged + rng.random(n)) / 2,
            "site": rng.choice(["north", "<b>south"], n),
        }
    )


def monitor(rows, *flags, status=0, name="batch.csv"):
    rows.to_csv(name, index=False)
    return run("monitor", "cert.json", name, *STATE, *flags, status=status)


def state():
    return pacbayes.Monitor.from_json(Path("state.json").read_text())


@pytest.fixture
def certify(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def certify(*flags):
        batch(2000).to_csv("test.csv", index=False)
        run("certify", "test.csv", *flags, "-o", "cert.json")

    return certify


def test_an_alarm_exits_1_names_the_guarantee_and_stays(certify):
    certify(*COLUMNS, "--require", "recall>=0.85", "--positive", "sick", "--by", "site")
    result = monitor(batch(400, seed=1))
    assert result.stdout.startswith("No alarm after 400 rows in 1 batch.")
    assert "Started a new monitor" in result.stderr
    worse = batch(400, 0.5, 2).assign(site="<b>south")
    result = monitor(worse, "--report", "page.html", status=1)
    assert "recall of 'sick' at least 85% (site = <b>south)" in " ".join(result.stdout.split())
    page = Path("page.html").read_text()
    assert (page.count("<polyline"), page.count("<circle")) == (3, 2)
    assert "<b>south" not in page
    found = json.loads(monitor(batch(50, 0, 3), "--json", status=1).stdout)
    assert (found["alarm"], found["n_rows"], found["n_batches"]) == (True, 850, 3)
    assert [each["alarm_batch"] for each in found["watched"]] == [2, 2, None]
    assert json.loads(run("monitor", "cert.json", *STATE, "--json", status=1).stdout) == found


def test_the_certified_file_gets_a_notice(certify):
    certify(*COLUMNS)
    assert "was made from" in monitor(batch(2000)[::-1]).stderr
    assert "was made from" not in monitor(batch(2000, seed=1)).stderr


def test_python_and_the_command_agree(certify):
    certify(*COLUMNS)
    rows = batch(300, seed=1)
    monitor(rows.assign(truth=rows.truth.str.upper()))
    own = pacbayes.Monitor(state().certificate).update(rows.truth, rows.guess)
    assert own.evidence == state().evidence


@pytest.mark.parametrize(("n", "columns"), [(4, slice(None)), (600, ["truth", "guess"])])
def test_a_batch_that_was_saved_again_is_refused(certify, n, columns):
    certify(*COLUMNS)
    rows = batch(n, seed=1).loc[:, columns]
    monitor(rows)
    before, again = Path("state.json").read_bytes(), rows.iloc[::-1, ::-1]
    again.to_parquet("again.parquet", index=False)
    again.to_csv("again.csv", sep=";", decimal=",", float_format="%.12g")
    for name in ("batch.csv", "again.parquet", "again.csv"):
        assert "counted already" in refused("monitor", "cert.json", name, *STATE)
    assert Path("state.json").read_bytes() == before
    monitor(rows, "--batch-id", "tuesday")
    assert "'tuesday' has been counted" in monitor(rows, "--batch-id", "tuesday", status=2).stderr


def test_small_batches_that_look_alike_count(certify):
    certify(*COLUMNS)
    rows = batch(3, seed=1)
    monitor(rows)
    assert "coincidence" in monitor(rows.assign(id=rows.id + 3)).stderr
    monitor(rows[["truth", "guess"]])
    assert state().n_rows == 9


def test_what_does_not_fit_is_refused_and_nothing_is_lost(certify):
    certify(*COLUMNS)
    assert "state.json" in refused("monitor", "cert.json", *STATE)
    monitor(batch(100, seed=1), "--alpha", 0.01)
    before, new = Path("state.json").read_bytes(), batch(100, seed=2)
    assert "cannot change" in monitor(new, "--alpha", 0.05, status=2).stderr
    assert "would overwrite" in monitor(new, "--report", "state.json", status=2).stderr
    assert "guess" in monitor(new.drop(columns="guess"), status=2).stderr
    assert "would overwrite" in refused("monitor", "cert.json", "batch.csv", "--state", "cert.json")
    assert "not the state" in refused("monitor", "cert.json", "--state", "test.csv")
    certify(*COLUMNS, "--delta", 0.01)
    assert "another certificate" in monitor(new, status=2).stderr
    altered = json.loads(Path("cert.json").read_text()) | {"bound": 0.5}
    Path("cert.json").write_text(json.dumps(altered))
    assert "altered" in monitor(new, status=2).stderr
    assert Path("state.json").read_bytes() == before


def test_scores_alone_serve_a_threshold_also_with_one_class(certify):
    certify(
        "--target", "truth", "--score", "score", "--positive", "sick", "--require", "recall>=.9"
    )
    monitor(batch(300, seed=1).drop(columns="guess"))
    monitor(batch(100, seed=2).assign(truth="sick", score=0.01), status=1)


def test_a_new_class_among_numbered_ones_counts(certify):
    rows = batch(1000).replace({"sick": "1", "well": "0"})
    rows.to_csv("numbered.csv", index=False)
    run("certify", "numbered.csv", *COLUMNS, "-o", "cert.json")
    result = monitor(pd.DataFrame({"truth": [2, 2, 0, 1], "guess": [2, 1, 0, 2]}), "--json")
    assert "no class '2'" in result.stderr
    assert json.loads(result.stdout)["watched"][0]["observed"] == 0.5


def test_a_certificate_from_python_needs_its_columns_named(certify):
    rows = batch(1000)
    Path("cert.json").write_text(pacbayes.certify_predictions(rows.truth, rows.guess).to_json())
    assert "--target" in monitor(batch(100, seed=1), status=2).stderr
    monitor(batch(100, 0.6, 1), *COLUMNS, status=1)


def test_a_model_predicts_for_itself(folder):
    assert "made from" in run("monitor", "model.pbm", "train.csv", "--state", "other.json").stderr
    run("monitor", "model.pbm", "test.csv", *STATE)
    pd.read_csv("test.csv").iloc[::-1].to_parquet("again.parquet")
    assert "counted already" in refused("monitor", "model.pbm", "again.parquet", *STATE)
    rows = customers(200, seed=2)
    rows.assign(spend=4000 - rows.spend).to_csv("drift.csv", index=False)
    assert "error at most" in run("monitor", "model.pbm", "drift.csv", *STATE, status=1).stdout


def test_a_model_that_abstains_is_watched_with_it_and_without(folder):
    customers(700).to_csv("train.csv", index=False)
    asked = ("--abstain", "--require", "error<=0.08", "--metric", "brier", "--by", "plan")
    run("fit", "train.csv", "--target", "churn", *asked, "-o", "model.pbm")
    direct = json.loads(run("monitor", "model.pbm", "test.csv", *STATE, "--json").stdout)
    carried = ("--id", "churn", "--id", "plan", "--probabilities")
    run("predict", "model.pbm", "test.csv", *carried, "-o", "out.csv")
    Path("cert.json").write_text(state().certificate.to_json())
    flags = ("--target", "churn", "--prediction", "prediction", "--state", "other.json", "--json")
    scores = ("--score", "probability_Yes,probability_No")
    found = json.loads(run("monitor", "cert.json", "out.csv", *flags, *scores).stdout)
    assert found["watched"] == direct["watched"]
    assert {each["metric"] for each in found["watched"]} == {"error", "brier", "answered"}


def test_two_runs_at_once_lose_nothing(certify):
    certify(*COLUMNS)
    command, runs = [sys.executable, "-m", "pacbayes", "monitor", "cert.json"], []
    with FileLock("state.json.lock"):
        for seed in (1, 2):
            batch(100, seed=seed).to_csv(f"{seed}.csv", index=False)
            pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
            runs.append(subprocess.Popen([*command, f"{seed}.csv", *STATE], **pipes))
        for process in runs:
            assert process.stderr.readline().startswith(b"Read ")
        with pytest.raises(subprocess.TimeoutExpired):
            runs[0].wait(0.5)
        assert not Path("state.json").exists()
    for process in runs:
        process.communicate()
    assert [process.returncode for process in runs] == [0, 0]
    assert state().n_rows == 200


def test_plan():
    flags = ("plan", "--require", "recall>=0.9", "--expected")
    assert "You need 263 positives" in run(*flags, 0.95).stdout
    found = json.loads(run(*flags, "95%", "--prevalence", "4%", "--json").stdout)
    assert found == pacbayes.plan("recall >= 0.9", expected=0.95, prevalence=0.04).to_dict()
    assert (
        "at most 4.3%"
        in run("plan", "--metric", "error", "--expected", "3%", "--rows", 2000).stdout
    )
    assert "does not beat" in refused(*flags, 0.85)
    assert "no number" in refused(*flags, "high")
    assert "one requirement" in refused(*flags, 0.95, "--require", "error<=0.1")

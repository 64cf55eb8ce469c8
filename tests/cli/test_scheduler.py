import json

import pytest

import pacbayes
from tests.cli.commands import QUICK, customers, run


@pytest.mark.usefixtures("folder")
def test_parts_on_a_cluster_give_the_local_certificate_and_a_usable_model(dask_cluster):
    for number in range(3):
        customers()[40 * number : 40 * (number + 1)].to_parquet(f"part-{number}.parquet")
    arguments = ("fit", "part-*.parquet", "--target", "churn", *QUICK, "--json")
    local = json.loads(run(*arguments).stdout)
    assert local == pacbayes.load("model.pbm").certificate_.to_dict()
    cluster = ("--scheduler", dask_cluster.scheduler_address)
    remote = json.loads(run(*arguments, *cluster, "-o", "c.pbm").stdout)
    assert remote["data_fingerprint"] == local["data_fingerprint"]
    assert remote["bound"] == pytest.approx(local["bound"], rel=1e-9)
    run("verify", "c.pbm", "part-*.parquet", "--refit")
    run("verify", "c.pbm", "part-*.parquet", *cluster)
    predictions = [run("predict", model, "test.csv").stdout for model in ("c.pbm", "model.pbm")]
    assert predictions[0] == predictions[1]
    run(*arguments, *cluster, "--by", "plan", "--drop", "plan", "-o", "by.pbm")
    run("verify", "by.pbm", "part-*.parquet", *cluster)
    run("verify", "by.pbm", "train.csv")

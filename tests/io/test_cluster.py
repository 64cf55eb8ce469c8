import numpy as np
import pandas as pd
import pytest

from pacbayes import PBGD1
from pacbayes.io import cluster
from pacbayes.io.cluster import open_partitions
from pacbayes.io.tables import FileOptions, Roles, TableError, read_training
from tests.cli.commands import run
from tests.support import messy_frame

pytest.importorskip("pyarrow")
pytest.importorskip("distributed")

ROLES = Roles(target="label", drop=("constant",))


def write_parts(folder, frame, cuts=(50, 50, 170), suffix="parquet"):
    """Parts 8 to 11, whose natural order is not their alphabetical one."""
    for number, (start, stop) in enumerate(zip([0, *cuts], [*cuts, None], strict=True), 8):
        part, path = frame.iloc[start:stop], folder / f"part-{number}.{suffix}"
        part = part.iloc[:, ::-1] if number == 10 else part
        part.to_csv(path, index=False) if suffix == "csv" else part.to_parquet(path, index=False)
    return str(folder / f"*.{suffix}")


@pytest.fixture
def frame():
    """Columns that no single part reads rightly on its own."""
    frame, y = messy_frame(240)
    row = np.arange(240)
    frame["label"] = np.where(row % 40 == 7, None, np.where(row < 20, y, [v.title() for v in y]))
    frame["counter"] = row + 1000
    frame["place_in_part"] = row - np.select([row >= 170, row >= 50], [170, 50])
    frame["customer_id"] = row * 7.5
    frame["late"] = np.where(row < 200, np.nan, row)
    frame["empty"] = np.nan
    frame["doors"] = np.where(row < 170, np.array(["2", "4"])[row % 2], "more")
    frame["seen"] = np.where(row < 200, "01/02/2024", "25/02/2024")
    frame["price"] = np.where(row < 200, "1,250", "2,5")
    frame["region"] = np.where(row < 50, "NA", "EU")
    frame["coded"] = np.where(row % 5, row / 4, -999).astype(np.float32)
    frame["flag"] = row % 3 == 0
    frame["ward"] = row // 2
    return frame


@pytest.mark.parametrize(
    ("suffix", "roles"),
    [
        ("parquet", ROLES),
        (
            "parquet",
            Roles(
                "label", group="ward", keep=("counter",), text=("constant",), by=("region", "flag")
            ),
        ),
        ("csv", ROLES),
    ],
)
def test_parts_are_read_as_they_are_locally(dask_cluster, frame, suffix, roles, tmp_path):
    pattern = write_parts(tmp_path, frame, suffix=suffix)
    options = FileOptions(missing=("-999",))
    local = read_training(pattern, roles, options)
    with open_partitions(pattern, dask_cluster.scheduler_address, roles, options) as remote:
        pd.testing.assert_frame_equal(remote.X.compute().reset_index(drop=True), local.X)
    assert np.array_equal(remote.y, local.y)
    assert np.array_equal(remote.groups, local.groups)
    for name in ("name", "format", "accounts", "notices", "n_unlabelled"):
        assert getattr(remote, name) == getattr(local, name)
    assert (remote.by is local.by is None) or remote.by.equals(local.by)
    assert "place_in_part" in local.X
    assert local.n_unlabelled == 6


def test_the_command_line_gives_the_local_certificate(dask_cluster, frame, tmp_path):
    pattern = write_parts(tmp_path, frame)
    fit = ("fit", pattern, "--target", "label", "--method", "holdout", "--json")
    remote = run(*fit, "--scheduler", dask_cluster.scheduler_address, "-o", tmp_path / "m.pbm")
    assert remote.stdout == run(*fit).stdout
    assert "Verified" in run("verify", tmp_path / "m.pbm", pattern, "--refit").stdout


def test_ordinary_numbers_never_come_to_the_client(dask_cluster, frame, tmp_path, monkeypatch):
    fetched, cells = set(), cluster._RemoteRows.cells
    monkeypatch.setattr(cluster._RemoteRows, "cells", lambda r, at: fetched.add(at) or cells(r, at))
    pattern = write_parts(tmp_path, frame[["income", "age", "constant", "ward", "label"]])
    with open_partitions(pattern, dask_cluster.scheduler_address, ROLES):
        assert fetched == {4}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path, part: part.drop(columns="age").to_parquet(path), "its columns are not"),
        (lambda path, part: part.assign(age=np.inf).to_parquet(path), "row 1.*is infinite"),
        (lambda path, part: path.write_bytes(path.read_bytes()[:500]), "damaged"),
    ],
)
def test_a_bad_part_is_named(dask_cluster, frame, spoil, message, tmp_path):
    frame = frame[["age", "constant", "label"]]
    pattern = write_parts(tmp_path, frame)
    spoil(tmp_path / "part-11.parquet", frame[170:].reset_index(drop=True))
    with (
        pytest.raises(TableError, match=f"part-11.parquet.*{message}"),
        open_partitions(pattern, dask_cluster.scheduler_address, ROLES) as table,
    ):
        PBGD1().fit(table.X, table.y)


def test_what_a_cluster_cannot_read(dask_cluster, tmp_path):
    (tmp_path / "rows.svm").write_text("1 1:0.5 3:1\n-1 2:1\n" * 5)
    for path, message in [("-", "standard input"), (str(tmp_path / "rows.svm"), "LIBSVM")]:
        with pytest.raises(TableError, match=message):
            open_partitions(path, dask_cluster.scheduler_address, ROLES).__enter__()


def test_an_address_that_is_none(frame, tmp_path):
    with pytest.raises(ValueError, match="no Dask scheduler answers"):
        open_partitions(write_parts(tmp_path, frame), "nonsense://", ROLES).__enter__()

from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets, which is not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder


# A scheduler always serves HTTP, and would do so on every interface.
ON_LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


@pytest.fixture(scope="module")
def dask_cluster(tmp_path_factory):
    """Two worker processes. A worker that dies is replaced."""
    dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
    idle = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "1s"}
    folder = str(tmp_path_factory.mktemp("dask"))
    with (
        dask.config.set(idle),
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, local_directory=folder, **ON_LOOPBACK
        ) as cluster,
    ):
        yield cluster


@pytest.fixture
def fixed_key(monkeypatch):
    """One split for every table of a size, so that a test can change a certified row."""
    monkeypatch.setattr("pacbayes.data.shuffle.shuffle_key", lambda seed, content: seed)

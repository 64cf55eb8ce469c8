import pytest


@pytest.fixture
def client(dask_cluster):
    with pytest.importorskip("distributed").Client(dask_cluster) as client:
        client.wait_for_workers(2, timeout=60)
        yield client

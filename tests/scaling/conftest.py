import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="package")
def running_cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True}
    with LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster:
        yield cluster


@pytest.fixture
def client(running_cluster):
    with Client(running_cluster) as client:
        client.wait_for_workers(2, timeout=60)
        yield client

import pytest


@pytest.fixture(scope="session")
def cluster():
    dask = pytest.importorskip("dask")
    distributed = pytest.importorskip("distributed")
    options = {"processes": True, "host": "127.0.0.1", "dashboard_address": None}
    # Dask otherwise closes a killed worker's nanny after 15 s, even one that is starting it anew.
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1 hour"}),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    """Only for one test, so that the others' collections are computed on threads."""
    with cluster.get_client() as client:
        client.wait_for_workers(2, timeout=120)
        yield client

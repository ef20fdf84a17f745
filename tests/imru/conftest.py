import pytest
from imru.faults import Processes

from weald.imru import DaskEngine, SequentialEngine, ThreadsEngine


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """Three workers, of 1, 1 and 2 threads, that no test may harm."""
    pytest.importorskip("distributed")
    with Processes(tmp_path_factory.mktemp("cluster")) as processes:
        processes.add_workers(2)
        processes.add_workers(threads=2, memory_limit="1GiB")
        yield processes


@pytest.fixture
def dask(cluster):
    with DaskEngine(cluster.address) as engine:
        yield engine


@pytest.fixture(params=["sequential", "threads", "dask"])
def engine(request):
    if request.param == "dask":
        return request.getfixturevalue("dask")
    return SequentialEngine() if request.param == "sequential" else ThreadsEngine(3)

from contextlib import ExitStack

import pytest

from sweep.execution.local import LocalExecutor
from tests.execution.bench import Bench


@pytest.fixture
def bench(cli, tmp_path_factory):
    """With one local worker."""
    bench = Bench(cli.folder, tmp_path_factory.mktemp("gates"))
    bench.executor = LocalExecutor(1)
    yield bench
    bench.executor.stop(now=True)
    bench.executor.join(60)


@pytest.fixture(params=["local", pytest.param("apart", marks=pytest.mark.slow)])
def start(request, bench):
    """Call it once the user's files are written. apart: on a Dask worker that doesn't see the project's folder."""

    def on_dask():
        dask = request.getfixturevalue("dask")
        from sweep.execution.cluster import clients, parcels
        from sweep.execution.cluster.executor import DaskExecutor

        dask.add_worker(hidden=bench.here)
        bench.stop()
        with ExitStack() as cleanup:
            code = parcels.pack_code(bench.here.glob("*.py"), bench.here)
            bench.executor = DaskExecutor(clients.connect(dask.address, cleanup), bench.results, code)
            bench.executor.own(cleanup.pop_all())

    return on_dask if request.param == "apart" else lambda: None

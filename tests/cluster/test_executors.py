"""The contract that every executor keeps."""

import signal

import pytest

from tests.cli.training import finish
from tests.driver import wait_for

TRAIN = """
    import ctypes, os, signal, time
    from helpers.scale import SCALE

    def train(run):
        print("training", run.params["x"])
        saved = run.dir / "checkpoint"
        match run.params["x"]:
            case "crash": ctypes.string_at(0)
            case "flaky" | "long" if not saved.exists():
                saved.write_text("half")
                if run.params["x"] == "flaky":
                    raise OSError("once")
                time.sleep(600)
        (run.dir / "model").write_text(os.environ["OMP_NUM_THREADS"])
        return SCALE
"""


@pytest.fixture(params=["local", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("dask", "shared", "apart"))])
def flags(request, cli):
    """dask: a cluster that the command starts. shared and apart: workers with and without the project's folder."""
    cli.write("train.py", TRAIN)
    cli.write("helpers/__init__.py", "")
    cli.write("helpers/scale.py", "SCALE = 7")
    if request.param in ("local", "dask"):
        pytest.importorskip("joblib" if request.param == "local" else "distributed")
        return ["--executor", request.param, "--workers", 2]
    dask = request.getfixturevalue("dask")
    dask.add_worker(2, hidden=cli.folder if request.param == "apart" else None)
    return ["--executor", "dask", "--scheduler", dask.address]


def test_results_failures_and_files_come_back_and_an_interrupted_run_resumes(cli, flags):
    cli.write("grid.yaml", "function: train.py:train\nseeds: 1\ngrid: {x: [fine, crash, flaky, long]}")
    servers = set(cli.processes())
    coordinator = cli.start("run", "grid.yaml", *flags)
    expected = {"total": 4, "done": 2, "failed": 1, "running": 1, "diverged": 0, "stopped": 0, "pending": 0}
    wait_for(lambda: cli.json("status", "grid.yaml")["runs"] == expected)
    coordinator.send_signal(signal.SIGINT)
    finish(coordinator, 130)
    wait_for(lambda: set(cli.processes()) == servers, "the runs' processes to end")

    assert "SIGSEGV" in cli("run", "grid.yaml", *flags, code=1).stderr
    runs = {run["params"]["x"]: run for run in cli.export("grid")}
    outcomes = {name: (run["score"], run["attempts"]) for name, run in runs.items()}
    assert outcomes == {"fine": (7, 1), "crash": (None, 4), "flaky": (7, 2), "long": (7, 1)}
    assert (cli.results / runs["long"]["dir"] / "model").read_text() == "1"
    assert cli("logs", runs["long"]["key"]).stdout == "training long\n" * 2

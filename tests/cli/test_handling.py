"""What people and disks do to a results folder: copy it, move it, delete parts of it, and damage it."""

import contextlib
import shutil
import signal
import sqlite3

import pytest

import sweep
from tests.cli.training import calls, finish, wait_for_calls, write_function
from tests.driver import wait_for

# The run with x=2 waits, and keeps creating its folder, as loggers do.
WAITING = """
while run.params["x"] == 2 and not Path("go").exists():
    run.dir.mkdir(parents=True, exist_ok=True)
    (run.dir / "notes").touch()
    time.sleep(0.01)
return run.params["x"]
"""
GRID = "seeds: 1\ngrid: {x: [1, 2, 3]}\nresources: {workers: 1}"


def rows_in_the_file_alone(results):
    with contextlib.closing(sqlite3.connect(f"{(results / 'sweep.db').as_uri()}?immutable=1", uri=True)) as connection:
        return connection.execute("SELECT count(*) FROM sweep_runs").fetchone()[0]


def scores(results):
    return [run["score"] for run in results.runs()]


def test_the_database_file_alone_is_whole_after_ctrl_c_and_after_the_end_though_another_has_it_open(cli):
    write_function(cli, WAITING, GRID)
    process = cli.start("run", "grid.yaml")
    wait_for_calls(cli, 2)
    with contextlib.closing(sqlite3.connect(cli.results / "sweep.db")) as dashboard:
        dashboard.execute("SELECT * FROM sweep_sweeps").fetchall()
        process.send_signal(signal.SIGINT)
        finish(process, 130)
        assert (cli.results / "sweep.db-wal").stat().st_size == 0
        (cli.folder / "go").touch()
        sweep.run(cli.folder / "grid.yaml", results=cli.results, quiet=True)
        assert (cli.results / "sweep.db-wal").stat().st_size == 0
        assert rows_in_the_file_alone(cli.results) == 3


@pytest.mark.parametrize("handling", ["moved", "deleted"])
def test_a_folder_that_leaves_stops_the_sweep_and_is_not_made_again(cli, handling):
    write_function(cli, WAITING, GRID)
    process, new = cli.start("run", "grid.yaml"), cli.folder / "new"
    wait_for_calls(cli, 2)
    cli.results.rename(new)
    if handling == "deleted":
        shutil.rmtree(new)
    wait_for(lambda: cli.results.exists() or process.poll() is not None)
    output = finish(process, 1)
    assert f"The results folder {cli.results} was {handling}" in output
    assert "Traceback" not in output
    assert "sweep run grid.yaml" not in output
    assert not cli.results.exists()
    assert len(calls(cli)) == 2
    if handling == "moved":
        assert f"was moved to {new}" in output
        assert rows_in_the_file_alone(new) == 1
        (cli.folder / "go").touch()
        assert scores(sweep.run(cli.folder / "grid.yaml", results=new, quiet=True)) == [1, 2, 3]
        assert [call["params"]["x"] for call in calls(cli)] == [1, 2, 2, 3]
        assert not cli.results.exists()

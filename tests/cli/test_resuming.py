"""Nothing finished is lost or repeated."""

import contextlib
import shutil
import signal
import sqlite3
from itertools import product

import pytest

from tests.cli.training import called, calls, finish, states, wait_for_calls, write_function
from tests.driver import wait_for

GATED = """
    if run.params["x"] >= 3:
        wait_until("gate")
    return run.params["x"] + run.seed / 10
"""
FOUR = "seeds: 1\ngrid: {x: [1, 2, 3, 4]}\nresources: {workers: 2}"


def test_each_run_of_a_grid_on_eight_workers_executes_once(cli):
    write_function(
        cli, "return run.params['x'] * run.params['y']", "seeds: 1\ngrid: {x: [1,2,3,4,5,6], y: [1,2,3,4,5]}"
    )
    cli("run", "grid.yaml", "--workers", 8)
    cells = sorted((call["params"]["x"], call["params"]["y"]) for call in calls(cli))
    assert cells == list(product(range(1, 7), range(1, 6)))
    assert "Nothing to train" in cli("run", "grid.yaml").stderr
    assert len(calls(cli)) == 30
    assert all(run["score"] == run["params"]["x"] * run["params"]["y"] for run in cli.export("grid"))


def test_after_kill_9_no_process_is_left_and_only_unfinished_runs_execute(cli):
    detach = "subprocess.Popen(['sleep', '600'], start_new_session=True)"
    write_function(cli, f"\n    {detach}{GATED}", FOUR)
    coordinator = cli.start("run", "grid.yaml")
    wait_for(lambda: len(calls(cli)) == 4 and states(cli) == {"total": 4, "done": 2, "running": 2})
    assert "already running" in cli("run", "grid.yaml", code=2).stderr
    coordinator.kill()
    wait_for(lambda: not cli.processes(), "every process to end")
    assert states(cli) == {"total": 4, "done": 2, "pending": 2}
    cli.write("gate", "")
    cli("run", "grid.yaml")
    assert called(cli) == [(1, 0), (2, 0), (3, 0), (3, 0), (4, 0), (4, 0)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_the_sweep_and_keeps_what_is_finished(cli, number):
    write_function(cli, GATED, FOUR)
    # The tests themselves may run under nohup, and an ignored signal is inherited.
    coordinator = cli.start("run", "grid.yaml", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    wait_for_calls(cli, 4)
    coordinator.send_signal(number)
    assert "2 of 4 runs finished" in finish(coordinator, 128 + number)
    assert not cli.processes()
    assert [run["state"] for run in cli.export("grid")] == ["done", "done", "pending", "pending"]


def test_under_nohup_a_hangup_changes_nothing(cli):
    write_function(cli, GATED, FOUR)
    coordinator = cli.start("run", "grid.yaml", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    wait_for_calls(cli, 4)
    coordinator.send_signal(signal.SIGHUP)
    cli.write("gate", "")
    finish(coordinator, 0)
    assert called(cli) == [(1, 0), (2, 0), (3, 0), (4, 0)]


def test_a_script_that_answers_sigterm_by_exiting_0_is_not_done(cli):
    script = """
        trap 'exit 0' TERM
        echo score=1; touch started
        until [ -e gate ]; do sleep 0.02; done
        echo score=2
    """
    cli.write("train.sh", script)
    cli.write("grid.yaml", "command: sh train.sh\nseeds: 1\nscore: {from: stdout, pattern: 'score=(?P<value>.*)'}")
    coordinator = cli.start("run", "grid.yaml")
    wait_for((cli.folder / "started").exists)
    coordinator.terminate()
    finish(coordinator, 143)
    assert states(cli) == {"total": 1, "pending": 1}
    cli.write("gate", "")
    cli("run", "grid.yaml")
    assert [run["score"] for run in cli.export("grid")] == [2]


def test_edits_train_only_the_new_runs_and_keep_the_old(cli):
    write_function(cli, "return 1.0 + run.seed", "seeds: 3\ngrid: {x: [a, b]}")
    cli("run", "grid.yaml")
    (cli.folder / "calls.jsonl").unlink()
    write_function(cli, "return 1.0 + run.seed", "seeds: 5\ngrid: {x: [c, a]}")
    plan = cli.json("plan", "grid.yaml")
    assert (plan["configs"], plan["runs"], plan["done"]) == (2, 10, 3)
    cli("run", "grid.yaml")
    assert called(cli) == [("a", 3), ("a", 4), *product("c", range(5))]
    everything = cli.export("grid", "--all")
    assert sorted(run["params"]["x"] for run in everything if not run["groups"]) == ["b"] * 3
    assert len(everything) == 13


@pytest.mark.slow
def test_outcome_files_restore_a_lost_database_and_a_moved_folder_is_whole(cli):
    write_function(cli, "return run.params['x']", "seeds: 2\ngrid: {x: [1, 2]}")
    cli("run", "grid.yaml")
    before = cli.export("grid")
    shutil.move(cli.results, cli.folder / "déplacé ici")
    assert cli.export("grid", "--results", "déplacé ici") == before
    for file in (cli.folder / "déplacé ici").glob("sweep.db*"):
        file.unlink()
    cli("run", "grid.yaml", "--results", "déplacé ici")
    assert cli.export("grid", "--results", "déplacé ici") == before
    assert len(calls(cli)) == 4


@pytest.mark.slow
def test_thirty_two_workers_on_instant_runs_go_on_beside_an_open_read_transaction(cli):
    write_function(cli, "return run.seed", "seeds: 1\ngrid: {x: [1, 2, 3, 4]}")
    cli("run", "grid.yaml")
    with contextlib.closing(sqlite3.connect(cli.results / "sweep.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        assert reader.execute("SELECT count(*) FROM sweep_runs").fetchone() == (4,)
        output = cli("run", "grid.yaml", "--workers", 32, "--min-seeds", 25).output
        reader.execute("COMMIT")
        assert reader.execute("SELECT count(*) FROM sweep_runs").fetchone() == (100,)
    assert "locked" not in output
    assert len(calls(cli)) == 100


@pytest.mark.slow
def test_a_function_resumes_from_its_own_checkpoint_with_a_whole_curve(cli):
    body = """
        saved = run.dir / "step"
        for step in range(int(saved.read_text()) + 1 if saved.exists() else 1, 5):
            run.report(step, step * 10, loss=-step)
            saved.write_text(str(step))
            if step == 2:
                os.kill(os.getpid(), signal.SIGKILL)
    """
    write_function(cli, body, "seeds: 1")
    cli("run", "grid.yaml")
    [run] = cli.export("grid", "--curves")
    assert (run["curve"], run["attempts"]) == ([[1, 10], [2, 20], [3, 30], [4, 40]], 2)
    assert cli.export("grid", "--set", "score.metric=loss")[0]["score"] == -4
    mistyped = cli("run", "grid.yaml", "--set", "score.metric=los", code=1).stderr
    assert "Did you mean score.metric: loss?" in mistyped
    assert len(calls(cli)) == 2

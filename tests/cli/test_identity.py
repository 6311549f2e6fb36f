"""Which results belong to a sweep, as code, names and folders change."""

import contextlib
import json
import shutil
import signal
import sqlite3

import pytest

from tests.cli.training import called, calls, finish, wait_for_calls, write_function

TWO = "seeds: 1\ngrid: {x: [1, 2]}\nresources: {workers: 1, retries: 0}"
RANDOM = "agent: random\nenv: CartPole-v1\nsteps: 200\nevaluation: {count: 2, episodes: 1}\nseeds: {seeds}"


def scores(cli, *args):
    return [run["score"] for run in cli.export("grid.yaml", *args)]


@pytest.mark.slow
def test_a_rerun_keeps_each_old_result_until_its_replacement_has_finished(cli):
    write_function(cli, "(run.dir / 'model').write_text('old'); return 1", TWO)
    cli("run", "grid.yaml")
    new = """
        assert not (run.dir / "model").exists()
        if run.params["x"] == 2:
            wait_until("gate")
        (run.dir / "model").write_text("new")
        return 2
    """
    write_function(cli, new, TWO)
    for command in ("run", "report"):
        output = " ".join(cli(command, "grid.yaml").stdout.split())
        assert "2 results predate a change" in output
        assert "--rerun" in output

    rerun = cli.start("run", "grid.yaml", "--rerun")
    wait_for_calls(cli, 4)
    rerun.send_signal(signal.SIGINT)
    finish(rerun, 130)
    assert scores(cli) == [2, 1]
    assert [(cli.results / run["dir"] / "model").read_text() for run in cli.export("grid")] == ["new", "old"]

    cli.write("gate", "")
    output = cli("run", "grid.yaml", "--rerun").output
    assert ("predate" in output, "unfinished rerun" in output) == (False, True)
    assert scores(cli) == [2, 2]
    assert called(cli) == [(1, 0)] * 2 + [(2, 0)] * 3
    assert len(list((cli.results / "runs").iterdir())) == 2

    write_function(cli, "raise ValueError('broken')", TWO)
    assert "ValueError: broken" in cli("run", "grid.yaml", "--rerun", code=1).stderr
    assert scores(cli) == [2, 2]


@pytest.mark.slow
def test_a_version_starts_afresh_and_clean_removes_only_what_was_left_behind(cli):
    write_function(cli, "return len(Path('calls.jsonl').read_text().splitlines())", TWO)
    cli("run", "grid.yaml")
    cli("run", "grid.yaml", "--set", "version=1.10")
    assert (scores(cli), scores(cli, "--set", "version=1.10")) == ([1, 2], [3, 4])

    assert "Nothing to remove" in cli("clean", "grid").stdout  # its file still wants the first two
    cli.write("grid.yaml", (cli.folder / "grid.yaml").read_text() + "\nversion: 1.10")
    assert "2 runs" in cli("clean", "grid", input="n\n", code=1).stdout
    assert len(cli.export("grid", "--all")) == 4
    cli("clean", "grid", input="y\n")
    assert [run["score"] for run in cli.export("grid", "--all")] == [3, 4]
    assert len(list((cli.results / "runs").iterdir())) == 2
    [listed] = cli.json("status")["sweeps"]
    assert (listed["name"], listed["runs"]["done"]) == ("grid", 2)
    assert listed["bytes"] == sum(path.stat().st_size for path in (cli.results / "runs").glob("*/*"))


@pytest.mark.slow
def test_a_second_file_cannot_claim_a_name_but_a_copied_project_goes_on(cli, tmp_path_factory):
    first = write_function(cli, "return 1", TWO)
    cli("run", "grid.yaml")
    second = cli.write("other/grid.yaml", first.read_text())
    message = cli("run", "other/grid.yaml", code=2).stderr
    assert str(first) in message
    assert str(second) in message

    copy = shutil.copytree(cli.folder, tmp_path_factory.mktemp("copy") / "project")
    assert "Nothing to train" in cli("run", "grid.yaml", cwd=copy).stderr
    cli("run", "grid", "--min-seeds", 2, cwd=copy)
    assert len(calls(cli)) == 2
    assert len((copy / "calls.jsonl").read_text().splitlines()) == 4


@pytest.mark.slow
def test_two_sweeps_at_once_train_a_shared_run_once_and_clean_spares_it(cli):
    cli.write("a.yaml", RANDOM.replace("{seeds}", "12"))
    cli.write("b.yaml", RANDOM.replace("{seeds}", "14"))
    for process in [cli.start("run", "a.yaml"), cli.start("run", "b.yaml")]:
        finish(process, 0)
    logs = [log.read_text() for log in (cli.results / "runs").glob("*/output.log")]
    assert [log.count("random on CartPole-v1") for log in logs] == [1] * 14
    before = cli.export("a")
    assert before == [run for run in cli.export("b") if run["seed"] < 12]

    cli("clean", "b", "--all", "--yes")
    assert len(list((cli.results / "runs").iterdir())) == 12
    assert cli.export("a") == before
    with contextlib.closing(sqlite3.connect(cli.results / "sweep.db")) as database, database:
        assert database.execute("SELECT study_name FROM studies").fetchall() == [("a/main/CartPole-v1",)]
        key, outcome = database.execute("SELECT key, outcome FROM sweep_runs").fetchone()
        older = json.loads(outcome)
        older["provenance"]["revision"] -= 1
        database.execute("UPDATE sweep_runs SET outcome = ? WHERE key = ?", (json.dumps(older), key))
    assert "1 result predates a fix to the agent random" in cli("status", "a").stdout

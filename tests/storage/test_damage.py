"""A damaged database or run folder, met through the API and `merge`. The way back that a message gives must work."""

import contextlib
import shutil
import sqlite3
import subprocess

import pytest
from sqlalchemy import text

import sweep
from sweep import merging
from sweep.cli import reading, upkeep
from sweep.planning.plan import open_store
from sweep.storage.folders import RunFolder, Spent
from sweep.storage.locks import writing

SWEEP = """
name: grid
command: sh -c 'echo x >> {here}/calls; echo score={x} other=7'
seeds: 1
grid: {x: [1, 2]}
score: {from: stdout, pattern: 'score=(?P<value>\\S+)'}
resources: {workers: 1}
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    (folder / "grid.yaml").write_text(SWEEP)
    sweep.run(folder / "grid.yaml", results=folder / "results", quiet=True)
    return folder


@pytest.fixture
def results(trained, tmp_path, monkeypatch):
    """A finished sweep's results folder, in the working folder."""
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "results"


def scores(found):
    return [run["score"] for run in found.runs()]


def trainings(results):
    return len((results.parent / "calls").read_text().split())


def execute(file, statement):
    with contextlib.closing(sqlite3.connect(file)) as connection, connection:
        return connection.execute(statement).fetchall()


def overwrite_table(file, table):
    [(page,)] = execute(file, f"SELECT rootpage FROM sqlite_master WHERE name = '{table}'")
    [(size,)] = execute(file, "PRAGMA page_size")
    with file.open("r+b") as database:
        database.seek((page - 1) * size)
        database.write(b"\xff" * size)


DAMAGE = {
    "garbage": lambda file: file.write_bytes(b"garbage " * 1000),
    "truncated": lambda file: file.write_bytes(file.read_bytes()[:20_000]),
    "a page": lambda file: overwrite_table(file, "sweep_runs"),
    "a cut row": lambda file: execute(file, "UPDATE sweep_runs SET outcome = substr(outcome, 1, 20)"),
    "a row of another shape": lambda file: execute(file, "UPDATE sweep_sweeps SET definition = '[]'"),
    "bytes in a row": lambda file: execute(file, "UPDATE sweep_runs SET outcome = CAST(x'ff' AS TEXT)"),
    "no version": lambda file: execute(file, "DELETE FROM sweep_schema"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_refused_with_the_files_name(results, damage):
    DAMAGE[damage](results / "sweep.db")
    for command in (sweep.load, sweep.run):
        with pytest.raises(sweep.Refused, match=f"{results}/sweep.db is damaged(.|\n)*mv "):
            command("grid.yaml")


@pytest.mark.parametrize("damage", ["a page", "a row"])
def test_damage_to_the_studies_is_named_and_the_way_back_trains_nothing(results, capsys, damage):
    if damage == "a row":
        execute(results / "sweep.db", "UPDATE trials SET state = 'COMPL'")
    else:
        overwrite_table(results / "sweep.db", "trials")
        with pytest.raises(sweep.Refused, match="is damaged"):
            reading.dashboard(0)
    sweep.run("grid.yaml", set="score.direction=minimize", quiet=True)
    subprocess.run(capsys.readouterr().err.partition("set it aside: ")[2].splitlines()[0], shell=True, check=True)
    assert scores(sweep.run("grid.yaml", quiet=True)) == [1, 2]
    assert trainings(results) == 2


@pytest.mark.slow
def test_a_missing_table_on_postgresql_is_named(tmp_path, postgres):
    with contextlib.closing(open_store(tmp_path, postgres.new_database())) as store, writing(store, "s"):
        store.database.transact(lambda connection: connection.execute(text("DROP TABLE sweep_runs")))
        with pytest.raises(sweep.Refused, match=r"postgresql://.* is damaged.*sweep_runs.*\nRestore it"):
            store.keys()


@pytest.mark.parametrize("content", ["", "[]", "null", '{"seconds": "many"}', "\0\0\0"])
def test_a_damaged_small_file_counts_as_absent_and_is_listed(tmp_path, content):
    files = [tmp_path / name for name in ("outcome.json", "stopped.json", "spent.json")]
    for file in files:
        file.write_text(content)
    folder = RunFolder(tmp_path)
    assert (folder.outcome(), folder.spent(), folder.damaged_files()) == (None, Spent(), files)


def test_a_run_trains_past_its_damaged_files_and_says_so(results, capsys):
    folder = next(results.glob("runs/*"))
    (results / "sweep.db").unlink()
    for name in ("outcome.json", "spent.json"):
        (folder / name).write_text("")
    assert scores(sweep.run("grid.yaml")) == [1, 2]
    assert f"{folder}/spent.json is damaged" in capsys.readouterr().err
    assert trainings(results) == 3


def test_a_deleted_run_folder_is_named_and_costs_no_score(results):
    folder = results / sweep.load("grid.yaml").runs()[0]["dir"]
    folder.rename("aside")
    with pytest.raises(sweep.Refused, match=f"no folder {folder}: it was deleted"):
        reading.logs(folder.name)
    other = r"score.pattern='other=(?P<value>\S+)'"
    assert f"{folder} is gone" in sweep.run("grid.yaml", set=other, quiet=True).runs()[0]["error"]
    assert scores(sweep.load("grid.yaml")) == [1, 2]
    shutil.move("aside", folder)
    assert scores(sweep.load("grid.yaml", set=other)) == [7, 7]


@pytest.mark.parametrize("database", ["lost", "empty", "without rows"])
def test_merge_takes_runs_from_outcome_files(results, database, capsys):
    laptop = shutil.copytree(results, results.parent / "laptop")
    shutil.rmtree(results / "runs")
    execute(results / "sweep.db", "DELETE FROM sweep_runs")
    if database == "without rows":
        execute(laptop / "sweep.db", "DELETE FROM sweep_runs")
    else:
        (laptop / "sweep.db").unlink()
    if database == "empty":  # as an earlier release left it, with all else in sweep.db-wal
        execute(laptop / "sweep.db", "PRAGMA journal_mode=wal")
    upkeep.merge("laptop")
    assert "2 runs added" in capsys.readouterr().out
    upkeep.merge("laptop")
    assert "Nothing was merged: every result was here already." in capsys.readouterr().out
    assert database != "empty" or (laptop / "sweep.db").stat().st_size == 4096
    shutil.rmtree(results / "runs")
    assert scores(sweep.load("grid.yaml")) == [1, 2]


def test_merge_says_what_could_not_come_and_what_waits_for_its_sweep(results, capsys):
    def merge(target):
        warnings = []
        merged = list(merging.merge(open_store(results, None), open_store(target, None), warnings.append))
        return [each.added for each in merged], "\n".join(warnings)

    first, second = (results / run["dir"] for run in sweep.load("grid.yaml").runs())
    first.rename("aside")
    added, warnings = merge("one")
    assert added == [2]
    assert warnings.startswith(f"There is no folder {first}")

    shutil.move("aside", first)
    (results / "sweep.db").unlink()
    (second / "outcome.json").write_text("")
    added, warnings = merge("two")
    assert added == [1]
    assert f"{second}/outcome.json is damaged" in warnings
    assert "1 run that no stored sweep uses yet" in warnings
    assert scores(sweep.load("grid.yaml", results="two")) == [1, None]

    shutil.rmtree(first)
    upkeep.merge("results", results="three")
    assert "Nothing was merged: there is no result in" in capsys.readouterr().out

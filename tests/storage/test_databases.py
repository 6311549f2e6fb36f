"""The contract that both kinds of database keep."""

import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from sweep import views
from sweep.cli import main
from sweep.model import Curve, Failure, Outcome, Provenance, Run, Scoring, Trainer
from sweep.search_spaces.problems import Refused
from sweep.storage import migrations, sqlite, tables
from sweep.storage.connecting import connect
from sweep.storage.database import SCHEMA_VERSION, VERSION_TABLE
from sweep.storage.decisions import Epoch
from sweep.storage.locks import sweep_lock_name, writing
from sweep.storage.store import Store, StoredSweep
from tests.driver import wait_for
from tests.servers import SECRET

NAME = "it's; DROP TABLE é %s {x}"
HOLD = """
import sys, pathlib
from sweep.storage.connecting import connect
from sweep.storage.locks import writing
from sweep.storage.store import Store
with writing(Store(connect(pathlib.Path(sys.argv[1]), sys.argv[2])), sys.argv[3]):
    print("held", flush=True)
    sys.stdin.read()
"""


def run(seed):
    return Run(Trainer("command", "x {args}", {"style": "tyro"}), {"a": [1, 1.0, "\0"]}, {"a": 1}, None, seed, None)


def hold(folder, url, name):
    command = [sys.executable, "-c", HOLD, folder, url, name]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_reading_creates_nothing(store):
    assert (store.sweeps(), store.outcomes(["0" * 32]), store.members(NAME)) == ({}, {}, {})
    assert not store.database.exists()


def test_the_migrations_lead_to_todays_tables(store):
    with writing(store, NAME), store.database.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == SCHEMA_VERSION
    assert ScriptDirectory(migrations.__path__[0]).get_current_head() == SCHEMA_VERSION


def test_what_is_written_is_read_back_and_writing_twice_changes_nothing(store):
    outcome = Outcome(
        "finished", {"é": Curve((1, 2.5), (0.1, -math.inf))}, 1e-300, provenance=Provenance("f", {"a": "1"})
    )
    failed = Outcome("failed", failure=Failure("exit", "it's \0 broken", "tail"))
    rows = [(run(seed), failed if seed == 0 else outcome) for seed in range(1200)]
    members = {each.key: "c" * 32 for each, _ in rows}
    with writing(store, NAME):
        for _ in range(2):
            store.save_sweep(StoredSweep(NAME, {"seeds": 3}))
            store.record(NAME, rows, members)
            store.save_log(NAME, "s", (Epoch("settings", Scoring(), 2, (30,)),))
        store.mark(NAME, running={"k": [1, 2, 3]}, rerun_token="g")
    assert store.outcomes(members) == {each.key: outcome for each, outcome in rows}
    assert store.runs(members) == {each.key: each for each, _ in rows}
    assert store.members(NAME) == members
    assert store.logs(NAME) == {"s": (Epoch("settings", Scoring(), 2, (30,)),)}
    assert (store.activity(NAME).running, store.activity(NAME).rerun_token) == ({"k": [1, 2, 3]}, "g")
    assert store.keys("%") == []

    store.forget(NAME, members, list(members)[1:])
    store.delete_sweep(NAME)
    assert (store.sweeps(), store.members(NAME), store.keys()) == ({}, {}, [run(0).key])


def test_a_sweep_has_one_writer_until_that_process_dies(store, url, tmp_path):
    with hold(tmp_path, url, NAME) as holder:
        assert holder.stdout.readline() == "held\n"
        assert store.database.is_locked(sweep_lock_name(NAME))
        with pytest.raises(Refused, match="already running"), writing(store, NAME):
            pass
        with writing(store, "another"):
            holder.kill()
    wait_for(lambda: not store.database.is_locked(sweep_lock_name(NAME)))


def test_a_writer_waits_for_a_repair_of_the_studies_which_gives_way(store, monkeypatch):
    order, writers = [], []

    def write():
        with writing(store, "s"):
            order.append("written")

    def repair(view, results, stop):
        assert not stop()
        writers.append(pool.submit(write))
        wait_for(stop)
        order.append("given way")
        return []

    with writing(store, "s"):
        store.save_sweep(StoredSweep("s", {"name": "s", "function": "f.py:f"}))
        monkeypatch.setattr(views.StudyView, "finish", repair)
        assert list(views.catch_up(store)) == []
    with ThreadPoolExecutor(1) as pool:
        list(views.catch_up(store))
    writers[0].result()
    assert order == ["given way", "written"]


def test_a_damaged_table_is_explained(tmp_path, monkeypatch, capsys):
    store = Store(connect(tmp_path, None))
    with writing(store, NAME), store.database.engine.begin() as connection:
        connection.execute(text("DROP TABLE sweep_sweeps"))
    monkeypatch.setattr(sys, "argv", ["sweep", "status", "--results", str(tmp_path)])
    with pytest.raises(SystemExit, match="1"):
        main()
    assert f"{tmp_path}/sweep.db is damaged: no such table: sweep_sweeps.\n" in capsys.readouterr().err


def test_processes_can_create_the_tables_at_the_same_moment(url, tmp_path):
    holders = [hold(tmp_path, url, f"sweep {number}") for number in range(3)]
    assert [holder.communicate()[0] for holder in holders] == ["held\n"] * 3


def test_a_newer_format_is_refused(store, url, tmp_path):
    with writing(store, NAME), store.database.engine.begin() as connection:
        connection.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '999'"))
    with pytest.raises(Refused, match="newer rl-sweep") as refusal:
        Store(connect(tmp_path, url))
    assert SECRET not in str(refusal.value)


@pytest.mark.slow
def test_the_advisory_lock_holds_across_folders_and_a_restart(postgres, tmp_path):
    url = postgres.new_database()
    with hold(tmp_path / "elsewhere", url, NAME) as holder:
        assert holder.stdout.readline() == "held\n"
        postgres.crash()
        postgres.start()
        store = Store(connect(tmp_path, url))
        wait_for(lambda: store.database.is_locked(sweep_lock_name(NAME)))
        with pytest.raises(Refused, match="already running"), writing(store, NAME):
            pass
    store.close()


def test_sqlite_leaves_its_write_ahead_log_on_a_network_file_system(tmp_path, monkeypatch):
    def journal():
        store = Store(connect(tmp_path, None))
        with writing(store, NAME):
            mode = store.database.transact(lambda connection: connection.scalar(text("PRAGMA journal_mode")))
        store.close()
        return mode

    assert sqlite.file_system(sqlite.Path("/proc/self/status")) == "proc"
    assert journal() == "wal"
    monkeypatch.setattr(sqlite, "file_system", lambda path: "nfs4")
    assert journal() == "delete"


def test_a_file_that_is_no_database_is_refused_and_left_alone(tmp_path):
    (tmp_path / "sweep.db").write_text("my notes " * 100)
    with pytest.raises(Refused, match="not a database"):
        Store(connect(tmp_path, None))
    assert (tmp_path / "sweep.db").read_text() == "my notes " * 100


@pytest.mark.parametrize(
    "url", ["postgresql://me:p@s3cr3t?x@db/s", "postgresql://me@db:1/s?password=p@s3cr3t", "s3cr3t"]
)
def test_a_malformed_url_is_refused_without_being_quoted(url, tmp_path):
    with pytest.raises(Refused) as refusal:
        connect(tmp_path, url)
    assert SECRET not in str(refusal.value)

"""From stored format 1, whose rows hold whole curves as JSON. tests/compatibility has a real folder of it."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from dataclasses import asdict

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import inspect, select, text

from sweep import merging
from sweep.model import Outcome
from sweep.storage import tables
from sweep.storage.connecting import connect
from sweep.storage.database import SCHEMA_VERSION, DatabaseDamaged
from sweep.storage.records import encode
from sweep.storage.store import Store, StoredSweep
from tests.storage.recording import noisy, run

OUTCOMES = [noisy(3000, 2), Outcome("finished", value=1.0), *(noisy(20, 2, seed) for seed in range(2, 25))]
STORED = {run(seed).key: outcome for seed, outcome in enumerate(OUTCOMES)}
DIE_HALF_WAY = """
import itertools, os, pathlib, signal, sys
from sweep.storage import rows
from sweep.storage.connecting import connect
from sweep.storage.store import Store

calls, convert = itertools.count(), rows.to_row
rows.to_row = lambda *a, **k: convert(*a, **k) if next(calls) < 15 else os.kill(os.getpid(), signal.SIGKILL)
Store(connect(pathlib.Path(sys.argv[1]), sys.argv[2])).create()
"""


@pytest.fixture
def old(url, tmp_path):
    """A database in format 1."""
    with contextlib.closing(connect(tmp_path, url)) as database:
        with database.engine.begin() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "sweep.storage:migrations")
            command.upgrade(config, "1")
            for seed, outcome in enumerate(OUTCOMES):
                row = {"key": run(seed).key, "run": encode(run(seed)), "outcome": json.dumps(asdict(outcome))}
                connection.execute(tables.runs.insert(), row)
                connection.execute(tables.members.insert(), {"sweep": "long", "key": row["key"], "config": "c"})
            connection.execute(tables.sweeps.insert(), {"name": "long", "definition": encode(StoredSweep("long", {}))})
        yield database


def contents(database):
    with database.engine.connect() as connection:
        rows = dict(connection.execute(select(tables.runs.c.key, tables.runs.c.outcome)).all())
        return connection.scalar(text("SELECT * FROM sweep_schema")), inspect(connection).get_table_names(), rows


def read(folder, url, keys=STORED):
    """The outcomes with their curves read in."""
    with contextlib.closing(Store(connect(folder, url))) as store:
        return {
            key: Outcome(**vars(each) | {"metrics": dict(each.metrics)}) for key, each in store.outcomes(keys).items()
        }


def test_a_killed_migration_changes_nothing_and_the_next_one_keeps_every_point(old, url, tmp_path):
    before = contents(old)
    assert subprocess.run([sys.executable, "-c", DIE_HALF_WAY, tmp_path, url]).returncode == -signal.SIGKILL
    assert contents(old) == before
    assert read(tmp_path, url) == STORED
    version, _, rows = contents(old)
    assert version == SCHEMA_VERSION
    assert len(rows[run(0).key]) < 2000 < len(before[2][run(0).key])


def test_a_damaged_row_does_not_hold_up_the_others(old, url, tmp_path):
    damage = tables.runs.update().where(tables.runs.c.key == run(3).key).values(outcome="{")
    old.transact(lambda connection: connection.execute(damage))
    assert read(tmp_path, url, [run(0).key]) == {run(0).key: OUTCOMES[0]}
    assert old.is_current()
    with pytest.raises(DatabaseDamaged, match=run(3).key):
        read(tmp_path, url)


def test_a_database_that_cannot_be_written_to_is_read_as_it_is(old, url, tmp_path, monkeypatch):
    before = contents(old)
    if url.startswith("sqlite"):
        monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)  # no mode would stop root
    else:
        url += "?options=-c%20default_transaction_read_only%3Don"
    assert read(tmp_path, url) == STORED
    assert contents(old) == before


def test_merge_leaves_its_source_in_format_1(old, url, tmp_path):
    before, new = contents(old), tmp_path / "new"
    with (
        contextlib.closing(Store(connect(new, url))) as source,
        contextlib.closing(Store(connect(new, None))) as target,
    ):
        assert [merged.added for merged in merging.merge(source, target, pytest.fail)] == [len(STORED)]
    assert read(new, None) == STORED
    assert contents(old) == before

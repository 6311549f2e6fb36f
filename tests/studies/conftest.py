import sqlite3
from contextlib import closing

import pytest

from tests.studies.making import Shelf


@pytest.fixture
def shelf(tmp_path):
    with closing(sqlite3.connect(tmp_path / "sweep.db")) as connection:
        connection.execute("PRAGMA journal_mode=WAL")
    with closing(Shelf(f"sqlite:///{tmp_path}/sweep.db")) as shelf:
        yield shelf

import sqlite3
from contextlib import closing

import pytest

from tests.studies.making import Shelf


@pytest.fixture(scope="session")
def sqlite_shelf(tmp_path_factory):
    path = tmp_path_factory.mktemp("studies") / "sweep.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode=WAL")
    with closing(Shelf(f"sqlite:///{path}")) as shelf:
        yield shelf


@pytest.fixture(scope="session")
def postgres_shelf(postgres):
    with closing(Shelf(postgres.new_database())) as shelf:
        yield shelf


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def shelf(request):
    """A database with no studies, of each kind."""
    shelf = request.getfixturevalue(f"{request.param}_shelf")
    yield shelf
    shelf.clear()

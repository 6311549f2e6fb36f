import pytest

from sweep.storage.connecting import connect
from sweep.storage.store import Store


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/sweep.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def store(url, tmp_path):
    store = Store(connect(tmp_path, url))
    yield store
    store.close()

import pytest

from sweep.agents.environments import building
from tests.agents.environments.driving import make


@pytest.fixture
def built(monkeypatch):
    """Makes the training environments from a function of the test's own."""

    def build(factory, **options):
        monkeypatch.setattr(building, "create", lambda *_, **__: factory())
        return make("mine:make", **options)

    return build

import shutil

import joblib
import pytest

from tests.driver import Cli
from tests.servers import Dask, Postgres, one_node_slurm


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return joblib.cpu_count() + 1  # one more, since many tests wait for a server or a signal


@pytest.fixture
def cli(tmp_path):
    """The real `sweep` command, in an empty folder."""
    driver = Cli(tmp_path)
    yield driver
    driver.close()


@pytest.fixture
def browser_page():
    """A page in the system's Chromium; `errors` collects its console errors and uncaught exceptions."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page()
        page.errors = []
        page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        yield page
        browser.close()


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture
def dask(cli, tmp_path_factory):
    """A Dask scheduler with no workers yet."""
    return Dask(cli, tmp_path_factory.mktemp("dask"))


@pytest.fixture
def slurm(cli):
    with one_node_slurm(cli) as ask:
        yield ask

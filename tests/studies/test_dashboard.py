"""The studies as a user meets them: through `sweep run`, in optuna-dashboard, in a browser."""

import json
import re
import signal
import socket
import subprocess
import sys
from contextlib import closing, nullcontext
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

from sweep.search_spaces.problems import Refused
from sweep.studies.dashboard import serve
from tests.driver import wait_for
from tests.studies.making import Shelf

TRAIN = """
    import json, time
    from pathlib import Path

    def train(run):
        with open("calls", "a") as calls:
            print(json.dumps([run.params, run.seed]), file=calls)
        while Path("hold").exists():
            time.sleep(0.05)
        score = sum(run.params.get("net", [])) * run.params.get("lr", 1) + run.seed
        for step in (10, 20, 30):
            run.report(step, score * step / 30)
"""
MARKUP = "<b>bold</b> & <a href='x'>link</a>"


@pytest.fixture
def run(cli):
    """Runs a sweep with these keys, and returns the calls that its function got."""
    cli.write("train.py", TRAIN)

    def run(**keys):
        calls = cli.write("calls", "")
        cli.write("demo.yaml", json.dumps({"function": "train.py:train", **keys}))
        cli("run", "demo.yaml")
        return [tuple(json.loads(line)) for line in calls.read_text().splitlines()]

    return run


def shelf_of(cli):
    return closing(Shelf(f"sqlite:///{cli.results}/sweep.db"))


def listening(process):
    def addresses():
        assert process.poll() is None
        return [c.laddr for c in psutil.Process(process.pid).net_connections() if c.status == psutil.CONN_LISTEN]

    (address,) = wait_for(addresses, "the dashboard to listen")
    return address


def fetch(url):
    with build_opener(ProxyHandler({})).open(url) as response:
        return json.load(response)


def test_the_study_follows_edits_of_the_grid_and_the_seeds_and_only_new_runs_execute(cli, run):
    """Scenarios of optuna/optuna#905 and #2328, and guildai/guildai#251."""

    def cells(grid):
        return [
            {"net": net, "lr": lr, "noise": noise}
            for net in grid["net"]
            for lr in grid["lr"]
            for noise in grid["noise"]
        ]

    def check(calls, wanted, grid, seeds):
        assert len(calls) == len(wanted) and all(call in calls for call in wanted)
        with shelf_of(cli) as shelf:
            assert shelf.names() == ["demo/main"]
            trials = shelf.study().trials
        shown = [cell | {"net": str(cell["net"])} for cell in cells(grid)]
        trials.sort(key=lambda trial: shown.index(trial.params))
        assert [trial.params for trial in trials] == shown
        for trial, cell in zip(trials, cells(grid), strict=True):
            scores = {str(seed): sum(cell["net"]) * cell["lr"] + seed for seed in range(seeds)}
            assert trial.user_attrs["scores"] == scores
            assert trial.value == trial.intermediate_values[30] == sum(scores.values()) / seeds

    first = {"net": [[64, 64], [256]], "lr": [1, 2], "noise": ["ou", "none"]}
    check(run(grid=first, seeds=3), [(cell, seed) for cell in cells(first) for seed in range(3)], first, 3)

    edited = first | {"lr": [2, 0.5], "noise": ["ou", "levy"]}
    new = [(cell, seed) for cell in cells(edited) if cell not in cells(first) for seed in range(3)]
    check(run(grid=edited, seeds=3), new, edited, 3)

    check(run(grid=edited, seeds=5), [(cell, seed) for cell in cells(edited) for seed in (3, 4)], edited, 5)


def test_the_dashboard_lists_the_study_with_its_trials_and_draws_its_stability(cli, run, browser_page):
    run(grid={"net": [[64, 64], [256]]}, configs=[{"lr": 0.01, "label": MARKUP}, {"lr": 0.1}], seeds=3)
    dashboard, page = cli.start("dashboard", "--port", 0), browser_page
    url = dashboard.stdout.readline().split()[-1]
    assert url == "http://{}:{}/".format(*listening(dashboard))
    assert url.startswith("http://127.0.0.1:")
    page.set_default_timeout(60_000)

    page.goto(url)
    page.get_by_text("demo/main").click()
    figure = page.locator("[id$=stability]")
    figure.locator(".point").first.wait_for()
    assert figure.locator(".point").count() >= 4 * 3
    assert "<b>bold</b>" in figure.text_content()
    assert figure.locator("a[*|href]:not(.modebar-btn)").count() == 0
    page.get_by_text("Params = [lr: 0.1, net: [256]]").wait_for()

    page.locator("a[href$='/trials']").click()
    trials = page.get_by_role("listitem").filter(has_text=re.compile(r"Trial \d"))
    trials.first.wait_for()
    assert ["Complete" in text for text in trials.all_inner_texts()] == [True] * 4
    assert "[64, 64]" in page.locator("main").inner_text()
    assert page.errors == []

    dashboard.send_signal(signal.SIGINT)
    assert "Traceback" not in dashboard.communicate()[1]


@pytest.mark.slow
def test_plain_optuna_dashboard_shows_a_search_and_a_study_deleted_there_comes_back(cli, run):
    search = {"space": {"lr": {"low": 0.01, "high": 10, "log": True}, "net": [[8], [8, 8]]}, "budget": 30}
    run(search=search)
    (ranking,) = cli.json("report", "demo.yaml")["groups"]
    command = [Path(sys.executable).with_name("optuna-dashboard"), "sqlite:///results/sweep.db", "--port", "0"]
    with subprocess.Popen(command, cwd=cli.folder, env=cli.env, stderr=subprocess.DEVNULL) as dashboard:
        try:
            api = "http://{}:{}/api/studies".format(*listening(dashboard))
            (summary,) = fetch(api)["study_summaries"]
            study = fetch(f"{api}/{summary['study_id']}")
        finally:
            dashboard.kill()

    def config(trial):
        return next(attribute["value"] for attribute in trial["user_attrs"] if attribute["key"] == "config")

    means = {entry["config"]: entry["mean"] for entry in ranking["configs"]}
    assert {config(trial): trial["values"][0] for trial in study["trials"]} == pytest.approx(means)
    assert sum(trial["state"] == "Complete" for trial in study["trials"]) > 0.7 * len(means)
    assert config(study["best_trials"][0]) == ranking["leader"]
    figures = {figure["id"]: json.loads(figure["graph_object"]) for figure in study["plotly_graph_objects"]}
    assert figures.keys() == {"stability", "importance"}
    assert figures["importance"]["layout"]["yaxis"]["ticktext"][0] == "lr"

    with shelf_of(cli) as shelf:
        shelf.clear()
        assert run(search=search) == []
        assert len(shelf.rows()) == len(means)


def test_a_busy_port_is_refused_with_the_cure(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(Refused, match=f"Port {port} is in use.*--port 0"):
            serve(f"sqlite:///{tmp_path}/sweep.db", nullcontext(), port, print)

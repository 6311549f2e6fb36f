import json
import signal
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from sweep.planning.plan import Selection, make_plan, open_store
from sweep.search_spaces.problems import Refused
from sweep.watch.allowance import MOST_SAVED, Allowance
from sweep.watch.folder import WatchedFolder
from sweep.watch.watched import WatchedSweep
from tests.driver import wait_for

ARCHIVES = sorted((Path(__file__).parents[1] / "compatibility").glob("*.tar.gz"))
SCRIPT = """
    import pathlib, time
    for step in (1, 2, 3):
        print(f"step {step} score {10 * step}", flush=True)
        while not pathlib.Path(__file__).with_name(f"gate{step}").exists():
            time.sleep(0.01)
"""


def ids(watched):
    return [f"{group}-{key}" for key, group, *_ in json.loads(watched.run_table())["runs"]]


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_every_kind_of_stored_run_is_served_and_the_database_is_left_as_it_was(archive, tmp_path):
    def contents():
        with closing(sqlite3.connect(tmp_path / "results" / "sweep.db")) as connection:
            return list(connection.iterdump())

    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    before, folder = contents(), WatchedFolder(lambda: open_store(tmp_path / "results", None))
    assert {"kept", "elsewhere"} <= folder.overviews().keys()
    for name in ("kept", "elsewhere"):
        watched = folder.sweep(name)
        assert f'data-live="{watched.state()["page"]}"' in watched.page()
        with_curves = {each for each in ids(watched) if "return" in watched.details(each)["curves"]}
        assert watched.curves("return", ids(watched))["curves"].keys() == with_curves
        assert with_curves or name == "elsewhere"
    assert contents() == before


@pytest.mark.slow
def test_a_scripts_curve_grows_and_an_edit_of_the_file_is_followed(cli):
    cli.write("script.py", SCRIPT)
    pattern = r"step (?P<step>\d+) score (?P<value>\d+)"
    text = f"command: python script.py --seed {{seed}}\nscore: {{from: stdout, pattern: '{pattern}'}}\n"
    file = cli.write("grid.yaml", f"{text}seeds: 1")
    watched = WatchedSweep(lambda: make_plan(Selection(file, cli.results)))
    cli.start("run", "grid.yaml")

    def values():
        watched.state()
        return [values for _, values in watched.curves("return", ids(watched))["curves"].values()]

    wait_for(lambda: values() == [[10]])
    cli.write("gate1", "")
    wait_for(lambda: values() == [[10, 20]])
    cli.write("grid.yaml", f"{text}seds: 2")
    with pytest.raises(Refused, match="seds"):
        watched.state()
    cli.write("grid.yaml", f"{text}seeds: 2")
    assert "2 runs" in watched.state()["progress"]


def test_an_interrupted_rerun_is_unfinished_everywhere_and_a_stop_in_it_can_be_seen(cli):
    waiting = "while run.seed and os.path.exists('hold'): time.sleep(0.01)"
    cli.write("train.py", f"import os, time\ndef train(run):\n    {waiting}\n    return 1")
    file = cli.write("grid.yaml", "function: train.py:train\nseeds: 3")
    cli("run", "grid.yaml", "--workers", 1)
    watched = WatchedSweep(lambda: make_plan(Selection(file, cli.results)))
    hold, coordinator = cli.write("hold", ""), cli.start("run", "grid.yaml", "--rerun", "--workers", 1)
    wait_for(lambda: "1 done" in watched.state()["progress"] and ids(watched)[1][2:] in watched.state()["running"])
    assert watched.state()["status"]["share"] == pytest.approx(1 / 3)
    watched.stop(second := ids(watched)[1], undo=False)
    assert watched.state()["stopped"] == [second[2:]]
    coordinator.send_signal(signal.SIGINT)
    assert "Interrupted with 1 of 3 runs finished" in coordinator.communicate()[1]
    status = watched.state()["status"]
    assert (status["kind"], status["command"].endswith(" --rerun")) == ("gone", True)
    notice = "the old results of 2 runs are still shown"
    for text in (watched.page(), cli("status", "grid.yaml").output, (cli.results / "grid.html").read_text()):
        assert notice in text
    hold.unlink()
    assert f"leaves out the stopped runs: {second[2:10]}" in cli("run", "grid.yaml", "--rerun", "--workers", 1).output
    assert watched.state()["status"]["text"] == "Finished."
    assert "other settings" not in watched.page()
    other = WatchedSweep(lambda: make_plan(Selection(file, cli.results, sets=["seeds=4"])))
    assert "last run with other settings" in other.page()


def test_a_job_that_overspends_waits_until_it_has_earned_that_back(monkeypatch):
    clock = {"wall": 0.0, "cpu": 0.0}
    monkeypatch.setattr("time.monotonic", lambda: clock["wall"])
    monkeypatch.setattr("time.thread_time", lambda: clock["cpu"])
    allowance, allowed = Allowance(0.1), []
    clock["wall"] = 1000  # a long rest earns no more than MOST_SAVED
    with allowance.spending():
        clock["cpu"] = MOST_SAVED + 2
    for clock["wall"] in (1019, 1021):
        allowed.append(allowance.allows)
    assert allowed == [False, True]

"""One open tab of the dashboard, while a sweep runs, is killed, resumed and rerun."""

import json
import re
from contextlib import closing

import pytest

from tests.driver import wait_for
from tests.studies.making import Shelf

# A run reports half of its curve, and then waits for a file named after its `lr`.
TRAIN = """
    import time
    from pathlib import Path

    def train(run):
        lr, wide = run.params["lr"], run.params["wide"]
        for step in (10, 20, 30, 40):
            while step == 30 and Path(FOLDER, f"hold-{lr}").exists():
                time.sleep(0.05)
            if (lr, wide) == (1, 1):
                raise MemoryError("no room")
            run.report(step, (OFFSET + 10 * lr + wide + run.seed) * step / 40)
"""
SWEEP = {"function": "train.py:train", "steps": 40, "grid": {"lr": [1, 2, 3], "wide": [1, 2]}, "seeds": 2}
PLOTTED = "id => document.getElementById(id)?.data ?? []"


def write_sweep(cli, offset=0, **keys):
    cli.write("train.py", TRAIN.replace("FOLDER", repr(str(cli.folder))).replace("OFFSET", str(offset)))
    cli.write("demo.yaml", json.dumps(SWEEP | keys))


def listed(page):
    """The state of each trial in the dashboard's list."""
    rows = page.get_by_role("listitem").filter(has_text=re.compile(r"Trial \d")).all_inner_texts()
    return [re.search("Complete|Pruned|Fail|Running|Waiting", row)[0] for row in rows]


def plotted(page, id):
    return wait_for(lambda: page.evaluate(PLOTTED, id), f"the plot {id}")


@pytest.mark.slow
@pytest.mark.parametrize("place", ["local", "postgres and dask"])
def test_an_open_tab_follows_a_sweep_that_runs_is_killed_and_resumes(cli, browser_page, place, request):
    page, storage, placement = browser_page, [], ["--workers", 1]
    page.set_default_timeout(120_000)
    if place != "local":
        storage = ["--storage", request.getfixturevalue("postgres").new_database()]
        (dask := request.getfixturevalue("dask")).add_worker()
        placement = ["--scheduler", dask.address]
    write_sweep(cli)
    hold = cli.write("hold-2", "")
    coordinator = cli.start("run", "demo.yaml", *storage, *placement)
    wait_for(lambda: len(list(cli.results.glob("runs/*"))) >= 5 or coordinator.poll(), "the run that waits")
    assert coordinator.poll() is None, coordinator.communicate()
    url = cli.start("dashboard", "--port", 0, *storage).stdout.readline().split()[-1]
    wait_for(lambda: page.request.get(f"{url}api/studies").json()["study_summaries"], "the study")
    page.goto(url)
    page.get_by_text("demo/main").click()
    page.locator("a[href$='/trials']").click()

    wait_for(
        lambda: listed(page) == ["Complete", "Running", "Fail", "Waiting", "Waiting", "Waiting"], "a running trial"
    )
    page.get_by_text("Trial 1", exact=True).click()
    page.get_by_text(re.compile(r"0 of 2 runs had ended. Seed \d \(run \w+\) was at step 20 of 40")).wait_for()

    coordinator.kill()
    coordinator.communicate()
    wait_for(lambda: listed(page) == ["Complete", "Waiting", "Fail", "Waiting", "Waiting", "Waiting"], "no running one")

    hold.unlink()
    assert "rebuilt" not in cli("run", "demo.yaml", *storage, *placement, code=1).output
    wait_for(lambda: listed(page) == ["Complete"] * 5 + ["Fail"], "the end")

    page.locator("a[href$='/analytics']").click()
    contour = plotted(page, "graph-contour")[0]
    drawn = {
        (x, y): z
        for y, row in zip(contour["y"], contour["z"], strict=True)
        for x, z in zip(contour["x"], row, strict=True)
        if z
    }
    assert drawn == {(lr, wide): 10 * lr + wide + 0.5 for lr in (1, 2, 3) for wide in (1, 2) if (lr, wide) != (1, 1)}
    assert page.errors == []


def test_a_rerun_never_shows_old_and_new_code_together(cli):
    write_sweep(cli, grid={"lr": [2, 3], "wide": [2]})
    cli("run", "demo.yaml", "--workers", 1)
    write_sweep(cli, offset=-100, grid={"lr": [2, 3], "wide": [2]})
    code = (cli.folder / "train.py").read_text()
    cli.write("train.py", code.replace("step == 30 and", "step == 30 and run.seed == 1 and"))
    hold = cli.write("hold-2", "")
    with closing(Shelf(f"sqlite:///{cli.results}/sweep.db")) as shelf:

        def trials():
            try:
                return [(trial.state.name, trial.value, trial.intermediate_values) for trial in shelf.study().trials]
            except KeyError:  # it is being rebuilt
                return []

        coordinator = cli.start("run", "demo.yaml", "--rerun", "--workers", 1)
        training = ("RUNNING", None, {10: -77.5 / 4, 20: -77.5 / 2, 30: -78 * 3 / 4, 40: -78})
        wait_for(lambda: training in trials(), "the new code's curve")
        assert trials() == [training, ("WAITING", None, {})]
        coordinator.kill()
        assert "go back to the list of studies" in coordinator.communicate()[1]
        assert cli.start("dashboard", "--port", 0).stdout.readline().startswith("Dashboard")
        assert trials() == [("WAITING", None, {})] * 2
        hold.unlink()
        cli("run", "demo.yaml", "--rerun", "--workers", 1)
        assert sorted(value for _, value, _ in trials()) == [-77.5, -67.5]

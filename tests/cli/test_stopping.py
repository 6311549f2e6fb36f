"""`sweep stop` and `sweep status` from another terminal, while a sweep runs and after."""

import pytest

from tests.cli.training import called, finish, states, write_function
from tests.driver import wait_for

BODY = """
    x = run.params["x"]
    for step in range(1, 11):
        run.report(step, 100 * x + step + run.seed / 10, loss=-step)
        if x == 3 and step == 4:
            wait_until("gate")
"""
GRID = "steps: 10\nseeds: 2\nresources: {workers: 1}\ngrid: {x: [3, 1, 2]}"


def running(cli):
    return [run for run in cli.json("status", "grid.yaml")["running"] if run["step"] == 4]


@pytest.mark.slow
def test_a_running_run_is_seen_and_stopped_and_goes_on_after_undo(cli):
    write_function(cli, BODY, GRID)
    process = cli.start("run", "grid.yaml")
    [first] = wait_for(lambda: running(cli))
    assert (first["steps"], first["score"], first["seconds_left"] > 0) == (10, 304, True)
    assert "step 4 of 10, latest score 304, about" in cli("status", "grid.yaml").stdout
    assert cli.export("grid.yaml", "--metric", "loss")[0]["curve"] == [[1, -1], [2, -2], [3, -3], [4, -4]]

    assert "stopped 2 runs" in cli("stop", first["key"][:8], "--config").stdout
    assert "x=2 leads" in finish(process, 0)
    assert called(cli) == [(1, 0), (1, 1), (2, 0), (2, 1), (3, 0)]
    stopped = cli.export("grid.yaml", "--curves")[0]
    assert (stopped["state"], stopped["error"], len(stopped["curve"])) == ("stopped", None, 4)

    assert "Add --config" in cli("stop", first["key"], "--undo", code=2).stderr
    cli("stop", first["key"], "--config", "--undo")
    cli("stop", first["key"])  # now that nothing runs
    cli.write("gate", "")
    assert "Trained 1 run." in cli("run", "grid.yaml").stderr
    assert states(cli) == {"total": 6, "done": 5, "stopped": 1}
    assert "has finished" in cli("stop", cli.export("grid.yaml")[1]["key"], code=2).stderr

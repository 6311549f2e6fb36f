"""A run's metrics can be seen while it trains, and one run can be withdrawn."""

import sys

import pytest

from sweep.execution.events import Advanced, Finished, Started, Withdrawn
from sweep.trainers.sources import Source
from tests.driver import wait_for

FUNCTION = """
    from waiting import wait_for

    def train(run):
        saved = run.dir / "checkpoint"
        for step in range(int(saved.read_text()) + 10 if saved.exists() else 10, 50, 10):
            saved.write_text(str(step))
            run.report(step, 2 * step, loss=-step)
            if step == 20:
                wait_for("gate")
"""
SCRIPT = """
    import json, sys
    from waiting import wait_for

    def log(step):
        print(f"step={step} return={2 * step}")
        with open(f"{sys.argv[1]}/log.jsonl", "a") as file:
            print(json.dumps({"step": step, "return": 2 * step}), file=file)

    log(10), log(20)
    print("step=30 return=6", end="", flush=True)
    wait_for("gate")
    print("0")
    sys.exit(1)
"""
PRINTED = Source("stdout", r"step=(?P<step>\d+) return=(?P<value>\S+)")


def test_a_withdrawn_run_keeps_its_curve_and_can_go_on(bench, start):
    bench.write("train.py", FUNCTION)
    start()
    running, queued, other = (bench.task("function", "train.py:train", seed=seed) for seed in range(3))
    for task in (running, queued, other):
        bench.executor.submit([task])
    assert bench.wait(Advanced, running, lambda event: event.step == 20).value == 40
    assert wait_for(lambda: bench.so_far(running))["loss"].values == (-10, -20)

    for task in (queued, running):
        bench.executor.withdraw(task.run.key)
        bench.wait(Withdrawn, task)
    assert bench.so_far(running)["return"].values == (20, 40)
    bench.open_gate("gate")
    assert bench.wait(Finished, other).outcome.end == "finished"
    assert Started(queued.run.key) not in bench.seen

    [outcome] = bench.train(running)
    assert (outcome.metrics["return"].steps, outcome.attempts) == ((10, 20, 30, 40), 1)
    assert {path.name for path in bench.folder(running).path.iterdir()} == {"checkpoint", "outcome.json", "output.log"}


@pytest.mark.parametrize(("source", "at_failure"), [(PRINTED, (20, 40, 60)), (Source("jsonl"), (20, 40))])
def test_a_script_is_followed_and_a_failed_one_keeps_its_curve(bench, source, at_failure):
    bench.write("train.py", SCRIPT)
    task = bench.task("command", f"{sys.executable} train.py {{dir}}", source=source, retries=0)
    bench.executor.submit([task])
    assert bench.wait(Advanced, task, lambda event: event.step == 20).value == 40
    assert bench.so_far(task)["return"].values == (20, 40)  # and not the 6 of half a line
    bench.open_gate("gate")
    outcome = bench.wait(Finished, task).outcome
    assert (outcome.end, outcome.metrics["return"].values) == ("failed", at_failure)

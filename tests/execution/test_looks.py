"""A run is stopped at early looks, and what each look saw stays the same whatever the run does afterwards."""

import shutil
import sys
from dataclasses import replace

import pytest

from sweep.analysis.looks import looks_of
from sweep.analysis.scores import judge
from sweep.model import Scoring
from sweep.trainers.sources import Source

PRINTED = Source("stdout", r"step=(?P<step>\d+) return=(?P<value>\S+)")
# Each start adds 100 to the scores. What it does at the step `at` is up to `then`.
SCRIPT = """
    import json, pathlib, signal, sys
    from waiting import wait_for

    dir, at, then = pathlib.Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
    with open("starts", "a") as starts:
        print((dir / "model").exists(), file=starts)
    base = 100 * len(open("starts").readlines())
    (dir / "model").touch()
    if then == "answer":
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(print("step=50 return=1,000")))
    for step in range(10, 51, 10):
        for value in (base + step, base + step + 2):
            print(f"step={step} return={value}")
            with open(dir / "log.jsonl", "a") as file:
                print(json.dumps({"step": step, "return": value, "loss": 1}), file=file)
        if step == at and then == "crash":
            sys.exit(1)
        if step == at and then != "finish":
            wait_for(f"gate{base}")
"""
LAST = Scoring(window=0.01)


def command(bench, at, then, source=PRINTED, steps=50):
    bench.write("train.py", SCRIPT)
    return bench.task("command", f"{sys.executable} train.py {{dir}} {at} {then}", source=source, steps=steps)


def starts(bench):
    """For each start of the script, whether it found an earlier one's files."""
    return [line == "True" for line in (bench.here / "starts").read_text().split()]


@pytest.mark.parametrize("source", [PRINTED, Source("jsonl")], ids=["stdout", "jsonl"])
def test_a_command_gives_the_same_look_however_it_ends_afterwards(bench, source):
    for at, then in [(20, "hang"), (40, "hang"), (30, "answer"), (30, "crash"), (0, "finish")]:
        (bench.here / "starts").write_text("")
        [outcome] = bench.train(replace(command(bench, at, then, source), stop_at=15))
        assert (outcome.end, outcome.stopped_at, outcome.attempts) == ("stopped", 15, 1)
        assert (outcome.metrics["return"].steps, outcome.metrics["return"].values) == ((10, 20), (111, 120))
        assert all(curve.steps[-1] <= 20 for curve in outcome.metrics.values())


def test_a_command_starts_again_in_a_clean_folder_and_each_look_keeps_its_score(bench, start):
    task = command(bench, 40, "hang")
    bench.write("train.py", SCRIPT.replace('"starts"', repr(str(bench.gates / "starts"))))
    start()
    bench.open_gate("gate300")
    outcomes = [bench.train(replace(task, stop_at=step))[0] for step in (10, 30, None)]
    assert (bench.gates / "starts").read_text().split() == ["False"] * 3
    assert outcomes[-1].metrics["return"].values == (311, 321, 331, 341, 351)
    for last in (outcomes[-1], bench.folder(task).outcome()):
        assert [judge(last, LAST, until=step).score for step in (10, 20, 30, None)] == [110, 221, 230, 351]
    assert [path.name for path in (bench.results / "runs").iterdir()] == [task.run.key]


def test_a_command_that_finished_before_it_could_be_ended_is_not_trained_again(bench):
    bench.write("train.sh", "echo False >> starts; for s in 10 20 30 40; do echo step=$s return=$s; done")
    for seed in range(10):  # on a busy machine, the slot may look before the script has exited
        (bench.here / "starts").write_text("")
        task = bench.task("command", "sh train.sh", source=PRINTED, steps=40, seed=seed)
        outcomes = [bench.train(replace(task, stop_at=step))[0] for step in (10, 30, None)]
        assert [(each.end, each.metrics["return"].steps[-1]) for each in outcomes] == [
            ("stopped", 10),
            ("stopped", 30),
            ("finished", 40),
        ]
        if len(starts(bench)) == 1:
            break
    assert len(starts(bench)) == 1


def test_a_command_whose_next_score_is_its_last_or_that_logs_no_steps_trains_in_full(bench):
    assert bench.train(replace(command(bench, 0, "finish"), stop_at=45))[0].end == "finished"
    assert not bench.notices()
    stepless = command(bench, 1, "finish", Source("stdout", r"return=(?P<value>\S+)"))
    assert bench.train(replace(stepless, stop_at=2))[0].end == "finished"
    assert "could not be stopped at its early look" in bench.notices()[0]


def test_a_continued_command_starts_again_from_its_parent(bench):
    bench.write(
        "train.sh",
        """
        from=$(cat $1/at || echo 0)
        for s in 1 2 3; do echo $((from + s)) > $1/at; echo step=$((from + s)) return=$s; done
        test -e fine
        """,
    )
    parent = bench.task("command", "sh train.sh {dir}", source=PRINTED, steps=3)
    (bench.here / "fine").touch()
    bench.train(parent)
    (bench.here / "fine").unlink()
    assert bench.train(bench.longer(parent, 6, stop_at=4))[0].metrics["return"].steps == (1, 2, 3, 4)
    (bench.here / "fine").touch()
    assert bench.train(bench.longer(parent, 6))[0].metrics["return"].steps == (1, 2, 3, 4, 5, 6)


@pytest.mark.parametrize("ending", ["return", "raise ValueError"])
def test_a_function_that_starts_again_keeps_each_look_even_without_its_folder(bench, ending):
    bench.write(
        "train.py",
        f"""
        import random

        def train(run):
            for step in (1, 2, 3):
                run.report(step, random.SystemRandom().random())
            {ending}
        """,
    )
    task = bench.task("function", "train.py:train", steps=4, retries=0)
    first, second = (bench.train(replace(task, stop_at=step))[0] for step in (1, 2))
    shutil.rmtree(bench.folder(task).path)
    [last] = bench.train(replace(task, looks=looks_of(second, "return")))
    assert len(last.metrics["return"].values) == 3 and last.metrics["return"].values[0] != judge(first, LAST).score
    assert [judge(last, LAST, until=step) for step in (1, 2)] == [judge(first, LAST), judge(second, LAST)]

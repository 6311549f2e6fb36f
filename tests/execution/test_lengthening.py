"""A run that has a parent."""

import shutil
import sys
from dataclasses import replace

import pytest

from sweep.trainers import script
from sweep.trainers.sources import Source

LOOP = """
    def steps_to_do(dir, steps, resumes=True):
        saved, latest = dir / "models/checkpoint", dir / "latest"
        if not latest.is_symlink():
            saved.parent.mkdir()
            saved.write_text("0")
            latest.symlink_to(saved)
        for step in range(int(latest.read_text()) * resumes + 1, steps + 1):
            latest.write_text(str(step))
            yield step
"""
FUNCTION = """
    from loop import steps_to_do

    def train(run):
        print("until", run.steps)
        for step in steps_to_do(run.dir, run.steps, run.params.get("resumes", True)):
            run.report(step, run.steps)
"""
SCRIPT = """
    import json, pathlib, sys
    from loop import steps_to_do

    dir, steps = pathlib.Path(sys.argv[1]), int(sys.argv[2])
    for step in steps_to_do(dir, steps):
        print(f"step={step} doubled={2 * steps}")
        with open(dir / "log.jsonl", "a") as file:
            print(json.dumps({"step": step, "return": steps}), file=file)
"""


@pytest.fixture(autouse=True)
def code(bench):
    bench.write("loop.py", LOOP)
    bench.write("train.py", FUNCTION)
    bench.write("script.py", SCRIPT)


def contents(folder):
    return {path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file()}


def test_a_function_goes_on_in_a_copy_of_its_parents_folder(bench, start):
    start()
    parent = bench.task("function", "train.py:train", steps=3)
    child = bench.longer(parent, 6)
    bench.train(parent)
    before = contents(bench.folder(parent))
    assert bench.so_far(child)["return"].values == (3, 3, 3)

    assert bench.train(replace(child, stop_at=5))[0].metrics["return"].values == (3, 3, 3, 6, 6)
    [outcome] = bench.train(child)
    assert (outcome.metrics["return"].values, outcome.provenance.mixed) == ((3, 3, 3, 6, 6, 6), False)
    assert bench.folder(child).log.read_text() == "until 6\n" * 2  # it was copied once
    assert bench.train(bench.longer(child, 7))[0].metrics["return"].values == (3, 3, 3, 6, 6, 6, 7)
    assert contents(bench.folder(parent)) == before
    assert not bench.notices()


def test_a_script_goes_on_and_both_parts_can_be_read_again_in_another_way(bench):
    parent = bench.task("command", f"{sys.executable} script.py {{dir}} {{steps}}", steps=2, source=Source("jsonl"))
    child = bench.longer(parent, 4)
    bench.train(parent)
    [outcome] = bench.train(child)
    assert outcome.metrics["return"].values == (2, 2, 4, 4)
    printed = Source("stdout", r"step=(?P<step>\d+) doubled=(?P<value>\S+)")
    assert script.read_scores(outcome, printed, bench.folder(child)).metrics["return"].values == (4, 4, 8, 8)

    [idle] = bench.train(bench.longer(child, 3))  # it logs nothing, and must not get its parent's score
    assert idle.failure.reason == "no score"


def test_a_run_that_starts_again_or_has_lost_its_parent_says_so(bench):
    forgetful = bench.task("function", "train.py:train", {"resumes": False}, steps=2)
    lost = bench.task("function", "train.py:train", steps=2)
    bench.train(forgetful), bench.train(lost)
    shutil.rmtree(bench.folder(lost).path)
    bench.write("loop.py", f"{LOOP}\n    EDITED = True")
    for parent, words in ((forgetful, "did not resume"), (lost, "trains from the start")):
        [outcome] = bench.train(child := bench.longer(parent, 4))
        assert (outcome.metrics["return"].values, outcome.provenance.mixed) == ((4, 4, 4, 4), False)
        [notice] = [text for text in bench.notices() if child.run.key[:8] in text]
        assert words in notice
        assert words in bench.folder(child).log.read_text()


def test_a_script_that_resumes_under_changed_code_is_mixed(bench):
    bench.write("failing.py", f"{SCRIPT}\n    sys.exit(1)")
    command = f"{sys.executable} failing.py {{dir}} {{steps}}"
    task = bench.task("command", command, steps=2, source=Source("jsonl"), retries=0)
    bench.train(task)
    bench.write("failing.py", SCRIPT.replace("int(sys.argv[2])", "4"))
    [outcome] = bench.train(task)
    assert (outcome.metrics["return"].steps, outcome.provenance.mixed) == ((1, 2, 3, 4), True)


def test_a_change_of_code_between_parent_and_child_makes_the_child_mixed(bench):
    parent = bench.task("function", "train.py:train", steps=1)
    bench.train(parent)
    bench.write("loop.py", f"{LOOP}\n    EDITED = True")
    child = bench.longer(parent, 3)
    assert bench.train(child)[0].provenance.mixed
    assert bench.train(bench.longer(child, 4))[0].provenance.mixed

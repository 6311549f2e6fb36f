"""Kills a sweep's coordinator, slots and runs at random moments until it completes, and checks that nothing was lost.

python benchmarks/crashes.py --kills 200
"""

import argparse
import contextlib
import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from pathlib import Path

import psutil

LEAST_GAP = 0.2  # if a slot and its coordinator die together, no one is left to end a detached process
SWEEP = """
seeds: 4
resources: {workers: 2}
groups:
  function: {function: train.py:train, grid: {x: [1, 2, 3]}}
  command:
    command: sh train.sh {dir} {x} {seed}
    score: {from: stdout, pattern: 'score=(?P<value>\\S+)'}
    grid: {x: [1, 2]}
  search: {function: train.py:train, confirm: 2, search: {budget: 12, sampler: random, space: {x: {low: 4, high: 99}}}}
"""
FUNCTION = """
import random, time

def train(run):
    if (run.dir / "outcome.json").exists():
        open("repeated", "w").close()
    for step in range(1, 6):
        time.sleep(0.03)
        run.report(step, run.params["x"] + random.random())
"""
SCRIPT = """
if [ -e "$1/outcome.json" ]; then touch repeated; fi
setsid sleep 600 &
echo score=0; sleep 0.15; echo score=$2.$3
"""


class Project:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.folder, self.mark = folder, uuid.uuid4().hex
        for name, text in {"grid.yaml": SWEEP, "train.py": FUNCTION, "train.sh": SCRIPT}.items():
            (folder / name).write_text(text)

    def start(self, *args: str) -> subprocess.Popen[bytes]:
        command, env = [sys.executable, "-m", "sweep", *args], os.environ | {"CRASH_MARK": self.mark}
        return subprocess.Popen(command, cwd=self.folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def export(self) -> list[dict[str, object]]:
        runs = json.loads(self.start("export", "grid.yaml", "--curves").communicate()[0])
        return [run | {"seconds": None, "attempts": None} for run in runs]

    def processes(self) -> list[psutil.Process]:
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                found += [process] * (process.environ().get("CRASH_MARK") == self.mark)
        return found

    def check_that_none_is_left(self) -> None:
        deadline = time.monotonic() + 30
        while left := self.processes():
            assert time.monotonic() < deadline, f"left running: {left}"
            time.sleep(0.05)

    def check_database(self) -> None:
        with contextlib.closing(sqlite3.connect(self.folder / "results" / "sweep.db")) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert not database.execute("SELECT * FROM trials WHERE state = 'RUNNING'").fetchall()


def kill_one(coordinator: subprocess.Popen[bytes], victim: str, chance: random.Random) -> bool:
    with contextlib.suppress(psutil.Error, IndexError):
        process = psutil.Process(coordinator.pid)
        if victim != "coordinator":
            process = chance.choice(process.children())
        if victim == "run":
            process = chance.choice(process.children())
        process.kill()
        return True
    return False


def torment(project: Project, kills: Counter[str], most: int, span: float, chance: random.Random) -> None:
    """Run the sweep until it completes, killing something about every `span` seconds."""
    while True:
        coordinator = project.start("run", "grid.yaml")
        while kills.total() < most:
            with contextlib.suppress(subprocess.TimeoutExpired):
                coordinator.wait(LEAST_GAP + chance.uniform(0, 2 * span))
                break
            victim = chance.choice(["coordinator", "coordinator", "slot", "run", "run"])
            kills[victim] += kill_one(coordinator, victim, chance)
        errors = coordinator.communicate()[1].decode()
        probe_killed = coordinator.returncode == 2 and "Killed by SIGKILL" in errors  # it checks the function's import
        assert (coordinator.returncode in (0, 1, -9) or probe_killed) and "Traceback" not in errors, errors
        project.check_that_none_is_left()
        if coordinator.returncode == 0:
            return


def crash_test(scratch: Path, most: int, seed: int) -> Counter[str]:
    calm, began = Project(scratch / "calm"), time.monotonic()
    calm.start("run", "grid.yaml").communicate()
    span, expected = (time.monotonic() - began) / 6, calm.export()
    assert {run["state"] for run in expected} == {"done"}
    kills, chance = Counter[str](), random.Random(seed)
    while kills.total() < most:
        project = Project(scratch / uuid.uuid4().hex)
        torment(project, kills, most, span, chance)
        assert not (project.folder / "repeated").exists(), "a finished run was started again"
        project.check_database()
        assert project.export() == expected, "the results differ from an undisturbed sweep's"
    return kills


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        made = crash_test(Path(scratch), arguments.kills, arguments.seed)
    print(f"Nothing lost, repeated or left running after these kills: {dict(made)}")

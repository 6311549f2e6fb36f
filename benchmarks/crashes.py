"""Kills a sweep's coordinator, slots and runs at random moments until it completes, and checks that nothing was lost.

It also stops runs by hand and takes that back, and then does all this to a sweep that continues the first.

python benchmarks/crashes.py --kills 1000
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
GROUPS = """
seeds: 3
resources: {workers: 2}
groups:
  function: {function: train.py:train, steps: %d, grid: {x: [1, 2]}}
  agent:
    agent: ddpg
    env: Pendulum-v1
    steps: %d
    evaluation: {every: 500, episodes: 1}
    params: {net_arch: [16], batch_size: 16}
"""
SWEEP = (
    GROUPS % (5, 1500)
    + """
  command:
    command: sh train.sh {dir} {x} {seed}
    score: {from: stdout, pattern: 'score=(?P<value>\\S+)'}
    grid: {x: [1, 2]}
  search: {function: train.py:train, confirm: 2, search: {budget: 12, sampler: random, space: {x: {low: 4, high: 99}}}}
"""
)
LONGER = "continue_from: grid" + GROUPS.replace("seeds: 3", "seeds: 4") % (10, 3000)  # one seed has no parent yet
FILES = ("grid.yaml", "longer.yaml")
FUNCTION = """
import random, time

def train(run):
    if (run.dir / "outcome.json").exists():
        open("repeated", "w").close()
    saved, draft = run.dir / "step", run.dir / "draft"
    for step in range(int(saved.read_text()) if saved.exists() else 1, (run.steps or 5) + 1):
        time.sleep(0.03)
        run.report(step, run.params["x"] + random.Random(f"{run.seed} {step}").random())
        draft.write_text(str(step))
        draft.replace(saved)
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
        for name, text in {"grid.yaml": SWEEP, "longer.yaml": LONGER, "train.py": FUNCTION, "train.sh": SCRIPT}.items():
            (folder / name).write_text(text)

    def start(self, *args: str) -> subprocess.Popen[bytes]:
        command, env = [sys.executable, "-m", "sweep", *args], os.environ | {"CRASH_MARK": self.mark}
        return subprocess.Popen(command, cwd=self.folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def export(self, file: str) -> list[dict[str, object]]:
        runs = json.loads(self.start("export", file, "--curves").communicate()[0])
        return [run | {"seconds": None, "attempts": None} for run in runs]

    def processes(self) -> list[psutil.Process]:
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                found += [process] * (process.environ().get("CRASH_MARK") == self.mark)
        return found

    def running(self) -> list[str]:
        """The keys of the runs that have a process, told by the log that each one writes to."""
        logs = []
        for process in self.processes():
            with contextlib.suppress(OSError):
                logs.append(Path(f"/proc/{process.pid}/fd/1").readlink())
        return [log.parent.name for log in logs if log.parent.parent.name == "runs"]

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


def torment(
    project: Project, file: str, keys: list[str], kills: Counter[str], most: int, chance: random.Random
) -> None:
    """Run the sweep until it completes, killing something a few times a second once it trains."""
    stopped, stopper = None, None
    while True:
        coordinator, impatient = project.start("run", file), chance.random() < 0.15  # some die while they start
        while kills.total() - kills["stop"] < most:
            with contextlib.suppress(subprocess.TimeoutExpired):
                coordinator.wait(LEAST_GAP + chance.uniform(0, 0.5))
                break
            if not impatient and not (running := project.running()):
                continue
            if not impatient and stopper is None:
                stopped = chance.choice([*running, chance.choice(keys)])
                stopper = project.start("stop", stopped)
            victim = chance.choice(["coordinator", "slot", "run", "run", "run"])
            kills[victim] += kill_one(coordinator, victim, chance)
        errors = coordinator.communicate()[1].decode() + (
            stopper.communicate()[1].decode() if stopped and stopper else ""
        )
        probe_killed = coordinator.returncode == 2 and "Killed by SIGKILL" in errors  # it checks the user's code
        assert (coordinator.returncode in (0, 1, -9) or probe_killed) and "Traceback" not in errors, errors
        project.check_that_none_is_left()
        if stopped and stopper and stopper.returncode == 0:  # or the run had finished, and the stop was refused
            assert project.start("stop", stopped, "--undo").wait() == 0
            kills["stop"] += 1
        elif coordinator.returncode == 0:
            return
        stopped = None


def crash_test(scratch: Path, most: int, seed: int) -> Counter[str]:
    calm, expected = Project(scratch / "calm"), {}
    for file in FILES:
        calm.start("run", file).communicate()
        expected[file] = calm.export(file)
        assert {run["state"] for run in expected[file]} == {"done"}
    kills, chance = Counter[str](), random.Random(seed)
    while kills.total() - kills["stop"] < most:
        project = Project(scratch / uuid.uuid4().hex)
        for file in FILES:
            torment(project, file, [str(run["key"]) for run in expected[file]], kills, most, chance)
            assert project.export(file) == expected[file], "the results differ from an undisturbed sweep's"
        assert not (project.folder / "repeated").exists(), "a finished run was started again"
        project.check_database()
        print(f"{kills.total() - kills['stop']} kills so far, and the results are whole", flush=True)
    return kills


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        made = crash_test(Path(scratch), arguments.kills, arguments.seed)
    print(f"Nothing lost, repeated or left running after these kills and stops: {dict(made)}")

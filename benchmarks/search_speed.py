"""Whether a search keeps its workers busy, makes the same runs however it is run, and decides quickly.

    python benchmarks/search_speed.py [--part workers|same|decisions]

It exits with 1 if a target is missed. docs/search-benchmarks.md gives the method and the results.
"""

import argparse
import gc
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))  # so that this file runs as a script from any folder

import sweep
from benchmarks.replay.ours import plan_of
from sweep.__main__ import OBJECTS_PER_COLLECTION
from sweep.strategies.base import Decision, Request, SeedScore

BUDGET, PARALLEL, WORKERS = 200, 32, 16
LEAST_BUSY = 0.85
DIMENSIONS = 12
MOST_MILLISECONDS = {100: 50, 1000: 250}  # for a decision, by the budget

# A run sleeps for 1 to 10 units of time, and notes when it did. Its score is a bowl with noise.
TRAIN = """
import os, random, time

def train(run):
    began, rng = time.time(), random.Random(f"{sorted(run.params.items())} {run.seed}")
    time.sleep(rng.uniform(1, 10) * float(os.environ["SECONDS_PER_UNIT"]))
    with open(os.environ["SLEEPS"], "a") as file:
        file.write(f"{began} {time.time()}\\n")
    return rng.gauss(0, 0.1) - sum((value - 0.3) ** 2 for value in run.params.values())
"""


class SleepingSearch:
    """A search of the sleeping function in a folder, run through the command line."""

    def __init__(self, folder: str, seconds_per_unit: float, sampler: str = "gp") -> None:
        self._folder, self._sleeps = Path(folder), Path(folder, "sleeps")
        self._environment = os.environ | {"SECONDS_PER_UNIT": str(seconds_per_unit), "SLEEPS": str(self._sleeps)}
        search = {"sampler": sampler, "budget": BUDGET, "space": {name: {"low": 0.0, "high": 1.0} for name in "abcd"}}
        search |= {"parallel": PARALLEL} if sampler == "gp" else {}
        file = {"name": "sleep", "function": "train.py:train", "confirm": 0, "search": search}
        Path(folder, "sleep.yaml").write_text(json.dumps(file))
        Path(folder, "train.py").write_text(TRAIN)
        self._sleeps.touch()

    def run(self, workers: int, kill_after: int | None = None) -> None:
        """Runs the search to its end, or kills it with SIGKILL once `kill_after` runs in all have slept."""
        command = [sys.executable, "-m", "sweep", "run", "sleep.yaml", "--workers", str(workers)]
        with tempfile.TemporaryFile("w+") as output:
            process = subprocess.Popen(command, cwd=self._folder, env=self._environment, stdout=output, stderr=output)
            while process.poll() is None:
                if kill_after is not None and len(self.sleeps()) >= kill_after:
                    process.kill()
                time.sleep(0.05)
            output.seek(0)
            assert process.returncode == (0 if kill_after is None else -9), output.read()

    def sleeps(self) -> list[list[float]]:
        """When each run began and ended."""
        return [list(map(float, line.split())) for line in self._sleeps.read_text().splitlines()]

    def outcome(self) -> tuple[str, dict[str, float]]:
        """The leader, and every run's score by its key."""
        results = sweep.load("sleep", results=self._folder / "results")
        return results.best()["config"], {run["key"]: run["score"] for run in results.runs()}


def busy_share(sampler: str) -> float:
    """The share of the workers' time that went to runs, from the first run's start to the last one's end."""
    with tempfile.TemporaryDirectory() as folder:
        search, began = SleepingSearch(folder, 1.0, sampler), time.time()
        search.run(WORKERS)
        whole, sleeps = time.time() - began, search.sleeps()
    each = sum(end - start for start, end in sleeps) / WORKERS
    span = max(end for _, end in sleeps) - min(start for start, _ in sleeps)
    print(
        f"{sampler}: {WORKERS} workers were busy {each / span:.1%} of the {span:.0f} s that {len(sleeps)} runs took,",
        f"and {each / whole:.1%} of the whole command's {whole:.0f} s.",
    )
    return each / span


def workers_are_busy() -> bool:
    ours = busy_share("gp")
    busy_share("tpe")
    return ours >= LEAST_BUSY


def runs_are_the_same() -> bool:
    ways = {"1 worker": (1, []), "5 workers": (5, []), "16 workers, killed three times": (WORKERS, [20, 90, 160])}
    outcomes = []
    for name, (workers, kills) in ways.items():
        with tempfile.TemporaryDirectory() as folder:
            search = SleepingSearch(folder, 0.005 * workers)
            for kill_after in [*kills, None]:
                search.run(workers, kill_after)
            outcomes.append(search.outcome())
        same = "the same as" if outcomes[-1] == outcomes[0] else "NOT the same as"
        print(f"{name}: {len(outcomes[-1][1])} runs", *([f"and a leader, {same} on 1 worker"] if workers > 1 else []))
    return all(outcome == outcomes[0] for outcome in outcomes)


def decision_times(budget: int) -> list[float]:
    """The CPU milliseconds of each decision of a whole search, in which every result is there when it is wanted."""
    space = {f"x{index}": {"low": 0.0, "high": 1.0} for index in range(DIMENSIONS)}
    plan = plan_of({"search": {"sampler": "gp", "budget": budget, "space": space}})
    strategy, rng = plan.strategy(), random.Random(0)
    log: list[Decision] = []
    scores: dict[Request, SeedScore] = {}
    times = []
    while True:
        began = time.process_time()
        decision = strategy.decide(log, scores)
        if not isinstance(decision, Decision):
            assert decision is None
            return times
        times.append(1000 * (time.process_time() - began))
        log.append(decision)
        for request in decision.requests:
            values = plan.entries[request.config].config.params.values()
            score = rng.gauss(0, 0.1) - sum((value - 0.3) ** 2 / rank for rank, value in enumerate(values, 1))
            scores[request] = SeedScore(score, score)


def decisions_are_quick() -> bool:
    gc.set_threshold(OBJECTS_PER_COLLECTION)  # as the `sweep` command does
    decision_times(30)  # loads the libraries
    quick = True
    for budget, most in MOST_MILLISECONDS.items():
        times = sorted(decision_times(budget))
        print(
            f"Budget {budget}: {len(times)} decisions took a median of {median(times):.1f} ms,",
            f"{times[math.ceil(0.95 * len(times)) - 1]:.1f} ms at the 95th percentile and {times[-1]:.1f} ms at worst;",
            f"{sum(each >= most for each in times)} took {most} ms or more.",
        )
        quick &= times[-1] < most
    return quick


PARTS = {"workers": workers_are_busy, "same": runs_are_the_same, "decisions": decisions_are_quick}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--part", action="append", choices=PARTS, help="measure only this; may be repeated")
    missed = [part for part in parser.parse_args(argv).part or PARTS if not PARTS[part]()]
    if missed:
        print("Missed the target:", ", ".join(missed))
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())

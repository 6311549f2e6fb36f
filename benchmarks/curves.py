"""What long curves and many runs cost the commands that read them: CPU time, peak memory and disk.

    python benchmarks/curves.py                                   # the three cases of docs/performance.md
    python benchmarks/curves.py --runs 200 --points 10000 --metrics 20

It writes the outcomes as a sweep would, without training. Values are random doubles, which hardly compress, and
episodes have random lengths. The long case needs 2 GB in the temporary folder.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SEEDS = 20
CASES = [(1000, 10_000, 20), (10_000, 100, 1), (100_000, 100, 1)]  # runs, points, metrics
COMMANDS = {
    "status": ["status"],
    "status, another window": ["status", "--set", "score.window=0.2"],
    "report": ["report"],
    "export --curves": ["export", "--curves"],
}


def write_sweep(folder: Path, runs: int) -> None:
    (folder / "train.py").write_text("def train(run):\n    return 0\n")
    grid = list(range(max(1, runs // SEEDS)))
    (folder / "grid.yaml").write_text(f"name: long\nfunction: train.py:train\nseeds: {SEEDS}\ngrid: {{x: {grid}}}\n")


def build(folder: Path, runs: int, points: int, metrics: int) -> None:
    # Imported here, since a command's peak memory counts that of the process that started it.
    import numpy as np

    from sweep.model import Config, Curve, Outcome, Run, Trainer
    from sweep.storage.connecting import connect
    from sweep.storage.folders import RunFolder
    from sweep.storage.locks import writing
    from sweep.storage.records import is_long
    from sweep.storage.store import Store

    random, trainer = np.random.default_rng(0), Trainer("function", "train.py:train")
    names = ["return", *(f"metric {number}" for number in range(1, metrics))]
    store = Store(connect(folder / "results", None))

    def finish(run: Run) -> tuple[Run, Outcome]:
        steps = tuple(random.integers(10, 1000, points).cumsum().tolist())
        curves = {name: Curve(steps, tuple(random.normal(size=points).tolist())) for name in names}
        outcome = Outcome("finished", curves, seconds=1.0)
        if is_long(curves):  # no command reads the folder of a recorded run whose curves are short
            place = RunFolder.of(store.results, run.key)
            place.create()
            outcome = place.write_outcome(outcome)
        return run, outcome

    with writing(store, "long"):
        for params in ({"x": x} for x in range(runs // SEEDS)):
            seeds = [Run(trainer, params, params, None, seed, None, owner="long") for seed in range(SEEDS)]
            store.record("long", map(finish, seeds), {run.key: Config(trainer, params, params).key for run in seeds})
    store.close()


def measure(folder: Path, command: list[str]) -> tuple[float, float]:
    """The command's CPU seconds, and its peak resident memory in MB."""
    words = [sys.executable, "-m", "sweep", command[0], "grid.yaml", *command[1:]]
    process = subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{' '.join(words)} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def report_case(runs: int, points: int, metrics: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_sweep(folder, runs)
        builder = multiprocessing.Process(target=build, args=(folder, runs, points, metrics))
        builder.start()
        builder.join()
        status = [sys.executable, "-m", "sweep", "status", "grid.yaml"]
        if not subprocess.check_output(status, cwd=folder, text=True).startswith(f"long: {runs} of {runs} runs done"):
            sys.exit("The sweep doesn't find the runs that were written for it.")
        disk = sum(path.stat().st_blocks * 512 for path in (folder / "results").rglob("*"))
        print(f"{runs:,} runs of {points:,} points × {metrics} metrics: {disk / runs / 1e6:.3f} MB of disk a run")
        for title, command in COMMANDS.items():
            print("  {:24}{:6.1f} s {:6.0f} MB".format(title, *measure(folder, command)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, help=f"a multiple of {SEEDS}")
    parser.add_argument("--points", type=int, default=10_000)
    parser.add_argument("--metrics", type=int, default=20)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        write_sweep(Path(name), 1)
        least = min(measure(Path(name), ["status"]) for _ in range(3))
    print("Start-up, as status of a sweep that has not begun: {:.1f} s {:.0f} MB".format(*least), flush=True)
    for case in [(arguments.runs, arguments.points, arguments.metrics)] if arguments.runs else CASES:
        report_case(*case)


if __name__ == "__main__":
    main()

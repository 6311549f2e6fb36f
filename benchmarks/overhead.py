"""What a run that does nothing costs, from command to exit, beside Optuna's GridSampler on SQLite. Two workers each.

    python benchmarks/overhead.py [--large 10000]

The marginal cost is the difference between two sizes, so it leaves start-up out. The tools take turns, and each
figure is a median over the turns. CPU time covers every process, and is the figure to trust on a busy machine.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import psutil

EMPTY = "def train(run):\n    return run.params['x'] + run.seed\n"
CURVE = "def train(run):\n    for step in range(1, 21):\n        run.report(step, run.params['x'] + step)\n"
TORCH = "import torch\n" + EMPTY
OPTUNA = """
import multiprocessing, sys, optuna
optuna.logging.set_verbosity("ERROR")
values = list(range(int(sys.argv[1]) // 5))

def work():
    sampler = optuna.samplers.GridSampler({"x": values, "seed": list(range(5))})
    study = optuna.load_study(study_name="grid", storage="sqlite:///optuna.db", sampler=sampler)
    study.optimize(lambda trial: trial.suggest_int("x", 0, values[-1]) + trial.suggest_int("seed", 0, 4))

optuna.create_study(study_name="grid", storage="sqlite:///optuna.db")
workers = [multiprocessing.get_context("fork").Process(target=work) for _ in range(2)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
sys.exit(any(worker.exitcode for worker in workers))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float  # the first process's peak
    again: float = 0.0  # seconds to run the finished sweep again


def children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure(command: list[str], folder: str) -> Cost:
    began, cpu, peak = time.perf_counter(), children_cpu(), 0
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    assert process.returncode == 0, command
    return Cost(time.perf_counter() - began, children_cpu() - cpu, peak / 1e6)


def ours(runs: int, function: str = EMPTY, seeds: int = 5, again: bool = False) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.py").write_text(function)
        Path(folder, "grid.yaml").write_text(
            f"function: train.py:train\nseeds: {seeds}\ngrid:\n  x: {list(range(runs // seeds))}"
        )
        command = [sys.executable, "-m", "sweep", "run", "grid.yaml", "--workers", "2"]
        cost = measure(command, folder)
        return replace(cost, again=measure(command, folder).seconds) if again else cost


def optuna(runs: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        return measure([sys.executable, "-c", OPTUNA, str(runs)], folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[100, 500], help="for the marginal cost")
    parser.add_argument("--large", type=int, default=10_000, help="compared with a tenth of it; 0 leaves it out")
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    few, many = arguments.sizes
    cases = {
        "Optuna's GridSampler": optuna,
        "rl-sweep, five seeds": ours,
        "rl-sweep, one seed and a 20-point curve": lambda runs: ours(runs, CURVE, seeds=1),
        "rl-sweep, five seeds, torch loaded": lambda runs: ours(runs, TORCH),
    }
    wall, cpu = {name: [] for name in cases}, {name: [] for name in cases}
    for _ in range(arguments.turns):
        for name, case in cases.items():
            small, large = case(few), case(many)
            wall[name].append((large.seconds - small.seconds) / (many - few) * 1000)
            cpu[name].append((large.cpu_seconds - small.cpu_seconds) / (many - few) * 1000)
    print(f"Marginal wall and CPU time per run, from {few} to {many} runs, on {os.cpu_count()} cores")
    for name in cases:
        ratios = [own / peer for own, peer in zip(wall[name], wall["Optuna's GridSampler"], strict=True)]
        share = f"{median(ratios):.2f} of Optuna's wall time ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"  {name:42}{median(wall[name]):6.1f} ms {median(cpu[name]):6.1f} ms   {share}", flush=True)
    for runs in (arguments.large // 10, arguments.large) if arguments.large else ():
        cost = ours(runs, again=True)
        print(
            f"{runs} runs: {cost.seconds / runs * 1000:.1f} ms each, coordinator {cost.megabytes:.0f} MB, "
            f"{cost.again:.1f} s to run again"
        )


if __name__ == "__main__":
    main()

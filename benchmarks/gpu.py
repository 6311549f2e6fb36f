"""Does the GPU compute what the CPU does, and how fast is it?

    python benchmarks/gpu.py                  # all three parts, in under ten minutes
    python benchmarks/gpu.py --part check     # short stacked runs on the GPU, against the same runs alone on the CPU
    python benchmarks/gpu.py --part speed     # steps per second of the whole training loop, by the size of the stack
    python benchmarks/gpu.py --part study     # the preset ddpg-study, from command to exit

It exits with 1 if a check fails. `--device cpu` tries the script itself on a machine without a GPU. Linux only.
"""

import argparse
import math
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import numpy as np

from sweep.agents.policy import load_policy
from sweep.agents.runs import train_alone
from sweep.agents.training import Job, preload, train_stack

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
TOLERANCE = 0.001  # of the distance that the weights move in training
RUNS = 16  # of a check: enough for the helper processes and both halves of a stack
SPEED_UP, STUDY_SECONDS = 20, 180  # the targets

_REPLAY = {"net_arch": [32, 32], "batch_size": 32, "learning_starts": 40, "train_freq": 1}
_ROLLOUT = {"net_arch": [32, 32], "n_steps": 20}
_EPOCHS = _ROLLOUT | {"batch_size": 8, "n_epochs": 2}
CHECKS: dict[str, tuple[str, dict[str, Any]]] = {
    "ddpg": ("Pendulum-v1", _REPLAY | {"n_envs": 2, "weight_decay": 0.01, "buffer_size": 30}),
    "td3": ("Pendulum-v1", _REPLAY | {"n_steps": 3}),
    "sac": ("Pendulum-v1", _REPLAY),
    "dqn": ("CartPole-v1", _REPLAY | {"double": True, "replay": "prioritized", "target_update_interval": 7}),
    "ppo": ("Pendulum-v1", _EPOCHS | {"target_kl": 0.002}),
    "a2c": ("CartPole-v1", _ROLLOUT),
    "layer_norm_sac.py:LayerNormSAC": ("Pendulum-v1", _REPLAY),
    "quantile_dqn.py:QuantileDQN": ("CartPole-v1", _REPLAY | {"target_update_interval": 7}),
}
SPEEDS = {
    "SAC, 2 × 256, 256": ("sac", "Pendulum-v1", {}, (1, 16, 64)),
    "DDPG, 2 × 64, 256": ("ddpg", "Pendulum-v1", {"net_arch": [64, 64]}, (1, 128)),
    "PPO, 2 × 64, 64": ("ppo", "CartPole-v1", {"n_envs": 4, "n_steps": 128}, (1, 64)),
}


def in_a_fork(function: Callable[..., Any], *arguments: Any) -> "Future[Any]":
    """As in a sweep, each stack has a new process, forked from one that has never touched the GPU."""
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
    future = pool.submit(function, *arguments)
    pool.shutdown(wait=False)
    return future


def train_all(jobs: list[Job], interrupted: Callable[[int], bool], progress: Callable[[int, int], None]) -> None:
    def ended(index: int, result: Any) -> None:
        if isinstance(result, Exception):
            raise result
        if result.end == "diverged":
            raise RuntimeError(f"{jobs[index]} diverged")

    def log(index: int, line: str) -> None:
        if not line.startswith("Resumed"):
            print(f"{jobs[index].agent}, run {index}: {line}", file=sys.stderr)

    train_stack(jobs, interrupted, progress, ended, log)


def weights_of(job: Job) -> Any:
    return np.concatenate(list(load_policy(job.dir).weights.values()), axis=None)


def check(agent: str, device: str) -> tuple[float, float]:
    """The largest error among stacked runs that are stopped and resumed, and that of a run outside any stack."""
    env, params = CHECKS[agent]
    with tempfile.TemporaryDirectory() as folder:

        def job(seed: int, name: str, **changes: Any) -> Job:
            own = {"learning_rate": 1e-3 / (1 + seed / 8), "gamma": 0.99 - seed / 100}
            own |= {"max_grad_norm": [None, 0.5][seed % 2]}
            evaluation, place = {"every": 20, "episodes": 1}, Path(folder, f"{name}{seed}")
            return replace(Job(agent, params | own, env, seed, 80, evaluation, place, EXAMPLES, "torch"), **changes)

        def alone(each: Job) -> Any:
            train_alone(each, lambda: False, lambda _: None)
            return weights_of(each)

        def error(found: Any, seed: int) -> float:
            start, end = alone(job(seed, "start", steps=1)), alone(job(seed, "end"))
            return float(np.linalg.norm(found - end) / np.linalg.norm(end - start))

        jobs = [job(seed, "stacked", device=device) for seed in range(RUNS)]
        for stage in ([replace(each, stop_at=[None, 40, 60][each.seed % 3]) for each in jobs], jobs):
            train_all([each for each in stage if each.seed % 3 or stage is not jobs], lambda _: False, lambda *_: None)
        errors = [error(weights_of(each), each.seed) for each in jobs[::5]]
        return max(errors), error(alone(job(0, "unstacked", device=device)), 0)


def check_all(device: str) -> bool:
    print("The distance from the CPU's weights, as a share of the distance that training moved them\n")
    print("| Agent | Stacked | Unstacked |\n|---|---|---|", flush=True)
    passed, names, at_once = True, list(CHECKS), max(1, len(os.sched_getaffinity(0)) // 2)
    for start in range(0, len(names), at_once):
        for agent, future in [(agent, in_a_fork(check, agent, device)) for agent in names[start : start + at_once]]:
            if future.exception():  # the other agents are still checked
                traceback.print_exception(future.exception())
            errors = (math.nan, math.nan) if future.exception() else future.result()
            passed &= all(error < TOLERANCE for error in errors)
            cells = [f"{error:.1e}" + ("" if error < TOLERANCE else " FAILS") for error in errors]
            print(f"| {agent} | {' | '.join(cells)} |", flush=True)
    return passed


def steps_per_second(case: str, size: int, device: str, seconds: float) -> float:
    """Of all runs together, from each one's third report of progress to its last. A size of 0 is no stack at all."""
    agent, env, params, _ = SPEEDS[case]
    reports: dict[int, list[tuple[float, int]]] = defaultdict(list)

    def progress(index: int, steps: int) -> None:
        reports[index].append((time.perf_counter(), steps))

    def interrupted(_: int) -> bool:
        return len(reports[0]) >= 3 + seconds

    with tempfile.TemporaryDirectory() as folder:
        first = Job(agent, params, env, 0, 10**6, {"count": 1}, Path(folder), EXAMPLES, "torch", device)
        if size:
            train_all([replace(first, seed=i, dir=Path(folder, str(i))) for i in range(size)], interrupted, progress)
        else:
            train_alone(first, lambda: interrupted(0), lambda steps: progress(0, steps))
    return sum((each[-1][1] - each[2][1]) / (each[-1][0] - each[2][0]) for each in reports.values())


def measure_all(device: str, seconds: float) -> None:
    print("\n| Agent, layers, batch | Runs | Steps per second | Times one run |\n|---|---|---|---|")
    for case, (agent, _, _, sizes) in SPEEDS.items():
        rates = {size: in_a_fork(steps_per_second, case, size, device, seconds).result() for size in (*sizes, 0)}
        for size, rate in sorted(rates.items()):
            ratio = rate / rates[1]
            verdict = f", {'meets' if ratio >= SPEED_UP else 'MISSES'} {SPEED_UP}" * ((agent, size) == ("sac", 64))
            print(f"| {case} | {size or '1, unstacked'} | {rate:,.0f} | {ratio:.1f}{verdict} |", flush=True)


def time_study(device: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "sweep", "run", "ddpg-study", "--set", f"resources.device={device}"]
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    print(
        f"\nddpg-study took {seconds:.0f} s and {'meets' if seconds < STUDY_SECONDS else 'MISSES'} {STUDY_SECONDS} s."
    )


def describe(device: str) -> str | None:
    import torch

    if device != "cpu" and not torch.cuda.is_available():
        return None
    name = "No GPU" if device == "cpu" else torch.cuda.get_device_name()
    return f"{name}, {len(os.sched_getaffinity(0))} CPU cores, torch {torch.__version__}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--part", nargs="+", choices=["check", "speed", "study"], default=["check", "speed", "study"])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--seconds", type=float, default=5, help="for which each speed is measured")
    arguments = parser.parse_args()
    preload(Job("sac", {}, "Pendulum-v1", 0, 1, {}, Path(), Path()), print, "torch")
    print(in_a_fork(describe, arguments.device).result() or sys.exit("torch sees no GPU. Install a CUDA build of it."))
    if "check" in arguments.part and not check_all(arguments.device):
        sys.exit("The GPU's results differ from the CPU's.")
    if "speed" in arguments.part:
        measure_all(arguments.device, arguments.seconds)
    if "study" in arguments.part:
        time_study(arguments.device)


if __name__ == "__main__":
    main()

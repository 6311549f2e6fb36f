"""How fast do we train, beside Stable-Baselines3 (torch) and SBX (JAX)?

    python benchmarks/throughput.py                    # every part
    python benchmarks/throughput.py --part steps       # CPU time per step of the whole training loop, on one core
    python benchmarks/throughput.py --part stacks      # the same for a stack of 32 runs, per run
    python benchmarks/throughput.py --part profiles    # where the time goes on Hopper and on Breakout
    python benchmarks/throughput.py --part sweep       # a 20-run sweep from command to exit, on two cores

SBX needs `pip install sbx-rl`, here or in the environment whose Python is given as --sbx-python. Hopper and
Breakout need the extras mujoco and atari. Linux only.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1]))  # so that this file runs as a script from any folder
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", JAX_PLATFORMS="cpu")

SIDES = ("fused", "torch", "sb3", "sbx")
STACK, STACK_SIDES = 32, ("stack", "torch", "sb3")
EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
LEARNING_STARTS = 100  # the default of every side


@dataclass(frozen=True)
class Case:
    agent: str
    env: str
    params: dict[str, Any]
    steps: int  # that are timed; the fused engine takes `longer` times as many, so that each side gets seconds
    longer: int
    targets: dict[str, float]  # the speed-up aimed at, over each rival
    ours: str | None = None  # the agent that we train, where it is a variant of the rivals'
    faster_env: bool = False  # we step our faster copy of the environment, as `sweep run` does


def _network(width: int, batch_size: int) -> dict[str, Any]:
    return {"net_arch": [width, width], "batch_size": batch_size, "learning_rate": 1e-3}


_GREEDY = {"exploration_initial_eps": 0.05, "target_update_interval": 1000}  # so that a short run acts as a long one
_NO_DEAD_UNITS = {"activation_fn": "tanh"}  # so the fused backward pass can leave none out
HOPPER = _network(64, 64) | {"learning_rate": 3e-4, "clip_range_vf": 0.2, "norm_obs": True, "norm_reward": True}
CASES = {
    "ddpg-64-64": Case("ddpg", "Pendulum-v1", _network(64, 64), 400, 25, {"sb3": 20, "sbx": 5}),
    "ddpg-64-256": Case("ddpg", "Pendulum-v1", _network(64, 256), 400, 10, {"sb3": 10, "sbx": 3}),
    "ddpg-256-256": Case("ddpg", "Pendulum-v1", _network(256, 256), 150, 2, {"sb3": 2.5, "sbx": 1.5}),
    "ddpg-256-256-tanh": Case("ddpg", "Pendulum-v1", _network(256, 256) | _NO_DEAD_UNITS, 150, 2, {}),
    "sac-64-256": Case("sac", "Pendulum-v1", _network(64, 256), 200, 10, {"sb3": 10}),
    "dqn-64-32": Case("dqn", "CartPole-v1", _network(64, 32) | _GREEDY, 2000, 15, {"sb3": 10}),
    "ppo-64-64": Case("ppo", "CartPole-v1", _network(64, 64), 2048, 8, {"sb3": 5}),
    "ppo-hopper": Case("ppo", "Hopper-v4", HOPPER, 6144, 5, {"sb3": 8}, faster_env=True),
    "ppo-hopper-same-env": Case("ppo", "Hopper-v4", HOPPER, 6144, 5, {}),
}
USUAL = list(CASES)
CASES |= {  # where `auto` turns to torch
    f"ddpg-{width}-256{suffix}": Case("ddpg", "Pendulum-v1", _network(width, 256) | extra, steps, 1, {})
    for width, steps in ((512, 200), (1024, 100), (2048, 30))
    for suffix, extra in (("", {}), ("-tanh", _NO_DEAD_UNITS))
}
STACKED = {
    "ddpg-64-64": replace(CASES["ddpg-64-64"], targets={"sb3": 10}),
    "ddpg-64-256": replace(CASES["ddpg-64-256"], targets={"sb3": 5}),
    "layer-norm-sac-64-64": Case(
        "sac", "Pendulum-v1", _network(64, 64), 300, 1, {"sb3": 5}, "layer_norm_sac.py:LayerNormSAC"
    ),
}

SWEEP_GRID = {"learning_rate": [1e-4, 1e-3], "tau": [0.001, 0.005]}
SWEEP_PARAMS = {"net_arch": [64, 64], "batch_size": 64}
SWEEP_SEEDS, SWEEP_STEPS, SWEEP_EPISODES, SWEEP_WORKERS = 5, 2000, 5, 2


def cpu_seconds(action: Callable[[], object]) -> float:
    start = time.process_time()
    action()
    return time.process_time() - start


def rival_model(library: str, agent: str, env: str, params: dict[str, Any], seed: int) -> Any:
    import numpy as np
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.noise import NormalActionNoise
    from stable_baselines3.common.vec_env import VecNormalize

    options = dict(params)
    options["policy_kwargs"] = {"net_arch": options.pop("net_arch")}
    if options.pop("activation_fn", None):
        tanh = import_module("torch.nn").Tanh if library == "sb3" else import_module("jax.nn").tanh
        options["policy_kwargs"]["activation_fn"] = tanh
    if agent == "ddpg":
        options["action_noise"] = NormalActionNoise(np.zeros(1), np.full(1, 0.1))
    normalized = {name: options.pop(name) for name in ("norm_obs", "norm_reward") if name in options}
    wrapped = VecNormalize(make_vec_env(env), **normalized) if normalized else env
    algorithm = getattr(import_module({"sb3": "stable_baselines3", "sbx": "sbx"}[library]), agent.upper())
    return algorithm("MlpPolicy", wrapped, seed=seed, device="cpu", **options)


def warm_rival(library: str, case: Case) -> tuple[Callable[[], float], float]:
    """Times `learn` alone, on a model that has already made its first updates. Their surplus is the compile time."""
    model = rival_model(library, case.agent, case.env, case.params, seed=0)
    first = cpu_seconds(lambda: model.learn(LEARNING_STARTS + 20))
    learned = model.num_timesteps - (case.agent != "ppo") * LEARNING_STARTS

    def measure() -> float:
        return cpu_seconds(lambda: model.learn(case.steps, reset_num_timesteps=False)) / case.steps

    return measure, first - learned * measure() if library == "sbx" else 0.0


@contextmanager
def unchanged_environments() -> Iterator[None]:
    """Inside this block we step Gymnasium's own environments, as the rivals do, so that only the trainers differ."""
    from sweep.agents.environments import sources

    if mujoco := sys.modules.get("mujoco"):
        mujoco.set_mjcb_time(None)  # an earlier case may have stopped its timers
    with patch.dict(sources.FASTER, clear=True), patch.object(sources, "stop_mujoco_timers"):
        yield


def warm_ours(side: str, case: Case) -> tuple[Callable[[], float], float]:
    """Times a whole run, or a whole stack: building it, training, an episode of evaluation, and saving the policy."""
    from sweep.agents.training import Job, preload, train, train_stack

    steps, runs = case.steps * (case.longer if side == "fused" else 1), STACK if side == "stack" else 1
    total = steps + (case.agent != "ppo") * LEARNING_STARTS

    def job(folder: Path, seed: int = 0) -> Job:
        params = case.params | {"learning_rate": case.params["learning_rate"] * (1 - seed / 100)}
        engine, evaluation = "fused" if side == "fused" else "torch", {"count": 1, "episodes": 1}
        return Job(case.ours or case.agent, params, case.env, seed, total, evaluation, folder, EXAMPLES, engine)

    def ended(_: int, result: Any) -> None:
        if getattr(result, "end", None) != "finished":
            raise RuntimeError(f"{case} {result}")

    def run() -> None:
        with tempfile.TemporaryDirectory() as folder, nullcontext() if case.faster_env else unchanged_environments():
            jobs = [job(Path(folder, str(seed)), seed) for seed in range(runs)]
            if side == "stack":
                train_stack(jobs, lambda _: False, lambda *_: None, ended, print)
            else:
                ended(0, train(jobs[0], lambda: False, lambda _: None))

    return lambda: cpu_seconds(run) / (steps * runs), cpu_seconds(lambda: preload(job(Path()), lambda _: None))


def serve(side: str) -> None:
    """One side's process: reads a case's name, and answers with the CPU seconds of a step and of compiling."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # XLA has no other way to be held to one thread
    warmed = {}
    for name in map(str.strip, sys.stdin):
        with redirect_stdout(sys.stderr):
            if name not in warmed:
                warmed[name] = (warm_rival if side in ("sb3", "sbx") else warm_ours)(side, (STACKED | CASES)[name])
            measure, compiling = warmed[name]
            answer = [measure(), compiling]
        print(json.dumps(answer), flush=True)


def ask(side: str, server: "subprocess.Popen[str]", name: str) -> list[float]:
    assert server.stdin and server.stdout
    print(name, file=server.stdin, flush=True)
    if not (answer := server.stdout.readline()):
        sys.exit(f"{side} failed on {name}; its error is above. Install what it lacks, or leave it out of --sides.")
    return list(json.loads(answer))


def compare_steps(sides: Sequence[str], cases: dict[str, Case], sbx_python: str, turns: int) -> None:
    """The cases and the sides take turns within each repeat, so that a busy spell slows them all alike."""
    with ExitStack() as stack:
        empty_cache = {"NUMBA_CACHE_DIR": stack.enter_context(tempfile.TemporaryDirectory())}
        servers = {}
        for side in sides:
            command = [sbx_python if side == "sbx" else sys.executable, __file__, "--serve", side]
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            servers[side] = stack.enter_context(subprocess.Popen(command, env=os.environ | empty_cache, **pipes))
        ours, name = ("stack", f"a stack of {STACK}") if "stack" in sides else ("fused", "the fused engine")
        print(f"CPU µs per run and step, medians of {turns}; in brackets, the speed-up of {name} and its target\n")
        print(f"| agent-width-batch | {' | '.join(sides)} | compiling, CPU s |\n|{'---|' * (len(sides) + 2)}")
        rounds = [
            {name: {side: ask(side, servers[side], name) for side in sides} for name in cases} for _ in range(turns)
        ]
        for name, case in cases.items():
            repeats = [each[name] for each in rounds]
            step = {side: statistics.median(repeat[side][0] for repeat in repeats) for side in sides}
            cells = [_cell(step[side], None if side == ours else step.get(ours), side, case) for side in sides]
            compiling = ", ".join(f"{side} {repeats[0][side][1]:.1f}" for side in sides if side in ("fused", "sbx"))
            print(f"| {name} | {' | '.join(cells)} | {compiling} |", flush=True)
    if "fused" in sides:
        print("\nThe fused engine starts from an empty cache, and a row reuses what the rows above it compiled.\n")


def _cell(seconds: float, ours: float | None, side: str, case: Case) -> str:
    if ours is None:
        return f"{seconds * 1e6:.0f}"
    ratio, target = seconds / ours, case.targets.get(side)
    verdict = "" if target is None else f", {'meets' if ratio >= target else 'MISSES'} {target}×"
    return f"{seconds * 1e6:.0f} ({ratio:.1f}×{verdict})"


def optuna_sweep(folder: Path) -> None:
    """What one would write without us. The runs are enqueued, since GridSampler repeats cells under concurrency."""
    import multiprocessing

    import optuna
    from stable_baselines3.common.evaluation import evaluate_policy

    axes: dict[str, list[Any]] = {**SWEEP_GRID, "seed": list(range(SWEEP_SEEDS))}
    storage = f"sqlite:///{folder / 'optuna.db'}"

    def objective(trial: optuna.Trial) -> float:
        params = {name: trial.suggest_categorical(name, values) for name, values in axes.items()}
        seed = params.pop("seed")
        model = rival_model("sb3", "ddpg", "Pendulum-v1", SWEEP_PARAMS | params, seed).learn(SWEEP_STEPS)
        return float(evaluate_policy(model, model.get_env(), SWEEP_EPISODES)[0])

    def work() -> None:
        optuna.load_study(study_name="ddpg", storage=storage).optimize(objective, len(cells) // SWEEP_WORKERS)

    study = optuna.create_study(study_name="ddpg", storage=storage, direction="maximize")
    for cell in (cells := list(product(*axes.values()))):
        study.enqueue_trial(dict(zip(axes, cell, strict=True)))
    workers = [multiprocessing.get_context("fork").Process(target=work) for _ in range(SWEEP_WORKERS)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    if len(study.get_trials(states=[optuna.trial.TrialState.COMPLETE])) != len(cells):
        sys.exit("Optuna did not complete every run.")


def our_sweep(folder: Path, name: str, steps: int, seeds: int) -> list[str]:
    definition = {"agent": "ddpg", "env": "Pendulum-v1", "steps": steps, "seeds": seeds, "params": SWEEP_PARAMS}
    definition |= {"grid": SWEEP_GRID, "evaluation": {"count": 1, "episodes": SWEEP_EPISODES}}
    (folder / f"{name}.yaml").write_text(json.dumps(definition))
    return [str(Path(sys.executable).with_name("sweep")), "run", f"{name}.yaml", "--workers", str(SWEEP_WORKERS)]


def timed(command: list[str], folder: Path) -> tuple[float, float]:
    """Wall and CPU seconds from command to exit."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare_sweeps(sides: list[str]) -> None:
    print(f"\n20 DDPG runs of {SWEEP_STEPS:,} steps on {SWEEP_WORKERS} workers, from command to exit\n")
    print("| tool | wall s | CPU s |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        folder, commands = Path(second), {}
        if "fused" in sides:
            timed(our_sweep(Path(first), "warm", 200, 1), Path(first))  # fills the cache of kernels, if it is empty
            commands["sweep run"] = our_sweep(folder, "ddpg", SWEEP_STEPS, SWEEP_SEEDS)
        if "sb3" in sides:
            commands["Optuna and SB3"] = [sys.executable, str(Path(__file__).resolve()), "--optuna", second]
        for tool, command in commands.items():
            wall, cpu = timed(command, folder)
            print(f"| {tool} | {wall:.1f} | {cpu:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--part", choices=["steps", "stacks", "profiles", "sweep"], help="default: all")
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=list(SIDES))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=USUAL)
    parser.add_argument("--repeats", type=int, default=3, help="of each side's timing; use more on a busy machine")
    parser.add_argument("--sbx-python", default=sys.executable)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    parser.add_argument("--optuna", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        serve(arguments.serve)
    elif arguments.optuna:
        optuna_sweep(arguments.optuna)
    else:
        if arguments.part in (None, "steps"):
            cases = {name: CASES[name] for name in arguments.cases}
            compare_steps(arguments.sides, cases, arguments.sbx_python, arguments.repeats)
        if arguments.part in (None, "stacks"):
            compare_steps(STACK_SIDES, STACKED, arguments.sbx_python, arguments.repeats)
        if arguments.part in (None, "profiles"):
            from benchmarks.profiles import print_profiles

            print_profiles(HOPPER)
        if arguments.part in (None, "sweep"):
            compare_sweeps(arguments.sides)


if __name__ == "__main__":
    main()

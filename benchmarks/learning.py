"""Do our agents learn as well as Stable-Baselines3's, given the same hyperparameters and steps?

    python benchmarks/learning.py                  # train what is missing, and print the table
    python benchmarks/learning.py --sides sb3      # train one side only
    python benchmarks/learning.py --sides          # train nothing

Each finished run is kept in the cache file and never repeated, so delete that file after changing an agent.
Exits 1 if an engine is worse beyond seed noise.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np

SIDES = ("sb3", "torch", "fused")
SEEDS = range(5)
EVALUATIONS, EPISODES = 10, 8
ALPHA = 0.05


@dataclass(frozen=True)
class Case:
    agent: str
    env: str
    steps: int
    params: dict[str, Any]


# RL Zoo's settings, with smaller networks and batches, and fewer steps.
PENDULUM = {"net_arch": [64, 64], "batch_size": 64, "gamma": 0.98, "learning_rate": 2e-3, "learning_starts": 500}
DQN = {
    "net_arch": [64, 64],
    "learning_rate": 2.3e-3,
    "batch_size": 64,
    "learning_starts": 1000,
    "target_update_interval": 10,
    "train_freq": 128,
    "gradient_steps": 64,
    "exploration_fraction": 0.16,
    "exploration_final_eps": 0.04,
}
PPO_DISCRETE = {"n_envs": 8, "n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98, "gae_lambda": 0.8}
PPO_CONTINUOUS = {"n_envs": 8, "n_steps": 128, "batch_size": 128, "gamma": 0.9, "norm_obs": True, "norm_reward": True}
CASES = (
    Case("ddpg", "Pendulum-v1", 7000, PENDULUM),
    Case("td3", "Pendulum-v1", 8000, PENDULUM | {"tau": 0.02}),
    Case("sac", "Pendulum-v1", 5000, PENDULUM | {"tau": 0.02}),
    Case("dqn", "CartPole-v1", 25_600, DQN),
    Case("ppo", "CartPole-v1", 15_360, PPO_DISCRETE | {"learning_rate": 1e-3}),
    Case("ppo", "Pendulum-v1", 51_200, PPO_CONTINUOUS | {"learning_rate": 2e-3}),
    Case("a2c", "CartPole-v1", 40_000, {"n_envs": 8}),
)


def train_ours(case: Case, seed: int, engine: str) -> list[float]:
    from sweep.agents.training import Job, train

    evaluation = {"count": EVALUATIONS, "episodes": EPISODES}
    with tempfile.TemporaryDirectory() as folder:
        job = Job(case.agent, case.params, case.env, seed, case.steps, evaluation, Path(folder), Path(), engine)
        trained = train(job, lambda: False, lambda step: None)
    if trained.end != "finished":
        raise RuntimeError(f"{case.agent} {trained.end} on seed {seed}")
    return [value for _, value in trained.metrics["return"]]


def build_sb3(case: Case, seed: int) -> Any:
    import stable_baselines3
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.noise import NormalActionNoise
    from stable_baselines3.common.vec_env import VecNormalize

    params = dict(case.params)
    envs = make_vec_env(case.env, params.pop("n_envs", 1), seed=1000 * seed)
    normalize = {name: params.pop(name, False) for name in ("norm_obs", "norm_reward")}
    if any(normalize.values()):
        envs = VecNormalize(envs, gamma=params["gamma"], **normalize)
    if "net_arch" in params:
        params["policy_kwargs"] = {"net_arch": params.pop("net_arch")}
    if case.agent in ("ddpg", "td3"):  # our default; theirs is no noise
        params["action_noise"] = NormalActionNoise(np.zeros(1), np.full(1, 0.1))
    return getattr(stable_baselines3, case.agent.upper())("MlpPolicy", envs, seed=1000 * seed, device="cpu", **params)


def evaluate_sb3(model: Any, env: str, seed: int) -> float:
    from stable_baselines3.common.env_util import make_vec_env

    envs, normalizer = make_vec_env(env, EPISODES, seed=seed), model.get_vec_normalize_env()
    observations, returns, playing = envs.reset(), np.zeros(EPISODES), np.ones(EPISODES, bool)
    while playing.any():
        seen = normalizer.normalize_obs(observations) if normalizer else observations
        observations, rewards, ended, _ = envs.step(model.predict(seen, deterministic=True)[0])
        returns += rewards * playing
        playing &= ~ended
    return float(returns.mean())


def train_sb3(case: Case, seed: int) -> list[float]:
    model, every, curve = build_sb3(case, seed), case.steps // EVALUATIONS, []

    def evaluate() -> None:
        curve.append(evaluate_sb3(model, case.env, 10**6 + 1000 * seed + EPISODES * len(curve)))

    def on_step(*_: Any) -> bool:
        # The callback precedes a step's update, so wait for the next step: ours evaluates after the update.
        if model.num_timesteps > every * (len(curve) + 1):
            evaluate()
        return True

    model.learn(case.steps, callback=on_step)
    evaluate()
    return curve


def key(case: Case, side: str, seed: int) -> str:
    return json.dumps([asdict(case), side, seed], sort_keys=True)


def read(cache: Path) -> dict[str, list[float]]:
    records = map(json.loads, cache.read_text().splitlines()) if cache.exists() else []
    return {record["key"]: record["curve"] for record in records}


def train_missing(cache: Path, sides: list[str]) -> None:
    done = read(cache)
    for case, side, seed in ((case, side, seed) for seed in SEEDS for case in CASES for side in sides):
        if key(case, side, seed) not in done:
            start = time.process_time()
            curve = train_sb3(case, seed) if side == "sb3" else train_ours(case, seed, side)
            seconds = time.process_time() - start
            with cache.open("a") as file:
                print(json.dumps({"key": key(case, side, seed), "curve": curve, "seconds": seconds}), file=file)
            print(f"{case.agent} {case.env} {side} seed {seed}: {curve[-1]:.0f} in {seconds:.0f} s", file=sys.stderr)


def chance_of_shortfall(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Welch's one-sided p-value for a mean this far below theirs."""
    from scipy.stats import ttest_ind

    return float(ttest_ind(ours, theirs, equal_var=False, alternative="less").pvalue)


def report(done: dict[str, list[float]]) -> bool:
    """Prints the table, and says whether every comparison passed."""
    print("| Agent | Environment | Steps | SB3 | torch | fused | p, torch | p, fused |\n" + "|---" * 8 + "|")
    chances = []
    for case in CASES:
        curves = {side: [done.get(key(case, side, seed)) for seed in SEEDS] for side in SIDES}
        complete = {side: np.array(runs) for side, runs in curves.items() if None not in runs}
        areas = {side: runs.mean(axis=1) for side, runs in complete.items()}
        cells = {
            side: f"{areas[side].mean():.0f} ± {areas[side].std(ddof=1):.0f} ({runs[:, -2:].mean():.0f})"
            for side, runs in complete.items()
        }
        tests = {
            side: chance_of_shortfall(areas[side], areas["sb3"]) for side in SIDES[1:] if {side, "sb3"} <= {*areas}
        }
        chances += tests.values()
        row = [case.agent, case.env, f"{case.steps:,}", *(cells.get(side, "not run") for side in SIDES)]
        print("| " + " | ".join(row + [f"{tests[side]:.2f}" if side in tests else "" for side in SIDES[1:]]) + " |")
    worse = sum(chance < ALPHA / len(chances) for chance in chances)
    print(f"\n{worse} of {len(chances)} comparisons are worse beyond seed noise (Bonferroni at {ALPHA}).")
    return not worse


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sides", nargs="*", choices=SIDES, default=SIDES, help="what to train")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "rl-sweep" / "learning.jsonl")
    arguments = parser.parse_args()
    arguments.cache.parent.mkdir(parents=True, exist_ok=True)
    train_missing(arguments.cache, arguments.sides)
    return 0 if report(read(arguments.cache)) else 1


if __name__ == "__main__":
    sys.exit(main())

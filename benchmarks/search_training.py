"""Compare the `gp` and `tpe` samplers on real training, by the score of each search's leader on 20 fresh seeds.

    python benchmarks/search_training.py --results /tmp/search-training

Everything goes through `sweep.run`, so the same command continues an interrupted benchmark.
docs/search-benchmarks.md gives the method and the results.
"""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, variance
from typing import Any

import sweep

FRESH_SEEDS = 20
GAMMAS = [0.9, 0.95, 0.98, 0.99, 0.995]


def log_range(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}


# The runs are short and the score is the mean of the second half of the curve, so no configuration reaches the ceiling.
TASKS: dict[str, dict[str, Any]] = {
    "ddpg-pendulum": {
        "agent": "ddpg",
        "env": "Pendulum-v1",
        "steps": 4000,
        "params": {"net_arch": [64, 64], "batch_size": 64},
        "space": {
            "lr_actor": log_range(1e-5, 3e-2),
            "lr_critic": log_range(1e-5, 3e-2),
            "gamma": GAMMAS,
            "tau": log_range(1e-3, 0.3),
            "n_steps": {"low": 1, "high": 8},
            "noise_scale": log_range(0.03, 1.0),
        },
    },
    "dqn-cartpole": {
        "agent": "dqn",
        "env": "CartPole-v1",
        "steps": 12000,
        "params": {"net_arch": [64, 64]},
        "space": {
            "learning_rate": log_range(1e-5, 3e-2),
            "gamma": GAMMAS,
            "target_update_interval": log_range(10, 10000),
            "n_steps": {"low": 1, "high": 8},
            "exploration_fraction": {"low": 0.05, "high": 0.9},
            "exploration_final_eps": log_range(0.01, 0.3),
        },
    },
    "ppo-acrobot": {
        "agent": "ppo",
        "env": "Acrobot-v1",
        "steps": 6144,
        "params": {"net_arch": [64, 64]},
        "space": {
            "learning_rate": log_range(1e-5, 3e-2),
            "gamma": GAMMAS,
            "gae_lambda": {"low": 0.5, "high": 1.0},
            "n_steps": [128, 256, 512, 1024, 2048],
            "clip_range": {"low": 0.05, "high": 0.5},
            "ent_coef": log_range(1e-4, 0.3),
        },
    },
}


def definition(task: str, sampler: str, seed: int, budget: int) -> dict[str, Any]:
    """The sweep file of one search."""
    settings = dict(TASKS[task])
    search = {"space": settings.pop("space"), "sampler": sampler, "seed": seed, "budget": budget}
    return settings | {
        "name": f"{task}-{sampler}-{budget}-{seed}",
        "search": search,
        "confirm": FRESH_SEEDS,
        "evaluation": {"count": 6, "episodes": 3},
        "score": {"window": 0.5},
        "resources": {"engine": "fused"},
    }


def fresh_score(file: dict[str, Any], results: Path, workers: int | None) -> float:
    """Runs a search, and returns its leader's mean on the fresh seeds."""
    fresh = sweep.run(file, results=results, workers=workers, quiet=True).best()["fresh"]
    if fresh is None or fresh["n"] != FRESH_SEEDS:
        raise SystemExit(f"{file['name']} did not confirm its leader. See: sweep status {file['name']}")
    return float(fresh["mean"])


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--results", type=Path, required=True, metavar="DIR", help="the results folder")
    parser.add_argument("--samplers", nargs="+", default=["gp", "tpe"], choices=["gp", "tpe", "random", "qmc"])
    parser.add_argument("--tasks", nargs="+", default=list(TASKS), choices=TASKS)
    parser.add_argument("--searches", type=int, default=5, metavar="N", help="for each task and sampler (5)")
    parser.add_argument("--budget", type=int, default=30, metavar="N", help="runs in each search (30)")
    parser.add_argument("--workers", type=int, metavar="N", help="runs at once (one for each core)")
    args = parser.parse_args(argv)
    if args.searches < 2:
        parser.error("--searches must be at least 2, to give a standard error")
    print("| Task | Sampler | Mean ± standard error | Each search's leader |\n|---|---|---|---|")
    for task in args.tasks:
        for sampler in args.samplers:
            files = (definition(task, sampler, seed, args.budget) for seed in range(args.searches))
            scores = [fresh_score(file, args.results, args.workers) for file in files]
            error = math.sqrt(variance(scores) / len(scores))
            each = ", ".join(f"{score:.0f}" for score in scores)
            print(f"| {task} | `{sampler}` | {fmean(scores):.0f} ± {error:.0f} | {each} |", flush=True)


if __name__ == "__main__":
    main()

"""What does recording diagnostics cost a run? Compares this checkout with one from before they were recorded.

    git worktree add /tmp/before COMMIT
    python benchmarks/diagnostics.py /tmp/before

Each checkout trains in a process of its own. Both train at the same time on the same core, so that a change in the
machine's speed slows both alike. The figure is the median ratio of their CPU times.
It also checks that both give the same returns and the same weights, bit for bit.
"""

import argparse
import hashlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SMALL = {"net_arch": [64, 64], "batch_size": 64}
CASES = {  # the agent, its environment, its hyperparameters, the engine and the steps
    "ddpg": ("ddpg", "Pendulum-v1", SMALL, "fused", 5000),
    "sac": ("sac", "Pendulum-v1", SMALL, "fused", 5000),
    "dqn": ("dqn", "CartPole-v1", SMALL, "fused", 20_000),
    "ppo": ("ppo", "CartPole-v1", SMALL, "fused", 20_000),
    "a2c": ("a2c", "CartPole-v1", {}, "fused", 20_000),
    "ddpg-torch": ("ddpg", "Pendulum-v1", SMALL, "torch", 3000),
    "ppo-torch": ("ppo", "CartPole-v1", SMALL, "torch", 10_000),
}


def serve() -> None:
    """Trains each case that standard input names, and prints its CPU time and a digest of what it learned."""
    from sweep.agents.policy import load_policy
    from sweep.agents.training import Job, train

    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for line in sys.stdin:
        agent, env, params, engine, steps = json.loads(line)
        with tempfile.TemporaryDirectory() as folder:
            job = Job(agent, params, env, 0, steps, {"count": 5, "episodes": 1}, Path(folder), Path(folder), engine)
            began = time.process_time()
            metrics = train(job, lambda: False, lambda _: None).metrics
            seconds, weights = time.process_time() - began, load_policy(job.dir).weights
        learned = repr([metrics["return"], metrics["train_return"], [each.tobytes() for each in weights.values()]])
        print(json.dumps([seconds, hashlib.sha256(learned.encode()).hexdigest()]), flush=True)


def start(checkout: Path) -> subprocess.Popen[str]:
    env = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, __file__, "--serve"], env=env, text=True, **pipes)


def ask(processes: list[subprocess.Popen[str]], case: tuple[object, ...]) -> list[tuple[float, str]]:
    for process in processes:
        print(json.dumps(case), file=process.stdin, flush=True)
    return [json.loads(process.stdout.readline()) for process in processes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("before", type=Path)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--pairs", type=int, default=11)
    parser.add_argument("--longer", type=int, default=1, help="trains for so many times the steps")
    arguments = parser.parse_args()
    with start(arguments.before) as before, start(Path(__file__).resolve().parents[1]) as after:
        for name in arguments.cases:
            *case, steps = CASES[name]
            ask([before, after], (*case, 2100 if case[0] == "ppo" else 200))  # loads the kernels
            ratios = []
            for _ in range(arguments.pairs):
                (old, learned), (new, learned_now) = ask([before, after], (*case, steps * arguments.longer))
                assert learned == learned_now, f"{name} has learned something else"
                ratios.append(new / old - 1)
            low, middle, high = statistics.quantiles(ratios, method="inclusive")
            print(f"{name:12}{old:6.2f} s {middle:+6.1%} (quartiles {low:+.1%}, {high:+.1%})", flush=True)


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main()

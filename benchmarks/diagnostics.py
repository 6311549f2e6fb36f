"""What does recording diagnostics cost a run? Compares this checkout with one from before they were recorded.

    git worktree add /tmp/before COMMIT
    python benchmarks/diagnostics.py /tmp/before

Each checkout trains in a process of its own, and they take turns. The figure is the ratio of their least CPU
times, since other work on the machine only ever adds time. The median ratio of a turn stands beside it.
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


def ask(process: subprocess.Popen[str], case: tuple[object, ...]) -> tuple[float, str]:
    print(json.dumps(case), file=process.stdin, flush=True)
    return tuple(json.loads(process.stdout.readline()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("before", type=Path)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--pairs", type=int, default=11)
    parser.add_argument("--longer", type=int, default=1, help="trains for so many times the steps")
    arguments = parser.parse_args()
    with start(arguments.before) as before, start(Path(__file__).resolve().parents[1]) as after:
        for name in arguments.cases:
            case, times = (*CASES[name][:-1], CASES[name][-1] * arguments.longer), []
            for process in (before, after):
                ask(process, (*case[:-1], 2100 if case[0] == "ppo" else 200))  # loads the kernels
            for pair in range(arguments.pairs):
                found = {process: ask(process, case) for process in ((before, after), (after, before))[pair % 2]}
                assert found[before][1] == found[after][1], f"{name} has learned something else"
                times.append((found[before][0], found[after][0]))
            old, new = map(min, zip(*times, strict=True))
            median = statistics.median(later / earlier - 1 for earlier, later in times)
            print(f"{name:12}{old:6.2f} s {new / old - 1:+6.1%} (median {median:+.1%})", flush=True)


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main()

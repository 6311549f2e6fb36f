"""How busy the coordinator keeps a Dask cluster, and how many runs a second it can take.

    python benchmarks/scale.py

The scheduler and the workers are processes on this machine's loopback, so they share its cores with the coordinator.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path

from distributed import Client, LocalCluster

import sweep

SLEEPER = """
import time

def train(run):
    began = time.time()
    time.sleep(run.params["seconds"])
    run.report(1, run.params["x"] + run.seed, began=began, ended=time.time())
"""


def spans(client: Client, runs: int, seconds: float) -> tuple[list[tuple[float, float]], float]:
    """When each run began and ended, and the CPU seconds that the coordinator took."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.py").write_text(SLEEPER)
        file = Path(folder, "grid.yaml")
        file.write_text(
            f"function: train.py:train\nparams: {{seconds: {seconds}}}\ngrid: {{x: {list(range(runs // 5))}}}"
        )
        results, cpu = Path(folder, "results"), time.process_time()
        assert sweep.run(file, results=results, client=client, quiet=True).complete
        cpu = time.process_time() - cpu
        began, ended = (sweep.load(file, results=results, set=f"score.metric={m}").runs() for m in ("began", "ended"))
        return [(first["score"], last["score"]) for first, last in zip(began, ended, strict=True)], cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slots", type=int, default=64)
    parser.add_argument("--waves", type=int, default=15, help="runs of five seconds for each slot")
    parser.add_argument("--empty", type=int, default=1500, help="runs that end at once")
    arguments = parser.parse_args()
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}

    with (
        LocalCluster(n_workers=4, threads_per_worker=arguments.slots // 4, **settings) as cluster,
        Client(cluster) as client,
    ):
        times, _ = spans(client, arguments.slots * arguments.waves, 5)
    whole = max(ended for _, ended in times) - min(began for began, _ in times)
    busy = sum(ended - began for began, ended in times) / (whole * arguments.slots)
    print(f"{arguments.slots} slots, {len(times)} runs of 5 s: busy {busy:.1%} from the first start to the last end")

    with LocalCluster(n_workers=2, threads_per_worker=2, **settings) as cluster, Client(cluster) as client:
        times, cpu = spans(client, arguments.empty, 0)
    whole = max(ended for _, ended in times) - min(began for began, _ in times)
    print(f"{len(times)} empty runs: {len(times) / whole:.0f} a second with the workers on the same cores")
    print(f"Coordinator and scheduler: {cpu / len(times) * 1000:.1f} CPU ms a run, {len(times) / cpu:.0f} a second")


if __name__ == "__main__":
    main()

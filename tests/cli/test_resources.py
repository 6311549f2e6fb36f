import os
from collections import Counter

import pytest

from tests.cli.training import calls, finish, wrap, write_function


@pytest.mark.slow
def test_workers_follow_the_cores_that_the_process_may_use(cli):
    write_function(cli, "time.sleep(0.05); return os.getppid()", "seeds: 8")
    one_core = {min(os.sched_getaffinity(0))}
    finish(cli.start("run", "grid.yaml", preexec_fn=lambda: os.sched_setaffinity(0, one_core)), 0)
    assert len({run["score"] for run in cli.export("grid")}) == 1


@pytest.mark.slow
def test_runs_are_spread_over_the_visible_gpus(cli):
    body = """
        while len(Path("calls.jsonl").read_text().splitlines()) < 4:
            time.sleep(0.01)
        assert run.device == "cuda" and os.environ["OMP_NUM_THREADS"] == "2"
        return int(os.environ["CUDA_VISIBLE_DEVICES"])
    """
    write_function(cli, body, "seeds: 4\nresources: {device: cuda, runs_per_gpu: 2, threads: 2}")
    wrap(cli, "nvidia-smi", "")  # this machine's own cards play no part
    cli.env["CUDA_VISIBLE_DEVICES"] = "3,5"
    cli("run", "grid.yaml")
    assert Counter(run["score"] for run in cli.export("grid")) == {3: 2, 5: 2}
    assert len(calls(cli)) == 4

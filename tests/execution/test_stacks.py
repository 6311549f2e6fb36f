"""Runs that share one process still end one by one."""

from dataclasses import replace
from pathlib import Path

import pytest

from sweep.execution.events import Advanced, Deferred, Finished, Started, Withdrawn
from sweep.execution.stacking import stacked
from sweep.model import Run, Trainer
from sweep.storage.claims import claim
from sweep.trainers.task import Task

ENV = """
    import os, time, gymnasium, numpy as np

    class Toy(gymnasium.Env):
        observation_space = gymnasium.spaces.Box(-1, 1, (2,))
        action_space = gymnasium.spaces.Discrete(2)
        fault, steps = None, 0

        def reset(self, seed=None, options=None):
            super().reset(seed=seed)
            return np.zeros(2, np.float32), {}

        def step(self, action):
            self.steps += 1
            if self.steps == 30 and self.fault:
                self.fault()
            return np.zeros(2, np.float32), 1.0, self.steps % 5 == 0, False, {}

    class Raising(Toy):
        def fault(self):
            raise ValueError("a wheel came off")

    class Crashing(Toy):
        def fault(self):
            os.abort()

    class Hanging(Toy):
        def fault(self):
            time.sleep(600)
"""
AGENT = """
    import os
    from sweep import DQN

    assert os.getpid() != os.getsid(0), "the slot has imported this file"

    class Mine(DQN):
        pass
"""
SMALL = {"net_arch": [4], "batch_size": 4, "learning_starts": 10, "train_freq": 8, "buffer_size": 100}
ENDLESS = 10**8


def sizes(keys, workers, **settings):
    run = Run(Trainer("agent", "dqn"), {}, {}, "env", 0, 1)
    tasks = [Task(run.on_seed(seed), Path(), Path(), stack_key=key, **settings) for seed, key in enumerate(keys)]
    return [[task.run.seed for task in stack] for stack in stacked(tasks, workers)]


def test_stacks_are_even_keep_the_order_and_leave_no_core_idle():
    assert sizes("aaaaa", 1, stack_size=4) == [[0, 1, 2], [3, 4]]
    assert sizes(["a", None, "b", "a", None], 1, stack_size=4) == [[0, 3], [1], [2], [4]]
    assert sizes("aaaabb", 3, stack_size=8) == [[0, 1], [2, 3], [4, 5]]
    assert sizes("aa", 5, stack_size=8) == [[0], [1]]
    assert sizes("aaaa", 2, stack_size=8, device="cuda") == [[0, 1], [2, 3]]  # on two cards


@pytest.fixture
def agent(bench):
    bench.write("toy.py", ENV)
    bench.write("mine.py", AGENT)

    def make(seed, env="Toy", steps=80, name="dqn", **settings):
        return bench.task("agent", name, SMALL, env=f"toy.py:{env}", seed=seed, steps=steps, stack_size=8, **settings)

    return make


def log(bench, task):
    return bench.folder(task).log.read_text()


@pytest.mark.slow
def test_each_run_of_a_stack_ends_in_its_own_way(bench, agent, start):
    start()
    plain, looked, raising = agent(0), agent(1, stop_at=40), agent(2, "Raising")
    endless, late = agent(3, steps=ENDLESS), agent(4, steps=ENDLESS)
    bench.executor.submit([plain, looked, raising, endless, late])
    outcome = bench.wait(Finished, plain).outcome  # while the stack goes on
    assert (outcome.metrics["return"].steps, outcome.provenance.engine) == ((20, 40, 60, 80), "torch")
    assert bench.folder(plain).outcome().seconds == outcome.seconds > 0 < outcome.cpu_seconds
    assert "in a stack of 5" in log(bench, plain)
    assert not (bench.folder(plain).path / "reports.jsonl").exists()
    assert bench.wait(Finished, looked).outcome.stopped_at == 40

    bench.executor.withdraw(endless.run.key)
    bench.wait(Withdrawn, endless)
    assert (bench.folder(endless).path / "checkpoint.zip").exists()
    assert set(bench.so_far(endless)["train_return"].values) == {5}
    step = bench.wait(Advanced, late, lambda event: event.step > 0).step
    bench.wait(Advanced, late, lambda event: event.step > step)
    bench.executor.withdraw(late.run.key)

    failed = bench.wait(Finished, raising).outcome
    assert (failed.attempts, failed.failure.message) == (2, "ValueError: a wheel came off")
    assert failed.metrics["return"].steps == (20,)
    assert "a wheel" not in log(bench, plain)

    longer, rerun = bench.longer(plain, 160), replace(plain, run=plain.run.on_seed(9), generation="again")
    outcomes = bench.train(replace(looked, stop_at=None), longer, rerun)
    assert [each.metrics["return"].steps for each in outcomes[:2]] == [(20, 40, 60, 80), (20, 40, 60, 80, 120, 160)]
    assert "Resumed at step 40" in log(bench, looked)
    assert "Continued from step 80" in log(bench, longer)
    assert bench.folder(rerun).outcome().generation == "again"


@pytest.mark.slow
def test_a_stack_survives_a_crash_a_hang_a_timeout_another_sweep_and_ctrl_c(bench, agent):
    sound, crashing = agent(0, retries=0, end_state_bytes=0), agent(1, "Crashing", retries=0)
    outcomes = bench.train(sound, crashing)
    assert [(each.end, each.attempts) for each in outcomes] == [("finished", 1), ("failed", 1)]
    assert "tried again one by one. Killed by SIGABRT" in bench.notices()[-1]

    mine, taken, orphan = agent(2, name="mine.py:Mine"), agent(3), bench.longer(sound, 120)
    slow = agent(4, steps=ENDLESS, timeout=3, retries=0)
    with claim(bench.results, taken.run.key):
        bench.executor.submit([mine, taken, orphan, slow])
        bench.wait(Deferred, taken)
    assert bench.wait(Finished, slow).outcome.failure.reason == "timeout"
    assert "mine.py" in bench.wait(Finished, mine).outcome.provenance.code
    assert bench.wait(Finished, orphan).outcome.metrics["return"].steps == (30, 60, 90, 120)
    assert sum("kept no end state" in text for text in bench.notices()) == 1
    assert bench.wait(Finished, taken).outcome.end == "finished"

    outcomes = bench.train(agent(7, "Hanging", timeout=2, retries=0), agent(8, retries=0))
    assert [(each.failure and each.failure.reason, each.attempts) for each in outcomes] == [("timeout", 1), (None, 1)]

    endless = [agent(seed, steps=ENDLESS) for seed in (5, 6)]
    bench.executor.submit(endless)
    bench.wait(Advanced, endless[1], lambda event: event.step > 0)
    bench.stop()
    assert all((bench.folder(task).path / "checkpoint.zip").exists() for task in endless)


@pytest.mark.slow
@pytest.mark.parametrize("start", ["apart"], indirect=True)
def test_a_lost_worker_costs_only_the_unfinished_runs_of_its_stack(bench, agent, start, dask):
    start()
    short, endless = agent(0), agent(1, steps=ENDLESS)
    bench.executor.submit([short, endless])
    bench.wait(Finished, short)
    bench.wait(Started, endless)
    dask.workers[0].kill()
    bench.wait(Deferred, endless)
    dask.add_worker(hidden=bench.here)
    bench.wait(Started, endless)
    assert bench.seen.count(Started(short.run.key)) == 1

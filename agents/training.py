"""The training loop that every built-in agent shares: explore, learn, evaluate, checkpoint."""

import importlib
import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from sweep.agents import policy
from sweep.agents.catalog import AGENTS
from sweep.agents.checkpoint import Checkpoints
from sweep.agents.curves import EPISODES, Curves, Points, next_evaluation
from sweep.agents.engine import Actions, Diverged, Masks, Observations
from sweep.agents.environments.envs import make_envs
from sweep.agents.environments.errors import EnvError, NotRestorable
from sweep.agents.environments.evaluation import Evaluator
from sweep.agents.environments.spaces import Spaces
from sweep.agents.jobs import Job, Probe, choose_engine, misfit, probe

if TYPE_CHECKING:
    from sweep.agents.learners.base import Learner

__all__ = ["Job", "Probe", "Trained", "choose_engine", "preload", "probe", "train"]

End = Literal["finished", "diverged", "stopped", "interrupted"]

PROGRESS_INTERVAL = 1.0  # seconds


@dataclass(frozen=True)
class Trained:
    end: End
    metrics: dict[str, Points]
    engine: str


class Interrupted(Exception):
    """The run was asked to stop."""


def train(job: Job, interrupted: Callable[[], bool], progress: Callable[[int], None]) -> Trained:
    """Trains from the checkpoint in the job's folder, or from the start, and writes the policy there."""
    job.dir.mkdir(parents=True, exist_ok=True)
    with closing(_resume_or_start(job)) as run:
        try:
            end = run.train(interrupted, progress)
        except Interrupted:
            run.save()
            end = "interrupted"
        except Diverged as error:
            print(f"Diverged at step {run.steps:,}: {error}.", flush=True)
            (job.dir / policy.NAME).unlink(missing_ok=True)  # that of an earlier look
            end = "diverged"
        return Trained(end, run.curves.metrics(), run.engine)


def preload(job: Job, notify: Callable[[str], None], engine: str | None = None) -> None:
    """Loads what the job needs, so that a process forked from this one starts at once. `engine` is a probe's."""
    from numba.core import event

    class Announcer(event.Listener):
        told = False

        def on_start(self, _: object) -> None:
            if not self.told:
                notify("compiling the training kernels; later runs load them from a cache")
            self.told = True

        def on_end(self, _: object) -> None:
            pass

    engine = engine or choose_engine(job)
    with event.install_listener("numba:compile", Announcer()):
        importlib.import_module("sweep.agents.learners.building")
        if engine == "fused":
            from sweep.agents.fused import engines

            engines.load(job.agent)
    if engine == "torch":
        importlib.import_module("sweep.agents.algorithms.engines")
        importlib.import_module("torch._dynamo")  # or each run's first optimiser would


def _resume_or_start(job: Job) -> "Run":
    run = _start(job)
    if (state := run.checkpoints.load()) is None:
        return run
    try:
        run.restore(state)
    except NotRestorable as error:
        print(f"The environment can't be restored exactly ({str(error).rstrip('.')}); starting again.", flush=True)
        run.close()
        return _start(job)
    print(f"Resumed at step {run.steps:,}.", flush=True)
    return run


def _start(job: Job) -> "Run":
    if job.agent == "bc":
        from sweep.agents.cloning.run import CloningRun  # imports torch

        return CloningRun(job)
    return Run(job)


class Run:
    """A job in progress."""

    def __init__(self, job: Job) -> None:
        env_seeds, evaluation_seeds, learner_seeds = np.random.SeedSequence(job.seed).spawn(3)
        config = job.config
        self.envs = make_envs(job.env, config, config.n_envs, env_seeds, job.here)
        spaces = self.envs.spaces
        if problem := misfit(job, spaces):
            self.envs.close()
            raise EnvError(problem)
        self.job, self.steps, self.curves = job, 0, Curves(job.steps)
        self.engine = choose_engine(job, spaces)
        self.learner = self.build_learner(spaces, learner_seeds)
        self.evaluator = Evaluator(
            job.env, config, job.evaluation.get("episodes", EPISODES), evaluation_seeds, job.here
        )
        stamp = {
            "engine": self.engine,
            "revision": AGENTS[job.agent].revision,
            "job": [job.agent, config.identity(), job.env, job.seed, job.steps, dict(job.evaluation)],
            "environment": repr((spaces, self.envs.n)),
        }
        self.checkpoints = Checkpoints(job.dir, stamp)

    def build_learner(self, spaces: Spaces, seeds: np.random.SeedSequence) -> "Learner":
        from sweep.agents.learners.building import build_learner  # imports Numba, which a probe does without

        job = self.job
        return build_learner(job.config, spaces, self.envs.n, job.steps, seeds, self.engine, job.device)

    def train(self, interrupted: Callable[[], bool], progress: Callable[[int], None]) -> End:
        job, curves = self.job, self.curves
        self.report_due = time.monotonic() + PROGRESS_INTERVAL
        while curves.evaluated < min(job.steps, job.stop_at or job.steps):
            self.advance(next_evaluation(curves.evaluated, job.steps, job.evaluation), interrupted, progress)
            self.evaluate(interrupted)
        self.policy().save(job.dir / policy.NAME)
        if curves.evaluated == job.steps:
            return "finished"
        self.save()
        return "stopped"

    def advance(self, until: int, interrupted: Callable[[], bool], progress: Callable[[int], None]) -> None:
        envs, learner = self.envs, self.learner
        while self.steps < until:
            if interrupted():
                raise Interrupted
            if time.monotonic() >= self.report_due:
                self.keep_up(progress)
            step = envs.step(learner.explore(envs.observations, envs.masks, self.steps))
            self.steps += envs.n
            if step.returns:
                self.curves.add_episodes(self.steps, step.returns)
            learner.learn(step, self.steps)

    def keep_up(self, progress: Callable[[int], None]) -> None:
        progress(self.steps)
        if time.monotonic() >= self.checkpoints.due:
            self.save()
        self.report_due = time.monotonic() + PROGRESS_INTERVAL

    def evaluate(self, interrupted: Callable[[], bool]) -> None:
        greedy = self.policy()

        def act(observations: Observations, masks: Masks | None) -> Actions:
            if interrupted():
                raise Interrupted
            actions = greedy.act(observations, masks)
            if not math.isfinite(actions.sum()):  # finite weights can overflow, and some environments raise on NaN
                raise Diverged("a greedy action is not finite")
            return actions

        self.curves.add_evaluation(self.steps, self.evaluator.returns(act, greedy.steps, greedy.reset))

    def policy(self) -> policy.Policy:
        job, weights = self.job, self.learner.weights()
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise Diverged("a weight is not finite")
        steps = min(self.steps, job.steps)
        return policy.Policy(job.agent, job.config.values(), job.env, job.seed, steps, self.envs.spaces, weights)

    def save(self) -> None:
        parts = {"envs": self.envs.state(), "learner": self.learner.state(), "curves": self.curves.state()}
        self.checkpoints.save(parts | {"steps": self.steps})

    def restore(self, state: dict[str, Any]) -> None:
        self.envs.restore(state["envs"])
        self.learner.restore(state["learner"])
        self.curves.restore(state["curves"])
        self.steps = state["steps"]

    def close(self) -> None:
        self.envs.close()
        self.evaluator.close()

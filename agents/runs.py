"""The training loop that every agent shares: explore, learn, evaluate, checkpoint."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from sweep.agents import end_states, policy
from sweep.agents.checkpoint import Checkpoints, Outdated
from sweep.agents.curves import EPISODES, Curves, Points, next_diagnostic, next_evaluation
from sweep.agents.engine import Actions, Diverged, Masks, Observations
from sweep.agents.environments.envs import Envs
from sweep.agents.environments.errors import EnvError, NotRestorable
from sweep.agents.environments.evaluation import Evaluator
from sweep.agents.environments.spaces import Spaces
from sweep.agents.jobs import Job, choose_engine, misfit
from sweep.agents.measures import Measures, means

if TYPE_CHECKING:
    from sweep.agents.learners.base import Learner

End = Literal["finished", "diverged", "stopped", "interrupted"]

Measured = Callable[[dict[str, Points]], None]

PROGRESS_INTERVAL = 1.0  # seconds


@dataclass(frozen=True)
class Trained:
    end: End
    metrics: dict[str, Points]
    engine: str
    resumed: bool = field(default=False, compare=False)  # it went on from a checkpoint
    from_parent: bool = False  # it began with the end state of `Job.parent`


class RunInterrupted(Exception):
    """The run was asked to stop."""


def train_alone(
    job: Job, interrupted: Callable[[], bool], progress: Callable[[int], None], measured: Measured | None = None
) -> Trained:
    return train_run(partial(_start, job), interrupted, progress, measured)


def train_run(
    start: Callable[[], "AgentRun"],
    interrupted: Callable[[], bool],
    progress: Callable[[int], None],
    measured: Measured | None = None,
) -> Trained:
    """`start` makes the run as it is before its first step."""
    run, resumed = _resume_or_start(start)
    run.measured = measured
    with closing(run):
        try:
            end = _train_or_save(run, interrupted, progress)
        except Diverged as error:
            print(f"Diverged at step {run.steps:,}: {error}.", flush=True)
            (run.job.dir / policy.NAME).unlink(missing_ok=True)  # that of an earlier look
            end = "diverged"
        finally:
            run.tell_new_points(last=True)
        return Trained(end, run.curves.metrics(), run.engine, resumed, run.from_parent)


def _train_or_save(run: "AgentRun", interrupted: Callable[[], bool], progress: Callable[[int], None]) -> End:
    try:
        return run.train(interrupted, progress)
    except RunInterrupted:
        run.save()  # in a stack, this is when the last loss may turn out not to be finite
        return "interrupted"


def _resume_or_start(start: Callable[[], "AgentRun"]) -> tuple["AgentRun", bool]:
    run = start()
    if (state := run.checkpoints.load()) is not None:
        try:
            run.restore(state)
        except NotRestorable as error:
            print(f"The environment can't be restored exactly ({str(error).rstrip('.')}); starting again.", flush=True)
        except Outdated:
            print("The checkpoint was written with other networks or optimisers; starting again.", flush=True)
        else:
            print(f"Resumed at step {run.steps:,}.", flush=True)
            return run, True
        run = _afresh(run, start)
    return run if run.job.parent is None else _continue(run, run.job.parent, start), False


def _continue(run: "AgentRun", parent: Path, start: Callable[[], "AgentRun"]) -> "AgentRun":
    """The run at the end of its parent, or else at its start."""
    try:
        state: dict[str, Any] = end_states.inherit(parent, run.checkpoints.stamp) | {"from_parent": True}
        try:
            run.restore(state)
        except NotRestorable as error:
            print(f"The environment can't be restored exactly ({str(error).rstrip('.')}); resetting it.", flush=True)
            run = _afresh(run, start)
            end_states.end_episodes(state["learner"])
            run.restore(state, exactly=False)
    except end_states.NoEndState as reason:
        print(f"It trains from the start because {reason}.", flush=True)
    except Outdated:
        print("It trains from the start because the run that it continues had other networks.", flush=True)
        return _afresh(run, start)
    else:
        print(f"Continued from step {run.steps:,}, where the shorter run ended.", flush=True)
    return run


def _afresh(run: "AgentRun", start: Callable[[], "AgentRun"]) -> "AgentRun":
    run.close()
    return start()


def _start(job: Job) -> "AgentRun":
    if job.agent == "bc":
        from sweep.agents.cloning.run import CloningRun  # imports torch

        return CloningRun(job)
    return AgentRun(job)


class AgentRun:
    """A job in progress. `company` counts the runs, this one too, that wait while it writes a checkpoint."""

    def __init__(self, job: Job, company: int = 1) -> None:
        job.dir.mkdir(exist_ok=True)  # not its parents: a results folder that was moved must not be made again
        env_seeds, evaluation_seeds, learner_seeds = job.seeds()
        config = job.config
        self.envs = Envs(job.env, config, config.n_envs, env_seeds, job.here)
        spaces = self.envs.spaces
        if problem := misfit(job, spaces):
            self.envs.close()
            raise EnvError(problem)
        self.job, self.steps, self.curves = job, 0, Curves(job.steps)
        self.from_parent = False
        self.measures = Measures()  # since the last point of the diagnostics
        self.measured: Measured | None = None
        self.told: dict[str, int] = {}  # how many points of each curve `measured` has had
        self.engine = self.choose_engine(spaces)
        self.learner = self.build_learner(spaces, learner_seeds)
        self.evaluator = Evaluator(
            job.env, config, job.evaluation.get("episodes", EPISODES), evaluation_seeds, job.here
        )
        stamp = {
            "engine": self.engine,
            "revision": job.spec.revision,
            "job": [job.agent, config.identity(), job.env, job.seed, job.steps, dict(job.evaluation)],
            "environment": repr((spaces, self.envs.n)),
        }
        self.checkpoints = Checkpoints(job.dir, stamp, company)

    def choose_engine(self, spaces: Spaces) -> str:
        return choose_engine(self.job, spaces)

    def build_engine(self, spaces: Spaces, seeds: np.random.SeedSequence) -> Any:
        job = self.job
        if self.engine == "fused":
            from sweep.agents.learners.building import build_fused_engine

            return build_fused_engine(job.config, spaces, seeds)
        from sweep.agents.algorithms import building, engines

        agent = building.build_agent(job.agent, job.here, job.config, spaces, seeds)
        return engines.build_engine(agent, job.device, building.torch_seed(seeds, purpose=1))

    def build_learner(self, spaces: Spaces, seeds: np.random.SeedSequence) -> "Learner":
        from sweep.agents.learners.building import build_learner  # imports Numba, which a probe does without

        return build_learner(self.job.config, spaces, self.envs.n, self.job.steps, seeds, self.build_engine)

    def train(self, interrupted: Callable[[], bool], progress: Callable[[int], None]) -> End:
        job, curves = self.job, self.curves
        self.report_due = time.monotonic() + PROGRESS_INTERVAL
        while curves.evaluated < min(job.steps, job.stop_at or job.steps):
            due = next_evaluation(curves.evaluated, job.steps, job.evaluation)
            while self.steps < due:
                self.reach_point(min(due, next_diagnostic(self.steps, job.steps)), interrupted, progress)
            self.evaluate(interrupted)
        self.policy().save(job.dir / policy.NAME)
        if curves.evaluated == job.steps:
            if job.end_state_bytes:
                end_states.keep(job.dir, self.checkpoints.stamp, self.state(), job.end_state_bytes)
            return "finished"
        self.save()
        return "stopped"

    def reach_point(self, until: int, interrupted: Callable[[], bool], progress: Callable[[int], None]) -> None:
        """Trains on to the next point of the diagnostics, and records it."""
        first, began = self.steps, time.perf_counter()
        self.learner.measure_before(until)
        self.advance(until, interrupted, progress)
        self.measures.extend(self.learner.take_measures())
        self.measures.add("steps_per_second", (self.steps - first) / (time.perf_counter() - began))
        exploration = self.learner.exploration(min(self.steps, self.job.steps))
        self.curves.add(self.steps, means(self.measures.take()) | exploration)

    def advance(self, until: int, interrupted: Callable[[], bool], progress: Callable[[int], None]) -> None:
        envs, learner = self.envs, self.learner
        while self.steps < until:
            if interrupted():
                raise RunInterrupted
            if time.monotonic() >= self.report_due:
                self.keep_up(progress)
            step = envs.step(learner.explore(envs.observations, envs.masks, self.steps))
            self.steps += envs.n
            if step.returns:
                self.curves.add_episodes(self.steps, step.returns)
                self.measures.add_all("train_episode_length", step.lengths)
                if step.successes:
                    self.measures.add_all("train_success_rate", step.successes)
            learner.learn(step, self.steps)

    def keep_up(self, progress: Callable[[int], None]) -> None:
        self.tell_new_points()
        progress(self.steps)
        if time.monotonic() >= self.checkpoints.due:
            self.save()
        self.report_due = time.monotonic() + PROGRESS_INTERVAL

    def tell_new_points(self, last: bool = False) -> None:
        """The latest point of the training returns may still take in more episodes, so it waits for the `last` call."""
        if self.measured is None:
            return
        new = {}
        for name, points in self.curves.metrics().items():
            end = len(points) - (name.startswith("train_return") and not last)
            if end > (start := self.told.get(name, 0)):
                new[name], self.told[name] = points[start:end], end
        if new:
            self.measured(new)

    def evaluate(self, interrupted: Callable[[], bool]) -> None:
        greedy = self.policy()

        def act(observations: Observations, masks: Masks | None) -> Actions:
            if interrupted():
                raise RunInterrupted
            actions = greedy.act(observations, masks)
            if not math.isfinite(actions.sum()):  # finite weights can overflow, and some environments raise on NaN
                raise Diverged("a greedy action is not finite")
            return actions

        played = self.evaluator.episodes(act, greedy.steps, greedy.reset)
        self.curves.add_evaluation(self.steps, played.returns)
        self.curves.add(self.steps, means({"episode_length": played.lengths, "success_rate": played.successes}))

    def policy(self) -> policy.Policy:
        job, weights = self.job, self.learner.weights()
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise Diverged("a weight is not finite")
        steps, spaces = min(self.steps, job.steps), self.envs.spaces
        return policy.Policy(job.agent, job.config.values(), job.env, job.seed, steps, spaces, weights, job.here)

    def state(self) -> dict[str, Any]:
        parts = {"envs": self.envs.state(), "learner": self.learner.state(), "curves": self.curves.state()}
        self.measures.extend(self.learner.take_measures())
        return parts | {"steps": self.steps, "from_parent": self.from_parent, "measures": self.measures.peek()}

    def save(self) -> None:
        self.checkpoints.save(self.state())

    def restore(self, state: dict[str, Any], exactly: bool = True) -> None:
        """Brings the run to a saved state. With `exactly=False`, the environments begin new episodes."""
        (self.envs.restore if exactly else self.envs.skip_to)(state["envs"])
        self.learner.restore(state["learner"])
        self.curves.restore(state["curves"])
        self.steps, self.from_parent = state["steps"], state.get("from_parent", False)
        self.measures.extend(state.get("measures", {}))

    def close(self) -> None:
        self.envs.close()
        self.evaluator.close()

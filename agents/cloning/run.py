"""A run of behaviour cloning: the shared loop, with gradient steps in place of exploration."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from sweep.agents.cloning.students import RecurrentStudent, Student
from sweep.agents.cloning.teachers import Demonstrations, demonstrations
from sweep.agents.configs.cloning import BCConfig
from sweep.agents.environments.spaces import Spaces
from sweep.agents.playback.episodes import EnvSetting
from sweep.agents.policy import Policy
from sweep.agents.runs import AgentRun, RunInterrupted

ROWS_AT_ONCE = 512


class CloningRun(AgentRun):
    def build_learner(self, spaces: Spaces, seeds: np.random.SeedSequence) -> Any:
        job, config = self.job, self.job.config
        assert isinstance(config, BCConfig)
        teacher_seeds, student_seeds = seeds.spawn(2)
        self.shown = demonstrations(config, EnvSetting(job.env, config, job.steps, job.here), spaces, teacher_seeds)
        kind = RecurrentStudent if config.student == "lstm" else Student
        self.student = kind(config, spaces, self.shown, np.random.default_rng(student_seeds), job.device)
        return self.student

    def advance(self, until: int, interrupted: Callable[[], bool], progress: Callable[[int], None]) -> None:
        while self.steps < until:
            if interrupted():
                raise RunInterrupted
            if time.monotonic() >= self.report_due:
                self.keep_up(progress)
            self.student.learn(self.steps)
            self.steps += 1

    def evaluate(self, interrupted: Callable[[], bool]) -> None:
        super().evaluate(interrupted)
        error = held_out_error(self.policy(), self.shown)
        self.curves.add(self.steps, {"held_out_error": error})


def held_out_error(policy: Policy, shown: Demonstrations) -> float:
    """How often the policy's action is not the teacher's, or the mean squared difference on the scale of [-1, 1]."""
    columns, errors = shown.columns, []
    stride = 1 if policy.recurrent else ROWS_AT_ONCE
    for track in shown.held_out:
        policy.reset()
        for start in range(track.start, track.stop, stride):
            rows = slice(start, min(start + stride, track.stop))
            actions = policy.act(columns["observations"][rows], columns["masks"][rows] if "masks" in columns else None)
            wanted = columns["policy_actions"][rows]
            errors.append(actions != wanted if policy.spaces.discrete else np.square(actions - wanted))
    return float(np.concatenate(errors).mean())

"""A run's place in a stack. The run keeps its usual loop and learner, and its engine passes each request on."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.agents.engine import Batches, Diverged, Floats, Indices, Observations, Rollout, Weights
from sweep.agents.environments.spaces import Spaces
from sweep.agents.jobs import Job
from sweep.agents.learners.base import Learner
from sweep.agents.learners.off_policy import OffPolicyLearner
from sweep.agents.learners.replay import Replay
from sweep.agents.measures import Values
from sweep.agents.runs import AgentRun
from sweep.agents.stacks.mailbox import Mailbox


class Message(NamedTuple):
    """A request that is too rare or too large for the mailbox."""

    method: str
    arguments: tuple[Any, ...]


class Seat:
    """`pause` lets the other runs go on. Given a message, it returns only with the answer."""

    def __init__(self, mailbox: Mailbox, row: int, pause: Callable[[Message | None], Any]) -> None:
        self.mailbox, self.row, self.pause = mailbox, row, pause
        self.observations, self.outputs = mailbox.observations[row], mailbox.outputs[row]

    def ask(self, method: str, *arguments: Any) -> Any:
        self.settle()
        answer = self.pause(Message(method, arguments))
        if isinstance(answer, Exception):
            raise answer
        return answer

    def settle(self) -> None:
        """Waits for the gradient step that the run has asked for, if any. Raises Diverged."""

    def act(self, observations: Observations) -> Floats:
        if len(observations) != len(self.observations):
            return np.asarray(self.ask("act", observations))
        self.observations[...] = observations
        self.mailbox.wants_actions[self.row] = True
        while self.mailbox.wants_actions[self.row]:
            self.pause(None)
        self.settle()
        return self.outputs  # type: ignore[no-any-return]

    def weights(self) -> Weights:
        return dict(self.ask("weights"))

    def save(self) -> Mapping[str, NDArray[Any]]:
        return dict(self.ask("save"))

    def load(self, saved: Mapping[str, NDArray[Any]]) -> None:
        self.ask("load", saved)


class ReplaySeat(Seat):
    """It does not wait for a gradient step, so that the step and the next actions take one trip to the card."""

    def __init__(self, mailbox: Mailbox, row: int, pause: Callable[[Message | None], Any]) -> None:
        super().__init__(mailbox, row, pause)
        block, self.results = mailbox.requests[row], mailbox.results[row]
        self.request = mailbox.shapes.unpack(block, block.view(np.int32))
        self.noise_draws, self.latest = mailbox.shapes.noise_draws, np.arange(-mailbox.shapes.new_rows, 0)
        self.stepping = False

    def follow(self, replay: Replay) -> None:
        """The stack holds a copy of the transitions, so the run need only say which of them it has drawn."""
        self.replay, self.sent = replay, 0
        replay.gathers_rows = False

    def update(self, batches: Batches, noise: Floats, lr_scale: float, measured: int = 0) -> float:
        request, sample, size = self.request, self.replay.samples[len(noise)], self.replay.config.batch_size
        self.settle()
        self.send_new_rows()
        request.scales[0] = lr_scale
        for index in range(len(noise)):
            self.settle()
            part = slice(index * size, (index + 1) * size)
            request.slots[:], request.last_slots[:] = sample.slots[part], sample.last_slots[part]
            request.rewards[:], request.discounts[:] = batches.rewards[index], batches.discounts[index]
            request.weights[:], request.noise[:] = batches.weights[index], noise[index]
            self.mailbox.wants_measures[self.row] = index >= len(noise) - measured
            self.stepping = self.mailbox.wants_step[self.row] = True
            if self.replay.priorities is not None:
                self.settle()
                batches.errors[index] = self.results[1:]
        return 0.0  # `settle` judges the loss

    def send_new_rows(self) -> None:
        """The request always holds the latest rows, so storing it again, as for a run that waits, does no harm."""
        stored = self.replay.stored
        numbers = self.latest + stored.total
        slots = (numbers if stored.total >= len(numbers) else numbers.clip(0)) % stored.capacity
        self.request.new_slots[:], self.request.new_rows[:] = slots, stored.table[slots]
        if stored.total - self.sent > len(slots):
            slots = np.arange(max(self.sent, stored.total - stored.capacity), stored.total) % stored.capacity
            self.ask("store", slots, stored.table[slots])
        self.sent = stored.total

    def settle(self) -> None:
        if not self.stepping:
            return
        while self.mailbox.wants_step[self.row]:
            self.pause(None)
        self.stepping = False
        if not math.isfinite(self.results[0]):
            raise Diverged("the loss is not finite")

    def update_target(self) -> None:
        self.ask("update_target")

    def take_measures(self) -> Values:
        return dict(self.ask("take_measures"))


class RolloutSeat(Seat):
    measures: Values  # of the latest update

    def values(self, observations: Observations) -> Floats:
        return np.asarray(self.ask("value", observations))

    def log_std(self) -> Floats:
        return np.zeros(0, np.float32) if self.mailbox.shapes.spaces.discrete else np.asarray(self.ask("log_std"))

    def update(self, rollout: Rollout, orders: Indices, lr_scale: float, clip_scale: float, measured: int = 0) -> float:
        scales = np.array([lr_scale, clip_scale, 0], np.float32)
        loss, self.measures = self.ask("passes", np.array(measured), scales, orders, *rollout)
        return float(loss)

    def take_measures(self) -> Values:
        return self.measures


class SeatedRun(AgentRun):
    def __init__(self, job: Job, seat: Seat) -> None:
        self.seat = seat
        super().__init__(job, len(seat.mailbox.observations))

    def choose_engine(self, spaces: Spaces) -> str:
        return "torch"

    def build_engine(self, spaces: Spaces, seeds: np.random.SeedSequence) -> Seat:
        shapes = self.seat.mailbox.shapes
        if (spaces, self.envs.n) != (shapes.spaces, shapes.rows):
            raise ValueError(
                f"{self.job.env} has other spaces than in the rest of its stack. Set resources.stack to 1."
            )
        return self.seat

    def build_learner(self, spaces: Spaces, seeds: np.random.SeedSequence) -> Learner:
        learner = super().build_learner(spaces, seeds)
        if isinstance(learner, OffPolicyLearner) and isinstance(self.seat, ReplaySeat):
            self.seat.follow(learner.replay)
        return learner

"""Chooses which runs of an agent to try before training, and picks engines, stacks and cards from the results."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from sweep.agents.environments.options import EnvOptions
from sweep.agents.findings import Probe
from sweep.agents.stacks.sharing import Alone, CardPlan, card_plan
from sweep.model import digest
from sweep.trainers.builtin import stack_key
from sweep.trainers.task import Task

UNSEEN_CARD_STACK = 16  # for a cluster's cards, whose memory the coordinator can't ask for


def representatives(tasks: Iterable[Task]) -> dict[str, Task]:
    """Returns the tasks to try. For each kind of run and each stack, it takes the task with the largest replay."""
    ordered = sorted(tasks, key=_replay_size)
    largest = {(_kind(task), stack_key(task) if task.stack_size > 1 else None): task for task in ordered}
    return {digest([*key, _replay_size(task)]): task for key, task in largest.items()}


@dataclass
class AgentTrials:
    """What the trials found, by the kind of run."""

    engines: dict[str, str | None] = field(default_factory=dict)
    alone: dict[str, str] = field(default_factory=dict)  # why such runs can't be stacked
    cards: dict[str, CardPlan] = field(default_factory=dict)  # only where the sweep file leaves stacks to us

    def add(self, task: Task, found: Probe, stack: int | None, runs_per_gpu: int | None) -> None:
        """The last two arguments are the sweep file's."""
        kind = _kind(task)
        self.engines[kind] = found.engine
        if found.alone:
            self.alone[kind] = found.alone
        elif stack is None and found.free_card_bytes:
            plan = card_plan(found.card_bytes, found.free_card_bytes, runs_per_gpu)
            self.cards[kind] = CardPlan(*map(min, plan, self.cards.get(kind, plan)))

    def why_alone(self, task: Task) -> str | None:
        key = stack_key(task)
        return key.reason if isinstance(key, Alone) else self.alone.get(_kind(task))

    def inform(self, task: Task) -> Task:
        """Returns the task with the engine that its slot can preload, and the kind of stack that it may join."""
        task = replace(task, likely_engine=self.engines.get(kind := _kind(task)))
        if task.stack_size == 1 or self.why_alone(task):
            return task
        size = self.cards[kind].stack if kind in self.cards else task.stack_size
        return replace(task, stack_key=stack_key(task), stack_size=size)

    @property
    def stacks_per_card(self) -> int:
        """A run that trains alone may need a whole card, so then each card takes one task."""
        return 1 if self.alone else min((plan.workers for plan in self.cards.values()), default=1)


def _kind(task: Task) -> str:
    options = {name: task.run.params.get(name) for name in (*EnvOptions.model_fields, "teacher")}
    return digest([task.run.trainer.name, task.run.env, options, task.engine, task.device])


def _replay_size(task: Task) -> int:
    return int(min(task.run.params.get("buffer_size", 0), task.run.steps or 0))

"""One stack: it lets its runs go on until each needs the networks, answers them together, and does so again."""

import copy
import gc
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sweep.agents.algorithms.building import agent_of
from sweep.agents.checkpoint import Outdated
from sweep.agents.configs.off_policy import OffPolicyConfig
from sweep.agents.curves import Points
from sweep.agents.jobs import Job
from sweep.agents.measures import Measures
from sweep.agents.runs import Trained
from sweep.agents.stacks.batching import UPDATES
from sweep.agents.stacks.crews import Crew, Helper
from sweep.agents.stacks.mailbox import Mailbox, Shapes
from sweep.agents.stacks.seats import Message
from sweep.agents.stacks.storing import SharedTable
from sweep.agents.stacks.updating import Rows, StackedEngine

TOGETHER = ("value", "act", "update_target", "passes")  # the messages that are answered for many runs, in this order
LOOK_INTERVAL = 0.05  # seconds between two looks for an interruption on behalf of the helpers
SHRINK_AT = {"cpu": 0.8, "cuda": 0.5}  # the share of runs left at which a smaller stack is worth building


@dataclass(frozen=True)
class Callbacks:
    """As `train_stack` takes them."""

    interrupted: Callable[[int], bool]
    progress: Callable[[int, int], None]
    ended: Callable[[int, Trained | Exception], None]
    log: Callable[[int, str], None]
    measured: Callable[[int, dict[str, Points]], None] = lambda index, points: None

    def of(self, indices: Sequence[int]) -> "Callbacks":
        """For a list of just these jobs."""

        def translated(callback: Callable[..., Any]) -> Callable[..., Any]:
            return lambda row, *rest: callback(indices[row], *rest)

        return Callbacks(**{name: translated(callback) for name, callback in vars(self).items()})


class Stack:
    """A row is a job's index. `members` lists the rows that the engine computes, and a place is an index into that.

    Making a stack forks its `helpers` and leaves the GPU untouched.
    """

    def __init__(self, jobs: Sequence[Job], shapes: Shapes, callbacks: Callbacks, helpers: int) -> None:
        self.jobs, self.callbacks, self.mailbox = jobs, callbacks, Mailbox(len(jobs), shapes)
        self.device = torch.device(jobs[0].device)
        self.training = np.ones(len(jobs), bool)
        self.messages: dict[int, Message] = {}
        self.answers: dict[int, Any] = {}
        self.copies: list[tuple[Any, Tensor]] = []  # the mailbox's arrays, each with what the device computes for it
        self.measures = [Measures() for _ in jobs]
        self.measured: tuple[Rows, list[str], Tensor] | None = None  # of the step under way: places, metrics and values
        self.look_due, rows = 0.0, list(enumerate(jobs))
        self.crews: list[Crew | Helper] = [Helper(dict(rows[each::helpers]), self.mailbox) for each in range(helpers)]
        self.crews = self.crews or [Crew(dict(rows), self.mailbox, callbacks.interrupted)]

    def rounds(self) -> Iterator[None]:
        """Trains every job to its end. It yields whenever the device has work, so that another stack can go on."""
        stream = torch.cuda.Stream(self.device) if self.device.type == "cuda" else None  # type: ignore[no-untyped-call]
        on_stream: Callable[[], AbstractContextManager[Any]] = nullcontext
        if stream is not None:
            on_stream = lambda: torch.cuda.stream(stream)  # noqa: E731
        self.start_round()  # helpers make their environments while we make the networks
        with on_stream():
            self.build()
        while self.finish_round():
            with on_stream():
                self.answer()
            yield
            with on_stream():
                self.deliver()
            self.start_round()

    def close(self) -> None:
        for crew in self.crews:
            crew.close()

    def build(self) -> None:
        shapes, configs = self.mailbox.shapes, [job.config for job in self.jobs]
        capacities = [
            min(config.buffer_size, job.steps + shapes.rows) if isinstance(config, OffPolicyConfig) else 0
            for config, job in zip(configs, self.jobs, strict=True)
        ]
        self.table = SharedTable(shapes, capacities, self.device)
        self.seat(np.arange(len(self.jobs)))

    def seat(self, members: Rows) -> None:
        agents = [agent_of(self.jobs[row], self.mailbox.shapes.spaces) for row in members]
        self.members, self.engine = members, StackedEngine(agents, self.device)
        self.index: Any = slice(None) if len(members) == len(self.jobs) else members  # a slice copies nothing
        self.places = {int(row): place for place, row in enumerate(members)}
        self.table.serve(members.tolist())

    def shrink(self) -> None:
        """Leaves out the runs that have ended, which have been computed along with the others so far."""
        members = np.flatnonzero(self.training)
        saved = [self.engine.stack.save(self.places[row]) for row in members.tolist()]
        del self.engine
        gc.collect()  # frees its memory now, and its CUDA graphs, which must not go while another is being recorded
        self.seat(members)
        for place, each in enumerate(saved):
            self.engine.stack.load(place, each)

    def start_round(self) -> None:
        self.look_for_interruptions()
        for crew in self.crews:
            crew.start(self.answers)
        self.answers = {}

    def finish_round(self) -> bool:
        """Whether any run is still training."""
        for crew in self.crews:
            finished = crew.finish(self.look_for_interruptions)
            self.messages |= finished.messages
            for kind, row, value in finished.events:
                self.training[row] &= kind != "ended"
                getattr(self.callbacks, kind)(row, value)
        return bool(self.training.any())

    def look_for_interruptions(self) -> None:
        if isinstance(self.crews[0], Helper) and (now := time.monotonic()) >= self.look_due:
            self.look_due = now + LOOK_INTERVAL
            for row in np.flatnonzero(self.training).tolist():
                self.mailbox.interrupted[row] = self.callbacks.interrupted(row)

    def answer(self) -> None:
        """Cheap requests come first, so that every run is ready when a costly one is computed for all."""
        mailbox = self.mailbox
        if personal := [row for row, message in self.messages.items() if message.method not in TOGETHER]:
            self.answers = {row: self.answer_one(row, self.messages.pop(row)) for row in personal}
        elif (mailbox.wants_actions > mailbox.wants_step).any():
            self.act()
        else:
            if self.training.sum() <= SHRINK_AT[self.device.type] * len(self.members):
                self.shrink()
            self.answer_together() if self.messages else self.step()

    def answer_one(self, row: int, message: Message) -> Any:
        stack, place = self.engine.stack, self.places[row]
        if message.method == "store":
            return self.table.store(row, *message.arguments)
        if message.method == "take_measures":
            return self.measures[row].take()
        if message.method == "log_std":
            return stack.state["log_std"][place].detach().cpu().numpy().copy()
        try:
            return getattr(stack, message.method)(place, *message.arguments)  # weights, save or load
        except Outdated as error:
            return error

    def act(self) -> None:
        mailbox = self.mailbox
        outputs = self.engine.infer("act", torch.from_numpy(mailbox.observations[self.index]))
        self.copies.append((mailbox.outputs, outputs))
        mailbox.wants_actions &= mailbox.wants_step

    def step(self) -> None:
        mailbox, engine = self.mailbox, self.engine
        mailbox.requests[self.index, UPDATES] = engine.stack.counts + 1
        block = torch.from_numpy(mailbox.requests[self.index])
        asking = np.flatnonzero(mailbox.wants_step[self.index])
        places = engine.in_phase(asking, lambda: self.take_step(block.to(self.device)))
        measuring = places[mailbox.wants_measures[self.members[places]]]
        with self.only(places):
            results = engine.replay(self.take_step, len(measuring) > 0, block)
        if len(measuring):
            width = mailbox.results.shape[1]
            results, self.measured = results[:, :width], (measuring, engine.names[engine.phase()], results[:, width:])
        self.copies.append((mailbox.results, results))
        engine.stack.counts[places] += 1
        mailbox.wants_step[self.members[places]] = False
        if (mailbox.wants_actions > mailbox.wants_step).any():
            self.act()

    def take_step(self, block: Tensor) -> Tensor:
        request = self.mailbox.shapes.unpack(block, block.view(torch.int32))
        return self.engine.step(self.table.batch(request), request.scales)

    def answer_together(self) -> None:
        method = min((message.method for message in self.messages.values()), key=TOGETHER.index)
        asking = {self.places[row]: each.arguments for row, each in self.messages.items() if each.method == method}
        places, tensors = np.array(list(asking)), _stacked(asking, len(self.members))
        results: Any = np.zeros(len(self.members))
        if method == "update_target":
            with self.only(places):
                self.engine.update_target()
        elif method == "passes":
            places, results = self.make_passes(places, *tensors)
        else:
            results = self.engine.infer(method, *tensors).cpu().numpy()
        for row, place in zip(self.members[places].tolist(), places, strict=True):
            self.answers[row] = copy.copy(results[place])
            del self.messages[row]

    def make_passes(
        self, asking: Rows, measured: Tensor, scales: Tensor, orders: Tensor, *rollout: Tensor
    ) -> tuple[Rows, Any]:
        engine, first = self.engine, self.engine.batch_size or None
        parts = [scales, *(tensor[:, :first] for tensor in rollout)]
        places = engine.in_phase(asking, lambda: engine.minibatch_step(*(part.to(self.device) for part in parts)))
        with self.only(places):
            losses, measures = engine.passes(rollout, orders, scales, int(measured.max()))
        engine.stack.counts[places] += 1
        return places, [(loss, each.take()) for loss, each in zip(losses.tolist(), measures, strict=True)]

    def only(self, places: Rows) -> AbstractContextManager[None]:
        """The engine computes for all its members. This undoes that for the others that are still training."""
        others = self.training[self.members]
        others[places] = False
        return self.engine.stack.keeping(np.flatnonzero(others)) if others.any() else nullcontext()

    def deliver(self) -> None:
        for array, tensor in self.copies:
            if isinstance(self.index, slice):
                torch.from_numpy(array).copy_(tensor)
            else:
                array[self.index] = tensor.cpu().numpy()
        self.copies.clear()
        if self.measured is not None:
            (places, names, values), self.measured = self.measured, None
            for row, own in zip(self.members[places].tolist(), values.cpu().numpy()[places].tolist(), strict=True):
                for name, value in zip(names, own, strict=True):
                    self.measures[row].add(name, value)


def _stacked(arguments: dict[int, tuple[Any, ...]], size: int) -> list[Tensor]:
    """Each argument with a row for every place. A run that has not asked borrows the values of one that has."""
    spare = next(iter(arguments.values()))
    rows = [arguments.get(place, spare) for place in range(size)]
    return [torch.from_numpy(np.stack(arrays)) for arrays in zip(*rows, strict=True)]

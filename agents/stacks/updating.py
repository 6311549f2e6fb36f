"""A stack's arithmetic: acting, and each kind of update, for those of its runs that have asked."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sweep.agents.algorithms.agent import Agent
from sweep.agents.algorithms.engines import acting, whole_rollout
from sweep.agents.algorithms.off_policy import Batch
from sweep.agents.measures import Measures
from sweep.agents.stacks.batching import UPDATES, StackedAgent
from sweep.agents.stacks.graphs import Graphs

Rows = NDArray[np.intp]


class StackedEngine:
    """Arguments and results have a row for every run. Results are on the device, and may not be ready yet."""

    def __init__(self, agents: Sequence[Agent], device: torch.device) -> None:
        self.spaces, self.batch_size = agents[0].spaces, getattr(agents[0].config, "batch_size", 0)
        self.stack, self.device = StackedAgent(agents, device), device
        self.graphs = Graphs(device, self.stack.keeping)
        self.rehearsed: set[Hashable] = set()
        self.names: dict[Hashable, list[str]] = {}  # by phase, the metrics in the last columns of a measured step

    def infer(self, method: str, observations: Tensor) -> Tensor:
        """`act` or `value`."""
        outputs: Tensor = self.graphs.call(method, partial(self._infer, method), observations)
        return outputs

    def _infer(self, method: str, observations: Tensor) -> Tensor:
        with acting(self.stack.modules):
            outputs: Tensor = self.stack.call(method, observations)
        return outputs.float()

    def update_target(self) -> None:
        self.graphs.call("update_target", partial(self.stack.call, "_update_target"))

    def in_phase(self, rows: Rows, rehearse: Callable[[], object]) -> Rows:
        """Those of `rows` for whose next update `every` answers as it does for the run that is furthest behind.

        The others wait, which brings them into phase. The periods show only when the update runs, so `rehearse`
        runs it once for each new set of answers, and is undone.
        """
        stack, numbers = self.stack, self.stack.counts[rows] + 1
        stack.count = int(numbers.min())
        while (phase := self.phase()) not in self.rehearsed:
            with stack.keeping():
                rehearse()
            self.rehearsed.add(phase)
        same = np.ones(len(rows), bool)
        for period in stack.periods - {1}:
            same &= (numbers % period == 0) == (stack.count % period == 0)
        return rows[same]

    def phase(self) -> Hashable:
        return frozenset((period, self.stack.count % period == 0) for period in self.stack.periods)

    def replay(self, step: Callable[..., Tensor], measuring: bool, *inputs: Tensor) -> Tensor:
        """A gradient step. One that is measured has a graph of its own, so that the others cost no more."""
        self.stack.measures.on = measuring
        result: Tensor = self.graphs.call(("step", self.phase(), measuring), step, *inputs)
        self.stack.measures.on = False
        return result

    def step(self, batch: Batch, scales: Tensor) -> Tensor:
        """An off-policy gradient step. A row of the result is the loss, the errors, and then what was measured."""
        loss, errors = self.stack.call("step", batch, scales=scales)
        return torch.cat([loss.detach().reshape(-1, 1), errors.detach(), *self._measured("critic_loss", loss)], 1)

    def _measured(self, name: str, loss: Tensor) -> list[Tensor]:
        """A column for each value that the step has recorded, and for its loss."""
        if not self.stack.measures.on:
            return []
        self.stack.record_rows(name, loss.detach().flatten())
        self.names[self.phase()] = [name for name, _ in self.stack.recorded]
        return [values[:, None] for _, values in self.stack.recorded]

    def passes(
        self, rollout: Sequence[Tensor], orders: Tensor, scales: Tensor, measured: int
    ) -> tuple[Tensor, list[Measures]]:
        """An on-policy update. Returns the sum of each run's losses, and what the last `measured` passes recorded."""
        stack = self.stack
        scales[:, UPDATES] = torch.from_numpy(stack.counts + 1)
        scales, rollout = scales.to(self.device), [tensor.to(self.device) for tensor in rollout]
        total = torch.zeros(stack.size, device=self.device)
        recorded: list[Tensor] = []  # for each measured pass, shaped (run, metric, step)
        for number, epoch in enumerate(self._epochs(rollout, orders.to(self.device))):
            measuring, steps = number >= max(orders.shape[1], 1) - measured, []
            for batch in epoch:
                result = self.replay(self.minibatch_step, measuring, scales, *batch)
                if measuring:
                    steps.append(result[:, 1:].clone())
                total += result[:, 0]
            recorded += [torch.stack(steps, 2)] if steps else []
            if stack.at_stop and stack.stopped.all():
                break
        stack.undo_stopped()
        return total, self._by_run(recorded)

    def _by_run(self, recorded: Sequence[Tensor]) -> list[Measures]:
        found = [Measures() for _ in range(self.stack.size)]
        for one_pass in recorded:
            for measures, metrics in zip(found, one_pass.tolist(), strict=True):
                measures.begin_pass()
                for name, values in zip(self.names[self.phase()], metrics, strict=True):
                    measures.extend({name: [value for value in values if not math.isnan(value)]})
        return found

    def minibatch_step(self, scales: Tensor, *batch: Tensor) -> Tensor:
        """A row of the result is the loss, and then what was measured."""
        loss: Tensor = self.stack.call("step", whole_rollout(batch, self.spaces), scales=scales)
        losses, columns = loss.detach().flatten().masked_fill(self.stack.stopped, 0), self._measured("loss", loss)
        return torch.cat([losses[:, None], *columns], 1) if columns else losses[:, None]

    def _epochs(self, rollout: Sequence[Tensor], orders: Tensor) -> Iterator[Iterable[Sequence[Tensor]]]:
        if not orders.shape[1]:
            yield [rollout]
        runs = torch.arange(self.stack.size, device=self.device)[:, None]
        for order in orders.unbind(1):
            yield zip(*(torch.split(tensor[runs, order], self.batch_size, 1) for tensor in rollout), strict=True)

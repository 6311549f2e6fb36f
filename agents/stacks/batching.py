"""Runs the code of one agent for many runs at once, with `torch.vmap` over their stacked tensors.

Only forward passes go through `vmap`. Autograd records the batched operations underneath it, so `minimize` steps out
and takes one ordinary backward pass for the whole stack.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sweep.agents.algorithms.agent import Agent
from sweep.agents.algorithms.networks import Layer, Network, stacked_linear
from sweep.agents.algorithms.saving import AGENT, Saved, arrays_of, check_layout, layout_of, policy_weights, upgraded
from sweep.agents.algorithms.stepping import Followed, OneRun, Optimizer
from sweep.agents.configs.custom import CustomConfig
from sweep.agents.stacks.inspecting import Unstackable, held
from sweep.agents.stacks.optimizers import per_row, stack_optimizers

LR_SCALE, CLIP_SCALE, UPDATES = range(3)  # the columns of `scales`


class _Outside(torch.autograd.Function):
    """`apply(action, tensor)` calls `action` outside `vmap`, with the tensor's values for all the runs."""

    @staticmethod
    def forward(action: Callable[[Tensor], None], tensor: Tensor) -> None:  # for a tensor that all runs share
        action(tensor[None])

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def vmap(info: Any, in_dims: Any, action: Callable[[Tensor], None], tensor: Tensor) -> tuple[None, None]:
        action(tensor.movedim(in_dims[1], 0))
        return None, None


_outside: Callable[[Callable[[Tensor], None], Tensor], None] = _Outside.apply


class SharedConfig:
    """Stands in for `agent.config`. A number that differs between runs is a tensor, and `vmap` gives each its own."""

    def __init__(self, configs: Sequence[Any]) -> None:
        self._configs = configs

    def __getattr__(self, name: str) -> Any:
        first, *others = (getattr(config, name) for config in self._configs)
        if any(other != first for other in others):
            raise Unstackable(f"its update reads {name}, which is not a number in every run")
        setattr(self, name, first)
        return first


class StackedAgent(OneRun):
    """Takes over the first of `agents`, which all have one `structure`. Each of its tensors has a row per run."""

    def __init__(self, agents: Sequence[Agent], device: torch.device) -> None:
        super().__init__()
        self.agent: Any = agents[0]
        self.size, self.device, self.layout = len(agents), device, layout_of(agents[0])
        self.custom = isinstance(self.agent.config, CustomConfig)
        self.counts = np.zeros(self.size, np.int64)  # of each run's updates
        self.periods: set[int] = set()  # that `every` has been asked about
        self.recorded: list[tuple[str, Tensor]] = []  # by the latest call: a metric, and its value for each run
        self.places: list[tuple[dict[str, Any], str]] = []  # where each of `inputs` belongs in the agent
        self.inputs: list[Tensor] = []
        stacked = self._stack_tensors(agents)
        self.state = {name: stacked[id(each)] for name, each in self.agent.state_dict(keep_vars=True).items()}
        self.optimizers = {
            each[0]: stack_optimizers(each, [stacked[id(parameter)] for parameter in each[0].parameters])
            for each in zip(*(agent._optimizers for agent in agents), strict=True)
        }
        self.followed = [[stacked[id(pair[side])] for pair in self.agent._followed] for side in (0, 1)]
        self.tensors = [*stacked.values(), *(tensor for each in self.optimizers.values() for tensor in each.tensors())]
        self.stopped = torch.zeros(self.size, dtype=torch.bool, device=device)
        self.at_stop: list[Tensor] = []  # `tensors` as each stopped run left them
        self._stack_numbers(agents)
        self._take_over()

    def _stack_tensors(self, agents: Sequence[Agent]) -> dict[int, Tensor]:
        stacked: dict[int, Tensor] = {}  # by the first agent's tensor, so that tied weights stay tied
        for modules in zip(*(agent.modules() for agent in agents), strict=True):
            for kind in ("_parameters", "_buffers"):
                for name, tensor in vars(modules[0])[kind].items():
                    if tensor is None:
                        continue
                    if id(tensor) not in stacked:
                        rows = torch.stack([vars(module)[kind][name].detach() for module in modules])
                        if name == "weight" and isinstance(modules[0], Layer | nn.Linear):
                            rows = rows.mT.contiguous().mT  # the order in which batched products are fastest
                        stacked[id(tensor)] = rows.to(self.device).requires_grad_(tensor.requires_grad)
                    self.places.append((vars(modules[0])[kind], name))
                    self.inputs.append(stacked[id(tensor)])
        return stacked

    def _stack_numbers(self, agents: Sequence[Agent]) -> None:
        def add(place: dict[str, Any], name: str, values: list[Any]) -> None:
            if all(type(value) is float for value in values) and len(set(values)) > 1:
                self.places.append((place, name))
                self.inputs.append(torch.tensor(values, device=self.device))

        attributes, configs = [held(agent) for agent in agents], [agent.config for agent in agents]
        for path, name in attributes[0]:
            add(vars(self.agent.get_submodule(path)), name, [each[path, name] for each in attributes])
        self.agent.config = SharedConfig(configs)
        for name in (*type(configs[0]).model_fields, "actor_rate", "critic_rate"):
            add(vars(self.agent.config), name, [getattr(config, name, None) for config in configs])

    def _take_over(self) -> None:
        self.agent._run = self
        for optimizer in self.optimizers:
            optimizer.run = self
        self.modules: list[nn.Module] = list(self.agent.modules())
        for module in self.modules:
            if isinstance(module, Network):
                module.linear = stacked_linear

    def call(self, method: str, *arguments: Any, scales: Tensor | None = None) -> Any:
        """The agent's method, for arguments and results that have a row per run. An update needs `scales`."""

        def one_run(inputs: list[Tensor], own_scales: Tensor | None, *own: Any) -> Any:
            for (place, name), tensor in zip(self.places, inputs, strict=True):
                place[name] = tensor
            if own_scales is not None:
                self.own_scales = own_scales
                self.clip_scale = own_scales[CLIP_SCALE]  # type: ignore[assignment]
            result = getattr(self.agent, method)(*own)
            return () if result is None else result

        self.scales, self.recorded = scales, []
        dims = (0, None if scales is None else 0, *[0] * len(arguments))
        with self._running_users_code() if self.custom else nullcontext():
            return torch.vmap(one_run, dims)(self.inputs, scales, *arguments)

    @contextmanager
    def _running_users_code(self) -> Iterator[None]:
        with warnings.catch_warnings(), self.device:  # the tensors that it makes are on the stack's device
            warnings.filterwarnings("ignore", "There is a performance drop")  # vmap loops over such an operation
            yield

    def updates(self) -> Tensor:
        return self.own_scales[UPDATES]

    def every(self, period: int) -> bool:
        if self.scales is None:
            raise Unstackable("it calls self.every outside its step")
        self.periods.add(period)
        return super().every(period)

    def minimize(self, optimizer: Optimizer, loss: Tensor) -> None:
        assert self.scales is not None
        norm = partial(self.record_rows, optimizer.metric) if self.measures.on and optimizer.metric else None
        lr_scale = self.scales[:, LR_SCALE, None]
        _outside(partial(self.optimizers[optimizer].minimize, lr_scale=lr_scale, record_norm=norm), loss)

    def record(self, name: str, value: Tensor | float) -> None:
        if self.measures.on and isinstance(value, Tensor):
            _outside(partial(self.record_rows, name), value.detach().float().mean())
        elif self.measures.on:
            self.record_rows(name, torch.full((1,), float(value), device=self.device))

    def record_rows(self, name: str, values: Tensor) -> None:
        """The values stay on the device. A run that has stopped gets NaN, which stands for no value."""
        self.recorded.append((name, values.expand(self.size).masked_fill(self.stopped, torch.nan)))

    @torch.no_grad()
    def move(self, followed: Followed, tau: float | Tensor) -> None:
        if isinstance(tau, Tensor):
            _outside(self._move_each, tau)
        elif followed:
            torch._foreach_lerp_(self.followed[0], self.followed[1], tau)

    def _move_each(self, taus: Tensor) -> None:
        for old, new in zip(*self.followed, strict=True):
            old.lerp_(new, per_row(taus, old))

    @torch.no_grad()
    def stop_if(self, condition: Tensor) -> None:
        _outside(self._stop, torch.as_tensor(condition))

    def _stop(self, conditions: Tensor) -> None:
        """A stopped run computes on with the others, and `undo_stopped` then brings it back to this moment."""
        self.at_stop = self.at_stop or [torch.empty_like(tensor) for tensor in self.tensors]
        for kept, tensor in zip(self.at_stop, self.tensors, strict=True):
            torch.where(per_row(self.stopped, kept), kept, tensor, out=kept)
        self.stopped |= conditions.flatten().bool()

    @torch.no_grad()
    def undo_stopped(self) -> None:
        for kept, tensor in zip(self.at_stop, self.tensors, strict=False):
            tensor.copy_(torch.where(per_row(self.stopped, kept), kept, tensor))
        self.stopped.zero_()

    @contextmanager
    def keeping(self, rows: NDArray[np.intp] | None = None) -> Iterator[None]:
        """Whatever is computed inside leaves these runs as they were; by default, all of them."""
        if rows is not None and not len(rows):
            yield
            return
        index = torch.as_tensor(np.arange(self.size) if rows is None else rows, device=self.device)
        tensors = [tensor.detach() for tensor in (*self.tensors, self.stopped)]
        kept = [tensor[index] for tensor in tensors]
        yield
        for tensor, before in zip(tensors, kept, strict=True):
            tensor[index] = before

    def _named(self) -> dict[str, Tensor]:
        named = {AGENT + name: tensor.detach() for name, tensor in self.state.items()}
        for index, optimizer in enumerate(self.optimizers.values()):
            named |= {f"optimizer{index}/{name}": tensor for name, tensor in optimizer.named().items()}
        return named

    def weights(self, row: int) -> Saved:
        return policy_weights({name: tensor[row] for name, tensor in self.state.items()}, self.custom)

    def save(self, row: int) -> Saved:
        """In the layout of a run that trains alone."""
        rows = {
            name: each[row].float() if name.endswith(".step") else each[row] for name, each in self._named().items()
        }
        return arrays_of(rows) | {"updates": np.array(self.counts[row]), "layout": np.array(self.layout)}

    def load(self, row: int, saved: Saved) -> None:
        saved = upgraded(saved)
        check_layout(saved, self.layout)
        for name, tensor in self._named().items():  # an optimiser that has taken no step has saved nothing
            tensor[row] = torch.tensor(saved[name]) if name in saved else 0
        self.counts[row] = saved["updates"]

"""The torch engine for a run that trains alone: it hands the learner's arrays to an agent."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sweep.agents.algorithms.agent import Agent
from sweep.agents.algorithms.off_policy import Batch, OffPolicy
from sweep.agents.algorithms.on_policy import Minibatch, OnPolicy
from sweep.agents.algorithms.saving import (
    AGENT,
    Saved,
    arrays_of,
    check_layout,
    layout_of,
    part_of,
    policy_weights,
    upgraded,
)
from sweep.agents.algorithms.stepping import UpdateEnded
from sweep.agents.configs.custom import CustomConfig
from sweep.agents.engine import Batches, Floats, Indices, Observations, Rollout, Weights
from sweep.agents.environments.spaces import Spaces
from sweep.agents.measures import Values

ROWS_AT_ONCE = 512  # bounds the memory that the activations of a whole rollout's images take


def build_engine(agent: Agent, device: str = "cpu", seed: int = 0) -> Any:
    """`seed` starts the random numbers that a user's agent may draw from torch."""
    torch.backends.cudnn.deterministic = True
    return (RolloutEngine if isinstance(agent, OnPolicy) else ReplayEngine)(agent, device, seed)


def public_form(actions: Tensor, masks: Tensor, spaces: Spaces) -> tuple[Tensor, Tensor]:
    """Stored actions and masks as an agent gets them: indices are integers, and no mask allows everything."""
    if not spaces.masked:
        masks = masks.new_ones(()).expand(*masks.shape[:-1], spaces.action_size)
    return actions.long() if spaces.discrete else actions, masks


@contextmanager
def acting(modules: Sequence[torch.nn.Module]) -> Iterator[None]:
    """Switches layers such as dropout to evaluation. Torch's own `eval` would cost more than a small network."""
    switched = [vars(module) for module in modules if module.training]
    for attributes in switched:
        attributes["training"] = False
    try:
        with torch.no_grad():
            yield
    finally:
        for attributes in switched:
            attributes["training"] = True


class TorchEngine:
    def __init__(self, agent: Any, device: str, seed: int) -> None:
        self.device, self.custom = torch.device(device), isinstance(agent.config, CustomConfig)
        self.agent, self.run = agent.to(self.device), agent._run
        self.modules = list(agent.modules()) if self.custom else []
        devices = dict.fromkeys([torch.device("cpu"), self.device] if self.custom else [])
        self.generators = {each.type: torch.Generator(each).manual_seed(seed).get_state() for each in devices}

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def running(self) -> AbstractContextManager[None]:
        return self._running_users_code() if self.custom else nullcontext()

    @contextmanager
    def _running_users_code(self) -> Iterator[None]:
        """Their code draws from the run's own generators, and the tensors that it makes are on the run's device."""
        owners: dict[str, Any] = {"cpu": torch, "cuda": torch.cuda}
        for kind, state in self.generators.items():
            owners[kind].set_rng_state(state)
        with nullcontext() if self.device.type == "cpu" else self.device:
            yield
        self.generators = {kind: owners[kind].get_rng_state() for kind in self.generators}

    def infer(self, network: Callable[[Tensor], Tensor], observations: Observations) -> Floats:
        inputs = torch.from_numpy(observations)
        with self.running(), acting(self.modules):
            if len(inputs) <= ROWS_AT_ONCE:
                outputs = network(inputs.to(self.device))
            else:
                outputs = torch.cat([network(chunk.to(self.device)) for chunk in torch.split(inputs, ROWS_AT_ONCE)])
        return np.ascontiguousarray(outputs.detach().cpu().numpy(), np.float32)

    def act(self, observations: Observations) -> Floats:
        return self.infer(self.agent.act, observations)

    def weights(self) -> Weights:
        return policy_weights(self.agent.state_dict(), self.custom)

    def take_measures(self) -> Values:
        values: Values = self.run.measures.take()
        return values

    def save(self) -> Mapping[str, NDArray[Any]]:
        saved = arrays_of(self.agent.state_dict(), AGENT) | arrays_of(self.generators, "generators/")
        for index, optimizer in enumerate(self.agent._optimizers):
            saved |= arrays_of(optimizer.save(), f"optimizer{index}/")
        return saved | {"updates": np.array(self.run.count), "layout": np.array(layout_of(self.agent))}

    def load(self, saved: Saved) -> None:
        saved = upgraded(saved)
        check_layout(saved, layout_of(self.agent))
        self.agent.load_state_dict(part_of(saved, AGENT))
        for index, optimizer in enumerate(self.agent._optimizers):
            optimizer.load(part_of(saved, f"optimizer{index}/"))
        stored = part_of(saved, "generators/")
        self.generators = {kind: stored.get(kind, state) for kind, state in self.generators.items()}
        self.run.count = int(saved["updates"])


class ReplayEngine(TorchEngine):
    """Takes the gradient steps of an off-policy update one by one."""

    agent: OffPolicy

    @property
    def noise_draws(self) -> int:
        return self.agent.noise_draws

    def update(self, batches: Batches, noise: Floats, lr_scale: float, measured: int = 0) -> float:
        total, self.run.lr_scale = 0.0, lr_scale
        for index, arrays in enumerate(zip(*batches[:-1], noise, strict=True)):
            self.run.count += 1
            self.run.measures.on = index >= len(noise) - measured
            with self.running():
                loss, errors = self.agent.step(self.batch(arrays))
            self.run.record("critic_loss", loss)
            batches.errors[index] = errors.detach().cpu().numpy()
            total += loss.item()
        self.run.measures.on = False
        return total

    def batch(self, arrays: Sequence[NDArray[Any]]) -> Batch:
        observations, actions, rewards, discounts, following, masks, weights, noise = map(self.tensor, arrays)
        actions, masks = public_form(actions, masks, self.agent.spaces)
        return Batch(observations, actions, rewards, discounts, following, masks, weights, noise)

    def update_target(self) -> None:
        self.agent._update_target()


class RolloutEngine(TorchEngine):
    """Makes the passes of an on-policy update."""

    agent: OnPolicy

    def values(self, observations: Observations) -> Floats:
        return self.infer(self.agent.value, observations)

    def log_std(self) -> Floats:
        if self.agent.spaces.discrete:
            return np.zeros(0, np.float32)
        return self.agent.log_std.detach().cpu().numpy()

    def update(self, rollout: Rollout, orders: Indices, lr_scale: float, clip_scale: float, measured: int = 0) -> float:
        total, self.run.lr_scale, self.run.clip_scale = 0.0, lr_scale, clip_scale
        self.run.count += 1
        with self.running(), suppress(UpdateEnded):
            for batch in self.minibatches(rollout, orders, measured):
                self.run.record("loss", loss := self.agent.step(batch))
                total += loss.item()
        self.run.measures.on = False
        return total

    def minibatches(self, rollout: Rollout, orders: Indices, measured: int) -> Iterator[Minibatch]:
        whole = whole_rollout([self.tensor(array) for array in rollout], self.agent.spaces)
        if not hasattr(self.agent.config, "n_epochs"):
            self.run.measures.on = measured > 0
            yield whole
            return
        for number, order in enumerate(self.tensor(orders)):
            self.run.measures.begin_pass()
            self.run.measures.on = number >= len(orders) - measured
            for rows in order.split(self.agent.config.batch_size):
                yield Minibatch(*(tensor[rows] for tensor in whole))


def whole_rollout(tensors: Sequence[Tensor], spaces: Spaces) -> Minibatch:
    observations, masks, actions, *rest = tensors
    actions, masks = public_form(actions, masks, spaces)
    return Minibatch(observations, masks, actions, *rest)

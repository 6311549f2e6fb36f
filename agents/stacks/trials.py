"""Tries an agent on made-up experience, alone and stacked, so that its faults show before any run starts."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sweep.agents.algorithms.agent import Agent
from sweep.agents.algorithms.engines import acting, public_form, whole_rollout
from sweep.agents.algorithms.off_policy import Batch, ContinuousOffPolicy, OffPolicy
from sweep.agents.algorithms.on_policy import OnPolicy
from sweep.agents.algorithms.stepping import UpdateEnded
from sweep.agents.declarations import AgentError
from sweep.agents.environments import generators
from sweep.agents.environments.references import describe
from sweep.agents.stacks.inspecting import Unstackable, held, structure
from sweep.agents.stacks.updating import StackedEngine

COUNTS = (1, 0)  # of updates: `every` is false for the first, except with a period of 1, and true for the second
VMAP_REFUSES = {
    "data-dependent control flow": "it branches on a tensor's value; torch.where does that in a stack",
    "randomness": "it draws random numbers from torch; batch.noise has some that a stack can use",
    ".item()": "it turns a tensor into a Python number",
    "data pointer": "it takes a tensor out of torch, as with .numpy()",
    "dynamic shape": "the shape of one of its tensors depends on the values, as with x[mask]",
}


def batch_size(agent: Agent, rows: int) -> int:
    config = agent.config
    if isinstance(agent, OffPolicy):
        return int(config.batch_size)
    return int(min(getattr(config, "batch_size", math.inf), config.n_steps * rows))


def made_up_batch(agent: Agent, size: int) -> Any:
    spaces, rng = agent.spaces, np.random.default_rng(0)

    def numbers(*shape: int) -> Tensor:
        return torch.from_numpy(rng.uniform(-1, 1, shape).astype(np.float32))

    seen = torch.from_numpy(rng.uniform(0, 255 if spaces.image else 1, (size, *spaces.shape)).astype(spaces.dtype))
    actions = torch.zeros(size, 1) if spaces.discrete else numbers(size, spaces.action_size)
    masks = torch.ones(size, spaces.action_size, dtype=torch.bool)
    if not isinstance(agent, OffPolicy):
        log_probs = numbers(size * hasattr(agent.config, "n_epochs")) - 1
        return whole_rollout([seen, masks, actions, log_probs, *numbers(3, size)], spaces)
    actions, masks = public_form(actions, masks, spaces)
    noise, ones = numbers(agent.noise_draws, size, spaces.action_size), torch.ones(size)
    return Batch(seen, actions, numbers(size), 0.9 * ones, seen.clone(), masks, ones, noise)


def count_outputs(agent: Agent) -> int:
    """How many numbers `act` gives for an observation. Raises AgentError unless the learner can use them."""
    size, observations = agent.spaces.action_size, made_up_batch(agent, 3).observations
    with acting(list(agent.modules())):
        outputs = agent.act(observations)
        if isinstance(agent, OnPolicy):
            _expect(agent.value(observations), [(3,)], "value must return one number for each of 3 observations")
    shapes = [(3, size), (3, 2 * size)] if isinstance(agent, ContinuousOffPolicy) else [(3, size)]
    _expect(outputs, shapes, "act must return a row for each of 3 observations, with a column for each action")
    return outputs.shape[1]


def try_alone(agent: Any, rows: int) -> int:
    """Raises AgentError, or whatever the agent does. Returns the bytes that a step keeps for its backward passes."""
    kept: list[int] = []

    def note(tensor: Tensor) -> Tensor:
        kept.append(tensor.numel() * tensor.element_size())
        return tensor.detach()

    _check_optimizers(agent)
    with _changing_only_tensors(agent):
        count_outputs(agent)
        for count in COUNTS:
            _step(agent, count, batch_size(agent, rows))
        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            _step(agent, 0, batch_size(agent, rows))
    return sum(kept)


def _check_optimizers(agent: Agent) -> None:
    trained = {parameter for optimizer in agent._optimizers for parameter in optimizer.parameters}
    followed = {parameter for pair in agent._followed for parameter in pair}
    if (trained | followed) - set(agent.parameters()):
        raise AgentError(
            "it has an optimiser or a target for a network that is no longer an attribute. "
            "Keep a list of networks in an nn.ModuleList, and replace one of ours through its make_ method."
        )
    for name, parameter in agent.named_parameters():
        if parameter.requires_grad and parameter not in trained:
            raise AgentError(
                f"no optimiser trains self.{name}. Pass it to add_optimizer, or fix it with requires_grad_(False)."
            )


def _step(agent: Any, count: int, size: int) -> None:
    agent._run.count, agent._run.measures.on = count, True
    try:
        result = agent.step(made_up_batch(agent, size))
    except UpdateEnded:
        return
    if isinstance(agent, OffPolicy):
        if not (isinstance(result, tuple) and len(result) == 2):
            raise AgentError("step must return two things: the loss, and each transition's absolute error.")
        result, errors = result
        _expect(errors, [(size,)], f"step must return an error for each of {size} transitions")
    _expect(result, [(), (1,)], "step must return its loss as one number")


def _expect(value: Any, shapes: Sequence[tuple[int, ...]], rule: str) -> None:
    if not isinstance(value, Tensor) or value.shape not in shapes:
        found = f"the shape {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
        raise AgentError(f"{rule}, in a tensor of the shape {shapes[0]}. It returned {found}.")


@contextmanager
def _changing_only_tensors(agent: Agent) -> Iterator[None]:
    """Anything else that an update changed would be lost from checkpoints, and frozen in a CUDA graph."""

    def tensors() -> dict[tuple[str, str], Any]:
        return {("", name): id(each) for name, each in (*agent.named_parameters(), *agent.named_buffers())}

    def draws() -> Any:
        return generators.state(), agent._rng.bit_generator.state

    alive = [*agent.parameters(), *agent.buffers()]  # so that no new tensor gets the id of an old one
    before, drawn = held(agent) | tensors(), draws()
    yield
    after = held(agent) | tensors()
    if changed := [key for key in before.keys() | after.keys() if repr(before.get(key)) != repr(after.get(key))]:
        name = ".".join(filter(None, min(changed)))
        raise AgentError(
            f"its update assigns to self.{name}, which a checkpoint would lose. "
            f"Make it a tensor in build, and change that in place, as with self.{name}.add_(1) or .copy_(value)."
        )
    if draws() != drawn:
        raise AgentError("its update draws from random or NumPy, which no seed would repeat. Use batch.noise or torch.")
    del alive


def why_unstackable(agents: Sequence[Agent], rows: int) -> str | None:
    """Why these agents can't share a stack, if they can't. They are of no use afterwards."""
    batch = made_up_batch(agents[0], batch_size(agents[0], rows))
    batch = type(batch)(*(torch.stack([tensor] * len(agents)) for tensor in batch))
    try:
        if len({structure(agent) for agent in agents}) > 1:
            return "its build makes something different for each run"
        _try_stacked(StackedEngine(agents, torch.device("cpu")), batch)
    except Unstackable as reason:
        return str(reason)
    except Exception as error:
        told = describe(error)
        plainly = next((words for theirs, words in VMAP_REFUSES.items() if theirs in told), None)
        place = told[told.rfind(" (") :] if told.endswith(")") else ""
        return plainly + place if plainly else f"torch.vmap can't run its update: {told}"
    return None


def _try_stacked(engine: StackedEngine, batch: Any) -> None:
    stack = engine.stack
    before = [tensor.clone() for tensor in stack.tensors]
    for method in ("act", "value") if isinstance(stack.agent, OnPolicy) else ("act",):
        engine.infer(method, batch.observations)
    if not all(map(torch.equal, before, stack.tensors)):
        raise Unstackable("acting changes its tensors")
    stack.measures.on = True
    for stack.count in COUNTS:
        stack.call("step", batch, scales=torch.ones(stack.size, 3))
    if isinstance(stack.agent, OffPolicy):
        engine.update_target()

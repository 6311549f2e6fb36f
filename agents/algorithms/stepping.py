"""The operations of an update that change weights or depend on its number. A stack does them its own way."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from sweep.agents.measures import Measures

Followed = Sequence[tuple[Tensor, Tensor]]  # each parameter of a target network, and the one that it follows


class UpdateEnded(Exception):
    """An on-policy agent has asked to skip the rest of its passes over the rollout."""


class OneRun:
    """The engine sets `count` and the scales before each update."""

    def __init__(self) -> None:
        self.count, self.lr_scale, self.clip_scale = 0, 1.0, 1.0
        self.measures = Measures()

    def record(self, name: str, value: Tensor | float) -> None:
        if self.measures.on:
            self.measures.add(name, value.detach().float().mean().item() if isinstance(value, Tensor) else value)

    def updates(self) -> Tensor:
        return torch.tensor(float(self.count))

    def every(self, period: int) -> bool:
        return self.count % period == 0

    def minimize(self, optimizer: "Optimizer", loss: Tensor) -> None:
        gradients = [each.contiguous() for each in torch.autograd.grad(loss, optimizer.parameters)]
        if self.measures.on and optimizer.metric:
            self.record(optimizer.metric, _norm(gradients))
        if optimizer.max_grad_norm is not None:
            _clip(gradients, optimizer.max_grad_norm)
        for parameter, gradient in zip(optimizer.parameters, gradients, strict=True):
            parameter.grad = gradient
        for group, rate in zip(optimizer.inner.param_groups, optimizer.rates, strict=True):
            group["lr"] = rate * self.lr_scale
        torch.set_flush_denormal(True)  # the moments of unused weights decay into denormal floats, which are slow
        optimizer.inner.step()
        torch.set_flush_denormal(False)

    @torch.no_grad()
    def move(self, followed: Followed, tau: float) -> None:
        for old, new in followed:
            old.lerp_(new, tau)

    def stop_if(self, condition: Tensor) -> None:
        if condition:
            raise UpdateEnded


def _norm(gradients: list[Tensor]) -> Tensor:
    norm: Tensor = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
    return norm


def _clip(gradients: list[Tensor], limit: float) -> None:
    """The arithmetic of torch's `clip_grad_norm_`, whose checks take longer than that for a small network."""
    torch._foreach_mul_(gradients, (limit / (_norm(gradients) + 1e-6)).clamp(max=1.0))


class Optimizer:
    """What `add_optimizer` returns. Its one public method is `minimize`."""

    def __init__(self, inner: torch.optim.Optimizer, max_grad_norm: float | None, run: OneRun) -> None:
        self.inner, self.max_grad_norm, self.run = inner, max_grad_norm, run
        self.parameters: list[Tensor] = [each for group in inner.param_groups for each in group["params"]]
        self.rates: list[float] = [group["lr"] for group in inner.param_groups]
        self.metric: str | None = None  # the name under which the gradient's norm is recorded

    def minimize(self, loss: Tensor) -> None:
        """Takes one step down the gradient of `loss`, one number that depends on each of the optimiser's parameters."""
        self.run.minimize(self, loss)

    def save(self) -> dict[str, Tensor]:
        state = self.inner.state_dict()["state"]
        return {
            f"{index}.{name}": torch.as_tensor(value)
            for index, values in state.items()
            for name, value in values.items()
            if value is not None
        }

    def load(self, saved: Mapping[str, Tensor]) -> None:
        state: dict[int, dict[str, Tensor]] = {}
        for key, value in saved.items():
            index, name = key.split(".")
            state.setdefault(int(index), {})[name] = value
        self.inner.load_state_dict(self.inner.state_dict() | {"state": state})

"""Torch's optimisers for a whole stack. Each works on one flat row per run, with that run's own settings."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, ClassVar

import torch
from torch import Tensor

from sweep.agents.algorithms.stepping import Optimizer
from sweep.agents.stacks.inspecting import Unstackable

Number = Any  # a float that all runs share, or a column with each run's own

TINY = 1e-36


class StackedOptimizer:
    """`optimizers` has the same optimiser of each run, and `parameters` their parameters, stacked."""

    moments: ClassVar[tuple[str, ...]]  # the names of torch's state for each parameter
    switches: ClassVar[tuple[str, ...]]  # torch's options that must be off

    def __init__(self, optimizers: Sequence[Optimizer], parameters: list[Tensor]) -> None:
        self.parameters, self.device = parameters, parameters[0].device
        self.groups = [optimizer.inner.param_groups[0] for optimizer in optimizers]
        for name in (*self.switches, "maximize"):
            if any(group.get(name) for group in self.groups):
                raise Unstackable(f"its optimiser has {name} set")
        self.starts = [0, *accumulate(parameter[0].numel() for parameter in parameters)]
        self.state = {name: parameters[0].new_zeros(len(optimizers), self.starts[-1]) for name in self.moments}
        self.steps = parameters[0].new_zeros(len(optimizers), 1, dtype=torch.float64)
        self.rate, self.decay = self.column([each.rates[0] for each in optimizers]), self.setting("weight_decay")
        self.decoupled = _decouples_decay(optimizers[0].inner)
        if any(_decouples_decay(each.inner) != self.decoupled for each in optimizers):
            raise Unstackable("the optimisers of its runs decay their weights in different ways")
        limits = [torch.inf if each.max_grad_norm is None else each.max_grad_norm for each in optimizers]
        self.limit = self.column(limits) if min(limits) < torch.inf else None
        self.read_settings()

    def read_settings(self) -> None:
        raise NotImplementedError

    def direction(self, gradient: Tensor) -> tuple[Tensor, Number]:
        """Updates the moments, and returns the way to go and a factor on the step size. It may overwrite `gradient`."""
        raise NotImplementedError

    def column(self, values: Sequence[float]) -> Number:
        if len(set(values)) == 1:
            return float(values[0])
        return torch.tensor(values, dtype=torch.float32, device=self.device)[:, None]

    def setting(self, name: str, convert: Callable[[Any], float] = float) -> Number:
        return self.column([convert(group[name]) for group in self.groups])

    def minimize(self, losses: Tensor, lr_scale: Tensor, record_norm: Callable[[Tensor], None] | None) -> None:
        """No run's loss depends on another's parameters, so the gradient of the sum is each run's own."""
        gradients = torch.autograd.grad(losses, self.parameters, torch.ones_like(losses))
        with torch.no_grad():
            gradient, rate = self.flat(gradients), self.rate * lr_scale
            if record_norm is not None:
                record_norm(torch.linalg.vector_norm(gradient, dim=1))
            if self.limit is not None:
                scale = self.limit / (torch.linalg.vector_norm(gradient, dim=1, keepdim=True) + 1e-6)
                gradient.mul_(scale.clamp_(max=1.0))
            if isinstance(self.decay, Tensor) or self.decay:
                self.decay_weights(gradient, rate)
            self.steps += 1
            direction, factor = self.direction(gradient)
            size = rate * factor
            for parameter, part in zip(self.parameters, self.parts(direction), strict=True):
                parameter.addcmul_(part, per_row(size, part), value=-1)

    def decay_weights(self, gradient: Tensor, rate: Tensor) -> None:
        for parameter, part in zip(self.parameters, self.parts(gradient), strict=True):
            if self.decoupled:
                parameter.mul_(per_row(1 - rate * self.decay, part))
            elif isinstance(self.decay, Tensor):
                part.addcmul_(parameter, per_row(self.decay, part))
            else:
                part.add_(parameter, alpha=self.decay)

    def parts(self, flat: Tensor) -> list[Tensor]:
        """A view for each parameter, with its shape and its order in memory."""
        return [
            flat.as_strided(parameter.shape, (flat.stride(0), *parameter.stride()[1:]), start)
            for parameter, start in zip(self.parameters, self.starts, strict=False)
        ]

    def flat(self, gradients: Sequence[Tensor]) -> Tensor:
        flat = gradients[0].new_empty(len(self.steps), self.starts[-1])
        for part, gradient in zip(self.parts(flat), gradients, strict=True):
            part.copy_(gradient)
        return flat

    def tensors(self) -> list[Tensor]:
        return [self.steps, *self.state.values()]

    def named(self) -> dict[str, Tensor]:
        """Views of the state, under the names that `Optimizer.save` gives it."""
        named = {f"{index}.step": self.steps[:, 0] for index in range(len(self.parameters))}
        for name, flat in self.state.items():
            named |= {f"{index}.{name}": part for index, part in enumerate(self.parts(flat))}
        return named


class StackedAdam(StackedOptimizer):
    moments, switches = ("exp_avg", "exp_avg_sq"), ("amsgrad",)

    def read_settings(self) -> None:
        self.eps = self.setting("eps")
        self.betas = torch.tensor([group["betas"] for group in self.groups], dtype=torch.float64, device=self.device)
        self.gains = [self.column([1 - group["betas"][index] for group in self.groups]) for index in (0, 1)]

    def direction(self, gradient: Tensor) -> tuple[Tensor, Number]:
        mean, square = self.state.values()
        first, second = (1 - self.betas**self.steps).float().chunk(2, 1)  # the corrections of the bias
        root = second.sqrt()
        mean.lerp_(gradient, self.gains[0])
        square.lerp_(gradient.square_(), self.gains[1])
        deviation = _root(square, out=gradient).add_(self.eps * root)
        return torch.div(mean, deviation, out=gradient), root / first


class StackedRMSprop(StackedOptimizer):
    moments, switches = ("square_avg",), ("momentum", "centered")

    def read_settings(self) -> None:
        self.eps, self.gain = self.setting("eps"), self.setting("alpha", lambda alpha: 1 - alpha)

    def direction(self, gradient: Tensor) -> tuple[Tensor, Number]:
        square = self.state["square_avg"].lerp_(gradient.square(), self.gain)
        return gradient.div_(_root(square).add_(self.eps)), 1.0


class StackedSGD(StackedOptimizer):
    moments, switches = ("momentum_buffer",), ("dampening", "nesterov")

    def read_settings(self) -> None:
        self.momentum = self.setting("momentum")

    def direction(self, gradient: Tensor) -> tuple[Tensor, Number]:
        return self.state["momentum_buffer"].mul_(self.momentum).add_(gradient), 1.0


KINDS: dict[type, type[StackedOptimizer]] = {
    torch.optim.Adam: StackedAdam,
    torch.optim.AdamW: StackedAdam,
    torch.optim.RMSprop: StackedRMSprop,
    torch.optim.SGD: StackedSGD,
}


def stack_optimizers(optimizers: Sequence[Optimizer], parameters: list[Tensor]) -> StackedOptimizer:
    """Raises Unstackable for an optimiser that we can't stack."""
    kind = type(optimizers[0].inner)
    if kind not in KINDS:
        raise Unstackable(f"its optimiser is {kind.__name__}, and only Adam, AdamW, RMSprop and SGD are stacked")
    if any(len(optimizer.rates) > 1 for optimizer in optimizers):
        raise Unstackable("its optimiser has several groups of parameters")
    return KINDS[kind](optimizers, parameters)


def per_row(values: Tensor, like: Tensor) -> Tensor:
    """One value for each run, shaped to broadcast against `like`."""
    return values.view(-1, *[1] * (like.dim() - 1))


def _decouples_decay(optimizer: torch.optim.Optimizer) -> bool:
    """AdamW always does, but only newer versions of torch say so in its options."""
    return isinstance(optimizer, torch.optim.AdamW) or bool(optimizer.param_groups[0].get("decoupled_weight_decay"))


def _root(squares: Tensor, out: Tensor | None = None) -> Tensor:
    """A dead unit's squares are 0, whose root takes a CPU twenty times as long. TINY's vanishes beside any epsilon."""
    return torch.sqrt(squares, out=out) if squares.is_cuda else torch.clamp(squares, min=TINY, out=out).sqrt_()

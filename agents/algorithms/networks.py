"""Torch modules built from named weights."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sweep.agents.engine import Weights
from sweep.agents.environments.spaces import Spaces
from sweep.agents.weights import encoder_for


class Layer(nn.Module):
    def __init__(self, weights: Weights, name: str) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.tensor(weights[f"{name}.weight"]))
        self.bias = nn.Parameter(torch.tensor(weights[f"{name}.bias"]))


def stacked_linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`F.linear` in the form that is fastest under `vmap`, which would otherwise copy the product to add the bias."""
    return (x @ weight.T).add_(bias)


class Network(nn.Module):
    """A multilayer perceptron, behind a convolutional encoder of its own if observations are images."""

    def __init__(self, weights: Weights, name: str, spaces: Spaces, activation: str) -> None:
        super().__init__()
        parts = [key.split(".")[1] for key in weights if key.startswith(f"{name}.") and key.endswith(".weight")]
        self.layers = {part: Layer(weights, f"{name}.{part}") for part in parts}
        for part, layer in self.layers.items():
            self.add_module(part, layer)
        self.dense = [self.layers[part] for part in parts if part.isdigit()]
        self.convolutions = encoder_for(spaces.shape).convolutions if spaces.image else ()
        self.activation = torch.relu_ if activation == "relu" else torch.tanh_
        self.linear: Callable[[Tensor, Tensor, Tensor], Tensor] = F.linear

    def forward(self, observations: Tensor, actions: Tensor | None = None) -> Tensor:
        x = self.encode(observations) if self.convolutions else observations
        if actions is not None:
            x = torch.cat([x, actions], dim=1)
        *hidden, last = self.dense
        for layer in hidden:
            x = self.activation(self.linear(x, layer.weight, layer.bias))
        return self.linear(x, last.weight, last.bias)

    def encode(self, images: Tensor) -> Tensor:
        x = images / 255
        for index, convolution in enumerate(self.convolutions):
            layer = self.layers[f"conv{index}"]
            x = F.conv2d(x, layer.weight, layer.bias, convolution.stride).relu()
        layer = self.layers["features"]
        return F.linear(x.flatten(1), layer.weight, layer.bias).relu()

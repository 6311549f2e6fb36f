"""Each agent's networks as named NumPy arrays, from which both engines start.

A network `name` has layers `name.0.weight` (outputs × inputs), `name.0.bias`, and so on. For images these follow
`name.conv0` … and `name.features`. The networks are `actor` and `critic0` … (DDPG, TD3, SAC), `q` (DQN), or `actor` and
`critic` (PPO, A2C). SAC adds `log_ent_coef` if it learns it, and PPO and A2C `log_std` for continuous actions.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sweep.agents.configs.base import NetworkConfig
from sweep.agents.configs.fields import Widths
from sweep.agents.configs.off_policy import DQNConfig, SACConfig, TD3Config
from sweep.agents.configs.on_policy import OnPolicyConfig
from sweep.agents.engine import Floats, Weights
from sweep.agents.environments.spaces import Spaces

Shape = tuple[int, ...]


class Convolution(NamedTuple):
    channels: int
    kernel: int
    stride: int


class Encoder(NamedTuple):
    """Convolutions and one dense layer, each followed by a ReLU, over pixels scaled to [0, 1]."""

    convolutions: tuple[Convolution, ...]
    features: int


def encoder_for(shape: Shape) -> Encoder:
    """The network of the DQN paper in Nature, or a small one for pictures that its strides would use up."""
    if min(shape[1:]) >= 36:
        return Encoder((Convolution(32, 8, 4), Convolution(64, 4, 2), Convolution(64, 3, 1)), 512)
    return Encoder((Convolution(16, 4, 2), Convolution(32, 3, 1)), 128)


def initial_weights(config: NetworkConfig, spaces: Spaces, rng: np.random.Generator) -> Weights:
    size = spaces.action_size
    if isinstance(config, DQNConfig):
        # A dueling head is the advantages, and then the state's value.
        return _uniform(_layers("q", spaces, config.net_arch, size + config.dueling), rng)
    if isinstance(config, OnPolicyConfig):
        return _on_policy(config, spaces, rng)
    layers = _layers("actor", spaces, config.actor_arch, 2 * size if isinstance(config, SACConfig) else size)
    for index in range(config.n_critics if isinstance(config, TD3Config | SACConfig) else 1):
        layers |= _layers(f"critic{index}", spaces, config.critic_arch, 1, actions=size)
    weights = _uniform(layers, rng)
    if isinstance(config, SACConfig) and config.ent_coef == "auto":
        weights["log_ent_coef"] = np.full(1, math.log(config.initial_ent_coef), np.float32)
    return weights


def network_weights(
    name: str,
    spaces: Spaces,
    hidden: Widths,
    outputs: int,
    rng: np.random.Generator,
    actions: int = 0,
    gain: float | None = None,
) -> Weights:
    """One network on the observations and `actions` more inputs. With a last layer's `gain`, it is orthogonal."""
    layers = _layers(name, spaces, hidden, outputs, actions)
    return _uniform(layers, rng) if gain is None else _orthogonal(layers, gain, rng)


def _on_policy(config: OnPolicyConfig, spaces: Spaces, rng: np.random.Generator) -> Weights:
    actor = _layers("actor", spaces, config.actor_arch, spaces.action_size)
    critic = _layers("critic", spaces, config.critic_arch, 1)
    if config.ortho_init:
        weights = _orthogonal(actor, 0.01, rng) | _orthogonal(critic, 1.0, rng)
    else:
        weights = _uniform(actor | critic, rng)
    if not spaces.discrete:
        weights["log_std"] = np.full(spaces.action_size, config.log_std_init, np.float32)
    return weights


def _layers(name: str, spaces: Spaces, hidden: Widths, outputs: int, actions: int = 0) -> dict[str, Shape]:
    """Each layer's weight shape. A critic's input is the observation, or its features, and then the action."""
    layers = dict(_encoder_layers(name, spaces.shape)) if spaces.image else {}
    features = encoder_for(spaces.shape).features if spaces.image else spaces.shape[0]
    widths = pairwise((features + actions, *hidden, outputs))
    return layers | {f"{name}.{index}": (after, before) for index, (before, after) in enumerate(widths)}


def _encoder_layers(name: str, shape: Shape) -> Iterator[tuple[str, Shape]]:
    encoder = encoder_for(shape)
    depth, height, width = shape
    for index, (channels, kernel, stride) in enumerate(encoder.convolutions):
        yield f"{name}.conv{index}", (channels, depth, kernel, kernel)
        depth, height, width = channels, (height - kernel) // stride + 1, (width - kernel) // stride + 1
    yield f"{name}.features", (encoder.features, depth * height * width)


def _uniform(layers: dict[str, Shape], rng: np.random.Generator) -> Weights:
    """The distribution from which torch's own layers start."""
    weights = {}
    for name, shape in layers.items():
        bound = math.prod(shape[1:]) ** -0.5
        weights[f"{name}.weight"] = rng.uniform(-bound, bound, shape).astype(np.float32)
        weights[f"{name}.bias"] = rng.uniform(-bound, bound, shape[0]).astype(np.float32)
    return weights


def _orthogonal(layers: dict[str, Shape], last_gain: float, rng: np.random.Generator) -> Weights:
    weights = {}
    for position, (name, shape) in enumerate(layers.items(), 1):
        gain = last_gain if position == len(layers) else math.sqrt(2)
        weights[f"{name}.weight"] = _orthogonal_matrix(shape[0], math.prod(shape[1:]), gain, rng).reshape(shape)
        weights[f"{name}.bias"] = np.zeros(shape[0], np.float32)
    return weights


def _orthogonal_matrix(rows: int, columns: int, gain: float, rng: np.random.Generator) -> Floats:
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    q *= gain * np.sign(np.diag(r))  # the signs make it uniform over orthogonal matrices
    return np.ascontiguousarray(q if rows >= columns else q.T, np.float32)

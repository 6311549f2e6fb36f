"""A trained policy and its file. Training evaluates this very object. That of a built-in agent needs only NumPy."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sweep.agents import archives
from sweep.agents.engine import Actions, Floats, Masks, Observations, Weights
from sweep.agents.environments.spaces import Spaces
from sweep.agents.weights import encoder_for

if TYPE_CHECKING:
    import gymnasium

    from sweep.agents.algorithms.playing import Player

NAME = "policy.npz"
FORMAT = 1
NORMALIZED_LIMIT = 10.0  # in standard deviations


@dataclass(frozen=True, eq=False)
class Policy:
    """What `agent` had learned on `env` after `steps`. `weights` holds the critics too.

    The policy of a user's agent acts with their class, whose file it imports from the folder `here`.
    """

    agent: str
    params: dict[str, Any] = field(repr=False)
    env: str
    seed: int
    steps: int
    spaces: Spaces = field(repr=False)
    weights: Weights = field(repr=False)
    here: Path | None = field(default=None, repr=False)
    _memory: list[Floats] = field(default_factory=list, init=False, repr=False)  # an LSTM's output and cell

    def predict(self, observation: Any, mask: Any = None) -> Any:
        """The greedy action for one observation, as the environment takes it."""
        observations = np.asarray(observation, self.spaces.dtype)[None]
        if observations.shape[1:] != self.spaces.shape:
            raise ValueError(
                f"The observation has the shape {observations.shape[1:]}, and this policy takes {self.spaces.shape}; "
                "its make_env() gives the environment as it was seen in training."
            )
        masks = self._read_mask(mask)[None] if self.spaces.masked else None
        return self._decode(self.act(observations, masks), masks)[0]

    def make_env(self, here: str | os.PathLike[str] = ".", **env_kwargs: Any) -> "gymnasium.Env[Any, Any]":
        """The environment with the run's options, whose observations suit `predict`. `here` holds the user's files."""
        from sweep.agents.playback.episodes import EnvSetting

        return EnvSetting.of(self, Path(here), env_kwargs).single()

    @property
    def recurrent(self) -> bool:
        return "lstm.weight_ih_l0" in self.weights and not self._custom

    def reset(self) -> None:
        """Forgets the episode so far. Only a recurrent policy needs it."""
        self._memory.clear()

    def act(self, observations: Observations, masks: Masks | None = None) -> Actions:
        """The greedy action for each row: an index, or numbers on the scale on which the bounds are -1 and 1."""
        outputs = self._outputs(observations)
        if self.spaces.discrete:
            return np.asarray((outputs if masks is None else np.where(masks, outputs, -np.inf)).argmax(1))
        if self._player.squashes if self._custom else self.agent in ("ddpg", "td3", "sac"):
            return np.tanh(outputs)
        return np.minimum(np.maximum(outputs, -self._limits), self._limits)

    def forward(self, network: str, observations: Observations, actions: Floats | None = None) -> Floats:
        """The last layer of one of the networks, such as `critic0` for observations and actions."""
        if self._custom:
            raise ValueError(f"forward computes the networks of built-in agents, and this policy is of {self.agent}.")
        x = self._encode(network, observations) if self.spaces.image else self._standardize(observations)
        if actions is not None:
            x = np.concatenate([x, actions], axis=1)
        *hidden, (last_weight, last_bias) = self._layers[network]
        tanh = self.params["activation_fn"] == "tanh"
        for weight, bias in hidden:
            x = np.dot(x, weight)
            x += bias
            x = np.tanh(x, out=x) if tanh else np.maximum(x, 0, out=x)
        return np.dot(x, last_weight) + last_bias  # type: ignore[no-any-return]

    def save(self, path: Path) -> None:
        header = {name: getattr(self, name) for name in ("agent", "params", "env", "seed", "steps")}
        archives.write(path, {"format": FORMAT, **header, "spaces": self.spaces.to_json(), "weights": self.weights})

    def _outputs(self, observations: Observations) -> Floats:
        """A score or a number per action. SAC's deviations and a dueling head's value don't change the greedy one."""
        size = self.spaces.action_size
        if self._custom:
            return self._player.act(self._standardize(observations))[:, :size]
        if self.agent == "random":
            return self._rng.uniform(-1, 1, (len(observations), size)).astype(np.float32)
        if self.agent == "qlearning":
            return self.weights["table"][self.spaces.state_index(observations)]
        if self.recurrent:
            return self._remember(self.forward("actor", observations))
        return self.forward("q" if "q" in self._layers else "actor", observations)[:, :size]

    def _remember(self, x: Floats) -> Floats:
        """One step of torch's LSTM, and the layer after it."""
        weights = self.weights
        output, cell = self._memory or np.zeros((2, *x.shape), np.float32)
        gates = x @ weights["lstm.weight_ih_l0"].T + output @ weights["lstm.weight_hh_l0"].T
        gates += weights["lstm.bias_ih_l0"] + weights["lstm.bias_hh_l0"]
        admit, keep, _, emit = np.split((1 + np.tanh(gates / 2)) / 2, 4, axis=1)
        cell = keep * cell + admit * np.tanh(np.split(gates, 4, axis=1)[2])
        output = emit * np.tanh(cell)
        self._memory[:] = output, cell
        return np.asarray(output @ weights["head.weight"].T + weights["head.bias"])

    @cached_property
    def _decode(self) -> Callable[[Actions, Masks | None], Any]:
        from sweep.agents.environments.actions import decoding, described_actions  # imports Gymnasium

        return decoding(described_actions(self.spaces.env_actions), not self.spaces.discrete).decode

    @cached_property
    def _read_mask(self) -> Callable[[Any], Masks]:
        from sweep.agents.environments.actions import described_actions  # imports Gymnasium
        from sweep.agents.environments.masks import MaskReader

        return MaskReader(described_actions(self.spaces.env_actions)).read

    @property
    def _custom(self) -> bool:
        return ":" in self.agent

    @cached_property
    def _player(self) -> "Player":
        if self.here is None:
            raise ValueError(
                f"This policy acts with the code of {self.agent}, and loading a policy runs none unasked. "
                'If you trust that file, name the folder that it is relative to: load_policy(path, here=".").'
            )
        from sweep.agents.algorithms.playing import Player  # imports torch

        return Player(self, self.here)

    @cached_property
    def _limits(self) -> Floats:
        """Training clips only what has bounds: neither an unbounded action, nor the scores of discrete ones."""
        described = self.spaces.env_actions
        bounded = np.isfinite(described.get("low", -np.inf)) & np.isfinite(described.get("high", np.inf))
        return np.where(bounded, 1, np.inf).astype(np.float32).ravel()

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.steps])

    @cached_property
    def _layers(self) -> dict[str, list[tuple[Floats, Floats]]]:
        layers: dict[str, list[tuple[Floats, Floats]]] = {}
        for network in {name.split(".")[0] for name in self.weights}:
            layers[network] = []
            while f"{(name := f'{network}.{len(layers[network])}')}.weight" in self.weights:
                layers[network].append((self.weights[f"{name}.weight"].T.copy(), self.weights[f"{name}.bias"]))
        return layers

    def _standardize(self, observations: Floats) -> Floats:
        if "observation_mean" not in self.weights:
            return observations
        standardized = (observations - self.weights["observation_mean"]) / self.weights["observation_std"]
        return np.minimum(np.maximum(standardized, -NORMALIZED_LIMIT), NORMALIZED_LIMIT)

    def _encode(self, network: str, images: Observations) -> Floats:
        x = np.asarray(images, np.float32) / 255
        for index, (_, kernel, stride) in enumerate(encoder_for(self.spaces.shape).convolutions):
            weight, bias = (self.weights[f"{network}.conv{index}.{part}"] for part in ("weight", "bias"))
            windows = sliding_window_view(x, (kernel, kernel), axis=(2, 3))[:, :, ::stride, ::stride]
            x = np.maximum(np.tensordot(windows, weight, ((1, 4, 5), (1, 2, 3))) + bias, 0).transpose(0, 3, 1, 2)
        weight, bias = (self.weights[f"{network}.features.{part}"] for part in ("weight", "bias"))
        return np.asarray(np.maximum(x.reshape(len(x), -1) @ weight.T + bias, 0))


def load_policy(path: str | os.PathLike[str], here: str | os.PathLike[str] | None = None) -> Policy:
    """Reads a run's policy.npz, given the file or the run's folder. Loading executes nothing from the file.

    The policy of an agent `file.py:Class` can act only if `here` names the folder that this file is relative to. It
    then imports the file when it first acts. Raises FileNotFoundError, or ValueError for what is not a policy.
    """
    file = Path(path, NAME) if Path(path).is_dir() else Path(path)
    if not file.exists():
        raise FileNotFoundError(f"{file} does not exist; an agent writes {NAME} when its run ends.")
    try:
        saved = archives.read(file)
        if (version := saved.pop("format")) == FORMAT:
            folder = None if here is None else Path(here).resolve()
            return Policy(**saved | {"spaces": Spaces.from_json(saved["spaces"]), "here": folder})
    except (*archives.DAMAGE, TypeError) as error:
        raise ValueError(f"{file} is not a policy that rl-sweep saved, or is damaged ({error}).") from None
    raise ValueError(f"{file} has policy format {version}, and this rl-sweep reads {FORMAT}; upgrade it.")

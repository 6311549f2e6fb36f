"""The students: a feed-forward network and an LSTM, fitted to the teacher's actions in torch."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from sweep.agents.algorithms.networks import Network
from sweep.agents.algorithms.saving import arrays_of, part_of
from sweep.agents.algorithms.stepping import OneRun, Optimizer
from sweep.agents.cloning.teachers import Demonstrations
from sweep.agents.configs.cloning import BCConfig
from sweep.agents.engine import FORBIDDEN, Weights
from sweep.agents.environments.spaces import Spaces
from sweep.agents.measures import MEASURED_STEPS, Values
from sweep.agents.policy import NORMALIZED_LIMIT
from sweep.agents.weights import network_weights

MAX_GRAD_NORM = 1.0


def imitation_losses(outputs: Tensor, actions: Tensor, masks: Tensor | None, discrete: bool) -> Tensor:
    """For each transition, the cross-entropy over the allowed actions, or the mean squared error."""
    if not discrete:
        return (outputs - actions).square().mean(1)
    return F.cross_entropy(outputs if masks is None else outputs.where(masks, FORBIDDEN), actions, reduction="none")


class Student:
    """Learns from transitions drawn one by one."""

    def __init__(
        self, config: BCConfig, spaces: Spaces, shown: Demonstrations, rng: np.random.Generator, device: str
    ) -> None:
        self.config, self.spaces, self.columns, self.rng = config, spaces, shown.columns, rng
        self.rows = np.concatenate([np.arange(track.start, track.stop) for track in shown.training])
        self.scaling = {} if spaces.image else _scaling(self.columns["observations"][self.rows])
        self.device, self.model = torch.device(device), nn.Module()
        weights = network_weights("actor", spaces, config.net_arch, self.outputs, rng)
        self.model.add_module("actor", Network(weights, "actor", spaces, config.activation_fn).to(self.device))
        self.extend()
        rate, decay = config.learning_rate, config.weight_decay
        adam = torch.optim.Adam(self.model.parameters(), rate, weight_decay=decay, fused=True)
        self.optimizer = Optimizer(adam, MAX_GRAD_NORM, OneRun())
        self.optimizer.metric, self.measured_from = "grad_norm", math.inf

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    @property
    def outputs(self) -> int:
        return self.spaces.action_size

    def extend(self) -> None:
        """Adds what follows the feed-forward layers."""

    def learn(self, steps: int) -> None:
        self.optimizer.run.measures.on = steps >= self.measured_from
        self.optimizer.run.record("loss", loss := self.loss())
        self.optimizer.minimize(loss)

    def measure_before(self, steps: int) -> None:
        self.measured_from = steps - MEASURED_STEPS

    def take_measures(self) -> Values:
        return self.optimizer.run.measures.take()

    def exploration(self, steps: int) -> dict[str, float]:
        return {}

    def loss(self) -> Tensor:
        rows = self.rows[self.rng.integers(len(self.rows), size=self.config.batch_size)]
        return self.losses(self.features(rows), rows).mean()

    def features(self, rows: NDArray[np.intp]) -> Tensor:
        observations = self.columns["observations"][rows]
        if self.scaling:
            standard = (observations - self.scaling["observation_mean"]) / self.scaling["observation_std"]
            observations = standard.clip(-NORMALIZED_LIMIT, NORMALIZED_LIMIT)
        features: Tensor = self.model.get_submodule("actor")(self.tensor(observations))
        return features

    def losses(self, outputs: Tensor, rows: NDArray[np.intp]) -> Tensor:
        masks = self.tensor(self.columns["masks"][rows]) if "masks" in self.columns else None
        return imitation_losses(outputs, self.tensor(self.columns["policy_actions"][rows]), masks, self.spaces.discrete)

    def weights(self) -> Weights:
        return arrays_of(self.model.state_dict()) | self.scaling

    def state(self) -> dict[str, Any]:
        saved = arrays_of(self.model.state_dict(), "model/") | arrays_of(self.optimizer.save(), "student/")
        return {"engine": saved, "rng": self.rng.bit_generator.state}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.model.load_state_dict(part_of(state["engine"], "model/"))
        self.optimizer.load(part_of(state["engine"], "student/"))
        self.rng.bit_generator.state = state["rng"]


class RecurrentStudent(Student):
    """Reads several episodes side by side, a stretch at a time, and carries its memory from one stretch to the next."""

    def __init__(
        self, config: BCConfig, spaces: Spaces, shown: Demonstrations, rng: np.random.Generator, device: str
    ) -> None:
        super().__init__(config, spaces, shown, rng, device)
        self.tracks = np.array([(track.start, track.stop) for track in shown.training])
        self.length = min(config.sequence_length, int(np.diff(self.tracks).max()))
        lanes = math.ceil(config.batch_size / self.length)
        self.unread = np.zeros((lanes, 2), np.intp)  # each lane's next row, and the end of its episode
        self.memory = np.zeros((2, 1, lanes, config.lstm_hidden_size), np.float32)

    @property
    def outputs(self) -> int:
        return self.config.lstm_hidden_size

    def extend(self) -> None:
        width = self.config.lstm_hidden_size
        self.lstm, self.head = nn.LSTM(width, width, batch_first=True), nn.Linear(width, self.spaces.action_size)
        for name, module in (("lstm", self.lstm), ("head", self.head)):
            for parameter in module.parameters():
                parameter.data[...] = torch.from_numpy(self.rng.uniform(-1, 1, parameter.shape) / math.sqrt(width))
            self.model.add_module(name, module.to(self.device))

    def loss(self) -> Tensor:
        finished = self.unread[:, 0] >= self.unread[:, 1]
        self.unread[finished] = self.rng.choice(self.tracks, finished.sum())
        self.memory[:, :, finished] = 0
        rows, ends = self.unread[:, :1] + np.arange(self.length), self.unread[:, 1:]
        real, rows = (rows < ends).ravel(), np.minimum(rows, ends - 1).ravel()
        features = self.features(rows).view(len(ends), self.length, -1)
        hidden, memory = self.lstm(features, tuple(self.tensor(self.memory)))
        self.memory = torch.stack(memory).detach().cpu().numpy()
        self.unread[:, 0] += self.length
        return self.losses(self.head(hidden.flatten(0, 1)), rows)[self.tensor(real)].mean()

    def state(self) -> dict[str, Any]:
        return super().state() | {"unread": self.unread, "memory": self.memory}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self.unread, self.memory = state["unread"], state["memory"]


def _scaling(observations: NDArray[np.float32]) -> Weights:
    """A feature that never varied is left at its scale, in case it varies later."""
    mean, deviation = observations.mean(0, np.float64), observations.std(0, np.float64)
    deviation = np.where(deviation > 1e-6, deviation, 1)
    return {"observation_mean": mean.astype(np.float32), "observation_std": deviation.astype(np.float32)}

"""TD3 and DDPG: the twin of `algorithms/td3.py`."""

from sweep.agents.configs.off_policy import TD3Config
from sweep.agents.engine import Floats, Weights
from sweep.agents.environments.spaces import Spaces
from sweep.agents.fused.arithmetic import TANH
from sweep.agents.fused.base import FusedBatch, mean_of
from sweep.agents.fused.compiling import Matrix, Samples, kernel
from sweep.agents.fused.critics import FusedActorCritics


@kernel
def _smooth(actions: Samples, noise: Matrix, sigma: float, limit: float) -> None:
    for j in range(actions.shape[1]):
        for i in range(len(actions)):
            action = actions[i, j] + min(max(sigma * noise[i, j], -limit), limit)
            actions[i, j] = -1.0 if action < -1 else 1.0 if action > 1 else action


@kernel
def _tanh_backward(actions: Samples, gradient: Samples) -> None:
    for j in range(actions.shape[1]):
        for i in range(len(actions)):
            actions[i, j] = gradient[i, j] * (1 - actions[i, j] * actions[i, j])


class FusedTD3(FusedActorCritics):
    def __init__(self, config: TD3Config, spaces: Spaces, weights: Weights) -> None:
        super().__init__(config, spaces, weights)
        self.config = config
        self.target_actor = self.target_of("actor", self.actor.tape)

    def step(self, batch: FusedBatch, lr_scale: float) -> float:
        loss = self.train_critics(batch, self.next_values(batch), 1.0, lr_scale)
        if self.updates % self.config.policy_delay == 0:
            self.train_actor(batch, lr_scale)
            for parameters in self.parameters.values():
                parameters.move_target(self.config.tau)
        return loss

    def next_values(self, batch: FusedBatch) -> Floats:
        actions = self.target_actor(batch.next_observations, last=TANH)
        if self.config.target_policy_noise:
            _smooth(actions, batch.noise[0], self.config.target_policy_noise, self.config.target_noise_clip)
        return self.least_target_value(batch.next_observations, actions)

    def train_actor(self, batch: FusedBatch, lr_scale: float) -> None:
        """The loss is minus the first critic's mean value."""
        actions = self.actor(batch.observations, last=TANH)
        values = self.critics[0](batch.observations, actions)
        if self.measures.on:
            self.record(actor_loss=-mean_of(values))
        values.fill(-1 / len(values))
        _tanh_backward(actions, self.critics[0].backward_to_actions(self.action_size))
        self.step_actor(lr_scale)

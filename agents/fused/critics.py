"""What TD3 and SAC share: an actor, and critics that regress on one target."""

import numpy as np

from sweep.agents.configs.off_policy import SACConfig, TD3Config
from sweep.agents.engine import Floats, Weights
from sweep.agents.environments.spaces import Spaces
from sweep.agents.fused.base import FusedBatch, FusedReplayEngine, mean_of
from sweep.agents.fused.compiling import Samples, Vector, kernel
from sweep.agents.fused.optimizers import Adam, gradient_norm


@kernel
def _bootstrap(target: Vector, rewards: Vector, discounts: Vector, values: Samples) -> None:
    for i in range(len(target)):
        target[i] = rewards[i] + discounts[i] * values[i, 0]


@kernel
def _squared_error(values: Samples, target: Vector, weights: Vector, scale: float, errors: Vector, seen: int) -> float:
    """scale × mean(weights × error²). `errors` is the mean absolute error of `seen` critics, and takes this in."""
    loss, factor, share = 0.0, scale / len(target), 1 / (seen + 1)
    for i in range(len(target)):
        error = values[i, 0] - target[i]
        loss += weights[i] * error * error
        values[i, 0] = 2 * factor * weights[i] * error
        errors[i] = errors[i] + share * (abs(error) - errors[i]) if seen else abs(error)
    return factor * loss


class FusedActorCritics(FusedReplayEngine):
    def __init__(self, config: TD3Config | SACConfig, spaces: Spaces, weights: Weights) -> None:
        super().__init__(config, weights)
        names = [f"critic{index}" for index in range(config.n_critics)]
        self.action_size = spaces.action_size
        self.actor_optimizer = Adam(self.add_parameters("actor"), config.actor_rate, config.max_grad_norm)
        self.critic_parameters = [self.add_parameters(name) for name in names]
        self.critic_optimizers = [
            Adam(parameters, config.critic_rate, config.max_grad_norm, config.weight_decay)
            for parameters in self.critic_parameters
        ]
        self.actor, self.acting = self.network("actor"), self.network("actor")
        self.critics = [self.network(name) for name in names]
        self.target_critics = [
            self.target_of(name, critic.tape) for name, critic in zip(names, self.critics, strict=True)
        ]
        self.target = np.zeros(config.batch_size, np.float32)

    def least_target_value(self, observations: Floats, actions: Floats) -> Floats:
        least = self.target_critics[0](observations, actions)
        for critic in self.target_critics[1:]:
            np.minimum(least, critic(observations, actions), out=least)
        return least

    def train_critics(self, batch: FusedBatch, next_values: Floats, scale: float, lr_scale: float) -> float:
        _bootstrap(self.target, batch.rewards, batch.discounts, next_values)
        loss = 0.0
        for index, critic in enumerate(self.critics):
            values = critic(batch.observations, batch.actions)
            if self.measures.on:
                self.record(q_mean=mean_of(values))
            loss += _squared_error(values, self.target, batch.weights, scale, batch.errors, index)
            critic.backward()
            self.critic_optimizers[index].step(lr_scale)
            if self.measures.on:
                self.record(critic_grad_norm=gradient_norm(self.critic_optimizers[index].state))
        return loss

    def step_actor(self, lr_scale: float) -> None:
        """The actor's outputs must hold their gradient."""
        self.actor.backward()
        self.actor_optimizer.step(lr_scale)
        if self.measures.on:
            self.record(actor_grad_norm=gradient_norm(self.actor_optimizer.state))

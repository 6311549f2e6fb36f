"""Random configurations, spaces and experience, drawn from a seed."""

import numpy as np

from sweep.agents.configs.off_policy import DDPGConfig, DQNConfig, SACConfig, TD3Config
from sweep.agents.configs.on_policy import A2CConfig, OnPolicyConfig, PPOConfig
from sweep.agents.engine import Batches, Rollout
from sweep.agents.environments.spaces import Spaces
from sweep.agents.weights import initial_weights

CONTINUOUS = {"lr_actor": [None, 2e-3], "lr_critic": [None, 5e-4], "weight_decay": [0, 0.1], "tau": [0.3, 1]}
ON_POLICY = {
    "ortho_init": [False, True],
    "log_std_init": [0, -0.7],
    "normalize_advantage": [False, True],
    "ent_coef": [0, 0.3],
    "vf_coef": [0.5, 2],
}
SWITCHES = {
    "ddpg": CONTINUOUS,
    "td3": CONTINUOUS
    | {"n_critics": [1, 2, 3], "policy_delay": [1, 2], "target_policy_noise": [0, 4], "target_noise_clip": [0.5, 2]},
    "sac": CONTINUOUS
    | {
        "n_critics": [1, 2, 3],
        "target_update_interval": [1, 2],
        "ent_coef": ["auto", "auto", 0.2, 0],
        "initial_ent_coef": [1, 0.3],
        "target_entropy": ["auto", 2],
    },
    "dqn": {"double": [False, True], "dueling": [False, True], "loss": ["huber", "squared"], "tau": [0.3, 1]},
    "ppo": ON_POLICY
    | {"n_epochs": [1, 2], "clip_range": [0.05, 0.3], "clip_range_vf": [None, 0.4], "target_kl": [None, None, 0.015]},
    "a2c": ON_POLICY | {"use_rms_prop": [False, True], "rms_prop_eps": [1e-5, 1e-2]},
}
CONFIGS = {"ddpg": DDPGConfig, "td3": TD3Config, "sac": SACConfig, "dqn": DQNConfig, "ppo": PPOConfig, "a2c": A2CConfig}


class Case:
    def __init__(self, agent, seed, **fixed):
        self.rng = np.random.default_rng([seed, *agent.encode()])
        discrete = agent == "dqn" or (agent in ("ppo", "a2c") and self.pick([False, True]))
        size = self.between(2, 8) if discrete else self.between(1, 8)
        self.spaces = Spaces((self.between(1, 20),), discrete, size, masked=discrete and self.pick([False, True]))
        config = CONFIGS[agent].model_validate(self.params(agent) | fixed)
        self.config = config.as_td3() if agent == "ddpg" else config
        self.weights = initial_weights(self.config, self.spaces, self.rng)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def normal(self, *shape):
        return self.rng.standard_normal(shape, np.float32)

    def params(self, agent):
        def layers():
            return [self.between(1, 70) for _ in range(self.between(0, 3))]

        switches = SWITCHES[agent] | {"activation_fn": ["relu", "tanh"], "max_grad_norm": [None, 0.05, 100]}
        critic = "vf" if agent in ("ppo", "a2c") else "qf"
        params = {name: self.pick(choices) for name, choices in switches.items()}
        params |= {
            "learning_rate": 1e-3,
            "net_arch": layers() if agent == "dqn" else {"pi": layers(), critic: layers()},
        }
        return params if agent == "a2c" else params | {"batch_size": self.pick([1, 16, 33, self.between(2, 80)])}

    def masks(self, *shape):
        if not self.spaces.masked:
            return np.zeros((*shape, 0), bool)
        chances = self.rng.random((*shape, self.spaces.action_size))
        return chances >= np.minimum(0.5, chances.max(-1, keepdims=True))

    def update(self, engine):
        """The arguments of an update. A rollout is one that `engine`'s policy might nearly have collected."""
        if isinstance(self.config, OnPolicyConfig):
            n = self.pick([1, 5, self.between(2, 50)])
            orders = np.stack([self.rng.permutation(n) for _ in range(getattr(self.config, "n_epochs", 1))])
            return self.rollout(engine, n), orders, self.rng.uniform(0.5, 1), self.rng.uniform(0.5, 1)
        shape = (self.between(1, 2), self.config.batch_size)
        draws = 2 if isinstance(self.config, SACConfig) else isinstance(self.config, TD3Config)
        noise = self.normal(shape[0], int(draws), shape[1], self.spaces.action_size)
        noise *= 0.3  # torch's float32 loses most digits of 1 − a² where SAC's tanh nearly saturates
        return self.batches(shape), noise, self.rng.uniform(0.5, 1)

    def batches(self, shape):
        size = self.spaces.action_size
        actions = self.rng.integers(size, size=(*shape, 1)) if self.spaces.discrete else self.normal(*shape, size)
        return Batches(
            observations=self.normal(*shape, *self.spaces.shape),
            actions=actions.astype(np.float32),
            rewards=2 * self.normal(*shape),
            discounts=self.rng.choice(np.float32([0, 0.9, 0.99]), shape),
            next_observations=self.normal(*shape, *self.spaces.shape),
            next_masks=self.masks(*shape),
            weights=self.rng.random(shape, np.float32),
            errors=np.full(shape, np.nan, np.float32),
        )

    def rollout(self, engine, n):
        observations, masks = self.normal(n, *self.spaces.shape), self.masks(n)
        outputs = engine.act(observations).copy()
        if self.spaces.discrete:
            logits = np.where(masks, outputs, -np.inf) if self.spaces.masked else outputs
            actions = (logits + self.rng.gumbel(size=logits.shape)).argmax(1, keepdims=True)
            log_probs = np.take_along_axis(logits, actions, 1)[:, 0] - np.log(np.exp(logits).sum(1))
        else:
            z, log_std = self.normal(*outputs.shape), engine.log_std()
            actions = outputs + np.exp(log_std) * z
            log_probs = (-0.5 * z**2 - log_std - 0.5 * np.log(2 * np.pi)).sum(1)
        log_probs = (log_probs + 0.2 * self.normal(n)).astype(np.float32)
        return Rollout(observations, masks, actions.astype(np.float32), log_probs, *self.normal(3, n))

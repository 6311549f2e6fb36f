"""The hyperparameters of the agents that learn from replay: DQN, DDPG, TD3 and SAC."""

from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field, field_validator

from sweep.agents.configs.base import AgentConfig, EpsilonGreedyConfig, NetworkConfig
from sweep.agents.configs.fields import (
    AutoOrReal,
    Count,
    Fraction,
    Integer,
    Layers,
    NetArch,
    NonNegative,
    Positive,
    PositiveFraction,
    Real,
    Switch,
    net_arch_reader,
)

_TWO_NETWORKS = "Widths of the hidden layers; {pi: [...], qf: [...]} gives actor and critic their own."


class OffPolicyConfig(NetworkConfig):
    buffer_size: Count = Field(1_000_000, description="Transitions kept for replay; costs only what the run can fill.")
    learning_starts: Integer = Field(100, ge=0, description="Steps of random actions before learning starts.")
    batch_size: Count = Field(256, description="Transitions per gradient step.")
    tau: PositiveFraction = Field(0.005, description="How far the target networks move in an update; 1 copies.")
    train_freq: Count = Field(1, description="Train after this many steps of the whole vector of environments.")
    gradient_steps: Integer = Field(1, description="Gradient steps each time; -1 is one per transition collected.")
    n_steps: Count = Field(1, description="Rewards summed before the target bootstraps (n-step returns).")
    replay: Literal["uniform", "prioritized"] = Field("uniform", description="uniform, or prioritized by TD error.")
    priority_alpha: Fraction = Field(0.6, description="Prioritized replay: the exponent of the priorities.")
    priority_beta: Fraction = Field(
        0.4, description="Prioritized replay: the weights' exponent; rises to 1 over the run."
    )
    priority_epsilon: Positive = Field(1e-6, description="Prioritized replay: added to each absolute TD error.")

    @field_validator("gradient_steps")
    @classmethod
    def _trains(cls, value: int) -> int:
        if value < 1 and value != -1:
            raise ValueError("it must be at least 1, or -1 for one per transition collected")
        return value

    def inactive(self) -> dict[str, str]:
        inactive = super().inactive()
        if self.replay == "uniform":
            inactive |= dict.fromkeys(["priority_alpha", "priority_beta", "priority_epsilon"], "replay is uniform")
        elif self.priority_alpha == 0:
            inactive |= dict.fromkeys(["priority_beta", "priority_epsilon"], "priority_alpha is 0")
        return inactive

    def warnings(self, steps: int) -> list[tuple[str, str]]:
        found = super().warnings(steps)
        if self.buffer_size >= steps:
            found.append(("buffer_size", f"a run of {steps:,} steps never overflows it"))
        if self.learning_starts >= steps:
            found.append(("learning_starts", f"a run of {steps:,} steps ends before learning starts"))
        elif self.train_freq * self.n_envs > steps:
            found.append(("train_freq", f"a run of {steps:,} steps ends before the first update"))
        return found


class DiscreteConfig(OffPolicyConfig, EpsilonGreedyConfig):
    actions = "discrete"

    learning_rate: Positive = Field(1e-4, description="Adam's step size.")
    net_arch: Layers = Field((64, 64), description="Widths of the hidden layers.")
    batch_size: Count = Field(32, description="Transitions per gradient step.")
    tau: PositiveFraction = Field(1.0, description="How far the target network moves in an update; 1 copies.")
    train_freq: Count = Field(4, description="Train after this many steps of the whole vector of environments.")
    target_update_interval: Count = Field(
        10_000, description="Environment steps between updates of the target network."
    )
    max_grad_norm: Positive | None = Field(10.0, description="Clip the gradient to this norm; null is off.")

    def warnings(self, steps: int) -> list[tuple[str, str]]:
        found = super().warnings(steps)
        if self.target_update_interval >= steps:
            found.append(("target_update_interval", f"a run of {steps:,} steps never updates its target network"))
        return found


class DQNConfig(DiscreteConfig):
    """Deep Q-learning, with its double and dueling variants, for discrete actions."""

    double: Switch = Field(False, description="The online network picks the next action, and the target values it.")
    dueling: Switch = Field(False, description="The last layer gives a state's value and the actions' advantages.")
    loss: Literal["huber", "squared"] = Field("huber", description="The TD error's loss: huber or squared.")


class ContinuousConfig(OffPolicyConfig):
    actions = "continuous"

    learning_rate: Positive = Field(1e-3, description="Adam's step size, for actor and critic.")
    net_arch: Annotated[NetArch, BeforeValidator(net_arch_reader("qf", (400, 300)))] = Field(
        (400, 300), description=_TWO_NETWORKS
    )
    lr_actor: Positive | None = Field(None, description="The actor's step size; null means learning_rate.")
    lr_critic: Positive | None = Field(None, description="The critic's step size; null means learning_rate.")
    weight_decay: NonNegative = Field(0.0, description="Adam's L2 term, on the critic.")
    max_grad_norm: Positive | None = Field(None, description="Clip each network's gradient to this norm; null is off.")
    noise: Literal["none", "ou", "gaussian", "levy"] = Field(
        "gaussian", description="Added to actions in training: none, ou (Ornstein-Uhlenbeck), gaussian or levy."
    )
    noise_scale: NonNegative = Field(0.1, description="The noise's sigma, for actions scaled to [-1, 1].")
    noise_final_scale: NonNegative | None = Field(
        None, description="The scale moves linearly to this over the run; null keeps it constant."
    )
    ou_theta: PositiveFraction = Field(0.15, description="ou noise: the rate of its return to 0.")
    ou_dt: PositiveFraction = Field(0.01, description="ou noise: its time step.")
    levy_alpha: Real = Field(1.5, ge=0.5, le=2, description="levy noise: its stability; smaller has heavier tails.")

    @property
    def actor_rate(self) -> float:
        return self.lr_actor or self.learning_rate

    @property
    def critic_rate(self) -> float:
        return self.lr_critic or self.learning_rate

    def canonical(self) -> AgentConfig:
        actor, critic = self.actor_rate, self.critic_rate
        final = None if self.noise_final_scale == self.noise_scale else self.noise_final_scale
        return self.model_copy(
            update={
                "learning_rate": critic,
                "lr_actor": None if actor == critic else actor,
                "lr_critic": None if actor == critic else critic,
                "noise": self.noise if self.noise_scale or final else "none",
                "noise_final_scale": final,
            }
        )

    def inactive(self) -> dict[str, str]:
        inactive = super().inactive()
        if self.lr_actor and self.lr_critic:
            inactive["learning_rate"] = "lr_actor and lr_critic are both set"
        if self.noise == "none":
            inactive |= dict.fromkeys(["noise_scale", "noise_final_scale"], "noise is none")
        if self.noise != "ou":
            inactive |= dict.fromkeys(["ou_theta", "ou_dt"], "noise is not ou")
        if self.noise != "levy":
            inactive["levy_alpha"] = "noise is not levy"
        return inactive


class TD3Config(ContinuousConfig):
    """Twin delayed DDPG, for continuous actions."""

    n_critics: Count = Field(2, le=100, description="Critics; the target takes the least of their values.")
    policy_delay: Count = Field(2, description="Gradient steps per update of the actor and the target networks.")
    target_policy_noise: NonNegative = Field(0.2, description="Sigma of the noise on the target's action.")
    target_noise_clip: NonNegative = Field(0.5, description="That noise is clipped to this size.")

    def inactive(self) -> dict[str, str]:
        inactive = super().inactive()
        if self.target_policy_noise == 0:
            inactive["target_noise_clip"] = "target_policy_noise is 0"
        elif self.target_noise_clip == 0:
            inactive["target_policy_noise"] = "target_noise_clip is 0"
        return inactive


class DDPGConfig(ContinuousConfig):
    """Deep deterministic policy gradient, for continuous actions."""

    # DDPG is TD3 with three features off.
    n_critics: ClassVar[int] = 1
    policy_delay: ClassVar[int] = 1
    target_policy_noise: ClassVar[float] = 0.0
    target_noise_clip: ClassVar[float] = 0.5

    def as_td3(self) -> TD3Config:
        off = {name: getattr(self, name) for name in ("n_critics", "policy_delay", "target_policy_noise")}
        return TD3Config.model_validate(self.values() | off)


class SACConfig(ContinuousConfig):
    """Soft actor-critic, for continuous actions."""

    learning_rate: Positive = Field(3e-4, description="Adam's step size, for actor, critic and temperature.")
    net_arch: Annotated[NetArch, BeforeValidator(net_arch_reader("qf", (256, 256)))] = Field(
        (256, 256), description=_TWO_NETWORKS
    )
    lr_critic: Positive | None = Field(
        None, description="The critic's and the temperature's step size; null means learning_rate."
    )
    noise: Literal["none", "ou", "gaussian", "levy"] = Field(
        "none", description="Added to actions in training: none, ou (Ornstein-Uhlenbeck), gaussian or levy."
    )
    n_critics: Count = Field(2, le=100, description="Critics; the target takes the least of their values.")
    target_update_interval: Count = Field(1, description="Gradient steps per update of the target networks.")
    ent_coef: AutoOrReal = Field("auto", description="The entropy's temperature: a number, or auto to learn it.")
    initial_ent_coef: Positive = Field(1.0, description="Where a learned temperature starts.")
    target_entropy: AutoOrReal = Field(
        "auto", description="The entropy that a learned temperature aims at; auto is minus the size of an action."
    )

    @field_validator("ent_coef")
    @classmethod
    def _not_negative(cls, value: str | float) -> str | float:
        if isinstance(value, float) and value < 0:
            raise ValueError("it must be auto or at least 0")
        return value

    def inactive(self) -> dict[str, str]:
        inactive = super().inactive()
        if self.ent_coef != "auto":
            inactive |= dict.fromkeys(["initial_ent_coef", "target_entropy"], "ent_coef is fixed")
        return inactive

"""The hyperparameters of the agents that learn from their latest rollout: PPO and A2C."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from sweep.agents.configs.base import NetworkConfig
from sweep.agents.configs.fields import (
    Count,
    Fraction,
    NetArch,
    NonNegative,
    Positive,
    Real,
    Schedule,
    Switch,
    net_arch_reader,
)


class OnPolicyConfig(NetworkConfig):
    learning_rate: Positive = Field(3e-4, description="Adam's step size.")
    net_arch: Annotated[NetArch, BeforeValidator(net_arch_reader("vf", (64, 64)))] = Field(
        (64, 64), description="Widths of the hidden layers; {pi: [...], vf: [...]} gives actor and critic their own."
    )
    activation_fn: Literal["relu", "tanh"] = Field("tanh", description="The hidden layers' activation: relu or tanh.")
    ortho_init: Switch = Field(True, description="Start from orthogonal weights, with a nearly uniform policy.")
    log_std_init: Real = Field(0.0, ge=-20, le=20, description="Continuous actions: the log of the first sigma.")
    n_steps: Count = Field(2048, description="Steps of each environment per rollout.")
    gae_lambda: Fraction = Field(0.95, description="GAE's lambda: 0 is one-step TD, 1 the whole return.")
    normalize_advantage: Switch = Field(True, description="Standardise the advantages of each batch.")
    ent_coef: NonNegative = Field(0.0, description="Weight of the entropy bonus.")
    vf_coef: NonNegative = Field(0.5, description="Weight of the critic's loss.")
    max_grad_norm: Positive | None = Field(0.5, description="Clip the whole gradient to this norm; null is off.")
    norm_obs: Switch = Field(False, description="Standardise observations, not images, by running statistics.")
    norm_reward: Switch = Field(False, description="Scale rewards by the running deviation of the discounted return.")

    def inactive(self) -> dict[str, str]:
        return super().inactive() | ({"norm_obs": "observation is pixels"} if self.observation == "pixels" else {})

    def warnings(self, steps: int) -> list[tuple[str, str]]:
        found = super().warnings(steps)
        if self.n_steps * self.n_envs > steps:
            found.append(("n_steps", f"a run of {steps:,} steps ends before its first rollout is full"))
        return found


class EpochsConfig(OnPolicyConfig):
    batch_size: Count = Field(64, description="Transitions per gradient step.")
    n_epochs: Count = Field(10, description="Passes over each rollout.")


class PPOConfig(EpochsConfig):
    """Proximal policy optimisation, for discrete and continuous actions."""

    clip_range: Positive = Field(0.2, description="How far the probability ratio may move from 1.")
    clip_range_schedule: Schedule = Field("constant", description="constant, or linear: it falls to 0 over the run.")
    clip_range_vf: Positive | None = Field(
        None, description="How far a value may move from the rollout's; null is off."
    )
    target_kl: Positive | None = Field(None, description="End an update at 1.5 times this KL divergence; null is off.")


class A2CConfig(OnPolicyConfig):
    """Advantage actor-critic, for discrete and continuous actions."""

    learning_rate: Positive = Field(7e-4, description="The optimiser's step size.")
    n_steps: Count = Field(5, description="Steps of each environment per rollout.")
    gae_lambda: Fraction = Field(1.0, description="GAE's lambda: 0 is one-step TD, 1 the whole return.")
    normalize_advantage: Switch = Field(False, description="Standardise the advantages of each batch.")
    use_rms_prop: Switch = Field(True, description="Optimise with RMSprop; false is Adam.")
    rms_prop_eps: Positive = Field(1e-5, description="RMSprop's epsilon.")

    def inactive(self) -> dict[str, str]:
        return super().inactive() | ({} if self.use_rms_prop else {"rms_prop_eps": "use_rms_prop is false"})

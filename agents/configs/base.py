"""What every agent's configuration can do, and the hyperparameters that several families share."""

from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import ConfigDict, Field

from sweep.agents.configs.fields import Fraction, NetArch, Positive, Schedule, Widths
from sweep.agents.environments.options import EnvOptions


class AgentConfig(EnvOptions):
    """An agent's hyperparameters, the environment's options among them."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    actions: ClassVar[Literal["discrete", "continuous", "any"]] = "any"

    def values(self) -> dict[str, Any]:
        """Every hyperparameter, as plain JSON."""
        return self.model_dump(mode="json")

    def identity(self) -> dict[str, Any]:
        """What a run's key covers: the active hyperparameters that are not at their default."""
        config = self.canonical()
        inactive = config.inactive()
        values = config.model_dump(mode="json", exclude_defaults=True)
        return {name: value for name, value in values.items() if name not in inactive}

    def canonical(self) -> "AgentConfig":
        """Returns one standard form for all the configs that train alike, so that they share a key."""
        return self

    def warnings(self, steps: int) -> list[tuple[str, str]]:
        """Settings that can have no effect in a run of `steps`, each with the reason."""
        if self.task_schedule and self.task_schedule[0].step > steps:
            return [("task_schedule", f"a run of {steps:,} steps ends before its first stage")]
        return []

    def content(self, here: Path) -> dict[str, str]:
        """Digests of files whose content joins the key."""
        return {}


class RandomConfig(AgentConfig):
    """Uniformly random actions, in evaluation too: the score to beat."""


class LearningConfig(AgentConfig):
    gamma: Fraction = Field(0.99, description="Discount factor.")
    learning_rate: Positive = Field(3e-4, description="Step size.")
    lr_schedule: Schedule = Field(
        "constant", description="constant, or linear: every step size falls to 0 over the run."
    )


class NetworkConfig(LearningConfig):
    net_arch: NetArch
    activation_fn: Literal["relu", "tanh"] = Field("relu", description="The hidden layers' activation: relu or tanh.")

    @property
    def actor_arch(self) -> Widths:
        return self.net_arch["pi"] if isinstance(self.net_arch, dict) else self.net_arch

    @property
    def critic_arch(self) -> Widths:
        arch = self.net_arch
        return arch["qf" if "qf" in arch else "vf"] if isinstance(arch, dict) else arch


class EpsilonGreedyConfig(LearningConfig):
    actions = "discrete"

    exploration_initial_eps: Fraction = Field(1.0, description="Chance of a random action at the start.")
    exploration_final_eps: Fraction = Field(0.05, description="Chance of a random action once it has fallen.")
    exploration_fraction: Fraction = Field(0.1, description="Part of the run over which that chance falls, linearly.")

    def epsilon(self, progress: float) -> float:
        if progress >= self.exploration_fraction:
            return self.exploration_final_eps
        change = self.exploration_final_eps - self.exploration_initial_eps
        return self.exploration_initial_eps + change * progress / self.exploration_fraction

    def inactive(self) -> dict[str, str]:
        inactive = super().inactive()
        if self.exploration_fraction == 0:
            inactive["exploration_initial_eps"] = "exploration_fraction is 0"
        elif self.exploration_initial_eps == self.exploration_final_eps:
            inactive["exploration_fraction"] = "exploration_initial_eps equals exploration_final_eps"
        return inactive

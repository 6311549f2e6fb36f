"""The hyperparameters of behaviour cloning."""

import hashlib
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from sweep.agents.configs.base import AgentConfig
from sweep.agents.configs.fields import Count, Layers, NonNegative, Positive, Real

TEACHER_EPISODES = 50


class BCConfig(AgentConfig):
    """Behaviour cloning: a student learns a teacher's actions. A step of the run is a gradient step."""

    teacher: str = Field(min_length=1, description="A policy.npz, a run's folder, or a file from sweep record.")
    teacher_episodes: Annotated[Count, Field(ge=2)] | None = Field(
        None, description=f"Episodes to use; null is {TEACHER_EPISODES} from a policy, or all of a recording."
    )
    held_out: Annotated[Real, Field(gt=0, lt=1)] = Field(
        0.2, description="The part of those episodes that measures the error and is never trained on."
    )
    student: Literal["mlp", "lstm"] = Field("mlp", description="mlp (feed-forward), or lstm, which remembers.")
    net_arch: Layers = Field((64, 64), description="Widths of the hidden layers; an LSTM comes after them.")
    activation_fn: Literal["relu", "tanh"] = Field("relu", description="The hidden layers' activation: relu or tanh.")
    lstm_hidden_size: Annotated[Count, Field(le=8192)] = Field(64, description="The LSTM's width.")
    sequence_length: Count = Field(16, description="Steps through which an LSTM's gradient flows back.")
    learning_rate: Positive = Field(1e-3, description="Adam's step size.")
    weight_decay: NonNegative = Field(0.0, description="Adam's L2 term.")
    batch_size: Count = Field(128, description="Transitions per gradient step.")

    def inactive(self) -> dict[str, str]:
        inactive = super().inactive() | {"n_envs": "bc does not explore"}
        if self.student == "mlp":
            inactive |= dict.fromkeys(("lstm_hidden_size", "sequence_length"), "student is mlp")
        return inactive

    def teacher_file(self, here: Path) -> Path:
        path = here / Path(self.teacher).expanduser()
        return path / "policy.npz" if path.is_dir() else path

    def content(self, here: Path) -> dict[str, str]:
        try:
            with self.teacher_file(here).open("rb") as file:
                return {"teacher": hashlib.file_digest(file, "sha256").hexdigest()[:32]}
        except OSError as error:
            cure = "Give the path of a saved policy or a recording, relative to the sweep file."
            raise ValueError(f"The teacher {self.teacher} can't be read: {error.strerror}. {cure}") from None

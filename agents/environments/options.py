"""The hyperparameters that shape an environment. Every agent's configuration inherits them."""

import json
from collections.abc import Container
from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, field_validator

from sweep.agents.configs.fields import Integer

Wrapper = str | dict[str, dict[str, JsonValue]]


def _finite(values: dict[str, Any]) -> dict[str, Any]:
    try:
        json.dumps(values, allow_nan=False)
    except ValueError:
        raise ValueError("it holds a number that is not finite") from None
    return values


Values = Annotated[dict[str, JsonValue], AfterValidator(_finite)]
Choices = Annotated[dict[str, Annotated[list[JsonValue], Field(min_length=1)]], AfterValidator(_finite)]


class Stage(BaseModel):
    """One entry of `task_schedule`. An attribute keeps its value, or its list, until a later stage names it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    step: Integer = Field(0, ge=0, description="The step of the run at which this stage begins.")
    set: Values = Field({}, description="Attribute → value.")
    draw: Choices = Field({}, description="Attribute → values, of which each episode draws one.")

    def without(self, names: Container[str]) -> "Stage":
        return Stage(
            step=self.step,
            set={name: value for name, value in self.set.items() if name not in names},
            draw={name: values for name, values in self.draw.items() if name not in names},
        )


class EnvOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    n_envs: Integer = Field(1, ge=1, le=4096, description="Copies of the environment that share the policy.")
    env_kwargs: Values = Field({}, description="Keyword arguments for the environment or its factory.")
    max_episode_steps: Integer | None = Field(
        None, ge=1, description="Truncate episodes after this many steps; null keeps the environment's own limit."
    )
    wrappers: tuple[Wrapper, ...] = Field(
        (),
        description="Wrappers, innermost first: a name in gymnasium.wrappers, module:Class or file.py:Class, "
        "alone or as {name: {keyword: value}}.",
    )
    frame_stack: Integer = Field(1, ge=1, le=64, description="How many of the latest observations the agent sees.")
    action_repeat: Integer = Field(1, ge=1, description="Steps of the environment for which each action is held.")
    observation: Literal["state", "pixels"] = Field(
        "state", description="state: the environment's own observation (Atari's RAM); pixels: its rendered picture."
    )
    image_size: Integer = Field(84, ge=8, le=512, description="With pixels, the side of the resized square picture.")
    grayscale: bool = Field(True, strict=True, description="With pixels, one channel in place of three.")
    continuous_actions: bool = Field(
        False,
        strict=True,
        description="Present discrete actions as continuous: the agent scores each action, and the highest is taken.",
    )
    action_masks: bool = Field(
        True, strict=True, description='Obey info["action_mask"], or the method action_masks(), where there is one.'
    )
    task_schedule: tuple[Stage, ...] = Field(
        (), description="Attributes of the environment that change: a list of {step, set, draw}."
    )

    @field_validator("wrappers", mode="before")
    @classmethod
    def _one_name_each(cls, value: object) -> object:
        entries = value if isinstance(value, list | tuple) else [value]
        return [_wrapper(entry) for entry in entries]

    @field_validator("task_schedule", mode="before")
    @classmethod
    def _stages(cls, value: object) -> object:
        if isinstance(value, dict) and not value.keys() <= Stage.model_fields.keys():
            raise ValueError(
                "write it as stages, such as [{step: 5000, set: {length: 1.0}}, {draw: {gravity: [5, 9]}}]"
            )
        return [value] if isinstance(value, dict) else value

    @field_validator("task_schedule")
    @classmethod
    def _in_order(cls, stages: tuple[Stage, ...]) -> tuple[Stage, ...]:
        for earlier, later in pairwise(stages):
            if later.step < earlier.step:
                raise ValueError(f"step {later.step} follows step {earlier.step}; list the stages in order")
        for stage in stages:
            if both := sorted(stage.set.keys() & stage.draw.keys()):
                raise ValueError(f"{both[0]} is both set and drawn at step {stage.step}; keep one")
        return stages

    def inactive(self) -> dict[str, str]:
        """The options that others switch off, each with the reason."""
        if self.observation == "pixels":
            return {}
        return dict.fromkeys(("image_size", "grayscale"), "observation is state")

    def user_files(self, env: str | None) -> list[str]:
        """References to the user's code (`file.py:name`, `module:name`); none if the run is purely built in."""
        names = [env or "", *(name for name, _ in self.wrapper_calls())]
        return [name for name in names if ":" in name]

    def wrapper_calls(self) -> list[tuple[str, dict[str, Any]]]:
        """Each wrapper's name and keyword arguments."""
        return [(entry, {}) if isinstance(entry, str) else next(iter(entry.items())) for entry in self.wrappers]


def _wrapper(entry: object) -> object:
    """A wrapper in its one spelling, so that `Name` and `{Name: {}}` share a key."""
    if isinstance(entry, str):
        return entry
    if isinstance(entry, dict) and len(entry) == 1:
        [(name, keywords)] = entry.items()
        if keywords is None or isinstance(keywords, dict):
            return {name: _finite(keywords)} if keywords else name
    raise ValueError(f"{entry!r} is not a wrapper; write Name or {{Name: {{keyword: value}}}}, one to an entry")

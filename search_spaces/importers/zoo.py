"""An RL Baselines3 Zoo hyperparameter file as a sweep file, for a built-in agent or for the Zoo's own script."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sweep.search_spaces.importers.draft import Draft, Options, one_or_list
from sweep.search_spaces.importers.parameters import quoted
from sweep.search_spaces.importers.zoo_atari import is_atari, note_frames
from sweep.search_spaces.importers.zoo_settings import ATARI_WRAPPER, for_agent
from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Refused, did_you_mean, problem_at, shown
from sweep.search_spaces.relocation import as_text

_ONLY_IN_THE_ZOO = ("ars", "crossq", "ppo_lstm", "qrdqn", "tqc", "trpo")
_EVALUATION_PERIOD = 25_000  # the Zoo's own
_EVALUATION = r"Eval num_timesteps=(?P<step>\d+), episode_reward=(?P<value>\S+)"


def convert(root: Node, path: Path, options: Options, draft: Draft) -> None:
    algorithm = (options.agent or path.stem).lower()
    builtin = algorithm in options.agents and not options.command
    if algorithm not in (*options.agents, *_ONLY_IN_THE_ZOO) and not (options.agent and options.command):
        known = ", ".join([*options.agents, *_ONLY_IN_THE_ZOO])
        raise Refused(f"{path} doesn't say which algorithm it is for. Give --agent as one of {known}.")
    entries = {env: _entry(root, env, path, draft) for env in options.envs or _only_env(root, path)}
    settings = {env: draft.as_pyyaml_reads(entry.without("n_timesteps")) for env, entry in entries.items()}
    steps = {env: options.steps or _steps(entry) for env, entry in entries.items()}
    for env, given in settings.items():
        if is_atari(env) and ATARI_WRAPPER in str(given.get("env_wrapper")):
            note_frames(env, builtin, draft)
    if builtin:
        draft.document["agent"] = algorithm
        settings = {env: for_agent(algorithm, env, given, options, draft) for env, given in settings.items()}
    else:
        _write_command(algorithm, min(steps.values()), path, options, draft)
    draft.document["env"] = one_or_list(entries)
    _write_settings(settings, steps, draft)
    draft.note("These are fixed settings. Add a grid or a search to tune from them.")


def _only_env(root: Node, path: Path) -> list[str]:
    envs = list(root.without("atari", "default").fields)
    if len(envs) != 1:
        raise Refused(f"{path} has settings for {', '.join(root.fields)}. Choose one or more with --env.")
    return envs


def _entry(root: Node, env: str, path: Path, draft: Draft) -> Node:
    for name in (env, "atari" if is_atari(env) else env, "default"):
        if root.at(name).fields:
            if name != env:
                draft.note(f"{env} has no entry of its own, so it gets the settings under {name}.")
            return root.at(name)
    hint = did_you_mean(env, root.fields) or f" It has {', '.join(root.fields)}."
    raise Refused(f"{path} has no settings for {env}.{hint}")


def _steps(entry: Node) -> int:
    steps = entry.at("n_timesteps")
    if type(steps.value) not in (int, float) or not 1 <= steps.value < 1e15:
        raise Refused(problem_at(steps.place, f"is {shown(steps.plain())}. Make it a number, or give --steps."))
    return int(steps.value)


def _write_command(algorithm: str, steps: int, path: Path, options: Options, draft: Draft) -> None:
    if not options.command:
        draft.note(f"{algorithm} is not a built-in agent, so the Zoo's own script trains it: pip install rl_zoo3.")
    file = quoted("{here}/" + as_text(options.relative(path)))
    every = max(1, min(_EVALUATION_PERIOD, steps // 10))  # or a short run would end without a score
    draft.document |= {
        "command": (
            f"{options.command or 'python -m rl_zoo3.train'} --algo {quoted(as_text(algorithm))} --env {{env}} "
            f"--seed {{seed}} --n-timesteps {{steps}} --eval-freq {every} --log-folder {{dir}} --conf-file {file} "
            "--hyperparams {args}"
        ),
        "args": "zoo",
        "score": {"from": "stdout", "pattern": _EVALUATION},
    }
    draft.note(f"Scores are the Zoo's evaluations, every {every:,} steps (--eval-freq).")


def _write_settings(settings: Mapping[str, dict[str, Any]], steps: Mapping[str, int], draft: Draft) -> None:
    """What all environments share goes under `params`, and the rest under `overrides`."""
    first, *others = settings.values()
    shared = {name: v for name, v in first.items() if all(name in other and other[name] == v for other in others)}
    usual = next(iter(steps.values()))
    overrides = []
    for env, values in settings.items():
        own = {name: value for name, value in values.items() if name not in shared}
        changes = ({"steps": steps[env]} if steps[env] != usual else {}) | ({"params": own} if own else {})
        if changes:
            overrides.append({"when": {"env": env}, **changes})
    parts = {"steps": usual, "params": shared, "overrides": overrides}
    draft.document |= {key: part for key, part in parts.items() if part}

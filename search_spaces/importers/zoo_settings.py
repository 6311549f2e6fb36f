"""One environment's settings in RL Zoo, as a built-in agent's hyperparameters."""

import ast
import math
from collections.abc import Mapping
from statistics import geometric_mean
from typing import Any

from sweep.search_spaces.importers.draft import Draft, Options
from sweep.search_spaces.importers.zoo_atari import is_atari
from sweep.search_spaces.problems import shown
from sweep.search_spaces.scalars import resolve

ATARI_WRAPPER = "stable_baselines3.common.atari_wrappers.AtariWrapper"

_SCHEDULES = {"learning_rate": "lr_schedule", "clip_range": "clip_range_schedule"}
_RENAMED = {"noise_std": "noise_scale", "noise_std_final": "noise_final_scale"}
_WRAPPERS = "gymnasium.wrappers."


class _Untranslatable(Exception):
    pass


def for_agent(agent: str, env: str, settings: Mapping[str, Any], options: Options, draft: Draft) -> dict[str, Any]:
    """Returns the params that train `agent` on `env` as the Zoo's `settings` would, and notes what differs."""
    # Ours add noise by default, and Stable-Baselines3's don't.
    params: dict[str, Any] = {"noise": "none"} if agent in ("ddpg", "td3") else {}
    for written, value in _flattened(_without_atari_wrapper(settings, draft), draft).items():
        try:
            ours = _translated(written.removeprefix("policy_kwargs."), value)
            reasons = [reason for name, part in ours.items() if (reason := options.objection(agent, name, part))]
        except _Untranslatable as error:
            reasons = [str(error)]
        if reasons:
            draft.note(f"{written} ({shown(value)}) is left out: {reasons[0]}.")
        else:
            params |= ours
    if params.get("observation") == "pixels":
        draft.note("CnnPolicy becomes observation: pixels, with our own preprocessing of the picture.")
    if agent in ("ppo", "a2c") and not is_atari(env):
        _convert_log_std(env, bool(settings.get("use_sde")), params, options, draft)
    return params


def _convert_log_std(env: str, gsde: bool, params: dict[str, Any], options: Options, draft: Draft) -> None:
    """Stable-Baselines3's sigma is in the environment's units, and ours in those where the bounds are -1 and 1."""
    if gsde:
        if (given := params.pop("log_std_init", None)) is not None:
            draft.note(f"policy_kwargs.log_std_init ({given}) is left out: it scales gSDE's noise, which we lack.")
        return
    theirs = params.get("log_std_init", 0)
    scales = options.action_scales(env, params) if options.action_scales else None
    if scales is None:
        draft.note(
            f"{env} can't be made here, so log_std_init ({theirs}) is not converted. If its actions go from -B to B, "
            f"set log_std_init to {theirs} - ln(B)."
        )
    elif any(not math.isclose(scale, 1) for scale in scales):
        params["log_std_init"] = ours = round(theirs - math.log(geometric_mean(scales)), 4)
        alike = "" if len(set(scales)) == 1 else " Their ranges differ, so that holds only on average."
        draft.note(
            f"log_std_init ({theirs}) becomes {ours} on {env}, since our actions go from -1 to 1 before they are "
            f"stretched to its bounds. They get the same sigma as in the Zoo, {math.exp(theirs):.3g}.{alike}"
        )


def _without_atari_wrapper(settings: Mapping[str, Any], draft: Draft) -> dict[str, Any]:
    """Replaces AtariWrapper by reward clipping. `observation: pixels` already does its work on the pictures."""
    given = settings.get("env_wrapper")
    entries = given if isinstance(given, list) else [given]
    found = [each for each in entries if each == ATARI_WRAPPER or (isinstance(each, dict) and ATARI_WRAPPER in each)]
    if not found:
        return dict(settings)
    keywords = found[0][ATARI_WRAPPER] if isinstance(found[0], dict) else None
    keywords = dict(keywords) if isinstance(keywords, dict) else {}
    clipping = [{f"{_WRAPPERS}ClipReward": {"min_reward": -1, "max_reward": 1}}] * bool(keywords.pop("clip_reward", 1))
    size = {"image_size": keywords.pop("screen_size")} if "screen_size" in keywords else {}
    draft.note(
        "AtariWrapper, under env_wrapper, becomes our preprocessing and ClipReward. Here a lost life does not end the "
        "episode, and FIRE is not pressed at its start."
    )
    for name, value in keywords.items():
        draft.note(f"AtariWrapper's {name} ({shown(value)}) is left out.")
    others = {name: value for name, value in settings.items() if name != "env_wrapper"}
    wrappers = clipping + [each for each in entries if each not in found]
    return others | size | ({"env_wrapper": wrappers} if wrappers else {})


def _flattened(settings: Mapping[str, Any], draft: Draft) -> dict[str, Any]:
    flat = dict(settings)
    if "policy_kwargs" in flat:
        given = flat.pop("policy_kwargs")
        try:
            flat |= {f"policy_kwargs.{name}": value for name, value in _keywords(given).items()}
        except _Untranslatable as error:
            draft.note(f"policy_kwargs ({shown(given)}) is left out: {error}.")
    return flat


def _translated(name: str, value: Any) -> dict[str, Any]:
    match name, value:
        case _, _Code():
            raise _Untranslatable("it is Python code, which is never run here")
        case "policy", "MlpPolicy" | "CnnPolicy":
            return {"observation": "pixels"} if value == "CnnPolicy" else {}
        case "learning_rate" | "clip_range", str() if value.startswith("lin_"):
            return {name: resolve(value.removeprefix("lin_")), _SCHEDULES[name]: "linear"}
        case "ent_coef", str() if value.startswith("auto_"):
            return {name: "auto", "initial_ent_coef": resolve(value.removeprefix("auto_"))}
        case "train_freq", [count, "step"]:
            return {name: count}
        case "train_freq", [_, _]:
            raise _Untranslatable("we count it in steps, not episodes")
        case "noise_type", str() if "normal" in value or "ornstein-uhlenbeck" in value:
            return {"noise": "gaussian" if "normal" in value else "ou"}
        case "normalize", _:
            return _normalisation(value)
        case "net_arch", [dict() as parts]:  # the spelling before Stable-Baselines3 1.8
            return {name: parts}
        case "activation_fn", str():
            return {name: value.rpartition(".")[2].lower()}
        case "env_kwargs", str():
            return {name: _without_code(_keywords(value))}
        case "env_wrapper", _:
            return {"wrappers": [_wrapper(entry) for entry in (value if isinstance(value, list) else [value])]}
        case _, float() if value >= 100 and value.is_integer():
            return {name: int(value)}
    return {_RENAMED.get(name, name): value}


def _normalisation(value: Any) -> dict[str, Any]:
    if isinstance(value, bool):
        return {"norm_obs": True, "norm_reward": True} if value else {}
    return {"norm_obs": True, "norm_reward": True} | _without_code(_keywords(value))


def _wrapper(entry: Any) -> Any:
    name = next(iter(entry), "") if isinstance(entry, dict) else entry
    if not (isinstance(name, str) and name.startswith(_WRAPPERS)):
        raise _Untranslatable("only Gymnasium's own wrappers carry over. Give others under wrappers, as module:Class")
    short = name.rpartition(".")[2]
    return {short: entry[name]} if isinstance(entry, dict) else short


class _Code(str):
    """The text of a Python expression whose value can't be known without running it."""


def _without_code(keywords: dict[str, Any]) -> dict[str, Any]:
    if any(isinstance(value, _Code) for value in keywords.values()):
        raise _Untranslatable("it holds Python code, which is never run here")
    return keywords


def _keywords(given: Any) -> dict[str, Any]:
    """The mapping that "dict(a=1)" or "{'a': 1}" stands for."""
    if isinstance(given, dict):
        return given
    try:
        pairs = _pairs(ast.parse(str(given).strip(), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise _Untranslatable("it is not a dict that can be read without running it") from None
    return {name: _literal_or_code(name, node) for name, node in pairs}


def _pairs(node: ast.expr) -> list[tuple[str, ast.expr]]:
    match node:
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords) if all(word.arg for word in keywords):
            return [(str(word.arg), word.value) for word in keywords]
        case ast.Dict(keys=keys, values=values) if all(isinstance(key, ast.Constant) for key in keys):
            return [(str(ast.literal_eval(key or "")), value) for key, value in zip(keys, values, strict=True)]
    raise ValueError


def _literal_or_code(name: str, node: ast.expr) -> Any:
    if name == "activation_fn" and isinstance(node, ast.Attribute):
        return node.attr
    try:
        return _literal(node)
    except (ValueError, TypeError):
        return _Code(ast.unparse(node))


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Call | ast.Dict):
        return {name: _literal(value) for name, value in _pairs(node)}
    if isinstance(node, ast.List | ast.Tuple):
        return [_literal(item) for item in node.elts]
    value = ast.literal_eval(node)
    if not isinstance(value, int | float | str | None):
        raise ValueError
    return value

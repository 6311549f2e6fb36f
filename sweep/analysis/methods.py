"""Finds a sweep's methods, and the runs by which each may be judged."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from sweep.analysis.groups import leader
from sweep.analysis.samples import runs_by_config
from sweep.model import Config, GroupResults, RunResult, SweepResults, joined

Env = str | None


@dataclass(frozen=True)
class Method:
    """A group with its own tuning, or a configuration that needs none."""

    name: str  # the group's name, or the configuration's key
    group: GroupResults  # over all its environments
    configs: Mapping[Env, Config]  # its configuration on each environment where it has a leader
    runs: Mapping[Env, Sequence[RunResult]]  # their runs that took no part in tuning, finished or not
    tunings: Sequence[GroupResults] = ()  # one for all environments, or with `per_env` one for each
    held_out: bool = False  # it was imported without fresh seeds, so half of its seeds were kept out of the choice


def is_tuned(group: GroupResults) -> bool:
    if is_imported(group):  # a paper's table may have its own configuration for each environment, and so no choice
        return len({(result.run.env, result.config) for result in group.runs}) > len(group.envs)
    return len(group.configs) > 1 or group.space is not None


def is_imported(group: GroupResults) -> bool:
    return any(config.trainer.kind == "imported" for config in group.configs)


def parts_by_group(results: SweepResults) -> dict[str, list[GroupResults]]:
    """Each group under its name. One with `per_env` has a part for each environment."""
    parts: dict[str, list[GroupResults]] = {}
    for group in results.groups:
        parts.setdefault(group.name, []).append(group)
    return parts


def methods_of(results: SweepResults) -> list[Method]:
    """Each group is a method. Where there is only one group, each of its configurations is."""
    groups = list(parts_by_group(results).values())
    if len(groups) == 1:
        whole = joined(groups[0])
        return [_untuned(config.key, whole, dict.fromkeys(whole.envs, config)) for config in whole.configs]
    return [_method_of(parts) for parts in groups]


def _method_of(parts: Sequence[GroupResults]) -> Method:
    if any(map(is_tuned, parts)):
        return _tuned(parts)
    whole = joined(parts)
    by_key = {config.key: config for config in whole.configs}
    return _untuned(whole.name, whole, {result.run.env: by_key[result.config] for result in whole.runs})


def _untuned(name: str, group: GroupResults, configs: Mapping[Env, Config]) -> Method:
    return Method(name, group, configs, {env: _runs(group, config.key, env) for env, config in configs.items()})


def _tuned(parts: Sequence[GroupResults]) -> Method:
    whole = joined(parts)
    held_out = is_imported(whole) and not any(result.phase == "confirm" for result in whole.runs)
    if is_imported(whole):
        parts = _imported_tunings(_with_half_held_out(whole) if held_out else whole)
    configs, runs = {}, {}
    for part in parts:
        key = leader(part)
        for env in part.envs if key else ():
            configs[env] = next(config for config in part.configs if config.key == key)
            runs[env] = [result for result in _runs(part, str(key), env) if result.phase == "confirm"]
    return Method(whole.name, whole, configs, runs, parts, held_out)


def _runs(group: GroupResults, config: str, env: Env) -> list[RunResult]:
    own = (result for result in group.runs if (result.config, result.run.env) == (config, env))
    return sorted(own, key=lambda result: result.run.seed)


def _with_half_held_out(group: GroupResults) -> GroupResults:
    """Holds out each configuration's later seeds as fresh ones, since imported results can't be trained further."""
    samples = [runs for env in group.envs for runs in runs_by_config(group, env).values()]
    fresh = {result.run.key for runs in samples for result in runs[max(1, len(runs) // 2) :]}
    return replace(group, runs=tuple(replace(r, phase="confirm") if r.run.key in fresh else r for r in group.runs))


def _imported_tunings(group: GroupResults) -> list[GroupResults]:
    """Works out how imported results were tuned. An export doesn't say, but its fresh seeds show each leader."""
    fresh = [{r.config for r in group.runs if (r.run.env, r.phase) == (env, "confirm")} for env in group.envs]
    if all(each == fresh[0] for each in fresh):
        return [_choosing_among(group, fresh[0])]
    return [_choosing_among(group.on(env), configs) for env, configs in zip(group.envs, fresh, strict=True)]


def _choosing_among(group: GroupResults, configs: Collection[str]) -> GroupResults:
    return replace(group, eliminated={config.key: 0 for config in group.configs if config.key not in configs})

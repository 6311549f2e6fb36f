"""One configuration to take away from a sweep, and why that one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sweep.analysis.groups import Analysis, Standing, overall
from sweep.analysis.methods import parts_by_group
from sweep.analysis.samples import OVERALL, samples, scales
from sweep.analysis.scores import sign_of
from sweep.model import Config, GroupResults, SweepResults
from sweep.report import wording
from sweep.report.documents import estimate_json, plain_params
from sweep.report.labels import Labels, printable, value_text
from sweep.report.numbers import count, precision
from sweep.report.terminal import wrap
from sweep.search_spaces.problems import Refused, did_you_mean, first_few


@dataclass(frozen=True)
class BestChoice:
    group: GroupResults
    analysis: Analysis
    standing: Standing
    why: str = ""  # why this group; empty if there was only one to take

    @property
    def config(self) -> Config:
        return self.standing.config


def find_group(results: SweepResults, name: str) -> list[GroupResults]:
    """The group or, with `per_env`, its part on each environment."""
    if name not in (parts := parts_by_group(results)):
        raise Refused(f"{results.name} has no group {name!r}. Its groups are: {', '.join(parts)}.")
    return parts[name]


def choose(results: SweepResults, group: str | None = None, env: str | None = None) -> BestChoice:
    """The leader of the named group, or the best of the groups' leaders: on `env`, or over all environments."""
    groups = _on(results.groups if group is None else find_group(results, group), env)
    analyses = [(each, overall(each)) for each in groups]
    choices = [BestChoice(each, analysis, analysis.leader) for each, analysis in analyses if analysis.leader]
    if not choices:
        raise Refused(
            f"{results.name} has no leader: no configuration has a finite score to be ranked by. "
            f"`sweep status {results.reference or results.name}` shows what became of the runs."
        )
    return choices[0] if len(groups) == 1 else _among(choices)


def _on(groups: Sequence[GroupResults], env: str | None) -> Sequence[GroupResults]:
    envs = list(dict.fromkeys(printable(name) for group in groups for name in group.envs if name))
    if env is None:
        if len(groups) > 1 and (separate := next((group for group in groups if group.per_env), None)):
            cure = f"Choose one with --env: {', '.join(envs)}."
            raise Refused(f"The group {separate.name} has per_env, so each environment has its own leader. {cure}")
        return groups
    if found := [group.on(env) for group in groups if env in group.envs]:
        return found
    known = f" Its environments are: {', '.join(envs)}." if envs else " It names no environment, so leave out --env."
    raise Refused(f"The sweep has no runs on {env!r}.{did_you_mean(env, envs) or known}")


def _among(choices: Sequence[BestChoice]) -> BestChoice:
    """Chooses among several groups' leaders.

    Only like scores can be compared, so it takes the largest set of like groups.
    """
    alike = max(([other for other in choices if _kind(other) == _kind(choice)] for choice in choices), key=len)
    if len({choice.standing.key for choice in choices}) == 1:
        chosen = max(alike, key=lambda choice: (choice.standing.key in choice.analysis.fresh, choice.standing.sample.n))
        why = "it is the only group with a leader" if len(choices) == 1 else "every group with a leader has this one"
        return replace(chosen, why=f"Chose the group {printable(chosen.group.name)}: {why}.")
    # A configuration that leads several groups is judged where it has the most seeds, not where it was luckiest.
    rivals = [
        choice
        for choice in alike
        if choice is max((c for c in alike if c.standing.key == choice.standing.key), key=lambda c: c.standing.sample.n)
    ]
    chosen = max(rivals, key=lambda choice: (_soundness(choice), _merit(choice, alike[0].group)))
    why = f"its leader has the best mean of the {len(alike)} groups' leaders"
    if len(alike) == 1:
        why = "it comes first"
    elif any(_merit(choice, alike[0].group) > _merit(chosen, alike[0].group) for choice in alike):
        why += ", once those with fewer seeds, missing or stopped runs or frequent divergence are set aside"
    text = f"The groups have different leaders. Chose {printable(chosen.group.name)}: {why}."
    if apart := [printable(choice.group.name) for choice in choices if _kind(choice) != _kind(chosen)]:
        text += f" Not compared, for other environments or another score: {first_few(apart, 4)}."
    return replace(chosen, why=f"{text} This choice is not a tested difference; --group takes another.")


def _kind(choice: BestChoice) -> object:
    return set(choice.group.envs), replace(choice.group.scoring, normalize={}), set(scales(choice.group))


def _soundness(choice: BestChoice) -> tuple[bool, ...]:
    sample = choice.standing.sample
    return not sample.stopped, not sample.unstable, not sample.missing, sample.n > 1


def _merit(choice: BestChoice, reference: GroupResults) -> float:
    """Returns the leader's mean, with larger being better.

    All groups use one group's scales, so that they are comparable.
    """
    mean = choice.standing.sample.mean
    if choice.analysis.env == OVERALL:
        scoring = replace(choice.group.scoring, normalize={str(env): pair for env, pair in scales(reference).items()})
        mean = samples(replace(choice.group, scoring=scoring), OVERALL)[choice.standing.key].mean
    return (mean or 0.0) * sign_of(choice.group.scoring)


def top(choice: BestChoice, n: int) -> list[Standing]:
    """The leader, and the next of its group in rank order: `n` in all, or fewer if fewer have a score."""
    others = (standing for standing in choice.analysis.ranked if standing is not choice.standing)
    return [choice.standing, *(each for each in others if _has_a_score(each))][:n]


def _has_a_score(standing: Standing) -> bool:
    sample = standing.sample
    return bool(sample.done and sample.estimate) or sample.early is not None


def best_json(choice: BestChoice, n: int | None = None) -> dict[str, Any]:
    """What `sweep best --json` prints. With `n`, it lists the `top` ones too."""
    leader = {
        "group": choice.group.name,
        "env": choice.analysis.env,
        "config": choice.config.key,
        "params": plain_params(choice.config.params),
        "winner": choice.analysis.winner,
        "settled": choice.analysis.settled,
        "tuning": estimate_json(choice.standing.sample),
        "fresh": estimate_json(choice.analysis.fresh.get(choice.config.key)),
        "why": choice.why or None,
    }
    return leader if n is None else leader | {"top": [_standing_json(choice, each) for each in top(choice, n)]}


def _standing_json(choice: BestChoice, standing: Standing) -> dict[str, Any]:
    return {
        "config": standing.key,
        "label": standing.config.label,
        "params": plain_params(standing.config.params),
        "tuning": estimate_json(standing.sample),
        "fresh": estimate_json(choice.analysis.fresh.get(standing.key)),
        "contender": standing.contender,
        "eliminated": standing.eliminated,
    }


def describe(choice: BestChoice, width: int = 80, n: int | None = None) -> str:
    """The choice for a terminal: why, the verdict, and the exact values of the leader or of the `top` `n`."""
    labels = Labels(choice.group)
    blocks = [wrap(choice.why, width), wrap(wording.verdict(choice.group, choice.analysis, labels), width)]
    if n is None:
        blocks.append(_values(choice.config, labels))
    else:
        best = top(choice, n)
        for rank, standing in enumerate(best, 1):
            blocks.append(
                wrap(f"{rank}. {_heading(choice, standing, labels)}", width) + _values(standing.config, labels)
            )
        if len(best) < n:
            blocks.append(wrap(f"Only {count(len(best), 'configuration')} can be ranked by a score.", width))
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _heading(choice: BestChoice, standing: Standing, labels: Labels) -> str:
    name, estimate = labels.name(standing.key), standing.sample.estimate
    figures = [precision(choice.analysis).estimate(estimate)] if estimate else []
    notes = [flag for flag in wording.flags(choice.group, choice.analysis, standing) if flag != name]
    return f"{name} ({'; '.join([*figures, *notes])})"


def _values(config: Config, labels: Labels) -> list[str]:
    """Returns a line for each hyperparameter that varies or is not at its default, with every digit."""
    shown = {name: value for name, value in config.params.items() if name in config.identity}
    shown |= {name: value for name, value in labels.values[config.key].items() if name.split(".")[0] not in shown}
    return [f"  {printable(name)}: {value_text(value, None)}" for name, value in shown.items()]

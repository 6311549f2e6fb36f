"""Rules that involve several keys of a group, and warnings about what is valid but probably not meant."""

from collections import defaultdict
from collections.abc import Iterator

from sweep.search_spaces.definition import Group
from sweep.search_spaces.expansion import candidates
from sweep.search_spaces.inheritance import COMMAND_KEYS, SOURCE_KEYS
from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Place, Problem, did_you_mean, listed, problem_at, shown
from sweep.search_spaces.scalars import DOUBTFUL_WORDS
from sweep.search_spaces.settings import Change, Keys, Setting
from sweep.search_spaces.structure import TRAINERS

MAX_NAME_BYTES = 120


def check_name(name: str, place: Place, subject: str) -> Iterator[Problem]:
    """Checks a sweep's or a group's name, which must be usable in the names of files and studies."""
    if "/" in name or "\\" in name:
        fault = "can't hold / or \\"
    elif not name.strip(". "):
        fault = "needs more than dots and spaces"
    elif name != name.strip():
        fault = "can't start or end with a space"
    elif any(ord(character) < 32 or 0xD800 <= ord(character) <= 0xDFFF for character in name):
        fault = "can't hold control characters"
    elif len(name.encode()) > MAX_NAME_BYTES:
        fault = f"can't be longer than {MAX_NAME_BYTES} bytes"
    else:
        return
    yield Problem(place, f"{subject} {shown(name)} becomes part of file names, so it {fault}. Choose another.")


def check_trainer(node: Node) -> Iterator[Problem]:
    """Yields a problem unless the group has exactly one trainer. Without one, most other rules can't be checked."""
    given = [key for key in TRAINERS if node.at(key).value is not None]
    if len(given) > 1:
        yield problem_at(node.at(given[-1]).place, f"is given beside {given[0]}. Keep one trainer.")
    elif not any(map(node.has, TRAINERS)) and not _agent_on_axis(node):
        yield problem_at(node.place, "needs a trainer: add agent, function or command.")


def check_group(group: Group) -> Iterator[Problem]:
    for rule in (_needs, _misplaced, _scoring, _searching, _racing, _one_axis_each, _nesting, _excluding, _deriving):
        yield from rule(group)


def check_continuation(group: Group, sweep: str) -> Iterator[Problem]:
    """Yields what is wrong with the `continue_from` of `group`, which belongs to the sweep named `sweep`."""
    if group.continue_from is None:
        return
    place = group.place("continue_from")
    if group.continue_from == sweep:
        yield problem_at(place, f"is {sweep}, which is this sweep's own name. Give this sweep another name.")
    if not group.source.has("steps") and not _overrides_give_steps(group):
        yield problem_at(place, "needs the key steps: the step that each run goes on to.")


def doubtful_words(group: Group) -> Iterator[Problem]:
    """Warns of words such as `no` that the user's code would get as text, and so take for true."""

    def within(node: Node) -> Iterator[Problem]:
        if node.spelling in DOUBTFUL_WORDS:
            cure = f"Write {DOUBTFUL_WORDS[node.spelling]} if you meant that, or put it in quotes."
            yield problem_at(node.place, f'is the text "{node.spelling}". {cure}')
        for inner in node.items or node.fields.values():
            yield from within(inner)

    for setting in group.settings(with_overrides=True):
        if group.function or (group.builtin and setting.keys[0] in ("env_kwargs", "wrappers")):
            yield from within(setting.node)


def _agent_on_axis(node: Node) -> bool:
    axes = [name.strip() for key in ("grid", "vary") for names in node.at(key).fields for name in names.split(",")]
    entries = [node.at("params"), node.at("search", "space"), *node.at("configs").items]
    return "agent" in axes or any("agent" in entry.fields for entry in entries)


def _needs(group: Group) -> Iterator[Problem]:
    node = group.source
    if not group.builtin:
        return
    if not node.has("env"):
        yield problem_at(node.place, "needs env for a built-in agent, such as env: Pendulum-v1.")
    if not node.has("steps") and not _overrides_give_steps(group):
        yield problem_at(node.place, "needs steps for a built-in agent, such as steps: 100000.")
    if group.agent is None and not node.has("agent") and not node.has("search", "space", "agent"):
        named = any(all(map(_names_agent, axis)) for axis in group.axes) and all(map(_names_agent, group.include))
        if not named:
            yield problem_at(node.place, "has configurations that name no agent. Add the key agent for those.")


def _names_agent(change: Change) -> bool:
    return any(setting.name == "agent" for setting in change.settings)


def _overrides_give_steps(group: Group) -> bool:
    matches = [override.when for override in group.overrides if override.steps]
    return all(any(match.holds({"env": env, "agent": group.agent}) for match in matches) for env in group.envs)


def _misplaced(group: Group) -> Iterator[Problem]:
    node = group.source
    if group.command is None:
        for key in [*map(node.at, COMMAND_KEYS), *(node.at("score", key) for key in SOURCE_KEYS)]:
            if key.value is not None:
                yield problem_at(key.place, "applies to a command only. Remove it.")
    if not group.builtin and node.at("evaluation").fields:
        yield problem_at(group.place("evaluation"), "applies to built-in agents only. Remove it.")
    if node.at("evaluation", "count").value and node.at("evaluation", "every").value:
        yield problem_at(group.place("evaluation", "every"), "is given beside count. Keep one.")


def _scoring(group: Group) -> Iterator[Problem]:
    node = group.source
    if group.score.reduce == "steps_to" and not node.has("score", "threshold"):
        yield problem_at(
            group.place("score", "reduce"), "is steps_to, which needs score.threshold: the value to reach."
        )
    unscaled = [env for env in group.envs if env and not node.has("score", "normalize", env)]
    if (group.search or group.race) and len(group.envs) > 1 and unscaled and not group.per_env:
        key = "search" if group.search else "race"
        cure = f"Add score: {{normalize: {{{unscaled[0]}: [low, high]}}}}, or per_env: true"
        predicate = f"averages over environments, so it needs a scale for {listed(unscaled, 'and')}. {cure}."
        yield problem_at(group.place(key), predicate)
    within = group.settle.within if group.settle else None
    if within and within >= 1 and len(group.envs) > 1 and not group.per_env:
        yield problem_at(
            group.place("settle", "within"),
            f"is {within:g}, but over several environments each score is scaled to about 0 to 1, so any configuration "
            "would count as that close. Give a share such as 0.05, or add per_env: true to use the scores' own units.",
        )


def _searching(group: Group) -> Iterator[Problem]:
    if group.search is None:
        return
    node, space = group.source, group.source.at("search", "space")
    for key in ("configs", "grid", "vary", "include"):
        if node.at(key).value:
            cure = f"Move its names into search.space, or write {key}: null to drop one that is inherited."
            yield problem_at(group.place(key), f"can't stand beside search. {cure}")
    if space.value == {}:
        yield problem_at(space.place, "is empty; it needs at least one name.")
    if space.value == "default" and not group.builtin:
        yield problem_at(space.place, "is default, which only built-in agents have. List the names to search.")
    known = {*space.fields, *(setting.name for setting in group.base.settings), *(["agent"] if group.builtin else [])}
    for dimension in space.fields.values():
        for name, condition in dimension.at("when").fields.items():
            if name not in known and name.partition(".")[0] not in group.params:
                cure = did_you_mean(name, known) or " Search it too, or set it in params."
                yield problem_at(condition.place, f"is in neither search.space nor params.{cure}")


def _racing(group: Group) -> Iterator[Problem]:
    for key in ("budget", "parallel"):
        if group.search and group.source.has("race", key):
            yield problem_at(group.place("race", key), f"is for a grid. Move it to search.{key}.")
    if not group.search and group.parallel and not group.budget:
        yield problem_at(
            group.place("race", "parallel"),
            "needs race.budget. A race without a budget trains a whole round at a time.",
        )
    place = group.place("race", "first_look")
    if not group.first_look or group.builtin:
        return
    if not group.source.has("steps") and not _overrides_give_steps(group):
        yield problem_at(place, "is a share of the steps, so it needs the key steps.")
    score = group.score
    if score.from_ == "stdout" and score.pattern and "(?P<step>" not in score.pattern:
        cure = r"Add a group called step to score.pattern, as in 'step=(?P<step>\d+) return=(?P<value>\S+)'."
        yield problem_at(place, f"needs the step of each score. {cure}")
    if score.from_ == "wandb" and score.step is None:
        cure = "Name its field in score.step. That is _step if the script passes step= to wandb.log."
        yield problem_at(place, f"needs the step of each score. {cure}")


def _one_axis_each(group: Group) -> Iterator[Problem]:
    earlier: dict[str, dict[Keys, Setting]] = defaultdict(dict)  # by the first part of the name
    for axis in group.axes:
        own = {setting.keys: setting for change in reversed(axis) for setting in change.settings}
        for keys, setting in own.items():
            for other in earlier[keys[0]].values():
                if other.keys[: len(keys)] == keys[: len(other.keys)]:
                    predicate = (
                        f"and {other.named.path} both vary {min(setting.name, other.name)}. Keep it on one axis."
                    )
                    yield problem_at(setting.named, predicate)
        for keys, setting in own.items():
            earlier[keys[0]][keys] = setting


def _nesting(group: Group) -> Iterator[Problem]:
    """Checks dotted names: `a.b` can be set only if `a` is a mapping or is not set."""
    base = group.params
    named = [(s.keys, s.named, base) for s in group.settings(with_overrides=True)]
    for change in (group.base, *(change for axis in group.axes for change in axis), *group.include):
        whole = {s.name: s.value for s in change.settings if len(s.keys) == 1}
        named += [(s.keys, s.named, whole) for s in change.settings if len(s.keys) > 1]
    for name, dimension in group.source.at("search", "space").fields.items():
        named.append((group.keys_of(name), dimension.place, base))
    named += [(each.keys, each.node.place, base) for each in group.formulas.derived]
    for keys, place, values in named:
        value: object = values
        for depth, key in enumerate(keys[:-1], start=1):
            value = value.get(key) if isinstance(value, dict) else None
            if not isinstance(value, dict | None):
                outer = ".".join(keys[:depth])
                yield problem_at(place, f"can't reach into {outer}, which is {shown(value)}. Set {outer} as a whole.")


def _deriving(group: Group) -> Iterator[Problem]:
    """Checks that no derived name is also given a value, except by an override."""
    if not group.formulas.derived:
        return
    given = {setting.keys: setting.named for setting in group.settings()}
    for name, dimension in group.source.at("search", "space").fields.items():
        given[group.keys_of(name)] = dimension.place
    given_or_derived = [*given.items(), *((each.keys, each.node.place) for each in group.formulas.derived)]
    for each in group.formulas.derived:
        for keys, place in given_or_derived:
            if keys[: len(each.keys)] == each.keys and place != each.node.place:
                cure = f"Keep one; derived: {{{each.name}: null}} drops one that is inherited."
                yield problem_at(place, f"sets what {each.node.place.path} computes. {cure}")


def _excluding(group: Group) -> Iterator[Problem]:
    for partial in group.source.at("exclude").items:
        if not partial.fields:
            yield problem_at(partial.place, "is empty, so it would drop every configuration. Name a value.")
    if group.exclude and not group.search and next(candidates(group), None) is None:
        yield problem_at(group.place("exclude"), f"drops every configuration of the group {group.name}.")

"""A table with one configuration to a row, as a sweep file."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sweep.search_spaces.importers.cells import Unclear
from sweep.search_spaces.importers.draft import Draft, Options, one_or_list, seeds_key
from sweep.search_spaces.importers.tables import UNNAMED, Table, snake_case
from sweep.search_spaces.problems import Refused, listed, shown
from sweep.search_spaces.spaces import canonical

MAX_ROWS = 10_000
_ROLES = {
    "group": ("group",),
    "label": ("label", "name"),
    "row": ("row", "id", "#", UNNAMED),
    "seeds": ("seeds",),
    "seed": ("seed",),
    "env": ("env", "environment"),
    "steps": ("steps",),
    "remark": ("notes", "note", "comment", "comments", "remarks"),
}


@dataclass(frozen=True)
class _Row:
    line: int
    group: str
    label: str | None
    seeds: tuple[int, ...]
    env: str | None
    steps: int | None
    params: dict[str, Any]


def convert(table: Table, options: Options, draft: Draft) -> None:
    if len(table.rows) > MAX_ROWS:
        raise table.refuse(None, f"There are more than {MAX_ROWS:,} configurations, which is the limit.")
    roles = {role: column for role, names in _ROLES.items() if (column := table.find(*names))}
    for flag, role, given in (("--env", "env", options.envs), ("--steps", "steps", options.steps)):
        if given and role in roles:
            raise table.refuse(None, f"The table has a column {roles[role]}, so leave {flag} out.")
    rows = [_row(table, line, cells, roles, options, draft) for line, cells in table.rows]
    _write_trainer(options, draft)
    _note_columns(table, roles, rows, draft)

    groups: defaultdict[str, list[_Row]] = defaultdict(list)
    for row in rows:
        groups[row.group].append(row)
    shared = _shared([row.params for row in rows])
    keys = {name: _run_keys(table, name, members, draft) for name, members in groups.items()}
    common = _shared(list(keys.values()))
    draft.document |= common | ({"params": shared} if shared else {})
    parts = {name: _without(keys[name], common) | _configs(members, shared, draft) for name, members in groups.items()}
    draft.document |= {"groups": parts} if "group" in roles else parts["main"]
    if options.command and "{" not in options.command:
        _pass_values([draft.document, *keys.values()], draft)


def _pass_values(parts: Sequence[Mapping[str, Any]], draft: Draft) -> None:
    """Completes a command that only starts the script."""
    names = ["seed", *(name for name in ("env", "steps") if any(name in part for part in parts))]
    added = " ".join([*(f"--{name}={{{name}}}" for name in names), "{args}"])
    draft.document["command"] += f" {added}"
    draft.note(f"The command is given {added}. Change these to suit the script.")


def _row(table: Table, line: int, cells: list[str], roles: Mapping[str, str], options: Options, draft: Draft) -> _Row:
    by_column = dict(zip(table.columns, cells, strict=True))
    text = {role: by_column[column] for role, column in roles.items() if by_column[column]}

    def read(column: str, reader: Callable[[str], Any]) -> Any:
        try:
            return reader(by_column[column])
        except Unclear as error:
            raise table.refuse(line, f"{column} is {shown(by_column[column])}; {error}.") from None

    whole = {role: read(roles[role], table.cells.whole) for role in ("seeds", "seed", "steps") if role in text}
    if not 0 < whole.get("seeds", 1) <= 100_000:
        raise table.refuse(line, f"{roles['seeds']} is {whole['seeds']}; it must be a count from 1 to 100,000.")
    if "group" in roles and "group" not in text:
        raise table.refuse(line, f"{roles['group']} is empty. Name the group in every row.")
    params = {column: read(column, table.cells.value) for column in table.columns if column not in roles.values()}
    return _Row(
        line,
        group=text.get("group", "main"),
        label=text.get("label") or (f"row {text['row']}" if "row" in text else None),
        seeds=(whole["seed"],) if "seed" in whole else tuple(range(whole.get("seeds", 0))),
        env=text.get("env"),
        steps=whole.get("steps"),
        params=params if options.function or options.command else _for_agent(params, options, draft),
    )


def _for_agent(params: dict[str, Any], options: Options, draft: Draft) -> dict[str, Any]:
    """An empty cell is null where the agent takes that, and otherwise the agent's default."""
    agent = str(params.get("agent") or params.get("Agent") or options.agent).lower()
    if agent not in options.agents:
        return params
    kept = {}
    for heading, value in params.items():
        name = heading if "." in heading or snake_case(heading) in params else snake_case(heading)
        if name != heading:
            draft.note(f"The column {heading} is read as {name}.")
        objection = None if name == "agent" else options.objection(agent, name, value)
        if value is None and (objection or name == "agent"):
            draft.note(f"Where {name} is empty, it keeps its default.")
            continue
        kept[name] = value
        if objection:
            draft.note(f"{name} is kept, but sweep run will refuse it: {objection}.")
    return kept


def _write_trainer(options: Options, draft: Draft) -> None:
    given = {"agent": options.agent and options.agent.lower(), "function": options.function, "command": options.command}
    trainer = {key: value for key, value in given.items() if value}
    if len(trainer) > 1:
        raise Refused(f"Give only one of {listed([f'--{key}' for key in trainer], 'and')}.")
    if options.agent and options.agent.lower() not in options.agents:
        raise Refused(f"--agent is {options.agent}; it must be {listed(options.agents)}.")
    draft.document |= trainer
    if options.command:
        draft.document["score"] = {"from": "stdout", "pattern": r"score=(?P<value>\S+)"}
        draft.note('Scores are read from lines like that of print(f"score={score}"). Change score to suit the script.')
    run = {"env": one_or_list(options.envs), "steps": options.steps}
    draft.document |= {key: value for key, value in run.items() if value}


def _note_columns(table: Table, roles: Mapping[str, str], rows: Sequence[_Row], draft: Draft) -> None:
    unused = [roles[role] for role, rival in (("row", "label"), ("seeds", "seed")) if role in roles and rival in roles]
    for column in unused + ([roles["remark"]] if "remark" in roles else []):
        draft.note(f"The column {column} is left out.")
    if table.cells.decimal == ",":
        draft.note("A comma in a number is read as its decimal point.")
    for column in dict.fromkeys(name for row in rows for name in row.params):
        values = [(row.line, row.params[column]) for row in rows if column in row.params]
        words = [(line, value) for line, value in values if isinstance(value, str)]
        if any(value is None for _, value in values):
            draft.note(f"Where {column} is empty, it is null.")
        if words and any(type(value) in (int, float) for _, value in values):
            draft.note(f"{column} holds numbers, but {shown(words[0][1])} on line {words[0][0]} is text.")


def _shared(mappings: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    def is_everywhere(name: str, text: str) -> bool:
        return all(name in other and canonical(other[name]) == text for other in mappings)

    return {name: value for name, value in mappings[0].items() if is_everywhere(name, canonical(value))}


def _without(mapping: Mapping[str, Any], names: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in mapping.items() if name not in names}


def _run_keys(table: Table, group: str, rows: Sequence[_Row], draft: Draft) -> dict[str, Any]:
    """The group's env, steps and seeds, which all its configurations share."""
    envs = list(dict.fromkeys(row.env for row in rows if row.env))
    seeds = sorted({seed for row in rows for seed in row.seeds})
    steps: dict[str | None, int | None] = {}
    for row in rows:
        if steps.setdefault(row.env, row.steps) != row.steps:
            cure = "Runs of different lengths need a column group that sets them apart."
            raise table.refuse(row.line, f"steps differs from that of an earlier row of the group {group}. {cure}")
    wanted = {(canonical(row.params), row.env, seed) for row in rows for seed in row.seeds or [None]}
    if len(wanted) != len({params for params, _, _ in wanted}) * len(envs or [None]) * len(seeds or [None]):
        draft.note(f"The rows of {group} differ in their seeds or environments. Each configuration gets all of them.")
    usual = next(filter(None, steps.values()), None)
    overrides = [{"when": {"env": env}, "steps": n} for env, n in steps.items() if env and n and n != usual]
    keys = {"env": one_or_list(envs), "steps": usual, "seeds": seeds_key(seeds), "overrides": overrides}
    return {key: value for key, value in keys.items() if value}


def _configs(rows: Sequence[_Row], shared: Mapping[str, Any], draft: Draft) -> dict[str, Any]:
    distinct: dict[str, _Row] = {}
    for row in rows:
        first = distinct.setdefault(canonical(row.params), row)
        if first is not row and (first.env, first.seeds) == (row.env, row.seeds):
            draft.note(f"Line {row.line} repeats the configuration of line {first.line}, and is left out.")
    common = _shared([row.params for row in rows])
    own = _without(common, shared)
    configs = [({"label": row.label} if row.label else {}) | _without(row.params, common) for row in distinct.values()]
    return ({"params": own} if own else {}) | ({"configs": configs} if any(configs) else {})

"""A table of results from elsewhere, as runs with scores or curves."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from sweep.search_spaces.importers.cells import Unclear, looks_numeric, unmarked
from sweep.search_spaces.importers.tables import UNNAMED, Line, Table
from sweep.search_spaces.problems import Place, did_you_mean, listed, shown
from sweep.search_spaces.rules import check_name
from sweep.search_spaces.scoring import FIRST_FRESH_SEED
from sweep.search_spaces.spaces import canonical

Note = Callable[[str], None]

_PREFIXES = ("params.", "hp_config.", "config.", "params_")
_OUR_EXPORT = {"key", "groups", "config", "label", "trainer", "env", "seed", "steps", "state", "score"}
_PRIME = 999_999_937


@dataclass(frozen=True)
class Columns:
    """Which column holds what. One that isn't named is looked for under its usual names."""

    config: tuple[str, ...] = ()
    seed: str | None = None
    score: str | None = None
    step: str | None = None
    env: str | None = None
    group: str | None = None


@dataclass(frozen=True)
class ImportedRun:
    params: dict[str, Any]
    env: str | None
    seed: int
    points: tuple[tuple[float, float], ...]  # steps and values, in the order of the rows
    score: float | None  # stands in place of the curve's; not finite if the run diverged
    label: str | None = None  # its configuration's
    steps: int | None = None
    groups: tuple[str, ...] = ()


class _RowReader:
    """Reads cells by column, and caches each distinct one. An unclear cell is refused with its line number."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._index = {column: index for index, column in enumerate(table.columns)}
        self._ways = {way: cache(getattr(table.cells, way)) for way in ("number", "whole", "value", "exported")}
        self.may_be_a_setting = cache(self._has_few_values)

    def _has_few_values(self, column: str) -> bool:
        """Whether a column's values repeat. A column of times or episode numbers has a new value in most rows."""
        return len({self.text(row, column) for row in self._table.rows}) <= max(2, len(self._table.rows) // 4)

    def text(self, row: Line, column: str | None) -> str:
        return row[1][self._index[column]] if column else ""

    def read(self, way: str, row: Line, column: str) -> Any:
        try:
            return self._ways[way](self.text(row, column))
        except Unclear as error:
            raise self._table.refuse(row[0], f"{column} is {shown(self.text(row, column))}; {error}.") from None

    def score(self, row: Line, column: str) -> float:
        number = self.read("number", row, column)
        return math.nan if number is None else float(number)


def read_runs(table: Table, wanted: Columns, note: Note) -> list[ImportedRun]:
    ours = _OUR_EXPORT.issubset(table.columns)
    columns, reader = _resolved(table, wanted, note), _RowReader(table)
    assert columns.seed and columns.score
    by_config: defaultdict[tuple[str, ...], list[Line]] = defaultdict(list)
    for row in _finished(table, reader, note) if ours else table.rows:
        by_config[tuple(reader.text(row, column) for column in columns.config)].append(row)
    params = _params(table, columns, by_config, reader, ours, note)

    identities = {config: canonical(values) for config, values in params.items()}  # 1e-3 and 0.001 are one
    described = {identities[config]: values for config, values in params.items()}
    note_once = cache(note)
    by_run: defaultdict[tuple[str, str, int, str], list[Line]] = defaultdict(list)
    for config, rows in by_config.items():
        for row in rows:
            env, seed = reader.text(row, columns.env), reader.read("whole", row, columns.seed)
            seed = seed if ours else _tuning_seed(seed, note_once)
            by_run[identities[config], env, seed, reader.text(row, "steps") if ours else ""].append(row)
    runs = []
    for (identity, env, seed, _), rows in by_run.items():
        points, score = _measured(table, rows, columns, reader, ours)
        run = ImportedRun(described[identity], env or None, seed, points, score)
        run = _as_exported(run, rows[0], reader) if ours else _labelled(run, rows[0], columns, reader)
        runs.append(replace(run, groups=_groups(table, rows, columns.group, reader)) if columns.group else run)
    if ours:
        note("An export doesn't say whether less is better. If so, add --set score.direction=minimize.")
    elif empty := sum(reader.read("number", row, columns.score) is None for row in table.rows):
        note(f"{columns.score} is empty in {empty:,} of the rows, which are taken to have diverged.")
    return runs


def _as_exported(run: ImportedRun, row: Line, reader: _RowReader) -> ImportedRun:
    steps = reader.read("whole", row, "steps") if reader.text(row, "steps") else None
    groups = reader.read("value", row, "groups")
    names = tuple(map(str, groups if isinstance(groups, list) else [groups or "main"]))
    return replace(run, label=unmarked(reader.text(row, "label")) or None, steps=steps, groups=names)


def _labelled(run: ImportedRun, row: Line, columns: Columns, reader: _RowReader) -> ImportedRun:
    """Labels a run with the table's name for its configuration, if one column holds that name."""
    naming = [column for column in columns.config if column != columns.group] or columns.config
    if len(naming) != 1 or not (text := reader.text(row, naming[0])):
        return run
    return replace(run, label=f"{_name(naming[0])}={text}" if looks_numeric(text) else unmarked(text))


def _groups(table: Table, rows: Sequence[Line], column: str, reader: _RowReader) -> tuple[str, ...]:
    """The group of the run that `rows` describe."""
    name = unmarked(reader.text(rows[0], column))
    if not name:
        raise table.refuse(rows[0][0], f"{column} is empty; it must name the run's group.")
    if problem := next(check_name(name, Place(""), f"{column} names the run's group, and"), None):
        raise table.refuse(rows[0][0], problem.message)
    return (name,)


def _tuning_seed(seed: int, note: Note) -> int:
    """Maps a large seed below the fresh seeds. It takes a remainder, so every table maps that seed in the same way."""
    if seed >= FIRST_FRESH_SEED:
        note(f"Seeds from {FIRST_FRESH_SEED:,} up are kept for confirmations, so yours are taken modulo {_PRIME:,}.")
    return seed if seed < FIRST_FRESH_SEED else seed % _PRIME


def _resolved(table: Table, wanted: Columns, note: Note) -> Columns:
    def find(role: str, given: str | None, *usual: str, needed: bool = False) -> str | None:
        column = table.find(given) if given else table.find(*usual)
        if column is None and (given or needed):
            hint = did_you_mean(given or role, table.columns) or f" It has {listed(table.columns, 'and')}."
            raise table.refuse(None, f"There is no column {given or role}; name it with --{role}-column.{hint}")
        return column

    seed = find("seed", wanted.seed, "seed", needed=True)
    score = find("score", wanted.score, "score", "return", needed=True)
    step, env = find("step", wanted.step, "step"), find("env", wanted.env, "env", "environment")
    named = [find("config", name) for name in wanted.config] or [table.find("config", "configuration")]
    others = [column for column in table.columns if column not in (seed, score, step, env, UNNAMED)]
    config = [name for name in named if name] or [c for c in others if _name(c) != c] or others
    if config and not any(named):
        if _one_run_each(table, config, seed):
            hint = f"Each run differs in {listed(config)}. Name the columns that identify a configuration"
            raise table.refuse(None, f"{hint}, each with --config-column.")
        note(f"Configurations are told apart by {', '.join(config)}. --config-column chooses other columns.")
    if group := find("group", wanted.group) if wanted.group else None:
        if role := {seed: "seed", score: "score", step: "step"}.get(group):
            raise table.refuse(None, f"{group} holds the {role}. Give --group-column the column that names the method.")
        config = list(dict.fromkeys([group, *config]))  # two groups' configurations may have the same values
    return Columns(tuple(config), seed, score, step, env, group)


def _one_run_each(table: Table, config: Sequence[str], seed: str | None) -> bool:
    """Whether these columns differ even between one configuration's seeds, as a column of times or losses would."""
    reader = _RowReader(table)
    pairs = {(tuple(reader.text(row, column) for column in config), reader.text(row, seed)) for row in table.rows}
    return len({config for config, _ in pairs}) == len(pairs) and len({seed for _, seed in pairs}) > 1


def _finished(table: Table, reader: _RowReader, note: Note) -> list[Line]:
    current = [row for row in table.rows if reader.text(row, "groups") != "[]"]
    if len(current) < len(table.rows):
        note("Runs that edits left behind belong to no group, and are left out.")
    rows = [row for row in current if reader.text(row, "state") in ("done", "diverged")]
    states = {reader.text(row, "key"): reader.text(row, "state") for row in current}
    for state, number in Counter(states.values()).items():
        if state not in ("done", "diverged"):
            note(f"Runs whose state is {state} have no result, and are left out: {number:,}.")
    if not rows:
        raise table.refuse(None, "No run in this export has a result.")
    return rows


def _params(
    table: Table,
    columns: Columns,
    by_config: dict[tuple[str, ...], list[Line]],
    reader: _RowReader,
    ours: bool,
    note: Note,
) -> dict[tuple[str, ...], dict[str, Any]]:
    """Each configuration's hyperparameters: the other columns that never change within one."""
    used = (columns.seed, columns.score, columns.step, columns.env, UNNAMED, *columns.config)
    others = [column for column in table.columns if column not in used]
    prefixed = [column for column in others if _name(column) != column]
    if ours:
        others = prefixed + ["trainer"] * (len({reader.text(row, "trainer") for row in table.rows}) > 1)
    steady = [
        column
        for column in (others if ours else prefixed or others)
        if all(len({reader.text(row, column) for row in rows}) == 1 for rows in by_config.values())
    ]
    if left_out := [column for column in others if column not in steady]:
        note(f"Columns that don't describe a configuration are left out: {', '.join(left_out)}.")

    way = "exported" if ours else "value"

    def values(chosen: Sequence[str]) -> dict[tuple[str, ...], dict[str, Any]]:
        return {
            config: {_name(c): reader.read(way, rows[0], c) for c in chosen if reader.text(rows[0], c)}
            for config, rows in by_config.items()
        }

    if ours:  # its `config` is a hash of the hyperparameters, and says nothing more if they are all here
        found = values(steady)
        if len({canonical(params) for params in found.values()}) == len(found):
            return found
    return values([*columns.config, *steady])


def _name(column: str) -> str:
    return next((column[len(prefix) :] for prefix in _PREFIXES if column.lower().startswith(prefix)), column)


def _measured(
    table: Table, rows: Sequence[Line], columns: Columns, reader: _RowReader, ours: bool
) -> tuple[tuple[tuple[float, float], ...], float | None]:
    """One run's curve and score."""
    assert columns.score
    # Our export repeats the score beside every point, whose own column is `value`.
    own_curve = ours and columns.score == "score" and "value" in table.columns
    points: list[tuple[float, float]] = []
    first: dict[float | None, tuple[Line, float]] = {}
    for row in rows:
        step = reader.read("number", row, columns.step) if columns.step else None
        if columns.step and not (ours and step is None) and (step is None or not math.isfinite(step)):
            raise table.refuse(
                row[0], f"{columns.step} is {shown(reader.text(row, columns.step))}; it must be a number."
            )
        value = reader.score(row, "value" if own_curve else columns.score)
        first.setdefault(step, (row, value))
        if repr(first[step][1]) != repr(value) and (step is None or ours):
            cure = "Name what sets them apart with --step-column, --env-column or --config-column."
            raise table.refuse(row[0], f"This row and line {first[step][0][0]} give one run two scores. {cure}")
        if step is not None and first[step][0] is not row:
            _refuse_if_two_runs(table, row, first[step][0], columns, reader)
        if step is not None:
            points.append((float(step), value))
    return tuple(points), reader.score(rows[0], columns.score) if own_curve or not points else None


def _refuse_if_two_runs(table: Table, row: Line, other: Line, columns: Columns, reader: _RowReader) -> None:
    """Refuses two rows at one step if a column such as `algo` or `lr` differs. Otherwise they are two episodes."""
    for column in table.columns:
        differs = column not in (columns.score, columns.step) and reader.text(row, column) != reader.text(other, column)
        if differs and column not in columns.config and reader.may_be_a_setting(column):
            raise table.refuse(
                row[0],
                f"This row and line {other[0]} give one run two scores at one step, and differ in {column}. "
                "If it tells runs apart, name it with --config-column or --env-column. "
                "If the rows are two episodes of one run, delete that column.",
            )

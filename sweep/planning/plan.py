"""From what the user typed to a checked sweep and its results folder."""

import inspect
import itertools
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sweep.model import Run
from sweep.planning import parents, starts
from sweep.planning.groups import GroupPlan
from sweep.search_spaces.definition import Definition
from sweep.search_spaces.groups import separately_tuned
from sweep.search_spaces.loading import load
from sweep.search_spaces.presets import presets
from sweep.search_spaces.problems import Problem, Refused, did_you_mean, listed, problem_at
from sweep.storage.connecting import connect
from sweep.storage.decisions import proposals_in
from sweep.storage.sqlite import FILE
from sweep.storage.store import Store, StoredSweep
from sweep.trainers.task import Shipped
from sweep.trainers.user_code import ship


@dataclass(frozen=True)
class Selection:
    """A sweep as a command line or a call names it."""

    sweep: str | Path | Mapping[str, Any]
    results: Path | None = None
    storage: str | None = None
    groups: Sequence[str] = ()
    min_seeds: int | None = None
    sets: Sequence[str] = ()
    settle: bool = False


@dataclass(frozen=True)
class Plan:
    definition: Definition
    store: Store
    record: StoredSweep  # how running it would store it
    groups: tuple[GroupPlan, ...]  # those that the selection chose; with `per_env`, one for each environment
    left_out: tuple[str, ...]  # the names of the others
    reference: str  # the words that name it in a suggested command
    shipped: Mapping[str, Shipped]  # function objects, by their references

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def problems(self) -> list[Problem]:
        return [*self.definition.problems, *(problem for group in self.groups for problem in group.problems)]

    @cached_property
    def _stored(self) -> dict[str, StoredSweep]:
        return self.store.sweeps()

    def folder_of_code(self, run: Run) -> Path:
        """Returns the folder that a run's paths are relative to. For a parent, that is its own sweep file's folder."""
        owner = self._stored.get(run.owner) if run.owner and run.owner != self.name else None
        return folder_of(owner, self.store.results) if owner else self.definition.here

    @property
    def warnings(self) -> list[str]:
        """What the sweep file says that is probably not meant."""
        found = [*self.definition.warnings, *(warning for group in self.groups for warning in group.warnings)]
        return list(dict.fromkeys(map(str, found)))


def open_store(results: Path | None, storage: str | None, beside: Path | None = None) -> Store:
    if results is None:
        results = Path("results")
        if beside is not None and not (results / FILE).exists() and (beside / "results" / FILE).exists():
            results = beside / "results"
    results = Path(os.path.expanduser(results)).resolve()  # noqa: PTH111 (never raises)
    if results.exists() and not results.is_dir():
        raise Refused(f"{results} is a file. Give a folder for the results with --results.")
    return Store(connect(results, storage))


def make_plan(selection: Selection) -> Plan:
    """Loads and checks a sweep. Mistakes go to the plan's `problems`; it raises `Refused` if nothing can be loaded."""
    shipped: dict[str, Shipped] = {}
    return _plan(selection, *_find(selection, shipped), shipped)


def make_stored_plan(store: Store, name: str, children: tuple[str, ...] = ()) -> Plan:
    """The sweep as it was last run, even if a file here has the same name."""
    stored = store.sweeps()[name]
    return _plan(Selection(name), _load_stored(stored, store), store, stored, {}, children)


def make_file_plan(store: Store, name: str) -> Plan | None:
    """A stored sweep as its file now stands, if it still has one."""
    stored = store.sweeps()[name]
    file = folder_of(stored, store.results) / (stored.file or "")
    return _plan(Selection(name), load(file), store, stored, {}) if file.is_file() else None


def _plan(
    selection: Selection,
    definition: Definition,
    store: Store,
    record: StoredSweep,
    shipped: dict[str, Shipped],
    children: tuple[str, ...] = (),
) -> Plan:
    names = [group.name for group in definition.groups]
    unknown = [name for name in selection.groups if name not in names]
    if unknown and not definition.problems:
        cure = did_you_mean(unknown[0], names) or f" It has {listed(names, 'and')}."
        raise Refused(f"{definition.name} has no group called {unknown[0]}.{cure}")
    chosen = [group for group in definition.groups if not selection.groups or group.name in selection.groups]
    groups = tuple(GroupPlan(definition.name, part) for group in chosen for part in separately_tuned(group))
    left_out = tuple(name for name in names if selection.groups and name not in selection.groups)
    plan = Plan(definition, store, record, groups, left_out, _reference(selection, definition.name, store), shipped)
    searches = [group for group in groups if group.group.search and not group.problems and not definition.problems]
    logs = store.logs(plan.name) if searches else {}
    for group in searches:
        if not group.group.source.has("search", "sampler"):
            group.resume_sampler(logs)
        group.problems |= dict.fromkeys(_start(plan, group, has_begun=group.scope in logs))
    for group in groups:
        if group.group.continue_from and not group.problems:
            group.problems |= dict.fromkeys(itertools.islice(_continue(plan, group, (*children, plan.name)), 5))
    return plan


def _start(plan: Plan, group: GroupPlan, has_begun: bool) -> list[Problem]:
    """Applies `search.start`. If the sweep that it names has been cleaned, a search that has begun does without."""
    name = group.group.search and group.group.search.start
    if not isinstance(name, str):
        return list(starts.attach_list(group))
    stored = {other: sweep for other, sweep in plan.store.sweeps().items() if other != plan.name}
    if name in stored:
        problems = list(starts.attach_sweep(group, name, plan.store, _load_stored(stored[name], plan.store).groups))
    else:
        cure = did_you_mean(name, stored) or " Run it first, or name its folder with --results."
        predicate = f"is {name}, which is not another sweep in {plan.store.results}.{cure}"
        problems = [problem_at(group.group.place("search", "start"), predicate)]
    return [] if has_begun else problems


def _continue(plan: Plan, group: GroupPlan, children: tuple[str, ...]) -> Iterator[Problem]:
    """Applies `continue_from`. Stored runs keep their parents, even if the other sweep is edited or cleaned."""
    store, stored, name = plan.store, plan.store.sweeps(), str(group.group.continue_from)
    own, theirs = [run for run in store.runs(store.members(plan.name)).values() if run.parent], store.members(name)
    as_last_run = own and any(each.continue_from == name for each in _load_stored(stored[plan.name], store).groups)
    own = [run for run in own if run.parent and run.parent.key in theirs] or (own if as_last_run else [])
    offers = [[(run, run.parent) for run in own if run.parent and run.owner in (None, plan.name)], [], []]
    if name in stored and not stored[name].imported and name not in children:
        logs = store.logs(name)
        for each in make_stored_plan(store, name, children).groups:
            tried = filter(None, map(each.key_of, proposals_in(logs.get(each.scope, ()))))
            entries = [each.baseline, *map(each.entries.get, tried)] if each.space else each.entries.values()
            offers[1 if each.name == group.name else 2] += [(run, run) for e in entries if e for run in e.runs.values()]
    if any(offers):
        return parents.attach(group, offers, plan.folder_of_code)
    cure = did_you_mean(name, stored.keys() - {name}) or " Run it first, or name its folder with --results."
    problem = "itself continues this sweep." if name in children else f"is no trained sweep in {store.results}.{cure}"
    return iter([problem_at(group.group.place("continue_from"), f"is {name}, which {problem}")])


def _find(selection: Selection, shipped: dict[str, Shipped]) -> tuple[Definition, Store, StoredSweep]:
    """Finds the sweep that the user named: a mapping or a file, or else a stored sweep, or else a preset."""
    edits: dict[str, Any] = {"sets": selection.sets, "min_seeds": selection.min_seeds, "settle": selection.settle}
    if isinstance(selection.sweep, Mapping) or os.path.isfile(selection.sweep):  # noqa: PTH113 - any text may be tried
        source = (
            _with_references(selection.sweep, shipped)
            if isinstance(selection.sweep, Mapping)
            else Path(selection.sweep)
        )
        definition = load(source, **edits)
        file = source.resolve() if isinstance(source, Path) else None
        store = open_store(selection.results or definition.results, selection.storage, file and file.parent)
        return definition, store, _claim_name(definition, file, store)
    name, store = str(selection.sweep), open_store(selection.results, selection.storage)
    if stored := store.sweeps().get(name):
        definition = _load_stored(stored, store, **edits)
        if name in presets() and stored.document != load(presets()[name]).document:
            warning = f"{name} is the sweep as it was last run here, which differs from the preset."
            cure = f"For the preset itself: sweep presets {name} > {name}.yaml"
            definition = replace(definition, warnings=(*definition.warnings, Problem(None, f"{warning} {cure}")))
        return definition, store, replace(stored, name=definition.name, document=definition.document)
    if name in presets():
        definition = load(presets()[name], here=Path.cwd(), **edits)
        return definition, store, _claim_name(definition, None, store)
    known = [*store.sweeps(), *presets(), *(path.name for path in Path().glob("*.y*ml"))]
    cure = did_you_mean(name, known) or " `sweep status` lists the stored sweeps, and `sweep presets` the presets."
    raise Refused(f"{name} is not a file, a sweep stored in {store.results}, or a preset.{cure}")


def _load_stored(stored: StoredSweep, store: Store, **edits: Any) -> Definition:
    return load(stored.document, here=folder_of(stored, store.results), imported=stored.imported, **edits)


def folder_of(stored: StoredSweep, results: Path) -> Path:
    """Returns the folder of a stored sweep's file, which may or may not have moved along with the results."""
    moved, original = (results / stored.here_from_results).resolve(), Path(stored.here)
    if stored.file is None:
        return original if original.is_dir() else moved
    return moved if (moved / stored.file).is_file() else original


def _claim_name(definition: Definition, file: Path | None, store: Store) -> StoredSweep:
    name, here = definition.name, file.parent if file else Path.cwd()
    if stored := store.sweeps().get(name):
        cure = f"Give this one a `name` of its own, or other --results, or run `sweep clean {shlex.quote(name)} --all`."
        if stored.imported:
            raise Refused(f"The name {name} belongs to imported results in {store.results}. {cure}")
        first = folder_of(stored, store.results) / (stored.file or "")
        if first.is_file() and not (file and (first.samefile(file) or file == Path(stored.here, stored.file or ""))):
            raise Refused(f"{file or 'This sweep'} is called {name}, but that name belongs to {first}. {cure}")
    return StoredSweep(
        name, definition.document, str(here), os.path.relpath(here, store.results), file.name if file else None
    )


def _with_references(document: Mapping[str, Any], shipped: dict[str, Shipped]) -> dict[str, Any]:
    """The mapping with each function object replaced by its reference."""
    plain = dict(document)
    if callable(function := plain.get("function")):
        if not inspect.isfunction(function) or function.__name__ == "<lambda>":
            raise Refused(f"function is {function!r}. Runs are stored under a function's name, so define it with def.")
        try:
            reference, packed = ship(function)
        except Exception as error:
            cure = "Create what can't be pickled inside the function."
            raise Refused(f"function {function.__name__} can't be sent to the workers: {error}. {cure}") from error
        plain["function"], shipped[reference] = reference, packed
    if isinstance(groups := plain.get("groups"), Mapping):
        plain["groups"] = {k: _with_references(g, shipped) if isinstance(g, Mapping) else g for k, g in groups.items()}
    return plain


def _reference(selection: Selection, name: str, store: Store) -> str:
    words = [name if isinstance(selection.sweep, Mapping) else str(selection.sweep)]
    for edit in selection.sets:
        words += ["--set", edit]
    if selection.min_seeds:
        words += ["--min-seeds", str(selection.min_seeds)]
    if selection.settle:
        words += ["--settle"]
    if selection.results:
        words += ["--results", str(selection.results)]
    if selection.storage:
        words += ["--storage", store.database.public_address]
    return shlex.join(words)

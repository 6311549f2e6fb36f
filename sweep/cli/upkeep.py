"""The commands that look after a results folder."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Unpack

import typer

from sweep.cli import options
from sweep.cli.options import Json, ResultsFolder, Storage, Sweep, open_sweep, option, switch
from sweep.search_spaces.problems import Refused
from sweep.signatures import spelled_out

if TYPE_CHECKING:
    from sweep.housekeeping import UnusedRuns
    from sweep.model import RunResult
    from sweep.planning.plan import Plan

MOST_LISTED = 20


@spelled_out
def status(
    sweep: options.AnySweep = None,
    json: Json = False,
    **flags: Unpack[options.SweepFlags],
) -> None:
    """Show a sweep's progress and failures.

    For each running run it gives the key, the step, the latest score and the time left. Without SWEEP, it lists every
    stored sweep with its size on disk.
    """
    from sweep.planning.survey import count_states, distinct_runs, survey
    from sweep.report import failures
    from sweep.state.runs import lineage
    from sweep.storage.locks import is_running, running_runs

    if sweep is None:
        _list_sweeps(flags.get("results"), flags.get("storage"), json)
        return
    plan = open_sweep(sweep, flags)
    found = survey(plan)
    runs = distinct_runs(found.groups).values()
    # A finished run may be training again, and a run may be training its parent's part.
    latest = running_runs(plan.store, plan.name)
    parts = [replace(result, run=part) for result in runs for part in lineage(result.run) if part.key in latest]
    running = [(part, _progress(part, latest[part.run.key])) for part in parts]
    if json:
        options.print_json({"name": plan.name, "runs": count_states(found), "running": [row for _, row in running]})
        return
    print(f"{plan.name}{' is running' if is_running(plan.store, plan.name) else ''}: {_states(count_states(found))}")
    for result, row in running[:MOST_LISTED]:
        print(f"  running: {result.run.key[:8]}, {failures.name(result, found)}{_progress_text(row)}")
    if len(running) > MOST_LISTED:
        print(f"  and {len(running) - MOST_LISTED} more, which --json lists")
    failed = failures.describe(
        (result for result in runs if result.state == "failed"), found, options.results_flag(plan)
    )
    for block in filter(None, (failed, *found.notices)):
        print(f"\n{block}")


def stop(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's key, or the start of one.")],
    config: Annotated[bool, switch("--config", "Stop every unfinished run of its configuration.")] = False,
    undo: Annotated[bool, switch("--undo", "Take the stop back, so that training goes on.")] = False,
    results: ResultsFolder = None,
    storage: Storage = None,
) -> None:
    """Stop one run, or one configuration.

    The rest of the sweep goes on. It also works while the sweep is not running.
    """
    from sweep import stopping
    from sweep.planning.plan import open_store
    from sweep.views import catch_up

    store = open_store(results, storage)
    for line in stopping.stop(store, run, config, undo):
        print(line)
    options.print_aside("\n".join(catch_up(store)))


def clean(
    sweep: Sweep,
    everything: Annotated[bool, switch("--all", "Delete the sweep itself, with its runs and report.")] = False,
    yes: Annotated[bool, switch("--yes", "Delete without asking.")] = False,
    results: ResultsFolder = None,
    storage: Storage = None,
) -> None:
    """Delete the runs that a sweep no longer uses.

    After you edit a sweep, the runs that it dropped stay stored. This lists those that no other sweep uses, and asks
    before it deletes them.
    """
    from sweep import housekeeping
    from sweep.storage.locks import writing

    plan = open_sweep(sweep, {"results": results, "storage": storage})
    if plan.name not in plan.store.sweeps():
        raise Refused(f"No sweep called {plan.name} is stored in {plan.store.results}. `sweep status` lists them.")
    with writing(plan.store, plan.name):
        unused = housekeeping.find_unused(plan, everything)
        if not unused.deleted and not everything:
            print(f"Nothing to remove: {plan.name} or another sweep uses every stored run.")
            return
        _list_unused(plan, unused, everything)
        if not yes and not _agrees():
            print("Nothing was removed. Answer y, or pass --yes.")
            raise typer.Exit(1)
        housekeeping.remove(plan, unused, everything)
    print("Removed.")


def merge(
    other: Annotated[str, typer.Argument(metavar="OTHER", help="Another results folder, or a database's URL.")],
    from_storage: Annotated[
        str | None, option("--from-storage", "URL", "The database of OTHER, if that is not its sweep.db.")
    ] = None,
    results: ResultsFolder = None,
    storage: Storage = None,
) -> None:
    """Add the runs of another results folder or database.

    No result is ever overwritten.
    """
    from sweep import merging
    from sweep.planning.plan import open_store
    from sweep.views import catch_up

    if "://" in other and from_storage:
        raise Refused("OTHER is a URL already. Leave out --from-storage, or give a results folder as OTHER.")
    target = open_store(results, storage)
    source = open_store(target.results, other) if "://" in other else open_store(Path(other), from_storage)
    added, kept = 0, 0
    warnings: list[str] = []
    for merged in merging.merge(source, target, warnings.append):
        print(f"{merged.name or 'From outcome files'}: {merged.added} runs added, {merged.kept} already here.")
        added, kept = added + merged.added, kept + merged.kept
    if kept and not added:
        print("Nothing was merged: every result was here already.")
    elif not added:
        print(f"Nothing was merged: there is no result in {source.database}, or in an outcome file beside it.")
    warnings = list(dict.fromkeys(warnings))  # two sweeps may share a run
    if len(warnings) > MOST_LISTED:
        warnings[MOST_LISTED - 2 : -1] = [f"There are {len(warnings) - MOST_LISTED + 1} more such runs."]
    options.print_aside("\n".join(warnings))
    options.print_aside("\n".join(catch_up(target)))


def _progress(result: "RunResult", latest: Sequence[float | None]) -> dict[str, Any]:
    from sweep.report.documents import finite

    run = result.run
    step, score, left = latest
    names = {"key": run.key, "config": result.config, "env": run.env, "seed": run.seed, "steps": run.steps}
    return names | {"step": step, "score": finite(score), "seconds_left": left}


def _progress_text(row: dict[str, Any]) -> str:
    from sweep.report.progress import duration

    if row["step"] is None:
        return ""
    words = [f"step {row['step']:,.10g}" + (f" of {row['steps']:,}" if row["steps"] else "")]
    words += [f"latest score {row['score']:.4g}"] if row["score"] is not None else []
    words += [f"about {duration(row['seconds_left'])} left"] if row["seconds_left"] is not None else []
    return f": {', '.join(words)}"


def _agrees() -> bool:
    print("Remove them for good? [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _list_unused(plan: "Plan", unused: "UnusedRuns", everything: bool) -> None:
    from rich.filesize import decimal

    from sweep.search_spaces.problems import shown

    what = f"the sweep {plan.name}, its studies and" if everything else f"from {plan.name}"
    print(f"To remove {what}: {len(unused.deleted)} runs, {decimal(sum(unused.deleted.values()))}")
    keys = list(unused.deleted)[:MOST_LISTED]
    runs = plan.store.runs(keys)
    for key in keys:
        run = runs.get(key)
        print(
            f"  {key[:8]}  "
            + (f"{run.env or ''} seed={run.seed} {shown(run.identity)}".strip() if run else "unfinished")
        )
    if len(unused.deleted) > len(keys):
        print(f"  and {len(unused.deleted) - len(keys)} more, which `sweep export {plan.reference} --all` lists")


def _list_sweeps(results: Path | None, storage: str | None, json: bool) -> None:
    from rich.filesize import decimal

    from sweep.housekeeping import sizes
    from sweep.planning.plan import make_stored_plan, open_store
    from sweep.planning.survey import count_states, survey

    store = open_store(results, storage)
    rows = [
        (
            name,
            count_states(survey(make_stored_plan(store, name))),
            sum(sizes(store.results, store.members(name)).values()),
        )
        for name in store.sweeps()
    ]
    if json:
        options.print_json({"sweeps": [{"name": name, "runs": runs, "bytes": size} for name, runs, size in rows]})
        return
    print(f"Sweeps in {store.results}:" if rows else f"No sweep is stored in {store.results}.")
    for name, runs, size in rows:
        print(f"  {name:{max(len(row[0]) for row in rows)}}  {decimal(size):>9}  {_states(runs)}")


def _states(counts: dict[str, int]) -> str:
    others = [f"{number} {state}" for state, number in counts.items() if number and state not in ("total", "done")]
    return ", ".join([f"{counts['done']} of {counts['total']} runs done", *others])

"""The commands that train, and the one that says what would be trained."""

import textwrap
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from sweep.cli import options
from sweep.cli.options import Groups, Json, MinSeeds, ResultsFolder, Sets, Storage, Sweep, Workers, open_sweep
from sweep.interrupts import Interrupted
from sweep.report.progress import ProgressDisplay, duration

if TYPE_CHECKING:
    from sweep.coordinator.session import RunOptions
    from sweep.planning.advice import Forecast, GroupSize
    from sweep.planning.plan import Plan


def run(
    sweep: Sweep,
    workers: Workers = None,
    rerun: Annotated[bool, typer.Option("--rerun", help="Train finished runs again, replacing their results.")] = False,
    stale: Annotated[
        bool, typer.Option("--rerun-stale", help="Train again only the runs that older or mixed code made.")
    ] = False,
    time_limit: Annotated[str | None, typer.Option(metavar="TIME", help="Stop after seconds, or 30m, or 8h.")] = None,
    group: Groups = None,
    min_seeds: MinSeeds = None,
    settle: options.Settle = False,
    sets: Sets = None,
    results: ResultsFolder = None,
    storage: Storage = None,
    executor: options.ExecutorName = None,
    scheduler: options.Scheduler = None,
    json: Json = False,
) -> None:
    """Train what is missing, print the summary and write the report."""
    from sweep.coordinator.executors import Placement
    from sweep.coordinator.session import RunOptions
    from sweep.search_spaces import durations

    limit = None if time_limit is None else durations.seconds(time_limit, "--time-limit")
    settings = RunOptions(Placement(workers, executor, scheduler), "stale" if stale and not rerun else rerun, limit)
    _train(open_sweep(sweep, results, storage, group, min_seeds, sets, settle), settings, json)


def confirm(
    sweep: Sweep,
    workers: Workers = None,
    group: Groups = None,
    min_seeds: MinSeeds = None,
    settle: options.Settle = False,
    sets: Sets = None,
    results: ResultsFolder = None,
    storage: Storage = None,
    executor: options.ExecutorName = None,
    scheduler: options.Scheduler = None,
    json: Json = False,
) -> None:
    """Train the leader and the baseline on fresh seeds."""
    from sweep.coordinator.executors import Placement
    from sweep.coordinator.session import RunOptions

    settings = RunOptions(Placement(workers, executor, scheduler), confirming=True)
    _train(open_sweep(sweep, results, storage, group, min_seeds, sets, settle), settings, json)


def plan(
    sweep: Sweep,
    workers: Workers = None,
    group: Groups = None,
    min_seeds: MinSeeds = None,
    settle: options.Settle = False,
    sets: Sets = None,
    results: ResultsFolder = None,
    storage: Storage = None,
    json: Json = False,
) -> None:
    """Check a sweep, and show what would run and for how long."""
    from sweep.coordinator.executors import Placement, local_workers
    from sweep.planning.advice import forecast
    from sweep.planning.probing import probe
    from sweep.planning.survey import survey

    opened = open_sweep(sweep, results, storage, group, min_seeds, sets, settle)
    findings = probe(opened, Placement().is_remote(opened))
    workers = local_workers(opened, findings, workers)
    found = forecast(opened, survey(opened), findings, workers)
    if json:
        totals = {"configs": found.configs, "runs": found.runs, "done": found.done, "warnings": found.warnings}
        groups = [
            {"name": size.name, "configs": size.configs, "runs": size.runs}
            | ({"env": size.env} if size.env else {})
            | ({"removed": asdict(size.removed)} if size.removed else {})
            for size in found.groups
        ]
        options.print_json({"name": opened.name, **totals, "groups": groups})
    else:
        print("\n".join(_describe(opened, found, workers)))


def _train(plan: "Plan", settings: "RunOptions", json: bool) -> None:
    from sweep.coordinator.session import train_sweep
    from sweep.report import cautions, documents, failures, terminal
    from sweep.views import page_path

    try:
        conclusion = train_sweep(plan, settings, ProgressDisplay())
    except Interrupted as interruption:
        raise typer.Exit(128 + interruption.number) from None
    results, trained = conclusion.results, conclusion.trained
    if trained or conclusion.complete:
        stopped = any(result.by_hand for group in results.groups for result in group.runs)
        idle = f"Nothing to train: every run is done{' or stopped' * stopped}."
        options.print_aside(f"Trained {_count(trained, 'run')}." if trained else idle)
    if json:
        options.print_json(documents.report_json(results))
        options.print_aside("\n".join(f"Warning: {text}" for text in cautions.all_cautions(results)))
    elif (results.folder / "locks").exists():  # after a move, the summary's advice would lead to the old place
        print(f"\n{terminal.summary(results, options.width())}\n")
        if (page := page_path(results.folder, results.name)).exists():
            print(f"Report: {page}", flush=True)
    if conclusion.failures:
        options.print_aside("\n" + failures.describe(conclusion.failures, results, options.results_flag(plan)))
    if conclusion.halted:
        options.print_aside("\n" + conclusion.halted)
    raise typer.Exit(0 if conclusion.complete else 1)


def _describe(plan: "Plan", found: "Forecast", workers: int) -> list[str]:
    missing = found.runs - found.done
    lines = [f"{plan.name}: {_count(found.configs, 'configuration')}, {_count(found.runs, 'run')}, {found.done} done."]
    for size in found.groups:
        if len(found.groups) > 1:
            counts = f"{_count(size.configs, 'configuration')}, {_count(size.runs, 'run')}, {size.done} done"
            lines.append(f"  {size.name}{f' on {size.env}' if size.env else ''}: {counts}")
        lines += [f"    {size.removed}"] * bool(size.removed) + _rounds(size)
    if missing and found.seconds is not None:
        lines.append(f"The other {missing} would take about {duration(found.seconds)} on {_count(workers, 'worker')}.")
    elif missing:
        lines.append(f"They would train on {_count(workers, 'worker')}. The time is estimated once one has finished.")
    lines.append(f"Results folder: {plan.store.results}")
    return lines + [
        textwrap.fill(f"Warning: {text}", options.width(), subsequent_indent="  ") for text in found.warnings
    ]


def _rounds(size: "GroupSize") -> list[str]:
    lines = []
    for number, round in enumerate(size.rounds, 1):
        look = f", to {round.fraction:.0%} of the steps" if round.fraction < 1 else ""
        lines.append(f"    round {number}: {_count(round.size, 'configuration')} × {_count(round.seeds, 'seed')}{look}")
    if model := size.model:
        among = f" among {_count(model.candidates, 'configuration')}" if model.candidates else ""
        lines.append(f"    a model spends {_count(model.budget, 'run')}{among}, at most {model.parallel} at a time")
        lines += [f"    it may stop a run at {look:.0%} of the steps" for look in model.looks]
        lines.append("    it decides as it goes how many configurations to try, so that number is an estimate")
    if (settling := size.settling) and not settling.verdict and settling.seeds < settling.limit:
        lines.append(f"    then settling gives the contenders up to {settling.limit} seeds; those are not counted yet")
    return lines + (
        [f"    then the leader, and any baseline, on {_count(size.confirm, 'fresh seed')}"] * bool(size.confirm)
    )


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"

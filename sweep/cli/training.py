"""The commands that train, and the one that says what would be trained."""

import textwrap
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Unpack

import typer

from sweep.cli import options
from sweep.cli.options import Json, Sweep, Workers, open_sweep, option, switch
from sweep.interrupts import Interrupted
from sweep.report.progress import ProgressDisplay, duration
from sweep.search_spaces.problems import count
from sweep.signatures import spelled_out

if TYPE_CHECKING:
    from sweep.coordinator.session import RunOptions
    from sweep.planning.advice import Forecast, GroupSize
    from sweep.planning.plan import Plan


@spelled_out
def run(
    sweep: Sweep,
    rerun: Annotated[bool, switch("--rerun", "Train finished runs again, replacing their results.")] = False,
    stale: Annotated[bool, switch("--rerun-stale", "Train again only the runs whose code has since changed.")] = False,
    time_limit: Annotated[
        str | None, option("--time-limit", "TIME", "Stop and report after this long: seconds, or 30m, or 8h.")
    ] = None,
    json: Json = False,
    **flags: Unpack[options.TrainingFlags],
) -> None:
    """Train the missing runs, and report on the results."""
    from sweep.coordinator.session import RunOptions
    from sweep.search_spaces import durations

    limit = None if time_limit is None else durations.seconds(time_limit, "--time-limit")
    settings = RunOptions(options.placement_of(flags), "stale" if stale and not rerun else rerun, limit)
    _train(open_sweep(sweep, flags), settings, json)


@spelled_out
def confirm(
    sweep: Sweep,
    json: Json = False,
    **flags: Unpack[options.TrainingFlags],
) -> None:
    """Check the leader on fresh seeds.

    Trains the leader and the baseline of each group on seeds that took no part in choosing them. The sweep file's
    `confirm` says how many; the default is 10.
    """
    from sweep.coordinator.session import RunOptions

    settings = RunOptions(options.placement_of(flags), confirming=True)
    _train(open_sweep(sweep, flags), settings, json)


@spelled_out
def plan(
    sweep: Sweep,
    workers: Workers = None,
    json: Json = False,
    **flags: Unpack[options.SweepFlags],
) -> None:
    """Check a sweep, and show what would run.

    It trains nothing. It estimates the time once a run has finished, and warns of settings that can have no effect.
    """
    from sweep.coordinator.executors import Placement, local_workers
    from sweep.planning.advice import forecast
    from sweep.planning.probing import probe
    from sweep.planning.survey import survey

    opened = open_sweep(sweep, flags)
    findings = probe(opened, Placement().is_remote(opened))
    workers = local_workers(opened, findings, workers)
    found = forecast(opened, survey(opened), findings, workers)
    if json:
        totals = {"configs": found.configs, "runs": found.runs, "done": found.done, "warnings": found.warnings}
        groups = [
            {"name": size.plan.name, "configs": size.configs, "runs": size.runs}
            | ({"env": size.results.envs[0]} if size.results.per_env else {})
            | ({"removed": asdict(size.plan.removed)} if size.plan.removed else {})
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
        options.print_aside(f"Trained {count(trained, 'run')}." if trained else idle)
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
    lines = [f"{plan.name}: {count(found.configs, 'configuration')}, {count(found.runs, 'run')}, {found.done} done."]
    for size in found.groups:
        if len(found.groups) > 1:
            counts = f"{count(size.configs, 'configuration')}, {count(size.runs, 'run')}, {size.done} done"
            lines.append(f"  {size.results.title}: {counts}")
        lines += [f"    {size.plan.removed}"] * bool(size.plan.removed) + _rounds(size)
    if missing and (cluster := plan.definition.resources.cluster):
        lines.append(f"They would train on SLURM, in {count(cluster.jobs, 'job')} of {count(cluster.cores, 'core')}.")
    elif missing and found.seconds is not None:
        lines.append(f"The other {missing} would take about {duration(found.seconds)} on {count(workers, 'worker')}.")
    elif missing:
        lines.append(f"They would train on {count(workers, 'worker')}. The time is estimated once one has finished.")
    lines.append(f"Results folder: {plan.store.results}")
    return lines + [
        textwrap.fill(f"Warning: {text}", options.width(), subsequent_indent="  ") for text in found.warnings
    ]


def _rounds(size: "GroupSize") -> list[str]:
    lines = []
    for number, round in enumerate(size.results.rounds, 1):
        look = f", to {round.fraction:.0%} of the steps" if round.fraction < 1 else ""
        lines.append(f"    round {number}: {count(round.size, 'configuration')} × {count(round.seeds, 'seed')}{look}")
    if model := size.results.model:
        among = f" among {count(model.candidates, 'configuration')}" if model.candidates else ""
        lines.append(f"    the search spends {count(model.budget, 'run')}{among}, at most {model.parallel} at a time")
        lines += [f"    it may stop a run at {look:.0%} of the steps" for look in model.looks]
        lines.append("    it decides as it goes how many configurations to try, so their number above is an estimate")
    if (settling := size.results.settling) and not settling.verdict and settling.seeds < settling.limit:
        lines.append(f"    then settling gives the contenders up to {settling.limit} seeds; those are not counted yet")
    if confirm := size.plan.group.confirm:
        lines.append(f"    then it trains the leader and any baseline on {count(confirm, 'fresh seed')} each")
    return lines

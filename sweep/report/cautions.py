"""Every warning about a sweep's results. The terminal, the page, the JSON and `sweep.run` all show these."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from sweep.analysis.samples import runs_by_config, scales
from sweep.analysis.scores import is_of_training_episodes
from sweep.analysis.stability import ignores_seed, outline
from sweep.analysis.suspicions import equal_configs, short_runs
from sweep.model import Config, GroupResults, RunResult, SweepResults
from sweep.report.labels import Labels, printable
from sweep.report.lessons import edges
from sweep.report.numbers import count
from sweep.search_spaces.problems import first_few
from sweep.trainers.arguments import OMIT, style_of

MOST_EQUAL_SETS = 3


def all_cautions(results: SweepResults) -> list[str]:
    """Each group's warnings, under its name if there are several, and then those about the whole sweep."""
    several = len(results.groups) > 1
    titled = (f"{printable(g.title)}: " * several + text for g in results.groups for text in cautions(g, Labels(g)))
    return [*titled, *results.notices]


def cautions(group: GroupResults, labels: Labels) -> list[str]:
    """Reasons to distrust a group's scores."""
    checks = (
        _flattery,
        _ignored_seeds,
        _ignored_values,
        _short_runs,
        _steps_that_went_back,
        _lost_runs,
        _stops,
        _mixtures,
        edges,
    )
    return [text for check in checks for text in check(group, labels)]


def _flattery(group: GroupResults, labels: Labels) -> Iterator[str]:
    if group.scoring.reduce == "best":
        yield "A run's best value overstates it, most of all if it is noisy. The default, reduce: mean, does not."
    if censored := sum(r.censored for r in group.runs if r.state == "done" and r.phase == "tune"):
        yield (
            f"{count(censored, 'run')} never reached {group.scoring.threshold:g}. "
            "Each counts at its last step, which flatters it."
        )
    if is_of_training_episodes(metric := group.scoring.metric) and group.scoring.reduce == "mean":
        builtin = [outline(r, metric) for r in group.runs if r.state == "done" and r.run.trainer.traits.episode_metric]
        if uncounted := sum(not curve.counted for curve in builtin):
            yield (
                f"An earlier rl-sweep stored {metric} for {count(uncounted, 'run')} without counting the episodes, "
                "so long episodes may weigh a little too much. For exact scores, train again with --rerun."
            )


def _ignored_seeds(group: GroupResults, labels: Labels) -> Iterator[str]:
    alike = {
        labels.name(key): None
        for env in group.envs
        for key, runs in runs_by_config(group, env).items()
        if ignores_seed(runs, group.scoring.metric)
    }
    if alike:
        names = first_few(list(alike))
        yield f"Every seed of {names} gave the same curve and score: the seed may not be reaching the code."


def _ignored_values(group: GroupResults, labels: Labels) -> Iterator[str]:
    """Sets of equal configurations that differ in the same names have one cause, and get one warning."""
    configs = {config.key: config for config in group.configs}
    by_names = defaultdict(list)
    for keys in equal_configs(group):
        by_names[tuple(name for name in labels.varying if len({labels.text(k, name) for k in keys}) > 1)].append(keys)
    for names, (keys, *others) in list(by_names.items())[:MOST_EQUAL_SETS]:
        also = f", as are {count(len(others), 'more set')} of configurations" if others else ""
        values = {name: [labels.values[key].get(name) for key in keys] for name in names}
        equal = first_few([labels.name(key) for key in keys], 3)
        yield f"{equal} are equal on every seed{also}. {_likely_cause(configs[keys[0]], values)}"


def _likely_cause(config: Config, values: Mapping[str, Sequence[object]]) -> str:
    names = first_few([printable(name) for name in values], 3) if values else "what sets them apart"
    kind = config.trainer.kind
    if kind == "imported":
        return "Their rows may be copies, or what sets them apart may never have reached the code that trained them."
    if kind == "agent":
        return (
            f"So changing {names} had no effect. A value may be too large to matter, as a huge buffer is, "
            "or your environment may ignore it. `sweep plan` lists the settings that can have no effect."
        )
    if values.keys() & {"function", "command"}:
        return f"Here {names} is only a hyperparameter. To compare trainers, give each a group of its own."
    cause = f"Most likely {names} never reaches the code."
    if kind == "function":
        return f"{cause} Check that the function reads it from run.params, under that name."
    style = style_of(config.trainer.args)
    differing = [value for each in values.values() for value in each]
    if style.bools == "flag" and any(value is False for value in differing):
        return (
            f"{cause} For false no flag is passed, so an option that defaults to true stays on. "
            "Set args: {bools: negatable} to pass --no-NAME, or {bools: value} to pass --NAME=False."
        )
    if style.bools == "value" and any(value is False for value in differing):
        return f'{cause} With type=bool, argparse reads the text "False" as true. Parse the word, or set args.bools.'
    if any(isinstance(value, list | tuple) for value in differing):
        return (
            f"{cause} The script may take only a list's first item. "
            "Set args: {lists: commas} to pass --NAME=8,8, or {lists: json} to pass --NAME=[8, 8]."
        )
    if style.nulls == OMIT and any(value is None for value in differing):
        return f"{cause} For null nothing is passed, so the script's default applies. Set args.nulls to a word."
    return f"{cause} Check that the script reads the option under that name, and that nothing overwrites it."


def _short_runs(group: GroupResults, labels: Labels) -> Iterator[str]:
    if not (short := short_runs(group)):
        return
    first = min(short, key=lambda each: each.last / each.expected)
    example = f"{_name(first.result, labels)} ends at step {first.last:,.10g} of {first.expected:,.10g}"
    others = [_name(each.result, labels) for each in short if each is not first]
    example += f". So {'do' if others[1:] else 'does'} {first_few(others, 3)}" if others else ""
    cause = "The code may have stopped early with exit code 0: see `sweep logs`, mend it, and train again with --rerun."
    if not first.result.run.trainer.traits.trainable:
        cause = "Its training may have been cut short. Import its whole curve, or leave it out."
    elif len(short) == sum(result.state == "done" for result in group.runs):
        cause = "As every run does this, the code may not receive `steps`, or may count episodes or updates instead."
    yield f"A curve ends early, and is ranked as if it were whole: {example}. {cause}"


def _steps_that_went_back(group: GroupResults, labels: Labels) -> Iterator[str]:
    explanations = {
        "restarted": "The later values replace the earlier ones from that step on. To score all phases together,",
        "unordered": "The values are sorted by step. If several workers or phases each count their own steps,",
    }
    for order, explanation in explanations.items():
        if runs := [r for r in group.runs if r.score is not None and outline(r, group.scoring.metric).order == order]:
            which = f"{len(runs):,} runs, such as " * (len(runs) > 1) + _name(runs[0], labels)
            yield f"The steps went back in {which}. {explanation} log one counter that keeps rising."


def _lost_runs(group: GroupResults, labels: Labels) -> Iterator[str]:
    """Warns of runs that diverged or failed. Their configurations rank last, so a short table may not show them."""
    runs = [result for result in group.runs if result.phase == "tune"]
    if any(result.state == "done" for result in runs) and (diverged := sum(r.state == "diverged" for r in runs)):
        yield f"Diverged runs ({diverged:,}) count at the group's worst score, which flatters them."
    if failures := [result.failure for result in runs if result.failure]:
        # A change of `score` fails runs that trained well, so no `sweep run` has reported this cause.
        cause = next((f" {printable(failure.message)}" for failure in failures if failure.reason == "no score"), "")
        yield f"Failed runs ({len(failures):,}) are left out.{cause}"
    scaled = scales(group)
    if scaled and (absent := [printable(str(env)) for env in group.envs if env not in scaled]):
        yield f"The average leaves out {first_few(absent)}, where no run has a score."


def _stops(group: GroupResults, labels: Labels) -> Iterator[str]:
    if stopped := [result for result in group.runs if result.by_hand]:
        text = (
            f"Runs stopped by hand ({len(stopped):,}) are left out: {first_few([_name(r, labels) for r in stopped])}."
        )
        if len(group.configs) > 1 and any(result.phase == "tune" for result in stopped):
            text += " A configuration with a stopped run ranks below those that finished, and can't win."
        yield f"{text} `sweep stop RUN --undo` lets a run train again."


def _mixtures(group: GroupResults, labels: Labels) -> Iterator[str]:
    engines: defaultdict[str, Counter[str]] = defaultdict(Counter)
    revisions: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for result in group.runs:
        if result.outcome and result.outcome.provenance.engine:
            engines[result.run.trainer.name][result.outcome.provenance.engine] += 1
            revisions[result.run.trainer.name][str(result.outcome.provenance.revision)] += 1
    for agent in engines:
        if len(engines[agent]) > 1:
            yield (
                f"The runs of {agent} mix engines: {_tally(engines[agent], 'on')}. The engines compute the same but "
                "round differently, as another seed would. For one engine, set resources.engine and use --rerun."
            )
        if len(revisions[agent]) > 1:
            yield (
                f"The runs of {agent} mix revisions, which compute different things: "
                f"{_tally(revisions[agent], 'of revision')}. --rerun-stale trains the older ones again."
            )


def _tally(numbers: Mapping[str, int], preposition: str) -> str:
    return first_few([f"{number:,} {preposition} {name}" for name, number in sorted(numbers.items())], 4)


def _name(result: RunResult, labels: Labels) -> str:
    settings = f"{labels.name(result.config)} " if labels.varying else ""
    return f"{result.run.key[:8]} ({settings}seed={result.run.seed})"

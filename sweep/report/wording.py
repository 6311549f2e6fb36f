"""An analysis in sentences that claim no more than the seeds show."""

from collections import Counter

from sweep.analysis.estimates import ALPHA
from sweep.analysis.groups import (
    SEEDS_FOR_A_FIRM_VERDICT,
    SEEDS_FOR_A_VERDICT,
    Analysis,
    Standing,
    analyse_env,
    fresh_contrast,
)
from sweep.analysis.samples import OVERALL, SeedScores
from sweep.analysis.scores import given_score, larger_is_better
from sweep.model import GroupResults, ModelSearchStatus, Scoring, Settling
from sweep.report.labels import Labels, printable
from sweep.report.numbers import count, precision
from sweep.search_spaces.problems import first_few

MOST_ENVIRONMENTS = 3  # that a verdict goes through one by one


def verdict(group: GroupResults, analysis: Analysis, labels: Labels) -> str:
    """The answer: who leads, how sure that is, and what fresh seeds said."""
    leader = analysis.leader
    if leader is None or leader.sample.estimate is None:
        return _no_leader(analysis)
    if _is_scaled_by_itself(group, analysis.env):
        return _by_environment(group, leader, labels)
    sentences = [
        _claim(group, analysis, leader, labels, precision(analysis).estimate(leader.sample.estimate)),
        f"It {_divergence(leader.sample)}." if leader.sample.diverged else "",
        "" if group.settling else _rough(analysis),
        _passed_over(group, analysis.passed_over, labels) if analysis.passed_over else "",
        _fresh(group, analysis, leader),
    ]
    return " ".join(filter(None, sentences))


def _is_scaled_by_itself(group: GroupResults, env: str | None) -> bool:
    """Whether the scale comes from one configuration's own scores, so that its mean is near 0.5 however it did."""
    if env != OVERALL or all(name in group.scoring.normalize for name in group.envs):
        return False
    return len({r.config for r in group.runs if r.score is not None or r.state == "diverged"}) == 1


def _by_environment(group: GroupResults, leader: Standing, labels: Labels) -> str:
    if len(group.envs) <= MOST_ENVIRONMENTS:
        verdicts = (f"{printable(str(env))}: {verdict(group, analyse_env(group, env), labels)}" for env in group.envs)
        return " ".join(verdicts)
    text = f"Only one configuration has scores, so see the report for each of its {len(group.envs)} environments."
    return f"{text} It {_divergence(leader.sample)}." if leader.sample.diverged else text


def _no_leader(analysis: Analysis) -> str:
    samples = [standing.sample for standing in analysis.finalists]
    if not analysis.finished or not samples:
        where = " on every environment" if analysis.env == OVERALL else ""
        return f"No leader yet: no configuration has finished a run with a score{where}."
    ends = {"diverged": any(s.diverged for s in samples), "failed": any(s.failed for s in samples)}
    ends["was stopped by hand"] = any(s.stopped for s in samples)
    runs = "run of the finalists" if len(samples) < len(analysis.ranked) else "run"
    if any(sample.done for sample in samples) or not any(ends.values()):
        return "No leader: no configuration has a score on every environment."
    return f"No leader: every {runs} {' or '.join(end for end, seen in ends.items() if seen)}."


def _called(standing: Standing, labels: Labels, article: str = "the") -> str:
    name = labels.name(standing.key)
    return f"{article} {name}" if name == "baseline" else name


def _claim(group: GroupResults, analysis: Analysis, leader: Standing, labels: Labels, figures: str) -> str:
    name, finalists = _called(leader, labels, "The"), analysis.finalists
    others = "finalist" if len(finalists) < len(analysis.ranked) else "configuration"
    if len(analysis.compared) < len(finalists):
        others += " that was not stopped by hand"
    so_far = "" if analysis.finished else " so far"
    if len(analysis.ranked) == 1:
        return f"{'The' if analysis.finished else 'So far, the'} only configuration scores {figures}."
    if len(finalists) == 1:
        return f"{name} is the race's only finalist ({figures})."
    if analysis.winner:
        proof = "settling has ruled out" if analysis.settled else "it beats"
        return f"{name} wins ({figures}): {proof} every other {others}."
    leads = f"{name} leads{so_far} ({figures})"
    if leader.sample.stopped:
        return f"{leads}, but is no winner, since it {_stops(leader.sample)}."
    if len(analysis.compared) == 1:
        return f"{leads}, and is the only {others}."
    if group.settling and analysis.finished:
        return _without_a_winner(group.settling, analysis, labels, leads)
    if leader.sample.n == 1:
        return f"{leads}, but one seed gives no interval and no verdict."
    if tested := [_rival(rival, labels) for rival in analysis.rivals if rival.sample.n > 1]:
        return f"{leads}, but can't be told from {first_few(tested)}."
    if not analysis.finished:
        return f"{leads}; there is no verdict until every run has finished."
    if analysis.rivals:
        rivals = first_few([_called(rival, labels) for rival in analysis.rivals])
        if all(rival.sample.failed and not rival.sample.n for rival in analysis.rivals):
            return f"{leads}, but is no winner yet, because the runs of {rivals} failed."
        return f"{leads}, but {rivals} had too few results to test."
    if analysis.passed_over:
        return f"{leads}, but is no winner."
    if leader.sample.n > (fewest := _fewest_seeds(analysis)):
        return f"{leads}, but another {others} has {count(fewest, 'seed')}, and that is too few to name a winner."
    return f"{leads}, but {count(fewest, 'seed')} are too few to name a winner."


def _without_a_winner(settling: Settling, analysis: Analysis, labels: Labels, leads: str) -> str:
    """Returns the sentence for settling that has ended without a winner."""
    if analysis.settled is None:
        return f"{leads} on this environment. Settling judges only the average over all of them."
    rivals = analysis.other_contenders
    lost = [each for each in rivals if each.sample.failed and each.sample.n < SEEDS_FOR_A_VERDICT]
    tested = [_rival(each, labels) for each in rivals if each not in lost]
    best = "the best finalist" if len(analysis.finalists) < len(analysis.ranked) else "the best"
    best += " in scaled score" * (analysis.env == OVERALL)
    if analysis.settled == "close":
        return f"{leads}, and is within {settling.within:g} of {best}. It can't be told from {first_few(tested)}."
    doubts = [f"it can't be told from {first_few(tested)}"] if tested else []
    doubts += [f"{first_few([_called(each, labels) for each in lost])} had too few results to test"] if lost else []
    when = f"at the limit of {settling.limit} seeds" if settling.seeds >= settling.limit else "since runs have failed"
    text = f"{leads}, but the question is still open {when}{': ' * bool(doubts)}{', and '.join(doubts)}."
    if settling.shortfall is None or not doubts:
        return text
    return f"{text} It is within {precision(analysis).at_most(settling.shortfall)} of {best}."


def _rival(rival: Standing, labels: Labels) -> str:
    """Diverged runs count at the worst score, and that alone can keep a test from telling two apart."""
    return _called(rival, labels) + f" (which {_divergence(rival.sample)})" * rival.sample.unstable


def _divergence(sample: SeedScores) -> str:
    return f"diverged in {sample.diverged} of {count(sample.diverged + sample.done, 'run')}"


def _stops(sample: SeedScores) -> str:
    return f"had {count(sample.stopped, 'run')} stopped by hand"


def _fewest_seeds(analysis: Analysis) -> int:
    return min(standing.sample.n for standing in analysis.compared)


def _rough(analysis: Analysis) -> str:
    seeds = [standing.sample.n for standing in analysis.compared]
    rough = analysis.finished and len(seeds) > 1 and SEEDS_FOR_A_VERDICT <= min(seeds) < SEEDS_FOR_A_FIRM_VERDICT
    return "On fewer than 10 seeds this is a rough verdict." if rough else ""


def _passed_over(group: GroupResults, best: Standing, labels: Labels) -> str:
    """Why a better mean in the table doesn't lead."""
    sample = best.sample
    if sample.stopped:
        why = _stops(sample)
    elif sample.unstable:
        why = _divergence(sample)
    elif group.settling and best.key in group.settling.beaten and not best.contender:
        why = f"settling ruled it out on {count(sample.n, 'seed')}"
    elif group.settling and not sample.missing:
        why = "is behind on the seeds that it has on every environment"
    elif group.model and not sample.missing:
        why = "the model predicts a lower score for it, from its seeds, its curves and similar configurations"
    else:
        why = f"lacks {count(sample.missing, 'run')}" if sample.missing else "has not come as far in the race"
    return f"{_called(best, labels, 'The')} has a better mean, but {why}."


def _fresh(group: GroupResults, analysis: Analysis, leader: Standing) -> str:
    fresh, digits = analysis.fresh.get(leader.key), precision(analysis)
    if fresh is None or fresh.estimate is None:
        return ""
    if fresh.unstable:  # its mean is then mostly the worst score that stands in for those runs
        return f"On fresh seeds it {_divergence(fresh)}, so there is no figure to quote."
    flaws = {"diverged": fresh.diverged, "failed": fresh.failed, "still to finish": fresh.pending}
    flaws["stopped by hand"] = fresh.stopped
    details = [f"95% interval {digits.interval(fresh.estimate.interval)}"] if fresh.estimate.interval else []
    details += [f"{number} {flaw}" for flaw, number in flaws.items() if number]
    aside = f" ({', '.join(details)})" if details else ""
    text = f"On {count(fresh.n, 'fresh seed')} it scores {digits.number(fresh.mean)}{aside}"
    text += "." if fresh.pending else ": quote this figure."
    contrast = fresh_contrast(analysis, group.baseline)
    if contrast is None:  # too few seeds for a test
        baseline = analysis.fresh.get(group.baseline) if group.baseline and group.baseline != leader.key else None
        if baseline is None or baseline.estimate is None or baseline.unstable:
            return text
        return f"{text} The baseline scores {digits.number(baseline.mean)} on {count(baseline.n, 'fresh seed')}."
    gap = f"{digits.number(contrast.difference, '+')}, 95% interval {digits.interval(contrast.ci, '+')}"
    if contrast.p >= ALPHA:
        return f"{text} There it can't be told from the baseline ({gap})."
    better = (contrast.difference > 0) == larger_is_better(group.scoring)
    return f"{text} There it is {'ahead of' if better else 'behind'} the baseline ({gap})."


def score_name(scoring: Scoring, env: str | None) -> str:
    """Short enough for an axis."""
    metric = printable(scoring.metric)
    if env == OVERALL:
        return "scaled score"
    if scoring.reduce == "steps_to":
        return f"steps until {metric} reaches {scoring.threshold:g}"
    if scoring.reduce == "best":
        return f"best {metric}"
    return f"mean {metric}" if scoring.window == 1 else f"final {metric}"


def score_meaning(group: GroupResults, env: str | None) -> str:
    scoring = group.scoring
    what = score_name(scoring, None)
    if scoring.reduce == "mean":
        span = "the whole run" if scoring.window == 1 else f"the last {scoring.window * 100:g}% of steps"
        done = [result.outcome for result in group.runs if result.outcome and result.state == "done"]
        given = bool(done) and all(given_score(outcome, scoring) is not None for outcome in done)
        what = "the number that each run gave" if given else f"mean {printable(scoring.metric)} over {span}"
    if env == OVERALL:
        given_scales = [name in scoring.normalize for name in group.envs]
        by = ["score.normalize"] * any(given_scales) + ["its 5th and 95th percentiles"] * (not all(given_scales))
        what += f", averaged over {len(group.envs)} environments, each scaled by {' or '.join(by)}"
    elif env is not None:
        what += f" on {printable(env)}"
    text = f"Score: {what}; {'higher' if larger_is_better(scoring) else 'lower'} is better."
    if _is_scaled_by_itself(group, env):
        return f"{text} With scores from one configuration, that scale can't show how well it does."
    return text


def interval_note(group: GroupResults, analysis: Analysis) -> str:
    """Warns that intervals may be too narrow, if too few configurations show how far a seed can fall."""
    sampled = sum(standing.sample.n > 1 for standing in analysis.ranked)
    if group.t_intervals:
        return "Intervals are Student's t." if sampled else ""
    few = {1: "one configuration has", 2: "two configurations have"}.get(sampled)
    return f"Only {few} several seeds, so an interval may miss a rare failure." if few else ""


def race_plan(group: GroupResults) -> str:
    """The rounds on one line, or nothing if there is no race."""
    if group.model:
        return _model_plan(group, group.model)
    stages = [
        f"{len(stage.entrants) or stage.size} × {count(stage.seeds, 'seed')}"
        + (f" to {stage.fraction:.0%} of the steps" if stage.fraction < 1 else "")
        for stage in group.rounds
    ]
    return f"Race: {' → '.join(stages)}." if len(stages) > 1 else ""


def _model_plan(group: GroupResults, model: ModelSearchStatus) -> str:
    seeds = Counter(r.config for r in group.runs if r.phase == "tune" and r.run.env == group.envs[0])
    tried = f"{len(seeds)} of {count(model.candidates, 'configuration')}" if model.candidates else ""
    stopped = len({r.config for r in group.runs if r.state == "stopped" and not r.by_hand})
    why = " An eliminated one can't lead, since a good mean on few seeds is often luck." if group.eliminated else ""
    return (
        f"Search: on a budget of {count(model.budget, 'run')}, the model has tried "
        f"{tried or count(len(seeds), 'configuration')}{f' and stopped {stopped} early' * bool(stopped)}. "
        f"It gave extra seeds to {sum(number > 1 for number in seeds.values())} of them.{why}"
    )


def flags(group: GroupResults, analysis: Analysis, standing: Standing) -> list[str]:
    """A configuration's place in the verdict, then what is wrong with its runs."""
    sample, found = standing.sample, []
    if standing is analysis.leader and len(analysis.ranked) > 1:
        found.append("winner" if analysis.winner else "leader")
    elif standing.eliminated:
        found.append("eliminated" if group.model else f"out in round {group.eliminated[standing.key] + 1}")
    elif standing.contender and sample.n > 1 and not analysis.winner and len(analysis.ranked) > 1:
        found.append("contender")
    if standing.key == group.baseline and len(analysis.ranked) > 1:
        found.append("baseline")
    if sample.early is not None and sample.estimate is None:
        found.append(f"{precision(analysis).number(sample.early)} at the early look")
    flaws = {"diverged": sample.diverged, "failed": sample.failed, "to finish": sample.pending}
    flaws |= {"stopped by hand": sample.stopped, "never reached it": sample.censored}
    return found + [f"{number} {flaw}" for flaw, number in flaws.items() if number]

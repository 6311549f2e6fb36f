"""Where a group stands: the decisions that its strategy has made, and the runs that they want."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

from sweep.analysis.scores import REVISION
from sweep.model import FIRST_FRESH_SEED, GroupResults
from sweep.planning import settling
from sweep.planning.groups import GroupPlan
from sweep.planning.outcomes import KnownRuns
from sweep.state.runs import WantedRun
from sweep.storage.decisions import Epoch, Log, proposals_in
from sweep.strategies.base import Decision, Outlook, Request, SeedScore, Strategy, Wait, furthest
from sweep.strategies.grid import confirmation

FRESH_BLOCK = 16  # stored fresh seeds are looked for in blocks, since an interruption leaves gaps

Reader = Callable[[Sequence[WantedRun]], SeedScore | None]  # what a strategy sees of a request's runs, once they end


@dataclass(frozen=True)
class Course:
    group: GroupPlan
    log: Log  # with any new decisions, which must be stored before their runs start
    wanted: Sequence[WantedRun]
    outlook: Outlook
    awaited: Sequence[WantedRun] | None  # the runs that the next decision needs, or None if there is none to make
    settling_log: Log = ()  # likewise with any new decisions

    def is_over(self, known: KnownRuns) -> bool:
        return self.awaited is None and all(known.has_ended(self.group, wanted) for wanted in self.wanted)

    def results(self, known: KnownRuns, running: frozenset[str] = frozenset()) -> GroupResults:
        group, outlook = self.group, self.outlook
        keys = dict.fromkeys(wanted.config for wanted in self.wanted)
        return GroupResults(
            name=group.name,
            envs=group.group.envs,
            configs=tuple(group.entries[key].config for key in keys),
            runs=tuple(known.result(group, wanted, running) for wanted in self.wanted),
            scoring=group.scoring,
            per_env=group.group.per_env,
            adaptive=group.is_adaptive,
            baseline=group.baseline.config.key if group.baseline and group.baseline.config.key in keys else None,
            space=group.space,
            rounds=outlook.rounds,
            eliminated=outlook.eliminated,
            model=outlook.model,
            settling=outlook.settling,
            configs_to_come=outlook.configs_to_come,
            runs_to_come=outlook.requests_to_come * len(group.group.envs),
        )


def as_logged(group: GroupPlan, log: Log, known: KnownRuns) -> Course:
    """Returns the course as the last `sweep run` left it, for commands that train nothing. It proposes nothing new."""
    scoring, revision = (log[-1].scoring, log[-1].revision) if log else (group.scoring, REVISION)
    return _chart(group, log, known, Epoch(group.settings, scoring, revision), may_propose=False)


def decided(group: GroupPlan, log: Log, known: KnownRuns, may_propose: bool = True) -> Course:
    """Returns the course under the current `score`, with every new decision that the results allow."""
    return _chart(group, log, known, Epoch(group.settings, group.scoring, REVISION), may_propose)


def with_settling(course: Course, logs: Mapping[str, Log], known: KnownRuns) -> Course:
    """Adds the runs that the group's `settle` asks for. Settling begins only when a search or a race has ended."""
    group = course.group
    if (start := settling.start_of(group)) is None:
        return course
    if (group.group.search or group.group.race) and not course.is_over(known):
        return replace(course, outlook=replace(course.outlook, settling=start))
    strategy = settling.strategy_for(group, course.results(known), start)
    if len(strategy.configs) < 2:
        return course
    _, log, decisions, wait = _carry_on(
        group,
        logs.get(group.settling_scope, ()),
        known,
        Epoch(settling.settings_of(strategy), group.scoring, REVISION),
        lambda _: strategy,
        lambda runs: known.score_by_env(group, runs),
    )
    # A finalist's run that was stopped at an early look is now wanted in full.
    wanted = {each.run.key: each for each in (*course.wanted, *_wanted(group, known, furthest(decisions)))}
    place = {config: index for index, config in enumerate(dict.fromkeys(each.config for each in course.wanted))}
    return replace(
        course,
        wanted=sorted(wanted.values(), key=lambda each: place[each.config]),
        outlook=replace(course.outlook, settling=strategy.outlook(decisions).settling),
        awaited=_wanted(group, known, wait.requests) if wait else None,
        settling_log=log,
    )


def with_fresh_seeds(
    course: Course, known: KnownRuns, seeds: int, running: frozenset[str] = frozenset(), leader_seeds: int = 0
) -> Course:
    """Adds the fresh seeds that are already stored. Once tuning is over, it also asks for the first `seeds` of them.

    The leader also gets the first `leader_seeds`. Pass those only for a course that is over.
    """
    group = course.group
    strategy = confirmation(course.results(known), seeds if seeds and course.is_over(known) else 0)
    asked = _wanted(group, known, furthest(_decisions(strategy, (), group, known, None)[0]))
    more = range(FIRST_FRESH_SEED, FIRST_FRESH_SEED + leader_seeds)
    asked += _wanted(group, known, (Request(config, seed) for config in strategy.configs[:1] for seed in more))
    stored = [wanted for config in strategy.configs for wanted in _stored_fresh(group, config, known, running)]
    order = {config: index for index, config in enumerate(strategy.configs)}
    fresh = sorted({w.run.key: w for w in asked + stored}.values(), key=lambda w: (order[w.config], w.run.seed))
    return replace(course, wanted=[*course.wanted, *fresh])


def changed_promotions(group: GroupPlan, log: Log, known: KnownRuns) -> str | None:
    """Returns a warning if the current scores would promote other configurations than the last `sweep run` did."""
    if not log or (log[-1].scoring, log[-1].revision) == (group.scoring, REVISION):
        return None
    then, now = as_logged(group, log, known), decided(group, log, known, may_propose=False)
    cause = "The change of `score`" if log[-1].revision == REVISION else "A correction to how scores are worked out"
    if now.outlook.model:
        return f"{cause} has the model choose its finalists again in the group {group.name}."
    pairs = enumerate(zip(then.outlook.rounds, now.outlook.rounds, strict=False), 1)
    changed = [n for n, (old, new) in pairs if old.entrants and new.entrants and {*old.entrants} != {*new.entrants}]
    return f"{cause} changes who is promoted to round {changed[0]} in the group {group.name}." if changed else None


def _chart(group: GroupPlan, log: Log, known: KnownRuns, epoch: Epoch, may_propose: bool) -> Course:
    budget = (group.group.search.budget,) if group.group.search else ()
    epoch = replace(epoch, budgets=tuple(dict.fromkeys((log[-1].budgets if log else ()) + budget)))
    strategy, log, decisions, wait = _carry_on(
        group,
        log,
        known,
        epoch,
        lambda past: group.strategy(**_history(past, epoch), may_propose=may_propose, barred=known.stopped_configs),
        lambda runs: known.score(group, runs, epoch.scoring, epoch.revision),
    )
    wanted = _wanted(group, known, furthest(decisions))
    return Course(
        group, log, wanted, strategy.outlook(decisions), _wanted(group, known, wait.requests) if wait else None
    )


def _carry_on(
    group: GroupPlan, log: Log, known: KnownRuns, epoch: Epoch, strategy_after: Callable[[Log], Strategy], read: Reader
) -> tuple[Strategy, Log, tuple[Decision, ...], Wait | None]:
    """Replays the last epoch of the log if it is still valid, or opens a new one. Then asks for further decisions."""
    replayed = _replay(group, log[-1], known, read) if log and replace(log[-1], decisions=()) == epoch else None
    earlier, (logged, awaited) = log[:-1] if replayed else log, replayed or ((), ())
    strategy = strategy_after(earlier)
    decisions, wait = (logged, Wait(awaited)) if awaited else _decisions(strategy, logged, group, known, read)
    if strategy.learns and not awaited:
        log = (*earlier, replace(epoch, decisions=decisions))
    return strategy, log, decisions, wait


def _history(earlier: Log, epoch: Epoch) -> dict[str, object]:
    """Returns what a strategy may know of earlier epochs, as fields of `SearchSetup`.

    If the file is unchanged, only a changed result can have begun this epoch, so that counts as `rescored` too.
    """
    last = earlier[-1] if earlier else epoch
    return {
        "earlier_budgets": epoch.budgets,
        "earlier_proposals": proposals_in(earlier),
        "earlier_epochs": [each.decisions for each in earlier],
        "rescored": last.settings == epoch.settings or (last.scoring, last.revision) != (epoch.scoring, epoch.revision),
    }


def _replay(
    group: GroupPlan, epoch: Epoch, known: KnownRuns, read: Reader
) -> tuple[tuple[Decision, ...], tuple[Request, ...]] | None:
    """The decisions that still hold, and the requests to wait for. None if a result is not what a decision saw.

    If a decision saw a run that must train again, the replay stops before that decision, and waits for the run.
    """
    for index, decision in enumerate(epoch.decisions):
        now = _scores(group, known, [request for request, _ in decision.saw], read)
        if missing := tuple(request for request, _ in decision.saw if request not in now):
            return epoch.decisions[:index], missing
        if now != dict(decision.saw) or any(group.key_of(values) != key for key, values in decision.entrants.items()):
            return None
    return epoch.decisions, ()


def _decisions(
    strategy: Strategy, log: tuple[Decision, ...], group: GroupPlan, known: KnownRuns, read: Reader | None
) -> tuple[tuple[Decision, ...], Wait | None]:
    """Asks the strategy until it waits or is done."""
    results: dict[Request, SeedScore] = {}
    while True:
        if read and strategy.learns:
            results |= _scores(group, known, [r for each in log for r in each.requests if r not in results], read)
        if not isinstance(answer := strategy.decide(log, results), Decision):
            return log, answer
        log += (answer,)


def _scores(group: GroupPlan, known: KnownRuns, requests: Sequence[Request], read: Reader) -> dict[Request, SeedScore]:
    _wanted(group, known, requests)
    found = {request: read(group.runs_of(request)) for request in requests}
    return {request: score for request, score in found.items() if score is not None}


def _wanted(group: GroupPlan, known: KnownRuns, requests: Iterable[Request]) -> list[WantedRun]:
    """Returns the runs of the requests, and loads their outcomes in one query."""
    wanted = [each for request in requests for each in group.runs_of(request)]
    known.load(each.run for each in wanted)
    return wanted


def _stored_fresh(group: GroupPlan, config: str, known: KnownRuns, running: frozenset[str]) -> Iterator[WantedRun]:
    for first in count(FIRST_FRESH_SEED, FRESH_BLOCK):
        block = _wanted(group, known, (Request(config, seed) for seed in range(first, first + FRESH_BLOCK)))
        if not (stored := [each for each in block if known.outcome(each.run) or each.run.key in running]):
            return
        yield from stored

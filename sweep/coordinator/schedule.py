"""The runs that this command still has to train. It asks each group's strategy, and logs every decision."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial

from sweep.analysis.looks import looks_of
from sweep.model import Failure, Outcome, RunResult, SweepResults
from sweep.planning import course as courses
from sweep.planning import settling
from sweep.planning.course import Course
from sweep.planning.groups import GroupPlan
from sweep.planning.outcomes import KnownRuns
from sweep.planning.plan import Plan
from sweep.planning.probing import base_task
from sweep.planning.survey import gather
from sweep.search_spaces.problems import Refused
from sweep.state.runs import Rerun, WantedRun, lineage, result_of
from sweep.storage import stops
from sweep.trainers.provenance import checkout_of
from sweep.trainers.task import Task

CONFIRM_SEEDS = 10


class Schedule:
    def __init__(
        self, plan: Plan, rerun: Rerun | None, confirming: bool, leader_seeds: Mapping[str, int] | None = None
    ) -> None:
        """Nothing is proposed or stored until `advance`. Raises `Refused` if there is no leader to confirm yet.

        `leader_seeds` maps a group's name to the number of fresh seeds for its leader. Other groups use `confirm`.
        """
        self.tasks: dict[str, Task] = {}  # handed out, and not yet ended
        self.trained: set[str] = set()
        self.failures: dict[str, RunResult] = {}  # runs that failed in this command, even if an older result is kept
        self._plan, self._confirming, self._leader_seeds = plan, confirming, leader_seeds or {}
        self._known = KnownRuns(plan, ("confirm",) if confirming else ("tune", "confirm"), rerun)
        self._logs = plan.store.logs(plan.name)
        self._members, self._joined = plan.store.members(plan.name), dict[str, str]()
        self._checkout = cache(lambda: checkout_of(plan.definition.here))
        self._users: defaultdict[str, dict[GroupPlan, WantedRun]] = defaultdict(dict)  # the groups that need each task
        # The tasks that each unfinished group waits for. A group decides again when its set is empty.
        self._awaited: dict[GroupPlan, set[str]] = {group: set() for group in plan.groups}
        unsettled = settling.is_left_out(plan, self._logs)
        if unsettled and confirming:
            raise Refused(
                f"{settling.LEFT_OUT} The fresh seeds might then go to another leader. Add --settle, or else drop "
                f"settling first: sweep run {plan.reference}"
            )
        for group in plan.groups if confirming else ():
            tuning = courses.as_logged(group, self._logs.get(group.scope, ()), self._known)
            if not courses.with_settling(tuning, self._logs, self._known).is_over(self._known):
                cure = f"Finish it first: sweep run {plan.reference}"
                raise Refused(f"The group {group.name} has runs left to train, so it has no leader yet. {cure}")
        self._courses = {group: self._course_of(group, may_propose=False) for group in plan.groups}
        changes = (courses.changed_promotions(g, self._logs.get(g.scope, ()), self._known) for g in plan.groups)
        goes_on = "The race goes on, and every run stays stored."
        self.notices = [f"{text} {goes_on}" for text in changes if text and not confirming]
        if unsettled:
            self.notices.append(f"{settling.LEFT_OUT} They stay stored. To include them, add --settle.")

    @property
    def has_work(self) -> bool:
        return any(course.awaited is not None or self._owed(course) for course in self._courses.values())

    @property
    def stopped(self) -> list[str]:
        """The keys of the runs that `sweep stop` has stopped."""
        return [each.run.key for c in self._courses.values() for each in c.wanted if self._known.is_stopped(each)]

    @property
    def only_retries(self) -> bool:
        """Whether some run has succeeded, and only failed runs are left. If so, the backlog never gives up."""
        tuning = [(c.group, w) for c in self._courses.values() for w in c.wanted if w.run.phase == "tune"]
        states = {self._known.result(*each).state for each in tuning if not self._known.duty(*each)} - {"failed"}
        return bool(states) and all(self._known.result(*each).state != "pending" for each in tuning)

    @property
    def remaining(self) -> int:
        """The runs handed out, and those that later decisions will ask for."""
        to_come = (course.outlook.requests_to_come * len(group.group.envs) for group, course in self._courses.items())
        return len(self.tasks) + sum(to_come)

    def advance(self) -> list[Task]:
        """Logs the decisions of the groups that can decide now, and returns their tasks, with retries last."""
        tasks = [task for group, keys in list(self._awaited.items()) if not keys for task in self._decide(group)]
        return sorted(tasks, key=lambda t: (old := self._known.outcome(t.run)) is not None and old.end == "failed")

    def record(self, key: str, outcome: Outcome | None) -> Failure | None:
        """Records a run's outcome, or None if it was withdrawn. Returns the failure, if it failed or has no score."""
        task, failure = self.tasks.pop(key), None
        if outcome is not None:
            # A run that died with its worker has no looks in its outcome, so they are put back.
            lost = outcome.end == "failed" and not outcome.looks
            self._known.add(task.run, replace(outcome, looks=task.looks) if lost else outcome)
        for group, wanted in self._users.pop(key).items():
            self._awaited.get(group, set()).discard(key)
            if outcome is None or (wanted.run.key != key and outcome.end == "finished"):
                self._awaited[group] = set()  # ask the strategy again: it was withdrawn, or was only a parent
                continue
            self._known.tried[wanted.run.key] = task.stop_at if task.stop_at and outcome.end == "stopped" else math.inf
            read = outcome if outcome.end == "failed" else self._known.outcome(task.run, group.source)
            if (result := result_of(replace(wanted, run=task.run), read, group.scoring)).failure:
                self.failures[wanted.run.key], self._known.tried[wanted.run.key] = result, math.inf
                failure = result.failure
        if outcome and not failure:
            self.trained.add(key)
        return failure

    def read_stops(self) -> set[str]:
        """Takes note of what `sweep stop` has done meanwhile, and returns the keys of the tasks to withdraw."""
        if (now := stops.read(self._plan.store.results)) == self._known.stops:
            return set()
        self._known.stops, self._awaited = now, {group: set() for group in self._plan.groups}
        return {key for key, users in self._users.items() if all(map(self._known.is_stopped, users.values()))}

    def save(self) -> None:
        if self._known.unsaved or self._joined:
            plan, scorings = self._plan, [group.scoring for group in self._plan.groups]
            self._known.saved(plan.store.record(plan.name, self._known.unsaved.values(), self._joined, scorings))
            self._joined = {}

    def results(self, running: frozenset[str] = frozenset()) -> SweepResults:
        groups = [course.results(self._known, running) for course in self._courses.values()]
        return gather(self._plan, groups, self.notices)

    def _course_of(self, group: GroupPlan, may_propose: bool) -> Course:
        log, known = self._logs.get(group.scope, ()), self._known
        tune = courses.as_logged if self._confirming else partial(courses.decided, may_propose=may_propose)
        course = courses.with_settling(tune(group, log, known), self._logs, known)
        seeds = group.group.confirm or (CONFIRM_SEEDS if self._confirming and not self._leader_seeds else 0)
        return courses.with_fresh_seeds(course, known, seeds, leader_seeds=self._leader_seeds.get(group.name, 0))

    def _decide(self, group: GroupPlan) -> Iterator[Task]:
        """Asks the group's strategy, writes its decisions to the log, and then yields the new tasks."""
        course = self._courses[group] = self._course_of(group, may_propose=True)
        for scope, log in ((group.scope, course.log), (group.settling_scope, course.settling_log)):
            if log and not self._confirming:
                self._plan.store.save_log(self._plan.name, scope, log)
                self._logs[scope] = log
        for wanted in course.wanted:
            self._joined |= {run.key: wanted.config for run in lineage(wanted.run) if run.key not in self._members}
        self._members |= self._joined
        owed = self._owed(course)
        for wanted in owed:
            task = self._task(group, wanted)
            self._users[task.run.key][group] = wanted
            if self.tasks.setdefault(task.run.key, task) is task:
                yield task
        needed = [wanted for wanted in course.awaited or () if self._known.duty(group, wanted)] or owed
        self._awaited[group] = {self._known.next_part(wanted.run).key for wanted in needed}
        if not needed:
            del self._awaited[group]

    def _owed(self, course: Course) -> list[WantedRun]:
        return [wanted for wanted in course.wanted if self._known.duty(course.group, wanted)]

    def _task(self, group: GroupPlan, wanted: WantedRun) -> Task:
        """Returns the task that trains the run, or its parent if that must finish first."""
        run, duty = self._known.next_part(wanted.run), self._known.duty(group, wanted)
        task, known = replace(base_task(self._plan, group, run), checkout=self._checkout()), self._known.outcome(run)
        if run is not wanted.run or duty is None:
            return task
        finished = known is not None and known.is_final  # a finished run is rerun in full, without an early look
        task = replace(task, generation=duty.generation, stop_at=None if finished else wanted.stop_at)
        if known is None or task.replaces(known):
            return task
        return replace(task, looks=looks_of(self._known.outcome(run, group.source), task.metric))

"""The checks that need the user's code or an environment, made in throwaway processes."""

import contextlib
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from sweep.agents.catalog import AGENTS
from sweep.execution.cards import why_no_card
from sweep.execution.slot import Slot
from sweep.model import Failure, Run, Trainer
from sweep.planning.groups import GroupPlan
from sweep.planning.plan import Plan
from sweep.search_spaces.problems import Problem, Refused, problem_at
from sweep.trainers import builtin, imports
from sweep.trainers.agent_trials import UNSEEN_CARD_STACK, AgentTrials, representatives
from sweep.trainers.task import Imports, Task


@dataclass
class Findings:
    problems: list[Problem] = field(default_factory=list)
    imports: dict[str, Imports] = field(default_factory=dict)  # by the function's reference
    memory: dict[str, int] = field(default_factory=dict)  # by group: the bytes of its largest replay
    agents: AgentTrials = field(default_factory=AgentTrials)

    def inform(self, task: Task) -> Task:
        """Returns the task with the libraries that its slot can preload, and the kind of stack that it may join."""
        if task.run.trainer.name in self.imports:
            return replace(task, imports=self.imports[task.run.trainer.name])
        return self.agents.inform(task) if task.source is None else task

    def tasks_per_device(self, plan: Plan) -> int:
        """How many runs or stacks share a card. On a CPU, each has cores of its own."""
        resources = plan.definition.resources
        if resources.device == "cpu":
            return 1
        only_agents = all(group.group.builtin for group in plan.groups)
        return resources.runs_per_gpu or (self.agents.stacks_per_card if only_agents else 1)


def refuse_if_faulty(plan: Plan) -> None:
    """If the file has any problem, look for the rest too, so that the user hears of them all at once."""
    if plan.problems:
        raise Refused([*plan.problems, *_probe(plan, gpus=False).problems])


def probe(plan: Plan, remote: bool) -> Findings:
    """Tries the sweep's code and environments. With `remote` workers, this machine's GPUs are not checked."""
    missing = [] if remote else list(_missing_gpus(plan))
    findings = _probe(plan, gpus=not remote and not missing)
    if missing or findings.problems:
        raise Refused([*missing, *findings.problems])
    return findings


def base_task(plan: Plan, group: GroupPlan, run: Run) -> Task:
    resources = group.group.resources
    return Task(
        run,
        plan.store.results,
        plan.folder_of_code(run),
        threads=resources.threads,
        timeout=resources.timeout,
        retries=resources.retries,
        device=resources.device,
        engine=resources.engine,
        source=group.source,
        metric=group.scoring.metric,
        shipped=plan.shipped.get(run.trainer.name),
        stack_size=resources.stack or (UNSEEN_CARD_STACK if resources.device.startswith("cuda") else 1),
        end_state_bytes=resources.end_state_mb * 10**6,
    )


def _probe(plan: Plan, gpus: bool) -> Findings:
    findings = Findings()
    with contextlib.closing(Slot()) as slot:
        for reference, group in {group.group.function: group for group in reversed(plan.groups)}.items():
            if reference is not None:
                _probe_function(plan, group, reference, slot, findings)
        _probe_agents(plan, slot, findings, gpus)
    return findings


def _missing_gpus(plan: Plan) -> Iterator[Problem]:
    for group in (group.group for group in plan.groups):
        if reason := why_no_card(group.resources.device):
            yield problem_at(group.place("resources", "device"), reason)


def _probe_function(plan: Plan, group: GroupPlan, reference: str, slot: Slot, findings: Findings) -> None:
    task = base_task(plan, group, Run(Trainer("function", reference), {}, {}, None, 0, None))
    place = group.group.place("function")
    if task.shipped is None and (reference.startswith("__main__:") or "<locals>" in reference):
        findings.problems.append(problem_at(place, f"{reference} was given in Python. Pass it to sweep.run again."))
        return
    answer = slot.ask(partial(imports.discover, reference, task.here, task.shipped), task)
    if isinstance(answer, Failure):
        trace = f"\n{textwrap.indent(answer.tail, '    ')}" if "\n" in answer.tail else ""
        findings.problems.append(problem_at(place, f"{reference} can't be imported: {answer.message}{trace}"))
    else:
        findings.imports[reference] = answer


def _probe_agents(plan: Plan, slot: Slot, findings: Findings, gpus: bool) -> None:
    cases = {group: representatives(agent_tasks(plan, group)) for group in plan.groups if group.group.builtin}
    tasks = {
        name: task if gpus else replace(task, device="cpu") for each in cases.values() for name, task in each.items()
    }
    answers = slot.ask(partial(builtin.probe, tasks), next(iter(tasks.values()))) if tasks else {}
    for group, name, task in ((each, *case) for each in cases for case in cases[each].items()):
        written = group.group
        if isinstance(answers, Failure):
            message = f"An environment could not be tried: {answers.message}\n{answers.tail}".strip()
            findings.problems.append(Problem(written.place("env"), message))
            continue
        found = answers[name] if tasks[name] == task else replace(answers[name], engine=None)
        findings.agents.add(task, found, written.resources.stack, written.resources.runs_per_gpu)
        findings.memory[group.name] = max(found.memory_bytes, findings.memory.get(group.name, 0))
        if found.problem:
            index = [written.envs.index(task.run.env)] if len(written.envs) > 1 else []
            findings.problems.append(Problem(written.place("env", *index), found.problem))


def agent_tasks(plan: Plan, group: GroupPlan) -> list[Task]:
    runs = [run for entry in group.samples for run in entry.runs.values()] or _default_runs(group)
    return [base_task(plan, group, run) for run in runs if run.env and run.steps]


def _default_runs(group: GroupPlan) -> Iterator[Run]:
    """Returns runs with default values, so that the environments are checked even if no configuration is valid."""
    options = {
        name: value for name, value in group.group.params.items() if name == "continuous_actions" and value is True
    }
    for agent in group.agents or [str(group.group.agent)]:
        name = agent if agent in AGENTS and agent != "bc" else "random"
        for env in group.group.envs:
            yield Run(Trainer("agent", name), options, {}, env, 0, group.group.steps or 1)

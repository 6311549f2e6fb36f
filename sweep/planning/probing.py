"""The checks that need the user's code or an environment, made in throwaway processes."""

import contextlib
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from sweep.agents.catalog import AGENTS
from sweep.agents.environments.options import EnvOptions
from sweep.execution.resources import visible_gpus
from sweep.execution.slot import Slot
from sweep.model import Failure, Run, Trainer, digest
from sweep.planning.groups import GroupPlan
from sweep.planning.plan import Plan
from sweep.search_spaces.problems import Problem, Refused, problem_at
from sweep.trainers import builtin, imports
from sweep.trainers.task import Imports, Task


@dataclass
class Findings:
    problems: list[Problem] = field(default_factory=list)
    imports: dict[str, Imports] = field(default_factory=dict)  # by the function's reference
    memory: dict[str, int] = field(default_factory=dict)  # by group: the bytes of its largest replay
    engines: dict[str, str | None] = field(default_factory=dict)  # by the kind of run

    def inform(self, task: Task) -> Task:
        """The task, with what its slot can load ahead of it."""
        if task.run.trainer.kind == "agent":
            return replace(task, likely_engine=self.engines.get(_kind(task.run, task.engine, task.device)))
        return replace(task, imports=self.imports.get(task.run.trainer.name, Imports()))


def refuse_if_faulty(plan: Plan) -> None:
    """If the file has any problem, look for the rest too, so that the user hears of them all at once."""
    if plan.problems:
        raise Refused([*plan.problems, *_probe(plan, gpus=False).problems])


def probe(plan: Plan, remote: bool) -> Findings:
    """For `remote` workers, this machine's GPUs are beside the point."""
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
        plan.definition.here,
        threads=resources.threads,
        timeout=resources.timeout,
        retries=resources.retries,
        device=resources.device,
        engine=resources.engine,
        source=group.source,
        metric=group.scoring.metric,
        shipped=plan.shipped.get(run.trainer.name),
    )


def _probe(plan: Plan, gpus: bool) -> Findings:
    findings = Findings()
    with contextlib.closing(Slot()) as slot:
        for reference, group in {group.group.function: group for group in reversed(plan.groups)}.items():
            if reference is not None:
                _probe_function(plan, group, reference, slot, findings)
        _probe_environments(plan, slot, findings, gpus)
    return findings


def _missing_gpus(plan: Plan) -> Iterator[Problem]:
    for group in (group.group for group in plan.groups):
        if group.resources.device == "cuda" and not visible_gpus():
            cure = "Check nvidia-smi and CUDA_VISIBLE_DEVICES, or set it to cpu."
            yield problem_at(group.place("resources", "device"), f"is cuda, but no GPU is visible. {cure}")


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


def _probe_environments(plan: Plan, slot: Slot, findings: Findings, gpus: bool) -> None:
    cases = [(group, kind, run) for group in plan.groups if group.group.builtin for kind, run in _kinds_of_run(group)]
    tasks = {kind: base_task(plan, group, run) for group, kind, run in cases}
    if not tasks:
        return
    if not gpus:
        tasks = {kind: replace(task, device="cpu") for kind, task in tasks.items()}
    answers = slot.ask(partial(builtin.probe, tasks), next(iter(tasks.values())))
    for group, kind, run in cases:
        envs = group.group.envs
        place = group.group.place("env", envs.index(run.env)) if len(envs) > 1 else group.group.place("env")
        if isinstance(answers, Failure):
            message = f"An environment could not be tried: {answers.message}\n{answers.tail}".strip()
            findings.problems.append(Problem(group.group.place("env"), message))
            continue
        problem, memory, engine = answers[kind][:3]
        if tasks[kind].device == group.group.resources.device:
            findings.engines[kind.partition("/")[0]] = engine
        findings.memory[group.name] = max(memory, findings.memory.get(group.name, 0))
        if problem:
            findings.problems.append(Problem(place, problem))


def _kinds_of_run(group: GroupPlan) -> Iterator[tuple[str, Run]]:
    """One run for each way in which an agent meets an environment: the one with the largest replay."""
    runs = [run for entry in group.samples for run in entry.runs.values()] or list(_default_runs(group))
    resources = group.group.resources
    largest = {}
    for run in sorted(runs, key=_replay_size):
        if run.env and run.steps:
            largest[_kind(run, resources.engine, resources.device)] = run
    return ((f"{kind}/{_replay_size(run)}", run) for kind, run in largest.items())


def _kind(run: Run, engine: str, device: str) -> str:
    options = {name: run.params.get(name) for name in (*EnvOptions.model_fields, "teacher")}
    return digest([run.trainer.name, run.env, options, engine, device])


def _replay_size(run: Run) -> int:
    return int(min(run.params.get("buffer_size", 0), run.steps or 0))


def _default_runs(group: GroupPlan) -> Iterator[Run]:
    """Where no configuration is valid, the environments can still be checked."""
    options = {
        name: value for name, value in group.group.params.items() if name == "continuous_actions" and value is True
    }
    for agent in group.agents or [str(group.group.agent)]:
        name = agent if agent in AGENTS and agent != "bc" else "random"
        for env in group.group.envs:
            yield Run(Trainer("agent", name), options, {}, env, 0, group.group.steps or 1)

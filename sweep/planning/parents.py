"""`continue_from`: finds the run that each of a group's runs goes on from."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePath

from sweep.model import Run, digest
from sweep.planning.groups import GroupPlan
from sweep.search_spaces.problems import Problem, problem_at, shown


def attach(group: GroupPlan, parents: Iterable[Run]) -> Iterator[Problem]:
    """Gives each of the group's runs its parent. Of several that fit, the last is taken."""
    by_identity = {_identity(run): run for run in parents}
    place, name = group.group.place("continue_from"), group.group.continue_from
    if group.group.search:
        cure = f"To continue its best, write them as a file: sweep best {name} --top 3 --output longer.yaml"
        yield problem_at(place, f"can't be used with search, which proposes new configurations. {cure}")
    for key, entry in group.entries.items():
        runs = {env: replace(run, parent=by_identity.get(_identity(run))) for env, run in entry.runs.items()}
        group.entries[key] = replace(entry, runs=runs)
        for run in runs.values():
            if run.parent is None:
                which = f"{shown(run.identity)}{f' on {run.env}' if run.env else ''}"
                cure = f"`sweep best {name} --top 3 --output FILE` writes its best ones with their exact values."
                yield problem_at(place, f"is {name}, which has no configuration {which}. {cure}")
            elif (run.parent.steps or 0) >= (run.steps or 0):
                yield problem_at(group.group.place("steps"), f"must be above the {run.parent.steps} steps of {name}.")


def _identity(run: Run) -> str:
    """It leaves out the folder of the user's file, which is another if the two sweep files lie apart."""
    return digest([run.trainer.kind, PurePath(run.trainer.name).name, run.trainer.args, run.identity, run.env])

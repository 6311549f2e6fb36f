"""`continue_from`: finds the run that each of a group's runs goes on from."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sweep.model import Run, digest
from sweep.planning.groups import GroupPlan
from sweep.search_spaces.problems import Problem, problem_at, shown

Offer = tuple[Run, Run]  # a run with some configuration, and the parent for that configuration


def attach(group: GroupPlan, offers: Sequence[Sequence[Offer]], folder: Callable[[Run], Path]) -> Iterator[Problem]:
    """Gives each of the group's runs its parent, and yields what is wrong.

    `offers` holds lists of possible parents, the preferred list first. A run takes its parent from the first list that
    has its configuration.
    """
    fitting: list[defaultdict[str, dict[str, Run]]] = [defaultdict(dict) for _ in offers]
    for runs, found in zip(offers, fitting, strict=True):
        for run, parent in runs:
            found[_identity(run, folder(run))][parent.on_seed(0).key] = parent
    place, name = group.group.place("continue_from"), group.group.continue_from
    cure = f"`sweep best {name} --top 3 --output FILE` writes its best configurations with their exact values."
    if group.group.search:
        yield problem_at(place, f"can't be used with search, which proposes new configurations. {cure}")
    for key, entry in group.entries.items():
        for env, run in entry.runs.items():
            parents = next(filter(None, (list(found[_identity(run, folder(run))].values()) for found in fitting)), [])
            which = f"{shown(run.identity)}{f' on {env}' if env else ''}"
            if not parents:
                yield problem_at(place, f"is {name}, which has no configuration {which}. {cure}")
            elif parents[1:]:
                yield problem_at(
                    place,
                    f"is {name}, where several groups have {which}. Give this group the name of the one that you mean.",
                )
            elif (parents[0].steps or 0) >= (run.steps or 0):
                yield problem_at(group.group.place("steps"), f"must be above the {parents[0].steps} steps of {name}.")
            else:
                group.entries[key] = replace(
                    entry, runs={**group.entries[key].runs, env: replace(run, parent=parents[0])}
                )


def _identity(run: Run, here: Path) -> str:
    """Identifies a run with absolute paths, so that sweep files in different folders agree about the same code."""
    trainer, name = run.trainer, re.sub(r"^(?=.+\.py:[\w.]+$)", "{here}/", run.trainer.name)
    cwd = [trainer.cwd if (trainer.cwd or "").startswith("{") else f"{{here}}/{trainer.cwd or ''}"] * (" " in name)
    words = [os.path.normpath(word.replace("{here}", str(here))) for word in [*name.split(), *map(str, cwd)]]
    return digest([trainer.kind, words, trainer.args, run.identity, run.env])

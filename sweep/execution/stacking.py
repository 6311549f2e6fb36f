"""Groups runs into the stacks that workers train."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

from sweep.execution.events import Departure, Unstacked
from sweep.trainers.task import Task


def stacked(tasks: Sequence[Task], devices: int) -> list[tuple[Task, ...]]:
    """Groups tasks with equal `stack_key` into stacks of even sizes, none larger than its `stack_size`.

    The stacks come in the order of their first tasks. They are split further until each of the `devices` has one. So on
    two cards, or on two workers of a CPU, ten runs that could form one stack become two stacks of five.
    """
    groups: dict[Hashable, list[int]] = {}
    for place, task in enumerate(tasks):
        groups.setdefault(place if task.stack_key is None else (task.stack_key, _settings(task)), []).append(place)
    counts = {key: math.ceil(len(places) / tasks[places[0]].stack_size) for key, places in groups.items()}
    for _ in range(devices - sum(counts.values())):
        divisible = [key for key, places in groups.items() if counts[key] < len(places)]
        if divisible:
            counts[max(divisible, key=lambda key: len(groups[key]) / counts[key])] += 1
    stacks = sorted(part for key, places in groups.items() for part in _split(places, counts[key]))
    return [tuple(tasks[place] for place in stack) for stack in stacks]


def requeued(task: Task, event: Departure) -> Task:
    """The task for a run's next turn. One that had to leave its stack joins no other."""
    return replace(task, retries=event.retries, stack_key=None) if isinstance(event, Unstacked) else task


def _settings(task: Task) -> Hashable:
    """What the runs of a stack must agree on, because they share a process."""
    return task.stack_size, task.threads, task.device


def _split(places: list[int], parts: int) -> list[list[int]]:
    cuts = [math.ceil(part * len(places) / parts) for part in range(parts + 1)]
    return [places[cuts[part] : cuts[part + 1]] for part in range(parts)]

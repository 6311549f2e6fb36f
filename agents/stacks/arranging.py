"""From jobs to stacks: which share one, which must train alone, and how many processes step their environments."""

import ctypes
import math
import multiprocessing
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, redirect_stdout, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sweep.agents.algorithms.building import agent_of
from sweep.agents.algorithms.off_policy import OffPolicy
from sweep.agents.catalog import is_custom
from sweep.agents.environments.envs import Envs
from sweep.agents.environments.spaces import Spaces
from sweep.agents.jobs import Job
from sweep.agents.runs import train_alone
from sweep.agents.stacks.crews import RunOutput
from sweep.agents.stacks.mailbox import MOST_NEW_ROWS, Shapes
from sweep.agents.stacks.serving import Callbacks, Stack
from sweep.agents.stacks.sharing import Alone, stack_key, why_alone
from sweep.agents.stacks.trials import count_outputs, why_unstackable

RUNS_PER_HELPER = 4  # with fewer, waking a helper costs more than it saves
HALVED_FROM = 16  # runs on a GPU: the environments of one half then step while the card computes for the other
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # glibc's names

Indices = list[int]


class Part(NamedTuple):
    """Jobs that share a stack, or one job with the reason why it trains alone."""

    indices: Indices
    how: Shapes | Alone


class _Seen(NamedTuple):
    spaces: Spaces
    rows: int
    ragged: bool


def train_together(jobs: Sequence[Job], callbacks: Callbacks, helpers: int | None = None) -> None:
    """See `train_stack`. `helpers` is the number of processes for each stack's environments."""
    _keep_freed_memory()
    parts = [
        part for indices in _grouped(range(len(jobs)), lambda i: stack_key(jobs[i])) for part in _parts(jobs, indices)
    ]
    with ExitStack() as closer:
        stacks = []
        for indices, shapes in parts:
            if isinstance(shapes, Shapes):
                for half in _halves(jobs, indices):
                    count = _helpers(jobs[half[0]], len(half)) if helpers is None else min(helpers, len(half))
                    stack = Stack([jobs[index] for index in half], shapes, callbacks.of(half), count)
                    stacks.append(closer.enter_context(closing(stack)))
        _take_turns([stack.rounds() for stack in stacks])
    for indices, alone in parts:
        if isinstance(alone, Alone):
            _train_alone(jobs[indices[0]], alone, callbacks.of(indices))


def _take_turns(stacks: list[Iterator[None]]) -> None:
    while stacks:
        stacks = [rounds for rounds in stacks if next(rounds, "ended") is None]


def _train_alone(job: Job, alone: Alone, callbacks: Callbacks) -> None:
    real = sys.stdout

    def log(line: str) -> None:
        with redirect_stdout(real):
            callbacks.log(0, line)

    log(f"It trains alone because {alone.reason}.")
    interrupted, progress = partial(callbacks.interrupted, 0), partial(callbacks.progress, 0)
    try:
        with redirect_stdout(RunOutput(log)):
            result: Any = train_alone(job, interrupted, progress, partial(callbacks.measured, 0))
    except Exception as error:
        result = error
    callbacks.ended(0, result)


def _grouped(indices: Iterable[int], key: Callable[[int], Hashable]) -> list[Indices]:
    groups = defaultdict(list)
    for index in indices:
        groups[key(index)].append(index)
    return list(groups.values())


def _parts(jobs: Sequence[Job], indices: Indices) -> Iterator[Part]:
    """Divides jobs that have one `stack_key`."""
    job = jobs[indices[0]]
    if isinstance(alone := stack_key(job), Alone):
        yield from (Part([index], alone) for index in indices)
    elif (seen := _look(job, apart=job.device != "cpu")) is None:
        yield Part(indices[:1], Alone("its environment could not be made"))
        yield from _parts(jobs, indices[1:]) if indices[1:] else ()
    elif reason := why_alone(job.config, seen.spaces, seen.ragged):
        yield from (Part([index], Alone(reason)) for index in indices)
    else:
        yield from _agreeing(jobs, indices, seen, [_declared_values, _all_values])


def _agreeing(jobs: Sequence[Job], indices: Indices, seen: _Seen, keys: list[Callable[[Job], str]]) -> Iterator[Part]:
    """A user's agent may need a hyperparameter as a plain number. Runs that agree on it can still share a stack."""
    try:
        agents = [agent_of(jobs[index], seen.spaces) for index in indices if is_custom(jobs[index].agent)]
        reason = why_unstackable(agents, seen.rows) if agents else None
        shapes = _shapes(jobs[indices[0]], seen)
    except Exception:  # training alone gives each run its own error, or none
        reason = "its agent could not be built"
    if reason is None:
        yield Part(indices, shapes)
        return
    for position, key in enumerate(keys, 1):
        groups = _grouped(indices, lambda index, key=key: key(jobs[index]))  # type: ignore[misc]
        if len(groups) > 1:
            for group in groups:
                yield from _agreeing(jobs, group, seen, keys[position:])
            return
    yield from (Part([index], Alone(reason)) for index in indices)


def _declared_values(job: Job) -> str:
    return repr([getattr(job.config, name) for name in getattr(job.config, "declared", ())])


def _all_values(job: Job) -> str:
    return repr(job.config.values())


def _shapes(job: Job, seen: _Seen) -> Shapes:
    agent = agent_of(job, seen.spaces)
    outputs = count_outputs(agent)
    if not isinstance(agent, OffPolicy):
        return Shapes(seen.spaces, seen.rows, outputs)
    new_rows = min(agent.config.train_freq * seen.rows, MOST_NEW_ROWS)
    return Shapes(seen.spaces, seen.rows, outputs, agent.config.batch_size, agent.noise_draws, new_rows)


def _look(job: Job, apart: bool) -> _Seen | None:
    """With `apart` the environment is made in a fork, since its threads would hang the helpers that we fork later."""
    with suppress(Exception):
        if apart:
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                return pool.submit(_look, job, False).result()
        with closing(Envs(job.env, job.config, 1, np.random.SeedSequence(job.seed), job.here)) as envs:
            return _Seen(envs.spaces, envs.n * job.config.n_envs, envs.ragged)
    return None


def _halves(jobs: Sequence[Job], indices: Indices) -> list[Indices]:
    if jobs[indices[0]].device == "cpu" or len(indices) < HALVED_FROM:
        return [indices]
    return [indices[: len(indices) // 2], indices[len(indices) // 2 :]]


def _helpers(job: Job, runs: int) -> int:
    """On a CPU the sweep's other workers have the other cores."""
    if job.device == "cpu" or runs < 2 * RUNS_PER_HELPER:
        return 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores - 1, math.ceil(runs / RUNS_PER_HELPER))


def _keep_freed_memory() -> None:
    """glibc would return each of a stack's large tensors to the system, and fault its pages in again at every step."""
    with suppress(OSError, AttributeError):
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, 1 << 30)
        mallopt(M_MMAP_THRESHOLD, 1 << 25)

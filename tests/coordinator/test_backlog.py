import random
from pathlib import Path

from sweep.coordinator.backlog import Backlog
from sweep.model import Failure, Run, Trainer
from sweep.trainers.task import Task

BROKEN = Failure("exception", "KeyError: 'lr'")


def play(size, workers, fails, chance):
    """The seeds of the runs that ended before it gave up or ran out. Failures end first, as they do in life."""
    backlog, flying, ended = Backlog(), [], []
    backlog.extend(
        (Task(Run(Trainer("function", "f"), {}, {}, None, seed, None), Path(), Path()),) for seed in range(size)
    )
    while not backlog.is_hopeless(more_to_come=False):
        while stack := backlog.take(workers):
            flying.append(stack[0].run)
        if not flying:
            break
        run = chance.choice([run for run in flying if fails(run.seed)] or flying)
        flying.remove(run)
        ended.append(run.seed)
        backlog.note(run.key, BROKEN if fails(run.seed) else None)
    return ended


def test_every_task_is_handed_over_once_unless_even_the_last_fails():
    chance = random.Random(0)
    for _ in range(100):
        size, workers = chance.randint(1, 60), chance.choice([1, 2, 8, 32])
        bad = chance.randrange(size)
        assert sorted(play(size, workers, bad.__gt__, chance)) == list(range(size))


def test_it_gives_up_soon_when_all_fail_alike():
    for workers in (1, 2, 8):
        assert len(play(500, workers, lambda seed: True, random.Random(workers))) <= 10 * workers

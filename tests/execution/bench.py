"""Drives an executor directly, with real processes."""

import textwrap
from dataclasses import replace

from sweep.execution.events import Advanced, Broken, Finished, Notice
from sweep.model import Run, Trainer
from sweep.storage.folders import RunFolder
from sweep.trainers.live import curves_so_far
from sweep.trainers.task import Task
from tests.driver import PATIENCE

# Runs wait for files, so that a test decides what happens when.
WAITING = """
import pathlib, time

def wait_for(name):
    while not pathlib.Path({gates!r}, name).exists():
        time.sleep(0.01)
"""


class Bench:
    def __init__(self, here, gates):
        self.here, self.results, self.gates = here, here / "results", gates
        (self.results / "locks").mkdir(parents=True)
        self.write("waiting.py", WAITING.format(gates=str(gates)))
        self.executor = None
        self.seen = []
        self._unclaimed = []

    def write(self, name, text):
        (self.here / name).write_text(textwrap.dedent(text).lstrip("\n"))

    def open_gate(self, name):
        (self.gates / name).touch()

    def task(self, kind, name, params=None, *, env=None, seed=0, steps=None, **settings):
        params = params or {}
        evaluation = {"count": 4, "episodes": 1} if kind == "agent" else {}
        run = Run(Trainer(kind, name), params, params, env, seed, steps, evaluation, owner="test")
        return Task(run, self.results, self.here, **settings)

    def longer(self, task, steps, **settings):
        return replace(task, run=replace(task.run, steps=steps, parent=task.run), **settings)

    def folder(self, task):
        return RunFolder.of(self.results, task.run.key)

    def so_far(self, task):
        return curves_so_far(task.run, self.folder(task).path, task.source)

    def wait(self, kind, task, holds=lambda event: True):
        """The first such event of that run which no earlier call has returned."""
        position = 0
        while True:
            for event in self._unclaimed[position:]:
                if isinstance(event, kind) and event.key == task.run.key and holds(event):
                    self._unclaimed.remove(event)
                    return event
            position = len(self._unclaimed)
            event = self.executor.events.get(timeout=PATIENCE / 2)
            assert not isinstance(event, Broken), event.text
            assert kind is not Advanced or not isinstance(event, Finished) or event.key != task.run.key, event
            self.seen.append(event)
            self._unclaimed.append(event)

    def train(self, *tasks):
        """Submits them as one task, and gives their outcomes."""
        self.executor.submit(tasks)
        return [self.wait(Finished, task).outcome for task in tasks]

    def notices(self):
        return [event.text for event in self.seen if isinstance(event, Notice)]

    def stop(self):
        self.executor.stop()
        assert self.executor.join(PATIENCE)

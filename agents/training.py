"""Training a job, or a stack of them. The rest of rl-sweep comes in here."""

import importlib
from collections.abc import Callable, Sequence

from sweep.agents.curves import Points
from sweep.agents.findings import Probe
from sweep.agents.jobs import Job, choose_engine, probe
from sweep.agents.runs import Measured, Trained, train_alone
from sweep.agents.stacks.sharing import Alone, stack_key

__all__ = ["Job", "Probe", "Trained", "choose_engine", "preload", "probe", "train", "train_stack"]


def train(
    job: Job, interrupted: Callable[[], bool], progress: Callable[[int], None], measured: Measured | None = None
) -> Trained:
    """Trains from the checkpoint in the job's folder, from its parent or from the start, and writes the policy there.

    About once a second `progress` gets the step, and `measured` the points that each metric has gained. The first
    points are those from the run's start, also after a resumption, and the last come however the run ends.
    """
    if job.device == "cpu" or isinstance(stack_key(job), Alone):
        return train_alone(job, interrupted, progress, measured)
    results: list[Trained | Exception] = []  # a stack of one has its replay on the card, and CUDA graphs
    train_stack(
        [job],
        lambda _: interrupted(),
        lambda _, steps: progress(steps),
        lambda _, result: results.append(result),
        lambda _, line: print(line, flush=True),
        lambda _, points: measured(points) if measured else None,
    )
    if isinstance(results[0], Exception):
        raise results[0]
    return results[0]


def train_stack(
    jobs: Sequence[Job],
    interrupted: Callable[[int], bool],
    progress: Callable[[int, int], None],
    ended: Callable[[int, Trained | Exception], None],
    log: Callable[[int, str], None],
    measured: Callable[[int, dict[str, Points]], None] = lambda index, points: None,
) -> None:
    """Trains the jobs as `train` would, in one batched computation. Each callback gets a job's index first.

    `ended` is called once for each job, as soon as it ends, with its result or what its environment raised. `log` gets
    each line that a run prints. Jobs with different keys form several stacks that take turns, and a job that can't be
    stacked trains alone afterwards. If the computation itself fails, this raises, and the other jobs have not ended.
    """
    from sweep.agents.stacks.arranging import train_together
    from sweep.agents.stacks.serving import Callbacks

    train_together(jobs, Callbacks(interrupted, progress, ended, log, measured))


def preload(job: Job, notify: Callable[[str], None], engine: str | None = None) -> None:
    """Loads what the job needs, so that a process forked from this one starts at once. `engine` is a probe's."""
    from numba.core import event

    class Announcer(event.Listener):
        told = False

        def on_start(self, _: object) -> None:
            if not self.told:
                notify("compiling the training kernels; later runs load them from a cache")
            self.told = True

        def on_end(self, _: object) -> None:
            pass

    engine = engine or choose_engine(job)
    with event.install_listener("numba:compile", Announcer()):
        importlib.import_module("sweep.agents.learners.building")
        if engine == "fused":
            from sweep.agents.fused import engines

            engines.load(job.agent)
    if engine == "torch":
        importlib.import_module("sweep.agents.stacks.arranging")
        importlib.import_module("torch._dynamo")  # or each run's first optimiser would

"""Results made up for a test, and the studies that come of them."""

import math
from contextlib import nullcontext
from pathlib import Path

import optuna
from sqlalchemy import create_engine

from sweep.model import Config, Curve, Failure, GroupResults, Outcome, Run, RunResult, SweepResults, Trainer
from sweep.studies.database import open_storage
from sweep.studies.stamps import in_line
from sweep.studies.tables import OptunaTables
from sweep.studies.view import Studies

TRAINER = Trainer("function", "train.py:train")


def config(params, label=None, trainer=TRAINER):
    return Config(trainer, params, params, label)


def result(config, seed, score, env=None, phase="tune"):
    """`score` is a number, the name of a state, ("stopped", number), ("running", curve), or a whole curve."""
    run = Run(config.trainer, config.params, config.identity, env, seed, 100)
    match score:
        case "failed":
            failure = Failure("exception", "MemoryError: out of memory")
            return RunResult(run, config.key, phase, score, outcome=Outcome("failed", failure=failure), failure=failure)
        case "diverged":
            outcome = Outcome("diverged", {"return": Curve((50, 100), (1e6, math.nan))})
            return RunResult(run, config.key, phase, score, outcome=outcome)
        case "pending" | "running":
            return RunResult(run, config.key, phase, score)
        case ("running", curve):
            return RunResult(run, config.key, phase, "running", so_far={"return": curve})
        case "by hand":
            return RunResult(run, config.key, phase, "stopped", by_hand=True, so_far={"return": Curve((20,), (7.0,))})
        case ("stopped", early):
            outcome = Outcome("stopped", {"return": Curve((30,), (early,))}, stopped_at=30)
            return RunResult(run, config.key, phase, "stopped", early, outcome=outcome)
    curve = score if isinstance(score, Curve) else Curve((50, 100), (0.0, float(score)))
    return RunResult(run, config.key, phase, "done", curve.values[-1], outcome=Outcome("finished", {"return": curve}))


def group(rows, name="main", envs=(None,), **fields):
    """`rows` are pairs of hyperparameters (or the one value of `x`, or a configuration) and the seeds' scores."""
    configs = [x if isinstance(x, Config) else config(x if isinstance(x, dict) else {"x": x}) for x, _ in rows]
    runs = [
        result(made, seed, score, env)
        for made, (_, scores) in zip(configs, rows, strict=True)
        for env in envs
        for seed, score in enumerate(scores)
    ]
    return GroupResults(name, tuple(envs), tuple(configs), tuple(runs), **fields)


def sweep(*groups, name="demo"):
    return SweepResults(name, groups, Path("results"))


def key(x):
    return config({"x": x}).key


class Shelf:
    """A database, read as a user of Optuna would read it."""

    def __init__(self, url):
        self.url = url
        self.engine = create_engine(url)
        self.storage = open_storage(url, nullcontext())
        self.tables = OptunaTables(self.storage)

    def studies(self, **options):
        """What a new `sweep run` has."""
        studies = Studies(self.url, nullcontext(), **options)
        studies._tables = self.tables  # opening another would take ten times as long as most tests
        return studies

    def show(self, *groups, name="demo", **options):
        """What one `sweep run` does at its end."""
        results = sweep(*groups, name=name)
        assert self.studies(**options).sync(results, final=True) == []
        assert self.in_line(results, options.get("leave", ()))

    def in_line(self, results, leave=()):
        return in_line(self.engine, results, leave)

    def names(self):
        return sorted(optuna.get_all_study_names(self.storage))

    def id(self, name="demo/main"):
        return self.storage.get_study_id_from_name(name)

    def study(self, name="demo/main"):
        return optuna.load_study(study_name=name, storage=self.storage, sampler=optuna.samplers.RandomSampler())

    def trial(self, x, name="demo/main"):
        """As the dashboard's notes need it."""
        study = self.study(name)
        (number,) = [trial.number for trial in study.trials if trial.user_attrs["config"] == key(x)]
        return optuna.Trial(study, self.storage.get_trial_id_from_study_id_trial_number(self.id(name), number))

    def rows(self, name="demo/main"):
        return [(trial.params.get("x"), trial.state.name, trial.value) for trial in self.study(name).trials]

    def clear(self):
        for name in self.names():
            self.storage.delete_study(self.id(name))

    def close(self):
        self.storage.engine.dispose()
        self.engine.dispose()

"""Finds which studies a sweep has, and whether they are up to date, without importing Optuna."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import Engine, inspect, text

from sweep.analysis.curves import outline_in
from sweep.analysis.samples import OVERALL
from sweep.files import encodable
from sweep.model import GroupResults, RunResult, SweepResults

MARK = "rl-sweep"  # a study's user attribute: whose it is
STAMP = "rl-sweep:fingerprint"  # a study's system attribute: what it showed when it was last complete
LAYOUT = 2  # part of every fingerprint: raising it has stored studies looked over again


@dataclass(frozen=True)
class Address:
    """The sweep, group and environment that a study belongs to.

    Its name is ambiguous, since each part may hold a slash.
    """

    sweep: str
    group: str
    env: str | None

    @property
    def name(self) -> str:
        return encodable("/".join(part for part in (self.sweep, self.group, self.env) if part is not None))

    @property
    def mark(self) -> dict[str, str | None]:
        return {"sweep": self.sweep, "group": self.group, "env": self.env}

    @classmethod
    def of(cls, name: str, mark: Any) -> Self | None:
        """Returns None for a study that isn't ours. That includes one of ours that the user has copied or renamed."""
        match mark:
            case {"sweep": str(sweep), "group": str(group), "env": str() | None as env}:
                address = cls(sweep, group, env)
                return address if address.name == name else None
        return None


@dataclass(frozen=True)
class Subject:
    """What one study shows: a group's tuning runs on one environment, or on all of them if `env` is `OVERALL`."""

    group: GroupResults
    env: str | None
    runs: Mapping[str, list[RunResult]]  # by configuration

    def digest(self, runs: Iterable[RunResult]) -> str:
        hasher = hashlib.sha256()
        for result in runs:
            curve = outline_in(result.outcome.metrics if result.outcome else {}, self.group.scoring.metric).digest
            hasher.update(
                repr((result.config, result.run.seed, result.state, result.by_hand, result.score, curve)).encode()
            )
        return hasher.hexdigest()[:32]

    def fingerprint(self) -> str:
        """A digest of everything that the study is made from."""
        group = self.group
        configs = [(config.key, config.label, config.key in group.eliminated) for config in group.configs]
        runs = self.digest(result for runs in self.runs.values() for result in runs)
        standing = (group.rounds, group.model, group.settling, group.decided)
        parts = (LAYOUT, group.scoring, group.baseline, group.space, standing, configs, runs)
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def subjects(results: SweepResults) -> dict[Address, Subject]:
    found = {}
    for group in results.groups:
        runs: dict[str | None, dict[str, list[RunResult]]] = {env: defaultdict(list) for env in group.envs}
        for result in group.runs:
            if result.phase == "tune":
                runs[result.run.env][result.config].append(result)
        for env in group.envs:
            found[Address(results.name, group.name, env)] = Subject(group, env, dict(runs[env]))
        if len(group.envs) > 1:
            together = {c.key: [each for env in group.envs for each in runs[env].get(c.key, ())] for c in group.configs}
            found[Address(results.name, group.name, OVERALL)] = Subject(group, OVERALL, together)
    return found


def in_line(engine: Engine, results: SweepResults, leave: Collection[str] = ()) -> bool:
    """Whether the sweep's studies are exactly those that `results` need. The groups in `leave` are ignored."""
    stored = {
        address: stamp
        for address, stamp in _stamps(engine).items()
        if address.sweep == results.name and address.group not in leave
    }
    return stored == {address: subject.fingerprint() for address, subject in subjects(results).items()}


def unfinished_sweeps(engine: Engine) -> set[str]:
    """Returns the sweeps with a study that a coordinator is writing, or was writing when it died."""
    return {address.sweep for address, stamp in _stamps(engine).items() if stamp is None}


def _stamps(engine: Engine) -> dict[Address, str | None]:
    query = text(
        "SELECT studies.study_name, mark.value_json, stamp.value_json FROM studies"
        " JOIN study_user_attributes mark ON mark.study_id = studies.study_id AND mark.key = :mark"
        " LEFT JOIN study_system_attributes stamp ON stamp.study_id = studies.study_id AND stamp.key = :stamp"
    )
    with engine.connect() as connection:
        tables = {"studies", "study_user_attributes", "study_system_attributes"}
        if not tables.issubset(inspect(connection).get_table_names()):
            return {}
        rows = connection.execute(query, {"mark": MARK, "stamp": STAMP}).all()
    return {
        address: json.loads(stamp or "null")
        for name, mark, stamp in rows
        if (address := Address.of(name, json.loads(mark)))
    }

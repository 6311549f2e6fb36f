"""The decision log of a strategy. It is kept in the database and in a file, and either restores the other."""

import json
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sweep.files import write_whole
from sweep.model import Params, Round, Scoring, Settling
from sweep.search_spaces.problems import Refused
from sweep.storage.folders import UNREADABLE
from sweep.storage.records import encode
from sweep.strategies.base import Decision, Reading, Request, SeedScore

FOLDER = "decisions"


@dataclass(frozen=True)
class Epoch:
    """The decisions made while the group's settings, and the results that the decisions saw, stayed the same."""

    settings: str  # a digest of them, apart from the score
    scoring: Scoring
    revision: int  # of the way that scores are worked out
    budgets: tuple[int, ...] = ()  # every one that the search has had so far, in order
    decisions: tuple[Decision, ...] = ()


Log = tuple[Epoch, ...]


def proposals_in(log: Log) -> tuple[Params, ...]:
    return tuple(values for epoch in log for decision in epoch.decisions for values in decision.proposals)


def length(log: Log) -> int:
    """Measures a log. A log only grows, so the longer of two copies is the newer."""
    return sum(1 + len(epoch.decisions) for epoch in log)


def encode_log(log: Log) -> str:
    return encode({"epochs": log})


def decode_log(text: str) -> Log:
    data = json.loads(text)
    if "epochs" in data:
        return tuple(map(_epoch, data["epochs"]))
    # Format 1 kept only the proposals. Its empty settings match no group, so `run` opens a new epoch that reuses them.
    decisions = (Decision(proposals=tuple(data["proposals"])),)
    return (Epoch("", _scoring(data["scoring"]), 1, tuple(data.get("budgets", ())), decisions),)


def read_files(results: Path, sweep: str, spare: Collection[str]) -> dict[str, Log]:
    """Returns the sweep's logs by scope.

    Raises `Refused` for a damaged file, unless the database has a `spare` copy.
    """
    logs = {}
    for path in (results / FOLDER / sweep).glob("*.json"):
        try:
            logs[path.stem] = decode_log(path.read_text(encoding="utf-8"))
        except UNREADABLE:
            if path.stem not in spare:
                cure = "Put back a copy of it or of the database. Or delete it, and the search decides afresh."
                raise Refused(f"{path} is damaged. {cure}") from None
    return logs


def write_file(results: Path, sweep: str, scope: str, log: Log) -> None:
    for folder in (results / FOLDER, results / FOLDER / sweep):  # but never a results folder that has been moved away
        folder.mkdir(exist_ok=True)
    write_whole(results / FOLDER / sweep / f"{scope}.json", encode_log(log))


def delete_files(results: Path, sweep: str) -> None:
    shutil.rmtree(results / FOLDER / sweep, ignore_errors=True)


def _epoch(data: Mapping[str, Any]) -> Epoch:
    decisions = tuple(map(_decision, data["decisions"]))
    return Epoch(data["settings"], _scoring(data["scoring"]), data["revision"], tuple(data["budgets"]), decisions)


def _scoring(data: dict[str, Any]) -> Scoring:
    return replace(Scoring(**data), normalize={env: tuple(pair) for env, pair in data.get("normalize", {}).items()})


def _decision(data: Mapping[str, Any]) -> Decision:
    return Decision(
        requests=tuple(Request(*request) for request in data["requests"]),
        saw=tuple((Request(*request), _score(*score)) for request, score in data["saw"]),
        entrants=data["entrants"],
        proposals=tuple(data["proposals"]),
        round=data["round"] and Round(**data["round"] | {"entrants": ()}),
        exhausted=data["exhausted"],
        parallel=data.get("parallel"),
        fits={name: tuple(fit) for name, fit in data.get("fits", {}).items()},
        favourites=tuple(data.get("favourites", ())),
        headroom=data.get("headroom"),
        settling=_settling(data["settling"]) if data.get("settling") else None,
    )


def _score(value: float, area: float, by_env: Sequence[Reading] = ()) -> SeedScore:
    return SeedScore(value, area, tuple(by_env))


def _settling(data: dict[str, Any]) -> Settling:
    scales = tuple(scale and tuple(scale) for scale in data["scales"])
    return replace(Settling(**data), envs=tuple(data["envs"]), scales=scales, contenders=tuple(data["contenders"]))

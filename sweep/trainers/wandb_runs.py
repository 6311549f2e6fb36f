"""A script that uses Weights & Biases: kept offline, given its `wandb.config`, and read back."""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

from sweep.model import Params
from sweep.search_spaces.problems import pip_install
from sweep.trainers.parsing import numbers_in

_OFFLINE = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
_LONGEST_RECORD = 1 << 24
_AGGREGATES = ("min", "max", "mean", "first", "last")


class UnreadableHistory(Exception):
    pass


def offline_in(dir: Path) -> dict[str, str]:
    """The variables under which wandb sends nothing and writes only inside `dir`."""
    stores = {f"WANDB_{name.upper()}_DIR": str(dir / "wandb" / name) for name in ("cache", "data", "artifact")}
    return {**_OFFLINE, "WANDB_DIR": str(dir), **stores}


def configured_with(values: Params, dir: Path) -> dict[str, str]:
    """Writes `values` as W&B's own agent does, and gives the variable that makes them `wandb.config`."""
    import yaml

    document = {"wandb_version": 1, **{name: {"value": value} for name, value in values.items()}}
    path = dir / "wandb-config.yaml"
    path.write_text(yaml.safe_dump(document, sort_keys=False), encoding="ascii")
    return {"WANDB_SWEEP_PARAM_PATH": str(path)}


def rows(path: Path, wanted: str, summaries: dict[str, float]) -> Iterator[dict[str, Any]]:
    """What each step logged, and last what is only in the summary.

    It puts into `summaries` each value that the script set with `run.summary`, or asked for with `define_metric`.
    """
    assigned: dict[str, float] = {}
    automatic: dict[str, float] = {}
    logged: set[str] = set()
    spared: set[str] = set()
    finishing = False
    for record in _records(path):
        if record["type"] == "history":
            row = dict(numbers_in(record["history"].get("item", {})))
            # A later `log` replaces an assigned value. But W&B delays a row that was logged with `step`, so the first
            # row after the assignment may have been logged before it.
            assigned = {n: value for n, value in assigned.items() if finishing or n not in row or n in spared}
            logged.update(row)
            spared.clear()
            yield row
        elif record["type"] == "summary":
            update = dict(numbers_in(record["summary"].get("update", {})))
            (automatic if "_step" in update else assigned).update(update)
            spared |= update.keys() & logged if "_step" not in update else set()
            for removed in record["summary"].get("remove", ()):
                assigned.pop(removed.get("key") or ".".join(removed.get("nested_key", ())), None)
        elif record["type"] == "telemetry":
            finishing = finishing or record["telemetry"].get("feature", {}).get("finish", False)
    for name in logged - assigned.keys():
        defined = [key for way in _AGGREGATES if (key := f"{name}.{way}") in automatic and key not in logged]
        if len(defined) == 1:
            summaries[name] = automatic[defined[0]]
        elif defined and name == wanted:
            cure = f"Set score.metric to one of {', '.join(defined)}."
            raise UnreadableHistory(f"define_metric gives {name} several summaries. {cure}")
    summaries.update(assigned)
    yield {name: value for name, value in (automatic | assigned).items() if name not in logged}


def history(path: Path) -> Generator[dict[str, Any], None, None]:
    """What each step logged so far. The file of a run that has not finished may end in half a record."""
    with contextlib.suppress(UnreadableHistory), contextlib.closing(_records(path)) as records:
        yield from (record["history"].get("item", {}) for record in records if record["type"] == "history")


def _records(path: Path) -> Generator[dict[str, Any], None, None]:
    # The file's format is private to wandb; this command is its documented reader.
    argv = [sys.executable, "-P", "-m", "wandb", "leet", "inspect", "--json", str(path)]
    env = os.environ | offline_in(path.parent)
    complaint = ""
    with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as reader:
        assert reader.stdout is not None
        while line := reader.stdout.readline(_LONGEST_RECORD):
            if line.startswith(b'{"num"') and line.endswith(b"\n"):
                yield json.loads(line)
            elif line.strip():
                complaint = line[:300].decode(errors="replace").strip()
    if reader.returncode:
        raise UnreadableHistory(
            f"wandb could not read {path.name}: {complaint} (It takes wandb 0.32 or later: {pip_install('wandb')}.)"
        )

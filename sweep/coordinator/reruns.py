"""`--rerun`, which replaces results one by one and can itself be interrupted and taken up again."""

import contextlib
import secrets
import shutil
from typing import Literal

from sweep.storage.claims import Claimed, claim
from sweep.storage.folders import RunFolder
from sweep.storage.store import Store

Rerun = bool | Literal["stale"]  # no run, every run, or those that other code made
_STALE = "stale-"


def token(store: Store, sweep: str, rerun: Rerun) -> str | None:
    """What names this rerun. An unfinished one goes on under the same flag, and is given up without it."""
    unfinished = store.activity(sweep).generation
    if rerun and unfinished is not None and is_of_stale_runs(unfinished) == (rerun == "stale"):
        return unfinished
    if unfinished is not None:
        _settle_replacements(store, sweep)
    return _STALE * (rerun == "stale") + secrets.token_hex(8) if rerun else None


def is_of_stale_runs(token: str) -> bool:
    return token.startswith(_STALE)


def _settle_replacements(store: Store, sweep: str) -> None:
    members = store.members(sweep)
    for path in sorted((store.results / "runs").glob("*.*")):  # hex generations sort before .old
        if path.stem in members:
            with contextlib.suppress(Claimed), claim(store.results, path.stem):
                outcome = RunFolder(path).outcome() if path.suffix != ".old" else None
                if outcome is not None:
                    RunFolder.of(store.results, path.stem).replace_with(RunFolder(path))
                else:
                    shutil.rmtree(path, ignore_errors=True)

"""`--rerun`, which replaces results one by one and can itself be interrupted and taken up again."""

import contextlib
import secrets
import shutil

from sweep.storage.claims import Claimed, claim
from sweep.storage.folders import RunFolder
from sweep.storage.store import Store


def token(store: Store, sweep: str, rerun: bool) -> str | None:
    """What names this rerun. An unfinished one goes on under `--rerun`, and is given up without it."""
    unfinished = store.activity(sweep).generation
    if unfinished is not None and not rerun:
        _settle_replacements(store, sweep)
    return unfinished or secrets.token_hex(8) if rerun else None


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

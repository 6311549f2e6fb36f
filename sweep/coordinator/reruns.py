"""`--rerun`, which replaces results one by one and can itself be interrupted and taken up again."""

import contextlib
import secrets
import shutil
from typing import Literal

from sweep.state.runs import STALE, Rerun
from sweep.storage.claims import Claimed, claim
from sweep.storage.folders import RunFolder
from sweep.storage.store import Store


def begin(store: Store, sweep: str, scope: Literal["all", "stale"] | None) -> Rerun | None:
    """Returns the rerun to carry out. An unfinished one goes on if its flag is given again, and is dropped if not."""
    token = store.activity(sweep).rerun_token
    if token is not None and scope != Rerun.of(token).scope:
        _finish_or_drop_replacements(store, sweep)
        token = None
    return scope and Rerun(token or (STALE if scope == "stale" else "") + secrets.token_hex(8), scope)


def _finish_or_drop_replacements(store: Store, sweep: str) -> None:
    members = store.members(sweep)
    for path in sorted((store.results / "runs").glob("*.*")):  # KEY.old sorts last, so it goes after its replacement
        if path.stem in members:
            with contextlib.suppress(Claimed), claim(store.results, path.stem):
                outcome = RunFolder(path).outcome() if path.suffix != ".old" else None
                if outcome is not None:
                    RunFolder.of(store.results, path.stem).replace_with(RunFolder(path))
                else:
                    shutil.rmtree(path, ignore_errors=True)

"""The curves of a run that has no outcome yet."""

from pathlib import Path

from sweep.model import Curve, Run
from sweep.trainers import function, sources
from sweep.trainers.sources import Source


def curves_so_far(run: Run, folder: Path, source: Source | None) -> dict[str, Curve]:
    """The curves of a run that is running, interrupted, stopped by hand or failed, as far as it got.

    `folder` is the run's own folder, and `source` says where a command's scores are. Any process may call this. A run
    that has recorded nothing has no curves.
    """
    if source is not None:
        return sources.read(source, folder)[0]
    try:
        with (folder / function.JOURNAL).open(encoding="utf-8", errors="replace") as journal:
            return function.read_journal(journal)
    except OSError:
        return {}

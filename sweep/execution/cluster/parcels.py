"""Files on their way between the coordinator and a worker that doesn't share its file system."""

import contextlib
import io
import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from sweep.storage.claims import Claimed, claim
from sweep.storage.folders import RunFolder
from sweep.trainers import reports
from sweep.trainers.task import Task

MOST_CODE_BYTES = 50_000_000


@dataclass(frozen=True)
class Code:
    """The user's files by their absolute paths; None if they are too large to send."""

    files: Mapping[Path, bytes] | None

    def is_here(self) -> bool:
        files = self.files or {}
        try:
            return bool(files) and all(path.read_bytes() == content for path, content in files.items())
        except OSError:
            return False

    def unpack(self, root: Path) -> None:
        for path, content in (self.files or {}).items():
            copy = mirrored(path, root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
            copy.chmod(0o700)  # a command may be a script that runs itself


def mirrored(path: Path, root: Path) -> Path:
    """Maps a path into the worker's copy. The whole path is kept, so that ../common/train.py still resolves."""
    return root / path.relative_to(path.anchor)


def pack_code(named: Iterable[Path], here: Path) -> Code:
    """The files that the sweep names, with the modules and packages that lie beside them or beside the sweep file."""
    paths = {Path(os.path.normpath(path)) for path in named}
    files = {path for path in paths if path.is_file()} | {file for path in paths for file in path.rglob("*")}
    if paths:
        files.update(file for folder in {here, *(path.parent for path in paths)} for file in _modules(folder))
    files = {file for file in files if file.is_file()}
    if sum(file.stat().st_size for file in files) > MOST_CODE_BYTES:
        return Code(None)
    return Code({file: file.read_bytes() for file in sorted(files)})


def _modules(folder: Path) -> Iterator[Path]:
    yield from folder.glob("*.py")
    for marker in folder.glob("*/__init__.py"):
        yield from marker.parent.rglob("*.py")


def own_folders(task: Task) -> list[Path]:
    """Those of the run's folders that exist. A rerun has a second one."""
    home = RunFolder.of(task.results, task.run.key)
    folders = [home, *([home.replacement(task.generation)] if task.generation else [])]
    return [folder.path for folder in folders if folder.path.is_dir()]


def needed_folders(tasks: Iterable[Task]) -> list[Path]:
    """What a worker without the results folder must be sent: the runs' own folders, and their parents'."""
    folders: list[Path] = []
    for task in tasks:
        parent = task.run.parent and RunFolder.of(task.results, task.run.parent.key).path
        folders += [*own_folders(task), *([parent] if parent and parent.is_dir() else [])]
    return list(dict.fromkeys(folders))


def pack_run(results: Path, folders: Iterable[Path]) -> bytes:
    """With links, modes and times, by which a script may find its latest checkpoint."""
    runs = results.resolve() / "runs"

    def portable(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if Path(entry.name).parts[1:] == (reports.RELAYED,):
            return None
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""  # or root would give the files away
        if entry.issym() and Path(entry.linkname).is_relative_to(runs):
            entry.linkname = os.path.relpath(entry.linkname, (runs / entry.name).parent)
        return entry

    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for folder in folders:
            archive.add(folder, folder.name, filter=portable)
    return packed.getvalue()


def unpack_run(results: Path, packed: bytes) -> None:
    """Each folder appears whole or not at all. The caller holds the run's claim."""
    (results / "runs").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=results, prefix=".incoming-") as incoming:
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            archive.extraction_filter = lambda entry, _: entry  # trusted, like the pickle that it came in
            archive.extractall(incoming)
        for folder in Path(incoming).iterdir():
            RunFolder(results / "runs" / folder.name).replace_with(RunFolder(folder))


def bring_home(task: Task, packed: bytes) -> bool:
    """Puts a worker's copy of the run's folder in place, unless it is finished here. False if another sweep has it."""
    home = RunFolder.of(task.results, task.run.key)
    try:
        with claim(task.results, task.run.key):
            standing = home.outcome()
            if standing is None or not task.is_met_by(standing):
                for folder in set(own_folders(task)) - {home.path}:
                    shutil.rmtree(folder, ignore_errors=True)
                unpack_run(task.results, packed)
    except Claimed:
        return False
    return True


def keep_metrics(task: Task, lines: str) -> None:
    """Puts a batch of a run's metrics where `curves_so_far` finds it, until the run's folder comes back."""
    with contextlib.suppress(Claimed), claim(task.results, task.run.key):
        folder = task.folder()
        if (standing := folder.outcome()) is None or not task.is_met_by(standing):
            folder.create()
            reports.append(folder.path / reports.RELAYED, lines)

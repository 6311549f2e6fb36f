"""Files on their way between the coordinator and a worker that doesn't share its file system."""

import io
import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from sweep.storage.folders import RunFolder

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
    """Whole paths are kept, so that ../common/train.py stays where the sweep file says."""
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


def pack_run(results: Path, folders: Iterable[Path]) -> bytes:
    """With links, modes and times, by which a script may find its latest checkpoint."""
    runs = results.resolve() / "runs"

    def portable(entry: tarfile.TarInfo) -> tarfile.TarInfo:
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


def remove(folders: Iterable[Path]) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)

"""Writes a file whole or not at all."""

import contextlib
import glob
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

DRAFT_SUFFIX = ".partial"
NAME_IN_DRAFT = 40  # characters; a whole name may already be as long as the file system allows


def replacing(path: Path) -> AbstractContextManager[Path]:
    """Give a draft to write to, which becomes `path` only if the block ends without an error.

    After a crash, a power cut or a full disk, `path` is either whole or as it was. A symbolic link stays, and its
    target is replaced. A pipe or a device, such as /dev/stdout, is sent the finished draft. No folder is created.
    Raises `OSError` if `path` can't be written.
    """
    if not os.path.lexists(path):
        return _renaming(path, is_new=True)
    return _sending(path) if is_stream(path) else _renaming(Path(os.path.realpath(path)))


def write_whole(path: Path, text: str) -> None:
    """Replace `path` with `text`, as `replacing` does."""
    with replacing(path) as draft, draft.open("ab") as file:  # ext4 writes a truncated file out when it is closed
        file.write(encodable(text).encode())


def discard_drafts(path: Path) -> None:
    """Delete the drafts of `path` that killed processes left. No other process may be writing it."""
    for draft in path.parent.glob(f"*{glob.escape(path.name[:NAME_IN_DRAFT])}*{DRAFT_SUFFIX}"):
        draft.unlink(missing_ok=True)


def encodable(text: str) -> str:
    r"""Text that UTF-8 can hold. Python keeps the byte E9 of a Latin-1 file name as a surrogate; it becomes \udce9."""
    return text.encode(errors="backslashreplace").decode()


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe or a device. /dev/stdout counts as one even if the shell has sent it to a file."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            return True
    except FileNotFoundError:
        return False
    return path.is_symlink() and (
        path.parent.resolve().is_relative_to("/proc") or is_stream(path.parent / path.readlink())
    )


@contextmanager
def _sending(path: Path) -> Iterator[Path]:
    import tempfile

    with path.open("ab") as stream, tempfile.NamedTemporaryFile(suffix=DRAFT_SUFFIX) as draft:
        yield Path(draft.name)
        shutil.copyfileobj(draft, stream)


@contextmanager
def _renaming(path: Path, is_new: bool = False) -> Iterator[Path]:
    draft = path.with_name(f".{path.name[:NAME_IN_DRAFT]}.{os.urandom(4).hex()}{DRAFT_SUFFIX}")
    try:
        draft.touch(exist_ok=False)
        yield draft
        with draft.open("rb", buffering=0) as file:
            os.fsync(file.fileno())
        if not is_new:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(path, draft)
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise

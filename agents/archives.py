"""Nested data in a zip file: JSON, with its arrays as .npy members beside it. Nothing in one is ever unpickled."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

INDEX = "index.json"
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError, RuntimeError, OSError)


def partial_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.partial")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write to, which becomes `path` only if all goes well."""
    partial = partial_path(path)
    try:
        partial.touch()
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, tree: dict[str, Any]) -> None:
    """Replaces `path` atomically. The leaves are JSON values, arrays, or tuples of equally long bytes."""
    with replacing(path) as partial, partial.open("wb") as file:
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(INDEX), json.dumps(_store(archive, "", tree)))
        file.flush()
        os.fsync(file.fileno())


def read(path: Path) -> Any:
    """Raises one of DAMAGE unless every member is whole, by its checksum."""
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(INDEX), object_hook=lambda node: _fetch(archive, node))


def _store(archive: zipfile.ZipFile, name: str, node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _store(archive, f"{name}/{key}".lstrip("/"), value) for key, value in node.items()}
    if isinstance(node, np.ndarray):
        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array(member, node, allow_pickle=False)
        return {"$array": f"{name}.npy"}
    if isinstance(node, tuple) and node and isinstance(node[0], bytes):
        with archive.open(name, "w", force_zip64=True) as member:
            member.writelines(node)  # one by one: joining a replay's frames would double its memory
        return {"$bytes": name, "size": len(node[0])}
    return node


def _fetch(archive: zipfile.ZipFile, node: dict[str, Any]) -> Any:
    if "$array" in node:
        with archive.open(node["$array"]) as member:
            return np.lib.format.read_array(member, allow_pickle=False)
    if "$bytes" in node:
        with archive.open(node["$bytes"]) as member:
            return tuple(iter(lambda: member.read(node["size"]), b""))
    return node

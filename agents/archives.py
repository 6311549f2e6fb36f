"""Nested data in a zip file: JSON, with its arrays as .npy members beside it. Nothing in one is ever unpickled."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from sweep.files import replacing

INDEX = "index.json"
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError, RuntimeError, OSError)


def write(path: Path, tree: dict[str, Any]) -> None:
    """Replaces `path` atomically. The leaves are JSON values, arrays, or tuples of equally long bytes."""
    with replacing(path) as draft:
        write_in_place(draft, tree)


def write_in_place(path: Path, tree: dict[str, Any]) -> None:
    """Does not wait for the disk, so a crash may leave a file that `read` finds damaged."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(INDEX), json.dumps(_store(archive, "", tree)))


def size_of(node: Any) -> int:
    """The bytes of the arrays in a tree, which is nearly the size of its file."""
    if isinstance(node, dict):
        return sum(map(size_of, node.values()))
    if isinstance(node, tuple) and node and isinstance(node[0], bytes):
        return len(node) * len(node[0])
    return node.nbytes if isinstance(node, np.ndarray) else 0


def read(path: Path) -> Any:
    """Raises one of DAMAGE unless every member is whole, by its checksum."""
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(INDEX), object_hook=lambda node: _fetch(archive, node))


def read_stamped(path: Path, stamp: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Returns a run's saved state, and the names in `stamp` whose saved values differ. Raises one of DAMAGE."""
    saved = read(path)
    return saved["state"], [name for name, value in stamp.items() if saved["stamp"].get(name) != value]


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

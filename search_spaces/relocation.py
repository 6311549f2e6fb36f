"""Rewrites the relative paths of a file in another folder, so that they stay right when a file here extends it."""

import os
import posixpath
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from sweep.search_spaces.nodes import Node

_CODE = re.compile(r"(.+\.py)(:[\w.]+)")
_NAMING_CODE = {"agent", "function", "env", "normalize", "wrappers"}


def relocate(root: Node, folders: Mapping[str, Path], here: Path) -> Node:
    """Rewrites what was read from a file in one of `folders` to be relative to `here`."""
    offsets = {
        file: Path(os.path.relpath(folder, here)).as_posix() for file, folder in folders.items() if folder != here
    }
    if not offsets:
        return root
    layers = [root, *root.at("groups").fields.values()]
    # To a function or a command, `agent` is a hyperparameter like any other.
    own_code = all(
        any(each.has(key) for each in (root, layer) for key in ("function", "command"))
        for layer in layers[1:] or layers
    )
    agents = not own_code or any(layer.has("agent") for layer in layers)
    moved = _rewrite(root, "", offsets, agents)
    if root.has("cwd"):
        return moved
    top = _with_cwd(moved, offsets, inherits_ours=False)
    groups = {
        name: _with_cwd(group, offsets, inherits_ours=top.has("cwd")) for name, group in top.at("groups").fields.items()
    }
    return top.updated({"groups": top.at("groups").holding(groups)}) if groups else top


def _with_cwd(layer: Node, offsets: Mapping[str, str], inherits_ours: bool) -> Node:
    """Adds a `cwd` if a command has none, since a command runs in the folder of the file that defines it."""
    command = layer.at("command")
    if command.value is None or layer.has("cwd"):
        return layer
    if offset := offsets.get(command.place.file):
        return layer.updated({"cwd": command.holding(f"{{here}}/{as_text(offset)}")})
    return layer.updated({"cwd": command.holding(None)}) if inherits_ours else layer


def _rewrite(node: Node, key: str, offsets: Mapping[str, str], agents: bool) -> Node:
    """Rewrites the paths in `node`. `key` is the nearest key above it that tells whether its text is a path."""
    if isinstance(node.value, list):
        return replace(node, value=[_rewrite(item, _key_of_items(key), offsets, agents) for item in node.items])
    if isinstance(node.value, dict):
        fields = {}
        for name, item in node.fields.items():
            inner = key if (key, name) == ("agent", "choices") else name
            fields[_text(name, key, offsets.get(item.place.file))] = _rewrite(item, inner, offsets, agents)
        return replace(node, value=fields)
    if isinstance(node.value, str) and (agents or key != "agent"):
        return replace(node, value=_text(node.value, key, offsets.get(node.place.file)))
    return node


def _key_of_items(key: str) -> str:
    """The points of an axis such as "agent, tau" name agents too."""
    return "agent" if "agent" in map(str.strip, key.split(",")) else key


def _text(text: str, key: str, offset: str | None) -> str:
    if offset is None:
        return text
    if key in _NAMING_CODE and (code := _CODE.fullmatch(text)):
        return _joined(offset, code[1]) + code[2]
    if key == "teacher":
        return _joined(offset, text)
    if key == "cwd":
        folder = as_text(offset)
        return text.replace("{here}", f"{{here}}/{folder}") if text.startswith("{") else _joined(folder, text)
    if key == "command":
        return _in_command(text, as_text(offset))
    return text


def _in_command(command: str, offset: str) -> str:
    if "{here}" not in command:
        return command
    if shlex.quote(offset) == offset:
        return command.replace("{here}", f"{{here}}/{offset}")
    try:
        return shlex.join(word.replace("{here}", f"{{here}}/{offset}") for word in shlex.split(command))
    except ValueError:  # an unclosed quote, which the check of the command reports
        return command


def _joined(offset: str, path: str) -> str:
    return path if path.startswith("~") else posixpath.normpath(posixpath.join(offset, path))


def as_text(word: str) -> str:
    """Doubles the braces in a command's `word`, so that they are not read as placeholders."""
    return word.replace("{", "{{").replace("}", "}}")

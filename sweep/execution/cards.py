"""The GPUs that this process may use. nvidia-smi is asked, because a process that has started CUDA can't be forked."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache
from itertools import takewhile
from typing import NamedTuple

VISIBLE = "CUDA_VISIBLE_DEVICES"
NAME = re.compile(r"[0-9]+|(GPU|MIG)-.+")  # CUDA ignores the list from its first other entry on, such as -1


class Card(NamedTuple):
    uuid: str  # or its name, where the driver doesn't list it. Two SLURM jobs may each call their own card 0
    variables: Mapping[str, str]  # under which a process sees this card alone


def cards_for(device: str) -> list[Card]:
    """The visible cards that a value of `resources.device` allows."""
    kind, _, index = device.partition(":")
    if kind == "cpu":
        return []
    cards = visible_cards()
    return cards[int(index) : int(index) + 1] if index else cards


def why_no_card(device: str) -> str | None:
    """Completes "resources.device ...", if the device is a GPU that is not here."""
    if device == "cpu" or cards_for(device):
        return None
    if not (count := len(visible_cards())):
        return f"is {device}, but no GPU is visible. Check nvidia-smi and {VISIBLE}, or set it to cpu."
    return f"is {device}, but the last visible GPU is cuda:{count - 1}. The cards in {VISIBLE} are counted from 0."


def visible_cards() -> list[Card]:
    uuids, chosen = _listed(), os.environ.get(VISIBLE)
    names = uuids.values() if chosen is None else takewhile(NAME.fullmatch, map(str.strip, chosen.split(",")))
    present = takewhile(lambda name: not (uuids and name.isdigit()) or name in uuids, names)  # CUDA stops there too
    return [_card(name, uuids) for name in present]


def _card(name: str, uuids: Mapping[str, str]) -> Card:
    """It is exported as an index, since renderers such as robosuite's read the variable as integers."""
    for index, uuid in uuids.items():
        if uuid.startswith(name):  # nvidia-smi counts along the PCI bus, and CUDA by default from the fastest card
            return Card(uuid, {VISIBLE: index, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"})
    return Card(uuids.get(name, name), {VISIBLE: name})  # the user's own index, or a MIG slice, which has none


@cache
def _listed() -> dict[str, str]:
    """Each card's UUID, by its index."""
    if shutil.which("nvidia-smi") is None:
        return {}
    command = ["nvidia-smi", "--query-gpu=index,uuid", "--format=csv,noheader"]
    listing = subprocess.run(command, capture_output=True, text=True)
    return dict(re.findall(r"^([0-9]+), *(GPU-\S+)", listing.stdout, re.MULTILINE))

"""How the Dask workers of one host agree on who uses which GPU.

A lock is a name in Linux's abstract socket namespace, which nothing listens on. Every worker of the host sees it,
whatever its temporary folder, and the kernel frees it when its holder dies.
"""

import errno
import socket
import time
from collections.abc import Container, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from sweep.execution.cards import Card
from sweep.model import digest


class CardLock(NamedTuple):
    """One of the places on a card. Closing `holder` frees it."""

    card: int  # an index into the cards that were offered
    name: str
    holder: socket.socket


def lock_card(session: str, cards: Sequence[Card], places: int, familiar: Container[object]) -> CardLock | None:
    """A place on the card that the session uses least, or None if all `places` of every card are taken.

    Among equals it prefers a place whose name is `familiar`, since the worker has a slot there already.
    """
    if (turn := _wait_for(session)) is None:
        return None
    with turn, ExitStack() as others:
        free: list[CardLock] = []
        for index, card in enumerate(cards):
            for name in (f"{session}-{digest([card.uuid, place])[:16]}" for place in range(places)):
                if holder := _try(name):
                    free.append(CardLock(index, name, others.enter_context(holder)))
        if not free:
            return None
        indices = [lock.card for lock in free]
        best = max(free, key=lambda lock: (indices.count(lock.card), lock.name in familiar))
        return best._replace(holder=best.holder.dup())


def _wait_for(name: str, patience: float = 1.0) -> socket.socket | None:
    deadline = time.monotonic() + patience
    while (holder := _try(name)) is None and time.monotonic() < deadline:
        time.sleep(0.001)
    return holder


def _try(name: str) -> socket.socket | None:
    holder = socket.socket(socket.AF_UNIX)
    try:
        holder.bind(f"\0{name}")
    except OSError as error:
        holder.close()
        if error.errno == errno.EADDRINUSE:
            return None
        raise
    return holder

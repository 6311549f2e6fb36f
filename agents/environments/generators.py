"""The global generators of `random` and NumPy, from which the user's environment may draw."""

import json
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


def seed_all(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)


def state() -> str:
    return json.dumps([random.getstate(), np.random.get_state()], default=np.ndarray.tolist)


def restore(saved: str) -> None:
    (version, words, spare), numpys = json.loads(saved)
    random.setstate((version, tuple(words), spare))
    np.random.set_state(tuple(numpys))


@contextmanager
def kept() -> Iterator[None]:
    """What is drawn inside leaves no trace outside."""
    pythons, numpys = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)


@contextmanager
def apart(seed: int) -> Iterator[None]:
    """What is drawn inside follows from `seed`, and leaves no trace outside."""
    with kept():
        seed_all(seed)
        yield

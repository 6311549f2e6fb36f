"""The two-way connection between a slot and its process."""

import os
import pickle
from typing import Any

HEADER = 8  # bytes, which hold the length of the pickle that follows


class Link:
    """Sends and receives objects over one end of a socket pair, and owns that descriptor.

    `multiprocessing.Connection` does the same, but importing it makes every fork of a slot a third dearer.
    """

    def __init__(self, descriptor: int) -> None:
        self._file = os.fdopen(descriptor, "r+b", buffering=0)

    def fileno(self) -> int:
        return self._file.fileno()

    def close(self) -> None:
        self._file.close()

    def send(self, message: object) -> None:
        """Raises `OSError` if the other end is closed."""
        unsent = memoryview(framed(message))
        while unsent:
            unsent = unsent[self._file.write(unsent) :]

    def receive(self) -> Any:
        """Waits for the next object. Raises `EOFError` if the other end closes before all of it has come."""
        return pickle.loads(self._read(int.from_bytes(self._read(HEADER))))

    def _read(self, size: int) -> bytearray:
        unread = memoryview(whole := bytearray(size))
        while unread:
            if not (count := self._file.readinto(unread)):
                raise EOFError
            unread = unread[count:]
        return whole


def framed(message: object) -> bytes:
    """The pickled message, with its length before it."""
    pickled = pickle.dumps(message)
    return len(pickled).to_bytes(HEADER) + pickled

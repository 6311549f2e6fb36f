"""Limits a recurring job to a share of one core."""

import contextlib
import time
from collections.abc import Iterator

MOST_SAVED = 0.15  # CPU seconds


class Allowance:
    """A budget of CPU time that grows by `share` of a second each second. The job may run while it is not overdrawn.

    So a small sweep shows every change at once, and a large one shows its changes less often.
    """

    def __init__(self, share: float) -> None:
        self._share = share
        self._balance, self._at = MOST_SAVED, time.monotonic()

    @property
    def allows(self) -> bool:
        return self._saved() > 0

    @contextlib.contextmanager
    def spending(self) -> Iterator[None]:
        began = time.thread_time()
        try:
            yield
        finally:
            self._balance, self._at = self._saved() - (time.thread_time() - began), time.monotonic()

    def _saved(self) -> float:
        return min(MOST_SAVED, self._balance + self._share * (time.monotonic() - self._at))

"""All that only Linux offers, mostly for ending process trees. Elsewhere, process groups must be enough."""

import ctypes
import fcntl
import os
import signal
import sys
from pathlib import Path
from typing import IO

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36

LIBC = ctypes.CDLL(None)


def adopt_orphans() -> None:
    """Keep descendants that detach themselves with `setsid` and a double fork among this process's children."""
    if sys.platform == "linux":
        LIBC.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def signal_on_parent_death(number: signal.Signals) -> None:
    if sys.platform == "linux":
        LIBC.prctl(PR_SET_PDEATHSIG, int(number), 0, 0, 0)


def lifeline() -> tuple[int, int]:
    """Returns the two ends of a pipe: one for `kill_group_on_close`, and one to hold open."""
    watched, held = os.pipe()
    if sys.platform == "linux":
        os.set_inheritable(watched, True)
        fcntl.fcntl(watched, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(watched, fcntl.F_SETFL, os.O_ASYNC)
    return watched, held


def kill_group_on_close(watched: int) -> None:
    """Have the kernel kill this process group, even if stuck in C, once the other end of a `lifeline` closes."""
    if sys.platform == "linux":
        fcntl.fcntl(watched, fcntl.F_SETOWN, -os.getpgrp())


def nameless_file(folder: Path) -> IO[bytes]:
    """A file that vanishes when it is closed. It is in memory, which is cheaper, or else in `folder`."""
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("rl-sweep"), "w+b")
    import tempfile

    return tempfile.TemporaryFile(dir=folder)

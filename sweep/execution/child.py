"""A forked child calls one function, and then exits as a script would, but without unloading libraries."""

import _io
import atexit
import contextlib
import gc
import os
import pickle
import signal
import sys
import traceback
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import IO, Any, NoReturn

from sweep.execution.link import HEADER, framed
from sweep.execution.linux import LIBC
from sweep.trainers.user_code import is_users

OUR_FRAMES = (str(Path(__file__).parent), str(Path(__file__).parents[1] / "trainers"), "<frozen importlib")

_flush_c_files = LIBC.fflush

Send = Callable[[object], None]


@dataclass(frozen=True)
class Reply:
    value: Any = None
    error: str | None = None


class Channel:
    """Carries a child's messages to the slot, the last of which is its `Reply`.

    It is a file and not a pipe, so the child never waits for the slot.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._slot = os.getpid()
        self._offset = 0

    def write(self, message: object) -> None:
        self._file.write(framed(message))
        self._file.flush()

    def send(self, message: object) -> None:
        """Writes it, and wakes the slot."""
        self.write(message)
        os.kill(self._slot, signal.SIGCHLD)

    def received(self) -> Iterator[object]:
        """In the slot: each new message that is whole."""
        file = self._file.fileno()
        while len(header := os.pread(file, HEADER, self._offset)) == HEADER:
            length = int.from_bytes(header)
            if os.fstat(file).st_size < self._offset + HEADER + length:
                return
            pickled = os.pread(file, length, self._offset + HEADER)
            self._offset += HEADER + length
            yield pickle.loads(pickled)


def before_fork() -> None:
    """In the slot: keeps the child's garbage collector and exit away from the slot's own objects."""
    gc.freeze()  # otherwise each child's first collection would copy every page
    # Torch's finalizers take 50 ms, and those of other libraries delete folders that all runs share.
    for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
        finalizer.atexit = False


def live(target: Callable[[Send], object], channel: Channel) -> NoReturn:
    code = 1
    try:
        pid, last_preloaded = os.getpid(), next(reversed(sys.modules))
        answer = _call(lambda: target(channel.send))
        if os.getpid() == pid:  # and not a fork of the user's that returned
            channel.write(answer)
        _shut_down(last_preloaded)
        code = int(answer.error is not None)
    finally:
        os._exit(code)


def describe(error: BaseException) -> str:
    """The exception in one line."""
    message = str(error).strip().partition("\n")[0][:500]
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def _call(target: Callable[[], object]) -> Reply:
    try:
        return Reply(target())
    except BaseException as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_code.co_filename.startswith(OUR_FRAMES):
            trace = trace.tb_next
        with contextlib.suppress(OSError, ValueError):
            traceback.print_exception(type(error), error, trace)
        return Reply(error=describe(error))


def _shut_down(last_preloaded: str) -> None:
    """Shuts the run down by hand, since the interpreter's own exit spends a third of a second on unloading torch."""
    if threading := sys.modules.get("threading"):
        threading._shutdown()
    atexit._run_exitfuncs()
    _flush()
    # Only the run's own modules are looked at: touching one of the slot's would copy its page of memory.
    for name in list(takewhile(lambda name: name != last_preloaded, reversed(sys.modules))):
        if _is_users(module := sys.modules.get(name)):
            _release(vars(module))
    gc.collect(2 if gc.get_objects(2) else 1)  # a full collection also empties the free lists, which copies pages
    _flush()


def _is_users(module: object) -> bool:
    file = getattr(module, "__dict__", {}).get("__file__")
    return isinstance(file, str) and is_users(file)


def _release(namespace: dict[str, Any]) -> None:
    """Drop the newest names first, so that their finalizers still find the imports above them."""
    for name in reversed(list(namespace)):
        if not name.startswith("__"):
            namespace[name] = None


def _flush() -> None:
    # The slot froze its own objects before the fork, so the collector lists only the run's.
    files = [thing for thing in gc.get_objects() if issubclass(type(thing), _io._IOBase)]
    for file in (*reversed(files), sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            file.flush()
    _flush_c_files(None)

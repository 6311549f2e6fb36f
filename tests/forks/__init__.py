"""Runs a Python script in a fork of a process that has already imported rl-sweep.

A short `sweep` command spends a second on imports and a tenth of that on its work. So a test starts `proxy.py`, which
imports nearly nothing. The proxy hands its arguments, folder, environment and streams to `server.py`, and exits as the
server's fork does.
"""

import atexit
import functools
import itertools
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
READ_AT_START = re.compile(r"PYTHON|LANG|LC_|TZ$|.*_NUM_THREADS")  # a fork is too late to change these variables


def popen(script, *args, env, **options):
    """Like `subprocess.Popen` of `python script args`, except that a signal reaches the script only as SIGKILL."""
    if _read_at_start(env) != _AT_START:
        return subprocess.Popen([sys.executable, "-P", script, *args], env=env, **options)
    server = _server(next(_TURNS)).fileno()
    command = [sys.executable, "-I", "-S", HERE / "proxy.py", str(server), script, *args]
    return subprocess.Popen(command, env=env, pass_fds=[server], **options)


def _read_at_start(env):
    return {name: value for name, value in env.items() if READ_AT_START.match(name)}


@functools.cache
def _server(turn):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    command = [sys.executable, "-P", HERE / "server.py", str(theirs.fileno())]
    # Python chooses how to buffer its streams as it starts, so they must be pipes from the beginning.
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with theirs:
        process = subprocess.Popen(command, env=_ENVIRONMENT, pass_fds=[theirs.fileno()], **pipes)
    assert ours.recv(1), process.communicate()[1].decode()
    atexit.register(lambda: (ours.shutdown(socket.SHUT_RDWR), process.wait()))
    return ours


# Tests run side by side, so each gets one thread.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
_ENVIRONMENT = dict(os.environ)
_AT_START = _read_at_start(_ENVIRONMENT)
_TURNS = itertools.cycle(range(2))  # two servers take turns, so that a command's hash seed differs from the last one's

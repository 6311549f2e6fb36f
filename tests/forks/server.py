"""Imports rl-sweep once, and then forks for each proxy that writes to the socket in its argument."""

import contextlib
import gc
import importlib
import marshal
import os
import runpy
import select
import signal
import socket
import sys

import numpy as np

PRELOADED = [
    *("sweep.cli", "sweep.api", "sweep.coordinator.session", "sweep.report.page", "sweep.studies.view"),
    *("joblib", "optuna_dashboard", "alembic.command", "sqlalchemy.dialects.sqlite", "plotly.subplots"),
]


def serve(proxies):
    """Returns only in a fork, with a proxy's request and its three streams."""
    while True:
        request, files, _, _ = socket.recv_fds(proxies, 1 << 20, 4)
        if not request:
            with contextlib.suppress(ChildProcessError):
                while os.wait():
                    pass
            os._exit(0)
        if os.fork() == 0:
            proxies.close()
            fork_and_attend(files[:3], socket.socket(fileno=files[3]))
            return marshal.loads(request), files[:3]
        for file in files:
            os.close(file)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def fork_and_attend(streams, proxy):
    """Returns in the child. The parent tells the proxy how the child ended, or kills the child if the proxy dies."""
    ended, held = os.pipe()  # the child holds it open for as long as it lives
    if (child := os.fork()) == 0:
        proxy.close()
        os.close(ended)
        return
    try:
        for file in (*streams, held):
            os.close(file)
        if proxy in select.select([proxy, ended], [], [])[0]:
            os.kill(child, signal.SIGKILL)
        proxy.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    finally:
        os._exit(0)


if __name__ == "__main__":
    gc.disable()
    for module in PRELOADED:
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    proxies = socket.socket(fileno=int(sys.argv[1]))
    proxies.send(b"!")
    (sys.argv, folder, variables), streams = serve(proxies)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    np.random.seed()
    runpy.run_path(sys.argv[0], run_name="__main__")

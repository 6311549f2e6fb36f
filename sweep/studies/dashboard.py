"""optuna-dashboard, served on loopback: it has no login, and can delete studies."""

import errno
from collections.abc import Callable
from contextlib import AbstractContextManager
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

import optuna_dashboard

from sweep.search_spaces.problems import Refused
from sweep.studies.database import FAULTS, describe, open_storage

HOST = "127.0.0.1"


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True  # a browser's idle connection must not hold up Ctrl-C


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """An open page polls every few seconds, which would scroll the address out of sight."""


def serve(url: str, lock: AbstractContextManager[object], port: int, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` is given the address once it answers; port 0 is any free one."""
    with _listen(port) as server:
        try:
            storage = open_storage(url, lock)
        except FAULTS as fault:
            raise Refused(f"The dashboard can't open the database: {describe(fault)}") from None
        server.set_app(optuna_dashboard.wsgi(storage))
        try:
            announce(f"http://{HOST}:{server.server_port}/")
            server.serve_forever()
        finally:
            storage.engine.dispose()


def _listen(port: int) -> _Server:
    try:
        return _Server((HOST, port), _QuietHandler)
    except OSError as error:
        busy = error.errno == errno.EADDRINUSE
        reason = "is in use, perhaps by another dashboard" if busy else f"can't be opened ({error.strerror})"
        raise Refused(f"Port {port} {reason}. Choose another with --port, or any free one with --port 0.") from None

"""optuna-dashboard, served on loopback: it has no login, and can delete studies."""

import errno
import gzip
import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cache
from importlib.resources import files
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import optuna_dashboard

from sweep.search_spaces.problems import Refused
from sweep.studies.database import FAULTS, describe, open_storage

HOST = "127.0.0.1"
SCRIPT = "/static/bundle.js"
# Where the page's script finds the first trial that has not ended. It never fetches the earlier ones again.
_FIRST_OPEN_TRIAL = re.compile(rb'findIndex\(\w+=>\["Running","Waiting"\]\.includes\(\w+\.state\)\)')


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
        server.set_app(_fetching_every_trial(optuna_dashboard.wsgi(storage)))
        try:
            announce(f"http://{HOST}:{server.server_port}/")
            server.serve_forever()
        finally:
            storage.engine.dispose()


def _fetching_every_trial(dashboard: WSGIApplication) -> WSGIApplication:
    """We amend trials that have ended, so an open tab has to fetch them all each time."""

    def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        asked = environ["PATH_INFO"] == SCRIPT and "gzip" in environ.get("HTTP_ACCEPT_ENCODING", "")
        if not asked or (script := _amended_script()) is None:
            return dashboard(environ, start_response)
        start_response("200 OK", [("Content-Type", "text/javascript; charset=UTF-8"), ("Content-Encoding", "gzip")])
        return [script]

    return application


@cache
def _amended_script() -> bytes | None:
    """Returns the patched script, or None if this optuna-dashboard is written differently.

    Its tabs then need reloading.
    """
    path = files("optuna_dashboard") / "public" / "bundle.js"
    script, places = _FIRST_OPEN_TRIAL.subn(b"findIndex(()=>true)", path.read_bytes() if path.is_file() else b"")
    return gzip.compress(script, compresslevel=1) if places == 1 else None


def _listen(port: int) -> _Server:
    try:
        return _Server((HOST, port), _QuietHandler)
    except OSError as error:
        busy = error.errno == errno.EADDRINUSE
        reason = "is in use, perhaps by another dashboard" if busy else f"can't be opened ({error.strerror})"
        raise Refused(f"Port {port} {reason}. Choose another with --port, or any free one with --port 0.") from None

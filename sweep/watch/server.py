"""The live page's web server. It listens on loopback, and answers no other site that is open in the browser."""

import asyncio
import contextlib
import errno
import json
import logging
from collections.abc import Callable
from types import TracebackType
from typing import Any

from sqlalchemy.exc import DBAPIError
from tornado import httpserver, netutil, web

from sweep.files import encodable
from sweep.report import page
from sweep.search_spaces.problems import Refused
from sweep.storage.database import reason
from sweep.watch.folder import WatchedFolder
from sweep.watch.watched import WatchedSweep

HOST = "127.0.0.1"
OWN_NAMES = (HOST, "localhost", "[::1]")  # with any port, as through `ssh -L`
HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

Watched = WatchedSweep | WatchedFolder


def serve(watched: Watched, port: int, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` is given the address once it answers; port 0 is any free one.

    Raises `Refused` if the port can't be had.
    """
    try:
        sockets = netutil.bind_sockets(port, HOST)
    except OSError as error:
        busy = error.errno == errno.EADDRINUSE
        why = "is in use, perhaps by another `sweep watch`" if busy else f"can't be opened ({error.strerror})"
        raise Refused(f"Port {port} {why}. Choose another with --port, or any free one with --port 0.") from None
    routes: list[Any] = [
        (r"/", _PageHandler),
        (r"/plotly\.js", _PlotlyHandler),
        (r"/(state|runs|curves|run)", _DataHandler),
        (r"/(stop|undo)", _StopHandler),
    ]
    logging.getLogger("tornado.general").setLevel(logging.ERROR)
    # An open page asks every few seconds, and a log of that would scroll the address out of sight.
    application = web.Application(routes, watched=watched, log_function=lambda _: None)

    async def answer() -> None:
        httpserver.HTTPServer(application, max_body_size=1024).add_sockets(sockets)
        announce(f"http://{HOST}:{sockets[0].getsockname()[1]}/")
        if isinstance(watched, WatchedSweep):
            with contextlib.suppress(Exception):  # the first request meets the same error, and shows it
                watched.page()  # loads the libraries while the user opens the browser
        await asyncio.Event().wait()

    asyncio.run(answer())


class _GuardedHandler(web.RequestHandler):
    def set_default_headers(self) -> None:
        for name, value in HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        """Refuses other sites.

        One could point its own name at this machine, or have the browser send a request here.
        """
        request, headers = self.request, self.request.headers
        origin = f"{request.protocol}://{request.host}"
        is_own = headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none") and (
            headers.get("Origin", origin) == origin
        )
        is_link = (request.method, request.path, headers.get("Sec-Fetch-Dest")) == ("GET", "/", "document")
        if request.host_name not in OWN_NAMES or not (is_own or is_link):
            raise web.HTTPError(403)

    def send(self, text: str, kind: str) -> None:
        self.set_header("Content-Type", f"{kind}; charset=utf-8")
        self.finish(encodable(text))

    def send_json(self, value: object) -> None:
        self.send(json.dumps(value, separators=(",", ":"), allow_nan=False), "application/json")

    @property
    def sweep(self) -> WatchedSweep:
        watched: Watched = self.settings["watched"]
        return watched if isinstance(watched, WatchedSweep) else watched.sweep(self.argument("sweep"))

    def argument(self, name: str) -> str:
        """Exactly as it was sent. Tornado's own would change spaces and control characters in a metric's name."""
        if not (values := self.request.query_arguments.get(name)):
            raise web.MissingArgumentError(name)
        return values[-1].decode(errors="replace")

    def write_error(self, status_code: int, **details: Any) -> None:
        """The page shows this text."""
        if explanation := _explained(details["exc_info"][1] if "exc_info" in details else None):
            self.set_status(409)
        fault = "sweep watch met an error, which its terminal shows." if status_code == 500 else f"{self._reason}."
        self.send(explanation or fault, "text/plain")

    def log_exception(
        self, typ: type[BaseException] | None, value: BaseException | None, tb: TracebackType | None
    ) -> None:
        if not _explained(value):
            super().log_exception(typ, value, tb)


def _explained(error: BaseException | None) -> str | None:
    """Returns the message for an expected error, or None for a bug."""
    if isinstance(error, DBAPIError):
        return f"The results database can't be used: {reason(error)}."
    return str(error) if isinstance(error, Refused | OSError) else None


class _PageHandler(_GuardedHandler):
    def get(self) -> None:
        watched: Watched = self.settings["watched"]
        if isinstance(watched, WatchedFolder) and "sweep" not in self.request.query_arguments:
            self.send(page.render_index(watched.results, watched.overviews()), "text/html")
        else:
            self.send(self.sweep.page(), "text/html")


class _PlotlyHandler(_GuardedHandler):
    def get(self) -> None:
        self.send(page.plotly_script(), "text/javascript")


class _DataHandler(_GuardedHandler):
    def get(self, what: str) -> None:
        match what:
            case "state":
                self.send_json(self.sweep.state())
            case "runs":
                self.send(self.sweep.run_table(), "application/json")
            case "curves":
                self.send_json(self.sweep.curves(self.argument("metric"), self.argument("runs").split(",")))
            case "run":
                self.send_json(self.sweep.details(self.argument("id")))


class _StopHandler(_GuardedHandler):
    def post(self, what: str) -> None:
        # No form can set a header, and another site's script may only after asking, which is refused.
        if "X-Sweep-Watch" not in self.request.headers:
            raise web.HTTPError(403)
        self.send_json(self.sweep.stop(self.argument("id"), undo=what == "undo"))

"""A PostgreSQL server of a test's own, on loopback, that asks for a password."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from sqlalchemy import URL

PASSWORD = "s3cret{%@/}"


@contextmanager
def postgres_url():
    pytest.importorskip("psycopg")
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def call(program, *args):
            command = [Path(initdb).resolve().with_name(program), "-D", "data", *args]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(PASSWORD)
        call("initdb", "-U", "sweep", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-sync")
        call("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            url = URL.create("postgresql", "sweep", PASSWORD, "127.0.0.1", port, "postgres")
            yield url.render_as_string(hide_password=False)
        finally:
            call("pg_ctl", "stop", "-m", "immediate")

"""From `--results` and `--storage` to a database."""

from pathlib import Path

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from sweep.search_spaces.problems import Refused
from sweep.storage.database import Database
from sweep.storage.sqlite import FILE, SQLite

# The URL itself is never quoted: it may hold a password.
FORMS = "--storage must be postgresql://USER@HOST/DATABASE or sqlite:///FILE."


def connect(results: Path, storage: str | None) -> Database:
    if storage is None:
        return SQLite(results, results / FILE)
    try:
        url = make_url(storage)
    except (ArgumentError, ValueError):
        raise Refused(FORMS) from None
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return SQLite(results, Path(str(url.database)).resolve())
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise Refused(FORMS)
    if storage.count("@") > 1 or "@" in storage.partition("password=")[2]:  # part of it would be taken for the host
        raise Refused("The database's URL has a stray @. In a password write it as %40, or set PGPASSWORD instead.")
    from sweep.storage.postgres import PostgreSQL

    return PostgreSQL(results, url)

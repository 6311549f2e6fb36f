"""Curves leave the outcomes' JSON, and are packed."""

import contextlib
from collections.abc import Iterator

from alembic import op
from sqlalchemy import Column, LargeBinary, String, bindparam, column, select, table

from sweep.model import Scoring
from sweep.storage.folders import UNREADABLE
from sweep.storage.records import decode_outcome
from sweep.storage.rows import OutcomeRow, to_row

revision = "2"
down_revision = "1"

ROWS_AT_ONCE = 10  # one may hold many megabytes
runs = table("sweep_runs", column("key"), column("outcome"))


def upgrade() -> None:
    curves = op.create_table(
        "sweep_curves",
        Column("key", String(32), primary_key=True),
        Column("name", String(16), primary_key=True),
        Column("numbers", LargeBinary, nullable=False),
    )
    connection = op.get_bind()
    rewrite = runs.update().where(runs.c.key == bindparam("run")).values(outcome=bindparam("text"))
    for key, row in _converted():
        connection.execute(rewrite, {"run": key, "text": row.text})
        if columns := row.column_rows(key):
            connection.execute(curves.insert(), columns)


def _converted() -> Iterator[tuple[str, OutcomeRow]]:
    """A damaged row stays as it is, for the command that needs it to name."""
    connection = op.get_bind()
    keys = connection.scalars(select(runs.c.key)).all()
    for start in range(0, len(keys), ROWS_AT_ONCE):
        for key, text in connection.execute(
            select(runs).where(runs.c.key.in_(keys[start : start + ROWS_AT_ONCE]))
        ).all():
            with contextlib.suppress(*UNREADABLE):
                if (outcome := decode_outcome(text)).metrics:
                    yield key, to_row(outcome, [Scoring()], folder=None)

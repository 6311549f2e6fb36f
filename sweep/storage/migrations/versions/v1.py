"""Sweeps, runs, which sweep uses which run, and searches."""

from alembic import op
from sqlalchemy import Column, String, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "sweep_sweeps",
        Column("name", Text, primary_key=True),
        Column("definition", Text, nullable=False),
        Column("running", Text, nullable=False, server_default="[]"),
        Column("generation", Text),
        Column("shown", Text),
    )
    op.create_table(
        "sweep_runs",
        Column("key", String(32), primary_key=True),
        Column("run", Text, nullable=False),
        Column("outcome", Text, nullable=False),
    )
    op.create_table(
        "sweep_members",
        Column("sweep", Text, primary_key=True),
        Column("key", String(32), primary_key=True),
        Column("config", String(32), nullable=False),
    )
    op.create_table(
        "sweep_searches",
        Column("sweep", Text, primary_key=True),
        Column("scope", String(32), primary_key=True),
        Column("history", Text, nullable=False),
    )

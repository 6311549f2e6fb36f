"""Our tables as they are today. A change here needs a migration; a test compares the two."""

from sqlalchemy import Column, LargeBinary, MetaData, String, Table, Text

metadata = MetaData()

sweeps = Table(
    "sweep_sweeps",
    metadata,
    Column("name", Text, primary_key=True),
    Column("definition", Text, nullable=False),  # JSON: a StoredSweep
    Column("running", Text, nullable=False, server_default="[]"),  # JSON; to be trusted only while its lock is held
    Column("generation", Text, key="rerun_token"),  # of a rerun that has not finished
    Column("shown", Text),  # a digest of the results that the studies and the page last showed
)

runs = Table(
    "sweep_runs",
    metadata,
    Column("key", String(32), primary_key=True),
    Column("run", Text, nullable=False),
    Column("outcome", Text, nullable=False),
)

# The packed steps, values and counts that a run's outcome refers to by name. See rows.py for which are here.
curves = Table(
    "sweep_curves",
    metadata,
    Column("key", String(32), primary_key=True),
    Column("name", String(16), primary_key=True),
    Column("numbers", LargeBinary, nullable=False),
)

# Every run that a sweep has started or used, under any of its definitions.
members = Table(
    "sweep_members",
    metadata,
    Column("sweep", Text, primary_key=True),
    Column("key", String(32), primary_key=True),
    Column("config", String(32), nullable=False),
)

searches = Table(
    "sweep_searches",
    metadata,
    Column("sweep", Text, primary_key=True),
    Column("scope", String(32), primary_key=True),  # a digest of the group and of what its proposals depend on
    Column("history", Text, nullable=False),  # JSON: a decision log
)

"""Alembic runs this on the connection that `sweep.storage.database` hands it."""

from alembic import context

from sweep.storage.database import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
with context.begin_transaction():
    context.run_migrations()

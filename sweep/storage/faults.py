"""What to tell the user when the results can't be written."""

from sqlalchemy.exc import DBAPIError

from sweep.storage.database import DatabaseDamaged, reason
from sweep.storage.store import Store
from sweep.storage.watching import FolderGone

KEPT = "What had finished is kept: mend this, and run the same command to go on."
STORAGE_FAULTS = (DBAPIError, DatabaseDamaged, OSError)


def explain_fault(store: Store, error: DBAPIError | DatabaseDamaged | OSError) -> str:
    """Why the sweep can't go on, and the way back."""
    if gone := departure(store):
        return gone
    if isinstance(error, DatabaseDamaged):
        return str(error)
    if isinstance(error, DBAPIError):
        return f"Can't write to {store.database}: {reason(error)}. {KEPT}"
    return f"Can't write to {store.results}: {error.strerror or error}. {KEPT}"


def departure(store: Store) -> str | None:
    """What to say if the results folder was moved or deleted."""
    try:
        store.database.check_in_place()
    except FolderGone as gone:
        return str(gone)
    return None

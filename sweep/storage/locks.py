"""The lock that gives a sweep one writer at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress

from sqlalchemy.exc import DBAPIError

from sweep.search_spaces.problems import Refused
from sweep.storage.database import Held
from sweep.storage.store import Store

WAIT = 1.0  # `status` takes the lock for an instant, to see whether anyone holds it
WAIT_FOR_REPAIR = 600.0


def sweep_lock_name(sweep: str) -> str:
    return f"sweep {sweep}"


def repair_lock_name(sweep: str) -> str:
    """The lock of a command that repairs an idle sweep's studies. That command stops once a coordinator starts."""
    return f"repair {sweep}"


def is_running(store: Store, sweep: str) -> bool:
    """Whether some command is writing to the sweep now."""
    return store.database.is_locked(sweep_lock_name(sweep))


def running_runs(store: Store, sweep: str) -> Mapping[str, Sequence[float | None]]:
    """The runs that the sweep is training now, as in `Activity.running`. What a killed coordinator left is ignored."""
    return store.activity(sweep).running if is_running(store, sweep) else {}


@contextmanager
def writing(store: Store, sweep: str) -> Iterator[None]:
    """Create the results folder and the tables if need be, and be the sweep's only writer."""
    with ExitStack() as stack:
        try:
            (store.results / "runs").mkdir(parents=True, exist_ok=True)
            store.create()
            stack.enter_context(store.database.lock(sweep_lock_name(sweep), WAIT))
            stack.enter_context(store.database.watching(sweep_lock_name(sweep)))
            with store.database.lock(repair_lock_name(sweep), WAIT_FOR_REPAIR):
                pass
        except Held:
            raise Refused(
                f"{sweep} is already running in {store.results}. `sweep status` shows how far it is."
            ) from None
        except OSError as error:
            reason = error.strerror or error
            raise Refused(f"Can't write to {store.results}: {reason}. Choose another folder with --results.") from None
        try:
            yield
        except (OSError, DBAPIError, Refused):
            store.database.check_in_place()  # if the folder has left, that is the cause
            raise
        finally:
            store.database.waiting = lambda: False
            with suppress(OSError, DBAPIError, Refused):  # they only take room
                store.database.check_in_place()
                store.drop_replaced_curves()

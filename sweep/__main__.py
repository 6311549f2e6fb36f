"""Where the `sweep` command begins."""

import gc
import signal
import sys

OBJECTS_PER_COLLECTION = 100_000  # imports and results make many objects, and hardly any garbage
# A worker's thread needs the interpreter several times for each run. With Python's usual 0.005, short runs all but
# stand still while another thread updates the studies.
SECONDS_PER_THREAD_TURN = 0.0002


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # otherwise Ctrl-C during the imports would print a traceback
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    sys.setswitchinterval(SECONDS_PER_THREAD_TURN)
    from sweep import cli

    try:
        cli.main()
    finally:
        gc.freeze()  # so that the interpreter doesn't scan every object as it exits


if __name__ == "__main__":
    main()

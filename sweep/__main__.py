"""Where the `sweep` command begins."""

import gc
import signal

OBJECTS_PER_COLLECTION = 100_000  # imports and results make many objects, and hardly any garbage


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # otherwise Ctrl-C during the imports would print a traceback
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    from sweep import cli

    try:
        cli.main()
    finally:
        gc.freeze()  # so that the interpreter doesn't scan every object as it exits


if __name__ == "__main__":
    main()

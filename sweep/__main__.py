"""Where the `sweep` command begins."""

import signal


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # or Ctrl-C during the imports would print a traceback
    from sweep import cli

    cli.main()


if __name__ == "__main__":
    main()

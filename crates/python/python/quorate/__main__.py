"""The `quorate` command, also as `python -m quorate`."""

import os
import signal
import sys

from . import _native


def main() -> None:
    """Puts the process in the state that a Rust program starts in, and becomes the command."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Otherwise a ledger's file could take the number of a closed standard stream, and be printed into.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    _native.run_command(["quorate", *sys.argv[1:]])


if __name__ == "__main__":
    main()

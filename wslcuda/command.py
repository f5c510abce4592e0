"""Start the command, and end it quickly."""

import atexit
import contextlib
import gc
import os
import sys


def main() -> None:
    # Imports make much that lives to the end. Searching that for garbage costs a tenth of `pick`.
    gc.set_threshold(100_000)
    statuses: list[int] = []
    atexit.register(_exit_quickly, statuses)  # First, so that it runs last.
    try:
        from wslcuda import cli

        cli.main()
    except KeyboardInterrupt:  # Once it is imported, the CLI reports that itself.
        sys.exit(130)
    except SystemExit as end:
        if isinstance(end.code, int):
            statuses.append(end.code)
        raise


def _exit_quickly(statuses: list[int]) -> None:
    """Flush the output and exit, without the interpreter's slow teardown of each module."""
    with contextlib.suppress(OSError, ValueError, AttributeError):  # Python will report that.
        sys.stdout.flush()
        sys.stderr.flush()
        for status in statuses:
            os._exit(status)

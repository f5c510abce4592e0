"""Start the command, and end it quickly."""

import atexit
import contextlib
import gc
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Sequence

    from wslcuda.launch import Ended
    from wslcuda.nearest import Place


def main() -> None:
    # Imports make much that lives to the end. Searching that for garbage costs a tenth of `pick`.
    gc.set_threshold(100_000)
    statuses: list[int] = []
    atexit.register(_exit_quickly, statuses)  # First, so that it runs last.
    try:
        if sys.argv[1:2] == ["run"] and _is_plain(sys.argv[2:]):
            from wslcuda.launch import verb

            sys.exit(verb.main(sys.argv[2:], None, _explain))
        from wslcuda import cli

        cli.main()
    except KeyboardInterrupt:  # Once it is imported, the CLI reports that itself.
        sys.exit(130)
    except SystemExit as end:
        if isinstance(end.code, int):
            statuses.append(end.code)
        raise


def _is_plain(words: list[str]) -> bool:
    """Tell whether `run` has a command and no option, so that it needs no parser."""
    return bool(words[1:] if words[:1] == ["--"] else words and words[0][:1] != "-")


def _explain(command: "Sequence[str]", place: "Place", ended: "Ended") -> None:
    from wslcuda.cli import run

    run.explain(command, place, ended)


def _exit_quickly(statuses: list[int]) -> None:
    """Flush the output and exit, without the interpreter's slow teardown of each module."""
    with contextlib.suppress(OSError, ValueError, AttributeError):  # Python will report that.
        sys.stdout.flush()
        sys.stderr.flush()
        for status in statuses:
            os._exit(status)

"""Under `wslcuda run` on a terminal, report the exception that ends this Python.

This runs in the project's Python, which may be old, and in place of that one's own sitecustomize.
"""

import atexit
import contextlib
import os
import sys
from typing import NoReturn

_MOST_BYTES = 16000
_handled: "list[BaseException]" = []


def _exit(status: "str | int | None" = None) -> NoReturn:
    """A framework such as Hydra prints the exception itself, and exits while it handles that."""
    error = sys.exc_info()[1]
    _handled[:] = [error] if status and isinstance(error, Exception) else []
    raise SystemExit(status)


def _report() -> None:
    for error in list(filter(None, [getattr(sys, "last_value", None), *_handled]))[:1]:
        import traceback

        text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
        with contextlib.suppress(OSError, KeyError):
            pipe = os.open(os.environ["_WSLCUDA_ERRORS"], os.O_WRONLY | os.O_NONBLOCK)
            os.write(pipe, text.encode(errors="replace")[-_MOST_BYTES:])


atexit.register(_report)
sys.exit = _exit
sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]
_this = sys.modules.pop(__name__)
try:
    __import__("sitecustomize")
except ImportError:
    sys.modules[__name__] = _this

"""Hold Ctrl-C off while dpkg may be at work."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def divert(to: Callable[[], None]) -> Iterator[None]:
    """Call `to` for each signal that would raise KeyboardInterrupt.

    Catching the exception is not enough: the next Ctrl-C may land in the `except` block.
    """
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [
        number
        for number in signal.valid_signals()
        if is_main and signal.getsignal(number) is signal.default_int_handler
    ]
    try:
        for number in numbers:
            signal.signal(number, lambda *_: to())
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.default_int_handler)

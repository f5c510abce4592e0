"""Let one host build each add-on, and hold the others until its wheel is here."""

import threading
from collections.abc import Callable
from pathlib import Path


class Builds:
    """The wheels last for one run: the controller has not seen how they were built."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._changed = threading.Condition()
        self._builders: dict[str, str] = {}
        self._wheels: dict[str, Path] = {}
        self._is_alive: dict[str, Callable[[], bool]] = {}

    def add_host(self, token: str, is_alive: Callable[[], bool]) -> None:
        self._is_alive[token] = is_alive

    def knows(self, token: str) -> bool:
        return token in self._is_alive

    def claim(self, key: str, token: str, patience_s: float) -> Path | bool:
        """Return the wheel, or else whether this host is now the one to build it."""

        def is_settled() -> bool:
            builder = self._builders.get(key, token)
            return key in self._wheels or builder == token or not self._is_alive[builder]()

        with self._changed:
            if not self._changed.wait_for(is_settled, patience_s):
                return False
            self._builders[key] = token
            return self._wheels.get(key, True)

    def release(self, key: str, wheel: Path | None) -> None:
        with self._changed:
            self._builders.pop(key, None)
            self._wheels |= {key: wheel} if wheel else {}
            self._changed.notify_all()

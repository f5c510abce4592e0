"""The receiving end of the target's `watcher`. Closing it asks the roles to stop."""

import json
import secrets
import socket
from typing import Any


class Listener:
    def __init__(self) -> None:
        self.name = "wslcuda-" + secrets.token_hex(12)
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind("\0" + self.name)
        self._socket.settimeout(0.1)

    def receive(self) -> tuple[str, float, int | None] | None:
        """The next label, fraction and size; None if none comes in a moment."""
        try:
            message: Any = json.loads(self._socket.recv(1024))
            label = next(
                each
                for each in ("downloading", "installing", "removing")
                if each == message["label"]
            )
            return label, float(message["fraction"]), int(message["size"] or 0) or None
        except (OSError, ValueError, KeyError, TypeError, OverflowError, StopIteration):
            return None  # Any local user can write here, so nothing is taken on trust.

    def close(self) -> None:
        self._socket.close()

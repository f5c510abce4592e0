"""Limit the time of a whole HTTP exchange. A socket's time-out bounds only each silence."""

import http.client
import io
import time
from typing import TYPE_CHECKING, Optional, Type

if TYPE_CHECKING:
    from socket import socket

    from _typeshed import WriteableBuffer


class Deadline:
    def __init__(self, limit_s: float, least_rate: int = 0) -> None:
        """Start the clock. Each `least_rate` bytes that arrive earn one more second."""
        self._started = time.monotonic()
        self._limit_s, self._least_rate = limit_s, least_rate

    def count(self, received: int) -> None:
        """Raise TimeoutError once the time is up."""
        self._limit_s += received / self._least_rate if self._least_rate else 0
        if time.monotonic() - self._started > self._limit_s:
            raise TimeoutError(f"the answer does not end in {self._limit_s:.0f} s")

    def bind(
        self, connection: Type[http.client.HTTPConnection]
    ) -> Type[http.client.HTTPConnection]:
        """Return a subclass of `connection` whose headers and body both count."""
        deadline = self

        class Response(http.client.HTTPResponse):
            def __init__(
                self,
                sock: "socket",
                debuglevel: int = 0,
                method: Optional[str] = None,
                url: Optional[str] = None,
            ) -> None:
                super().__init__(sock, debuglevel, method, url)
                self.fp = io.BufferedReader(_CountingReader(self.fp.detach(), deadline))

        return type(connection.__name__, (connection,), {"response_class": Response})


class _CountingReader(io.RawIOBase):
    def __init__(self, raw: io.RawIOBase, deadline: Deadline) -> None:
        self._raw, self._deadline = raw, deadline

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        received = self._raw.readinto(buffer) or 0  # The socket blocks, so it is never None.
        self._deadline.count(received)
        return received

    def close(self) -> None:
        self._raw.close()
        super().close()

"""A deadline for the whole of an HTTP exchange. A socket's time-out bounds only each silence."""

import http.client
import io
import time
from typing import Any, Type


class Deadline:
    def __init__(self, limit_s: float, least_rate: int = 0) -> None:
        """With `least_rate`, each such number of bytes that arrives earns one more second."""
        self._started = time.monotonic()
        self._limit_s, self._least_rate = limit_s, least_rate

    def count(self, received: int) -> None:
        """Raise TimeoutError once the time is up."""
        self._limit_s += received / self._least_rate if self._least_rate else 0
        if time.monotonic() - self._started > self._limit_s:
            raise TimeoutError(f"the answer does not end in {self._limit_s:.0f} s")

    def bind(self, connection: Type[http.client.HTTPConnection]) -> Any:
        """Return such a class of connection that the headers and the body both count."""
        deadline = self

        class Response(http.client.HTTPResponse):
            def __init__(self, *arguments: Any, **options: Any) -> None:
                super().__init__(*arguments, **options)
                self.fp = io.BufferedReader(_CountingReader(self.fp.detach(), deadline))

        return type(connection.__name__, (connection,), {"response_class": Response})


class _CountingReader(io.RawIOBase):
    def __init__(self, raw: Any, deadline: Deadline) -> None:
        self._raw, self._deadline = raw, deadline

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        received: int = self._raw.readinto(buffer)
        self._deadline.count(received)
        return received

    def close(self) -> None:
        self._raw.close()
        super().close()

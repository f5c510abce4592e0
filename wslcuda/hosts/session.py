"""Send the target code to a host's Python, then call it. `rpc.server` is the other end."""

import contextlib
import io
import json
import queue
import shlex
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Protocol, cast

from wslcuda.hosts import bootstrap
from wslcuda.hosts.link import unwrap_reply
from wslcuda.target.base import shell, tempfiles

if TYPE_CHECKING:
    from wslcuda.target.rpc.dispatch import Reply
    from wslcuda.target.rpc.server import Greeting, Request

PREFIX = b"wslcuda-7c1e9b "
INPUT_EATEN = 97
"""The loader's status if a login script has read some of our input."""
_FIRST_LINE = "# wslcuda"
# No quote, backslash or line break, so that it means the same to every login shell.
_LOADER = (
    f"import json,sys;len(sys.stdin.readline())=={len(_FIRST_LINE) + 1} or sys.exit({INPUT_EATEN});"
    "exec(json.loads(sys.stdin.readline()))"
)


def build_command(python: str) -> list[str]:
    """Return the command that runs the loader. `python` may be `/usr/bin/env python3`."""
    return [*shlex.split(python), "-I", "-c", _LOADER]


def frame_script(script: str) -> str:
    """Return the input with which the loader runs a script."""
    return f"{_FIRST_LINE}\n{json.dumps(script)}\n"


def build_bootstrap(once: "Request | None" = None) -> str:
    """Return the loader's input that starts the server, or answers the one request `once`."""
    return frame_script(bootstrap.build_from_memory(once))


class SessionEnded(Exception):
    """The other end stopped or fell silent. `status` is None if it did not end by itself."""

    def __init__(self, status: int | None, stderr: str) -> None:
        self.status, self.stderr = status, shell.redact(stderr)
        self.noise: list[str] = []
        """The last lines that something other than our code has printed."""


class Channel(Protocol):
    def write(self, data: bytes) -> None: ...
    def read_lines(self) -> Iterable[bytes]: ...
    def close(self) -> SessionEnded: ...


class Process:
    """This is a channel to a local program, which Ctrl-C at the terminal does not reach."""

    def __init__(self, argv: list[str]) -> None:
        self._errors = tempfiles.open_anonymous()
        self._process = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            start_new_session=True,
        )

    def write(self, data: bytes) -> None:
        assert self._process.stdin is not None
        self._process.stdin.write(data)
        self._process.stdin.flush()

    def read_lines(self) -> Iterable[bytes]:
        assert self._process.stdout is not None
        with self._process.stdout as output:
            yield from output

    def close(self, limit_s: float = 5) -> SessionEnded:
        assert self._process.stdin is not None
        # In a thread: a write that the other end does not take holds the pipe's lock.
        threading.Thread(target=_close_quietly, args=[self._process.stdin], daemon=True).start()
        try:
            status: int | None = self._process.wait(timeout=limit_s)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(PermissionError):
                self._process.terminate()
            status = None
        with self._errors:
            self._errors.seek(0)
            return SessionEnded(status, self._errors.read().decode(errors="replace"))


class Session:
    def __init__(
        self, channel: Channel, patience_s: float | None, preface: str = "", script: str = ""
    ) -> None:
        """Start the server over `channel`, after sending sudo's `preface`.

        `patience_s` bounds how long it may be silent: it sends a heartbeat each second. Without
        a `script` that starts it, the code is sent along.
        """
        self._channel, self._patience_s = channel, patience_s
        self._replies: queue.SimpleQueue[Reply | None] = queue.SimpleQueue()
        self._heard_at = time.monotonic()
        self._closing = threading.Lock()
        self._ended: SessionEnded | None = None
        self._noise: deque[str] = deque(maxlen=3)
        self._was_greeted = False
        self.on_progress: Callable[[str], None] = lambda _: None
        threading.Thread(target=self._read, daemon=True).start()
        text = preface + (frame_script(script) if script else build_bootstrap())
        threading.Thread(target=self._write, args=[text], daemon=True).start()
        self.greeting = cast("Greeting", self._await_reply(None))
        self._was_greeted = True

    def call(self, request: "Request", limit_s: float | None) -> object:
        self.send(request)
        return self._await_reply(limit_s)

    def send(self, request: "Request") -> None:
        self._write(json.dumps(request) + "\n")

    def close(self) -> SessionEnded:
        with self._closing:
            self._ended = self._ended or self._channel.close()
            self._ended.noise = list(self._noise)
            self._replies.put(None)
            return self._ended

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError, ValueError, EOFError):  # The reader will see the end.
            self._channel.write(text.encode())

    def _read(self) -> None:
        with contextlib.suppress(OSError, ValueError, EOFError):
            for line in self._channel.read_lines():
                if not line.startswith(PREFIX):
                    text = shell.redact(line.decode(errors="replace").strip())
                    if text:
                        self._noise.append(text[:200])
                    continue
                self._heard_at = time.monotonic()
                message: Reply = json.loads(line[len(PREFIX) :])
                if "progress" in message:
                    self.on_progress(message["progress"])
                elif message:
                    self._replies.put(message)
        self._replies.put(None)

    def _await_reply(self, limit_s: float | None) -> object:
        asked_at = time.monotonic()
        while not self._ended:
            with contextlib.suppress(queue.Empty):
                if message := self._replies.get(timeout=0.5):
                    return unwrap_reply(message)
                break
            now = time.monotonic()
            is_silent = self._patience_s and now - max(self._heard_at, asked_at) > self._patience_s
            if is_silent or (limit_s and now - asked_at > limit_s):
                # Whatever ends once its input does was waiting on that, in our code's place.
                if self.close().status not in (None, 255) and not self._was_greeted:
                    raise SessionEnded(INPUT_EATEN, "")
                raise SessionEnded(None, f"It gave no answer in {now - asked_at:.0f} s.")
        raise self.close()


def _close_quietly(pipe: io.IOBase) -> None:
    with contextlib.suppress(OSError):
        pipe.close()

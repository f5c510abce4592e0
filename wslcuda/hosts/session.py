"""Our end of the target's `session`: send the target code, then call it."""

import base64
import contextlib
import io
import json
import queue
import subprocess
import threading
import time
import zipfile
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, Protocol

from wslcuda.collection import TARGET_CODE
from wslcuda.hosts.link import unwrapped
from wslcuda.target import Json, shell, temporary

PREFIX = b"wslcuda "
# No quote, backslash or line break, so that it means the same to every login shell.
_LOADER = "import json,sys;exec(json.loads(sys.stdin.readline()))"
_BOOTSTRAP = """\
import base64, os, tempfile
if sys.version_info < (3, 6):
    sys.exit("wslcuda needs Python 3.6 or later on a host; this is " + sys.version.split()[0])
archive = tempfile.TemporaryFile(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None)
archive.write(base64.b64decode({code!r}))
archive.flush()
sys.path.insert(0, "/proc/self/fd/%d" % archive.fileno())
from wslcuda_target import session
session.serve(json.loads({once!a}))
"""


def command(python: str) -> list[str]:
    return [python, "-I", "-c", _LOADER]


def bootstrap(once: Json | None = None) -> str:
    """The first line of input for `command`."""
    return json.dumps(_BOOTSTRAP.format(code=_code(), once=json.dumps(once))) + "\n"


class Ended(Exception):
    """The other end stopped or fell silent. `status` is None if it did not end by itself."""

    def __init__(self, status: int | None, said: str) -> None:
        self.status, self.said = status, shell.redact(said)


class Channel(Protocol):
    def write(self, data: bytes) -> None: ...
    def lines(self) -> Iterable[bytes]: ...
    def close(self) -> Ended: ...


class Process:
    """A channel to a program here, which Ctrl-C at the terminal does not reach."""

    def __init__(self, argv: list[str]) -> None:
        self._errors = temporary.nameless()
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

    def lines(self) -> Iterable[bytes]:
        assert self._process.stdout is not None
        with self._process.stdout as output:
            yield from output

    def close(self) -> Ended:
        assert self._process.stdin is not None
        # In a thread: a write that the other end does not take holds the pipe's lock.
        threading.Thread(target=_close_quietly, args=[self._process.stdin], daemon=True).start()
        try:
            status: int | None = self._process.wait(timeout=5)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(PermissionError):
                self._process.terminate()
            status = None
        with self._errors:
            self._errors.seek(0)
            return Ended(status, self._errors.read().decode(errors="replace"))


class Session:
    def __init__(self, channel: Channel, patience_s: float | None, preface: str = "") -> None:
        """`patience_s` bounds silence: the other end speaks each second. `preface` is sudo's."""
        self._channel, self._patience_s = channel, patience_s
        self._replies: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
        self._heard_at = time.monotonic()
        self._closing = threading.Lock()
        self._ended: Ended | None = None
        self.on_progress: Callable[[str], None] = lambda _: None
        threading.Thread(target=self._read, daemon=True).start()
        threading.Thread(target=self._write, args=[preface + bootstrap()], daemon=True).start()
        self.greeting: Json = self._reply(None)

    def call(self, request: Json, limit_s: float | None) -> Any:
        self.send(request)
        return self._reply(limit_s)

    def send(self, request: Json) -> None:
        self._write(json.dumps(request) + "\n")

    def close(self) -> Ended:
        with self._closing:
            self._ended = self._ended or self._channel.close()
            self._replies.put(None)
            return self._ended

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError, ValueError, EOFError):  # The reader will see the end.
            self._channel.write(text.encode())

    def _read(self) -> None:
        with contextlib.suppress(OSError, ValueError, EOFError):
            for line in self._channel.lines():
                self._heard_at = time.monotonic()
                message = json.loads(line[len(PREFIX) :]) if line.startswith(PREFIX) else {}
                if "progress" in message:
                    self.on_progress(message["progress"])
                elif message:
                    self._replies.put(message)
        self._replies.put(None)

    def _reply(self, limit_s: float | None) -> Any:
        asked_at = time.monotonic()
        while not self._ended:
            with contextlib.suppress(queue.Empty):
                if message := self._replies.get(timeout=0.5):
                    return unwrapped(message)
                break
            now = time.monotonic()
            is_silent = self._patience_s and now - max(self._heard_at, asked_at) > self._patience_s
            if is_silent or (limit_s and now - asked_at > limit_s):
                self.close()
                raise Ended(None, f"It gave no answer in {now - asked_at:.0f} s.")
        raise self.close()


def _close_quietly(pipe: io.IOBase) -> None:
    with contextlib.suppress(OSError):
        pipe.close()


@cache
def _code() -> str:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in TARGET_CODE.glob("*.py"):
            archive.writestr(f"wslcuda_target/{path.name}", path.read_bytes())
    return base64.b64encode(buffer.getvalue()).decode()

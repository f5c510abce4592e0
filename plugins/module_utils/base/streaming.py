"""Run an installer that may take long, and stop it when the CLI asks."""

import contextlib
import os
import queue
import re
import select
import signal
import struct
import subprocess
import threading
import time
from typing import IO, Callable, Iterator, List, Mapping, Optional, Sequence

from . import cli_socket, shell

_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_PAUSE_S = 0.5


def run(
    argv: Sequence[str],
    env: Mapping[str, str],
    is_progress: Optional[Callable[[str], bool]] = None,
    follow: Optional[Callable[[str], None]] = None,
) -> shell.Result:
    """Run a program and return its output, stopping it if the CLI cancels.

    With `is_progress` the program writes to a terminal, and the lines that this accepts are left
    out of the output. `follow` is for a build: it gets each line, and no compiler outlives a stop.
    """
    cli_socket.raise_if_cancelled()
    reader, writer = _open_terminal() if is_progress and os.name == "posix" else os.pipe()
    kept: List[str] = []
    started = time.monotonic()
    with open(reader, "rb", 0) as output:
        try:
            process = subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=writer,
                stderr=writer,
                env=env,
                cwd="/",
                start_new_session=bool(follow),
            )
        finally:
            os.close(writer)
        with process, _stop_session_on_error(process) if follow else contextlib.ExitStack():
            for line in _read_lines(output):
                cli_socket.raise_if_cancelled(process)
                if time.monotonic() - started > shell.LARGE_DOWNLOAD_S:
                    process.terminate()
                    raise shell.build_timeout_problem(
                        os.path.basename(argv[0]), shell.LARGE_DOWNLOAD_S
                    )
                if line.strip() and not (is_progress and is_progress(line)):
                    kept.append(line.rstrip() + "\n")
                    if follow:
                        follow(line.rstrip())
    cli_socket.raise_if_cancelled()
    if process.returncode < 0:
        name = os.path.basename(argv[0])
        kept.append(f"error: {name} was killed by signal {-process.returncode}\n")
    return shell.Result(process.returncode, shell.redact("".join(kept)), "")


@contextlib.contextmanager
def _stop_session_on_error(leader: "subprocess.Popen[bytes]") -> Iterator[None]:
    """Kill by session, because ninja gives each compiler a process group of its own."""
    try:
        yield
    except BaseException:
        for name in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                if os.getsid(int(name)) == leader.pid:
                    os.killpg(os.getpgid(int(name)), signal.SIGKILL)
        raise


def _open_terminal() -> Sequence[int]:
    import fcntl
    import pty
    import termios

    reader, writer = pty.openpty()
    fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("4H", 200, 1000, 0, 0))
    return reader, writer


def _read_lines(output: IO[bytes]) -> Iterator[str]:
    """Yield the lines without escape sequences, and an empty one for each pause."""
    pending = b""
    for chunk in _read_chunks(output) if os.name == "posix" else _read_chunks_in_thread(output):
        *lines, pending = re.split(rb"[\r\n]", pending + chunk)
        for line in lines or [b""]:
            yield re.sub(" {4,}", "  ", _ESCAPE.sub("", line.decode("utf-8", "replace")))
    yield _ESCAPE.sub("", pending.decode("utf-8", "replace"))


def _read(output: IO[bytes]) -> bytes:
    try:
        return output.read(1 << 16)
    except OSError:  # How a terminal says that its writer has gone.
        return b""


def _read_chunks(output: IO[bytes]) -> Iterator[bytes]:
    while True:
        is_ready = select.select([output], [], [], _PAUSE_S)[0]
        chunk = _read(output) if is_ready else b""
        if is_ready and not chunk:
            return
        yield chunk


def _read_chunks_in_thread(output: IO[bytes]) -> Iterator[bytes]:
    """Yield chunks as `_read_chunks` does, on Windows, which cannot wait for a pipe."""
    arrived: "queue.Queue[Optional[bytes]]" = queue.Queue()

    def pump() -> None:
        for block in iter(lambda: _read(output), b""):
            arrived.put(block)
        arrived.put(None)

    threading.Thread(target=pump, daemon=True).start()
    while True:
        try:
            chunk = arrived.get(timeout=_PAUSE_S)
        except queue.Empty:
            chunk = b""
        if chunk is None:
            return
        yield chunk

"""This machine. The target code runs in the system's Python, as it does under the roles."""

import base64
import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from functools import cache
from typing import Any

from wslcuda.collection import TARGET_CODE
from wslcuda.target import Problem

NAME = "localhost"
SYSTEM_PYTHON = "/usr/bin/python3"

_BOOTSTRAP = """\
import base64, json, sys, tempfile
request = json.load(sys.stdin)
with tempfile.TemporaryFile() as archive:
    archive.write(base64.b64decode(request["code"]))
    archive.flush()
    sys.path.insert(0, "/proc/self/fd/%d" % archive.fileno())
    from wslcuda_target import entry
    print(json.dumps(entry.answer(request["function"], request["arguments"])))
"""


def python() -> str:
    return SYSTEM_PYTHON if os.path.exists(SYSTEM_PYTHON) else sys.executable


def require_linux() -> None:
    if sys.platform != "linux":
        hint = "Under Windows, run it inside WSL. For install commands, try: wslcuda pick"
        raise Problem("unsupported-system", "this verb needs Linux", hint=hint)


def call(function: str, **arguments: object) -> Any:
    """Run `module.function` of the target code, and return its result or raise its Problem."""
    require_linux()
    request = json.dumps({"code": _code(), "function": function, "arguments": arguments})
    pipe = subprocess.PIPE
    argv = [python(), "-I", "-c", _BOOTSTRAP]
    with subprocess.Popen(
        argv, stdin=pipe, stdout=pipe, stderr=pipe, cwd="/", start_new_session=True
    ) as process:
        try:
            out, err = process.communicate(request.encode())
        except KeyboardInterrupt:
            # Not killed: it has a scratch folder to clear away.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGINT)
            process.wait()
            raise
    if process.returncode != 0:
        last_words = err.decode(errors="replace").strip().splitlines()[-3:]
        raise Problem("probe-failed", f"{function} failed in {python()}", last_words)
    answer = json.loads(out)
    if "problem" in answer:
        raise Problem(**answer["problem"])
    return answer["result"]


@contextlib.contextmanager
def exclusive() -> Iterator[None]:
    """Hold this host's lock.

    It is a lock on /etc itself: every user can take it, it leaves no file, and it ends with us.
    """
    require_linux()
    import fcntl

    descriptor = os.open("/etc", os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            hint = "Wait for it to end, then run this again."
            raise Problem(
                "already-running", "another wslcuda up is running on this host", hint=hint
            ) from None
        yield
    finally:
        os.close(descriptor)


@cache
def _code() -> str:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in TARGET_CODE.glob("*.py"):
            archive.writestr(f"wslcuda_target/{path.name}", path.read_bytes())
    return base64.b64encode(buffer.getvalue()).decode()

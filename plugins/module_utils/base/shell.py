"""Run programs without a shell, in a predictable environment."""

import contextlib
import os
import re
from typing import TYPE_CHECKING, Callable, Dict, List, Mapping, NamedTuple, Optional, Sequence

from . import failure_hints, system
from .problem import Code, Problem

if TYPE_CHECKING:
    import subprocess

# WSL appends Windows' PATH, whose shims for python and pip must never be picked up.
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
NOT_FOUND = 127
TIMED_OUT = 124
# For the whole of a program that downloads: lists or a tool, and a toolkit or torch.
SMALL_DOWNLOAD_S = 15 * 60
LARGE_DOWNLOAD_S = 12 * 3600

_SECRET_IN_QUERY = re.compile(
    r"""(?i)([?&][\w-]{0,30}(?:token|sig|signature|key|secret|password|credential|auth)=)[^&#\s"'`]+"""
)
_ERROR_LINE = re.compile(r"^(E:|Err:|dpkg: )|error|fatal|failed|caused by|Depends:", re.IGNORECASE)


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def text(self) -> str:
        return redact(self.out + self.err)


def redact(text: str) -> str:
    """Drop the login from every URL in `text`, and mask a secret in its query."""
    return redact_query(redact_login(text))


def redact_query(text: str) -> str:
    return _SECRET_IN_QUERY.sub(r"\1***", text)


def redact_login(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def build_environment(extra: Optional[Mapping[str, str]] = None) -> Dict[str, str]:
    import tempfile

    inherited = {
        name: value
        for name, value in os.environ.items()
        if name not in ("LANGUAGE", "PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")
        and not name.startswith("WSLCUDA_")  # A mirror's may hold a password.
    }
    temp_folder = {"TMPDIR": tempfile.tempdir} if tempfile.tempdir else {}
    predictable = {"LC_ALL": "C.UTF-8", "PATH": SYSTEM_PATH} if system.IS_LINUX else {}
    return {**inherited, **predictable, **temp_folder, **(extra or {})}


def run(
    argv: Sequence[str],
    env: Optional[Mapping[str, str]] = None,
    timeout: Optional[float] = None,
    stdin: str = "",
    cwd: str = "/",
    before_exec: Optional[Callable[[], None]] = None,
) -> Result:
    import subprocess

    try:
        process = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=env or build_environment(),
            cwd=cwd,
            preexec_fn=before_exec,
        )
    except OSError as error:
        return Result(NOT_FOUND, "", f"{argv[0]}: {error.strerror}")
    try:
        out, err = process.communicate(stdin.encode(), timeout)
    except subprocess.TimeoutExpired as late:
        reason = f"{argv[0]} gave no answer in {timeout:g} s"
        return Result(TIMED_OUT, _decode(late.stdout or b""), reason)
    finally:
        _kill(process)
    return Result(process.returncode, _decode(out), _decode(err))


def _kill(process: "subprocess.Popen[bytes]") -> None:
    import subprocess

    # Not waited for long: a process that is stuck in a wedged driver cannot be killed.
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        process.kill()
        process.wait(2)
    for pipe in filter(None, (process.stdout, process.stderr)):
        pipe.close()


def find_error_lines(output: str, most: int = 6) -> List[str]:
    """Return the few lines of a failed command's output that say why it failed."""
    lines = [line.strip() for line in redact(output).splitlines() if line.strip()]
    errors = list(dict.fromkeys(line for line in lines if _ERROR_LINE.search(line)))
    return errors[:most] or lines[-most:]


def require(result: Result, code: Code, message: str) -> Result:
    """Return `result` if the command succeeded, and raise a Problem if not."""
    if result.status != 0:
        raise failure_hints.explain(
            Problem(code, message, find_error_lines(result.text), log=result.text)
        )
    return result


def build_timeout_problem(what: str, limit_s: int) -> Problem:
    message = f"{what} has not ended in {limit_s // 60} minutes"
    return Problem("mirror-unreachable", message, hint="Check the network and the mirrors.")


def _decode(raw: bytes) -> str:
    return raw.decode("utf-8", "replace").replace(os.linesep, "\n")

"""Run apt-get or dpkg for a change, so that nothing that happens to us cuts it short.

It has its own session and writes to a file: a hang-up or a broken pipe would stop it half way.
"""

import os
import re
import subprocess
import time
from typing import Iterator, List, Optional, Sequence

from ..base import cli_socket, shell, tempfiles
from . import apt_lock

_ENVIRONMENT = {
    "DEBIAN_FRONTEND": "noninteractive",
    "APT_LISTCHANGES_FRONTEND": "none",
    "NEEDRESTART_SUSPEND": "1",  # Other people's services are not ours to restart.
}
_STATUS = re.compile(r"(dl|pm)status:.*?:(\d+(?:\.\d+)?):")


def run(
    argv: Sequence[str], label: str, may_stop: bool = False, limit_s: int = shell.LARGE_DOWNLOAD_S
) -> shell.Result:
    """Run the command, and report dpkg's progress under `label`.

    Only a download `may_stop`, and only then does `limit_s` apply.
    """
    apt_lock.wait()
    lines: List[str] = []
    size = None
    with tempfiles.open_anonymous() as output, subprocess.Popen(
        _ask_for_progress(argv, output.fileno()) if label else argv,
        pass_fds=[output.fileno()],
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        env=shell.build_environment(_ENVIRONMENT),
        cwd="/",
        start_new_session=True,
    ) as process:
        for line in _read_lines(output.fileno(), process, limit_s if may_stop else None):
            status = _STATUS.match(line)
            if status is None:
                size = size or _parse_download_size(line)
                lines.append(line + "\n")
            elif status.group(1) == "pm":
                cli_socket.report(label, float(status.group(2)) / 100)
            elif may_stop:
                cli_socket.report("downloading", float(status.group(2)) / 100, size)
    error = ""
    if process.returncode < 0:
        error = f"{argv[0]} was killed by signal {-process.returncode}: it failed.\n"
    return shell.Result(process.returncode, "".join(lines), error)


def _ask_for_progress(argv: Sequence[str], descriptor: int) -> Sequence[str]:
    # Never 1: apt closes this descriptor for dpkg, and a package's script that prints then fails.
    option = ["-o", f"APT::Status-Fd={descriptor}"] if argv[0] == "apt-get" else []
    return [argv[0], *option, *argv[1:]]


def _read_lines(
    descriptor: int, process: "subprocess.Popen[bytes]", limit_s: Optional[int]
) -> Iterator[str]:
    pending, position, started = b"", 0, time.monotonic()
    while True:
        has_ended = process.poll() is not None
        chunk = os.pread(descriptor, 1 << 16, position)
        position += len(chunk)
        is_last = has_ended and not chunk
        *lines, pending = (pending + (b"\n" if is_last else chunk)).split(b"\n")
        yield from (line.decode("utf-8", "replace") for line in lines)
        if is_last:
            return
        if limit_s:
            cli_socket.raise_if_cancelled(process)
            if time.monotonic() - started > limit_s:
                process.terminate()
                raise shell.build_timeout_problem("apt's download", limit_s)
        if not chunk:
            time.sleep(0.05)


def _parse_download_size(line: str) -> Optional[int]:
    match = re.match(r"Need to get ([\d.,]+) ([kMG]?)B", line)
    if match is None:
        return None
    scale = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9}[match.group(2)]
    return int(float(match.group(1).replace(",", "")) * scale)

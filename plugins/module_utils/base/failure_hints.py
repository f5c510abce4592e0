"""Tell from a program's output why a download or a write failed, and what fixes that."""

import errno
import re
from typing import Sequence, Tuple

from .problem import Code, Details, Problem

NO_SPACE = "Free some space, then run it again."
DRIVE_MAY_BE_FULL = (
    "Under WSL, that is how a full Windows drive shows: free some space there, then run "
    "wsl --shutdown. Elsewhere, see what dmesg says of the disk."
)
NAME_THE_CA = "If a proxy inspects TLS here, name its CA with --ca-file or SSL_CERT_FILE."
_UNAUTHORIZED = r"\b401 +Unauthorized|Error 401"
# The first that matches is taken: a full disk also spoils hashes, and a wrong clock certificates.
_CAUSES: Sequence[Tuple[Code, str, str, str]] = (
    (
        "no-space",
        "No space left on device|enough free space|Disk quota exceeded|disk full",
        "the disk is full",
        NO_SPACE,
    ),
    (
        "disk-not-writable",
        "Input/output error|Read-only file system",
        "the disk takes no writes",
        DRIVE_MAY_BE_FULL,
    ),
    (
        "clock-skew",
        r"is not valid yet|not yet valid|not valid before|NotValidYet|is expired \(invalid since"
        "|not yet activated|Not live until",
        "this machine's clock looks wrong",
        "Check date, and set the clock; under WSL set Windows' clock, then run wsl --shutdown.",
    ),
    (
        "clock-skew",
        "certificate (has )?expired|expired certificate",
        "a certificate has expired, or this machine's clock is ahead",
        "Check date; if it is right, tell whoever runs the server.",
    ),
    (
        "corporate-tls-proxy",
        "certificate verif(y|ication) failed|UnknownIssuer|invalid peer certificate",
        "the server's certificate is not trusted",
        NAME_THE_CA,
    ),
    (
        "proxy-failed",
        "Proxy Authentication Required|Tunnel connection failed|tunnel error|response from proxy",
        "the proxy turned the request away",
        "Check https_proxy and http_proxy, or name another with --proxy.",
    ),
    (
        "mirror-unreachable",
        _UNAUTHORIZED,
        "the server asks for credentials",
        "Give them in the mirror's URL, as https://USER:PASSWORD@HOST/..., or in the host's "
        "~/.netrc.",
    ),
    (
        "wrong-hash",
        r"Failed to fetch \S+/Packages\S*\s+(File has unexpected size|Hash Sum mismatch)",
        "the package list does not match its signed index",
        "NVIDIA's servers and their mirrors do that for a while after an update. Nothing of it was "
        "used; run it again in some minutes.",
    ),
    (
        "wrong-hash",
        "Hash Sum mismatch|File has unexpected size|Hash mismatch|do not match the hashes",
        "a download is not the file that was published",
        "It was not installed. If the mirror is not in the middle of a sync, do not trust it.",
    ),
    (
        "mirror-unreachable",
        r"Failed to fetch|Request failed after|error sending request|HTTP status server error"
        r"|error (decoding|reading) .*body|network timeout",
        "a download failed",
        "Check the network and the mirror, then run it again.",
    ),
    (
        "uv-unavailable",
        "Python installation is missing `distutils`",
        "this Python has no distutils",
        "Run: sudo apt-get install python3-distutils",
    ),
)


def explain(problem: Problem) -> Problem:
    """Return `problem` with the code and the hint of its cause, if that is a known one."""
    text = "\n".join([problem.message, *problem.evidence, problem.log[-20000:]])
    for code, pattern, cause, hint in _CAUSES:
        if re.search(pattern, text, re.IGNORECASE):
            needs_login = pattern == _UNAUTHORIZED
            if code == problem.code and problem.hint and not needs_login:
                return problem
            details: Details = {**problem.details, "needs_login": needs_login}
            message = f"{problem.message}: {cause}"
            return Problem(code, message, problem.evidence, hint, problem.log, details)
    return problem


def from_os_error(error: OSError) -> Problem:
    where = f"{error.filename}: " if error.filename else ""
    message = f"{where}{error.strerror or error}"
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Problem("no-space", message, hint=NO_SPACE)
    is_disk_error = error.errno in (errno.EIO, errno.EROFS)
    return Problem("system-error", message, hint=DRIVE_MAY_BE_FULL if is_disk_error else None)

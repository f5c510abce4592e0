"""Read and write the files that a user names or keeps: under sudo, with that user's rights."""

import base64
import errno
import os
import re
import stat
import time
from typing import TYPE_CHECKING, Callable, Optional, TypeVar

from . import as_user, files, system
from .problem import Code, Problem

if TYPE_CHECKING:
    from typing_extensions import TypeVarTuple, Unpack

    Arguments = TypeVarTuple("Arguments")

T = TypeVar("T")
_OWN_DESCRIPTOR = re.compile(r"/dev/stdin|/(dev|proc/self)/fd/\d+")


def call(function: "Callable[[Unpack[Arguments]], T]", *arguments: "Unpack[Arguments]") -> T:
    """Call `function` with the rights of whoever called sudo, or else with our own."""
    if not is_under_sudo():
        return function(*arguments)
    return as_user.call(system.find_owner(), function, *arguments)


def is_under_sudo() -> bool:
    return (
        os.name == "posix" and os.geteuid() == 0 and os.environ.get("SUDO_USER", "root") != "root"
    )


def is_own_descriptor(path: str) -> bool:
    """Tell whether `path` is how a shell hands a pipe over, as for <(pip freeze)."""
    return bool(_OWN_DESCRIPTOR.fullmatch(path))


def expand_home(path: str) -> str:
    """Expand ~ as the caller's shell would have. Under sudo, HOME is root's."""
    is_callers = is_under_sudo() and path[:2] in ("~", "~/")
    return system.find_owner()["home"] + path[1:] if is_callers else os.path.expanduser(path)


def exists(path: str) -> bool:
    return call(os.path.exists, path)


def read(path: str, most_bytes: int, was_typed: bool = False) -> bytes:
    """Return a regular file's content. Only a path that `was_typed` may be the shell's own pipe."""
    try:
        if was_typed and is_own_descriptor(path):
            with open(path, "rb") as pipe:
                return files.read_at_most(pipe, most_bytes)
        if is_own_descriptor(path):
            raise files.NotRegular(path)
        if not is_under_sudo():
            return files.read_regular(path, most_bytes)
        # The child that has the user's rights answers in JSON, which has no bytes.
        return base64.b64decode(call(_read_encoded, path, most_bytes))
    except OSError as error:
        raise _explain(error, "read", path) from None


def read_optional(path: str, most_bytes: int) -> Optional[bytes]:
    """Return a file's content, or None if it cannot be read."""
    try:
        return read(path, most_bytes)
    except Problem:
        return None


def write(
    path: str, content: bytes, is_ours: Callable[[bytes], bool], was_named: bool
) -> Optional[str]:
    """Replace a file in one step. If it was not ours, return the path of its saved copy.

    A link is followed only if it `was_named` by the user.
    """
    try:
        return call(_write, path, content, is_ours, was_named)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM):
            raise OSError(error.errno, error.strerror, path) from None
        raise _explain(error, "write", path) from None


def set_aside(path: str, suffix: str) -> str:
    """Rename a file to a name beside it that is still free, and return that."""
    new_path = _find_free_name(path + suffix)
    os.rename(path, new_path)
    return new_path


def _read_encoded(path: str, most_bytes: int) -> str:
    return base64.b64encode(files.read_regular(path, most_bytes)).decode()


def _write(
    path: str, content: bytes, is_ours: Callable[[bytes], bool], was_named: bool
) -> Optional[str]:
    if os.path.islink(path) and not was_named:
        message = f"{path} is a link to {os.readlink(path)}, which you did not name"
        raise Problem("bad-setting", message, hint="Remove the link, or name a file with -o.")
    target = os.path.realpath(path) if was_named else os.path.abspath(path)
    if not os.path.lexists(target):
        files.write(target, content)
        return None
    status, saved = os.lstat(target), None
    if not stat.S_ISREG(status.st_mode):
        raise Problem("bad-setting", f"{path} is not a plain file")
    if status.st_size and not is_ours(files.read_bytes(target) or b""):
        saved = set_aside(target, time.strftime(".before-%Y%m%d"))
    try:
        files.write(target, content, stat.S_IMODE(status.st_mode) & 0o666)
    except OSError:
        if saved:
            os.rename(saved, target)
        raise
    return saved


def _find_free_name(path: str) -> str:
    candidate, number = path, 1
    while os.path.lexists(candidate):
        number += 1
        candidate = f"{path}-{number}"
    return candidate


def _explain(error: OSError, verb: str, path: str) -> Problem:
    hint = None
    if error.errno in (errno.EACCES, errno.EPERM) and is_under_sudo():
        hint = (
            f"Under sudo, wslcuda has only the rights of {os.environ['SUDO_USER']} for files. To "
            "work as root and for root, unset SUDO_USER."
        )
    code: Code = "bad-setting" if verb == "read" else "system-error"
    return Problem(code, f"cannot {verb} {path}: {error.strerror}", hint=hint)

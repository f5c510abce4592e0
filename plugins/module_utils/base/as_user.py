"""Do a piece of root's work with a user's rights alone.

Whatever a user can name or replace may be a link into /etc, or a mount that never answers. So root
leaves it to a child that has given up root for good, and waits for that only so long.
"""

import json
import os
import select
import signal
import time
from typing import TYPE_CHECKING, Callable, Optional, Tuple, TypeVar, cast

from . import system
from .problem import Problem, ProblemReport
from .system import Account
from .typed import TypedDict

if TYPE_CHECKING:
    from typing_extensions import TypeVarTuple, Unpack

    Arguments = TypeVarTuple("Arguments")

T = TypeVar("T")
_LIMIT_S = 60


class _Reply(TypedDict, total=False):
    result: object
    problem: ProblemReport
    os_error: Tuple[Optional[int], str, Optional[str]]


def is_needed(user: Account) -> bool:
    """Tell whether this process has more rights than `user`."""
    return os.name == "posix" and os.geteuid() == 0 and bool(user.get("uid"))


def call(
    user: Account,
    function: "Callable[[Unpack[Arguments]], T]",
    *arguments: "Unpack[Arguments]",
    limit_s: float = _LIMIT_S,
) -> T:
    """Return the function's result, which must be JSON, or raise its Problem or OSError."""
    if not is_needed(user):
        return function(*arguments)
    # Before the fork: another thread may hold a lock of the name service.
    groups = os.getgrouplist(user["name"], user["gid"])
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            os.close(reader)
            system.become(user, groups)
            with open(writer, "wb") as pipe:
                pipe.write(json.dumps(_attempt(function, *arguments)).encode())
        finally:
            os._exit(0)
    os.close(writer)
    try:
        reply = _receive(reader, user["name"], limit_s)
    except BaseException:
        os.kill(child, signal.SIGKILL)  # Not waited for: a dead mount would hold us too.
        raise
    finally:
        os.close(reader)
    os.waitpid(child, 0)
    if "problem" in reply:
        raise Problem(**reply["problem"])
    if "os_error" in reply:
        raise OSError(*reply["os_error"])
    return cast(T, reply["result"])


def _attempt(
    function: "Callable[[Unpack[Arguments]], object]", *arguments: "Unpack[Arguments]"
) -> _Reply:
    try:
        return {"result": function(*arguments)}
    except Problem as problem:
        return {"problem": problem.to_json()}
    except OSError as error:
        return {"os_error": (error.errno, error.strerror or str(error), error.filename)}
    except Exception as error:
        message = f"{function.__name__} failed: {type(error).__name__}: {error}"
        return {"problem": Problem("probe-failed", message).to_json()}


def _receive(reader: int, name: str, limit_s: float) -> _Reply:
    deadline, received = time.monotonic() + limit_s, bytearray()
    waiting = select.poll()
    waiting.register(reader, select.POLLIN)
    while waiting.poll(max(deadline - time.monotonic(), 0) * 1000):
        chunk = os.read(reader, 1 << 20)
        if not chunk:
            break
        received += chunk
    else:
        raise Problem("probe-failed", f"the files of {name} gave no answer in {limit_s:g} s")
    try:
        reply: _Reply = json.loads(received.decode())
    except ValueError:
        raise Problem("probe-failed", f"a look at the files of {name} was killed") from None
    return reply

"""Define `wslcuda run`, without click where the command comes first."""

import contextlib
import os
import shlex
import signal
import sys
from collections.abc import Callable, Sequence

from wslcuda import launch, nearest
from wslcuda.launch import last_failure
from wslcuda.target import Problem

_PROGRAM = os.environ.get("_WSLCUDA_PROGRAM", "wslcuda")
# As a shell's, and as that of env and timeout for a failure of their own.
_NO_ENVIRONMENT, _CANNOT_RUN, _NOT_FOUND = 125, 126, 127


Explain = Callable[[Sequence[str], nearest.Place, launch.Ended], None]


def choose(path: str | None, venv: str | None) -> nearest.Place:
    """Return the named environment, else the nearest project's, else the machine's last."""
    venv = venv or (None if path else os.environ.get("WSLCUDA_VENV"))
    if venv:
        return nearest.Place("", os.path.abspath(os.path.expanduser(venv)))
    if place := nearest.find(os.path.expanduser(path or ".")):
        return place
    if last := None if path else nearest.find_last():
        return nearest.Place("", last)
    hint = f"In the project's folder, run: {_PROGRAM} up ."
    raise Problem("bad-environment", f"{path or 'this folder'} has no environment", hint=hint)


def main(words: Sequence[str], venv: str | None, explain: Explain) -> int:
    """Run [PATH] [--] COMMAND..., and end as that has ended."""
    path, command = (
        (words[0], words[1:]) if words[1:] and os.path.isdir(words[0]) else (None, words)
    )
    command = command[1:] if command[0] == "--" and command[1:] else command
    try:
        place = choose(path, venv)
        if changed := nearest.list_changed(place):
            names = ", ".join(os.path.relpath(each) for each in changed)
            up = f"{_PROGRAM} up {shlex.quote(os.path.relpath(place.folder))}"
            _say(f"wslcuda: {names} changed after the last install. To catch up: {up}")
        ended = launch.run(command, place.venv, passes_signals=True)
    except Problem as problem:
        _say(
            f"error: {problem.message} [{problem.code}]"
            + (f"\n  {problem.hint}" if problem.hint else "")
        )
        return _NO_ENVIRONMENT
    except OSError as error:
        _say(f"error: {command[0]}: {error.strerror} [system-error]")
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN
    if ended.status == 0:
        last_failure.forget(place.venv, command)
    elif ended.errors:
        with contextlib.suppress(KeyboardInterrupt, OSError):  # The status is the command's.
            explain(command, place, ended)
    if ended.status < 0:  # A shell tells that apart, and ends a loop at Ctrl-C.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -ended.status != signal.SIGKILL:
            signal.signal(-ended.status, signal.SIG_DFL)
        os.kill(os.getpid(), -ended.status)
    return ended.status if ended.status >= 0 else 128 - ended.status


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)

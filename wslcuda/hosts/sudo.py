"""Make sure of root before the first change, asking for the password once."""

import os
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field

from wslcuda.target import Problem

AskPassword = Callable[[], str | None]
"""Called again after a wrong password; None gives up."""

_TRIES = 3


@dataclass(frozen=True)
class Become:
    method: str = "sudo"
    program: str | None = None
    password: str | None = field(default=None, repr=False)


def arrange(needs_root: bool, ask: AskPassword | None, without_root: str) -> Become:
    """`without_root` is the hint for someone who cannot get it."""
    # Most ansible-core versions do not know sudo-rs's prompt; Ubuntu keeps classic sudo beside it.
    program = shutil.which("sudo.ws") or shutil.which("sudo")
    if os.geteuid() == 0:
        return Become(program=program) if program else Become("su")
    if not needs_root:
        return Become(program=program)
    if program is None:
        raise Problem("no-sudo", "these steps need root, and there is no sudo", hint=without_root)
    # -k: a ticket cached for this terminal would not reach Ansible's.
    said = _refusal([program, "-k", "-n", "true"], "")
    if said is None:
        return Become(program=program)
    hint = "Run it in a terminal, or pass -K and the password on standard input."
    for _ in range(_TRIES):
        password = ask() if ask else None
        if password is None:
            break
        said, hint = (
            _refusal([program, "-k", "-S", "-p", "", "true"], password + "\n"),
            without_root,
        )
        if said is None:
            return Become(program=program, password=password)
        if "sudoers" in said[0] or "not allowed" in said[0]:
            break
    raise Problem("no-sudo", "these steps need root, and sudo did not grant it", said, hint)


def _refusal(argv: list[str], typed: str) -> list[str] | None:
    environment = {**os.environ, "LC_ALL": "C.UTF-8", "LANGUAGE": ""}
    done = subprocess.run(
        argv, input=typed.encode(), capture_output=True, env=environment, check=False
    )
    if done.returncode == 0:
        return None
    return done.stderr.decode(errors="replace").strip().splitlines()[-1:] or [
        "sudo gave no reason."
    ]

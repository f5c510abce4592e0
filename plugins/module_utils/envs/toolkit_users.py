"""Find whose environments use which toolkit. Root looks into each home with its owner's rights."""

import contextlib
import glob
import os
import re
from typing import List, Optional

from ..base import as_user
from ..base.problem import Problem
from ..base.system import Account
from ..base.typed import TypedDict
from ..state import record
from . import activation

_LIMIT_S = 10


class ToolkitUse(TypedDict):
    user: str
    venv: Optional[str]  # None for an `up` that made no environment.
    cuda: str
    compiler: str


class ToolkitUsers(TypedDict):
    uses: List[ToolkitUse]
    unseen: List[str]  # The users whose homes could not be read.


def observe() -> ToolkitUsers:
    uses: List[ToolkitUse] = []
    unseen = []
    for account in _list_accounts():
        try:
            uses += as_user.call(account, _find_uses, account, limit_s=_LIMIT_S)
        except (Problem, OSError):
            if account["uid"] >= 1000:  # Root's own home is closed to everyone, on every machine.
                unseen.append(account["name"])
    return {"uses": uses, "unseen": unseen}


def describe(use: ToolkitUse) -> str:
    return f"{use['user']}'s {use['venv'] or 'last up'}"


def _list_accounts() -> List[Account]:
    import pwd

    entries = pwd.getpwall()
    for home in glob.glob("/home/*"):  # A directory service need not list its users.
        with contextlib.suppress(OSError, KeyError):
            entries.append(pwd.getpwuid(os.lstat(home).st_uid))
    by_uid = {entry.pw_uid: entry for entry in entries if entry.pw_dir != "/nonexistent"}
    return [
        {"name": entry.pw_name, "uid": uid, "gid": entry.pw_gid, "home": entry.pw_dir}
        for uid, entry in sorted(by_uid.items())
    ]


def _find_uses(account: Account) -> List[ToolkitUse]:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        os.stat(record.get_path(account))  # It raises if the way there is closed.
    user, remembered = account["name"], record.read(account)
    uses: List[ToolkitUse] = []
    for venv in record.list_environments(account, remembered):
        with contextlib.suppress(Problem, OSError):
            variables = activation.read_venv(venv)["variables"]
            series = re.fullmatch(r"/usr/local/cuda-(\d+\.\d)", variables.get("CUDA_HOME", ""))
            if series and venv.isprintable():  # It is shown on somebody else's terminal.
                compiler = os.path.basename(variables.get("CXX", ""))
                uses.append(
                    {"user": user, "venv": venv, "cuda": series.group(1), "compiler": compiler}
                )
    # As --torch none leaves it.
    if remembered["cuda"] and not (remembered["venv"] or remembered.get("rootless")):
        uses.append({"user": user, "venv": None, "cuda": remembered["cuda"], "compiler": ""})
    return uses

"""Whose environments use which toolkit. Root looks into each home with its owner's rights."""

import contextlib
import glob
import os
import re
from typing import List

from ..base import as_user
from ..base.problem import Json, Problem
from ..state import record
from . import activation

_LIMIT_S = 10


def observe() -> Json:
    """Return the `uses` that were found, and the users whose homes stayed `unseen`."""
    uses: List[Json] = []
    unseen = []
    for account in _list_accounts():
        try:
            found = as_user.call(account, _find_uses, account, limit_s=_LIMIT_S)
        except (Problem, OSError):
            # Root's own home is closed to everyone, on every machine.
            unseen += [account["name"]] if account["uid"] >= 1000 else []
            continue
        uses += [{**each, "user": account["name"]} for each in found]
    return {"uses": uses, "unseen": unseen}


def describe(use: Json) -> str:
    return f"{use['user']}'s {use['venv'] or 'last up'}"


def _list_accounts() -> List[Json]:
    import pwd

    entries = pwd.getpwall()
    for home in glob.glob("/home/*"):  # A directory service need not list its users.
        with contextlib.suppress(OSError, KeyError):
            entries.append(pwd.getpwuid(os.lstat(home).st_uid))
    by_uid = {each.pw_uid: each for each in entries if each.pw_dir != "/nonexistent"}
    return [
        {"name": each.pw_name, "uid": uid, "gid": each.pw_gid, "home": each.pw_dir}
        for uid, each in sorted(by_uid.items())
    ]


def _find_uses(account: Json) -> List[Json]:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        os.stat(record.get_path(account))  # It raises if the way there is closed.
    remembered, found = record.read(account), []
    for venv in record.list_environments(account, remembered):
        with contextlib.suppress(Problem, OSError):
            variables = activation.read_venv(venv)["variables"]
            series = re.fullmatch(r".*/cuda-(\d+\.\d)", variables.get("CUDA_HOME", ""))
            if series and venv.isprintable():  # It is shown on somebody else's terminal.
                compiler = os.path.basename(variables.get("CXX", ""))
                found.append({"venv": venv, "cuda": series.group(1), "compiler": compiler})
    if remembered["cuda"] and not remembered["venv"]:  # As --torch none leaves it.
        found.append({"venv": None, "cuda": remembered["cuda"], "compiler": ""})
    return found

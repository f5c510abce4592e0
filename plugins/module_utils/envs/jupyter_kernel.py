"""Register a venv as a Jupyter kernel that has the variables of an activated shell."""

import json
import os
import re
import sys
from typing import List, Optional

from ..base import as_user, files, layout, system
from ..base.changes import Changes
from ..base.typed import TypedDict
from ..state import backups, journal, ownership
from . import activation

_PREFIX = "wslcuda-"


class Options(TypedDict):
    venv: str


class KernelState(TypedDict):
    path: str
    is_current: bool


def get_title(venv: str) -> str:
    """Name a project's .venv after the project."""
    parent, _, name = venv.rstrip("/").rpartition("/")
    return os.path.basename(parent) if name in (".venv", "venv", "env") else name


def find_folder(home: str) -> str:
    """Return where Jupyter looks for this user's kernels."""
    data = os.environ.get("XDG_DATA_HOME") or home + "/.local/share"
    usual = {"darwin": home + "/Library/Jupyter", "win32": home + "/AppData/Roaming/jupyter"}
    chosen = os.environ.get("JUPYTER_DATA_DIR") or usual.get(sys.platform, data + "/jupyter")
    is_own = layout.to_slashes(chosen).startswith(home + "/")  # Not an admin's, who has used sudo.
    return (layout.to_slashes(chosen) if is_own else home + "/.local/share/jupyter") + "/kernels"


def find_path(venv: str, home: str) -> str:
    """Return the kernel's file. The hash keeps two projects of one name apart."""
    word = re.sub(r"[^a-z0-9._-]+", "-", get_title(venv).lower())
    digest = files.hash_bytes(files.encode(venv))[:6]
    return f"{find_folder(home)}/{_PREFIX}{word}-{digest}/kernel.json"


def render(venv: str) -> bytes:
    activated = activation.read_venv(venv)
    # Jupyter reads each value as a template, in which $$ is a dollar.
    env = {name: value.replace("$", "$$") for name, value in activated["variables"].items()}
    folders = (folder.replace("$", "$$") for folder in activated["folders"])
    env["PATH"] = os.pathsep.join([*folders, "${PATH}"])
    spec = {
        "argv": [layout.get_python(venv), "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "display_name": f"{get_title(venv)} (wslcuda)",
        "language": "python",
        "env": env,
        "metadata": {"debugger": True},
    }
    return json.dumps(spec, indent=1).encode() + b"\n"


def observe(venv: str, user: Optional[str]) -> KernelState:
    owner = system.find_owner(user)

    def look() -> KernelState:
        path = find_path(venv, owner["home"])
        is_ready = os.path.exists(path) and os.path.isdir(venv + "/wslcuda")
        return {"path": path, "is_current": is_ready and files.read_bytes(path) == render(venv)}

    return as_user.call(owner, look)


def converge(options: Options, check: bool) -> Changes:
    """Do the work of the module `jupyter_kernel`."""
    venv = system.expand_path(options["venv"], system.find_caller())
    state = observe(venv, None)
    if state["is_current"]:
        return {}
    if not check:
        run = journal.get_current_run()
        part = journal.open_environment_part(venv, run) if run else None
        backups.Backups(f"{venv}/{ownership.SAVED}", part).write(state["path"], render(venv))
        ownership.add(venv, [state["path"]])
    return {"added": [state["path"]]}


def list_folders(venv: str) -> List[str]:
    """List the environment's unedited kernels, also from before a move, but not its original's."""
    folders = []
    for path in ownership.list_outside(venv):
        if re.search(f"/kernels/{_PREFIX}[^/]*/kernel.json$", path):
            home = os.path.dirname(
                os.path.dirname(json.loads(files.read_text(path) or "")["argv"][0])
            )
            if not os.path.exists(home) or os.path.samefile(home, venv):
                folders.append(os.path.dirname(path))
    return folders

"""Fetch a package's source with the environment's pip, and run none of its code.

pip unpacks a source and then asks its build backend for metadata. Here the backend's Python notes
its folder and exits before it runs anything.
"""

import os
import re
from typing import Optional

from ..base import files, shell
from ..base.problem import Problem
from ..installers.installer_options import Sources
from ..installers.pip import Pip

_GUARD = """\
import os
if b"in_process" in open("/proc/self/cmdline", "rb").read():
    print(os.getcwd(), file=open({log!a}, "w", encoding="utf-8"), flush=True)
    os._exit(1)
"""


def fetch(pip: Pip, spec: str, sources: Sources, work: str) -> Optional[str]:
    """Return the folder in `work` that holds the source, or None if pip has found a wheel."""
    guard = _GUARD.format(log=work + "/stopped")
    files.write(work + "/guard/sitecustomize.py", guard.encode())
    os.makedirs(work + "/unpacked", exist_ok=True)
    variables = {"PYTHONPATH": work + "/guard", "TMPDIR": work + "/unpacked"}
    try:
        pip.download(spec, sources, work + "/wheels", variables)
    except Problem:
        folder = (files.read_text(work + "/stopped") or "").rstrip("\n")
        if not folder:
            raise
        return folder
    return None


def find_commit(folder: str) -> Optional[str]:
    result = shell.run(["git", "rev-parse", "HEAD"], cwd=folder, timeout=60)
    return result.out.strip() if re.fullmatch(r"[0-9a-f]{40,64}\s*", result.out) else None

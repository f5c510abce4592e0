"""Let uv resolve source archives, and run none of their code.

uv builds an archive to learn what it needs. Here it builds without isolation, in an environment
whose Python notes the folder and exits before it runs anything. We then read that folder.
"""

import glob
import json
import os
import re
import sys
from typing import Dict, List, Optional

from ..base import distributions, files, layout, shell

# A .pth file's line runs while Python starts. uv's own look at it is made in the guard's folder.
_GUARD = (
    "import os; os.path.samefile('.', {folder!a}) or "
    "(print(os.getcwd(), file=open({log!a}, 'a', encoding='utf-8'), flush=True), os._exit(1))\n"
)
# One malformed line, such as `opencv-python>=3.`, would make uv refuse the whole file.
_VERSION = r"\d+(\.\d+)*((\.?(a|b|rc|post|dev)\d*)*)"
_SPECIFIER = rf"(([<>]=?|[=!]=) *{_VERSION}|[=!]= *\d+(\.\d+)*\.\*|~= *\d+\.{_VERSION})"
_MARKER = r"""[ (]*[a-z_]+ *([<>=!~]=?|in|not in) *("[^"]*"|'[^']*')[ )]*"""
_REQUIREMENT = (
    rf"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?( *\[[\w-]+(, *[\w-]+)*\])? *"
    rf"(\(?{_SPECIFIER}( *, *{_SPECIFIER})*\)?)? *(;{_MARKER}((and|or){_MARKER})*)?"
)


def create_guard(uv: str, folder: str) -> None:
    argv = [uv, "venv", "--no-config", "--no-cache", "--no-project", "--python", sys.executable]
    shell.require(shell.run([*argv, folder]), "uv-unavailable", "uv cannot make an environment")
    [site] = glob.glob(f"{glob.escape(folder)}/{layout.get_site_packages(folder, '3*')}")
    guard = _GUARD.format(folder=folder, log=folder + "/stopped")
    files.write(site + "/guard.pth", guard.encode())


def read_stopped(guard: str) -> Dict[str, str]:
    """Return uv's `dependency-metadata` for each archive whose build was stopped, by its pin."""
    entries = {}
    for folder in set((files.read_text(guard + "/stopped") or "").splitlines()):
        # uv unpacks into .../NAME/VERSION/REVISION/src, and some archives have no PKG-INFO.
        name, version = layout.to_slashes(folder).split("/")[-4:-2]
        about = (files.read_text(folder + "/PKG-INFO") or "").partition("\n\n")[0]
        name, version = _read_field(about, "Name") or name, _read_field(about, "Version") or version
        requires = re.findall(r"(?m)^Requires-Dist: *(.*\S)", about) or _read_egg_info(folder)
        requires = [line for line in requires if re.fullmatch(_REQUIREMENT, line)]
        extras = sorted(set(re.findall(r"extra *== *['\"]([\w.-]+)", " ".join(requires))))
        entries[f"{distributions.normalize_name(name)}=={version}"] = (
            f"[[dependency-metadata]]\nname = {json.dumps(name)}\nversion = {json.dumps(version)}\n"
            f"requires-dist = {json.dumps(requires)}\nprovides-extra = {json.dumps(extras)}"
        )
    return entries


def _read_field(about: str, name: str) -> Optional[str]:
    match = re.search(rf"(?m)^{name}: *([\w.+!-]+)\s*$", about)
    return match.group(1) if match else None


def _read_egg_info(folder: str) -> List[str]:
    """Read requires.txt, whose sections are named [extra:marker]."""
    patterns = (f"{glob.escape(folder)}/{inner}*.egg-info/requires.txt" for inner in ("", "*/"))
    paths = [path for pattern in patterns for path in glob.glob(pattern) if os.path.isfile(path)]
    requires, marker = [], ""
    for line in map(str.strip, (files.read_text(paths[0]) or "" if paths else "").splitlines()):
        if line.startswith("["):
            extra, _, condition = line.strip("[]").partition(":")
            parts = [f"({condition})" if condition else "", f"extra == '{extra}'" if extra else ""]
            marker = " ; " + " and ".join(filter(None, parts))
        elif line:
            requires.append(line + marker)
    return requires

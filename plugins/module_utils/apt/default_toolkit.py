"""/usr/local/cuda, and the alternatives behind it."""

import glob
import os
import re
from typing import Optional

from ..base import files, shell
from ..base.problem import Json
from ..base.system import parse_version

DEFAULT_LINK = "/usr/local/cuda"


def observe() -> Json:
    names = map(os.path.basename, glob.glob("/var/lib/dpkg/alternatives/cuda*"))
    return {
        "link": files.read_link(DEFAULT_LINK),
        "path": os.path.realpath(DEFAULT_LINK) if os.path.exists(DEFAULT_LINK) else None,
        "groups": {name: _read_group(name) for name in names if re.fullmatch(r"cuda(-\d+)?", name)},
    }


def choose(path: str) -> None:
    # As NVIDIA's packages do, so that removing or adding a toolkit later keeps the link right.
    major, minor = (*parse_version(os.path.basename(path)), 0, 0)[:2]
    for words in (
        ["--install", DEFAULT_LINK, "cuda", path, str(10 * major + minor)],
        ["--set", "cuda", path],
    ):
        done = shell.run(["update-alternatives", "--force", *words])
        shell.require(done, "default-toolkit-failed", f"could not point {DEFAULT_LINK} at {path}")
    # The per-major link feeds ld.so.conf. Toolkits before 11.3 have none, so this may fail.
    shell.run(["update-alternatives", "--set", f"cuda-{major}", path])
    shell.require(shell.run(["ldconfig"]), "default-toolkit-failed", "ldconfig failed")


def restore(before: Json, chosen: Optional[str]) -> None:
    """As `observe` saw it `before`, as far as those toolkits are here. `chosen` was our choice."""
    if chosen and chosen not in before["groups"].get("cuda", {}).get("paths", []):
        shell.run(["update-alternatives", "--remove", "cuda", chosen])
    for name in observe()["groups"]:
        pinned = before["groups"].get(name, {}).get("pinned")
        is_here = pinned and os.path.exists(pinned)
        shell.run(
            ["update-alternatives", *(["--set", name, pinned] if is_here else ["--auto", name])]
        )
    # NVIDIA's runfile, and people, make a plain link.
    is_plain = before["link"] and not before["link"].startswith("/etc/alternatives/")
    if is_plain and (os.path.islink(DEFAULT_LINK) or not os.path.exists(DEFAULT_LINK)):
        files.link(DEFAULT_LINK, before["link"])
    shell.run(["ldconfig"])


def _read_group(name: str) -> Json:
    said = shell.run(["update-alternatives", "--query", name]).out
    value = re.search(r"(?m)^Value: (/.*)", said)
    return {
        "pinned": value.group(1) if value and "Status: manual" in said else None,
        "paths": re.findall(r"(?m)^Alternative: (.*)", said),
    }

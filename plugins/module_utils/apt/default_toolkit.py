"""Read and set /usr/local/cuda, and the alternatives behind it."""

import glob
import os
import re
from typing import Optional

from ..base import files, shell
from ..base.system import parse_version
from ..state.journal_schema import Alternatives, DefaultToolkit

DEFAULT_LINK = "/usr/local/cuda"


def observe() -> DefaultToolkit:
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
        result = shell.run(["update-alternatives", "--force", *words])
        shell.require(result, "default-toolkit-failed", f"could not point {DEFAULT_LINK} at {path}")
    # The per-major link feeds ld.so.conf. Toolkits before 11.3 have none, so this may fail.
    shell.run(["update-alternatives", "--set", f"cuda-{major}", path])
    shell.require(shell.run(["ldconfig"]), "default-toolkit-failed", "ldconfig failed")


def restore(before: DefaultToolkit, chosen: Optional[str]) -> None:
    """Go back to what `observe` saw `before` we had `chosen`, as far as those toolkits are here."""
    groups = before["groups"]
    if chosen and not ("cuda" in groups and chosen in groups["cuda"]["paths"]):
        shell.run(["update-alternatives", "--remove", "cuda", chosen])
    for name in observe()["groups"]:
        pinned = groups[name]["pinned"] if name in groups else None
        if pinned and os.path.exists(pinned):
            shell.run(["update-alternatives", "--set", name, pinned])
        else:
            shell.run(["update-alternatives", "--auto", name])
    # NVIDIA's runfile, and people, make a plain link.
    link = before["link"]
    is_replaceable = os.path.islink(DEFAULT_LINK) or not os.path.exists(DEFAULT_LINK)
    if link and not link.startswith("/etc/alternatives/") and is_replaceable:
        files.link(DEFAULT_LINK, link)
    shell.run(["ldconfig"])


def _read_group(name: str) -> Alternatives:
    output = shell.run(["update-alternatives", "--query", name]).out
    value = re.search(r"(?m)^Value: (/.*)", output)
    return {
        "pinned": value.group(1) if value and "Status: manual" in output else None,
        "paths": re.findall(r"(?m)^Alternative: (.*)", output),
    }

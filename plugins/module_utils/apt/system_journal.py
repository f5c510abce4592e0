"""Note in the journal how packages and the default toolkit are about to change."""

import os
import re
from typing import Dict, Optional, Set

from ..base import files
from ..base.problem import Json
from ..state import backups, journal
from . import default_toolkit, dpkg

_PARTS_KEPT = 200


def open_current_part() -> Optional[journal.Part]:
    run = journal.get_current_run()
    if run is None:
        return None
    found = journal.open_system_part(run)
    if not found.exists:
        parts = [journal.open_system_part(each) for each in journal.list_runs(journal.SYSTEM_ROOT)]
        for old in sorted(parts, key=lambda each: os.path.getmtime(each.folder))[:-_PARTS_KEPT]:
            old.discard()
        # First of all: packages move the link by themselves.
        found.update(lambda it: it.update(default=default_toolkit.observe()))
    return found


def note_packages(becoming: Dict[str, Optional[str]]) -> None:
    """`becoming` has each package's new version, and None for one that goes."""

    def note(content: Json) -> None:
        present, automatic = dpkg.read_versions_on_disk(), read_automatic()
        for name, version in becoming.items():
            was = {
                "was": present.get(name),
                "was_known": name in present,
                "was_auto": name in automatic,
            }
            entry = content["packages"].setdefault(name, {**was, "left_auto": False})
            entry["becomes"] = version

    found = open_current_part()
    if found and becoming:
        found.update(note)


def note_marks() -> None:
    """Note which packages the run leaves as automatic, to tell a later install by name."""

    def note(content: Json) -> None:
        automatic = read_automatic()
        for name, entry in content["packages"].items():
            entry["left_auto"] = name in automatic

    found = open_current_part()
    if found:
        found.update(note)


def note_default(path: str) -> None:
    found = open_current_part()
    if found:
        found.update(lambda it: it.update(chosen_default=path))


def read_automatic() -> Set[str]:
    """Not from apt-mark, which does not start while the sources are broken."""
    text, native = files.read_text("/var/lib/apt/extended_states") or "", dpkg.read_architecture()
    marked = re.findall(r"Package: (\S+)\nArchitecture: (\S+)\nAuto-Installed: 1", text)
    return {name if arch == native else f"{name}:{arch}" for name, arch in marked}


def open_backups() -> backups.Backups:
    """Return the backups through which root changes the system's files."""
    return backups.Backups(backups.SYSTEM_ROOT, open_current_part())

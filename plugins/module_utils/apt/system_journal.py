"""Note in the journal how packages and the default toolkit are about to change."""

import os
import re
from typing import Dict, Optional, Set

from ..base import files
from ..state import backups, journal
from ..state.journal_schema import PackageEntry, SystemJournal
from . import default_toolkit, dpkg

_PARTS_KEPT = 200


def open_current_part() -> Optional[journal.Part[SystemJournal]]:
    """Return the system's part of the current run, begun if need be, or None without a run."""
    run = journal.get_current_run()
    if run is None:
        return None
    part = journal.open_system_part(run)
    if not part.exists:
        parts = [journal.open_system_part(name) for name in journal.list_runs(journal.SYSTEM_ROOT)]
        for old in sorted(parts, key=lambda other: os.path.getmtime(other.folder))[:-_PARTS_KEPT]:
            old.discard()
        # First of all: packages move the link by themselves.
        part.update(lambda content: content.update({"default": default_toolkit.observe()}))
    return part


def note_packages(becoming: Dict[str, Optional[str]]) -> None:
    """Note each package's new version in `becoming`, which is None for one that goes."""

    def note(content: SystemJournal) -> None:
        present, automatic = dpkg.read_versions_on_disk(), read_automatic()
        for name, version in becoming.items():
            first: PackageEntry = {
                "was": present.get(name),
                "was_known": name in present,
                "was_auto": name in automatic,
                "left_auto": False,
                "becomes": version,
            }
            content["packages"].setdefault(name, first)["becomes"] = version

    part = open_current_part()
    if part and becoming:
        part.update(note)


def note_marks() -> None:
    """Note which packages the run leaves as automatic, to tell a later install by name."""

    def note(content: SystemJournal) -> None:
        automatic = read_automatic()
        for name, entry in content["packages"].items():
            entry["left_auto"] = name in automatic

    part = open_current_part()
    if part:
        part.update(note)


def note_default(path: str) -> None:
    part = open_current_part()
    if part:
        part.update(lambda content: content.update({"chosen_default": path}))


def read_automatic() -> Set[str]:
    """Return the automatically installed packages. apt-mark does not start on broken sources."""
    text, native = files.read_text("/var/lib/apt/extended_states") or "", dpkg.read_architecture()
    marked = re.findall(r"Package: (\S+)\nArchitecture: (\S+)\nAuto-Installed: 1", text)
    return {name if arch == native else f"{name}:{arch}" for name, arch in marked}


def open_backups() -> backups.Backups:
    """Return the backups through which root changes the system's files."""
    return backups.Backups(backups.SYSTEM_ROOT, open_current_part())

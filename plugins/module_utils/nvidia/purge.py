"""Take away what `conflicts` found, keeping a copy of every file."""

import os
import stat
from typing import List, Optional, Sequence

from ..apt import apt_sources, dpkg, openpgp, package_names, system_journal
from ..apt.apt_get import Apt
from ..base import files
from ..base.problem import Json, Problem, require_approved
from ..state.backups import Backups
from . import conflicts, toolkit_state


def _build_offline_apt() -> Apt:
    """Works whatever the sources hold, and cannot swap one driver for another."""
    return Apt().restrict_sources("/dev/null")


def simulate_removal(packages: Sequence[str], wsl: bool) -> List[str]:
    """`packages` and all that apt would take with them."""
    if not packages:
        return []
    outcome = _build_offline_apt().simulate(remove=packages)
    if outcome.failure:
        raise Problem(
            "apt-cannot-remove",
            "apt cannot remove " + ", ".join(packages),
            outcome.failure,
            "Release any hold on them (apt-mark showhold), or keep them with --purge none.",
        )
    nvidia = {} if wsl else dpkg.observe()["nvidia"]
    drivers = [
        name
        for name in outcome.removals
        if name in nvidia and package_names.is_driver(name, nvidia[name]["source"])
    ]
    if drivers:
        raise Problem(
            "purge-takes-driver",
            "removing the other toolkits would remove the driver too",
            [", ".join(drivers)],
            "Leave out --purge all.",
        )
    return outcome.removals


def converge(evidence: Json, found: Json, approved: Optional[Sequence[str]], check: bool) -> Json:
    """`approved` is what a plan showed; apt may remove no more than that."""
    packages = simulate_removal(found["packages"], bool(evidence["system"]["wsl"]))
    require_approved(packages, approved, "apt")
    removed = [
        *(f"{entry['uri']} in {entry['file']}" for entry in found["sources"]),
        *(f"key {key} in {path}" for path, keys in found["keys"].items() for key in keys),
        *packages,
        *found["folders"],
    ]
    if check or not removed:
        return {"removed": removed, "packages": packages, "saved_in": None, "log": ""}
    keep = system_journal.open_backups()
    for path in sorted({entry["file"] for entry in found["sources"]}):
        _drop_sources(path, found["sources"], keep)
    for path, keys in found["keys"].items():
        _drop_keys(path, keys, keep)
    log = ""
    if packages:
        staying = conflicts.list_orphans_to_keep(evidence, packages)
        log = _remove_packages(packages, found["packages"], staying, keep)
    for folder in found["folders"]:
        keep.move(folder)
        keep.move(toolkit_state.get_selection_path(folder.rpartition("-")[2]))
    return {"removed": removed, "packages": packages, "saved_in": keep.folder, "log": log}


def _drop_sources(path: str, entries: Sequence[Json], keep: Backups) -> None:
    rest = apt_sources.drop_entries(path, files.read_text(path) or "", entries)
    is_spent = path != apt_sources.MAIN_LIST and not rest.strip()
    _rewrite(path, None if is_spent else files.encode(rest), keep)


def _drop_keys(path: str, retired: Sequence[str], keep: Backups) -> None:
    keys = openpgp.read_keys(files.read_bytes(path) or b"")
    rest = b"".join(key.packets for key in keys if key.fingerprint not in retired)
    _rewrite(path, (openpgp.armor(rest) if path.endswith(".asc") else rest) if rest else None, keep)


def _rewrite(path: str, content: Optional[bytes], keep: Backups) -> None:
    if content is None:
        keep.move(path)
    else:
        keep.write(os.path.realpath(path), content, stat.S_IMODE(os.stat(path).st_mode))


def _remove_packages(
    packages: Sequence[str], conflicting: Sequence[str], staying: Sequence[str], keep: Backups
) -> str:
    apt = _build_offline_apt()
    apt.mark(staying, is_auto=False)
    log = apt.remove(packages)
    # Only the conflicts are purged: what went with them keeps its settings and data.
    leftovers = sorted(set(conflicting) & set(dpkg.read_versions_on_disk()))
    if leftovers:
        for path in dpkg.list_conffiles(leftovers):
            keep.save(path, None)
        log += apt.remove(leftovers, purge=True)
    return log

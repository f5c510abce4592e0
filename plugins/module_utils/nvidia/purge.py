"""Remove what `conflicts` found, and back up every file."""

import os
import stat
from typing import List, Optional, Sequence

from ..apt import apt_sources, dpkg, openpgp, package_names, system_journal
from ..apt.apt_get import Apt
from ..base import files, system
from ..base.changes import Changes
from ..base.problem import Problem, require_approved
from ..base.typed import TypedDict
from ..state.backups import Backups
from . import conflicts, repository, system_facts, toolkit_state
from .system_facts import SystemFacts


class Options(TypedDict):
    what: str  # sources, keys or packages. The last takes other toolkits' folders too.
    mode: str
    keep: List[str]
    mirror: Optional[str]
    local_installer: bool
    retired_keys: List[str]
    approved: Optional[List[str]]


class PurgeResult(Changes):
    packages: List[str]
    saved_in: Optional[str]


def run_task(options: Options, check: bool) -> PurgeResult:
    """Do the work of the module `purge`."""
    facts, mirror = system_facts.observe(), options["mirror"]
    keep = [system.require_series(series) for series in options["keep"]]
    repositories = repository.resolve_all(
        facts, keep, mirror, is_first_local=options["local_installer"]
    )
    retired = [
        *repository.RETIRED_KEYS,
        *map(repository.require_fingerprint, options["retired_keys"]),
    ]
    first = repositories[0] if repositories else None
    found = conflicts.find(facts, options["mode"], keep, first, retired, repositories[1:], mirror)
    what = options["what"]
    if what != "packages":  # No step begins a purge that the last one would refuse.
        is_wsl = bool(facts["system"]["wsl"])
        require_approved(simulate_removal(found["packages"], is_wsl), options["approved"], "apt")
    part: conflicts.Conflicts = {
        "sources": found["sources"] if what == "sources" else [],
        "keys": found["keys"] if what == "keys" else {},
        "packages": found["packages"] if what == "packages" else [],
        "folders": found["folders"] if what == "packages" else [],
    }
    return converge(facts, part, options["approved"], check)


def _build_offline_apt() -> Apt:
    """Return an apt without sources: it works whatever they hold, and cannot swap drivers."""
    return Apt().restrict_sources("/dev/null")


def simulate_removal(packages: Sequence[str], wsl: bool) -> List[str]:
    """Return `packages` and all that apt would remove with them."""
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


def converge(
    facts: SystemFacts,
    found: conflicts.Conflicts,
    approved: Optional[Sequence[str]],
    check: bool,
) -> PurgeResult:
    """Remove the conflicts. `approved` is what a plan showed; apt may remove no more than that."""
    packages = simulate_removal(found["packages"], bool(facts["system"]["wsl"]))
    require_approved(packages, approved, "apt")
    removed = [
        *(f"{entry['uri']} in {entry['file']}" for entry in found["sources"]),
        *(f"key {key} in {path}" for path, keys in found["keys"].items() for key in keys),
        *packages,
        *found["folders"],
    ]
    if check or not removed:
        return {"removed": removed, "packages": packages, "saved_in": None, "log": ""}
    backups = system_journal.open_backups()
    for path in sorted({entry["file"] for entry in found["sources"]}):
        _drop_sources(path, found["sources"], backups)
    for path, keys in found["keys"].items():
        _drop_keys(path, keys, backups)
    log = ""
    if packages:
        staying = conflicts.list_orphans_to_keep(facts, packages)
        log = _remove_packages(packages, found["packages"], staying, backups)
    for folder in found["folders"]:
        backups.move(folder)
        backups.move(toolkit_state.get_selection_path(folder.rpartition("-")[2]))
    return {"removed": removed, "packages": packages, "saved_in": backups.folder, "log": log}


def _drop_sources(path: str, entries: Sequence[apt_sources.Entry], backups: Backups) -> None:
    rest = apt_sources.drop_entries(path, files.read_text(path) or "", entries)
    is_empty = path != apt_sources.MAIN_LIST and not rest.strip()
    _rewrite(path, None if is_empty else files.encode(rest), backups)


def _drop_keys(path: str, retired: Sequence[str], backups: Backups) -> None:
    keys = openpgp.read_keys(files.read_bytes(path) or b"")
    rest = b"".join(key.packets for key in keys if key.fingerprint not in retired)
    if rest and path.endswith(".asc"):
        rest = openpgp.armor(rest)
    _rewrite(path, rest or None, backups)


def _rewrite(path: str, content: Optional[bytes], backups: Backups) -> None:
    if content is None:
        backups.move(path)
    else:
        backups.write(os.path.realpath(path), content, stat.S_IMODE(os.stat(path).st_mode))


def _remove_packages(
    packages: Sequence[str], conflicting: Sequence[str], staying: Sequence[str], backups: Backups
) -> str:
    apt = _build_offline_apt()
    apt.mark(staying, is_auto=False)
    log = apt.remove(packages)
    # Only the conflicts are purged: what went with them keeps its settings and data.
    leftovers = sorted(set(conflicting) & set(dpkg.read_versions_on_disk()))
    if leftovers:
        for path in dpkg.list_conffiles(leftovers):
            backups.save(path, None)
        log += apt.remove(leftovers, purge=True)
    return log

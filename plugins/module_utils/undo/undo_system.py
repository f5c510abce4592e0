"""Undo what one run did to the system. The simulation needs root too, to read the journal."""

import contextlib
import os
from typing import Dict, Iterator, List, Optional, Sequence, Set

from ..apt import apt_sources, default_toolkit, dpkg, package_names
from ..apt.apt_get import Apt
from ..apt.apt_sandbox import Sandbox, open_sandbox
from ..base import files, shell, system
from ..base.changes import Changes
from ..base.problem import require_approved, shorten
from ..base.typed import TypedDict
from ..envs import toolkit_users
from ..nvidia import driver, driver_state, toolkit_state
from ..nvidia.toolkit_state import DEFAULT_LINK, DRIVER_LINK
from ..state import backups, journal
from ..state.journal_schema import FileEntry, PackageEntry, SystemJournal
from . import undo_packages
from .undo_packages import PackageUndo

_SOURCES = (".list", ".sources")


class _Work(PackageUndo):
    restored: List[str]
    deleted: List[str]
    changes_driver: bool
    restores_default: bool
    moves_default: bool
    default: Optional[str]  # What /usr/local/cuda led to before the run.


class SystemUndo(_Work):
    given_up: List[str]  # The uses of the toolkit that do not keep it.


class Options(TypedDict):
    run: str
    approved: Optional[List[str]]
    given_up: Optional[List[str]]


def run_task(options: Options, check: bool) -> Changes:
    """Do the work of the module `undo_system`."""
    return converge(options["run"], options["approved"], check, options["given_up"])


def simulate(run: str, owner: str, venv: Optional[str], venv_stays: bool) -> SystemUndo:
    """Return what undoing `run` would do. `owner` and `venv` are those that the run was for."""
    noted, caller = journal.open_system_part(run).read(), system.find_owner()["name"]
    uses = _find_uses(noted)
    theirs = [
        use for use in uses if use["user"] != caller and (use["user"], use["venv"]) != (owner, venv)
    ]
    noted = _keep_only_purged_toolkits(noted) if theirs else noted
    with _open_earlier_apt(noted) as sandbox:
        given_up = [toolkit_users.describe(use) for use in uses if use not in theirs]
        work: SystemUndo = {**_plan_work(noted, sandbox.apt), "given_up": given_up}
    if theirs:
        users = ", ".join(shorten(list(map(toolkit_users.describe, theirs))))
        work["warnings"].append(
            f"CUDA {theirs[0]['cuda']} stays, because it is in use by {users}. So do the "
            "compiler, headers and source that came with it, and its conflicts stay purged."
        )
        return work
    broken = [use["venv"] for use in uses if use["venv"] and (use["venv"] != venv or venv_stays)]
    work["warnings"] += [
        f"{path} uses what goes, so nothing will compile there." for path in broken
    ]
    work["warnings"] += _warn_of_later_runs(run)
    return work


def converge(
    run: str,
    approved: Optional[Sequence[str]],
    check: bool,
    given_up: Optional[Sequence[str]] = None,
) -> Changes:
    """Undo `run`. `approved` is what a plan showed; apt may remove no more than that.

    The toolkit stays if it has any use beside those that the plan has `given_up`.
    """
    noted, log = journal.open_system_part(run).read(), ""
    if given_up is not None and set(map(toolkit_users.describe, _find_uses(noted))) - set(given_up):
        noted = _keep_only_purged_toolkits(noted)
    with _open_earlier_apt(noted) as sandbox:
        work = _plan_work(noted, sandbox.apt)
        require_approved(work["remove"], approved, "apt")
        if not check:
            log = _apply(noted, work, sandbox.build_real_apt())
            journal.open_system_part(run).discard()
    default = [DEFAULT_LINK] if work["moves_default"] else []
    return {
        "removed": work["remove"] + work["deleted"],
        "added": work["install"] + work["restored"] + default,
        "log": log,
    }


def _find_uses(noted: SystemJournal) -> List[toolkit_users.ToolkitUse]:
    """Return the uses of a toolkit that rely on something which the run brought."""
    uses = toolkit_users.observe()["uses"]
    added, _ = undo_packages.find_changes(noted["packages"])
    new_paths = [path for path, entry in noted["files"].items() if not entry["was"]]
    return [use for use in uses if _is_provided_by_run(use, added, new_paths)]


def _keep_only_purged_toolkits(noted: SystemJournal) -> SystemJournal:
    """Cut the journal down to the toolkits that the run purged: they get in nobody's way."""
    packages = {
        name: entry
        for name, entry in noted["packages"].items()
        if entry["was"] and not entry["becomes"] and package_names.parse_toolkit_series(name)
    }
    folders = {
        path: entry
        for path, entry in noted["files"].items()
        if entry["was"] == "folder" and path.startswith(DEFAULT_LINK + "-")
    }
    default = noted["default"] if noted["default"] and noted["default"]["path"] else None
    return {**noted, "packages": packages, "files": folders, "default": default}


def _is_provided_by_run(
    use: toolkit_users.ToolkitUse, added: List[str], new_paths: List[str]
) -> bool:
    """Tell whether the run brought that toolkit, its compiler, or the links between the two."""
    inside = toolkit_state.get_home(use["cuda"]) + "/"
    return (
        use["compiler"] in added
        or any(package_names.parse_toolkit_series(name) == use["cuda"] for name in added)
        or any(path.startswith(inside) for path in new_paths)
    )


@contextlib.contextmanager
def _open_earlier_apt(noted: SystemJournal) -> Iterator[Sandbox]:
    """Yield a sandbox with the earlier pins, and each source of then and now that apt can read."""
    with open_sandbox([]) as sandbox:
        if not undo_packages.find_changes(noted["packages"])[1]:
            sandbox.apt = sandbox.apt.restrict_sources("/dev/null")
            yield sandbox
            return
        sources = {path: files.read_bytes(path) for path in apt_sources.list_source_files()}
        for number, (path, entry) in enumerate(noted["files"].items()):
            saved = files.read_bytes(entry["saved"] or "")
            if path.startswith("/etc/apt/preferences.d/"):
                sandbox.put(path, saved or b"")
            elif path.endswith(_SOURCES):
                extension = os.path.splitext(path)[1]
                sources[f"{apt_sources.MAIN_LIST}.d/was-{number}{extension}"] = saved
        sandbox.keep_readable(sources)
        sandbox.update()
        yield sandbox


def _plan_work(noted: SystemJournal, apt: Apt) -> _Work:
    packages = undo_packages.simulate(apt, noted["packages"])
    restoration = backups.plan_restoration(noted["files"])
    in_use = _find_files_in_use(restoration)
    changing = [*packages["remove"], *packages["versions"]]
    changes_driver = not system.observe()["wsl"] and any(map(package_names.is_driver, changing))
    if changes_driver:
        driver.require_idle()
    warnings = [
        *packages["warnings"],
        *(f"{path} stays, because {why}." for path, why in in_use.items()),
        *(
            _format_edited_warning(path, noted["files"][path])
            for path in restoration.edited
            if path != DEFAULT_LINK
        ),
        *(
            f"{path} cannot be restored, because its saved copy is gone."
            for path in restoration.lost
        ),
    ]
    if changes_driver:
        warnings.append("The driver changes, so a reboot will be due.")
    before = noted["default"]["path"] if noted["default"] else None
    now = default_toolkit.observe()["path"]
    restores_default = _is_runs_default(now, noted)
    return {
        **packages,
        "warnings": warnings,
        "restored": restoration.restored,
        "deleted": [path for path in restoration.removed if path not in in_use],
        "changes_driver": changes_driver,
        "restores_default": restores_default,
        "moves_default": restores_default and now != before,
        "default": before,
    }


def _is_runs_default(now: Optional[str], noted: SystemJournal) -> bool:
    """Tell whether the default toolkit is as the run left it, and not somebody's later choice."""
    if not noted["default"]:
        return False
    added = [name for name, entry in noted["packages"].items() if not entry["was"]]
    brought = [f"{DEFAULT_LINK}-{package_names.parse_toolkit_series(name)}" for name in added]
    return now in (None, noted["chosen_default"], noted["default"]["path"], *brought)


def _find_files_in_use(restoration: backups.Restoration) -> Dict[str, str]:
    """Return the files that the run added and that something newer relies on, each with why."""
    reasons = {}
    for path in restoration.removed:
        owners = shell.run(["dpkg-query", "--search", "--", path])
        if owners.status == 0:
            reasons[path] = owners.out.partition(":")[0] + " now owns it"
    leaving = {*restoration.removed, *restoration.restored} - set(reasons)
    for entry in apt_sources.observe()["entries"]:
        keyring = entry["signed_by"]
        if keyring and keyring in restoration.removed and entry["file"] not in leaving:
            reasons[keyring] = entry["file"] + " relies on it"
    return reasons


def _format_edited_warning(path: str, entry: FileEntry) -> str:
    earlier = f" What it held before is in {entry['saved']}." if entry["saved"] else ""
    return f"{path} stays, because it has been changed since.{earlier}"


def _warn_of_later_runs(run: str) -> List[str]:
    def read_time(name: str) -> float:
        return os.path.getmtime(journal.open_system_part(name).folder)

    runs = journal.list_runs(journal.SYSTEM_ROOT)
    is_last = all(read_time(other) <= read_time(run) for other in runs)
    return [] if is_last else ["Another user has run wslcuda up since, and may rely on all this."]


def _apply(noted: SystemJournal, work: _Work, apt: Apt) -> str:
    apt, flags = apt.pin_versions(work["versions"], may_downgrade=True), ["--allow-downgrades"]
    claimed = undo_packages.find_claimed(noted["packages"])
    log = apt.fetch(work["install"], flags, work["remove"]) if work["install"] else ""
    # apt's own files come last, since they may be what kept it from starting.
    late = [path for path in noted["files"] if path.startswith(("/etc/apt/", "/usr/share/keyr"))]
    _restore_files(noted, work, set(noted["files"]) - {DEFAULT_LINK, *late})
    if work["changes_driver"]:
        driver.require_idle()
        files.write(driver_state.REBOOT_MARKER, b"")
    if work["install"] or work["remove"]:
        log += apt.unpack(work["install"], flags, work["remove"])
    log += _purge_and_mark(noted["packages"], claimed, apt)
    if work["restores_default"] and noted["default"]:
        default_toolkit.restore(noted["default"], noted["chosen_default"])
    _restore_files(noted, work, {DEFAULT_LINK, *late})
    if DRIVER_LINK in (*work["deleted"], *work["restored"]):
        log += shell.run(["ldconfig"]).text
    if driver.NOUVEAU in work["deleted"]:
        log += shell.run(["update-initramfs", "-u"]).text
    return log


def _restore_files(noted: SystemJournal, work: _Work, among: Set[str]) -> None:
    for path in filter(among.__contains__, work["deleted"]):
        backups.delete(path)
    for path in filter(among.__contains__, work["restored"]):
        backups.restore(path, noted["files"][path])


def _purge_and_mark(noted: Dict[str, PackageEntry], claimed: Set[str], apt: Apt) -> str:
    """Purge the settings that came with the run, and mark packages as they were marked."""
    now = dpkg.read_versions_on_disk()
    leftovers = [
        name
        for name, entry in noted.items()
        if not entry["was_known"] and now.get(name, "") is None
    ]
    here = [name for name, entry in noted.items() if entry["was"] and now.get(name)]
    here = [name for name in here if name not in claimed]
    for is_auto in (True, False):
        apt.mark([name for name in here if noted[name]["was_auto"] == is_auto], is_auto)
    if not leftovers:
        return ""
    saved = backups.Backups(backups.SYSTEM_ROOT, None)
    for path in dpkg.list_conffiles(leftovers):
        saved.save(path, None)
    return apt.remove(leftovers, purge=True)

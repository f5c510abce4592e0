"""Take back what one run did to the system. Its rehearsal needs root too, to read the journal."""

import contextlib
import os
from typing import Dict, Iterator, List, Optional, Sequence, Set

from ..apt import apt_sources, default_toolkit, dpkg, package_names
from ..apt.apt_get import Apt
from ..apt.apt_sandbox import Sandbox, open_sandbox
from ..base import files, shell, system
from ..base.problem import Json, require_approved, shorten
from ..envs import toolkit_users
from ..nvidia import driver, driver_state, toolkit_state
from ..nvidia.toolkit_state import DEFAULT_LINK, DRIVER_LINK
from ..state import backups, journal
from . import undo_packages

_SOURCES = (".list", ".sources")


def simulate(run: str, owner: str, venv: Optional[str], venv_stays: bool) -> Json:
    """`owner` and `venv` are those that the run was for."""
    noted, caller = journal.open_system_part(run).read(), system.find_owner()["name"]
    uses = _find_uses(noted)
    theirs = [
        each
        for each in uses
        if each["user"] != caller and (each["user"], each["venv"]) != (owner, venv)
    ]
    noted = _keep_only_purged_toolkits(noted) if theirs else noted
    with _open_earlier_apt(noted) as scratch:
        work = _plan_work(noted, scratch.apt)
    work["given_up"] = [toolkit_users.describe(each) for each in uses if each not in theirs]
    if theirs:
        users = ", ".join(shorten(list(map(toolkit_users.describe, theirs))))
        work["warnings"].append(
            f"CUDA {theirs[0]['cuda']} stays, because it is in use by {users}. So do the "
            "compiler, headers and source that came with it, and its conflicts stay purged."
        )
        return work
    broken = [it["venv"] for it in uses if it["venv"] and (it["venv"] != venv or venv_stays)]
    work["warnings"] += [f"{it} uses what goes, so nothing will compile there." for it in broken]
    work["warnings"] += _warn_of_later_runs(run)
    return work


def converge(
    run: str,
    approved: Optional[Sequence[str]],
    check: bool,
    given_up: Optional[Sequence[str]] = None,
) -> Json:
    """`approved` is what a plan showed; apt may remove no more than that.

    The toolkit stays if it has any use beside those that the plan has `given_up`.
    """
    noted, log = journal.open_system_part(run).read(), ""
    if given_up is not None and set(map(toolkit_users.describe, _find_uses(noted))) - set(given_up):
        noted = _keep_only_purged_toolkits(noted)
    with _open_earlier_apt(noted) as scratch:
        work = _plan_work(noted, scratch.apt)
        require_approved(work["remove"], approved, "apt")
        if not check:
            log = _apply(noted, work, scratch.build_real_apt())
            journal.open_system_part(run).discard()
    default = [DEFAULT_LINK] * work["moves_default"]
    return {
        "removed": work["remove"] + work["deleted"],
        "added": work["install"] + work["restored"] + default,
        "log": log,
    }


def _find_uses(noted: Json) -> List[Json]:
    return [each for each in toolkit_users.observe()["uses"] if _is_provided_by_run(noted, each)]


def _keep_only_purged_toolkits(noted: Json) -> Json:
    """Cut the journal down to the toolkits that the run purged: they get in nobody's way."""
    packages = {
        name: each
        for name, each in noted["packages"].items()
        if each["was"] and not each["becomes"] and package_names.parse_toolkit_series(name)
    }
    folders = {
        path: each
        for path, each in noted["files"].items()
        if each["was"] == "folder" and path.startswith(DEFAULT_LINK + "-")
    }
    default = noted["default"] if noted["default"] and noted["default"]["path"] else None
    return {**noted, "packages": packages, "files": folders, "default": default}


def _is_provided_by_run(noted: Json, use: Json) -> bool:
    """Tell whether the run brought that toolkit, its compiler, or the links between the two."""
    added = undo_packages.find_changes(noted["packages"])[0]
    inside = toolkit_state.get_home(use["cuda"]) + "/"
    return (
        use["compiler"] in added
        or any(package_names.parse_toolkit_series(name) == use["cuda"] for name in added)
        or any(path.startswith(inside) and not it["was"] for path, it in noted["files"].items())
    )


@contextlib.contextmanager
def _open_earlier_apt(noted: Json) -> Iterator[Sandbox]:
    """With the pins as they were, and each source of then and now that apt can read."""
    with open_sandbox([]) as scratch:
        if not undo_packages.find_changes(noted["packages"])[1]:
            scratch.apt = scratch.apt.restrict_sources("/dev/null")
            yield scratch
            return
        sources = {path: files.read_bytes(path) for path in apt_sources.list_source_files()}
        for number, (path, entry) in enumerate(noted["files"].items()):
            saved = files.read_bytes(entry["saved"] or "")
            if path.startswith("/etc/apt/preferences.d/"):
                scratch.put(path, saved or b"")
            elif path.endswith(_SOURCES):
                sources[f"{apt_sources.MAIN_LIST}.d/was-{number}{os.path.splitext(path)[1]}"] = (
                    saved
                )
        scratch.keep_readable(sources)
        scratch.update()
        yield scratch


def _plan_work(noted: Json, apt: Apt) -> Json:
    packages = undo_packages.simulate(apt, noted["packages"])
    found = backups.plan_restoration(noted["files"])
    in_use = _find_files_in_use(found)
    changing = [*packages["remove"], *packages["versions"]]
    changes_driver = not system.observe()["wsl"] and any(map(package_names.is_driver, changing))
    if changes_driver:
        driver.require_idle()
    warnings = [
        *packages["warnings"],
        *(f"{path} stays, because {why}." for path, why in in_use.items()),
        *(
            _format_edited_warning(path, noted["files"][path])
            for path in found.edited
            if path != DEFAULT_LINK
        ),
        *(f"{path} cannot be restored, because its saved copy is gone." for path in found.lost),
        *["The driver changes, so a reboot will be due."] * changes_driver,
    ]
    before, now = noted["default"], default_toolkit.observe()["path"]
    is_ours = before and _is_runs_default(now, noted)
    return {
        **packages,
        "warnings": warnings,
        "restored": found.restored,
        "deleted": [path for path in found.removed if path not in in_use],
        "changes_driver": changes_driver,
        "restores_default": bool(is_ours),
        "moves_default": bool(is_ours and now != before["path"]),
        "default": before and before["path"],
    }


def _is_runs_default(now: Optional[str], noted: Json) -> bool:
    """Not one that somebody has chosen since."""
    added = [name for name, each in noted["packages"].items() if not each["was"]]
    brought = [f"{DEFAULT_LINK}-{package_names.parse_toolkit_series(name)}" for name in added]
    return now in (None, noted["chosen_default"], noted["default"]["path"], *brought)


def _find_files_in_use(found: backups.Restoration) -> Dict[str, str]:
    """Files that the run added, and that something newer relies on."""
    reasons = {}
    for path in found.removed:
        owners = shell.run(["dpkg-query", "--search", "--", path])
        if owners.status == 0:
            reasons[path] = owners.out.partition(":")[0] + " now owns it"
    leaving = {*found.removed, *found.restored} - set(reasons)
    for entry in apt_sources.observe()["entries"]:
        if entry["signed_by"] in found.removed and entry["file"] not in leaving:
            reasons[entry["signed_by"]] = entry["file"] + " relies on it"
    return reasons


def _format_edited_warning(path: str, entry: Json) -> str:
    earlier = f" What it held before is in {entry['saved']}." if entry["saved"] else ""
    return f"{path} stays, because it has been changed since.{earlier}"


def _warn_of_later_runs(run: str) -> List[str]:
    def age(name: str) -> float:
        return os.path.getmtime(journal.open_system_part(name).folder)

    is_last = all(age(each) <= age(run) for each in journal.list_runs(journal.SYSTEM_ROOT))
    return [] if is_last else ["Another user has run wslcuda up since, and may rely on all this."]


def _apply(noted: Json, work: Json, apt: Apt) -> str:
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
    if work["restores_default"]:
        default_toolkit.restore(noted["default"], noted["chosen_default"])
    _restore_files(noted, work, {DEFAULT_LINK, *late})
    if DRIVER_LINK in (*work["deleted"], *work["restored"]):
        log += shell.run(["ldconfig"]).text
    if driver.NOUVEAU in work["deleted"]:
        log += shell.run(["update-initramfs", "-u"]).text
    return log


def _restore_files(noted: Json, work: Json, among: Set[str]) -> None:
    for path in filter(among.__contains__, work["deleted"]):
        backups.delete(path)
    for path in filter(among.__contains__, work["restored"]):
        backups.restore(path, noted["files"][path])


def _purge_and_mark(noted: Dict[str, Json], claimed: Set[str], apt: Apt) -> str:
    """Purge the settings that came with the run, and mark packages as they were marked."""
    now = dpkg.read_versions_on_disk()
    leftovers = [
        name for name, each in noted.items() if not each["was_known"] and now.get(name, "") is None
    ]
    here = [name for name, each in noted.items() if each["was"] and now.get(name)]
    here = [name for name in here if name not in claimed]
    for is_auto in (True, False):
        apt.mark([name for name in here if noted[name]["was_auto"] == is_auto], is_auto)
    if not leftovers:
        return ""
    keep = backups.Backups(backups.SYSTEM_ROOT, None)
    for path in dpkg.list_conffiles(leftovers):
        keep.save(path, None)
    return apt.remove(leftovers, purge=True)

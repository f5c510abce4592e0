"""Take back what one run did to an environment, as the environment's owner."""

import contextlib
import os
from typing import Dict, List, NamedTuple, Optional, Set

from ..base import distributions, files, layout, path_lock, system
from ..base.changes import Changes
from ..base.distributions import Distribution
from ..base.typed import TypedDict
from ..state import backups, ownership
from ..state.journal_schema import InstallChanges
from . import venv_backup, venv_files
from .venv_backup import Backup


class _UndoPlan(NamedTuple):
    deletes_all: bool
    packages: Dict[str, List[Optional[str]]]  # name: [now, earlier]
    paths: Set[str]
    files: backups.Restoration
    unhooked: Dict[str, str]
    warnings: List[str]
    stays_whole: bool = False


class _Summary(TypedDict):
    deletes_all: bool
    stays_whole: bool
    removed: List[str]  # Packages, as are `replaced`.
    replaced: List[str]
    restored: List[str]  # Files, as are `deleted`.
    deleted: List[str]
    warnings: List[str]


class UndoSummary(_Summary):
    was_killed: bool


def simulate(venv: str, run: str, user: str) -> Optional[UndoSummary]:
    """Return what undoing the run would do, or None if it has no journal in this environment."""
    system.become(system.find_owner(user))
    backup = Backup(venv, run)
    if not backup.part.exists:
        return None
    was_killed = venv_backup.read_interrupted_run(venv) == run
    return {**_summarize(_plan_undo(venv, backup)), "was_killed": was_killed}


def converge(venv: str, run: str, check: bool) -> Changes:
    backup = Backup(venv, run)
    if not backup.part.exists:
        return {}
    with path_lock.hold(venv):
        plan = _plan_undo(venv, backup)
        if not check:
            _apply(venv, backup, plan)
    if plan.deletes_all:
        return {"removed": [venv], "added": []}
    summary = _summarize(plan)
    return {
        "removed": [*summary["removed"], *summary["deleted"]],
        "added": [*summary["replaced"], *summary["restored"]],
    }


def _summarize(plan: _UndoPlan) -> _Summary:
    pairs = sorted(plan.packages.items())
    return {
        "deletes_all": plan.deletes_all,
        "stays_whole": plan.stays_whole,
        "removed": [f"{name} {now}" for name, (now, was) in pairs if now and not was],
        "replaced": [
            f"{name} {now} -> {was}" if now else f"{name} {was}"
            for name, (now, was) in pairs
            if was
        ],
        "restored": [*plan.files.restored, *plan.unhooked],
        "deleted": plan.files.removed,
        "warnings": plan.warnings,
    }


def _plan_undo(venv: str, backup: Backup) -> _UndoPlan:
    """Take each package that the run changed back, unless that would lose later work.

    A package stays if the run never touched it, if somebody has changed its version since, if it
    has an edited file, or if the run added it and one of the last two kinds or a later package
    needs it. An edited package must keep working, so if it or what it needs would go back to an
    earlier version, nothing is undone. An environment that the run created is deleted only if
    nothing stays, and the manifest proves every file in it ours.
    """
    noted, changes = backup.part.read(), backup.find_changes()
    now, old = distributions.list_installed(venv), distributions.list_installed(backup.root)
    changed = changes["packages"]
    added = {name for name, (was, *_) in changed.items() if not was}
    replaced = set(changed) - added
    if replaced - set(old):  # Half way back, it would work neither as it did nor as it does.
        lost = ", ".join(sorted(replaced - set(old)))
        return _plan_no_change(venv, f"the earlier {lost} can no longer be had")
    newer = {name for name in changed if name in now and now[name].version not in changed[name]}
    ours = {name: now[name] for name in (set(now) & set(changed)) - newer}
    unproven = set(
        ownership.sort(venv).others
        if noted["created"]
        else ownership.select_unproven(venv, _list_paths(now, set(ours)))
    )
    edited = _find_edited(venv, ours, unproven)
    if (set(edited) | distributions.find_dependencies(set(edited), now)) & replaced:
        return _plan_no_change(venv, f"going back would undo the edits of {_format_edited(edited)}")
    others, before = set(now) - set(ours), changes.get("present", {})
    # Those that were there before did without the added ones then.
    later = {name for name in others if now[name].version != before.get(name)}
    held = newer | set(edited)
    needed = distributions.find_dependencies(later | held, now) & (added - held)
    staying = others | needed | set(edited)
    paths = _choose_paths(backup, changes, staying, newer)
    restoration = backups.plan_restoration(noted["files"])
    unhooked = _unhook_edited_files(venv, restoration)
    created = noted["created"]
    edited_base = {f"{venv}/{path}" for path in ownership.select_recorded(venv, unproven)}
    edited_base -= {
        *noted["files"],
        *(f"{venv}/{path}" for each in edited.values() for path in each),
    }
    warnings = [
        text.format(", ".join(sorted(names)))
        for names, text in (
            (newer, "These have been changed since, and stay as they are: {}."),
            (
                [_format_edited(edited)] if edited else [],
                "These were edited, so their packages stay: {}.",
            ),
            (
                needed,
                "These stay, because packages that were edited or installed later need them: {}.",
            ),
            (set(restoration.lost), "These cannot be restored; their saved copies are gone: {}."),
            (
                {*restoration.edited, *edited_base} - set(unhooked),
                "These files were changed since, and stay: {}.",
            ),
        )
        if names
    ]
    # A kill leaves files that no RECORD lists yet.
    half_written = paths if venv_backup.read_interrupted_run(venv) is not None else set()
    deletes_all = bool(created) and not (staying or restoration.edited or unproven - half_written)
    if noted["created"] and not deletes_all:
        warnings.append(f"{venv} stays, because more has been put into it since.")
    packages = {
        name: [now[name].version if name in now else None, was]
        for name, (was, *_) in changed.items()
        if name not in staying
    }
    return _UndoPlan(deletes_all, packages, paths, restoration, unhooked, warnings)


def _list_paths(packages: Dict[str, Distribution], names: Set[str]) -> Set[str]:
    return {path for name in names for path in packages[name].list_paths()}


def _find_edited(
    venv: str, packages: Dict[str, Distribution], unproven: Set[str]
) -> Dict[str, List[str]]:
    """Return the edited files of each package. A file that a kill has cut short is no edit."""
    was_killed = venv_backup.read_interrupted_run(venv) is not None
    found = {
        name: sorted(unproven & package.list_paths())
        for name, package in packages.items()
        if unproven and (not was_killed or package.is_complete())
    }
    return {name: paths for name, paths in found.items() if paths}


def _format_edited(edited: Dict[str, List[str]]) -> str:
    names = sorted(
        path.rpartition("site-packages/")[2] for paths in edited.values() for path in paths
    )
    listed = ", ".join(names[:10])
    return f"{listed} and {len(names) - 10} more" if len(names) > 10 else listed


def _plan_no_change(venv: str, why: str) -> _UndoPlan:
    warning = f"{venv} stays as it is: {why}."
    return _UndoPlan(
        False, {}, set(), backups.plan_restoration({}), {}, [warning], stays_whole=True
    )


def _choose_paths(
    backup: Backup, changes: InstallChanges, staying: Set[str], newer: Set[str]
) -> Set[str]:
    """Return the files that go back, with those of the `staying` packages left out."""
    now, old = distributions.list_installed(backup.venv), distributions.list_installed(backup.root)
    changed = set(changes["packages"])
    spared = {path for name in staying & set(now) for path in now[name].list_paths()}
    given_up = {path for name in staying & changed & set(old) for path in old[name].list_paths()}
    # A file that two packages share goes back to the one that had it.
    shared = set(venv_backup.scan_files(backup.root)) - {
        path for name in newer & set(now) for path in now[name].list_paths()
    }
    # An older journal lacks a new package's data files.
    data = {
        path
        for name in changed & set(now) - set(old)
        for path in now[name].list_paths_outside_site()
    }
    # After a kill, an edit of a package that the run never touched is among the changes too.
    touched = {
        path
        for side in (now, old)
        for name in changed & set(side)
        for path in side[name].list_paths()
    }
    untouched = (spared - touched) & set(changes["paths"])
    edited = {path for path in untouched if os.path.lexists(f"{backup.venv}/{path}")}
    return (set(changes["paths"]) | data) - (spared - shared) - given_up - edited


def _unhook_edited_files(venv: str, restoration: backups.Restoration) -> Dict[str, str]:
    """Return each edited file without our lines, if this run added the guard. Edits stay."""
    if f"{venv}/{venv_files.CONSTRAINTS}" not in restoration.removed:
        return {}
    edits = {
        f"{venv}/{venv_files.ACTIVATE}": venv_files.unhook_activate,
        f"{venv}/{layout.get_pip_conf(venv)}": venv_files.unguard_pip_conf,
    }
    return {
        path: edits[path](files.read_text(path) or "")
        for path in restoration.edited
        if path in edits
    }


def _apply(venv: str, backup: Backup, plan: _UndoPlan) -> None:
    noted = backup.part.read()
    _remove_kernels([path for path in plan.files.removed if not path.startswith(venv + "/")])
    if plan.deletes_all:
        for name in os.listdir(venv):
            backups.delete(f"{venv}/{name}")
        if noted["created"] and not noted["created"]["had_folder"]:
            os.rmdir(venv)
        return
    if plan.paths:
        backup.finalize()
        backup.mark_installing()
        backup.restore(plan.paths)
    for path in filter(os.path.lexists, plan.files.removed):
        os.unlink(path)
    for path in plan.files.restored:
        backups.restore(path, noted["files"][path])
    for path, text in plan.unhooked.items():
        files.write(path, files.encode(text), os.stat(path).st_mode & 0o777)
    if venv_backup.read_interrupted_run(venv) == os.path.basename(backup.part.folder):
        venv_backup.unmark_installing(venv)
    backup.part.discard()
    for folder in (os.path.dirname(backup.part.folder), f"{venv}/{venv_files.COMPILERS}"):
        with contextlib.suppress(OSError):
            os.rmdir(folder)


def _remove_kernels(paths: List[str]) -> None:
    """Remove the only files of a run that lie outside its environment, each with its folder."""
    for path in paths:
        os.unlink(path)
        with contextlib.suppress(OSError):
            os.rmdir(os.path.dirname(path))

"""Take back what one run did to an environment. Runs as its owner."""

import contextlib
import os
from typing import Dict, List, NamedTuple, Optional, Set

from ..base import distributions, files, layout, system
from ..base.distributions import Distribution
from ..base.problem import Json
from ..state import backups
from . import later_changes, venv_backup, venv_files, venv_lock
from .venv_backup import Backup


class _UndoPlan(NamedTuple):
    deletes_all: bool
    packages: Dict[str, List[Optional[str]]]  # name: [now, earlier]
    paths: Set[str]
    files: backups.Restoration
    unhooked: Dict[str, str]
    warnings: List[str]
    stays_whole: bool = False


def simulate(venv: str, run: str, user: str) -> Optional[Json]:
    """None where the environment has no part in that run's journal."""
    system.become(system.find_owner(user))
    stash = Backup(venv, run)
    if not stash.part.exists:
        return None
    return {
        **_summarize(_plan_undo(venv, stash)),
        "was_killed": venv_backup.read_interrupted_run(venv) == run,
    }


def converge(venv: str, run: str, check: bool) -> Json:
    stash = Backup(venv, run)
    if not stash.part.exists:
        return {}
    with venv_lock.hold(venv):
        work = _plan_undo(venv, stash)
        if not check:
            _apply(venv, stash, work)
    shown = _summarize(work)
    return {
        "removed": [venv] if work.deletes_all else [*shown["removed"], *shown["deleted"]],
        "added": [] if work.deletes_all else [*shown["replaced"], *shown["restored"]],
    }


def _summarize(work: _UndoPlan) -> Json:
    pairs = sorted(work.packages.items())
    return {
        "deletes_all": work.deletes_all,
        "stays_whole": work.stays_whole,
        "removed": [f"{name} {now}" for name, (now, was) in pairs if now and not was],
        "replaced": [
            f"{name} {now} -> {was}" if now else f"{name} {was}"
            for name, (now, was) in pairs
            if was
        ],
        "restored": [*work.files.restored, *work.unhooked],
        "deleted": work.files.removed,
        "warnings": work.warnings,
    }


def _plan_undo(venv: str, stash: Backup) -> _UndoPlan:
    noted, changes = stash.part.read(), stash.find_changes()
    now, old = distributions.list_installed(venv), distributions.list_installed(stash.root)
    changed: Dict[str, List[Optional[str]]] = changes["packages"]
    newer = {name for name in changed if name in now and now[name].version not in changed[name]}
    lost = sorted(name for name, (was, *_) in changed.items() if was and name not in old)
    if lost:  # Half way back, it would work neither as it did nor as it does.
        return _plan_no_change(venv, f"the earlier {', '.join(lost)} can no longer be had")
    others = (set(now) - set(changed)) | newer
    added = {name for name, (was, *_) in changed.items() if not was}
    edited = later_changes.find_edited(venv, stash, {it: now[it] for it in set(now) - others})
    if (set(edited) | _find_dependencies(set(edited), now)) & (set(changed) - added):
        return _plan_no_change(
            venv, f"going back would undo the edits of {later_changes.format_edited(edited)}"
        )
    # Those that were there before did without them then.
    later = {
        name
        for name in others
        if name in now and later_changes.is_installed_later(now[name], stash)
    }
    needed = _find_dependencies(later | newer | set(edited), now) & (added - newer - set(edited))
    staying = others | needed | set(edited)
    paths = _choose_paths(stash, changes, staying, newer)
    found = backups.plan_restoration(noted["files"])
    unhooked = _unhook_edited_files(venv, found)
    edited_own = later_changes.find_edited_base_files(venv, stash, noted)
    warnings = [
        text.format(", ".join(sorted(names)))
        for names, text in (
            (newer, "These have been changed since, and stay as they are: {}."),
            (
                edited and [later_changes.format_edited(edited)],
                "These were edited, so their packages stay: {}.",
            ),
            (
                needed,
                "These stay, because packages that were edited or installed later need them: {}.",
            ),
            (set(found.lost), "These cannot be restored; their saved copies are gone: {}."),
            (
                {*found.edited, *edited_own} - set(unhooked),
                "These files were changed since, and stay: {}.",
            ),
        )
        if names
    ]
    deletes_all = bool(noted["created"]) and not (
        staying
        or found.edited
        or edited_own
        or later_changes.has_foreign_files(venv, stash, noted, paths)
    )
    if noted["created"] and not deletes_all:
        warnings.append(f"{venv} stays, because more has been put into it since.")
    packages = {
        name: [now[name].version if name in now else None, was]
        for name, (was, *_) in changed.items()
        if name not in staying
    }
    return _UndoPlan(deletes_all, packages, paths, found, unhooked, warnings)


def _plan_no_change(venv: str, why: str) -> _UndoPlan:
    warning = f"{venv} stays as it is: {why}."
    return _UndoPlan(
        False, {}, set(), backups.plan_restoration({}), {}, [warning], stays_whole=True
    )


def _choose_paths(stash: Backup, changes: Json, staying: Set[str], newer: Set[str]) -> Set[str]:
    """Return the files that go back, with those of the `staying` packages left out."""
    now, old = distributions.list_installed(stash.venv), distributions.list_installed(stash.root)
    changed = set(changes["packages"])
    spared = {path for name in staying & set(now) for path in now[name].list_paths()}
    given_up = {path for name in staying & changed & set(old) for path in old[name].list_paths()}
    # A file that two packages share goes back to the one that had it.
    shared = set(venv_backup.scan_files(stash.root)) - {
        path for name in newer & set(now) for path in now[name].list_paths()
    }
    # An older journal lacks a new package's data files.
    data = {
        it for name in changed & set(now) - set(old) for it in now[name].list_paths_outside_site()
    }
    # After a kill, an edit of a package that the run never touched is among the changes too.
    touched = {
        it for each in (now, old) for name in changed & set(each) for it in each[name].list_paths()
    }
    theirs = (spared - touched) & set(changes["paths"])
    edited = {path for path in theirs if os.path.lexists(f"{stash.venv}/{path}")}
    return (set(changes["paths"]) | data) - (spared - shared) - given_up - edited


def _find_dependencies(by: Set[str], present: Dict[str, Distribution]) -> Set[str]:
    found: Set[str] = set()
    waiting = list(by)
    while waiting:
        new = (set(present[waiting.pop()].list_requirements()) & set(present)) - found
        found |= new
        waiting += new
    return found


def _unhook_edited_files(venv: str, found: backups.Restoration) -> Dict[str, str]:
    """Where the run added the guard, the user's later edits stay, and only our lines go."""
    if f"{venv}/{venv_files.CONSTRAINTS}" not in found.removed:
        return {}
    edits = {
        f"{venv}/{venv_files.ACTIVATE}": venv_files.unhook_activate,
        f"{venv}/{layout.get_pip_conf(venv)}": venv_files.unguard_pip_conf,
    }
    return {
        path: edits[path](files.read_text(path) or "") for path in found.edited if path in edits
    }


def _apply(venv: str, stash: Backup, work: _UndoPlan) -> None:
    noted = stash.part.read()
    if work.deletes_all:
        for name in os.listdir(venv):
            backups.delete(f"{venv}/{name}")
        if not noted["created"]["had_folder"]:
            os.rmdir(venv)
        return
    if work.paths:
        stash.finalize()
        stash.mark_installing()
        stash.restore(work.paths)
    for path in work.files.removed:
        os.unlink(path)
    for path in work.files.restored:
        backups.restore(path, noted["files"][path])
    for path, text in work.unhooked.items():
        files.write(path, files.encode(text), os.stat(path).st_mode & 0o777)
    if venv_backup.read_interrupted_run(venv) == os.path.basename(stash.part.folder):
        venv_backup.unmark_installing(venv)
    stash.part.discard()
    for folder in (os.path.dirname(stash.part.folder), f"{venv}/{venv_files.COMPILERS}"):
        with contextlib.suppress(OSError):
            os.rmdir(folder)

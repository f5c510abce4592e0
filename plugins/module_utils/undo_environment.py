"""Take back what one run did to an environment. Runs as its owner."""

import contextlib
import os
from typing import Dict, List, NamedTuple, Optional, Set

from . import (
    attic,
    distributions,
    files,
    layout,
    since_run,
    system,
    venv_files,
    venv_lock,
    venv_stash,
)
from .distributions import Distribution
from .problem import Json
from .venv_stash import Stash


class _Work(NamedTuple):
    deletes_all: bool
    packages: Dict[str, List[Optional[str]]]  # name: [now, earlier]
    paths: Set[str]
    files: attic.Restoration
    unhooked: Dict[str, str]
    warnings: List[str]
    stays_whole: bool = False


def rehearse(venv: str, run: str, user: str) -> Optional[Json]:
    """None where the environment has no part in that run's journal."""
    system.become(system.owner(user))
    stash = Stash(venv, run)
    if not stash.part.exists:
        return None
    return {**_as_json(_survey(venv, stash)), "was_killed": venv_stash.cut_short(venv) == run}


def converge(venv: str, run: str, check: bool) -> Json:
    stash = Stash(venv, run)
    if not stash.part.exists:
        return {}
    with venv_lock.held(venv):
        work = _survey(venv, stash)
        if not check:
            _carry_out(venv, stash, work)
    shown = _as_json(work)
    return {
        "removed": [venv] if work.deletes_all else [*shown["removed"], *shown["deleted"]],
        "added": [] if work.deletes_all else [*shown["replaced"], *shown["restored"]],
    }


def _as_json(work: _Work) -> Json:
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


def _survey(venv: str, stash: Stash) -> _Work:
    noted, changes = stash.part.read(), stash.changes()
    now, old = distributions.found_in(venv), distributions.found_in(stash.root)
    changed: Dict[str, List[Optional[str]]] = changes["packages"]
    newer = {name for name in changed if name in now and now[name].version not in changed[name]}
    lost = sorted(name for name, (was, *_) in changed.items() if was and name not in old)
    if lost:  # Half way back, it would work neither as it did nor as it does.
        return _leave(venv, f"the earlier {', '.join(lost)} can no longer be had")
    others = (set(now) - set(changed)) | newer
    added = {name for name, (was, *_) in changed.items() if not was}
    edited = since_run.find_edited(venv, stash, {it: now[it] for it in set(now) - others})
    if (set(edited) | _needed(set(edited), now)) & (set(changed) - added):
        return _leave(venv, f"going back would undo the edits of {since_run.list_edited(edited)}")
    # Those that were there before did without them then.
    later = {name for name in others if name in now and since_run.is_later(now[name], stash)}
    needed = _needed(later | newer | set(edited), now) & (added - newer - set(edited))
    staying = others | needed | set(edited)
    paths = _choose_paths(stash, changes, staying, newer)
    found = attic.survey(noted["files"])
    unhooked = _unhooked(venv, found)
    edited_own = since_run.find_edited_own(venv, stash, noted)
    warnings = [
        text.format(", ".join(sorted(names)))
        for names, text in (
            (newer, "These have been changed since, and stay as they are: {}."),
            (
                edited and [since_run.list_edited(edited)],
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
        staying or found.edited or edited_own or since_run.has_strangers(venv, stash, noted, paths)
    )
    if noted["created"] and not deletes_all:
        warnings.append(f"{venv} stays, because more has been put into it since.")
    packages = {
        name: [now[name].version if name in now else None, was]
        for name, (was, *_) in changed.items()
        if name not in staying
    }
    return _Work(deletes_all, packages, paths, found, unhooked, warnings)


def _leave(venv: str, why: str) -> _Work:
    warning = f"{venv} stays as it is: {why}."
    return _Work(False, {}, set(), attic.survey({}), {}, [warning], stays_whole=True)


def _choose_paths(stash: Stash, changes: Json, staying: Set[str], newer: Set[str]) -> Set[str]:
    """Return the files that go back, with those of the `staying` packages left out."""
    now, old = distributions.found_in(stash.venv), distributions.found_in(stash.root)
    changed = set(changes["packages"])
    spared = {path for name in staying & set(now) for path in now[name].paths()}
    given_up = {path for name in staying & changed & set(old) for path in old[name].paths()}
    # A file that two packages share goes back to the one that had it.
    shared = set(venv_stash.tree(stash.root)) - {
        path for name in newer & set(now) for path in now[name].paths()
    }
    # An older journal lacks a new package's data files.
    data = {it for name in changed & set(now) - set(old) for it in now[name].paths_outside_site()}
    # After a kill, an edit of a package that the run never touched is among the changes too.
    touched = {
        it for each in (now, old) for name in changed & set(each) for it in each[name].paths()
    }
    theirs = (spared - touched) & set(changes["paths"])
    edited = {path for path in theirs if os.path.lexists(f"{stash.venv}/{path}")}
    return (set(changes["paths"]) | data) - (spared - shared) - given_up - edited


def _needed(by: Set[str], present: Dict[str, Distribution]) -> Set[str]:
    found: Set[str] = set()
    waiting = list(by)
    while waiting:
        new = (set(present[waiting.pop()].requirements()) & set(present)) - found
        found |= new
        waiting += new
    return found


def _unhooked(venv: str, found: attic.Restoration) -> Dict[str, str]:
    """Where the run added the guard, the user's later edits stay, and only our lines go."""
    if f"{venv}/{venv_files.CONSTRAINTS}" not in found.removed:
        return {}
    edits = {
        f"{venv}/{venv_files.ACTIVATE}": venv_files.unhooked_activate,
        f"{venv}/{layout.pip_conf(venv)}": venv_files.unguarded_pip_conf,
    }
    return {
        path: edits[path](files.read_text(path) or "") for path in found.edited if path in edits
    }


def _carry_out(venv: str, stash: Stash, work: _Work) -> None:
    noted = stash.part.read()
    if work.deletes_all:
        for name in os.listdir(venv):
            attic.delete(f"{venv}/{name}")
        if not noted["created"]["had_folder"]:
            os.rmdir(venv)
        return
    if work.paths:
        stash.seal()
        stash.mark()
        stash.restore(work.paths)
    for path in work.files.removed:
        os.unlink(path)
    for path in work.files.restored:
        attic.put_back(path, noted["files"][path])
    for path, text in work.unhooked.items():
        files.write(path, files.encode(text), os.stat(path).st_mode & 0o777)
    if venv_stash.cut_short(venv) == os.path.basename(stash.part.folder):
        venv_stash.unmark(venv)
    stash.part.discard()
    for folder in (os.path.dirname(stash.part.folder), f"{venv}/{venv_files.COMPILERS}"):
        with contextlib.suppress(OSError):
            os.rmdir(folder)

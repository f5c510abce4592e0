"""Take back what one run did to an environment. Runs as its owner."""

import contextlib
import os
from typing import Dict, List, NamedTuple, Optional, Set

from . import attic, distributions, files, layout, system, venv_files, venv_lock, venv_stash
from .distributions import Distribution
from .problem import Json
from .venv_stash import Stash

# What a new environment has at its top, beside the folders of wheels.
_USUAL = (".gitignore", ".lock", "CACHEDIR.TAG", "lib64", "pyvenv.cfg", "wslcuda")


class _Work(NamedTuple):
    deletes_all: bool
    packages: Dict[str, List[Optional[str]]]  # name: [now, earlier]
    paths: Set[str]
    files: attic.Restoration
    unhooked: Dict[str, str]
    warnings: List[str]


def rehearse(venv: str, run: str, user: str) -> Optional[Json]:
    """None where the environment has no part in that run's journal."""
    system.become(system.owner(user))
    stash = Stash(venv, run)
    return _as_json(_survey(venv, stash)) if stash.part.exists else None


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
        warning = f"{venv} stays as it is: the earlier {', '.join(lost)} can no longer be had."
        return _Work(False, {}, set(), attic.survey({}), {}, [warning])
    others = (set(now) - set(changed)) | newer
    added = {name for name, (was, *_) in changed.items() if not was}
    # Those that were there before did without them then.
    later = {name for name in others if name in now and _is_later(now[name], stash)}
    needed = _needed(later | newer, now) & (added - newer)
    staying = others | needed
    spared = {path for name in staying & set(now) for path in now[name].paths()}
    given_up = {path for name in staying & set(changed) & set(old) for path in old[name].paths()}
    earlier = set(venv_stash.tree(stash.root))
    # A file that two packages share goes back to the one that had it.
    shared = earlier - {path for name in newer & set(now) for path in now[name].paths()}
    paths = set(changes["paths"]) - (spared - shared) - given_up
    found = attic.survey(noted["files"])
    unhooked = _unhooked(venv, found)
    warnings = [
        text.format(", ".join(sorted(names)))
        for names, text in (
            (newer, "These have been changed since, and stay as they are: {}."),
            (needed, "These stay, because packages that were installed later need them: {}."),
            (set(found.lost), "These cannot be restored; their saved copies are gone: {}."),
            (set(found.edited) - set(unhooked), "These files were changed since, and stay: {}."),
        )
        if names
    ]
    ours = earlier | paths | {path[len(venv) + 1 :] for path in noted["files"]}
    strangers = (set(venv_stash.tree(venv)) - ours) | (
        set(os.listdir(venv)) - {*_USUAL, layout.pip_conf(venv), *layout.wheel_folders(venv)}
    )
    is_untouched = not (strangers or found.edited or staying)
    if noted["created"] and not is_untouched:
        warnings.append(f"{venv} stays, because more has been put into it since.")
    packages = {
        name: [now[name].version if name in now else None, was]
        for name, (was, *_) in changed.items()
        if name not in staying
    }
    return _Work(
        bool(noted["created"] and is_untouched), packages, paths, found, unhooked, warnings
    )


def _is_later(distribution: Distribution, stash: Stash) -> bool:
    # A file's own time may be its wheel's; a folder's is that of the install.
    installed = os.path.getmtime(f"{distribution.root}/{distribution.folder}")
    return installed > os.path.getmtime(stash.part.folder + "/environment.json")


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

"""Keep an environment's files as they were before an install, as hard links.

Going back to them needs no network, so it works for an expired nightly too, and takes no time.
"""

import contextlib
import glob
import os
import re
import shutil
import time
from typing import Dict, Iterable, Iterator, List, Optional, Set, Tuple

from ..base import distributions, files, layout
from ..state import backups, journal, ownership
from ..state.journal_schema import InstallChanges

# Names the run that is installing. It outlives a kill.
MARKER = "wslcuda/installing"
_CACHE = "__pycache__"


def scan_files(root: str) -> Dict[str, Tuple[int, int]]:
    """Return the size and time of each file that a wheel has brought, or could have."""
    stamps = {}
    for package in distributions.list_installed(root).values():
        for name in package.list_paths_outside_site():
            with contextlib.suppress(OSError):
                status = os.lstat(layout.to_extended_path(f"{root}/{name}"))
                stamps[name] = (status.st_size, status.st_mtime_ns)
    start = len(layout.to_extended_path(root)) + 1
    for top in layout.list_wheel_folders(root):
        for folder, subfolders, names in os.walk(layout.to_extended_path(f"{root}/{top}")):
            subfolders[:] = [name for name in subfolders if name != _CACHE]
            for path in (os.path.join(folder, name) for name in names):
                status = os.lstat(path)
                stamps[layout.to_slashes(path[start:])] = (status.st_size, status.st_mtime_ns)
    return stamps


class Backup:
    def __init__(self, venv: str, run: str) -> None:
        self.venv, self._run = venv, run
        self.part = journal.open_environment_part(venv, run)
        self.root = self.part.folder + "/before"

    def create(self) -> List[str]:
        """Return the paths that it holds."""
        self.part.update(lambda _: None)  # Creates the journal.
        partial = self.root + ".partial"
        paths = _link_tree(self.venv, partial)
        os.rename(partial, self.root)
        self.mark_installing()
        return paths

    def mark_installing(self) -> None:
        files.write(f"{self.venv}/{MARKER}", self._run.encode())
        ownership.add(self.venv, [MARKER])

    def find_changes(self) -> InstallChanges:
        """Return the packages and paths that the install changed, as noted or else by comparing."""
        noted = self.part.read()["install"]
        if noted or not os.path.isdir(self.root):
            return noted or {"packages": {}, "paths": []}
        paths = _find_differing(self.root, self.venv)
        folders = set(map(os.path.dirname, paths))
        old, new = distributions.list_installed(self.root), distributions.list_installed(self.venv)
        packages = {
            name: [side[name].version if name in side else None for side in (old, new)]
            for name, package in [*old.items(), *new.items()]
            if package.folder in folders or (name in old) != (name in new)
        }
        present = {name: package.version for name, package in old.items()}
        return {"packages": packages, "paths": sorted(paths), "present": present}

    def finalize(self, known: Optional[InstallChanges] = None) -> None:
        """Note what the install changed, and keep only that. `known` spares a second scan."""
        changes = known or self.find_changes()
        if not self.part.read()["install"]:
            save_unproven(self.venv, changes["paths"], self.root)
        self.part.update(lambda content: content.update({"install": changes}))
        if not self.part.read()["created"]:
            remove_files(self.root, set(scan_files(self.root)) - set(changes["paths"]))

    def restore(self, paths: Iterable[str]) -> None:
        _restore(self.root, self.venv, set(paths))

    @contextlib.contextmanager
    def checkpoint(self) -> Iterator[None]:
        """Go back to how the environment is now, if what follows fails."""
        root = self.part.folder + "/checkpoint"
        try:
            _link_tree(self.venv, root)
            try:
                yield
            except BaseException:
                _restore(root, self.venv, _find_differing(root, self.venv))
                raise
        finally:
            shutil.rmtree(layout.to_extended_path(root), ignore_errors=True)


def _link_tree(venv: str, root: str) -> List[str]:
    paths = list(scan_files(venv))
    for folder in set(map(os.path.dirname, paths)):
        os.makedirs(layout.to_extended_path(f"{root}/{folder}"), exist_ok=True)
    for path in paths:
        files.link_or_copy(
            layout.to_extended_path(f"{venv}/{path}"), layout.to_extended_path(f"{root}/{path}")
        )
    return paths


def _find_differing(root: str, venv: str) -> Set[str]:
    before, now = scan_files(root), scan_files(venv)
    return {path for path in {*before, *now} if before.get(path) != now.get(path)}


def _restore(root: str, venv: str, paths: Set[str]) -> None:
    remove_files(venv, paths)
    for path in paths & set(scan_files(root)):
        _link(f"{root}/{path}", f"{venv}/{path}")


def save_unproven(venv: str, paths: Iterable[str], tree: str) -> None:
    """Keep a copy of each of those in `tree` that is not ours, unless `venv` still has it."""
    folder = f"{venv}/{ownership.SAVED}/edited-{time.strftime('%Y%m%d-%H%M%S')}"
    for path in ownership.select_unproven(venv, paths, tree):
        source = layout.to_extended_path(f"{tree}/{path}")
        if backups.read_state(source) != backups.read_state(f"{venv}/{path}"):
            copy = layout.to_extended_path(f"{folder}/{path}")
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            shutil.copy2(source, copy, follow_symlinks=False)


def read_interrupted_run(venv: str) -> Optional[str]:
    """Return the run whose install did not end, if there is one."""
    return files.read_text(f"{venv}/{MARKER}")


def unmark_installing(venv: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(f"{venv}/{MARKER}")


def remove_files(root: str, paths: Set[str]) -> None:
    """Remove files, and the folders that this empties: Python would import one as a package."""
    inside = {path for path in paths if not re.search(r"^(/|wslcuda/)|(^|/)\.\.(/|$)", path)}
    # The top's own folder of bytecode is shared, so it never comes up as empty.
    for folder, name in map(os.path.split, list(inside)):
        if folder.endswith("site-packages") and name.endswith(".py"):
            pattern = glob.escape(f"{root}/{folder}/{_CACHE}/{name[:-3]}") + ".*.pyc"
            inside.update(
                f"{folder}/{_CACHE}/{os.path.basename(each)}" for each in glob.glob(pattern)
            )
    for path in inside:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            os.unlink(layout.to_extended_path(f"{root}/{path}"))
    for folder in sorted(set(map(os.path.dirname, inside)), reverse=True):
        while folder and not folder.endswith("site-packages") and _is_empty(f"{root}/{folder}"):
            shutil.rmtree(layout.to_extended_path(f"{root}/{folder}"))
            folder = os.path.dirname(folder)


def _is_empty(folder: str) -> bool:
    folder = layout.to_extended_path(folder)
    return os.path.isdir(folder) and set(os.listdir(folder)) <= {_CACHE}


def _link(source: str, destination: str) -> None:
    source, destination = layout.to_extended_path(source), layout.to_extended_path(destination)
    os.makedirs(os.path.dirname(destination), exist_ok=True)
    files.link_or_copy(source, destination)

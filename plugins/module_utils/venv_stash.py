"""An environment's files as they were before an install, kept as hard links.

Going back to them needs no network, so it works for an expired nightly too, and takes no time.
"""

import contextlib
import os
import re
import shutil
from typing import Dict, Iterable, Iterator, Optional, Set, Tuple

from . import distributions, files, journal, layout
from .problem import Json

# Names the run that is installing. It outlives a kill.
MARKER = "wslcuda/installing"
_CACHE = "__pycache__"


def tree(root: str) -> Dict[str, Tuple[int, int]]:
    """The size and time of each file that a wheel has brought, or could have."""
    found = {}
    for package in distributions.found_in(root).values():
        for name in package.paths_outside_site():
            with contextlib.suppress(OSError):
                status = os.lstat(layout.extended(f"{root}/{name}"))
                found[name] = (status.st_size, status.st_mtime_ns)
    start = len(layout.extended(root)) + 1
    for top in layout.wheel_folders(root):
        for folder, subfolders, names in os.walk(layout.extended(f"{root}/{top}")):
            subfolders[:] = [name for name in subfolders if name != _CACHE]
            for path in (os.path.join(folder, name) for name in names):
                status = os.lstat(path)
                found[layout.slashed(path[start:])] = (status.st_size, status.st_mtime_ns)
    return found


class Stash:
    def __init__(self, venv: str, run: str) -> None:
        self.venv, self._run = venv, run
        self.part = journal.of_environment(venv, run)
        self.root = self.part.folder + "/before"

    def take(self) -> None:
        self.part.update(lambda it: None)
        partial = self.root + ".partial"
        _link_tree(self.venv, partial)
        os.rename(partial, self.root)
        self.mark()

    def mark(self) -> None:
        files.write(f"{self.venv}/{MARKER}", self._run.encode())

    def changes(self) -> Json:
        """The `packages` that differ, each with its old and new version, and the `paths`."""
        noted: Optional[Json] = self.part.read()["install"]
        if noted or not os.path.isdir(self.root):
            return noted or {"packages": {}, "paths": []}
        paths = _differing(self.root, self.venv)
        folders = set(map(os.path.dirname, paths))
        old, new = distributions.found_in(self.root), distributions.found_in(self.venv)
        packages = {
            name: [each[name].version if name in each else None for each in (old, new)]
            for name, one in [*old.items(), *new.items()]
            if one.folder in folders or (name in old) != (name in new)
        }
        return {"packages": packages, "paths": sorted(paths)}

    def seal(self) -> None:
        """Note what the install changed, and keep only that."""
        changes = self.changes()
        self.part.update(lambda it: it.update(install=changes))
        if not self.part.read()["created"]:
            remove(self.root, set(tree(self.root)) - set(changes["paths"]))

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
                _restore(root, self.venv, _differing(root, self.venv))
                raise
        finally:
            shutil.rmtree(layout.extended(root), ignore_errors=True)


def _link_tree(venv: str, root: str) -> None:
    for path in tree(venv):
        _link(f"{venv}/{path}", f"{root}/{path}")


def _differing(root: str, venv: str) -> Set[str]:
    before, now = tree(root), tree(venv)
    return {path for path in {*before, *now} if before.get(path) != now.get(path)}


def _restore(root: str, venv: str, paths: Set[str]) -> None:
    remove(venv, paths)
    for path in paths & set(tree(root)):
        _link(f"{root}/{path}", f"{venv}/{path}")


def cut_short(venv: str) -> Optional[str]:
    """The run whose install did not end."""
    return files.read_text(f"{venv}/{MARKER}")


def unmark(venv: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(f"{venv}/{MARKER}")


def remove(root: str, paths: Set[str]) -> None:
    """With the folders that this empties: Python would import one as a package."""
    inside = {path for path in paths if not re.search(r"^(/|wslcuda/)|(^|/)\.\.(/|$)", path)}
    for path in inside:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            os.unlink(layout.extended(f"{root}/{path}"))
    for folder in sorted(set(map(os.path.dirname, inside)), reverse=True):
        while folder and not folder.endswith("site-packages") and _is_spent(f"{root}/{folder}"):
            shutil.rmtree(layout.extended(f"{root}/{folder}"))
            folder = os.path.dirname(folder)


def _is_spent(folder: str) -> bool:
    folder = layout.extended(folder)
    return os.path.isdir(folder) and set(os.listdir(folder)) <= {_CACHE}


def _link(source: str, place: str) -> None:
    source, place = layout.extended(source), layout.extended(place)
    os.makedirs(os.path.dirname(place), exist_ok=True)
    try:
        os.link(source, place, follow_symlinks=False)
    except (OSError, NotImplementedError):  # Not every file system has hard links.
        shutil.copy2(source, place, follow_symlinks=False)

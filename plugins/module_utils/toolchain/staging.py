"""Fill a folder of a store out of sight, and put it in place or take it away with one rename."""

import contextlib
import filecmp
import os
import re
import shutil
import stat
import time
from typing import Callable, Iterator, List, NamedTuple, Sequence
from urllib.parse import unquote

from ..base import files, notes, path_lock, system
from ..base.problem import Problem, shorten
from ..net import downloader
from ..state import journal, ownership
from . import store
from .store import Package, Pins

_LOCK = ".lock"


class Staging(NamedTuple):
    path: str  # Where the folder will be.
    tree: str  # Where it is made. It does not exist yet.
    scratch: str

    def download(self, packages: Sequence[Package]) -> List[str]:
        """Return the paths of checked copies. They outlive a failure, so the next try has them."""
        paths, done, total = [], 0, sum(package["size"] for package in packages)
        for package in packages:
            url, [sha256] = str(package["url"]), package["sha256"]
            if not re.fullmatch("[0-9a-f]{64}", sha256):
                raise Problem("wrong-hash", f"no sha256 is published for {url}")
            paths.append(f"{_get_downloads(self.path)}/{unquote(url).rpartition('/')[2]}")
            if files.hash_file(paths[-1]) != sha256:
                downloader.download(url, paths[-1], sha256, (done, total))
            done += package["size"]
        return paths


def require_usable(path: str) -> None:
    """Refuse a folder that cannot be made, or in which no compiler would work."""
    existing = files.find_nearest_existing(os.path.dirname(path))
    if re.search(r"[\s:]", path):
        reason = "build tools split a compiler's path at spaces and colons"
    elif not os.access(existing, os.W_OK | os.X_OK):
        reason = f"{existing} cannot be written"
    elif os.statvfs(existing).f_flag & os.ST_NOEXEC:
        reason = f"{existing} is mounted noexec"
    else:
        return
    raise Problem("bad-environment", f"{path} cannot be used: {reason}")


def require_usable_by(path: str, user: str) -> None:
    system.become(system.find_owner(user))
    require_usable(path)


def require_pinned(packages: Sequence[Package], pins: Pins) -> None:
    """Refuse files other than those of a lock."""
    offered = store.build_pins(packages)
    if not pins or offered == pins:
        return
    others = [
        f"{name} {pin['version']} is not offered with the locked hash."
        for name, pin in pins.items()
        if offered.get(name) != pin
    ]
    raise Problem(
        "lock-expired", "the lock file names other files than can be had", shorten(others)
    )


def install(
    path: str,
    fill: Callable[[Staging], None],
    source: str,
    packages: Sequence[Package],
    key_files: Sequence[str],
    has_libraries: bool = False,
) -> None:
    """Make the folder anew with `fill`. Until that has succeeded, what is there stays."""
    require_usable(path)
    with _open_scratch(path) as scratch:
        staging = Staging(path, scratch + "/tree", scratch)
        fill(staging)
        missing = [name for name in key_files if not os.path.exists(f"{staging.tree}/{name}")]
        if missing:
            raise Problem("bad-archive", f"what {source} offers has no {', '.join(missing)}")
        _close_to_others(staging.tree)
        earlier = store.describe(path)["note"]
        note: store.Note = {
            "source": source,
            "packages": store.build_pins(packages),
            "has_libraries": has_libraries,
            "key_files": list(key_files),
            "run": earlier["run"] if earlier else journal.get_current_run(),
        }
        notes.write(f"{staging.tree}/{store.NOTE}", "folder", note)
        ownership.add(staging.tree, ownership.walk(staging.tree))
        if os.path.lexists(path):
            _carry_over(path, staging.tree)
            os.rename(path, scratch + "/earlier")
        os.rename(staging.tree, path)
        shutil.rmtree(_get_downloads(path), ignore_errors=True)


def remove(path: str) -> None:
    """Delete what is ours in a folder, and the folder if that was all."""
    root = os.path.dirname(path)
    with _open_scratch(path):
        ownership.delete(path, [*ownership.sort(path).ours, store.NOTE])
        with contextlib.suppress(OSError):
            os.rmdir(path)
    if os.listdir(root) == [_LOCK]:
        shutil.rmtree(root)


def _carry_over(path: str, tree: str) -> None:
    """Give the new tree each file of the old that is not ours, or a copy if its place is taken."""
    saved = f"{tree}/{ownership.SAVED}/edited-{time.strftime('%Y%m%d-%H%M%S')}"
    for name in set(ownership.sort(path).others) - {store.NOTE}:
        old, new = f"{path}/{name}", f"{tree}/{name}"
        if os.path.lexists(new) and _is_same(old, new):
            continue
        parent = files.find_nearest_existing(os.path.dirname(new))
        is_inside = os.path.realpath(parent).startswith(os.path.realpath(tree))
        if os.path.lexists(new) or not (is_inside and os.path.isdir(parent)):
            new = f"{saved}/{name}"
        os.makedirs(os.path.dirname(new), exist_ok=True)
        if os.path.isdir(old) and not os.path.islink(old):
            os.mkdir(new)
        else:
            files.link_or_copy(old, new)


def _is_same(one: str, other: str) -> bool:
    if os.path.islink(one) or os.path.islink(other):
        return files.read_link(one) == files.read_link(other)
    return (os.path.isdir(one) and os.path.isdir(other)) or filecmp.cmp(one, other, shallow=False)


def _close_to_others(tree: str) -> None:
    """Let only the owner write. conda's packages come with files that their group may write."""
    for folder, _, names in os.walk(tree):
        for path in (folder, *(f"{folder}/{name}" for name in names)):
            mode = os.lstat(path).st_mode
            if mode & 0o022 and not stat.S_ISLNK(mode):
                os.chmod(path, stat.S_IMODE(mode) & ~0o022)


@contextlib.contextmanager
def _open_scratch(path: str) -> Iterator[str]:
    """Yield an empty folder beside `path`, under a lock: a cluster's hosts share one home."""
    root, name = os.path.split(path)
    scratch = f"{root}/.{name}.partial"
    umask = os.umask(0o022)  # Every user runs the system's compiler.
    try:
        os.makedirs(root, exist_ok=True)
        with path_lock.hold(f"{root}/{_LOCK}"):
            _clear(scratch, path)
            os.mkdir(scratch, 0o700)
            try:
                yield scratch
            finally:
                _clear(scratch, path)
    finally:
        os.umask(umask)


def _clear(scratch: str, path: str) -> None:
    """Delete the scratch folder. Between the two renames, it has all the user's files."""
    if os.path.lexists(scratch + "/earlier") and not os.path.lexists(path):
        os.rename(scratch + "/earlier", path)
    shutil.rmtree(scratch, ignore_errors=True)


def _get_downloads(path: str) -> str:
    root, name = os.path.split(path)
    return f"{root}/.{name}.downloads"

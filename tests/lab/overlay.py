"""Overlay file systems for hosts, in a folder that lasts for one test run."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from pathlib import Path

from tests.lab import cache

# pytest's workers and Molecule find the run's folder by this variable.
VARIABLE = "LAB_RUN_FOLDER"
_RUNS = cache.ROOT / "runs"


def find_run_folder():
    """Return the folder of this test run, or None outside one."""
    return Path(os.environ[VARIABLE]) if VARIABLE in os.environ else None


@contextlib.contextmanager
def new_run():
    """Give this process and its children a folder, and delete those that killed runs have left."""
    _RUNS.mkdir(parents=True, exist_ok=True)
    with cache.locked(cache.ROOT / "lock-runs"):
        for folder in _RUNS.iterdir():
            with open(folder / "alive", "w") as alive, contextlib.suppress(BlockingIOError):
                fcntl.flock(alive, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _delete_run(folder)
        folder = Path(tempfile.mkdtemp(dir=_RUNS))
        alive = open(folder / "alive", "w")  # noqa: SIM115
        fcntl.flock(alive, fcntl.LOCK_EX)
    os.environ[VARIABLE] = str(folder)
    try:
        yield
    finally:
        with cache.locked(cache.ROOT / "lock-runs"), alive:
            _delete_run(folder)
        del os.environ[VARIABLE]


def _delete_run(folder):
    for host in folder.glob("hosts/*"):
        cache.run("podman", "rm", "--force", "--ignore", "--time", "0", host.name)
        _unmount(host / "root")
    shutil.rmtree(folder)


def mount(name, layers):
    """Return a root file system for the host `name`. The first of `layers` is the topmost."""
    folder = find_run_folder() / "hosts" / name
    for part in ("root", "upper", "work"):
        (folder / part).mkdir(parents=True)
        (folder / part).chmod(0o755)
    options = [
        "lowerdir=" + ":".join(map(str, layers)),
        f"upperdir={folder}/upper,workdir={folder}/work",
        "redirect_dir=on",  # Or a folder from a lower layer cannot be renamed.
        "metacopy=on",  # Or a hard link to a file from a lower layer copies it.
        "volatile",  # Nothing here has to outlast a crash, so fsync does nothing.
    ]
    cache.run("mount", "-t", "overlay", "-o", ",".join(options), "overlay", folder / "root")
    return folder / "root"


def remove(name, save_as=None):
    """Remove the overlay of the host `name`, if it has one. Its changes may move to `save_as`."""
    run = find_run_folder()
    if run and (folder := run / "hosts" / name).exists():
        _unmount(folder / "root")
        if save_as:
            (folder / "upper").rename(save_as)
        shutil.rmtree(folder)


def _unmount(root):
    if root.is_mount():
        cache.run("umount", "--lazy", root)

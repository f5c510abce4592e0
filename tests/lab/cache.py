"""Build each of the lab's folders once, also when several test processes ask at a time."""

import contextlib
import fcntl
import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

LAB = Path(__file__).resolve().parent
CHECKOUT = LAB.parents[1]
ROOT = Path("/var/cache/wslcuda-lab")


@contextlib.contextmanager
def locked(path):
    with open(path, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def temporary_folder():
    """Yield a folder on the cache's disk, since /tmp may be too small or held in memory."""
    ROOT.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=ROOT) as name:
        yield Path(name)


def cached(name, build, *recipes):
    """Return the folder that `build` fills. A change to a file in `recipes` builds a new one."""
    paths = [
        path for recipe in recipes for path in (Path(recipe), *sorted(Path(recipe).rglob("*")))
    ]
    content = b"".join(
        path.read_bytes() for path in paths if path.is_file() and "__pycache__" not in str(path)
    )
    folder = ROOT / f"{name}.{hashlib.sha256(content).hexdigest()[:10]}"
    if folder.exists():
        return folder
    ROOT.mkdir(parents=True, exist_ok=True)
    with locked(ROOT / f"lock-{name}"):
        if not folder.exists():
            for outdated in ROOT.glob(f"{name}.*"):
                shutil.rmtree(outdated)
            partial = ROOT / f"{name}.partial"
            partial.mkdir(mode=0o755)
            build(partial)
            partial.rename(folder)
    return folder


def run(*argv, **options):
    """Return the output of a command that must succeed."""
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    done = subprocess.run([str(word) for word in argv], capture_output=True, text=True, **options)
    if done.returncode != 0:
        raise RuntimeError(
            f"{argv} ended with {done.returncode}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
        )
    return done.stdout

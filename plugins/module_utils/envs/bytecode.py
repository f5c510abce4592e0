"""Spare an environment's first import the compiling, which is most of its time.

Bytecode is compiled while the large wheels download, kept by wheel and Python, and linked into the
next environment. Python holds each file against its source's size and time, and replaces it by a
rename. So an edit takes effect, and in that one environment.
"""

import contextlib
import os
import subprocess
from typing import Iterator, List, Tuple

from ..base import distributions, files, layout, system

_CACHE = "__pycache__"
_MOST_WORKERS = 4
# It runs no package's code. What is nearest a package's top is likeliest to be imported.
_WORKER = """
import compileall, os, select, sys, warnings
os.nice(19)
warnings.simplefilter("ignore")
site, number, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
paths = []
for folder, inner, names in os.walk(site):
    inner[:] = [name for name in inner if name not in ("tests", "test", "testing", "benchmarks")]
    paths += [os.path.join(folder, name) for name in names if name.endswith(".py")]
paths.sort(key=lambda path: (path.count("/") - 2 * path.startswith(site + "/torch/"), path))
for path in paths[number::count]:
    if select.select([0], [], [], 0)[0]:
        break
    compileall.compile_file(path, quiet=2)
"""


def get_root(home: str) -> str:
    return system.get_cache(home) + "/bytecode"


@contextlib.contextmanager
def compiling(venv: str, python: str, home: str) -> Iterator[None]:
    """Compile what was not kept, in the processors' spare time, until the block ends."""
    restore(venv, home)
    count = min(os.cpu_count() or 1, _MOST_WORKERS) if os.name == "posix" else 0
    argv = [
        layout.get_python(venv),
        "-ISc",
        _WORKER,
        f"{venv}/{layout.get_site_packages(venv, python)}",
    ]
    with contextlib.ExitStack() as workers:  # Each stops once its input is closed, also by a kill.
        for number in range(count):
            worker = subprocess.Popen(
                [*argv, str(number), str(count)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            workers.enter_context(worker)
        yield


def restore(venv: str, home: str) -> None:
    """Give each package what was kept of its very wheel."""
    for site, kept, folders in _list_packages(venv, home):
        for folder in folders if os.path.isdir(kept) else ():
            _link_all(f"{kept}/{folder}", f"{site}/{folder}", replaces=False)


def keep(venv: str, home: str) -> None:
    for site, kept, folders in _list_packages(venv, home):
        for folder in folders:
            _link_all(f"{site}/{folder}", f"{kept}/{folder}", replaces=True)


def _list_packages(venv: str, home: str) -> Iterator[Tuple[str, str, List[str]]]:
    """Yield each package's site-packages, its place in the cache, and its folders of bytecode."""
    for package in distributions.list_installed(venv).values() if os.name == "posix" else ():
        record = files.read_text(f"{venv}/{package.folder}/RECORD") or ""
        rows = sorted(
            row for row in record.splitlines() if ".py,sha256=" in row and row[0] not in './"'
        )
        key = files.hash_bytes(files.encode("\n".join([package.folder, *rows])))[:32]
        # The top's own is shared with other packages.
        folders = {os.path.dirname(row.partition(",")[0]) for row in rows} - {""}
        listed = [f"{folder}/{_CACHE}" for folder in folders if ".." not in folder]
        yield f"{venv}/{os.path.dirname(package.folder)}", f"{get_root(home)}/{key}", listed


def _link_all(source: str, target: str, replaces: bool) -> None:
    with contextlib.suppress(OSError):  # Then Python compiles them, as it would have.
        entries = [entry for entry in os.scandir(source) if entry.name.endswith(".pyc")]
        os.makedirs(target, exist_ok=True)
        there = {entry.name: entry.inode() for entry in os.scandir(target)}
        for entry in entries:
            if replaces and there.get(entry.name, entry.inode()) != entry.inode():
                os.unlink(f"{target}/{entry.name}")
            elif entry.name in there:
                continue
            os.link(entry.path, f"{target}/{entry.name}")

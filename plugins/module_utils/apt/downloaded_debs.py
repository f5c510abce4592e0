"""Record the debs that wslcuda has had apt download, in an archive that has other people's too."""

import contextlib
import glob
import os
from typing import Dict, Iterator, List

from ..base import notes

ARCHIVES = "/var/cache/apt/archives"
_NOTE = "/var/lib/wslcuda/debs.json"


@contextlib.contextmanager
def recording() -> Iterator[None]:
    before = _scan()
    try:
        yield
    finally:
        now = _scan()
        new = set(now) - set(before)
        if new:
            notes.write(_NOTE, "debs", {path: now[path] for path in sorted({*list_ours(), *new})})


def list_ours() -> List[str]:
    """List those that are still the very files. apt has checked their content."""
    recorded, now = notes.read(_NOTE, "debs"), _scan()
    return [path for path in now if isinstance(recorded, dict) and recorded.get(path) == now[path]]


def _scan() -> Dict[str, List[int]]:
    found = {}
    for path in sorted(glob.glob(ARCHIVES + "/*.deb")):
        with contextlib.suppress(OSError):
            status = os.lstat(path)
            found[path] = [status.st_size, status.st_ino]
    return found

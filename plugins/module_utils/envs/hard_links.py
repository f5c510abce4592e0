"""Keep an edit in one environment from showing up in uv's cache, and so in every other."""

import os
import re
import stat
from typing import Iterable

from ..base import files, layout

# Nobody edits these in place, and they are nearly all of torch's bytes.
COMPILED = re.compile(r"\.(so(\.[\d.]+)?|a|dll|pyd|lib|dylib)$")
_LARGE_BYTES = 8 << 20


def unshare(venv: str, paths: Iterable[str]) -> None:
    """Put a copy in place of each hard link. Compiled and large files become read-only instead.

    uv links only where the file system cannot clone. A link mode that the user has chosen stands.
    """
    if os.environ.get("UV_LINK_MODE"):
        return
    for path in (layout.to_extended_path(f"{venv}/{name}") for name in paths):
        status = os.lstat(path) if os.path.lexists(path) else None
        if not (status and stat.S_ISREG(status.st_mode) and status.st_nlink > 1):
            continue
        if status.st_size < _LARGE_BYTES and not COMPILED.search(path):
            files.replace_with_copy(path, path)
        elif os.name == "posix" and status.st_mode & 0o222:  # Windows could then not delete it.
            os.chmod(path, stat.S_IMODE(status.st_mode) & ~0o222)

"""Find the installed files that somebody has edited, and keep an edit in its own environment."""

import base64
import os
import re
import stat
from typing import Dict, Iterable, List, Optional, Set

from ..base import background, files, layout
from ..base.distributions import Distribution

# Nobody edits these in place, and they are nearly all of torch's bytes.
_COMPILED = re.compile(r"\.(so(\.[\d.]+)?|a|dll|pyd|lib|dylib)$")
_LARGE_BYTES = 8 << 20


def find(packages: Iterable[Distribution], installed_at: Optional[float] = None) -> List[str]:
    """List the files that differ from their RECORD. One without a hash is told by its time."""
    hashes: Dict[str, Set[str]] = {}  # Two wheels may bring one file, as OpenCV's do.
    locations = {}
    for package in packages:
        for path, noted in package.read_hashes().items():
            if "__pycache__" not in path and path != package.folder + "/RECORD":
                algorithm, _, value = noted.partition("=")
                accepted = hashes.setdefault(path, set())
                if algorithm == "sha256":
                    accepted.add(value.rstrip("="))
                locations[path] = layout.to_extended_path(f"{package.root}/{path}")

    def is_edited(path: str) -> bool:
        if not os.path.isfile(locations[path]):
            return False
        is_later = installed_at is not None and os.lstat(locations[path]).st_mtime > installed_at
        # torch up to 1.12 came with a wrong hash of its METADATA, and once of a library.
        is_doubtful = ".dist-info/" in path or bool(_COMPILED.search(path))
        if not hashes[path] or (is_doubtful and not is_later):
            return is_later
        digest = files.hash_file(locations[path]) or ""
        encoded = base64.urlsafe_b64encode(bytes.fromhex(digest)).decode().rstrip("=")
        return not hashes[path] & {encoded, digest}  # Some build tools write it in hex.

    listed = sorted(locations)
    return [
        path
        for path, verdict in zip(listed, background.map_in_threads(is_edited, listed))
        if verdict
    ]


def hash_new_environment(venv: str) -> Dict[str, Optional[str]]:
    """Return the digest of each file of a new environment. No RECORD lists those."""
    paths = (os.path.join(folder, name) for folder, _, names in os.walk(venv) for name in names)
    return {
        layout.to_slashes(os.path.relpath(path, venv)): files.hash_file(path)
        for path in paths
        if not os.path.islink(path)
    }


def unshare(venv: str, paths: Iterable[str]) -> None:
    """Put a copy in place of each hard link into uv's cache, but for compiled and large files.

    uv links only where the file system cannot clone. A link mode that the user has chosen stands.
    """
    if os.environ.get("UV_LINK_MODE"):
        return
    for path in (layout.to_extended_path(f"{venv}/{name}") for name in paths):
        if _COMPILED.search(path) or not os.path.lexists(path):
            continue
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode) and status.st_nlink > 1 and status.st_size < _LARGE_BYTES:
            files.replace_with_copy(path, path)

"""conda-forge's Python 3.10, packed as uv expects a download to be."""

import hashlib
import json
import tarfile
import tempfile

from tests.lab import cache, conda


def folder():
    return cache.cached("python", _build, __file__)


def _build(root):
    with tempfile.TemporaryDirectory() as scratch:
        version = conda.install("python=3.10", f"{scratch}/python", f"{scratch}/cache")
        with tarfile.open(root / "python.tar.gz", "w:gz", compresslevel=1) as archive:
            archive.add(
                f"{scratch}/python",
                "python",
                filter=lambda each: (
                    None if each.name.endswith(("terminfo", "conda-meta")) else each
                ),
            )
    entry = {
        "name": "cpython",
        "arch": {"family": "x86_64", "variant": None},
        "os": "linux",
        "libc": "gnu",
        **dict(zip(("major", "minor", "patch"), map(int, version.split(".")), strict=True)),
        "prerelease": "",
        "url": "@SERVER@/python/python.tar.gz",
        "sha256": hashlib.sha256((root / "python.tar.gz").read_bytes()).hexdigest(),
        "variant": None,
    }
    (root / "downloads.json").write_text(json.dumps({f"cpython-{version}-linux-x86_64-gnu": entry}))

"""conda-forge's Pythons, packed as uv expects its downloads to be."""

import hashlib
import json
import tarfile
import tempfile

from tests.lab import cache, conda


def folder():
    return cache.cached("python", _build, __file__)


def folder_of_all():
    """For /lab/pythons: each that uv would download for a real project."""

    def build(root):
        downloads = {}
        for minor in range(8, 14):
            downloads |= _pack(f"3.{minor}", root / f"3.{minor}.tar.gz", "pythons")
        (root / "downloads.json").write_text(json.dumps(downloads))

    return cache.cached("pythons", build, __file__)


def _build(root):
    (root / "downloads.json").write_text(
        json.dumps(_pack("3.10", root / "python.tar.gz", "python"))
    )


def _pack(series, path, served_from):
    with tempfile.TemporaryDirectory() as scratch:
        version = conda.install(f"python={series}", f"{scratch}/python", f"{scratch}/cache")
        with tarfile.open(path, "w:gz", compresslevel=1) as archive:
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
        "url": f"@SERVER@/{served_from}/{path.name}",
        "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
        "variant": None,
    }
    return {f"cpython-{version}-linux-x86_64-gnu": entry}

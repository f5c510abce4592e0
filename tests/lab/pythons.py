"""conda-forge's Python 3.10, packed as uv expects a download to be."""

import asyncio
import hashlib
import json
import tarfile
import tempfile

from tests.lab import cache


def folder():
    return cache.cached("python", _build, __file__)


async def _install(prefix, scratch):
    import rattler

    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], ["python=3.10"], virtual_packages=system)
    await rattler.install(records, prefix, cache_dir=scratch, show_progress=False)
    return next(str(each.version) for each in records if each.name.normalized == "python")


def _build(root):
    with tempfile.TemporaryDirectory() as scratch:
        version = asyncio.run(_install(f"{scratch}/python", f"{scratch}/cache"))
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

"""Programs from conda-forge."""

import asyncio
import hashlib
import io
import json
import re
import tarfile
import tempfile

from tests.lab import cache


def install(spec, prefix, scratch, *others, platform=None):
    """The version that `spec`, such as python=3.10, came to."""
    import rattler

    async def solve_and_install():
        system = [] if platform else rattler.VirtualPackage.detect()
        platforms = platform and [platform, "noarch"]
        records = await rattler.solve(
            ["conda-forge"], [spec, *others], platforms=platforms, virtual_packages=system
        )
        target = platform and rattler.Platform(platform)
        await rattler.install(
            records, prefix, cache_dir=scratch, platform=target, show_progress=False
        )
        return records

    name = re.split("[ =<>]", spec)[0]
    return next(
        str(r.version) for r in asyncio.run(solve_and_install()) if r.name.normalized == name
    )


def folder(spec, platform=None):
    """Its prefix, to mount or copy into a host."""

    def build(root):
        with tempfile.TemporaryDirectory() as scratch:
            install(spec, root, scratch, platform=platform)

    return cache.cached(f"conda-{spec.replace('=', '-')}-{platform or 'here'}", build, __file__)


def write_channel(root, programs):
    """Write a channel with a package for each name and version, which holds one script."""
    records = {}
    for subdir in ("noarch", "linux-64"):
        (root / subdir).mkdir(parents=True)
    for name, version in programs.items():
        about = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": []}
        texts = {
            "info/index.json": json.dumps(about | {"subdir": "linux-64"}),
            "info/files": f"bin/{name}\n",
            f"bin/{name}": f"#!/bin/sh\necho {name} {version}\n",
        }
        path = root / f"linux-64/{name}-{version}-0.tar.bz2"
        with tarfile.open(path, "w:bz2") as archive:
            for member, text in texts.items():
                info = tarfile.TarInfo(member)
                info.size, info.mode = len(text), 0o755
                archive.addfile(info, io.BytesIO(text.encode()))
        content = path.read_bytes()
        digest = hashlib.sha256(content).hexdigest()
        records[path.name] = about | {"subdir": "linux-64", "sha256": digest, "size": len(content)}
    for subdir, packages in (("noarch", {}), ("linux-64", records)):
        listing = {"info": {"subdir": subdir}, "packages": packages}
        (root / subdir / "repodata.json").write_text(json.dumps(listing))
    return root

"""Programs from conda-forge."""

import asyncio
import re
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

"""Programs from conda-forge."""

import asyncio


def install(spec, prefix, scratch, *others):
    """The version that `spec`, such as python=3.10, came to."""
    import rattler

    async def solve_and_install():
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [spec, *others], virtual_packages=system)
        await rattler.install(records, prefix, cache_dir=scratch, show_progress=False)
        return records

    name = spec.partition("=")[0]
    return next(
        str(r.version) for r in asyncio.run(solve_and_install()) if r.name.normalized == name
    )

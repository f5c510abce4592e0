"""conda-forge's real torch for the CPU, in an old release and a current one."""

import shutil
import tempfile

from tests.lab import cache, conda

SPECS = {
    "1.13.1": ("pytorch ==1.13.1 cpu*", "torchvision ==0.14.1 cpu*", "python=3.10", "numpy<2"),
    "current": ("pytorch >=2.12 cpu_generic*", "torchvision * cpu*"),
}


def python(release):
    name = "cpu-torch-" + release.replace(".", "-")
    # Not in the cached folder, which is renamed: conda writes its prefix into torch's files.
    prefix = cache.ROOT / f"prefix-of-{name}"

    def build(_):
        shutil.rmtree(prefix, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=cache.ROOT) as scratch:
            first, *others = SPECS[release]
            conda.install(first, prefix, scratch, *others)

    cache.cached(name, build, __file__)
    return prefix / "bin/python"

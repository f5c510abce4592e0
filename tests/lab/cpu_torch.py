"""conda-forge's real torch for the CPU, in an old release and a current one."""

import tempfile

from tests.lab import cache, conda

SPECS = {
    "1.13.1": ("pytorch=1.13.1=cpu*", "torchvision=0.14.1=cpu*", "python=3.10", "numpy<2"),
    "current": ("pytorch>=2.12=cpu_generic*", "torchvision=*=cpu*"),
}


def python(release):
    def build(root):
        with tempfile.TemporaryDirectory(dir=cache.ROOT) as scratch:
            first, *others = SPECS[release]
            conda.install(first, root, scratch, *others)

    return cache.cached(f"cpu-torch-{release.replace('.', '-')}", build, __file__) / "bin/python"

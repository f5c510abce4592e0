"""The lab's CUDA 11.7 repository, with real libraries in it for a real toolkit's weight."""

import re
import tempfile
import zipfile
from pathlib import Path

from benchmarks import indexes
from tests.lab import cache, cuda_packages, cuda_repository, signing

# A real toolkit has three parts of like size: the libraries, their static twins, and the profilers.
_HEAVY = ("libcublas-11-7", "libcublas-dev-11-7", "cuda-nsight-systems-11-7")
_LIBRARY = re.compile(r"torch/lib/lib(cublas|cufft|curand|cusolver|cusparse|nvrtc)")


def folder() -> Path:
    """Return a folder that has wsl-ubuntu/."""

    def build(root: Path) -> None:
        [wheel] = indexes.folder().glob("whl/cu117/torch-*.whl")
        with tempfile.TemporaryDirectory(dir=cache.ROOT) as name, zipfile.ZipFile(wheel) as archive:
            archive.extractall(name, [path for path in archive.namelist() if _LIBRARY.match(path)])
            packages = list(cuda_packages.toolkit("11.7", native=False))
            for package in packages:
                if package.name in _HEAVY:
                    place = f"usr/local/cuda-11.7/share/{package.name}"
                    package.files = {place: Path(name, "torch/lib")}
                    package.compression = "zstd"
            cuda_repository.publish(root / "wsl-ubuntu/x86_64", packages, "sha1")

    recipes = (__file__, cuda_packages.__file__, cuda_repository.__file__, signing.folder())
    return Path(cache.cached("bench-toolkit", build, *recipes))

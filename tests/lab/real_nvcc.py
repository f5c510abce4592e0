"""A repository whose CUDA 11.8 has a real nvcc: Debian's, unpacked into NVIDIA's layout."""

import tempfile
from pathlib import Path

from tests.lab import cache, cuda_packages, cuda_repository, signing
from tests.lab.host import Host

# NVIDIA's own settings, less what only its other platforms use.
_PROFILE = """\
TOP = $(_HERE_)/..
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
LD_LIBRARY_PATH += $(TOP)/lib64:
PATH += $(TOP)/nvvm/bin:$(_HERE_):
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64"
"""
_UNPACK = """
apt-get -qq update
mkdir -p /tmp/debs /tmp/cuda/{bin,lib64,nvvm/bin}; cd /tmp/debs
apt-get -qq download nvidia-cuda-{toolkit,dev} libcudart11.0 lib{cu++,cub,thrust}-dev
for deb in *.deb; do
    dpkg-deb --fsys-tarfile $deb | tar -x --exclude 'libcu[bfrs]*.a' --exclude 'libn*.a'
done
own=usr/lib/nvidia-cuda-toolkit
cp -rL $own/bin/{nvcc,crt} usr/bin/{bin2c,cudafe++,fatbinary,nvlink,ptxas} /tmp/cuda/bin
cp -L $own/bin/cicc /tmp/cuda/nvvm/bin
cp -rL $own/libdevice /tmp/cuda/nvvm
cp -r usr/include /tmp/cuda
cp -P usr/lib/x86_64-linux-gnu/lib{cudart*,cudadevrt.a} /tmp/cuda/lib64
"""


def repository(key="sha1"):
    """Debian 13 takes only the key "modern", as a mirror that has signed anew has it."""

    def build(root):
        with Host.start() as host, tempfile.TemporaryDirectory() as scratch:
            host.root(_UNPACK)
            host.write("/tmp/cuda/bin/nvcc.profile", _PROFILE)
            cache.run("podman", "cp", f"{host.name}:/tmp/cuda", scratch)
            packages = {each.name: each for each in cuda_packages.toolkit("11.8", native=False)}
            packages["cuda-nvcc-11-8"].files = {"usr/local/cuda-11.8": Path(scratch, "cuda")}
            packages["cuda-cudart-dev-11-8"].files = {}
            folder, names = root / "wsl-ubuntu" / "x86_64", cuda_repository.KEY_FILES
            cuda_repository.publish(folder, packages.values(), key)
            (folder / names[key]).rename(folder / names["sha1"])

    return cache.cached(
        "real-nvcc-" + key,
        build,
        __file__,
        cuda_packages.__file__,
        cuda_repository.__file__,
        signing.folder(),
    )

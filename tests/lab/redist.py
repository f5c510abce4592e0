"""A stand-in for NVIDIA's redistributable archives.

The manifest's fields and the archives' names are those of the real redistrib_11.7.1.json.
"""

import hashlib
import io
import json
import random
import shutil
import tarfile

from tests.lab import cache, cuda_packages, cuda_repository

SERIES = ("11.7", "12.4")


def folder():
    """Return a folder for /lab/cuda, with the archives in place of the apt repositories."""

    def build(root):
        for series in SERIES:
            publish(root / "redist", f"{series}.1", list_parts(series))

    return cache.cached("redist", build, __file__, cache.LAB / "stand_ins/nvcc")


def beside_the_repositories():
    def build(root):
        for source in (cuda_repository.folder(), folder()):
            shutil.copytree(source, root, symlinks=True, dirs_exist_ok=True)

    return cache.cached("redist-and-repositories", build, cuda_repository.folder(), folder())


def list_parts(series):
    """Return each part's files. A text that begins with -> is a link."""
    gcc, target = cuda_packages.SERIES[series]
    nvcc = (cache.LAB / "stand_ins/nvcc").read_text().replace("@SERIES@", series)
    nvcc = nvcc.replace("@GCC@", str(gcc)).replace("@TARGET@", str(target))
    return {
        "cuda_nvcc": {"bin/nvcc": nvcc, "bin/ptxas": "#!/bin/sh\n", "nvvm/bin/cicc": "#!/bin/sh\n"},
        "cuda_cudart": {
            "include/cuda_runtime.h": "/* stand-in */\n",
            "lib/libcudart.so": "->libcudart.so.11.0",
            "lib/libcudart.so.11.0": "stand-in\n",
            "lib/libcudart_static.a": "stand-in\n",
        },
        "libcublas": {
            "lib/libcublas.so": random.Random(0).randbytes(2 << 20).hex(),
            "lib/libcublas_static.a": "stand-in\n",
        },
        "cuda_gdb": {"bin/cuda-gdb": "#!/bin/sh\n"},
    }


def publish(root, release, parts):
    manifest = {"release_date": "2022-08-03"}
    for name, files in parts.items():
        stem = f"{name}-linux-x86_64-{release}-archive"
        path = root / name / "linux-x86_64" / f"{stem}.tar.xz"
        write_archive(path, {f"{stem}/{file}": text for file, text in files.items()})
        entry = {
            "relative_path": str(path.relative_to(root)),
            "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
            "size": str(path.stat().st_size),
        }
        manifest[name] = {"name": name, "version": release, "linux-x86_64": entry}
    (root / f"redistrib_{release}.json").write_text(json.dumps(manifest))


def write_archive(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:xz", preset=0) as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            if text.startswith(("->", "=>")):
                member.type = tarfile.SYMTYPE if text[0] == "-" else tarfile.LNKTYPE
                member.linkname = text[2:]
                archive.addfile(member)
            else:
                member.size, member.mode = len(text), 0o755 if text.startswith("#!") else 0o644
                archive.addfile(member, io.BytesIO(text.encode()))

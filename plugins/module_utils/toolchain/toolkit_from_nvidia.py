"""Make a toolkit of NVIDIA's redistributable archives."""

import json
import os
import platform
import re
from typing import List, Optional

from ..base.problem import Problem
from ..net import http_client, network
from ..nvidia import repository
from . import staging, store, tar_archive
from .staging import Staging
from .store import Package, Pins

SOURCE = "nvidia"
_NEEDED = ("cuda_nvcc", "cuda_cudart")
# Each series has some of these. torch's headers include those of the last three.
_OPTIONAL = (
    "cccl",
    "cuda_cccl",
    "cuda_thrust",
    "cuda_crt",
    "cuda_culibos",
    "cuda_cuobjdump",
    "cuda_nvrtc",
    "cuda_nvtx",
    "libnvvm",
    "libnvjitlink",
    "libcurand",
    "libcublas",
    "libcusparse",
    "libcusolver",
)
_NEWEST_PATCH = 4
_MAX_MANIFEST_BYTES = 4 << 20
# They are most of each library's archive, and nvcc itself needs only cudart's.
_STATIC_LIBRARY = re.compile(r".*/lib(?!cudart|nvptxcompiler)\w+_static\w*\.a")


def get_url(mirror: Optional[str]) -> str:
    """Return the folder of the archives, which lies beside that of the apt repositories."""
    return re.sub("/repos$", "", mirror or repository.DEFAULT_MIRROR) + "/redist"


def resolve(series: str, mirror: Optional[str], pins: Pins) -> List[Package]:
    """Return the parts of the series' newest release, or of the one that `pins` are from."""
    base, packages = get_url(mirror), []
    for patch in range(_NEWEST_PATCH, -1, -1):
        url = f"{base}/redistrib_{series}.{patch}.json"
        manifest = _fetch_manifest(url)
        if manifest is not None:
            packages = parse_manifest(manifest, url)
            packages = [each for each in packages if not pins or each["name"] in pins]
            if not pins or store.build_pins(packages) == pins:
                return packages
    staging.require_pinned(packages, pins)
    evidence = [f"There is no {base}/redistrib_{series}.N.json."]
    raise Problem("no-such-cuda-toolkit", f"NVIDIA has no archives of CUDA {series}", evidence)


def parse_manifest(manifest: bytes, url: str) -> List[Package]:
    key = "linux-sbsa" if platform.machine() == "aarch64" else "linux-x86_64"
    try:
        parts = json.loads(manifest.decode())
        # Before 11.8, cuda_profiler_api.h comes with the profiler.
        profiler = "cuda_profiler_api" if "cuda_profiler_api" in parts else "cuda_nvprof"
        packages: List[Package] = [
            {
                "name": name,
                "version": parts[name]["version"],
                "sha256": [parts[name][key]["sha256"]],
                "url": f"{url.rpartition('/')[0]}/{parts[name][key]['relative_path']}",
                "size": int(parts[name][key]["size"]),
            }
            for name in (*_NEEDED, *_OPTIONAL, profiler)
            if key in parts.get(name, {})
        ]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise Problem("bad-archive", f"{url} is no list of NVIDIA's archives") from None
    for file in (str(package["url"]) for package in packages):
        if "/../" in file or not re.fullmatch(r"\S+/\w[\w.-]*\.tar\.xz", file):
            raise Problem("bad-archive", f"{url} names a file outside its folder")
    missing = set(_NEEDED) - {package["name"] for package in packages}
    if missing:
        raise Problem(
            "no-such-cuda-toolkit", f"{url} has no {', '.join(sorted(missing))} for {key}"
        )
    return packages


def unpack(packages: List[Package], staged: Staging) -> None:
    archives = staged.download(packages)
    os.mkdir(staged.tree)
    for archive in archives:
        tar_archive.unpack(archive, staged.tree, lambda name: not _STATIC_LIBRARY.fullmatch(name))
    if not os.path.lexists(staged.tree + "/lib64"):
        os.symlink("lib", staged.tree + "/lib64")


def _fetch_manifest(url: str) -> Optional[bytes]:
    try:
        return http_client.fetch(network.get_active(), url, _MAX_MANIFEST_BYTES).body
    except http_client.FAILURES as error:
        if http_client.is_absent(error):
            return None
        hint = "Check the network, or name a mirror with --cuda-mirror."
        raise http_client.explain_failure(
            "NVIDIA's archives cannot be read", url, error, hint
        ) from None

"""Find the packages that use the GPU beside torch, and the CUDA libraries that they link."""

import glob
import os
import posixpath
import re
from typing import Dict, List

from ..base import distributions, files, shell, system
from ..base.distributions import Distribution
from ..base.typed import TypedDict
from ..nvidia import cudnn_links

# It opens cuBLAS by name, and looks in its own folder first.
LINKED = ("ctranslate2",)
_NEIGHBOUR = re.compile(
    r"onnxruntime-gpu|ctranslate2|cupy-cuda\d+x|jax-cuda\d+-plugin|tensorflow|llama-cpp-python"
)
_LINKS_CUDA = re.compile(r"/lib(onnxruntime_providers_cuda|ggml[\w-]*|llama)\.so$")
_OF_CUDA = re.compile(r"libcu(?:dart|blas|blasLt|fft|rand|solver|sparse|dnn)\.so\.[\d.]+")


class Neighbour(TypedDict):
    version: str
    needed: List[str]  # Empty where only its version tells.
    lacks_links: bool


def observe(prefix: str) -> Dict[str, Neighbour]:
    return {
        name: {
            "version": package.version,
            "needed": _list_needed(name, package),
            "lacks_links": name in LINKED and bool(find_missing_links(prefix)),
        }
        for name, package in distributions.list_installed(prefix).items()
        if _NEIGHBOUR.fullmatch(name)
    }


def list_system_libraries(prefix: str) -> List[str]:
    """List CUDA's libraries that the loader finds by itself, a conda environment's among them."""
    cached = shell.run(["/sbin/ldconfig", "-p"]).out
    own = " ".join(glob.glob(glob.escape(prefix) + "/lib/libcu*"))
    return sorted(set(_OF_CUDA.findall(f"{cached} {own}")))


def find_missing_links(root: str) -> Dict[str, str]:
    """Return the target of each lacking link to a wheel's cuBLAS, by its path from `root`."""
    links = {}
    pattern = glob.escape(root) + "/lib/python3*/site-packages/ctranslate2.libs"
    for folder in glob.glob(pattern) if system.IS_LINUX else ():
        for path in sorted(
            glob.glob(glob.escape(folder) + "/../nvidia/cublas/lib/libcublas*.so.*")
        ):
            link = f"{folder}/{os.path.basename(path)}"
            if not os.path.exists(link):
                links[os.path.relpath(link, root)] = path[len(folder) + 1 :]
    return links


def create_links(root: str) -> None:
    for path, target in find_missing_links(root).items():
        files.link(f"{root}/{path}", target)
        folder = posixpath.dirname(path)
        for own in glob.glob(f"{glob.escape(root)}/{glob.escape(folder)}/libctranslate2*")[:1]:
            cudnn_links.add_to_record(root, path, f"{folder}/{os.path.basename(own)}")


def _list_needed(name: str, package: Distribution) -> List[str]:
    if name == "tensorflow":
        site = f"{package.root}/{os.path.dirname(package.folder)}"
        info = files.read_text(site + "/tensorflow/python/platform/build_info.py") or ""
        stems = {"cuda": "libcublas", "cudnn": "libcudnn"}
        found = re.findall(r"'(cuda|cudnn)_version'\W+(\d+)", info)
        return [f"{stems[kind]}.so.{major}" for kind, major in found]
    from ..addons import libraries  # Every probe loads this file, and few have a neighbour.

    paths = sorted(filter(_LINKS_CUDA.search, package.list_paths()))
    read = (libraries.read(f"{package.root}/{path}", with_kernels=False) for path in paths)
    needed = (file for library in read if library for file in library.needed)
    return list(dict.fromkeys(filter(_OF_CUDA.fullmatch, needed)))

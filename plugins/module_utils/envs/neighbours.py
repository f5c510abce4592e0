"""Find the packages that use the GPU beside torch, and the CUDA libraries that they link."""

import glob
import itertools
import os
import re
from typing import Dict, Iterator, List, Tuple

from ..base import distributions, files, shell, system
from ..base.distributions import Distribution
from ..base.typed import TypedDict
from ..nvidia import cudnn_links

# It opens cuBLAS by name, and looks in its own folder first.
LINKED = ("ctranslate2",)
# Each folder whose library looks beside itself for CUDA's, with that library and what it needs.
_LINKS = (
    ("ctranslate2.libs", "libctranslate2*", ("cublas",)),
    ("llama_cpp/lib", "libggml-cuda.so*", ("cublas", "cudart")),
)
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


def _list_missing_links(root: str) -> Iterator[Tuple[str, str, str]]:
    """Yield each link, its target, and the library that needs it."""
    sites = glob.glob(glob.escape(root) + "/lib/python3*/site-packages") if system.IS_LINUX else []
    for site, (folder, pattern, names) in itertools.product(map(glob.escape, sites), _LINKS):
        for own, name in itertools.product(glob.glob(f"{site}/{folder}/{pattern}")[:1], names):
            for path in sorted(glob.glob(f"{site}/nvidia/*/lib/lib{name}*.so.*")):
                link = f"{os.path.dirname(own)}/{os.path.basename(path)}"
                if not os.path.exists(link):
                    target = os.path.relpath(path, os.path.dirname(own))
                    yield os.path.relpath(link, root), target, os.path.relpath(own, root)


def find_missing_links(root: str) -> List[str]:
    """List the links to the wheels' CUDA libraries that are lacking, by their paths from `root`."""
    return [link for link, _, _ in _list_missing_links(root)]


def create_links(root: str) -> None:
    for link, target, own in _list_missing_links(root):
        files.link(f"{root}/{link}", target)
        cudnn_links.add_to_record(root, link, own)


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

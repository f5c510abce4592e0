"""Give cuDNN 8 the libraries that it opens by their plain names. Without them it aborts.

WSL's libcuda.so is a copy whose soname is libcuda.so.1, so the loader does not know that name, and
no wheel has a libnvrtc.so. cuDNN looks in its own folder first, so links there serve it alone.
"""

import glob
import os
import posixpath
from typing import Dict, List

from ..base import distributions, files, system
from .nvidia_smi import WSL_LIB

WSL_DRIVER = WSL_LIB + "/libcuda.so.1"
_CUDNN = "libcudnn_cnn_infer.so.8"
_SITE = "lib/python3*/site-packages"
# Those of libtorch and conda, of a wheel that bundles its libraries, and of NVIDIA's wheels.
_FOLDERS = ("lib", _SITE + "/torch/lib", _SITE + "/nvidia/cudnn/lib")


def find_missing(root: str) -> Dict[str, str]:
    """Return the target of each link that is lacking, by its path from `root`."""
    links = {}
    for folder in _list_cudnn_folders(root):
        for name, target in _list_needed_links(f"{root}/{folder}").items():
            if not os.path.exists(f"{root}/{folder}/{name}"):
                links[f"{folder}/{name}"] = target
    return links


def create(root: str) -> None:
    for path, target in find_missing(root).items():
        files.link(f"{root}/{path}", target)
        add_to_record(root, path, f"{posixpath.dirname(path)}/{_CUDNN}")


def _list_cudnn_folders(root: str) -> List[str]:
    patterns = (f"{glob.escape(root)}/{folder}/{_CUDNN}" for folder in _FOLDERS if system.IS_LINUX)
    matches = (os.path.dirname(path) for pattern in patterns for path in glob.glob(pattern))
    # conda's lib/python3.1 is a link to lib/python3.10.
    folders = {
        os.path.relpath(os.path.realpath(folder), os.path.realpath(root)) for folder in matches
    }
    return sorted(folder for folder in folders if not folder.startswith(".."))


def _list_needed_links(folder: str) -> Dict[str, str]:
    links = {"libcuda.so": WSL_DRIVER} if os.path.exists(WSL_DRIVER) else {}
    for prefix in ("", "../../cuda_nvrtc/lib/"):
        stem = f"{glob.escape(folder)}/{prefix}libnvrtc"
        # A bundled one has a hash in its name. It opens its builtins from the link's folder.
        for path in sorted(glob.glob(stem + "*.so.*")):
            name = os.path.basename(path)
            links.setdefault(name if "builtins" in name else "libnvrtc.so", prefix + name)
    return links


def add_to_record(root: str, path: str, sibling: str) -> None:
    """List a link among the files of `sibling`'s wheel, or an uninstall would leave its folder."""
    for package in distributions.list_installed(root).values():
        paths = package.list_paths()
        if sibling in paths and path not in paths:
            record = f"{root}/{package.folder}/RECORD"
            row = posixpath.relpath(path, posixpath.dirname(package.folder)) + ",,\n"
            listing = (files.read_text(record) or "").rstrip("\r\n") + "\n"
            files.write(record, files.encode(listing + row))

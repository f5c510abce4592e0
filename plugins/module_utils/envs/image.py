"""Find the torch that came with the machine's image, without running any of it."""

import contextlib
import glob
import mmap
import os
import re
import shutil
from typing import Dict, Iterable, List, NamedTuple, Optional

from ..base import distributions, files
from ..installers import pythons, wheel_names
from .venv_options import Image

MATCHED_SET = ("torch", "torchvision", "torchaudio")
_LIBRARY = re.compile(r"(pytorch-)?triton|nvidia-.*|cuda-(toolkit|bindings)")
# Under SSH, an image's own PATH is often lost.
_USUAL_PYTHONS = ("/opt/conda/bin/python3", "/usr/local/bin/python3", "/usr/bin/python3")
# In the order of Debian's, and then of any other, sys.path.
_SITES = (
    "local/lib/python{}/dist-packages",
    "lib/python3/dist-packages",
    "local/lib*/python{}/site-packages",
    "lib*/python{}/site-packages",
)
# What torch.cuda.get_arch_list() returns is one string of its library.
_KERNELS = re.compile(rb"\0sm_\d\d+[a-z]?( (sm|compute)_\d+[a-z]?)+\0")


class Package(NamedTuple):
    version: str
    folder: str  # Its .dist-info or .egg-info.

    @property
    def site(self) -> str:
        return os.path.dirname(self.folder)

    def read(self, name: str) -> str:
        return files.read_text(f"{self.folder}/{name}") or ""

    def list_requirements(self, with_extras: bool) -> List[str]:
        lines = re.findall(r"(?m)^Requires-Dist: *(\w.*)", self.read("METADATA"))
        lines += self.read("requires.txt").partition("\n[")[0].splitlines()
        named = filter(distributions.parse_name, lines)
        return [line for line in named if with_extras or not re.search(r"\bextra *==", line)]

    def list_modules(self) -> List[str]:
        listed = self.read("RECORD").splitlines() or self.read("top_level.txt").split()
        tops = {re.split("[/.,]", line)[0] for line in listed if "-info/" not in line}
        return sorted(top for top in tops if top.isidentifier() and top != "__pycache__")


def is_library(name: str) -> bool:
    """Tell whether a package is one of those that each build of torch has its own of."""
    return bool(_LIBRARY.fullmatch(name))


def observe(others: Iterable[str]) -> List[Image]:
    """List the images, the active Python's first. `others` are those that are in use."""
    named = (os.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX"))
    active = [prefix + "/bin/python3" for prefix in named if prefix]
    paths = [*active, shutil.which("python3"), shutil.which("python"), *_USUAL_PYTHONS]
    found: Dict[str, Image] = {}
    for path in filter(None, [*others, *paths]):
        image = describe(path) if os.path.isabs(path) else None
        if image:
            found.setdefault(list_packages(path)["torch"].folder, image)
    return list(found.values())


def describe(python: str) -> Optional[Image]:
    packages = list_packages(python)
    torch = packages["torch"].site + "/torch" if packages else ""
    cuda = wheel_names.parse_cuda_series(files.read_text(torch + "/version.py") or "")
    if not (packages and cuda):
        return None
    bound = (name for name in packages if name in MATCHED_SET or is_library(name))
    return {
        "python": python,
        "version": _find_version(python),
        "has_headers": pythons.has_headers(python, _find_version(python)),
        "packages": {name: package.version for name, package in packages.items()},
        "requires": {name: list_requirements(name, packages) for name in bound},
        "torch_cuda": cuda,
        "kernels": _read_kernels(torch + "/lib/libtorch_python.so"),
        "constraints": _read_constraints(packages),
    }


def list_packages(python: str) -> Dict[str, Package]:
    """Return that Python's torch, its companions and all that they need, or nothing."""
    prefix, version = os.path.dirname(os.path.dirname(python)), _find_version(python)
    if not version or os.path.isdir(prefix + "/wslcuda"):  # That one is some project's own.
        return {}
    if not os.path.exists(prefix + "/pyvenv.cfg"):
        prefix = os.path.dirname(os.path.dirname(os.path.realpath(python)))
    present: Dict[str, Package] = {}
    for site in _SITES:
        for folder in sorted(glob.glob(f"{glob.escape(prefix)}/{site.format(version)}/*-info")):
            parts = os.path.basename(folder).rpartition(".")[0].split("-")
            if parts[1:] and re.fullmatch(r"\d[\w.+!]*", parts[1]):
                present.setdefault(
                    distributions.normalize_name(parts[0]), Package(parts[1], folder)
                )
    names = [name for name in MATCHED_SET if name in present and "torch" in present]
    # torch converts its arrays without asking for it, and was built for this one.
    names += ["numpy"] if names and "numpy" in present else []
    for name in names:  # It grows meanwhile.
        lines = present[name].list_requirements(with_extras=name == "cuda-toolkit")
        needed = dict.fromkeys(map(distributions.parse_name, lines))
        names += [each for each in needed if each in present and each not in [*names, "setuptools"]]
    return {name: present[name] for name in names}


def list_requirements(name: str, packages: Dict[str, Package]) -> List[str]:
    """Return what a package needs. torch's libraries are the image's, whatever torch declares."""
    if is_library(name):
        return []
    lines = packages[name].list_requirements(with_extras=False)
    bound = [each for each in packages if is_library(each)] if name == "torch" else []
    return [
        *(line for line in lines if not is_library(distributions.parse_name(line))),
        *(f"{each}=={packages[each].version}" for each in bound),
    ]


def _find_version(python: str) -> str:
    name = os.path.basename(os.path.realpath(python)) if os.path.exists(python) else ""
    return "".join(re.findall(r"^python(3\.\d+t?)$", name))


def _read_kernels(path: str) -> List[str]:
    with contextlib.suppress(OSError, ValueError), open(path, "rb") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            match = _KERNELS.search(content)
            found = re.findall(r"sm_(\d+)(\d)", match.group().decode() if match else "")
        return list(dict.fromkeys(map(".".join, found)))
    return []


def _read_constraints(packages: Dict[str, Package]) -> List[str]:
    text = "\n".join(
        files.read_text(path) or "" for path in os.environ.get("PIP_CONSTRAINT", "").split()
    )
    names = (distributions.parse_name(line) for line in text.splitlines() if "==" in line)
    own = (name for name in names if name in packages and name not in MATCHED_SET)
    return [f"{name}=={packages[name].version}" for name in own if not is_library(name)]

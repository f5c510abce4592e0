"""Tell from a wheel's file name whether it was built for this torch, CUDA, Python and C++ ABI."""

import re
from typing import NamedTuple, Optional, Tuple

from ..base import distributions
from ..base.system import parse_version
from .addon_options import Platform

_WHEEL = re.compile(r"([^-]+)-([^-]+)(?:-\d[^-]*)?-([^-]+)-([^-]+)-([^-]+)\.whl")
# As in cu12, cu122, cu12.8 and cu.12.8.
_CUDA = re.compile(r"cu\.?(1\d)\.?(\d)?(?!\d)")
# As in torch2.8, torch.2.11, torch2.10.0, pt2.9.0 and PyG's pt28 and pt210.
_TORCH = re.compile(r"(?:torch|pt)\.?(\d)\.?(\d\d?)")
_OLD_MANYLINUX = {"1": "2.5", "2010": "2.12", "2014": "2.17"}
_STABLE_ABI_SINCE = (2, 9)


class WheelName(NamedTuple):
    project: str
    version: str
    pythons: str
    abi: str
    platforms: str


def parse(file: str) -> Optional[WheelName]:
    match = _WHEEL.fullmatch(file)
    if match is None:
        return None
    return WheelName(distributions.normalize_name(match.group(1)), *match.groups()[1:])


def strip_label(version: str) -> str:
    return version.partition("+")[0]


def has_cxx11_abi(torch: str, cuda: str, arch: str) -> bool:
    """Tell which C++ ABI PyTorch's own wheel has. 2.6 changed it for some builds only."""
    release = parse_version(strip_label(torch))[:2]
    return release > (2, 6) or (release == (2, 6) and (cuda == "12.6" or arch != "x86_64"))


def fits(wheel: WheelName, platform: Platform) -> bool:
    """Tell whether nothing in the name rules the wheel out."""
    return (
        _fits_python(wheel, platform["python"])
        and any(_fits_system(tag, platform) for tag in wheel.platforms.split("."))
        and _fits_label(wheel, platform)
    )


def rank(version: str) -> Tuple[Tuple[int, ...], ...]:
    """Order the wheels that fit: the newest version is last, and of it the newest CUDA."""
    public, _, label = version.partition("+")
    release = re.match(r"[\d.]*(post\d+)?", public)
    assert release is not None
    is_final = release.group() == public
    return (is_final,), parse_version(release.group()), _parse_cuda(label.lower())


def _parse_cuda(label: str) -> Tuple[int, ...]:
    match = _CUDA.search(label)
    return tuple(int(part) for part in match.groups() if part) if match else ()


def _fits_label(wheel: WheelName, platform: Platform) -> bool:
    label = wheel.version.partition("+")[2].lower()
    if "cpu" in label or "rocm" in label:
        return False
    abi = re.search(r"cxx11abi\.?(true|false)", label)
    if abi and (abi.group(1) == "true") != platform["is_cxx11"]:
        return False
    built_for, ours = _parse_cuda(label), parse_version(platform["cuda"])
    if built_for and built_for[0] != ours[0]:
        return False
    torch = _TORCH.search(label)
    if torch is None:
        return True
    theirs, release = tuple(map(int, torch.groups())), parse_version(platform["torch"])[:2]
    is_stable = wheel.project == "flash-attn-3" and theirs >= _STABLE_ABI_SINCE
    return theirs == release or (is_stable and theirs < release)


def _fits_python(wheel: WheelName, python: str) -> bool:
    ours, tags = "cp" + python.replace(".", ""), wheel.pythons.split(".")
    if wheel.abi not in ("none", "abi3"):
        return wheel.abi.rstrip("m") == ours
    if wheel.abi == "abi3" and python.endswith("t"):
        return False
    minors = [int(tag[3:] or 0) for tag in tags if re.fullmatch(r"(cp|py)3\d*", tag)]
    return any(minor <= parse_version(python)[1] for minor in minors)


def _fits_system(tag: str, platform: Platform) -> bool:
    match = re.fullmatch(r"(?:linux|manylinux_?(\d+(?:_\d+)?))_(x86_64|aarch64)", tag)
    if match is None:
        return tag == "any"
    needed = _OLD_MANYLINUX.get(match.group(1), match.group(1) or "0")
    has_glibc = parse_version(needed.replace("_", ".")) <= parse_version(platform["glibc"] or "9")
    return has_glibc and match.group(2) == platform["arch"]

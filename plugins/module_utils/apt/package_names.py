"""Tell drivers from toolkits by their package names."""

import re
from fnmatch import fnmatchcase
from typing import Optional

# These spare the container toolkit and cuda-driver-dev-* (link stubs).
_DRIVER_NAMES = (
    "cuda-compat-*",
    "cuda-drivers*",
    "libcuda1*",
    "libnvidia-cfg1*",
    "libnvidia-common*",
    "libnvidia-compute*",
    "libnvidia-decode*",
    "libnvidia-encode*",
    "libnvidia-extra*",
    "libnvidia-fbc1*",
    "libnvidia-gl*",
    "libnvidia-gpucomp*",
    "libnvidia-ifr1*",
    "libnvidia-ml1",
    "libnvidia-ptxjitcompiler1",
    "linux-modules-nvidia-*",
    "linux-objects-nvidia-*",
    "nvidia-[0-9][0-9][0-9]",
    "nvidia-compute-utils*",
    "nvidia-dkms*",
    "nvidia-driver*",
    "nvidia-firmware*",
    "nvidia-headless*",
    "nvidia-kernel-*",
    "nvidia-open",
    "nvidia-open-*",
    "nvidia-smi",
    "nvidia-utils*",
    "xserver-xorg-video-nvidia*",
)
# Debian also reaches a driver through libnvidia-tesla-*, whose names change with each branch.
DRIVER_SOURCES = "nvidia-graphics-drivers*"
DISTRO_TOOLKIT = "nvidia-cuda-toolkit"

_LIBRARIES = (
    "cublas|cudla|cufft|cufile|cuobjclient|curand|cusolver|cusparse|npp"
    "|nvfatbin|nvjitlink|nvjpeg|nvptxcompiler|nvvm"
)
_TOOLKIT_PART = re.compile(
    rf"(?:cuda|cccl|gds-tools|nvidia-gds|lib(?:{_LIBRARIES}))(?:-[a-z][a-z0-9]*)*"
    r"-(\d\d?)-(\d)(?:-config-common|-local)?"
)
_PROFILER = re.compile(r"nsight-(compute|systems)-\d[\d.]*")
_NOT_FOR_BUILDING = re.compile(
    r"cuda-(demo-suite|documentation|gdb|memcheck|nsight|nvprof|nvvp|samples|sanitizer"
    r"|visual-tools)(-[a-z]+)*-\d\d?-\d"
)


def is_driver(name: str, source: str = "") -> bool:
    bare = name.partition(":")[0]
    return fnmatchcase(source, DRIVER_SOURCES) or any(
        fnmatchcase(bare, pattern) for pattern in _DRIVER_NAMES
    )


def parse_toolkit_series(name: str) -> Optional[str]:
    """Return the series, such as 11.7, whose toolkit this package of NVIDIA's is a part of."""
    match = _TOOLKIT_PART.fullmatch(name)
    return ".".join(match.groups()) if match and not is_driver(name) else None


def parse_installer_series(name: str) -> Optional[str]:
    """Return a local installer's series, from the name of its package or its file."""
    match = re.search(r"cuda-repo-[\w-]+?-(\d\d)-(\d)-local[^/]*$", name)
    return ".".join(match.groups()) if match else None


def is_nvidia_package(name: str, source: str) -> bool:
    """Tell whether the package may be NVIDIA's, and so is worth a closer look."""
    return bool(re.search("cuda|nvidia|nsight", name + source) or parse_toolkit_series(name))


def is_profiler(name: str) -> bool:
    """Tell whether this is Nsight, which belongs to a toolkit but has a version of its own."""
    return bool(_PROFILER.fullmatch(name))


def is_needed_to_build(name: str) -> bool:
    """Tell whether a package is anything but a profiler, a debugger, documents or samples."""
    return not (is_profiler(name) or _NOT_FOR_BUILDING.fullmatch(name))


def add_series(stem: str, series: str) -> str:
    return stem + "-" + series.replace(".", "-")

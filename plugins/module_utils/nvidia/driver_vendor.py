"""Tell NVIDIA's driver packages from the distro's, which up to branch 580 have the same names."""

import glob
import re
from typing import Dict, Iterator, Optional

from ..apt import dpkg, package_names, system_journal
from ..base import files, shell
from . import pins

_NVIDIA_ONLY = re.compile(r"(cuda-drivers|nvidia-open)(-\d+)?")
# Every driver has one of these, and each carries the driver's version.
_CORE = re.compile(r"libcuda1|libnvidia-(tesla.*-cuda1|compute.*)|nvidia(?!-fs).*-dkms.*")


def find(packages: dpkg.DpkgState) -> Optional[str]:
    """Return nvidia or distro, or None where no driver is installed. `packages` are dpkg's."""
    parts = {
        name: packages["installed"][name]
        for name, package in packages["nvidia"].items()
        if name in packages["installed"]
        and package_names.is_driver(name, package["source"])
        and not name.startswith("cuda-compat-")
    }
    if not parts:
        return None
    core = {name: parts[name] for name in filter(_CORE.fullmatch, parts)} or parts
    is_from_nvidia = any(map(_NVIDIA_ONLY.fullmatch, parts)) or _is_made_or_listed_by_nvidia(core)
    return "nvidia" if is_from_nvidia else "distro"


def update_pin() -> None:
    """Make the driver's pin fit again, once a new list or a new driver has shown its vendor."""
    kept, free = (
        pins.format_driver_pin(False, False, keeps_driver=keeps) for keeps in (True, False)
    )
    present = files.read_text(pins.DRIVER)
    if present in (kept, free):
        text = kept if find(dpkg.observe()) == "distro" else free
        if text != present:
            system_journal.open_backups().write(pins.DRIVER, text.encode())


def _is_made_or_listed_by_nvidia(versions: Dict[str, str]) -> bool:
    words = ["dpkg-query", "--show", "--showformat", "${Maintainer}\n", "--", *versions]
    if "@nvidia.com" in shell.run(words).out:
        return True
    # Its builds for Ubuntu have long kept Ubuntu's name as their maintainer.
    entries = [
        rf"Package: {re.escape(name)}\n(?:.+\n)*?Version: {re.escape(version)}\n"
        for name, version in versions.items()
    ]
    return any(re.search(entry, listing) for listing in _read_nvidia_lists() for entry in entries)


def _read_nvidia_lists() -> Iterator[str]:
    for release in glob.glob("/var/lib/apt/lists/*Release"):
        if "\nLabel: NVIDIA CUDA\n" in "\n" + (files.read_text(release) or ""):
            stem = glob.escape(release.rpartition("_")[0])
            for path in glob.glob(stem + "_Packages*"):  # apt may keep it compressed.
                yield shell.run(["/usr/lib/apt/apt-helper", "cat-file", path]).out

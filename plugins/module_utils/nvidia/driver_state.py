"""Read a host's cards and its Linux driver, without root and without a working driver."""

import glob
import os
import re
from typing import List, NamedTuple, Optional

from ..apt.dpkg import DpkgState
from ..base import files, shell
from ..base.typed import TypedDict
from . import nvidia_smi
from .nvidia_smi import SmiOutput

# /run is emptied by a reboot.
REBOOT_MARKER = "/run/wslcuda-reboot-due"
# The switches of an HGX B200 or B300 are not on the PCI bus. They are behind a Mellanox adapter,
# and need this beside Fabric Manager (NVIDIA/gpu-operator#2781, siderolabs/extensions#717).
SUBNET_MANAGER = "nvlsm"
_NVIDIA, _MELLANOX = "0x10de", "0x15b3"
_ON_HGX_BOARDS = ("0x2901", "0x2909", "0x3182")
_GPUS_PER_BOARD = 8
_MODULE_PACKAGE = re.compile(r"nvidia(?!-fs).*-dkms|linux-modules-nvidia-")
_SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
_DKMS_KEYS = ("/var/lib/dkms/mok.pub", "/var/lib/shim-signed/mok/MOK.der")


class _Hardware(TypedDict):
    pci_ids: List[str]
    has_nvswitch: bool
    awaits_reboot: bool


class Hardware(_Hardware, total=False):
    has_nvlink5: bool


class DriverFacts(TypedDict):
    """This is the part of a host's facts by which its driver is judged."""

    dpkg: DpkgState
    driver: Hardware
    nvidia_smi: Optional[SmiOutput]


class Installed(NamedTuple):
    version: str
    flavour: str


def observe() -> Hardware:
    devices = [
        [
            (files.read_text(f"{path}/{name}") or "").strip()
            for name in ("vendor", "class", "device")
        ]
        for path in sorted(glob.glob("/sys/bus/pci/devices/*"))
    ]
    from_nvidia = [(kind[:6], device) for vendor, kind, device in devices if vendor == _NVIDIA]
    gpus = [device for kind, device in from_nvidia if kind.startswith("0x03")]
    is_hgx = sum(device in _ON_HGX_BOARDS for device in gpus) >= _GPUS_PER_BOARD
    has_nvlink5 = is_hgx and any(vendor == _MELLANOX for vendor, _, _ in devices)
    return {
        "pci_ids": gpus,
        "has_nvswitch": has_nvlink5 or any(kind == "0x0680" for kind, _ in from_nvidia),
        "has_nvlink5": has_nvlink5,
        "awaits_reboot": os.path.exists(REBOOT_MARKER),
    }


def parse_upstream_version(package_version: str) -> str:
    return re.split(r"[-+~]", package_version.rpartition(":")[2])[0]


def parse_branch(package_version: str) -> int:
    match = re.match(r"\d+", parse_upstream_version(package_version))
    return int(match.group()) if match else 0


def find_installed(facts: DriverFacts) -> Optional[Installed]:
    """Return the driver whose kernel module is installed as a package."""
    versions = facts["dpkg"]["installed"]
    names = sorted(filter(_MODULE_PACKAGE.match, versions))
    # A package of signed modules has the kernel's version; its libraries have the driver's.
    libraries = [name for name in versions if name.startswith("libnvidia-compute")]
    versioned = [name for name in names if "dkms" in name] or libraries
    if not names or not versioned:
        return None
    flavour = "open" if any("open" in name for name in names) else "proprietary"
    return Installed(
        max((parse_upstream_version(versions[name]) for name in versioned), key=parse_branch),
        flavour,
    )


def find_running_version(output: Optional[SmiOutput]) -> Optional[str]:
    """Return the version of the driver that nvidia-smi reaches."""
    match = re.match(r"\d+(\.\d+)+(?=,)", output["query"]) if output else None
    return match.group() if match else None


def is_reboot_due(facts: DriverFacts) -> bool:
    output, present = facts["nvidia_smi"], find_installed(facts)
    if output and "version mismatch" in output["query"]:
        return True
    is_live = present is not None and find_running_version(output) == present.version
    return bool(facts["driver"]["awaits_reboot"] and present and not is_live)


def list_gpu_jobs() -> List[str]:
    program = nvidia_smi.find()
    words = ["--query-compute-apps=pid,process_name", "--format=csv,noheader"]
    listing = shell.run([program, *words], timeout=20).out if program else ""
    return re.findall(r"(?m)^\d+, .*", listing)


def needs_signed_modules() -> bool:
    """Tell whether Secure Boot is on, and knows no key with which DKMS signs."""
    is_on = (files.read_bytes(_SECURE_BOOT) or b"").endswith(b"\x01")
    state = shell.run(["mokutil", "--sb-state"], timeout=20).out
    if "validation is disabled" in state or not (is_on or "SecureBoot enabled" in state):
        return False
    answers = (shell.run(["mokutil", "--test-key", key], timeout=20).text for key in _DKMS_KEYS)
    return not any("is already" in answer and "request" not in answer for answer in answers)

"""Build a machine from the settings that describe it, without observing one."""

import msgspec

from wslcuda.catalog import distros
from wslcuda.machine import model
from wslcuda.machine.model import Machine, Record
from wslcuda.settings.request import Request
from wslcuda.target import Json

_NAMES = {"linux": "Linux", "wsl2": "Linux", "windows": "Windows", "macos": "macOS"}


def is_elsewhere(request: Request) -> bool:
    """Return whether another machine is described. --gpu or --driver alone only amend this one."""
    return bool(request.os or request.distro or request.arch)


def build_machine(request: Request) -> Machine:
    name, _, version = (request.distro or "").partition(":")
    kind = request.os or ("macos" if name == "macos" else "linux")
    arch = request.arch or ("aarch64" if kind == "macos" else "x86_64")
    distro = distros.load_distros().get(request.distro or "")
    title = f"{name.capitalize() if distro else _NAMES[kind]} {version}".strip()
    system = {
        "os": "linux" if kind == "wsl2" else kind,
        "arch": arch,
        "wsl": 2 if kind == "wsl2" else None,
        "distro": name,
        "distro_version": version,
        "distro_name": f"{title} ({'arm64' if (kind, arch) == ('macos', 'aarch64') else arch})",
        "glibc": distro.glibc if distro else None,
        "macos": version if name == "macos" else None,
        "apt": bool(distro),
        "apt_rejects_sha1": bool(distro and distro.apt_rejects_sha1),
        "is_described": True,
    }
    pythons = [{"path": "python3", "version": distro.python, "origin": "default"}] if distro else []
    unknown = {"kernel": "", "container": False}
    evidence = {
        "system": unknown | system,
        "dpkg": {"installed": {}, "nvidia": {}},
        "driver": {"pci_ids": [], "has_nvswitch": False, "awaits_reboot": False},
        "toolkits": {"found": [], "default": None},
        "owner": {"name": "", "uid": 0, "home": "/", "is_caller": True, "caller_is_root": False},
        "record": {},
        "pythons": pythons,
        "environments": [],
        "nvidia_smi": None,
    }
    return model.from_evidence(evidence)


def forget_history(observed: Machine, keeps_toolkits: bool) -> Machine:
    """Drop what earlier runs left, since `pick` says what fits whatever they installed."""
    forgotten: Json = {"environments": []}
    if not keeps_toolkits:
        forgotten["toolkits"] = {"found": [], "default": None}
    return msgspec.structs.replace(
        observed, record=Record(), evidence=observed.evidence | forgotten
    )

"""Build a machine from the settings that describe it, without observing one."""

import msgspec

from wslcuda.catalog import distros
from wslcuda.machine import model
from wslcuda.machine.model import Machine, Record
from wslcuda.settings.request import Request
from wslcuda.target.base.system import SystemInfo
from wslcuda.target.nvidia.toolkit_state import Toolkits

_NAMES = {"linux": "Linux", "wsl2": "Linux", "windows": "Windows", "macos": "macOS"}


_TITLES = {"rhel": "RHEL", "rocky": "Rocky Linux", "almalinux": "AlmaLinux", "amzn": "Amazon Linux"}


def is_elsewhere(request: Request) -> bool:
    """Return whether another machine is described. --gpu or --driver alone only amend this one."""
    return bool(request.os or request.distro or request.arch)


def build_machine(request: Request) -> Machine:
    name, _, version = (request.distro or "").partition(":")
    kind = request.os or ("macos" if name == "macos" else "linux")
    arch = request.arch or ("aarch64" if kind == "macos" else "x86_64")
    distro = distros.load_distros().get(request.distro or "")
    title = f"{_TITLES.get(name, name.capitalize()) if distro else _NAMES[kind]} {version}".strip()
    system: SystemInfo = {
        "kernel": "",
        "container": False,
        "os": "linux" if kind == "wsl2" else kind,
        "arch": arch,
        "wsl": 2 if kind == "wsl2" else None,
        "distro": name,
        "distro_version": version,
        "distro_name": f"{title} ({'arm64' if (kind, arch) == ('macos', 'aarch64') else arch})",
        "glibc": distro.glibc if distro else None,
        "macos": version if name == "macos" else None,
        "apt": bool(distro and distro.has_apt),
        "apt_rejects_sha1": bool(distro and distro.apt_rejects_sha1),
        "is_described": True,
    }
    return model.from_quick_facts(
        {
            "system": system,
            "dpkg": {"installed": {}, "nvidia": {}, "interrupted": False, "unfinished": {}},
            "driver": {"pci_ids": [], "has_nvswitch": False, "awaits_reboot": False},
            "toolkits": _describe_no_toolkits(),
            "owner": {
                "name": "",
                "uid": 0,
                "gid": 0,
                "home": "/",
                "is_caller": True,
                "caller_is_root": False,
            },
            "record": {},
            "pythons": [{"path": "python3", "version": distro.python, "origin": "default"}]
            if distro
            else [],
            "environments": [],
            "nvidia_smi": None,
        }
    )


def forget_history(observed: Machine, keeps_toolkits: bool) -> Machine:
    """Drop what earlier runs left, since `pick` says what fits whatever they installed."""
    facts = observed.facts.copy()
    facts["environments"] = []
    if not keeps_toolkits:
        facts["toolkits"] = _describe_no_toolkits()
    return msgspec.structs.replace(observed, record=Record(), facts=facts)


def _describe_no_toolkits() -> Toolkits:
    return {"found": [], "default": None, "selections": {}, "profile": None}

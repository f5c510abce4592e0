"""Choose a driver's packages by asking apt which of the known spellings it has."""

import itertools
import re
from typing import Dict, Iterator, List, Optional, Tuple

from ..apt.apt_get import InstallSize
from ..apt.apt_sandbox import Sandbox
from ..base.problem import Problem
from ..base.typed import TypedDict
from . import driver_state, pins
from .system_facts import SystemFacts

_FIRST_OPEN_BY_DEFAULT = 560
# After it, cuda-drivers may mean the open modules.
_LAST_PROPRIETARY = 580
_FABRIC_MANAGER_HAS_OWN_VERSIONS = 620
_ROOTS = re.compile(r"cuda-drivers(-\d+)?|nvidia-(open|driver|headless|kernel-dkms|tesla)[\w-]*")
_OF_ONE_FLAVOUR = re.compile(r"(nvidia-open|cuda-drivers)(-\d+)?|nvidia(?!-fs).*(?<!-no)-dkms.*")


class DriverRange(TypedDict):
    """These are the branches that will do, and the module's flavour: auto, open or proprietary."""

    oldest: int
    newest: Optional[int]
    flavour: str


class _Install(InstallSize):
    branch: int
    version: str
    packages: List[str]
    removals: List[str]


class DriverChoice(_Install):
    flavour: str
    vendor: str


def choose(sandbox: Sandbox, facts: SystemFacts, wanted: DriverRange) -> DriverChoice:
    """Return the packages of the newest branch in the range that installs."""
    needs_signed = driver_state.needs_signed_modules()
    branches = _list_offered_branches(sandbox)
    is_from_nvidia = facts.get("driver_vendor") == "nvidia"
    vendors = ["nvidia", "distro"] if is_from_nvidia else ["distro", "nvidia"]
    failures: List[str] = []
    for branch in (offered for offered in branches if is_in_range(offered, wanted)):
        known = list(list_package_sets(branch, wanted["flavour"], facts, needs_signed))
        for flavour, vendor in itertools.product(dict(known), vendors):
            sandbox.put(pins.BRANCH, pins.format_branch_pin(branch, vendor).encode())
            for names in (names for kind, names in known if kind == flavour):
                choice = _try_packages(sandbox, facts, branch, flavour, names, failures)
                if choice:
                    return {**choice, "flavour": flavour, "vendor": vendor}
    if needs_signed:
        raise Problem(
            "secure-boot",
            "Secure Boot would reject the driver's kernel module",
            [
                "No key of DKMS's is enrolled, and apt offers no signed module that fits.",
                *failures[:2],
            ],
            "At the console, enrol DKMS's key with mokutil --import, or turn Secure Boot off.",
        )
    span = f"{wanted['oldest']} or later" if wanted["newest"] is None else _format_span(wanted)
    kind = "" if wanted["flavour"] == "auto" else wanted["flavour"] + " "
    offered = f"It has branches: {', '.join(map(str, branches)) or 'none'}."
    message = f"apt can install no {kind}driver of branch {span}"
    components = "Debian's driver needs contrib, non-free and non-free-firmware in apt's sources."
    hint = components if facts["system"]["distro"] == "debian" else None
    raise Problem("no-such-driver", message, [offered, *failures[:4]], hint)


def is_in_range(branch: int, wanted: DriverRange) -> bool:
    return wanted["oldest"] <= branch <= (wanted["newest"] or branch)


def _format_span(wanted: DriverRange) -> str:
    return " to ".join(dict.fromkeys([str(wanted["oldest"]), str(wanted["newest"])]))


def _list_offered_branches(sandbox: Sandbox) -> List[int]:
    names = list(filter(_ROOTS.fullmatch, sandbox.apt.list_package_names()))
    offered = sandbox.apt.list_versions(names).values()
    branches = {driver_state.parse_branch(version) for versions in offered for version in versions}
    return sorted((branch for branch in branches if branch >= 100), reverse=True)


def list_package_sets(
    branch: int, flavour: str, facts: SystemFacts, needs_signed: bool
) -> Iterator[Tuple[str, List[str]]]:
    """Yield each flavour and set of packages to try: the distro's own first, then NVIDIA's.

    The last name of a set has the driver's version.
    """
    flavours = ["open", "proprietary"] if flavour == "auto" else [flavour]
    if branch < _FIRST_OPEN_BY_DEFAULT:
        flavours.reverse()
    installed = facts["dpkg"]["installed"]
    has_desktop = "xserver-xorg-core" in installed or "xwayland" in installed
    signed_kernels = _list_kernels(facts) if needs_signed else []
    for candidate in flavours:
        is_open = candidate == "open"
        sets = list(_list_ubuntu_sets(branch, is_open, has_desktop, signed_kernels))
        if not needs_signed:
            sets += _list_dkms_sets(branch, is_open, has_desktop)
        yield from ((candidate, names) for names in sets)


def _list_ubuntu_sets(
    branch: int, is_open: bool, has_desktop: bool, signed_kernels: List[str]
) -> Iterator[List[str]]:
    """Yield Ubuntu's sets, each with a signed module for every one of `signed_kernels`."""
    if has_desktop:
        kind, lines = "driver", [str(branch), f"{branch}-server"]
    else:
        kind = "headless-no-dkms" if signed_kernels else "headless"
        lines = [f"{branch}-server", str(branch)]
    for line in lines:
        module = line + "-open" if is_open else line
        signed = [f"linux-modules-nvidia-{module}-{kernel}" for kernel in signed_kernels]
        yield [*signed, f"nvidia-{kind}-{module}", f"nvidia-utils-{line}"]


def _list_dkms_sets(branch: int, is_open: bool, has_desktop: bool) -> Iterator[List[str]]:
    """Yield NVIDIA's sets and Debian's. None of them has a signed module."""
    if is_open or branch <= _LAST_PROPRIETARY:
        root = "nvidia-open" if is_open else "cuda-drivers"
        yield [f"{root}-{branch}"]
        yield [root]
    desktop = ["nvidia-driver"] if has_desktop else []
    module = "nvidia-open-kernel-dkms" if is_open else "nvidia-kernel-dkms"
    yield [*desktop, module, "nvidia-smi", "libcuda1"]
    if not is_open:
        tesla = f"nvidia-tesla-{branch}"
        first = f"{tesla}-driver" if has_desktop else f"{tesla}-kernel-dkms"
        yield [first, f"{tesla}-smi", f"lib{tesla}-cuda1"]


def _list_kernels(facts: SystemFacts) -> List[str]:
    """List the running kernel and each metapackage's, so that later ones get the module too."""
    matches = (
        re.fullmatch(r"linux-image-(?!unsigned|extra)([a-z].*)", name)
        for name in facts["dpkg"]["installed"]
    )
    return [facts["system"]["kernel"], *(match.group(1) for match in matches if match)]


def _try_packages(
    sandbox: Sandbox,
    facts: SystemFacts,
    branch: int,
    flavour: str,
    names: List[str],
    failures: List[str],
) -> Optional[_Install]:
    """Simulate one set of packages. If apt cannot install it, add the reason to `failures`."""
    managers = [f"nvidia-fabricmanager-{branch}", "nvidia-fabricmanager"]
    headers = [f"linux-headers-{kernel}" for kernel in _list_kernels(facts)]
    offered = sandbox.apt.read_candidates([*names, *managers, *headers])
    if any(name not in offered for name in names):
        return None
    version = driver_state.parse_upstream_version(offered[names[-1]]["Version"])
    # Parts of two branches or two vendors do not work together, and the pin raises just one's.
    parts = [name for name in names if not name.startswith("linux-modules-")]
    if any(sandbox.apt.read_priority(name) != pins.BRANCH_PRIORITY for name in parts):
        return None
    packages = list(names)
    if parts == names:
        _require_headers(headers[0], offered)
        packages += [name for name in headers if name in offered]
    if facts["driver"]["has_nvswitch"]:
        manager = _find_fabric_manager(managers, offered, branch, version)
        if manager is None:
            failures.append(f"There is no Fabric Manager {version} for the NVSwitch.")
            return None
        packages.append(manager)
        if facts["driver"].get("has_nvlink5"):
            packages += [driver_state.SUBNET_MANAGER, "infiniband-diags"]
    # apt would rather keep the other flavour, and give up.
    others = [
        name
        for name in facts["dpkg"]["installed"]
        if _OF_ONE_FLAVOUR.fullmatch(name) and ("open" in name) != (flavour == "open")
    ]
    outcome = sandbox.apt.simulate(packages, others, may_downgrade=True)
    if outcome.failure:
        failures.append(f"{names[-1]} {version}: {outcome.failure[0]}")
        return None
    return {
        "branch": branch,
        "version": version,
        "packages": packages,
        "removals": outcome.removals,
        **sandbox.apt.measure(outcome.installs),
    }


def _require_headers(name: str, offered: Dict[str, Dict[str, str]]) -> None:
    if name not in offered:
        raise Problem(
            "kernel-headers-missing",
            f"apt has no {name}, which the driver's module is built with",
            hint="Upgrade the kernel and reboot, then run this again.",
        )


def _find_fabric_manager(
    names: List[str], offered: Dict[str, Dict[str, str]], branch: int, version: str
) -> Optional[str]:
    """Return the Fabric Manager for this driver. It does not start beside another version."""
    return next(
        (
            name
            for name in names
            if name in offered
            and (
                branch >= _FABRIC_MANAGER_HAS_OWN_VERSIONS
                or driver_state.parse_upstream_version(offered[name]["Version"]) == version
            )
        ),
        None,
    )

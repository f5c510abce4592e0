"""Choose a driver's packages by asking apt which of the known spellings it has."""

import itertools
import re
from typing import Dict, Iterator, List, Optional, Tuple

from ..apt.apt_sandbox import Sandbox
from ..base.problem import Json, Problem
from . import driver_state, pins

_FIRST_OPEN_BY_DEFAULT = 560
# After it, cuda-drivers may mean the open modules.
_LAST_PROPRIETARY = 580
_FABRIC_MANAGER_HAS_OWN_VERSIONS = 620
_ROOTS = re.compile(r"cuda-drivers(-\d+)?|nvidia-(open|driver|headless|kernel-dkms|tesla)[\w-]*")
_OF_ONE_FLAVOUR = re.compile(r"(nvidia-open|cuda-drivers)(-\d+)?|nvidia(?!-fs).*(?<!-no)-dkms.*")


def choose(scratch: Sandbox, evidence: Json, wanted: Json) -> Json:
    """The newest branch from `oldest` to `newest` that installs."""
    needs_signed = driver_state.needs_signed_modules()
    branches = _list_offered_branches(scratch)
    has_nvidias = evidence.get("driver_vendor") == "nvidia"
    vendors = ["nvidia", "distro"] if has_nvidias else ["distro", "nvidia"]
    failures: List[str] = []
    for branch in (each for each in branches if is_in_range(each, wanted)):
        known = list(list_package_sets(branch, wanted["flavour"], evidence, needs_signed))
        for flavour, vendor in itertools.product(dict(known), vendors):
            scratch.put(pins.BRANCH, pins.format_branch_pin(branch, vendor).encode())
            for names in (names for kind, names in known if kind == flavour):
                choice = _try_packages(scratch, evidence, branch, flavour, names, failures)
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
    hint = components if evidence["system"]["distro"] == "debian" else None
    raise Problem("no-such-driver", message, [offered, *failures[:4]], hint)


def is_in_range(branch: int, wanted: Json) -> bool:
    return bool(wanted["oldest"] <= branch <= (wanted["newest"] or branch))


def _format_span(wanted: Json) -> str:
    return " to ".join(dict.fromkeys(str(wanted[key]) for key in ("oldest", "newest")))


def _list_offered_branches(scratch: Sandbox) -> List[int]:
    names = list(filter(_ROOTS.fullmatch, scratch.apt.list_package_names()))
    offered = scratch.apt.list_versions(names).values()
    branches = {driver_state.parse_branch(version) for each in offered for version in each}
    return sorted((each for each in branches if each >= 100), reverse=True)


def list_package_sets(
    branch: int, flavour: str, evidence: Json, needs_signed: bool
) -> Iterator[Tuple[str, List[str]]]:
    """Best first: the distro's own, then NVIDIA's. The last name has the driver's version."""
    flavours = ["open", "proprietary"] if flavour == "auto" else [flavour]
    installed = evidence["dpkg"]["installed"]
    has_desktop = "xserver-xorg-core" in installed or "xwayland" in installed
    for each in flavours if branch >= _FIRST_OPEN_BY_DEFAULT else reversed(flavours):
        is_open = each == "open"
        for line in (f"{branch}", f"{branch}-server")[:: 1 if has_desktop else -1]:
            module = line + "-open" * is_open
            kind = "driver" if has_desktop else "headless-no-dkms" if needs_signed else "headless"
            signed = [
                f"linux-modules-nvidia-{module}-{k}" for k in _list_kernels(evidence)
            ] * needs_signed
            yield each, [*signed, f"nvidia-{kind}-{module}", f"nvidia-utils-{line}"]
        if needs_signed:
            continue
        if is_open or branch <= _LAST_PROPRIETARY:
            root = "nvidia-open" if is_open else "cuda-drivers"
            yield from ((each, [name]) for name in (f"{root}-{branch}", root))
        module = "nvidia-open-kernel-dkms" if is_open else "nvidia-kernel-dkms"
        yield each, [*["nvidia-driver"] * has_desktop, module, "nvidia-smi", "libcuda1"]
        if not is_open:
            tesla = f"nvidia-tesla-{branch}"
            first = f"{tesla}-driver" if has_desktop else f"{tesla}-kernel-dkms"
            yield each, [first, f"{tesla}-smi", f"lib{tesla}-cuda1"]


def _list_kernels(evidence: Json) -> List[str]:
    """The running one, and each metapackage's, so that later kernels get the module too."""
    matches = (
        re.fullmatch(r"linux-image-(?!unsigned|extra)([a-z].*)", name)
        for name in evidence["dpkg"]["installed"]
    )
    return [evidence["system"]["kernel"], *(each.group(1) for each in matches if each)]


def _try_packages(
    scratch: Sandbox,
    evidence: Json,
    branch: int,
    flavour: str,
    names: List[str],
    failures: List[str],
) -> Optional[Json]:
    managers = [f"nvidia-fabricmanager-{branch}", "nvidia-fabricmanager"]
    headers = [f"linux-headers-{each}" for each in _list_kernels(evidence)]
    offered = scratch.apt.read_candidates([*names, *managers, *headers])
    if any(name not in offered for name in names):
        return None
    version = driver_state.parse_upstream_version(offered[names[-1]]["Version"])
    # Parts of two branches or two vendors do not work together, and the pin raises just one's.
    parts = [name for name in names if not name.startswith("linux-modules-")]
    if any(scratch.apt.read_priority(name) != pins.BRANCH_PRIORITY for name in parts):
        return None
    packages = list(names)
    if parts == names:
        _require_headers(headers[0], offered)
        packages += [name for name in headers if name in offered]
    if evidence["driver"]["has_nvswitch"]:
        manager = _find_fabric_manager(managers, offered, branch, version)
        if manager is None:
            failures.append(f"There is no Fabric Manager {version} for the NVSwitch.")
            return None
        packages.append(manager)
        if evidence["driver"].get("has_nvlink5"):
            packages += [driver_state.SUBNET_MANAGER, "infiniband-diags"]
    # apt would rather keep the other flavour, and give up.
    others = [
        name
        for name in evidence["dpkg"]["installed"]
        if _OF_ONE_FLAVOUR.fullmatch(name) and ("open" in name) != (flavour == "open")
    ]
    outcome = scratch.apt.simulate(packages, others, may_downgrade=True)
    if outcome.failure:
        failures.append(f"{names[-1]} {version}: {outcome.failure[0]}")
        return None
    return {
        "branch": branch,
        "version": version,
        "packages": packages,
        "removals": outcome.removals,
        **scratch.apt.measure(outcome.installs),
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
    """It refuses to start beside a driver of another version."""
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

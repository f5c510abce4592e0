"""Install a Linux driver, where the one that is there will not do."""

import os
from typing import List, Optional, Sequence

from ..apt import system_journal
from ..apt.apt_get import Apt
from ..apt.apt_sandbox import open_sandbox
from ..base import files, shell
from ..base.changes import Changes
from ..base.problem import Problem
from ..base.system import SystemInfo
from ..base.typed import TypedDict
from ..state import backups
from . import (
    apt_simulation,
    conflicts,
    driver_choice,
    driver_state,
    driver_vendor,
    nvidia_smi,
    pins,
    repository,
    system_facts,
)
from .driver_choice import DriverChoice, DriverRange
from .driver_state import DriverFacts
from .nvidia_smi import SmiOutput
from .repository import Repository
from .system_facts import SystemFacts

NOUVEAU = "/etc/modprobe.d/wslcuda-nouveau.conf"
NOUVEAU_TEXT = """\
# Written by wslcuda: nouveau would take the GPUs before NVIDIA's driver does.
blacklist nouveau
options nouveau modeset=0
"""
UMAD = "/etc/modules-load.d/wslcuda-nvlink.conf"
_UMAD_TEXT = "# Written by wslcuda: Fabric Manager reaches the NVSwitches by it.\nib_umad\n"


class Facts(SystemFacts):
    nvidia_smi: Optional[SmiOutput]


class Wanted(DriverRange):
    mirror: Optional[str]
    key: Optional[str]


class DriverPlan(TypedDict):
    """`version` is the one that there will be. `choice` is None if that is here already."""

    reboot_due: bool
    version: str
    choice: Optional[DriverChoice]
    repository: Optional[Repository]


class InfoOptions(DriverRange):
    mirror: Optional[str]
    fingerprint: Optional[str]


class Options(TypedDict):
    choice: DriverChoice
    approved: Optional[List[str]]


class Installation(TypedDict):
    log: str
    reboot_due: bool


class DriverResult(Changes):
    reboot_due: bool


def run_info_task(options: InfoOptions, check: bool) -> DriverPlan:
    """Do the work of the module `driver_info`."""
    return simulate(
        {
            "oldest": options["oldest"],
            "newest": options["newest"],
            "flavour": options["flavour"],
            "mirror": options["mirror"],
            "key": options["fingerprint"],
        }
    )


def run_task(options: Options, check: bool) -> DriverResult:
    """Do the work of the module `driver`."""
    choice = options["choice"]
    result: DriverResult = {
        "reboot_due": True,
        "added": choice["packages"],
        "removed": choice["removals"],
    }
    if not check:
        installation = install(choice, options["approved"])
        result["log"], result["reboot_due"] = installation["log"], installation["reboot_due"]
    return result


def observe() -> Facts:
    return {**system_facts.observe(), "nvidia_smi": nvidia_smi.observe()}


def require_bare_metal(system: SystemInfo) -> None:
    if system["wsl"]:
        hint = "Install or update NVIDIA's driver in Windows, and leave out --install-driver."
        raise Problem("linux-driver-inside-wsl", "WSL must never have a Linux driver", hint=hint)
    if system["container"]:
        hint = "Install it on the container's host, and leave out --install-driver."
        raise Problem("unsupported-system", "a container uses its host's driver", hint=hint)


def find_sufficient_version(facts: DriverFacts, wanted: DriverRange) -> Optional[str]:
    """Return the version of the driver that is here, if that will do."""
    present, live = (
        driver_state.find_installed(facts),
        driver_state.find_running_version(facts["nvidia_smi"]),
    )
    if live and not driver_state.is_reboot_due(facts):
        version = live
    elif present and wanted["flavour"] in ("auto", present.flavour):
        version = present.version
    else:
        return None
    return (
        version if driver_choice.is_in_range(driver_state.parse_branch(version), wanted) else None
    )


def resolve_native_repository(facts: SystemFacts, wanted: Wanted) -> Optional[Repository]:
    """Return the host's own repository, if it has one. A driver never comes from another."""
    if not repository.list_native(facts["system"]):
        return None
    return repository.resolve(facts, None, wanted["mirror"], wanted["key"])


def simulate(wanted: Wanted) -> DriverPlan:
    """Return which driver there will be, and the packages for it, without changing anything."""
    facts = observe()
    require_bare_metal(facts["system"])
    is_due = driver_state.is_reboot_due(facts)
    version = find_sufficient_version(facts, wanted)
    if version:
        return {"reboot_due": is_due, "version": version, "choice": None, "repository": None}
    _require_replaceable()
    native = resolve_native_repository(facts, wanted)
    with open_sandbox(conflicts.find_stale_sources(facts, native)) as sandbox:
        if native:
            apt_simulation.enable(sandbox, facts, native)
        sandbox.update()
        choice = driver_choice.choose(sandbox, facts, wanted)
    return {
        "reboot_due": is_due,
        "version": choice["version"],
        "choice": choice,
        "repository": native,
    }


def install(choice: DriverChoice, approved: Optional[Sequence[str]]) -> Installation:
    """Install the driver. `approved` is what a plan showed; apt may remove no more than that."""
    _require_replaceable()
    apt, before = Apt(), files.read_bytes(pins.BRANCH)
    packages, flags = choice["packages"], ["--allow-downgrades"]
    apt.update()
    saved = system_journal.open_backups()
    saved.write(
        pins.BRANCH, pins.format_branch_pin(choice["branch"], choice.get("vendor")).encode()
    )
    try:
        outcome = apt.simulate(packages, choice["removals"], may_downgrade=True)
        unapproved = set(outcome.removals) - set(
            choice["removals"] if approved is None else approved
        )
        if outcome.failure or unapproved:
            why = outcome.failure or [f"It would also remove {', '.join(sorted(unapproved))}."]
            hint = "Run it again to see a fresh plan."
            raise Problem("plan-outdated", "apt no longer agrees with the plan", why, hint)
        log = apt.fetch(packages, flags, choice["removals"])
        _require_replaceable()  # A download can take long enough for a job to start.
    except BaseException:
        # Or the next apt upgrade would change the driver after all.
        if before is None:
            os.unlink(pins.BRANCH)
        else:
            files.write(pins.BRANCH, before)
        raise
    saved.save(NOUVEAU, backups.format_file_state(NOUVEAU_TEXT.encode()))  # The role writes it.
    files.write(driver_state.REBOOT_MARKER, b"")
    log += apt.unpack(packages, flags, choice["removals"])
    driver_vendor.update_pin()
    if driver_state.SUBNET_MANAGER in packages:
        saved.write(UMAD, _UMAD_TEXT.encode())
        shell.run(["modprobe", "ib_umad"])  # If that fails, the reboot loads it.
    return {"log": log, "reboot_due": driver_state.is_reboot_due(observe())}


def _require_replaceable() -> None:
    if os.path.exists("/usr/bin/nvidia-uninstall"):
        raise Problem(
            "runfile-driver",
            "this driver came from NVIDIA's .run file, and packages would overwrite it",
            hint="Remove it with: sudo nvidia-uninstall",
        )
    require_idle()


def require_idle() -> None:
    jobs = driver_state.list_gpu_jobs()
    if jobs:
        hint = "Wait for them to end, then run this again."
        raise Problem("gpu-busy", "the driver cannot change under running GPU jobs", jobs[:5], hint)

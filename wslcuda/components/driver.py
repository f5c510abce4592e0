"""Plan a Linux driver, for --install-driver.

The driver limits the stack, so the engine has it chosen before it solves: `build_options`, apt's
simulation, then `assume_driver`.
"""

from typing import TYPE_CHECKING, TypedDict

import msgspec

from wslcuda.catalog import cuda, gpus
from wslcuda.components import base, steps
from wslcuda.components.base import Change, DesiredState, Expected, RoleVariables
from wslcuda.hosts.link import Link
from wslcuda.machine.model import Machine
from wslcuda.results import Driver, Emit, Step
from wslcuda.settings.request import Request
from wslcuda.solve import fit, remembered
from wslcuda.solve.constraints import Constraints
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version
from wslcuda.target.nvidia import driver_state, pins

if TYPE_CHECKING:
    from wslcuda.target.nvidia.driver import DriverPlan, Wanted

REBOOT_DUE = (
    "A reboot is due: the new driver is not running yet. After it, wslcuda up runs the checks "
    "on the GPUs."
)
_FIRST_WITH_OPEN_MODULES = (7, 5)
_FIRST_WITH_ONLY_OPEN_MODULES = (10,)


class _Approval(TypedDict):
    approved: list[str]


def is_requested(goal: DesiredState) -> bool:
    return goal.driver is not None


def build_variables(goal: DesiredState) -> RoleVariables:
    assert goal.driver is not None
    return {"driver": goal.driver.wanted}


def plan(goal: DesiredState, before: Expected, link: Link, emit: Emit) -> Change:
    from wslcuda.target.nvidia import driver

    assert goal.driver is not None
    wanted, simulation = goal.driver
    facts, choice, repository = (
        goal.machine.facts,
        simulation["choice"],
        simulation["repository"],
    )
    hosts = ["the host"] if goal.request.reboot else []
    reboot = Step("driver", "reboot", hosts, "if the driver needs it, after all else")
    if not choice:
        if driver_state.is_reboot_due(facts):
            return Change({}, steps.drop_empty(reboot), [REBOOT_DUE])
        return Change({})
    source_steps = []
    if repository and repository["url"] not in before.repository_urls:
        source_steps = steps.list_repository_steps("driver", facts, repository)
    files = [pins.BRANCH, driver.NOUVEAU]
    if driver_state.SUBNET_MANAGER in choice["packages"]:
        files.append(driver.UMAD)
    note = f"{choice['version']}, {choice['flavour']} module; {steps.format_install_size(choice)}"
    exact = wanted | {"oldest": choice["branch"], "newest": choice["branch"]}
    approval: _Approval = {"approved": choice["removals"]}
    return Change(
        {"driver": {**exact, **approval}},
        steps=steps.drop_empty(
            *source_steps,
            Step("driver", "remove", choice["removals"]),
            Step("driver", "install", choice["packages"], note),
            Step("driver", "write", files),
            reboot,
        ),
        downloads=base.list_debs(choice),
        disk_needs=base.list_apt_disk_needs(choice["download_bytes"], choice["disk_bytes"]),
    )


def add_pci_gpus(machine: Machine) -> Machine:
    """Return the machine with the GPUs of its PCI bus, where no driver reports any."""
    from wslcuda.target.nvidia import driver

    driver.require_bare_metal(machine.facts["system"])
    return msgspec.structs.replace(machine, gpus=machine.gpus or machine.pci_gpus)


def build_options(request: Request, constraints: Constraints, machine: Machine) -> "Wanted":
    """Return the branches and the kernel module that suit every card, not only those of --gpu."""
    cards = machine.found_gpus or machine.pci_gpus
    if not (cards and all(card.capability for card in cards)):
        cards = machine.gpus
    if not cards:
        evidence = ["The PCI bus has no display or 3D controller of NVIDIA's."]
        raise Problem("no-gpu", "no NVIDIA GPU was found", evidence, "Name it with --gpu.")
    fit.require_capabilities(cards)
    capabilities = [card.capability or "" for card in cards]
    oldest = max(390, *map(cuda.find_first_branch, capabilities))
    newest = min(filter(None, map(gpus.find_last_branch, capabilities)), default=None)
    is_grace = machine.system.arch == "aarch64" and "9.0" in capabilities
    needs_open = is_grace or max(map(parse_version, capabilities)) >= _FIRST_WITH_ONLY_OPEN_MODULES
    needs_closed = min(map(parse_version, capabilities)) < _FIRST_WITH_OPEN_MODULES
    evidence = [fit.describe_gpu(card) + "." for card in dict.fromkeys(cards)]
    if (needs_open and needs_closed) or (newest and newest < oldest):
        hint = "Take one of the cards out."
        raise Problem("mixed-gpus", "no one driver runs all these GPUs", evidence, hint)
    if request.install_driver != "auto":
        branch = int(request.install_driver or 0)
        if not oldest <= branch <= (newest or branch):
            span = f"{oldest} to {newest}" if newest else f"{oldest} and later"
            hint = "Try: " + constraints.format_command(request, install_driver="auto")
            message = f"driver branch {branch} does not run these GPUs; {span} do"
            raise Problem("no-such-driver", message, evidence, hint)
        oldest = newest = branch
    else:
        series = remembered.find_oldest_series(request, constraints, machine)
        if series and series in cuda.load_releases():
            needed = parse_version(fit.get_minimum_driver(series, machine))[0]
            # If no driver for these cards can run that CUDA, the solver says so better.
            oldest = min(max(oldest, needed), newest or 999)
    return {
        "oldest": oldest,
        "newest": newest,
        "flavour": "open" if needs_open else "proprietary" if needs_closed else "auto",
        "mirror": request.cuda_mirror,
        "key": request.cuda_key,
    }


def simulate(wanted: "Wanted", machine: Machine, link: Link, emit: Emit) -> "DriverPlan":
    from wslcuda.target.nvidia import driver

    with base.announce_simulation(machine, link, emit):
        return link.call(driver.simulate, wanted=wanted)


def assume_driver(machine: Machine, simulation: "DriverPlan") -> Machine:
    """Return the machine as it will be. No GPU answers until a new driver has been loaded."""
    version = simulation["version"]
    if simulation["choice"] or driver_state.is_reboot_due(machine.facts):
        future = Driver(version, cuda.find_newest_series(version))
        return msgspec.structs.replace(machine, driver=future, found_gpus=[])
    if not machine.found_gpus:
        raise Problem(
            "driver-not-loaded",
            f"driver {version} is installed, but reaches no GPU",
            ["A reboot since its install has not helped."],
            "See what dkms status and journalctl -k say of it.",
        )
    return machine

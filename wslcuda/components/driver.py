"""What --install-driver asks of the driver role, and what that would do."""

import msgspec

from wslcuda.catalog import cuda, gpus
from wslcuda.components.system import repository_steps, weight
from wslcuda.machine.model import Machine
from wslcuda.results import Driver, Step
from wslcuda.settings.request import Request
from wslcuda.solve import fit, remembered
from wslcuda.solve.constraints import Constraints
from wslcuda.target import Json, Problem
from wslcuda.target.base.system import parse_version
from wslcuda.target.nvidia import driver, driver_state, pins

REBOOT_DUE = (
    "A reboot is due: the new driver is not running yet. After it, wslcuda up runs the checks "
    "on the GPUs."
)
_FIRST_WITH_OPEN_MODULES = (7, 5)
_FIRST_WITH_ONLY_THOSE = (10,)


def with_cards(machine: Machine) -> Machine:
    """Where no driver runs, the GPUs are those on the PCI bus."""
    driver.require_bare_metal(machine.evidence["system"])
    return msgspec.structs.replace(machine, gpus=machine.gpus or machine.pci_gpus)


def wanted(request: Request, constraints: Constraints, machine: Machine) -> Json:
    """The role's variables: the branches and the module that suit every card, not only --gpu's."""
    cards = machine.found_gpus or machine.pci_gpus
    cards = cards if cards and all(each.capability for each in cards) else machine.gpus
    if not cards:
        evidence = ["The PCI bus has no display or 3D controller of NVIDIA's."]
        raise Problem("no-gpu", "no NVIDIA GPU was found", evidence, "Name it with --gpu.")
    fit.require_capabilities(cards)
    capabilities = [each.capability or "" for each in cards]
    oldest = max(390, *map(cuda.find_first_branch, capabilities))
    newest = min(filter(None, map(gpus.find_last_branch, capabilities)), default=None)
    is_grace = machine.system.arch == "aarch64" and "9.0" in capabilities
    needs_open = is_grace or max(map(parse_version, capabilities)) >= _FIRST_WITH_ONLY_THOSE
    needs_closed = min(map(parse_version, capabilities)) < _FIRST_WITH_OPEN_MODULES
    evidence = [fit.describe_gpu(each) + "." for each in dict.fromkeys(cards)]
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
    elif (
        series := remembered.find_oldest_series(request, constraints, machine)
    ) in cuda.load_releases():
        # If no driver for these cards can run that CUDA, the solver says so better.
        oldest = min(
            max(oldest, parse_version(fit.get_minimum_driver(series or "", machine))[0]),
            newest or 999,
        )
    return {
        "oldest": oldest,
        "newest": newest,
        "flavour": "open" if needs_open else "proprietary" if needs_closed else "auto",
        "mirror": request.cuda_mirror,
        "key": request.cuda_key,
    }


def with_driver(machine: Machine, version: str, is_changing: bool) -> Machine:
    """`machine` as it will be. No GPU answers until a driver that is new has been loaded."""
    is_due = is_changing or driver_state.is_reboot_due(machine.evidence)
    if not is_due and not machine.found_gpus:
        raise Problem(
            "driver-not-loaded",
            f"driver {version} is installed, but reaches no GPU",
            ["A reboot since its install has not helped."],
            "See what dkms status and journalctl -k say of it.",
        )
    if not is_due:
        return machine
    future = Driver(version, cuda.find_newest_series(version))
    return msgspec.structs.replace(machine, driver=future, found_gpus=[])


def steps(
    rehearsed: Json, request: Request, machine: Machine, toolkit_urls: list[str]
) -> list[Step]:
    choice, own = rehearsed["choice"], rehearsed["repository"]
    is_due = choice or driver_state.is_reboot_due(machine.evidence)
    reboot = [Step("driver", "reboot", ["the host"], "if the driver needs it, after all else")]
    if not choice:
        return reboot * bool(is_due and request.reboot)
    source = (
        repository_steps(machine.evidence, own) if own and own["url"] not in toolkit_urls else []
    )
    about = f"{choice['version']}, {choice['flavour']} module; {weight(choice)}"
    for_switches = [driver.UMAD] if driver_state.SUBNET_MANAGER in choice["packages"] else []
    every = [
        *(msgspec.structs.replace(each, role="driver") for each in source),
        Step("driver", "remove", choice["removals"]),
        Step("driver", "install", choice["packages"], about),
        Step("driver", "write", [pins.BRANCH, driver.NOUVEAU, *for_switches]),
        *reboot * request.reboot,
    ]
    return [step for step in every if step.items]

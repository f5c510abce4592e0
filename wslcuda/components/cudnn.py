"""Plan the cuDNN that matches the toolkit."""

from dataclasses import replace
from typing import TYPE_CHECKING

from wslcuda.components import base, steps
from wslcuda.components.base import Change, DesiredState, Expected, RoleVariables
from wslcuda.hosts.link import Link
from wslcuda.results import Emit, Step
from wslcuda.target.base.system import parse_version

if TYPE_CHECKING:
    from wslcuda.target.nvidia.cudnn import Wanted


def is_requested(goal: DesiredState) -> bool:
    return bool(goal.request.cudnn) and not goal.constraints.no_system


def build_variables(goal: DesiredState) -> RoleVariables:
    return {"cudnn": _build_options(goal)}


def plan(goal: DesiredState, before: Expected, link: Link, emit: Emit) -> Change:
    from wslcuda.target.nvidia import cudnn

    options = _build_options(goal)
    if installed := cudnn.find_installed(goal.machine.facts, options):
        return Change({"cudnn": options}, after=_add_check(before, installed))
    with base.announce_simulation(goal.machine, link, emit):
        offer = link.call(cudnn.simulate, wanted=options)
    items = [
        steps.format_change(name, before.packages.get(name), version)
        for name, version in offer["packages"].items()
    ]
    note = f"from {offer['url']}; {steps.format_install_size(offer)}"
    return Change(
        {"cudnn": options},
        steps=[Step("cudnn", "install", items, note)],
        downloads=base.list_debs(offer),
        disk_needs=base.list_apt_disk_needs(offer["download_bytes"], offer["disk_bytes"]),
        after=_add_check(before, offer["packages"]),
    )


def _build_options(goal: DesiredState) -> "Wanted":
    request = goal.request
    return {
        "cuda": goal.solution.series,
        "major": int(request.cudnn) if request.cudnn and request.cudnn != "auto" else None,
        "mirror": request.cuda_mirror,
        "key": request.cuda_key,
    }


def _add_check(before: Expected, packages: dict[str, str]) -> Expected:
    """Have the verify role check the major that the library's package is named after."""
    major = parse_version(next(iter(packages)))[0]
    return replace(before, checks=before.checks | {"cudnn": major})

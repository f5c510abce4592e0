"""Plan NVIDIA's container toolkit, Docker's runtime and Podman's CDI file."""

from dataclasses import replace
from typing import TYPE_CHECKING, TypedDict

from wslcuda.components import base, steps
from wslcuda.components.base import Change, DesiredState, Expected, RoleVariables
from wslcuda.hosts.link import Link
from wslcuda.results import Emit, Step
from wslcuda.target import Problem

if TYPE_CHECKING:
    from wslcuda.target.containers.container_toolkit import Offer, Source
    from wslcuda.target.containers.engines import Docker

_ROLE = "container_toolkit"


class ContainerToolkitVariables(TypedDict, total=False):
    mirror: str | None
    key: str | None
    may_stop: list[str]


def is_requested(goal: DesiredState) -> bool:
    return goal.request.docker


def build_variables(goal: DesiredState) -> RoleVariables:
    return {_ROLE: _build_variables(goal)}


def plan(goal: DesiredState, before: Expected, link: Link, emit: Emit) -> Change:
    from wslcuda.target.containers import container_toolkit, engines

    if link.is_replay:
        raise Problem("bad-setting", "--docker needs the machine itself, not a snapshot")
    found = link.call(engines.observe)
    container_toolkit.require_engine(found)
    docker, podman = found["docker"], found["podman"]
    offer: Offer | None = None
    if names := container_toolkit.list_needed(found, before.packages):
        with base.announce_simulation(goal.machine, link, emit):
            offer = link.call(container_toolkit.simulate, source=_build_source(goal), names=names)
    planned = _list_install_steps(offer, before) if offer else []
    if podman and not podman["has_spec"]:
        planned.append(Step(_ROLE, "write", [engines.CDI_FILE], "for Podman"))
    warnings, may_stop = [], []
    checked = ["podman"] if podman else []
    if docker and docker["lacks_runtime"]:
        note = "the runtime nvidia is added, and the file is saved first"
        planned.append(Step(_ROLE, "edit", [engines.DAEMON_JSON], note))
    is_due = docker and docker["pid"] and (docker["is_restart_due"] or _installs(offer))
    if docker and is_due and _is_held(docker, goal):
        warnings.append(_warn_of_containers(docker, goal))
    elif docker and (docker["pid"] or docker["is_desktop"]):
        checked.insert(0, "docker")
        if is_due:
            may_stop = list(docker["running"])
            planned.append(Step(_ROLE, "restart", ["Docker"], _describe_restart(docker)))
    elif docker:
        warnings.append("Docker does not run, so no container of its own is checked.")
    variables: ContainerToolkitVariables = {**_build_variables(goal), "may_stop": may_stop}
    return Change(
        {_ROLE: variables},
        planned,
        warnings,
        downloads=base.list_debs(offer) if offer else [],
        after=replace(before, checks=before.checks | {"containers": checked}),
    )


def _build_variables(goal: DesiredState) -> ContainerToolkitVariables:
    source = _build_source(goal)
    return {"mirror": source["mirror"], "key": source["fingerprint"]}


def _build_source(goal: DesiredState) -> "Source":
    mirror = goal.request.container_mirror
    return {"mirror": mirror, "fingerprint": goal.request.cuda_key if mirror else None}


def _installs(offer: "Offer | None") -> bool:
    return bool(offer and offer["versions"])


def _list_install_steps(offer: "Offer", before: Expected) -> list[Step]:
    items = [
        steps.format_change(name, before.packages.get(name), version)
        for name, version in offer["versions"].items()
    ]
    note = f"from {offer['url']}; {steps.format_install_size(offer)}"
    return steps.drop_empty(Step(_ROLE, "install", items, note))


def _is_held(docker: "Docker", goal: DesiredState) -> bool:
    return bool(docker["running"]) and not (
        docker["has_live_restore"] or goal.request.restart_docker
    )


def _describe_restart(docker: "Docker") -> str:
    names = ", ".join(docker["running"].values())
    if not names:
        return "no container runs"
    return (
        f"live-restore keeps {names} running"
        if docker["has_live_restore"]
        else f"this stops {names}"
    )


def _warn_of_containers(docker: "Docker", goal: DesiredState) -> str:
    names = ", ".join(docker["running"].values())
    return (
        f"Docker is not restarted, because that would stop {names}. "
        "Until it is, containers get the GPU with --runtime nvidia, but not with --gpus. "
        f"To restart it: {goal.request.format_command(restart_docker=True)}"
    )
